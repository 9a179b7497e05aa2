"""Brings the project's layers up to date when an algorithm has replaced their file."""

from pathlib import Path

from qgis.core import QgsDataProvider, QgsMapLayer, QgsProject, QgsProviderRegistry, QgsRasterLayer
from qgis.PyQt.QtCore import QObject, pyqtSignal, pyqtSlot

from .styling import is_live, style_raster


def _shows(layer: QgsMapLayer, file: Path) -> bool:
    path = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()).get("path")
    return bool(path) and Path(path).resolve() == file


def _reopen(layer: QgsMapLayer) -> None:
    """With the file's own style, since the old legend would give new values the wrong names."""
    options = QgsDataProvider.ProviderOptions()
    layer.setDataSource(layer.source(), layer.name(), layer.providerType(), options, True)
    if is_live(layer):
        layer.setScaleBasedVisibility(False)  # the limit is another model's
    if isinstance(layer, QgsRasterLayer):
        style_raster(layer)
    layer.triggerRepaint()


class Reloader(QObject):
    """Lives in the project's thread, so any thread may emit `replaced`."""

    replaced = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self.replaced.connect(self._reload)

    @pyqtSlot(str)
    def _reload(self, path: str) -> None:
        file, side_car = Path(path).resolve(), Path(f"{path}.aux.xml")
        layers = [layer for layer in QgsProject.instance().mapLayers().values() if _shows(layer, file)]
        names = side_car.read_bytes() if layers and side_car.exists() else None
        for layer in layers:
            _reopen(layer)
        # On closing a raster whose statistics it has computed, GDAL writes them here, with the old names.
        if names is not None and (not side_car.exists() or side_car.read_bytes() != names):
            side_car.write_bytes(names)
            for layer in layers:
                _reopen(layer)
