"""The whole gdal_translate process against the network time alone of OpenVINO, ONNX Runtime and PyTorch, on
the same weights, tile size and cores. Every setting of each peer is tried briefly; the best of each runtime
and precision is then timed in turns with us."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import peers
from measuring import machine, median, once, scene, verdict

from support import oracle
from support.build import PROBE, run
from support.models import random_model, texture

TILE, SIDE, ROUNDS, TARGET = 256, 2560, 5, 3
# The libraries read these as they load. OpenVINO follows oneDNN's.
HELD_TO_AVX2 = {
    "FREDNET_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
TILES = (SIDE // TILE) ** 2


def milliseconds(run_tiles, tiles):
    started = time.perf_counter()
    run_tiles(tiles)
    return 1e3 * (time.perf_counter() - started) / tiles


def finalists(model, cores, folder):
    images = model.normalise(
        np.stack([texture(3, TILE, TILE, seed) for seed in range(max(peers.BATCHES))])
    ).float()
    tiles, best = cores * max(peers.BATCHES), {}
    for setting in peers.settings(model.weights, images, cores, folder):
        run_tiles = setting.prepare()
        run_tiles(tiles)
        took = min(milliseconds(run_tiles, tiles) for _ in range(2))
        print(f"    {setting}: {took:.1f}", flush=True)
        key = (setting.runtime, setting.precision)
        if key not in best or took < best[key][0]:
            best[key] = (took, setting, run_tiles)
    return [entry[1:] for entry in best.values()]


def compare(preset, imagery, cores, folder):
    print(f"\n{preset}, in ms per {TILE} x {TILE}")
    model = random_model(folder / "model.safetensors", **oracle.PRESETS[preset])
    rivals = finalists(model, cores, folder)
    options = [f"MODEL={model.path}", f"TILE={TILE}", "OVERLAP=0", "DEVICE=CPU"]
    command = [
        "gdal_translate",
        *(word for option in options for word in ("-oo", option)),
        f"FREDNET:{imagery}",
        folder / "map.tif",
    ]
    ours, theirs = [], [[] for _ in rivals]
    for _ in range(ROUNDS):
        time.sleep(0.5)  # the peers' threads spin for a while
        ours.append(once(command))
        for times, (_, run_tiles) in zip(theirs, rivals, strict=True):
            times.append(milliseconds(run_tiles, 3 * cores * max(peers.BATCHES)))
    cost = median(ours)
    assert cost.tiles == TILES
    whole = 1e3 * cost.seconds / TILES
    device = run(PROBE, "time", model.path, "CPU", "AUTO", 1, 64, 64, 1).stderr.split(":")[0]
    print(f"  FreDNet on {device}, the whole gdal_translate process: {whole:.1f} ({cost.megabytes:.0f} MB)")
    ratios = [statistics.median(times) / whole for times in theirs]
    for (setting, _), ratio in zip(rivals, ratios, strict=True):
        print(f"  {setting}: {ratio * whole:.1f}, which is {ratio:.2f}x ours")
    if preset == "base":
        print(" ", verdict(min(ratios) >= TARGET, f"at least {TARGET}x the fastest peer"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", default=list(oracle.PRESETS))
    parser.add_argument("--avx2", action="store_true", help="hold all but ONNX Runtime, which has no switch")
    arguments = parser.parse_args()
    if arguments.avx2 and not HELD_TO_AVX2.items() <= os.environ.items():
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | HELD_TO_AVX2)
    print(machine() + ("" if peers.has_bf16() else "; it has no bf16 instructions"))
    with tempfile.TemporaryDirectory() as name:
        imagery = scene(Path(name) / "scene.tif", SIDE, SIDE, 0.4)
        for preset in arguments.presets:
            compare(preset, imagery, len(os.sched_getaffinity(0)), Path(name))


if __name__ == "__main__":
    main()
