"""frednet:map, batch and polygons."""

import os
import re
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsProcessingException,
    QgsProcessingUtils,
    QgsProject,
    QgsRasterLayer,
    QgsRasterRange,
    QgsRectangle,
    QgsReferencedRectangle,
    QgsVectorLayer,
)

from support import rasters, toolbox
from support.build import FREDNET
from support.build import run as execute
from support.toolbox import TEMPORARY, imagery, legend, raster, run, run_and_load


def test_input_and_output_suffice_and_the_map_loads_with_its_legend():
    feedback = toolbox.Feedback()
    outcome, (layer,) = run_and_load("map", feedback, INPUT=raster(imagery(side=600)), OUTPUT=TEMPORARY)
    rasters.assert_same(rasters.read(outcome["OUTPUT"]), rasters.classes("ortho.tif"))
    assert legend(layer) == toolbox.class_names("FREDNET:ortho.tif")
    assert any(0 < share < 90 for share in feedback.shares)
    assert feedback.shares == sorted(feedback.shares)


def test_options_and_the_confidence_are_the_commands(here):
    files = {"OUTPUT": str(here / "map.tif"), "CONFIDENCE": str(here / "sure.tif")}
    _, layers = run_and_load(
        "map", INPUT=imagery(), TTA=1, BANDS="3,2,1", MIN_CONFIDENCE=0.5, MIN_AREA=2.5, **files
    )
    flags = ["--tta=FLIPS", "--bands=3,2,1", "--min-confidence=0.5"]
    execute(FREDNET, "map", "ortho.tif", "expected.tif", *flags, "--min-area=2.5")
    rasters.assert_same(rasters.read("map.tif"), rasters.read("expected.tif"))
    rasters.assert_same(
        rasters.read("sure.tif"),
        rasters.classes("ortho.tif", TTA="FLIPS", BANDS="3,2,1", OUTPUT="CONFIDENCE"),
    )
    by_file = {Path(layer.source()).name: layer for layer in layers}
    stretch = by_file["sure.tif"].renderer().contrastEnhancement()
    assert (stretch.minimumValue(), stretch.maximumValue()) == (0, 1)
    assert legend(by_file["map.tif"])[-1] == "uncertain"


def tiles_computed(**parameters):
    """For the map, and for the confidence."""
    feedback, lines = toolbox.Feedback(), []
    feedback.pushConsoleInfo = lines.append
    run("map", feedback, OUTPUT=TEMPORARY, CONFIDENCE=TEMPORARY, **parameters)
    return [int(count) for count in re.findall(r"(\d+) tiles computed", "\n".join(lines))]


def test_the_confidence_takes_the_maps_tiles_and_only_a_chosen_cache_stays(here, monkeypatch):
    monkeypatch.setenv("CPL_DEBUG", "FreDNet")
    source = imagery(side=300)
    assert tiles_computed(INPUT=source) == [4, 0]
    assert not list(Path(QgsProcessingUtils.tempFolder()).glob("tiles-*"))
    assert tiles_computed(INPUT=source, CACHE_DIR=str(here / "kept")) == [4, 0]
    execute(FREDNET, "map", source, "live.frednet", "--cache-dir=kept")
    assert tiles_computed(INPUT=str(here / "live.frednet")) == [0, 0]


def test_shared_tiles_give_way_when_the_disk_fills(monkeypatch):
    from frednet.shared_tiles import temporary_cache

    usage = shutil.disk_usage(".")
    with temporary_cache() as flag:
        execute(FREDNET, "map", imagery(), "map.tif", flag)
        (tile,) = Path(flag.partition("=")[2]).rglob("*.tile")
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0))
        deadline = time.monotonic() + 30
        while tile.exists():
            assert time.monotonic() < deadline
            time.sleep(0.02)


