"""frednet map"""

import os
import re
import resource
import signal
import subprocess
import time
import xml.etree.ElementTree as xml
from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal

from support import models
from support.build import FREDNET, run
from support.rasters import assert_same, classes, read, write

AWKWARD = ['<b>&"', "=1+1", "forêt 100%s", "it's", "a\\b"]


def frednet_map(model, *arguments, **options):
    return run(FREDNET, "map", *arguments, "--model", model.path, **options)


def files():
    return sorted(os.listdir())


def test_a_geotiff_is_a_cog_with_legend_overviews_and_style(model):
    write("scene.tif", models.texture(3, 700, 1100))
    named = model.changed(
        "named.safetensors", classes=[{"value": 10 * i, "name": name} for i, name in enumerate(AWKWARD)]
    )
    assert frednet_map(named, "scene.tif", "map.tif").stdout.startswith("Wrote map.tif")
    assert files() == ["map.qml", "map.tif", "map.tif.aux.xml", "named.safetensors", "scene.tif"]
    raster = gdal.Open("map.tif")
    band, found = raster.GetRasterBand(1), raster.ReadAsArray()
    assert_same(found, classes("scene.tif", named))
    assert raster.GetMetadataItem("LAYOUT", "IMAGE_STRUCTURE") == "COG"
    assert raster.GetGeoTransform() == gdal.Open("scene.tif").GetGeoTransform()
    assert (band.GetNoDataValue(), band.GetColorTable().GetColorEntry(10)[3]) == (255, 255)
    votes = np.stack([(found.reshape(350, 2, 550, 2) == value).sum((1, 3)) for value in range(0, 50, 10)])
    overview = band.GetOverview(0).ReadAsArray()
    assert (np.take_along_axis(votes, overview[None] // 10, 0) == votes.max(0)).all(), (
        "the overview is not the mode"
    )

    assert band.GetCategoryNames()[::10] == AWKWARD
    assert [band.GetDefaultRAT().GetValueAsString(row, 1) for row in range(5)] == AWKWARD
    assert [entry.get("label") for entry in xml.parse("map.qml").iter("paletteEntry")] == AWKWARD
    frednet_map(named, "scene.tif", "map.vrt")
    assert [entry.text for entry in xml.parse("map.vrt").iter("Category")][::10] == AWKWARD


@pytest.mark.parametrize("output", ["PROBABILITIES", "CONFIDENCE"])
def test_flags_are_the_drivers_options(clean, model, output):
    frednet_map(
        model,
        clean,
        "map.tif",
        "--output",
        output,
        "--tile=64",
        "--tta",
        "flips",
        "--num-threads",
        3,
        "--quiet",
    )
    assert_same(read("map.tif"), classes(clean, model, OUTPUT=output, TILE=64, TTA="FLIPS"))


def test_a_descriptor_is_exported_despite_its_max_read(clean, model, clean_map):
    frednet_map(model, clean, "layer.frednet", "--max-read", 0.001)
    run(FREDNET, "map", "layer.frednet", "map.tif")
    assert_same(read("map.tif"), clean_map)


def test_a_preview_shows_imagery_map_and_legend(model):
    scene = models.texture(3, 300, 600)
    colours = [(255, 0, 0), (0, 200, 0), (0, 0, 255), (250, 250, 0), (90, 0, 90)]
    entries = [
        {"value": i + 1, "name": AWKWARD[i], "color": "#" + bytes(c).hex()} for i, c in enumerate(colours)
    ]
    frednet_map(
        model.changed("coloured.safetensors", classes=entries), write("scene.tif", scene), "preview.png"
    )
    picture = read("preview.png")
    assert_same(picture[:, 16:316, 16:616], scene)
    expected = np.array(colours, np.uint8)[classes("scene.tif", model) - 1].transpose(2, 0, 1)
    assert_same(picture[:, 16:316, 632:1232], expected)
    assert [tuple(picture[:, 26 + 28 * row, 1258]) for row in range(5)] == colours
    assert (picture[:, 16:44, 1276:] < 100).any(), "the legend has no text"


def test_an_output_is_replaced_only_when_asked(clean, model, clean_map):
    frednet_map(model, clean, "map.tif", "--tile", 64)
    run("gdaladdo", "-ro", "map.tif", 8)
    before = Path("map.tif").read_bytes()
    result = frednet_map(model, clean, "map.tif", check=False)
    assert (result.returncode, Path("map.tif").read_bytes()) == (1, before)
    assert "--overwrite" in result.stderr
    frednet_map(model, clean, "map.tif", "--overwrite")
    assert_same(read("map.tif"), clean_map)
    assert "map.tif.ovr" not in files()


def test_a_style_that_someone_saved_is_not_replaced_unasked(clean, model):
    frednet_map(model, clean, "map.tif")
    os.remove("map.tif")
    frednet_map(model, clean, "map.tif")
    os.remove("map.tif")
    Path("map.qml").write_text("<qgis/>")
    assert "map.qml exists" in frednet_map(model, clean, "map.tif", check=False).stderr


@pytest.mark.parametrize(
    "imagery", ["clean.tif", "inner.vrt", "outer.vrt", "map.frednet", "GTIFF_DIR:1:clean.tif"]
)
def test_an_input_is_never_replaced(clean, pixels, model, imagery):
    run("gdalbuildvrt", "inner.vrt", clean)
    run("gdalbuildvrt", "outer.vrt", "inner.vrt")
    frednet_map(model, clean, "map.frednet")
    assert "is an input" in frednet_map(model, imagery, "./clean.tif", "--overwrite", check=False).stderr
    assert_same(read(clean), pixels)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ((), 2, "INPUT is missing"),
        (("clean.tif", "a.tif", "b.tif"), 2, "too many"),
        (("clean.tif", "a.tif", "--modle", "m"), 2, "--modle"),
        (("clean.tif", "a.tif", "--tile"), 2, "needs a value"),
        (("clean.tif", "a.tif", "--overwrite=no"), 2, "takes no value"),
        (("clean.tif", "a.tif", "--tile", "100"), 1, "multiple of 64"),
        (("clean.tif", "a.jpg"), 1, "must end in .tif"),
        (("clean.tif", "a.tif", "--trace"), 1, "is for .gpkg"),
        (("clean.tif", "a.tif", "--view-seconds", "3"), 1, "is for .frednet"),
        (("clean.tif", "a.frednet", "--view-seconds", "soon"), 1, "above 0"),
        (("clean.tif", "a.frednet", "--view-seconds", "3", "--max-read", "1"), 1, "either"),
        (("absent.tif", "a.tif"), 1, "absent.tif"),
        (("clean.tif", "nowhere/a.tif"), 1, "No such file"),
        (("clean.tif", "a.png", "--output", "probabilities"), 1, "to a .tif"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(clean, arguments, status, words):
    result = run(FREDNET, "map", *arguments, check=False)
    assert (result.returncode, files()) == (status, [clean])
    assert words in result.stderr


@pytest.mark.parametrize("name", ["map.tif", "map.png", "map.vrt"])
def test_a_full_disk_leaves_the_old_output(clean, model, name):
    Path(name).write_text("old")
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))  # noqa: E731
    result = frednet_map(model, clean, name, "--overwrite", check=False, preexec_fn=limit)
    assert (result.returncode, files(), Path(name).read_text()) == (1, [clean, name], "old")
    assert f"cannot write {name}" in result.stderr


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_progress_is_shown_and_an_interruption_leaves_nothing(model, interruption):
    write("large.tif", np.random.default_rng(0).integers(1, 256, (3, 1500, 1500), np.uint8), size=3.2)
    command = [
        FREDNET,
        "map",
        "large.tif",
        "map.tif",
        "--model",
        model.path,
        "--tta",
        "D4",
        "--num-threads",
        "1",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        line = process.stderr.readline()
        time.sleep(0.05)
        process.send_signal(interruption)
        rest = process.stderr.read()
    assert line.startswith("Mapping") and line.endswith("left\n")
    assert (process.returncode, files()) == (128 + interruption, ["large.tif"])
    assert "interrupted" in rest


def test_a_program_gets_progress_and_stops_the_work_by_leaving(model):
    write("large.tif", np.random.default_rng(0).integers(1, 256, (3, 1500, 1500), np.uint8), size=3.2)
    command = [FREDNET, "map", "large.tif", "map.tif", "--model", model.path, "--tta", "D4"]
    env = os.environ | {"FREDNET_PROGRESS": "lines"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as process:
        scratch, progress = process.stderr.readline(), process.stderr.readline()
        assert Path(scratch.removeprefix("frednet: scratch: ").strip()).is_dir()
        process.stderr.close()
    assert re.fullmatch(r"frednet: progress: 0\.\d{4} Mapping, .* left\n", progress)
    assert (process.returncode, files()) == (128 + signal.SIGPIPE, ["large.tif"])


def test_view_seconds_become_max_read_of_at_least_a_block(clean, model):
    def limit(seconds):
        frednet_map(model, clean, "map.frednet", "--view-seconds", seconds, "--overwrite")
        return float(xml.parse("map.frednet").findtext("MAX_READ"))

    assert limit("1e-9") == 0.07
    assert limit("1e6") > 100


def test_help_lists_every_flag():
    text = run(FREDNET, "map", "--help").stdout
    assert all(f"--{flag} " in text for flag in ("aoi", "overwrite", "model", "min-confidence", "cache-dir"))
    assert "info" in run(FREDNET, "--help").stdout
    assert run(FREDNET, "mpa", check=False).returncode == 2


def test_a_live_map_is_not_taken_for_imagery(clean, pixels, model):
    frednet_map(model, clean, "map.vrt")
    run("gdalbuildvrt", "mosaic.vrt", "map.vrt")
    for name in ("map.vrt", "mosaic.vrt"):
        assert "imagery" in frednet_map(model, name, clean, "--overwrite", check=False).stderr
        assert_same(read(clean), pixels)


def test_no_style_is_written_that_qgis_would_give_the_imagery(pixels, model):
    frednet_map(model, write("ortho.png", pixels, "PNG"), "ortho.tif")
    assert "ortho.qml" not in files()
