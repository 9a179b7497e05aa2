"""frednet:train and labels."""

import numpy as np
import pytest
from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsEditorWidgetSetup,
    QgsFillSymbol,
    QgsProcessingException,
    QgsRendererCategory,
)

from support import results, toolbox
from support.build import query
from support.toolbox import TEMPORARY, imagery, legend, raster, run, run_and_load

BRIEF = {"EPOCHS": 1, "SET": "epoch-steps=2,batch=2,crop=64", "DEVICE": "CPU"}
SIDE = 256


def bands(field, labels):
    return toolbox.scratch(
        field, [((0, 32 * i, SIDE, 32 * (i + 1)), labels[i % len(labels)]) for i in range(8)]
    )


def test_fine_tuning_on_unsaved_polygons_gives_a_model_a_report_and_a_live_layer(here):
    labels = bands("kind:string", ["forêt", "pond"])
    parameters = {
        "INPUT": raster(imagery(side=SIDE)),
        "LABELS": labels,
        "LABEL_FIELD": "kind",
        "OUTPUT": str(here / "run"),
    }
    outcome, (live,) = run_and_load("train", **parameters, **BRIEF)
    assert legend(live) == ["forêt", "pond"]
    assert "forêt" in (here / outcome["REPORT"]).read_text()
    made = run("map", INPUT=imagery("other.tif"), MODEL=outcome["MODEL"], OUTPUT=TEMPORARY)["OUTPUT"]
    assert toolbox.class_names(made) == ["forêt", "pond"]
    # Each run copies the polygons anew, and the command must take them for the same.
    steps = query("SELECT count(*) FROM steps")
    run("train", ADD_LIVE=False, **parameters, **BRIEF)
    assert query("SELECT count(*) FROM steps") == steps
    toolbox.draw(labels, toolbox.polygon(0, 0, 5, 5), "pond")
    with pytest.raises(QgsProcessingException, match=r"“drawn” .* changed.* another “Folder for the model”"):
        run("train", **parameters, **BRIEF)


def test_a_new_layer_of_labels_gives_its_names_and_colours_to_the_model(here):
    parameters = {
        "NAMES": "Water, roseau à <b>, unused",
        "CRS": "EPSG:32631",
        "OUTPUT": str(here / "labels.gpkg"),
    }
    _, (labels,) = run_and_load("labels", **parameters)
    assert labels.editorWidgetSetup(labels.fields().lookupField("class")).type() == "ValueMap"
    colours = {each.label(): each.symbol().color().name() for each in labels.renderer().categories()}
    for i in range(8):
        toolbox.draw(
            labels, toolbox.polygon(0, 32 * i, SIDE, 32 * (i + 1)), None, ["Water", "roseau à <b>"][i % 2]
        )
    run("train", INPUT=imagery(side=SIDE), LABELS=labels, ADD_LIVE=False, OUTPUT=str(here / "run"), **BRIEF)
    del colours["unused"], colours["no class yet"]
    assert dict(query("SELECT name, color FROM classes")) == colours
    with pytest.raises(QgsProcessingException, match="may hold your work"):
        run("labels", **parameters)


def test_a_layer_of_labels_starts_with_the_default_models_classes():
    _, (labels,) = run_and_load("labels", CRS="EPSG:4326", OUTPUT=TEMPORARY)
    assert [each.label() for each in labels.renderer().categories()[:-1]] == toolbox.class_names(
        f"FREDNET:{imagery()}"
    )


def test_numbers_take_their_names_from_the_layer(here):
    labels = bands("code:integer", [10, 20, 30])
    labels.setEditorWidgetSetup(0, QgsEditorWidgetSetup("ValueMap", {"map": [{"oak, old": "10"}]}))
    category = QgsRendererCategory(20, QgsFillSymbol.createSimple({"color": "#123456"}), "reed")
    labels.setRenderer(QgsCategorizedSymbolRenderer("code", [category]))
    feedback = toolbox.Feedback()
    outcome = run(
        "train",
        feedback,
        INPUT=imagery(side=SIDE),
        LABELS=labels,
        LABEL_FIELD="code",
        FINE_TUNE=False,
        PRESET="tiny",
        ADD_LIVE=False,
        OUTPUT=TEMPORARY,
        **BRIEF,
    )
    classes = query("SELECT value, name, color FROM classes", outcome["OUTPUT"])
    assert [row[:2] for row in classes] == [(10, "oak, old"), (20, "reed"), (30, "class 30")]
    assert classes[1][2] == "#123456"
    assert "temporary" in feedback.warnings[0]


def test_a_raster_of_labels_trains_where_proj_can_fetch_no_grid(here, no_grids):
    nad83 = {"system": 26918, "transform": (327000, 0.4, 0, 4269000, 0, -0.4)}
    values = np.repeat(np.uint8([1, 2] * 4), 32)[:, None].repeat(SIDE, axis=1)
    labels = raster(results.class_raster(here / "labels.tif", values, {1: "dry", 2: "wet"}, **nad83))
    run(
        "train",
        INPUT=imagery(side=SIDE, **nad83),
        LABEL_RASTER=labels,
        ADD_LIVE=False,
        OUTPUT=str(here / "run"),
        **BRIEF,
    )
    assert query("SELECT name FROM classes") == [("dry",), ("wet",)]
    assert (here / "run/model.safetensors").exists()