def test_an_extent_in_another_system_cuts_the_map():
    layer = raster(imagery())
    degrees = QgsCoordinateReferenceSystem("EPSG:4326")
    west, north = rasters.ORIGIN
    move = QgsCoordinateTransform(layer.crs(), degrees, QgsProject.instance())
    extent = move.transformBoundingBox(QgsRectangle(west + 4.1, north - 19.9, west + 11.9, north - 8.1))
    cut = run("map", INPUT=layer, EXTENT=QgsReferencedRectangle(extent, degrees), OUTPUT=TEMPORARY)["OUTPUT"]
    rasters.assert_same(rasters.read(cut), rasters.classes("ortho.tif")[20:50, 10:30])


def test_unsaved_polygons_cut_the_map_but_not_together_with_an_extent():
    area = toolbox.scratch("name:string", [((10, 20, 30, 50), "a")])
    layer = raster(imagery())
    cut = rasters.read(run("map", INPUT=layer, AOI=area, OUTPUT=TEMPORARY)["OUTPUT"])
    assert np.count_nonzero(cut != 255) == 20 * 30
    with pytest.raises(QgsProcessingException, match="either “Only this extent” or “Only these polygons”"):
        run("map", INPUT=layer, AOI=area, EXTENT=layer, OUTPUT=TEMPORARY)


def test_a_system_and_nodata_that_are_set_in_qgis_count():
    pixels = rasters.read(imagery())
    pixels[:, :40] = 255
    layer = raster(rasters.write(Path("white.tif").absolute(), pixels, system=None))
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32632"))
    for band in 1, 2, 3:
        layer.dataProvider().setUserNoDataValue(band, [QgsRasterRange(255, 255)])
    made = run("map", INPUT=layer, OUTPUT=TEMPORARY)["OUTPUT"]
    assert QgsRasterLayer(made).crs().authid() == "EPSG:32632"
    rasters.assert_same(rasters.read(made) == 255, (pixels == 255).all(axis=0))
    layer.dataProvider().setUserNoDataValue(1, [QgsRasterRange(250, 255)])
    with pytest.raises(QgsProcessingException, match="several nodata values"):
        run("map", INPUT=layer, OUTPUT=TEMPORARY)


def test_a_raster_in_a_geopackage_is_mapped(tmp_path):
    path = tmp_path / "both.gpkg"  # GDAL's names of this kind can hold no quote
    for name, side in ("small", 64), ("large", 128):
        options = [f"RASTER_TABLE={name}", "APPEND_SUBDATASET=YES", "TILE_FORMAT=PNG"]
        gdal.Translate(str(path), imagery(side=side), creationOptions=options)
    made = run("map", INPUT=raster(f"GPKG:{path}:large"), OUTPUT=TEMPORARY)["OUTPUT"]
    rasters.assert_same(rasters.read(made), rasters.classes("ortho.tif"))


def test_web_tiles_are_refused_with_advice(here):
    tiles = toolbox.added(
        QgsRasterLayer(f"type=xyz&url=file://{here.parent}/{{z}}/{{x}}/{{y}}.png", "tiles", "wms")
    )
    with pytest.raises(QgsProcessingException, match=r"“tiles” is not a raster that GDAL opens.*Save As"):
        run("map", INPUT=tiles, OUTPUT=TEMPORARY)


def test_the_commands_errors_and_warnings_reach_qgis_in_its_terms():
    feedback = toolbox.Feedback()
    run("map", feedback, INPUT=imagery(system=None), OUTPUT=TEMPORARY)
    assert any("coordinate system" in warning for warning in feedback.warnings)
    with pytest.raises(QgsProcessingException, match="“Smallest patch, in square metres” needs classes"):
        run("map", INPUT=imagery(), KIND=2, MIN_AREA=4, OUTPUT=TEMPORARY)


