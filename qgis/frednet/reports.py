"""The command's JSON as a page for the results viewer."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import QgsRasterLayer

HECTARES, PERCENT, COUNT = "{:,.4f}", "{:.1%}", "{:,}"
STYLE = """
body { max-width: 960px; margin: 32px auto; padding: 0 24px; font: 15px/1.5 system-ui, sans-serif; }
h1 { font-size: 26px; } h2 { margin-top: 32px; font-size: 18px; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 12px; border-bottom: 1px solid #dfe3e7; text-align: right; }
th { color: #66707a; font-weight: 500; } th:first-child, td:first-child { padding-left: 0; text-align: left; }
.warning { padding: 8px 14px; border-left: 4px solid #cb4b16; background: #fdf1ea; }
"""


class Column(NamedTuple):
    key: str
    heading: str
    pattern: str


def figure(record: Mapping[str, Any], key: str, pattern: str) -> str:
    """With its 95% interval, if it has one."""
    value, margin = record.get(key), record.get(f"{key}_ci95")
    if value is None:
        return "-"
    return pattern.format(value) + ("" if margin is None else f" ± {pattern.format(margin)}")


class Report:
    """All text that is given to it stays text."""

    def __init__(self, title: str, land: QgsRasterLayer, warnings: Iterable[str]) -> None:
        self._colours = {int(entry.value): entry.color.name() for entry in land.dataProvider().colorTable(1)}
        self._parts = [
            f'<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><title>{escape(title)}</title>',
            f"<style>{STYLE}</style></head><body><h1>{escape(title)}</h1>",
            *(f'<p class="warning">{escape(warning)}</p>' for warning in warnings),
        ]

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def paragraph(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def _table(
        self, headings: Sequence[str], classes: Sequence[Mapping[str, Any]], rows: Iterable[Iterable[str]]
    ) -> None:
        self._parts.append("<table><tr>" + "".join(f"<th>{escape(text)}</th>" for text in headings) + "</tr>")
        for entry, row in zip(classes, rows, strict=True):
            colour = self._colours.get(entry["value"])
            swatch = f'<span style="color: {colour}">■</span> ' if colour else ""
            cells = "".join(f"<td>{escape(text)}</td>" for text in row)
            self._parts.append(f"<tr><td>{swatch}{escape(entry['name'])}</td>{cells}</tr>")
        self._parts.append("</table>")

    def classes(self, classes: Sequence[Mapping[str, Any]], columns: Sequence[Column]) -> None:
        """Leaves out the columns that the classes lack."""
        shown = [column for column in columns if any(column.key in entry for entry in classes)]
        rows = ([figure(entry, column.key, column.pattern) for column in shown] for entry in classes)
        self._table(["Class", *(column.heading for column in shown)], classes, rows)

    def matrix(
        self, classes: Sequence[Mapping[str, Any]], counts: Sequence[Sequence[int]], *last: str
    ) -> None:
        headings = ["", *(entry["name"] for entry in classes), *last]
        self._table(headings, classes, (map(COUNT.format, row) for row in counts))

    def save(self, path: str) -> None:
        Path(path).write_text("\n".join([*self._parts, "</body></html>\n"]), encoding="utf-8")
