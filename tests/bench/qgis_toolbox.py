"""What the QGIS toolbox adds to the command, how soon Cancel stops it, and how long live views take.

It needs PyQGIS, which scripts/qgis-test installs.
"""

import os
import shlex
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from measuring import PERIOD, machine, mosaic, verdict

from support.build import DRIVER_PATH, FREDNET, SAMPLE

os.environ |= {"GDAL_DRIVER_PATH": DRIVER_PATH, "QT_QPA_PLATFORM": "offscreen", "PROJ_NETWORK": "OFF"}

from qgis.core import Qgis, QgsProject, QgsRectangle

from support import toolbox
from support.toolbox import TEMPORARY, raster, run, run_and_load

RUNS = 7
SCREEN = (1920, 1080)


def timed(work, *arguments, **options):
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def enter(name):
    QgsProject.instance().clear()
    os.chdir(tempfile.mkdtemp(prefix=name, dir=Path.cwd()))


def repeat(command):
    """The toolbox's own command, with its files under new names."""
    words = shlex.split(command)[1:]
    for index, word in enumerate(words):
        if word.startswith("--out=") or Path(word).stem == "OUTPUT":
            words[index] = word.replace("/OUTPUT", "/again")
    subprocess.run([FREDNET, *words], check=True, capture_output=True)


def overheads():
    ortho, land = raster(toolbox.imagery(side=700)), raster(toolbox.stripes())
    labels = toolbox.scratch(
        "class:integer", [((0, 25 * i, 700, 25 * (i + 1)), 1 + i % 2) for i in range(28)]
    )
    zones = toolbox.scratch(
        "name:string", [((x, y, x + 2, y + 5), "z") for x in range(0, 100, 2) for y in range(0, 100, 5)]
    )
    cases = {
        "map": ("map", {"INPUT": ortho}),
        "live": ("live", {"INPUT": ortho}),
        "batch": ("batch", {"INPUT": [ortho]}),
        "polygons": ("polygons", {"INPUT": land}),
        "train": (
            "train",
            {"INPUT": ortho, "LABELS": labels, "EPOCHS": 1, "SET": "epoch-steps=2", "ADD_LIVE": False},
        ),
        "evaluate": ("evaluate", {"INPUT": land, "LABELS": labels, "REPORT": TEMPORARY}),
        "sample": ("sample", {"INPUT": land}),
        "areas": ("areas", {"INPUT": land, "REPORT": TEMPORARY}),
        "areas of 1,000 unsaved zones": ("areas", {"INPUT": land, "ZONES": zones, "REPORT": TEMPORARY}),
    }
    print(f"\nMedian seconds of {RUNS} runs in turns, with loading the result")
    print(f"{'':30}{'toolbox':>9}{'command':>9}{'more':>9}")
    worst = 0
    for title, (name, parameters) in cases.items():
        pairs = []
        for _ in range(RUNS):
            feedback = toolbox.Feedback()
            whole = timed(run_and_load, name, feedback, OUTPUT=TEMPORARY, **parameters)
            pairs.append((whole, timed(repeat, feedback.commands[0])))
        whole, alone = map(statistics.median, zip(*pairs, strict=True))
        worst = max(worst, whole - alone)
        print(f"{title:30}{whole:9.3f}{alone:9.3f}{whole - alone:9.3f}")
    print(verdict(worst <= 0.5, "At most 0.5 s more"))


def cancelling():
    print("\nSeconds from Cancel to the end, after 3 s of work on 100,000 x 100,000 pixels")
    slow = {"TILE": "2048", "TTA": 2}
    worst = 0
    for name, more in [
        (name, {}) for name in ("map", "batch", "polygons", "train", "evaluate", "sample", "areas")
    ] + [("map", slow), ("live", slow)]:
        enter(name)
        parameters = toolbox.endless("map" if name == "live" else name) | more
        if name == "live":
            parameters["OUTPUT"] = TEMPORARY
        feedback, cancelled = toolbox.Feedback(), []
        threading.Timer(
            3, lambda f=feedback, c=cancelled: (c.append(time.perf_counter()), f.cancel())
        ).start()
        run(name, feedback, **parameters)
        worst = max(worst, seconds := time.perf_counter() - cancelled[0])
        print(f"{name + ' with tiles of 2048' * bool(more):30}{seconds:9.2f}")
    print(verdict(worst <= 2, "Within 2 s"))


def live_views():
    enter("live")
    sheet = mosaic(Path("sheet.vrt").absolute(), SAMPLE, PERIOD, 10_007, 10_007, 0.2)
    ortho = raster(mosaic(Path("huge.vrt").absolute(), sheet, (10_007, 10_007), 100_000, 100_000, 0.2))
    started = time.perf_counter()
    _, (layer,) = run_and_load("live", INPUT=ortho, OUTPUT=TEMPORARY)
    print(f"\nSeconds for a live layer of 100,000 x 100,000 pixels at 0.2 m, on a screen of {SCREEN}")
    print(f"{'adding it':40}{time.perf_counter() - started:9.2f}")
    width, height = (0.999 * layer.minimumScale() * dots * 0.0254 / 96 for dots in SCREEN)
    x, y = layer.extent().center()
    widest = QgsRectangle(x, y, x + width, y + height)
    for title, extent, has_range in [
        (f"the widest view, 1:{layer.minimumScale():.0f}", widest, True),
        ("the same again", widest, True),
        ("all of it", layer.extent(), True),
        ("all of it, without the scale range", layer.extent(), False),
    ]:
        layer.setScaleBasedVisibility(has_range)
        started = time.perf_counter()
        drawn = toolbox.colours_drawn(layer, extent, SCREEN) != {"#ffffff"}
        print(f"{title:40}{time.perf_counter() - started:9.2f}  {'drawn' if drawn else 'not drawn'}")


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    application, plugin = toolbox.start(Path(folder, "profile"))
    print(f"{machine()}, QGIS {Qgis.version()}")
    overheads()
    cancelling()
    live_views()
    QgsProject.instance().clear()
    plugin.unload()
    application.exitQgis()
