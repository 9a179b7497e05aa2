"""What holds for every algorithm."""

import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from xml.etree import ElementTree

import pytest
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsProcessingException,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
)
from qgis.PyQt.QtCore import Qt

from support import build, toolbox
from support.toolbox import PIXEL_HECTARES, PLUGINS, TEMPORARY, imagery, run

NAMES = ["areas", "batch", "evaluate", "labels", "live", "map", "polygons", "sample", "train"]


def test_the_plugin_has_the_release_and_these_algorithms():
    provider = QgsApplication.processingRegistry().providerById("frednet")
    assert sorted(each.name() for each in provider.algorithms()) == NAMES
    assert f"\nversion={provider.versionInfo()}\n" in (PLUGINS / "frednet/metadata.txt").read_text()
    assert not provider.warningMessage()


@pytest.mark.parametrize("name", NAMES)
def test_help_names_only_algorithms_that_exist(name):
    text = toolbox.algorithm(name).shortHelpString()
    titles = {toolbox.algorithm(each).displayName() for each in NAMES}
    assert len(text) > 200
    assert set(re.findall("“([A-Z].*?)”", text)) <= titles


def test_a_live_layer_has_each_option_that_the_driver_declares():
    declared = ElementTree.fromstring(
        gdal.GetDriverByName("FreDNet").GetMetadataItem("DMD_CREATIONOPTIONLIST")
    )
    live = toolbox.algorithm("live")
    helps = {each.help() for each in live.parameterDefinitions()}
    assert len(declared) >= 15
    assert {option.get("description") for option in declared} <= helps


def test_algorithms_chain_in_a_saved_model():
    import processing

    model = QgsProcessingModelAlgorithm("chain")
    source = QgsProcessingModelChildParameterSource.fromStaticValue(imagery())
    for name in "live", "map", "areas":
        child = QgsProcessingModelChildAlgorithm(f"frednet:{name}")
        child.setChildId(name)
        child.addParameterSources("INPUT", [source])
        source = QgsProcessingModelChildParameterSource.fromChildOutput(name, "OUTPUT")
        if name == "areas":
            output = QgsProcessingModelOutput("table")
            output.setChildOutputName("OUTPUT")
            child.setModelOutputs({"table": output})
        model.addChildAlgorithm(child)
    assert model.toFile("chain.model3")
    saved = QgsProcessingModelAlgorithm()
    assert saved.fromFile("chain.model3")
    (key,) = (each.name() for each in saved.destinationParameterDefinitions())
    outcome = processing.run(saved, {key: TEMPORARY}, feedback=toolbox.Feedback(), context=toolbox.context())
    assert sum(row[0] for row in toolbox.table(outcome[key], "hectares")) == pytest.approx(
        128**2 * PIXEL_HECTARES, rel=1e-4
    )


def has_child():
    return any(path.read_text() for path in Path("/proc/self/task").glob("*/children"))


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"labels", "live"}))
def test_cancel_ends_the_command_and_leaves_no_output(name):
    parameters, feedback = toolbox.endless(name), toolbox.Feedback()
    threading.Timer(0.4, feedback.cancel).start()
    assert run(name, feedback, **parameters) == {}
    assert not has_child()
    assert set(os.listdir("out")) <= {".frednet"}  # what resuming needs


def test_a_command_that_does_not_heed_cancel_is_killed_and_cleared_up(monkeypatch):
    from frednet import command

    monkeypatch.setattr(command, "GRACE_SECONDS", 0)
    monkeypatch.setattr(subprocess.Popen, "terminate", lambda process: None)
    feedback, seen = toolbox.Feedback(), []
    feedback.progressChanged.connect(
        lambda: seen.extend(os.listdir("out")) or feedback.cancel(), Qt.ConnectionType.DirectConnection
    )
    Path("out").mkdir()
    assert (
        run("map", feedback, INPUT=imagery(side=700), GSD="0.1", OUTPUT=str(Path("out/map.tif").absolute()))
        == {}
    )
    assert seen
    assert not os.listdir("out")
    assert not has_child()


def problem_in(prefix, **env):
    """What a plugin that is installed there says of its installation."""
    plugins = Path(prefix, "share/qgis/python/plugins").absolute()
    shutil.copytree(PLUGINS / "frednet", plugins / "frednet")
    code = "import installation as i; print(i.problem() or i.command())"
    return build.run(
        sys.executable, "-c", code, cwd=plugins / "frednet", env={"PATH": ""} | env
    ).stdout.strip()


def test_a_missing_driver_says_what_to_install(monkeypatch):
    from frednet import installation

    monkeypatch.setattr(installation, "DRIVER", "Missing")
    monkeypatch.setattr(installation, "DRIVER_FILE", "gdal_Missing.so")
    for name in NAMES:
        assert not toolbox.algorithm(name).canExecute()[0]
    with pytest.raises(QgsProcessingException, match=r"no FreDNet driver.*Linux only.*\.deb.*conda.*Windows"):
        run("map", INPUT=imagery(), OUTPUT=TEMPORARY)


def test_a_driver_that_gdal_cannot_load_is_named():
    Path("drivers").mkdir()
    Path("drivers/gdal_FreDNet.so").write_text("for another GDAL")
    message = problem_in("prefix", GDAL_DRIVER_PATH=str(Path("drivers").absolute()))
    assert re.search(r"drivers/gdal_FreDNet.so.*built for another GDAL.*\.deb", message)
    assert f"one for {gdal.VersionInfo('RELEASE_NAME')}" in message


@pytest.mark.parametrize("place", ["driver", "plugin", "path", None])
def test_the_command_is_found_beside_the_driver_or_the_plugin_or_on_the_path(place, tmp_path, monkeypatch):
    monkeypatch.chdir(here := tmp_path)  # GDAL_DRIVER_PATH can hold no quote
    Path("driver/lib/gdalplugins").mkdir(parents=True)
    shutil.copy(build.PLUGINS / "gdal_FreDNet.so", "driver/lib/gdalplugins")
    program = here / f"{place}/bin/frednet"
    program.parent.mkdir(parents=True)
    program.symlink_to(build.FREDNET)
    found = problem_in(
        "plugin", GDAL_DRIVER_PATH=str(here / "driver/lib/gdalplugins"), PATH=str(here / "path/bin")
    )
    assert found.startswith(str(program) if place else "The command 'frednet' is neither")
