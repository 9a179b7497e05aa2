"""What QGIS loads and unloads."""

from collections.abc import Callable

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
        from .results_viewer import supply_times  # only the desktop is sure to have Processing's own Python

        self.initProcessing()
        QgsProject.instance().layersAdded.connect(style_live_layers)
        self._undo += [
            lambda: QgsProject.instance().layersAdded.disconnect(style_live_layers),
            supply_times(),
        ]

    def unload(self) -> None:
        while self._undo:
            self._undo.pop()()
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider(self._provider)
        self._provider = None
