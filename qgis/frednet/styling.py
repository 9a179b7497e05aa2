"""Loads the command's styles, and makes up for them where there is none, as for a live layer."""

import math
import re
from collections.abc import Iterable
from pathlib import Path

from qgis.core import (
    QgsContrastEnhancement,
    QgsMapLayer,
    QgsPalettedRasterRenderer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsRasterLayer,
    QgsSingleBandGrayRenderer,
    QgsUnitTypes,
)
from qgis.PyQt.QtGui import QGuiApplication

LIVE_SUFFIX = ".frednet"
STYLED = "frednet/styled"  # saved in the project, so that what the user changes stays
MAX_READ = re.compile(r"<MAX_READ>\s*(inf|[\d.]+(?:e[+-]?\d+)?)", re.IGNORECASE)
USUAL_MEGAPIXELS = 8  # of a view, for a file that sets no limit
METRES_PER_INCH = 0.0254
SMALLEST_SCREEN_SQUARE_INCHES = 1920 * 1080 / 96**2


def _list_only_classes(layer: QgsRasterLayer, renderer: QgsPalettedRasterRenderer) -> None:
    """A colour table has an entry for every value. Those of no class are black, and have no name."""
    entries = renderer.classes()
    classes = [each for each in entries if each.color.value() or each.label not in ("", f"{each.value:.0f}")]
    if len(classes) < len(entries):
        layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, classes))


def _stretch_probability(layer: QgsRasterLayer) -> None:
    stretch = QgsContrastEnhancement(layer.dataProvider().dataType(1))
    stretch.setMinimumValue(0)
    stretch.setMaximumValue(1)
    stretch.setContrastEnhancementAlgorithm(
        QgsContrastEnhancement.ContrastEnhancementAlgorithm.StretchToMinimumMaximum
    )
    renderer = QgsSingleBandGrayRenderer(layer.dataProvider(), 1)
    renderer.setContrastEnhancement(stretch)
    layer.setRenderer(renderer)


def _most_pixels(descriptor: str) -> float:
    limit = MAX_READ.search(Path(descriptor).read_text(errors="replace"))
    return (float(limit[1]) if limit else USUAL_MEGAPIXELS) * 1e6


def _widest_scale(layer: QgsRasterLayer) -> float:
    """The denominator at which a full screen reaches MAX_READ, or 0 if the whole map is within that."""
    pixels = _most_pixels(layer.source())
    if pixels >= layer.width() * layer.height():
        return 0
    screens = QGuiApplication.screens()
    square_inches = max(
        [SMALLEST_SCREEN_SQUARE_INCHES]
        + [each.size().width() * each.size().height() / each.logicalDotsPerInch() ** 2 for each in screens]
    )
    metres = QgsUnitTypes.fromUnitToUnitFactor(
        layer.crs().mapUnits(), QgsUnitTypes.DistanceUnit.DistanceMeters
    )
    pixel_area = layer.rasterUnitsPerPixelX() * layer.rasterUnitsPerPixelY() * metres**2
    if layer.crs().isGeographic():
        pixel_area *= math.cos(math.radians(layer.extent().center().y()))
    scale = math.sqrt(pixels * pixel_area / square_inches) / METRES_PER_INCH
    step = 10.0 ** math.floor(math.log10(scale) - 1)
    return math.floor(scale / step) * step


def is_live(layer: QgsMapLayer) -> bool:
    return (
        isinstance(layer, QgsRasterLayer)
        and layer.isValid()
        and layer.source().lower().endswith(LIVE_SUFFIX)
        and Path(layer.source()).is_file()
    )


def style_raster(layer: QgsRasterLayer) -> None:
    renderer = layer.renderer()
    if isinstance(renderer, QgsPalettedRasterRenderer):
        _list_only_classes(layer, renderer)
    elif layer.isValid() and not Path(layer.styleURI()).is_file():
        _stretch_probability(layer)
    if is_live(layer) and not layer.hasScaleBasedVisibility():
        scale = _widest_scale(layer)
        layer.setMinimumScale(scale)
        layer.setMaximumScale(0)
        layer.setScaleBasedVisibility(scale > 0)
    layer.setCustomProperty(STYLED, True)


def style_live_layers(layers: Iterable[QgsMapLayer]) -> None:
    """For .frednet files that come into the project by any way."""
    for layer in layers:
        if is_live(layer) and not layer.customProperty(STYLED):
            style_raster(layer)


class Styler(QgsProcessingLayerPostProcessorInterface):
    # QGIS owns the C++ half of each, and would call the base class's method if this half were collected.
    _waiting: "set[Styler]" = set()  # noqa: RUF012

    def __init__(self) -> None:
        super().__init__()
        self._waiting.add(self)

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        # Processing loads no style by itself. One with a live layer's name belongs to another file.
        if not is_live(layer):
            layer.loadDefaultStyle()
        if isinstance(layer, QgsRasterLayer):
            style_raster(layer)
        # QGIS has folded away what was a legend of 256 entries.
        if node := context.project().layerTreeRoot().findLayer(layer.id()):
            node.setExpanded(False)  # the panel hears only of a change
            node.setExpanded(True)
        if layer.hasScaleBasedVisibility():
            feedback.pushInfo(
                f"“{layer.name()}” is drawn when you zoom in beyond 1:{layer.minimumScale():.0f}."
            )
        self._waiting.discard(self)
