"""A small project with one file of each stored format, as a release wrote them.

For a new release: PYTHONPATH=tests python3 -m support.stored
"""

import os
import shutil
import signal
import sqlite3
import subprocess
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from support import models, rasters, sheets, training
from support.build import FREDNET, ROOT, query, run

ARCHIVES = sorted((ROOT / "tests/hardening/stored").glob("*.tar.xz"))
EPOCHS, EPOCH_STEPS = 3, 20
LIVE_CHANNELS = 3
MAP_FLAGS = ("--model", "model.safetensors", "--device", "CPU", "--min-confidence", 0.4, "--tile", 64)
BATCH = (FREDNET, "batch", "sheets", "--out", "maps", *MAP_FLAGS)


def unpack(archive, folder="."):
    run("tar", "-xf", archive, "-C", folder, "--no-same-owner")


def train_command(out="run"):
    return training.command(
        *("--epochs", EPOCHS, "--classes", "classes.csv", "--credit", "Synthetic, süß"),
        out=out,
        network=("--from", "start.safetensors"),
        changes=f"batch=2,crop=64,epoch-steps={EPOCH_STEPS},widen=0,rate=0.03,checkpoint-seconds=0",
    )


def write_sparse_model(path):
    """It has each kind of tensor. Most channels are dead and stay so in training, so its files compress."""
    model = models.random_model(path, width=16, depths=(1,) + (0,) * 7, classes=3)
    for name, tensor in model.weights.items():
        is_variance, is_shift = name.endswith(".running_var"), name.endswith(".bias")
        tensor[LIVE_CHANNELS:] = 1 if is_variance else -1 if is_shift else 0
    for tensor in model.weights.values():
        if tensor.dim() == 4 and tensor.shape[2] == 3:
            tensor[:, LIVE_CHANNELS:] = 0
    model.changed(path)


def write_inputs():
    labels = training.scene(192, 256)[1]
    pixels = training.COLOURS[labels[0] - 1].transpose(2, 0, 1).astype(np.uint8)
    training.write_scene(pixels, labels)
    sheets.cut(pixels, 128, 192)
    Path("classes.csv").write_text("value,name,color\n1,roof,#c8463c\n2,forêt,#3caa46\n3,water,#3c50c8\n")
    write_sparse_model("start.safetensors")
    # A batch knows its sheets by their times, and archives keep whole seconds.
    for path in Path().rglob("*"):
        os.utime(path, (1_700_000_000, 1_700_000_000))


def pause_in_the_last_epoch():
    wanted, steps = EPOCHS * EPOCH_STEPS - EPOCH_STEPS // 2, 0
    with subprocess.Popen(train_command()) as process:
        while steps < wanted and process.poll() is None:
            with suppress(sqlite3.Error):
                [(steps,)] = query("SELECT count(*) FROM steps")
        process.send_signal(signal.SIGINT)
    assert query("SELECT max(step) FROM checkpoints")[0][0] < EPOCHS * EPOCH_STEPS, "too late; try again"


def write_outputs():
    run(*train_command("unbroken"))
    shutil.move("unbroken/model.safetensors", ".")
    shutil.rmtree("unbroken")
    pause_in_the_last_epoch()
    run(FREDNET, "map", "images/a.tif", "map.frednet", *MAP_FLAGS)
    run(FREDNET, "map", "images/a.tif", "map.vrt", *MAP_FLAGS)
    run(*BATCH)
    plan = Path("maps/.frednet/plan")
    plan.write_text(plan.read_text().replace(os.getcwd(), "/data/project"))
    np.save("classes.npy", rasters.read("maps/mosaic.vrt"))


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main():
    version = run(FREDNET, "--version").stdout.split()[1].rstrip(",")
    archive = ROOT / f"tests/hardening/stored/{version}.tar.xz"
    with tempfile.TemporaryDirectory(prefix="project-") as folder:
        os.chdir(folder)
        write_inputs()
        write_outputs()
        with tarfile.open(archive, "x:xz", format=tarfile.GNU_FORMAT) as tar:
            tar.add(".", filter=anonymous)


if __name__ == "__main__":
    main()
