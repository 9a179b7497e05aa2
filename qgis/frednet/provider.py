"""The toolbox's FreDNet group."""

from pathlib import Path

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from . import installation
from .algorithms import ALGORITHMS
from .reloading import Reloader

ICON = str(Path(__file__).with_name("icon.svg"))


class Provider(QgsProcessingProvider):
    def __init__(self) -> None:
        super().__init__()
        self.reloader = Reloader()

    def id(self) -> str:
        return "frednet"

    def name(self) -> str:
        return "FreDNet"

    def icon(self) -> QIcon:
        return QIcon(ICON)

    def svgIconPath(self) -> str:
        return ICON

    def versionInfo(self) -> str:
        return installation.version()

    def warningMessage(self) -> str:
        return installation.problem()

    def loadAlgorithms(self) -> None:
        for algorithm in ALGORITHMS:
            self.addAlgorithm(algorithm())

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def defaultRasterFileExtension(self) -> str:
        return "tif"

    # QGIS 4 asks this in place of the two above.
    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        return [("GTiff", extension) for extension in self.supportedOutputRasterLayerExtensions()]

    def defaultVectorFileExtension(self, hasGeometry: bool = True) -> str:
        return "gpkg"
