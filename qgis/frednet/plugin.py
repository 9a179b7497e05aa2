"""What QGIS loads and unloads."""

from qgis.core import QgsApplication, QgsProject

from .provider import Provider
from .styling import style_live_layers


class Plugin:
    def __init__(self) -> None:
        self._provider: Provider | None = None
        self._in_desktop = False

    def initProcessing(self) -> None:
        if self._provider is None:
            self._provider = Provider()
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        self.initProcessing()
        QgsProject.instance().layersAdded.connect(style_live_layers)
        self._in_desktop = True

    def unload(self) -> None:
        if self._in_desktop:
            QgsProject.instance().layersAdded.disconnect(style_live_layers)
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider(self._provider)
        self._provider, self._in_desktop = None, False
