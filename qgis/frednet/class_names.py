"""A class file from what QGIS knows of a field of numbers: its value map, and its categories."""

import csv
from collections.abc import Iterable

from qgis.core import QgsCategorizedSymbolRenderer, QgsProcessingUtils, QgsVectorLayer


def _choices(layer: QgsVectorLayer, field: str) -> dict[str, str]:
    setup = layer.fields().field(field).editorWidgetSetup()
    entries = setup.config().get("map") or [] if setup.type() == "ValueMap" else []
    # Older projects hold one dictionary, and newer ones a list of them.
    groups = entries if isinstance(entries, list) else [entries]
    return {str(value): name for group in groups for name, value in group.items()}


def _categories(layer: QgsVectorLayer, field: str) -> dict[str, tuple[str, str]]:
    renderer = layer.renderer()
    if (
        not isinstance(renderer, QgsCategorizedSymbolRenderer)
        or renderer.classAttribute().strip('"') != field
    ):
        return {}
    return {str(each.value()): (each.label(), each.symbol().color().name()) for each in renderer.categories()}


def class_file(layer: QgsVectorLayer, field: str, labels: Iterable[object]) -> str | None:
    """None unless the labels are whole numbers, and QGIS has a name for some."""
    values = sorted(label for label in labels if isinstance(label, int))
    choices, categories = _choices(layer, field), _categories(layer, field)
    rows = []
    for value in map(str, values):
        label, colour = categories.get(value, ("", ""))
        name = choices.get(value) or label
        rows.append((value, "" if name == value else name, colour))
    if not any(name for _, name, _ in rows):
        return None
    path = str(QgsProcessingUtils.generateTempFilename("classes.csv"))
    with open(path, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("value", "name", "color"), *rows])
    return path
