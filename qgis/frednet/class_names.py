"""A class file from what QGIS knows of a class field: its value map, and its categories."""

import csv
from collections.abc import Collection

from qgis.core import QgsCategorizedSymbolRenderer, QgsProcessingUtils, QgsVectorLayer

USUAL_FIELD = "class"


def _choices(layer: QgsVectorLayer, field: str) -> dict[str, str]:
    setup = layer.fields().field(field).editorWidgetSetup()
    entries = (setup.config().get("map") or []) if setup.type() == "ValueMap" else []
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


def class_file(layer: QgsVectorLayer, field: str, labels: Collection[object]) -> str | None:
    """Numbers get their names and colours, and words their colours. None if QGIS knows of neither."""
    choices, categories = _choices(layer, field), _categories(layer, field)
    texts = sorted(label for label in labels if isinstance(label, str) and label.strip())
    if not (choices or categories) or not all(text.strip()[0].isalpha() for text in texts):
        return None
    rows: dict[object, tuple[int, str, str]] = {}
    for number in sorted(label for label in labels if isinstance(label, int)):
        label, colour = categories.get(str(number), ("", ""))
        name = choices.get(str(number)) or label
        rows[str(number)] = (number, "" if name == str(number) else name, colour)
    for text in texts:
        # To the command, the case of an ASCII letter makes no other class.
        key, colour = text.strip().encode().lower(), categories.get(text, ("", ""))[1]
        rows.setdefault(key, (len(rows) + 1, text.strip(), colour))
    if not rows:
        return None
    path = str(QgsProcessingUtils.generateTempFilename("classes.csv"))
    with open(path, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("value", "name", "color"), *rows.values()])
    return path
