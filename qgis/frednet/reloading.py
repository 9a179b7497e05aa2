"""Brings the project's layers up to date when an algorithm has replaced their files."""

from pathlib import Path

from qgis.core import QgsDataProvider, QgsProject, QgsProviderRegistry, QgsRasterLayer
from qgis.PyQt.QtCore import QObject, pyqtSignal, pyqtSlot

from .styling import style_raster


class Reloader(QObject):
    """Lives in the project's thread, so any thread may emit `replaced` with a file or a folder."""

    replaced = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self.replaced.connect(self._reload)

    @pyqtSlot(str)
    def _reload(self, path: str) -> None:
        replaced = Path(path).resolve()
        for layer in QgsProject.instance().mapLayers().values():
            parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
            file = Path(parts.get("path") or "/").resolve()
            if replaced not in (file, file.parent) or layer.isEditable():
                continue
            # The old legend would give the new map's values the wrong names.
            layer.setDataSource(
                layer.source(), layer.name(), layer.providerType(), QgsDataProvider.ProviderOptions(), True
            )
            if isinstance(layer, QgsRasterLayer):
                style_raster(layer)
            layer.triggerRepaint()
