"""What QGIS loads and unloads."""

from collections.abc import Callable
from contextlib import suppress

from qgis.core import QgsApplication, QgsProject

from .provider import Provider
from .styling import style_live_layers


class Plugin:
    def __init__(self) -> None:
        self._provider: Provider | None = None
        self._undo: list[Callable[[], object]] = []

    def initProcessing(self) -> None:
        if self._provider is None:
            self._provider = Provider()
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        self.initProcessing()
        QgsProject.instance().layersAdded.connect(style_live_layers)
        self._undo.append(lambda: QgsProject.instance().layersAdded.disconnect(style_live_layers))
        # It mends a module of the desktop's that is no part of QGIS's stable interface.
        with suppress(ImportError):
            from .results_viewer import supply_times

            self._undo.append(supply_times())

    def unload(self) -> None:
        while self._undo:
            self._undo.pop()()
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider(self._provider)
        self._provider = None