def test_a_map_that_is_open_is_replaced_and_shown_anew(here):
    parameters = {"INPUT": raster(imagery()), "OUTPUT": str(here / "map.tif")}
    _, (layer,) = run_and_load("map", **parameters)
    layer.dataProvider().bandStatistics(1)
    layer.saveNamedStyle(str(here / "map.qml"))
    saved = Path("map.qml").read_text()
    area = toolbox.scratch("name:string", [((10, 20, 30, 50), "a")])
    run_and_load("map", AOI=area, MIN_CONFIDENCE="0.5", **parameters)
    run("map", AOI=area, MIN_CONFIDENCE="0.5", **parameters)
    assert Path("map.saved.qml").read_text() == saved
    assert layer.width() < 30
    assert legend(layer)[-1] == "uncertain"
    QgsProject.instance().clear()
    assert toolbox.class_names("map.tif")[-1] == "uncertain"


def test_a_map_that_can_have_no_style_file_lists_only_its_classes(here):
    _, (layer,) = run_and_load(
        "map", INPUT=imagery("ortho.img", driver="HFA"), OUTPUT=str(here / "ortho.tif")
    )
    assert legend(layer) == toolbox.class_names("ortho.tif")


def test_neither_the_imagery_nor_another_layers_style_is_replaced(here):
    layer = raster(imagery())
    with pytest.raises(QgsProcessingException, match="is an input"):
        run("map", INPUT=layer, OUTPUT=layer.source())
    Path("cover.qml").write_text("<qgis/>")
    with pytest.raises(QgsProcessingException, match=r"cover\.qml exists"):
        run("map", INPUT=layer, OUTPUT=str(here / "cover.tif"))
    assert Path("cover.qml").read_text() == "<qgis/>"


def test_a_map_and_imagery_are_not_taken_for_each_other():
    land = run("map", INPUT=imagery(), OUTPUT=TEMPORARY)["OUTPUT"]
    with pytest.raises(QgsProcessingException, match="not imagery"):
        run("map", INPUT=land, OUTPUT=TEMPORARY)
    with pytest.raises(QgsProcessingException, match="3 bands, and a map of classes has one"):
        run("polygons", INPUT=imagery(), OUTPUT=TEMPORARY)


def test_a_batch_takes_folders_layers_and_files_and_resumes(here):
    whole = imagery(side=192)
    Path("sheets").mkdir()
    for name, x in ("sheets/a.tif", 0), ("b.tif", 64), ("c.tif", 128):
        gdal.Translate(name, whole, srcWin=[x, 0, 64, 192])
    layer = raster(here / "b.tif")
    for band in 1, 2, 3:
        layer.dataProvider().setUserNoDataValue(band, [QgsRasterRange(255, 255)])
    parameters = {
        "FOLDER": str(here / "sheets"),
        "INPUT": [layer, str(here / "c.tif")],
        "OUTPUT": str(here / "maps"),
        "NODATA": "NONE",
    }
    outcome, (mosaic,) = run_and_load("batch", **parameters)
    rasters.assert_same(rasters.read(outcome["MOSAIC"]), rasters.classes(whole))
    assert legend(mosaic) == toolbox.class_names("FREDNET:ortho.tif")
    assert Path(outcome["AREAS"]).read_text().startswith("value,name")
    made = os.stat("maps/b.tif").st_mtime_ns
    run("batch", **parameters)
    assert os.stat("maps/b.tif").st_mtime_ns == made


def test_polygons_load_styled_and_replace_a_geopackage_only_if_asked(here):
    parameters = {"INPUT": raster(toolbox.stripes()), "OUTPUT": str(here / "land.gpkg")}
    _, (layer,) = run_and_load("polygons", **parameters)
    assert [each.label() for each in layer.renderer().categories()] == list(toolbox.NAMES.values())
    assert layer.featureCount() == 3
    with pytest.raises(QgsProcessingException, match="exists; “Replace the GeoPackage"):
        run("polygons", **parameters)
    run("polygons", MIN_AREA=400, OVERWRITE=True, **parameters)
    assert sorted(toolbox.table(layer, "value")) == [(1,), (2,)]
    assert QgsVectorLayer(parameters["OUTPUT"]).featureCount() == 2
