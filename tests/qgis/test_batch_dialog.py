"""QGIS's batch dialog, which passes what is left blank in ways of its own."""

import time
from pathlib import Path

import pytest
from qgis.core import QgsApplication, QgsProject
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QTextEdit

from support import toolbox
from support.toolbox import imagery, raster, stripes


def filled(name, **values):
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

    algorithm = toolbox.algorithm(name)
    dialog = BatchAlgorithmDialog(algorithm)
    dialog.show()
    panel = dialog.mainWidget()
    panel.checkLoadLayersOnCompletion.setChecked(True)
    if not panel.batchRowCount():
        panel.addRow()
    for key, value in values.items():
        column = panel.parameter_to_column[key]
        if algorithm.parameterDefinition(key).isDestination():
            panel.tblParameters.cellWidget(1, column).setValue(str(Path(value).absolute()))
        else:
            panel.wrappers[0][column].setParameterValue(value, toolbox.context())
    return dialog


def log_after_running(dialog):
    dialog.runAlgorithm()
    deadline = time.monotonic() + 120
    while QgsApplication.taskManager().countActiveTasks():
        assert time.monotonic() < deadline, "a task never ends"
        QgsApplication.processEvents()
        time.sleep(0.01)
    QgsApplication.processEvents()
    log = dialog.findChild(QTextEdit, "txtLog").toPlainText()
    sip.delete(dialog)  # or it would outlive QGIS
    return log


def bands():
    return toolbox.scratch("class:integer", [((0, 32 * i, 256, 32 * (i + 1)), 1 + i % 2) for i in range(8)])


REPORTING = ("train", "evaluate", "areas")
CASES = {
    "map": lambda: {"INPUT": raster(imagery()), "OUTPUT": "out.tif"},
    "live": lambda: {"INPUT": raster(imagery()), "MAX_READ": "1", "OUTPUT": "out.frednet"},
    "batch": lambda: {"INPUT": [imagery()], "OUTPUT": "out"},
    "polygons": lambda: {"INPUT": raster(stripes()), "OUTPUT": "out.gpkg"},
    "labels": lambda: {"CRS": "EPSG:4326", "OUTPUT": "out.gpkg"},
    "train": lambda: {
        "INPUT": raster(imagery(side=256)),
        "LABELS": bands(),
        "EPOCHS": 1,
        "SET": "epoch-steps=1,batch=2,crop=64",
        "ADD_LIVE": False,
        "OUTPUT": "out",
    },
    "evaluate": lambda: {"INPUT": raster(stripes()), "LABELS": bands(), "REPORT": "out.html"},
    "sample": lambda: {"INPUT": raster(stripes()), "OUTPUT": "out.gpkg"},
    "areas": lambda: {"INPUT": raster(stripes()), "REPORT": "out.html"},
}


@pytest.mark.parametrize("name", CASES)
def test_a_row_runs_and_its_layer_loads(name):
    from processing.core.ProcessingResults import resultsList

    values = CASES[name]()
    dialog, before = filled(name, **values), QgsProject.instance().count()
    log = log_after_running(dialog)
    assert "correctly executed" in log
    assert "not correctly generated" not in log
    assert Path(values.get("OUTPUT") or values["REPORT"]).exists()
    assert QgsProject.instance().count() - before == (name not in REPORTING)
    assert any(Path(each.filename).is_relative_to(Path.cwd()) for each in resultsList.getResults()) == (
        name in REPORTING
    )


def test_cancel_can_be_clicked():
    dialog = filled("map", INPUT=raster(toolbox.huge_mosaic()), OUTPUT="out.tif")
    QTimer(dialog, interval=400, timeout=dialog.cancelButton().click).start()
    assert "Cancelled" in log_after_running(dialog)
    assert not Path("out.tif").exists()
