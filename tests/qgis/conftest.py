"""Starts QGIS without a screen, in a profile of its own, and loads the plugin as QGIS does."""

import os
import sys
from pathlib import Path

import pytest

from support.build import DRIVER_PATH

os.environ |= {"GDAL_DRIVER_PATH": DRIVER_PATH, "QT_QPA_PLATFORM": "offscreen", "PROJ_NETWORK": "OFF"}

from qgis.core import QgsProject

from support import toolbox
from support.proj_network import no_grids  # noqa: F401


@pytest.fixture(scope="session", autouse=True)
def plugin(tmp_path_factory):
    application, loaded = toolbox.start(tmp_path_factory.mktemp("profile"))
    yield loaded
    loaded.unload()
    assert application.processingRegistry().algorithmById("frednet:map") is None
    application.exitQgis()


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    """Every test works in a folder with an awkward name, and fails on an error in a slot."""
    folder = Path(tmp_path, 'forêt d\'été & "x" 100%s')
    folder.mkdir()
    monkeypatch.chdir(folder)
    errors = []
    monkeypatch.setattr(sys, "excepthook", lambda *error: errors.append(error))
    yield folder
    QgsProject.instance().clear()
    assert not errors
