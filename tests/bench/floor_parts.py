"""The seconds that no job can do without: GDAL's reading and writing, and the network's own time."""

import functools
import os
import time

from osgeo import gdal

from support.build import DEFAULT_MODEL, LEARN, PROBE, query, run
from support.models import Model

gdal.UseExceptions()
gdal.SetConfigOption("GDAL_NUM_THREADS", "ALL_CPUS")
gdal.SetConfigOption("ZSTD_LEVEL_OVERVIEW", "1")

CORES = len(os.sched_getaffinity(0))
TILE = Model.load(DEFAULT_MODEL).metadata["tile"]
BATCH, CROP, PATCH = 16, 128, 256  # of the default recipe
TRIAL_PIXELS = 4 << 20  # on which a run tries each size of tile, if it has that many


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


@functools.cache
def decoding(path):
    def read():
        raster = gdal.Open(path)
        for top in range(0, raster.RasterYSize, 1024):
            raster.ReadRaster(0, top, raster.RasterXSize, min(1024, raster.RasterYSize - top))
            raster.FlushCache()

    return min(seconds(read) for _ in range(2))


def encoding(path):
    """Of a copy in memory, in the output's own format and codec, at the quickest settings."""
    output = gdal.OpenEx(str(path))
    if output.GetLayerCount():
        copy = gdal.VectorTranslate("", output, format="Memory")
        return seconds(lambda: gdal.VectorTranslate("out/copy.gpkg", copy))
    structure, copy = output.GetMetadata("IMAGE_STRUCTURE"), gdal.Translate("", output, format="MEM")
    options = [f"COMPRESS={structure.get('COMPRESSION', 'NONE')}", "BIGTIFF=IF_SAFER"]
    form = structure.get("LAYOUT", "GTiff")
    if form == "COG":
        options += [
            "RESAMPLING=NEAREST",
            "LEVEL=1",
            f"PREDICTOR={'YES' if 'PREDICTOR' in structure else 'NO'}",
        ]
    return seconds(lambda: gdal.Translate("out/copy.tif", copy, format=form, creationOptions=options))


def best_time(program, model, side, *counts):
    """Seconds for one square."""
    timed = [run(program, "time", model, "AUTO", "AUTO", CORES, side, side, *counts) for _ in range(3)]
    return min(float(result.stdout) for result in timed) / 1e3


@functools.cache
def tile_seconds():
    return best_time(PROBE, DEFAULT_MODEL, TILE, 8 * CORES)


def learning(folder):
    """A run's steps, and one pass of the network over the pixels that it scored or tried tiles on."""

    def number(sql):
        return query(sql, folder)[0][0]

    model = f"{folder}/model.safetensors"
    trained, scored = (number(f"SELECT total(pixels) FROM {table}") for table in ("steps", "confusion"))
    validation = number("SELECT total(width * height) FROM patches WHERE split = 'val'")
    scored += number("SELECT count(*) FROM tilings") * min(validation, TRIAL_PIXELS)
    return trained / CROP**2 * best_time(LEARN, model, CROP, BATCH, 4) + scored / PATCH**2 * best_time(
        PROBE, model, PATCH, 16 * CORES
    )
