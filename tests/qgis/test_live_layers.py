"""frednet:live, and .frednet files that come into a project in other ways."""

import shutil
from pathlib import Path

import pytest
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProject,
    QgsRectangle,
)

from support import rasters, toolbox
from support.build import DEFAULT_MODEL, FREDNET
from support.build import run as execute
from support.toolbox import TEMPORARY, colours_drawn, imagery, legend, raster, run_and_load, view


def class_colours(layer):
    return {entry.color.name() for entry in layer.renderer().classes()}


def test_a_huge_mosaic_is_computed_only_when_zoomed_in():
    _, (layer,) = run_and_load("live", INPUT=raster(toolbox.huge_mosaic()), OUTPUT=TEMPORARY)
    west, north = rasters.ORIGIN
    assert not layer.isInScaleRange(view(layer, layer.extent(), (1920, 1080)).scale())
    layer.setScaleBasedVisibility(False)
    assert colours_drawn(layer, layer.extent()) == {"#ffffff"}
    assert colours_drawn(layer, QgsRectangle(west, north - 20, west + 20, north)) <= class_colours(layer)


def test_a_full_screen_at_the_widest_scale_just_fits_max_read():
    _, (layer,) = run_and_load("live", INPUT=raster(toolbox.huge_mosaic()), MAX_READ="8", OUTPUT=TEMPORARY)
    pixels_a_dot = layer.minimumScale() * 0.0254 / 96 / 0.4
    assert layer.hasScaleBasedVisibility()
    assert 7e6 < 1920 * 1080 * pixels_a_dot**2 <= 8e6


@pytest.mark.parametrize("system", [None, "EPSG:32632"])
def test_a_project_can_be_saved_moved_and_reopened(here, system):
    Path("before/models").mkdir(parents=True)
    model = shutil.copy(DEFAULT_MODEL, here / "before/models/own.safetensors")
    source = raster(imagery("before/ortho.tif"))
    if system:
        source.setCrs(QgsCoordinateReferenceSystem(system))
    _, (layer,) = run_and_load(
        "live", INPUT=source, MODEL=str(model), MAX_READ="1", OUTPUT=str(here / "before/ortho.frednet")
    )
    assert legend(layer) == toolbox.class_names("FREDNET:before/ortho.tif")
    assert not layer.hasScaleBasedVisibility()
    drawn, key, project = colours_drawn(layer, layer.extent()), layer.id(), QgsProject.instance()
    layer.renderer().setOpacity(0.99)
    assert project.write(str(here / "before/project.qgz"))
    project.clear()
    Path("before").rename("after")
    assert project.read(str(here / "after/project.qgz"))
    layer = project.mapLayer(key)
    assert layer.crs().authid() == (system or "EPSG:32631")
    assert layer.renderer().opacity() == pytest.approx(0.99)
    layer.renderer().setOpacity(1)
    assert colours_drawn(layer, layer.extent()) == drawn
    assert drawn <= class_colours(layer)


@pytest.mark.parametrize("kind", ["CLASSES", "CONFIDENCE", "PROBABILITIES"])
def test_a_file_that_is_dragged_in_gets_a_style(here, kind):
    execute(FREDNET, "map", imagery(), "map.frednet", "--output", kind)
    layer = raster(here / "map.frednet")
    if kind == "CLASSES":
        assert legend(layer) == toolbox.class_names("map.frednet")
    else:
        stretch = layer.renderer().contrastEnhancement()
        assert (stretch.minimumValue(), stretch.maximumValue()) == (0, 1)


def test_a_huge_file_without_a_limit_gets_a_scale_range_too(here):
    execute(FREDNET, "map", toolbox.huge_mosaic(), "map.frednet")
    layer = raster(here / "map.frednet")
    assert not layer.isInScaleRange(view(layer, layer.extent(), (1920, 1080)).scale())


def test_a_style_that_was_saved_with_the_file_is_kept(here):
    execute(FREDNET, "map", imagery(), "map.frednet", "--output", "CONFIDENCE")
    layer = raster(here / "map.frednet")
    layer.renderer().contrastEnhancement().setMinimumValue(0.5)
    layer.removeCustomProperty("frednet/styled")
    layer.saveNamedStyle(str(here / "map.qml"))
    assert raster(here / "map.frednet").renderer().contrastEnhancement().minimumValue() == 0.5


def test_a_live_layer_is_mapped_with_its_own_settings():
    _, (layer,) = run_and_load("live", INPUT=imagery(), TTA=1, MAX_READ="0.001", OUTPUT=TEMPORARY)
    made = rasters.gdal.Open(toolbox.run("map", INPUT=layer, OUTPUT=TEMPORARY)["OUTPUT"])
    assert made.GetMetadataItem("FREDNET_TTA") == "FLIPS"
