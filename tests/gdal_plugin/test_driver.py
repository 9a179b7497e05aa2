"""Options, legend and metadata of FREDNET: datasets."""

import json
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal

from support import rasters
from support.build import SAMPLE, run
from support.rasters import assert_same, classes, flags, open_map, refused, tiles_computed, write

OPTIONS = """MODEL OUTPUT BANDS SCALE NODATA GSD TILE OVERLAP TTA MIN_CONFIDENCE DEVICE PRECISION MAX_READ
    NUM_THREADS CACHE_DIR"""
BAD_SETTINGS = """OUTPUT=LABELS TILE=100 TILE=8192 TILE=abc TILE= OVERLAP=-1 OVERLAP=65 OVERLAP=1.5 TTA=YES
    GSD=0 GSD=0,4 GSD=nan DEVICE=GPU DEVICE=CUDA: DEVICE=CUDA:x PRECISION=FP8 NUM_THREADS=0 NUM_THREADS=many
    MIN_CONFIDENCE=50 MAX_READ=0 BANDS=1,2 BANDS=0,1,2 BANDS=1,2,4 BANDS=r,g,b SCALE=255 SCALE=9,9
    SCALE=0,inf NODATA=black MODLE=m.safetensors CACHE_DIR=/proc/nowhere"""


def test_the_options_are_declared():
    listing = run("gdalinfo", "--format", "FreDNet").stdout
    assert all(listing.count(f'name="{name}"') == 2 for name in OPTIONS.split())


@pytest.mark.parametrize("setting", BAD_SETTINGS.split())
def test_a_bad_option_is_named(clean, model, setting):
    name, value = setting.split("=")
    with refused(name):
        open_map(clean, model, **{name: value})


def test_options_take_any_letter_case(clean, model):
    raster = open_map(clean, model, output="confidence", Tta="d4", device="cpu", num_threads="all_cpus")
    assert (raster.GetMetadataItem("FREDNET_OUTPUT"), raster.GetMetadataItem("FREDNET_TTA")) == (
        "CONFIDENCE",
        "D4",
    )


def test_missing_files_are_named(clean, model):
    with refused("absent.tif"):
        open_map("absent.tif", model)
    with refused("absent.safetensors", "No such file"):
        open_map(clean, MODEL="absent.safetensors")
    with refused("name the imagery"):
        open_map("")
    with refused("cannot be written"):
        gdal.Open(f"FREDNET:{clean}", gdal.GA_Update)


def test_the_headline_command_gives_a_finished_map():
    run("gdal_translate", "-oo", "GSD=NATIVE", f"FREDNET:{SAMPLE}", "map.tif")
    info, source = (json.loads(run("gdalinfo", "-json", path).stdout) for path in ("map.tif", SAMPLE))
    assert all(info[key] == source[key] for key in ("size", "geoTransform", "coordinateSystem"))
    band = info["bands"][0]
    assert (band["type"], band["noDataValue"], band["categories"][4]) == ("Byte", 255, "water")
    assert band["colorTable"]["entries"][4] == [0x15, 0x53, 0xAE, 255]
    raster = gdal.Open("map.tif")
    table = raster.GetRasterBand(1).GetDefaultRAT()
    assert table.GetValueAsString(table.GetRowOfValue(4), table.GetColOfUsage(gdal.GFU_Name)) == "water"
    assert "FLAIR" in raster.GetMetadataItem("FREDNET_MODEL_CREDIT")
    found = raster.ReadAsArray()
    assert (found[400:, 600:] == 5).mean() > 0.9, "the forest"
    assert (found[100:140, 700:740] == 4).mean() > 0.5, "most of the pond"


def test_metadata_records_the_model_and_options(clean, model):
    metadata = open_map(clean, model, TILE=192, NUM_THREADS=1).GetMetadata()
    expected = {"MODEL": "random.safetensors", "TILE": "192", "OVERLAP": "32", "GSD": "0.4", "BANDS": "1,2,3"}
    assert {key: metadata[f"FREDNET_{key}"] for key in expected} == expected
    assert "FREDNET_NUM_THREADS" not in metadata
    other = open_map(clean, model.changed("other.safetensors", credit="x")).GetMetadataItem(
        "FREDNET_MODEL_HASH"
    )
    assert len(other) == 32
    assert other != metadata["FREDNET_MODEL_HASH"]


def test_opening_computes_nothing_and_writes_nothing(clean, model):
    assert tiles_computed("gdalinfo", *flags(model), f"FREDNET:{clean}") == 0
    assert tiles_computed("gdalinfo", "-stats", *flags(model), f"FREDNET:{clean}") == 12
    assert [path.name for path in Path().iterdir()] == [clean]


def test_the_legend_does_not_need_aux_files(clean, model):
    with rasters.configured(GDAL_PAM_ENABLED="NO"):
        raster = open_map(clean, model)
        assert raster.GetRasterBand(1).GetCategoryNames()[2] == "class 2"
        assert raster.GetGeoTransform()[1] == 0.4


