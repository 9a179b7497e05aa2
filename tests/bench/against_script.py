"""gdal_translate beside script_peer.py, from a tiled GeoTIFF to a map: the default model, the same
tiles and blending, and the same block cache. Both are whole processes, timed in turns."""

import os
import sys
import tempfile
import warnings
from pathlib import Path

import rasterio
import torch
from measuring import machine, median, once, scene, verdict
from torch_peer import Module

from support.build import DEFAULT_MODEL
from support.models import Model

SIZES, ROUNDS, TARGET = ((1100, 900), (5000, 5000), (20_000, 5000)), 3, 4
SCRIPT = Path(__file__).resolve().with_name("script_peer.py")
LOSSLESS = ("-co", "TILED=YES", "-co", "COMPRESS=DEFLATE")  # rasterio's own JPEG decoder gives other pixels
SMALL_CACHE = {"GDAL_CACHEMAX": "32"}


class Probabilities(Module):
    def __init__(self, model):
        super().__init__(model.weights)
        bands = model.metadata["bands"]
        self.mean, self.std = (torch.tensor([[[band[key]]] for band in bands]) for key in ("mean", "std"))

    def forward(self, image):
        return self.network((image.float() - self.mean) / self.std).softmax(1)


def export(model, path):
    tile = torch.zeros(1, 3, model.metadata["tile"], model.metadata["tile"], dtype=torch.uint8)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(Probabilities(model), (tile,), path, input_names=["image"], dynamo=False)


def compare(about, width, height):
    scene("scene.tif", width, height, about["gsd"], LOSSLESS)
    commands = (
        ["gdal_translate", "-oo", "DEVICE=CPU", "FREDNET:scene.tif", "ours.tif"],
        [sys.executable, SCRIPT, "model.onnx", about["tile"], about["overlap"], "scene.tif", "theirs.tif"],
    )
    rounds = [[once(command, SMALL_CACHE) for command in commands] for _ in range(ROUNDS)]
    ours, theirs = (median(costs) for costs in zip(*rounds, strict=True))
    same = (rasterio.open("ours.tif").read() == rasterio.open("theirs.tif").read()).mean()
    assert same > 0.999, f"only {same:.2%} of the two maps is the same"
    speed, memory = theirs.seconds / ours.seconds, theirs.megabytes / ours.megabytes
    print(
        f"{width:,} x {height:,}: {ours.seconds:.2f} s and {ours.megabytes:.0f} MB;",
        f"the script {theirs.seconds:.2f} s and {theirs.megabytes:.0f} MB.",
        verdict(speed >= TARGET, f"{speed:.1f}x the speed"),
        verdict(memory >= TARGET, f"in 1/{memory:.1f} of the memory"),
        flush=True,
    )


if __name__ == "__main__":
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        default = Model.load(DEFAULT_MODEL)
        export(default, "model.onnx")
        for size in SIZES:
            compare(default.metadata, *size)
