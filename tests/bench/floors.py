"""scripts/bench floors [WORD...]: each feature through each interface, beside its floor. Words choose rows.

A floor is the sum of the same command on 64 x 64 pixels, GDAL's own time to read the input and to write the
finished output, each with all cores where it can use them, and the network's time for the tiles or steps.
Dask has one worker on this machine, which is running already. The QGIS rows need qgis_process, which
scripts/qgis-test installs. The megabytes are those of the largest process, without Dask's worker.
"""

import functools
import math
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from floor_parts import BATCH, CROP, decoding, encoding, learning, tile_seconds
from measuring import JPEG_TILES, machine, median, once, scene, verdict

from support import qgis_process
from support.build import FREDNET, run
from support.cluster import Cluster

SMALL, USUAL, LARGE = (1300, 1100), (6100, 4700), (19_300, 14_900)
# Probabilities take 32 bytes a pixel: 0.2 GB and 2 GB at these sizes.
USUAL_PROBABILITIES, LARGE_PROBABILITIES = (2900, 2200), (9200, 7000)
TARGET, ROUNDS, LONG_SECONDS = 1.5, 3, 5
CLUSTER = Cluster()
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

    def name(self, suffix):
        return f"{self.size[0]}_{self.format.replace(' ', '')}_{self.metres}{suffix}"

    def made(self, suffix, make):
        path = self.name(suffix)
        if not os.path.exists(path):
            make(path)
        return path

    def imagery(self):
        extension, options = FORMATS[self.format]
        return self.made(f".{extension}", lambda path: scene(path, *self.size, self.metres, options))

    def mapped_to(self, suffix, *flags):
        return self.made(suffix, lambda path: run(FREDNET, "map", self.imagery(), path, *flags))

    def mapped(self):
        return self.made(".map.tif", lambda _: tiles_of(self))

    def labels(self):
        return self.mapped_to(".labels.tif", "--gsd", 0.8)


@functools.cache
def tiles_of(source):
    """Makes the map, and counts its tiles for the interfaces that do not pass that on."""
    return once([FREDNET, "map", source.imagery(), source.name(".map.tif")]).tiles


def own_tiles(_source, cost):
    return cost.tiles * tile_seconds()


def tiles_of_a_map(source, _cost):
    return tiles_of(source) * tile_seconds()


def imagery(source):
    return [source.imagery()]


@dataclass(frozen=True)
class Job:
    command: Callable  # each of these is given a source
    inputs: Callable = imagery
    network: Callable = own_tiles  # and the cost
    sizes: tuple = (SMALL, USUAL, LARGE)
    empty: tuple = (64, 64)


def translated(name, *options):
    return lambda source: ["gdal_translate", *options, name(source), "out/map.tif"]


def prefixed(source):
    return f"FREDNET:{source.imagery()}"


def commanded(output, *flags):
    return lambda source: [FREDNET, "map", source.imagery(), f"out/{output}", *flags]


def within(settings, *command):
    return ["env", *(f"{name}={value}" for name, value in settings.items()), *command]


@functools.cache
def running_cluster():
    CLUSTER.launch(workers=1)
    return CLUSTER


def through_dask(source):
    cluster = running_cluster()
    flags = ("--scheduler", cluster.address, "--frednet", FREDNET, "--out", "out")
    return within(cluster.settings, sys.executable, "-m", "frednet_dask", *flags, source.imagery())


@functools.cache
def qgis_settings():
    return qgis_process.enable_toolbox(Path("profile").absolute())


def in_qgis(name, **parameters):
    return within(qgis_settings(), *qgis_process.command(name, **parameters))


def training(source, *flags):
    data = ("--images", source.imagery(), "--labels", source.mapped(), "--gsd", 0.4)
    return [FREDNET, "train", *data, "--out", "out/run", *flags]


def one_epoch(source):
    """Its crops add up to the training part."""
    pixels = 0.6 * math.prod(source.size) * (source.metres / 0.4) ** 2
    return training(source, "--epochs", 1, "--set", f"epoch-steps={math.ceil(pixels / BATCH / CROP**2)}")


def the_map(source):
    return [source.mapped()]


def map_and_labels(source):
    return [source.mapped(), source.labels()]


def imagery_and_map(source):
    return [source.imagery(), source.mapped()]