def test_approximate_statistics_are_declined(clean, model):
    with rasters.configured(CPL_DEBUG="FreDNet"), rasters.messages(gdal.CE_Debug) as log:
        raster = open_map(clean, model, OUTPUT="CONFIDENCE")
        band = raster.GetRasterBand(1)
        assert band.GetOverviewCount() == 0
        for ask in (
            partial(band.ComputeStatistics, True),
            partial(band.ComputeRasterMinMax, True),
            band.GetHistogram,
        ):
            gdal.ErrorReset()
            with refused("no approximate statistics"):
                ask()
                raise RuntimeError(gdal.GetLastErrorMsg())
        band.GetStatistics(True, True)
        assert not band.GetMetadata()
        del ask, band, raster
    assert log == ["FreDNet: 0 tiles computed"]


def test_exact_statistics_are_the_maps(clean, model):
    raster = open_map(clean, model, OUTPUT="CONFIDENCE")
    values = raster.ReadAsArray().astype(float)
    assert sum(raster.GetRasterBand(1).GetDefaultHistogram()[3]) == values.size
    assert raster.GetRasterBand(1).GetStatistics(False, True) == pytest.approx(
        [values.min(), values.max(), values.mean(), values.std()]
    )


def test_max_read_fails_a_large_view_and_allows_a_small_one(clean, model, clean_map):
    raster = open_map(clean, model, MAX_READ=0.01)
    for algorithm in (gdal.GRIORA_NearestNeighbour, gdal.GRIORA_Mode):
        with refused("MAX_READ", "zoom in", "export"):
            rasters.checked(raster.ReadAsArray(buf_xsize=39, buf_ysize=30, resample_alg=algorithm))
    assert_same(raster.ReadAsArray(50, 60, 100, 100), clean_map[60:160, 50:150])


def with_classes(model, values):
    return model.changed(
        "values.safetensors", classes=[{"value": value, "name": f"v{value}"} for value in values]
    )


@pytest.mark.parametrize(
    ("values", "dtype", "nodata", "uncertain"),
    [
        ((0, 1, 2, 3, 4), np.uint8, 255, 254),
        ((255, 0, 253, 3, 7), np.uint8, 254, 252),
        ((2100, 22531, 0, 255, 65535), np.uint16, 65534, 65533),
    ],
)
def test_nodata_and_uncertain_never_equal_a_class(pixels, model, values, dtype, nodata, uncertain):
    scene = pixels.copy()
    scene[:, :40] = 0
    path, renumbered = write("collar.tif", scene, nodata=0), with_classes(model, values)
    chances = rasters.probabilities(path, model)[:, 40:]
    threshold = float(np.median(chances.max(0)))
    raster = open_map(path, renumbered, MIN_CONFIDENCE=threshold)
    found, band = raster.ReadAsArray(), raster.GetRasterBand(1)
    assert band.GetNoDataValue() == nodata
    assert (found[:40] == nodata).all()
    assert_same(
        found[40:],
        np.where(chances.max(0) < threshold, uncertain, np.array(values)[chances.argmax(0)]).astype(dtype),
    )
    assert band.GetCategoryNames()[uncertain] == "uncertain"


def test_cuda_without_a_gpu_is_an_error_and_auto_is_quiet(clean, model):
    if shutil.which("nvidia-smi"):
        pytest.skip("this machine has an NVIDIA driver")
    with refused("DEVICE=CUDA", "no NVIDIA driver"):
        open_map(clean, model, DEVICE="CUDA")
    with rasters.messages() as warnings:
        classes(clean, model)
    assert warnings == []


@pytest.mark.parametrize("program", ["gdal_translate", "gdalwarp"])
@pytest.mark.parametrize("output", ["clean.tif", "./clean.tif", "link.tif", "m.safetensors"])
def test_gdals_programs_do_not_overwrite_the_imagery_or_model(clean, model, program, output):
    shutil.copy(model.path, "m.safetensors")
    Path("link.tif").symlink_to(clean)
    run("gdalbuildvrt", "mosaic.vrt", clean)
    before = Path(output).read_bytes()
    for imagery in (clean, "mosaic.vrt"):
        result = run(
            program,
            "-of",
            "GTiff",
            "-oo",
            "MODEL=m.safetensors",
            f"FREDNET:{imagery}",
            output,
            "-q",
            check=False,
        )
        assert result.returncode != 0
        assert "would be destroyed" in result.stderr
        assert Path(output).read_bytes() == before


def test_a_program_may_exit_with_a_map_open_and_at_work(model):
    write("large.tif", np.random.default_rng(0).integers(1, 255, (3, 2000, 700), np.uint8))
    script = f"""
from osgeo import gdal
raster = gdal.OpenEx("FREDNET:large.tif", open_options=["MODEL={model.path}"])
raster.ReadRaster(0, 0, 700, 20)
raster.thisown = False
"""
    assert run(sys.executable, "-c", script, timeout=60).stderr.count("ERROR") == 0
