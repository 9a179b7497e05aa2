"""scripts/bench floors [WORD...]: each feature through each interface, beside its floor. Words choose rows.

A floor is the sum of the same command on 64 x 64 pixels, GDAL's own time to read the input and to write the
finished output, each with all cores where it can use them, and the network's time for the job's tiles.
"""

import functools
import math
import os
import shutil
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from measuring import JPEG_TILES, machine, median, once, scene, verdict
from osgeo import gdal

from support.build import DEFAULT_MODEL, FREDNET, PROBE, run
from support.models import Model

gdal.UseExceptions()
gdal.SetConfigOption("GDAL_NUM_THREADS", "ALL_CPUS")

EMPTY, SMALL, USUAL, LARGE = (64, 64), (1300, 1100), (6100, 4700), (19_300, 14_900)
TARGET, ROUNDS = 1.5, 3
TILE = Model.load(DEFAULT_MODEL).metadata["tile"]
FORMATS = {
    "JPEG": ("tif", JPEG_TILES),
    "strips": ("tif", ()),
    "Deflate strips": ("tif", ("-co", "COMPRESS=DEFLATE", "-co", "ZLEVEL=1")),
    "Deflate": ("tif", ("-co", "TILED=YES", "-co", "COMPRESS=DEFLATE", "-co", "ZLEVEL=1")),
    "JPEG 2000": ("jp2", ("-of", "JP2OpenJPEG", "-co", "QUALITY=10")),
}


@dataclass(frozen=True)
class Source:
    size: tuple
    format: str = "JPEG"
    metres: float = 0.25

    def __str__(self):
        return f"{self.size[0]:,} x {self.size[1]:,}, {self.format}, {self.metres} m"

    def made(self, suffix, make):
        path = f"{self.size[0]}_{self.format.replace(' ', '')}_{self.metres}{suffix}"
        if not os.path.exists(path):
            make(path)
        return path

    def imagery(self):
        extension, options = FORMATS[self.format]
        return self.made(f".{extension}", lambda path: scene(path, *self.size, self.metres, options))

    def mapped(self, suffix=".map.tif", *flags):
        return self.made(suffix, lambda path: run(FREDNET, "map", self.imagery(), path, *flags))

    def labels(self):
        return self.mapped(".labels.tif", "--gsd", 0.8)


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
    """Of a copy in memory, in the output's own format."""
    output = gdal.OpenEx(str(path))
    if output.GetLayerCount():
        copy = gdal.VectorTranslate("", output, format="Memory")
        return seconds(lambda: gdal.VectorTranslate("out/copy.gpkg", copy))
    structure, copy = output.GetMetadata("IMAGE_STRUCTURE"), gdal.Translate("", output, format="MEM")
    options = [f"COMPRESS={structure.get('COMPRESSION', 'NONE')}", "BIGTIFF=IF_SAFER"]
    form = structure.get("LAYOUT", "GTiff")
    options += ["RESAMPLING=NEAREST"] * (form == "COG")
    return seconds(lambda: gdal.Translate("out/copy.tif", copy, format=form, creationOptions=options))


@functools.cache
def tile_seconds():
    cores = len(os.sched_getaffinity(0))
    timed = [
        run(PROBE, "time", DEFAULT_MODEL, "AUTO", "AUTO", cores, TILE, TILE, 8 * cores) for _ in range(3)
    ]
    return min(float(result.stdout) for result in timed) / 1e3


def translated(name, *options):
    return lambda source: (["gdal_translate", *options, name(source), "out/map.tif"], [source.imagery()])


def prefixed(source):
    return f"FREDNET:{source.imagery()}"


def commanded(output, *flags):
    return lambda source: ([FREDNET, "map", source.imagery(), f"out/{output}", *flags], [source.imagery()])


def prepared(source):
    flags = ("--images", source.imagery(), "--labels", source.mapped(), "--gsd", 0.4, "--prepare-only")
    return [FREDNET, "train", *flags, "--out", "out/run"], [source.imagery(), source.mapped()]


# Each gives a source's command, and the files that it must read.
JOBS = {
    "classes, driver": translated(prefixed),
    "classes, .frednet": translated(lambda source: source.mapped(".frednet")),
    "classes, pixel function": translated(lambda source: source.mapped(".map.vrt")),
    "classes, command": commanded("map.tif"),
    "classes, batch": lambda s: ([FREDNET, "batch", s.imagery(), "--out", "out"], [s.imagery()]),
    "probabilities, driver": translated(prefixed, "-oo", "OUTPUT=PROBABILITIES"),
    "probabilities, command": commanded("map.tif", "--output", "PROBABILITIES"),
    "polygons, command": commanded("map.gpkg"),
    "areas, command": lambda s: ([FREDNET, "areas", s.mapped()], [s.mapped()]),
    "scoring, command": lambda s: ([FREDNET, "evaluate", s.mapped(), s.labels()], [s.mapped(), s.labels()]),
    "preparation, command": prepared,
}


def rows():
    for job in JOBS:
        # Ten times the usual probabilities would be 9 GB.
        for size in (SMALL, USUAL) if job.startswith("probabilities") else (SMALL, USUAL, LARGE):
            yield job, Source(size)
    others = [Source(USUAL, name) for name in FORMATS if name != "JPEG"]
    for source in [*others, Source(LARGE, metres=0.05), Source(SMALL, metres=1.5)]:
        yield "classes, driver", source


def cost_of(command, rounds):
    def afresh():
        shutil.rmtree("out", ignore_errors=True)
        os.mkdir("out")
        return once(command)

    return median([afresh() for _ in range(rounds)])


@functools.cache
def empty_job(job):
    # Preparation needs room for its three parts.
    size = (512, 512) if job.startswith("preparation") else EMPTY
    return cost_of(JOBS[job](Source(size))[0], 5).seconds


def show(job, source):
    empty, (command, inputs) = empty_job(job), JOBS[job](source)
    cost = cost_of(command, 1 if source.size == LARGE else ROUNDS)
    outputs = [path for path in Path("out").rglob("*") if path.suffix in (".tif", ".gpkg")]
    parts = (empty, sum(map(decoding, inputs)), cost.tiles * tile_seconds(), sum(map(encoding, outputs)))
    ratio = cost.seconds / math.fsum(parts)
    print(
        f"| {job} | {source} | {cost.seconds:.2f} | {cost.megabytes:.0f} |",
        " + ".join(f"{part:.2f}" for part in parts),
        f"| {ratio:.2f} |",
        flush=True,
    )
    return ratio


if __name__ == "__main__":
    print(f"{machine()}\n\n| Job | Source | Seconds | MB | Empty + decoding + network + encoding | Ratio |")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        chosen = [row for row in rows() if all(word in f"{row[0]} {row[1]}" for word in sys.argv[1:])]
        worst = max([show(*row) for row in chosen])
    print(verdict(worst <= TARGET, f"\nThe worst row takes {worst:.2f}x its floor; at most {TARGET}x"))