FLOAT_SIZES = (SMALL, USUAL_PROBABILITIES, LARGE_PROBABILITIES)
THREE_PARTS = (512, 512)  # the least that can be split
JOBS = {
    "classes, driver": Job(translated(prefixed)),
    "classes, .frednet": Job(translated(lambda s: s.mapped_to(".frednet"))),
    "classes, pixel function": Job(translated(lambda s: s.mapped_to(".map.vrt"))),
    "classes, command": Job(commanded("map.tif")),
    "classes, batch": Job(lambda s: [FREDNET, "batch", s.imagery(), "--out", "out"]),
    "classes, Dask": Job(through_dask, network=tiles_of_a_map),
    "classes, QGIS": Job(
        lambda s: in_qgis("map", INPUT=s.imagery(), OUTPUT="out/map.tif"), network=tiles_of_a_map
    ),
    "probabilities, driver": Job(translated(prefixed, "-oo", "OUTPUT=PROBABILITIES"), sizes=FLOAT_SIZES),
    "probabilities, command": Job(commanded("map.tif", "--output", "PROBABILITIES"), sizes=FLOAT_SIZES),
    "polygons, command": Job(commanded("map.gpkg")),
    "areas, command": Job(lambda s: [FREDNET, "areas", s.mapped()], the_map),
    "areas, QGIS": Job(
        lambda s: in_qgis("areas", INPUT=s.mapped(), OUTPUT="out/areas.csv", REPORT="out/areas.html"), the_map
    ),
    "scoring, command": Job(lambda s: [FREDNET, "evaluate", s.mapped(), s.labels()], map_and_labels),
    "scoring, QGIS": Job(
        lambda s: in_qgis("evaluate", INPUT=s.mapped(), LABEL_RASTER=s.labels(), REPORT="out/scores.html"),
        map_and_labels,
    ),
    "preparation, command": Job(lambda s: training(s, "--prepare-only"), imagery_and_map, empty=THREE_PARTS),
    "training, command": Job(one_epoch, imagery_and_map, lambda *_: learning("out/run"), empty=THREE_PARTS),
}


def rows():
    for name, job in JOBS.items():
        if "QGIS" in name and not qgis_process.PROGRAM:
            print(f"| {name} | not timed, since qgis_process is not installed |")
        else:
            yield from ((name, Source(size)) for size in job.sizes)
    others = [Source(USUAL, name) for name in FORMATS if name != "JPEG"]
    for source in [*others, Source(LARGE, metres=0.05), Source(SMALL, metres=1.5)]:
        yield "classes, driver", source


def cost_of(command, rounds):
    def afresh():
        shutil.rmtree("out", ignore_errors=True)
        os.mkdir("out")
        return once(command)

    # A long job is timed once.
    first = afresh()
    return median([first, *(afresh() for _ in range(rounds - 1) if first.seconds < LONG_SECONDS)])


@functools.cache
def empty_job(job):
    return cost_of(job.command(Source(job.empty)), 5).seconds


def show(name, source):
    """Returns the seconds, and their ratio to the floor."""
    job = JOBS[name]
    empty, cost = empty_job(job), cost_of(job.command(source), ROUNDS)
    outputs = [path for path in Path("out").rglob("*") if path.suffix in (".tif", ".gpkg")]
    parts = (
        empty,
        sum(map(decoding, job.inputs(source))),
        job.network(source, cost),
        sum(map(encoding, outputs)),
    )
    ratio = cost.seconds / math.fsum(parts)
    print(
        f"| {name} | {source} | {cost.seconds:.2f} | {cost.megabytes:.0f} |",
        " + ".join(f"{part:.2f}" for part in parts),
        f"| {ratio:.2f} |",
        flush=True,
    )
    return cost.seconds, ratio


def judge(seconds, ratios):
    worst = max(ratios, key=ratios.get)
    print(
        verdict(
            ratios[worst] <= TARGET,
            f"\nThe worst row, {worst[0]}, takes {ratios[worst]:.2f}x its floor; at most {TARGET}x",
        )
    )
    growth = {}
    for name, job in JOBS.items():
        usual, large = ((name, Source(size)) for size in job.sizes[1:])
        if usual in seconds and large in seconds:
            growth[name] = (
                seconds[large] / seconds[usual] * math.prod(usual[1].size) / math.prod(large[1].size)
            )
    if growth:
        name = max(growth, key=growth.get)
        print(
            verdict(
                growth[name] <= 1,
                f"The steepest, {name}, takes {growth[name]:.2f}x as long a pixel when large; at most 1x",
            )
        )


if __name__ == "__main__":
    print(f"{machine()}\n\n| Job | Source | Seconds | MB | Empty + decoding + network + encoding | Ratio |")
    seconds, ratios = {}, {}
    with tempfile.TemporaryDirectory() as folder, CLUSTER:
        os.chdir(folder)
        for row in rows():
            if all(word in f"{row[0]} {row[1]}" for word in sys.argv[1:]):
                seconds[row], ratios[row] = show(*row)
    judge(seconds, ratios)
