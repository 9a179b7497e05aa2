"""What scripts/gpu-check does once it has built the project. With --rehearse, the stand-in takes the GPU's
place, PyTorch runs on the CPU and the network is smaller, so no time that it prints means anything."""

import argparse
import itertools
import os
import re
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gpu_training
import numpy as np
from gpu_checking import RATIO_TARGET, attempt, failures, report, start_peer, time_peers

from support import build, oracle
from support.build import BUILD, DEFAULT_MODEL, PROBE, SAMPLE, run
from support.library import Network
from support.models import Model, random_model, texture, with_hidden_overflow
from support.operation_cases import (
    ONE_BLOCK,
    OPERATION_CASES,
    PRESET_CASES,
    STAGE_BY_CONVOLVER,
    TOLERANCES,
    Trial,
    beyond,
)

MAP_RAW = BUILD / "tests/map_raw"
H100_MILLISECONDS = 0.15


def check_operations(folder, cases):
    for name, case in cases.items():
        trial = Trial(case, folder)
        for precision, tolerances in TOLERANCES.items():
            errors = trial.errors(trial.trace("CUDA", precision))
            wrong = beyond(errors, *tolerances)
            report(
                not wrong,
                f"{name}, {precision}: logits within {errors['logits']:.1e} of the oracle {wrong or ''}",
            )


def map_command(folder, model, pixels, device, precision="AUTO", ratio=(1, 1), views=1):
    pixels.astype(np.float32).tofile(folder / "input")
    return [
        MAP_RAW,
        model,
        device,
        precision,
        *pixels.shape[1:],
        *ratio,
        views,
        folder / "input",
        folder / "output",
    ]


def mapped(folder, model, pixels, *arguments, **options):
    run(*map_command(folder, model, pixels, *arguments, **options))
    return np.fromfile(folder / "output", np.float32).reshape(-1, *pixels.shape[1:])


def small_model(folder):
    path = folder / "small.safetensors"
    return random_model(path, **ONE_BLOCK).changed(path, tile=64, overlap=16).path


def check_maps(folder, rehearsal):
    model, pixels = small_model(folder), texture(3, 100, 150)
    for options in ({"ratio": (3, 2), "views": 8}, {"ratio": (2, 3)}):
        gpu, cpu = (mapped(folder, model, pixels, device, "FP32", **options) for device in ("CUDA", "CPU"))
        report(
            abs(gpu - cpu).max() < 1e-4,
            f"blending with {options}: within {abs(gpu - cpu).max():.1e} of the CPU",
        )
    try:
        from PIL import Image

        name, pixels = "the sample", np.asarray(Image.open(SAMPLE).convert("RGB")).transpose(2, 0, 1)
    except (ImportError, OSError):
        name, pixels = "a synthetic scene, since Pillow cannot read the sample", texture(3, 720, 896)
    pixels = pixels[:, :256, :320] if rehearsal else pixels
    gpu, cpu = (mapped(folder, DEFAULT_MODEL, pixels, device).argmax(0) for device in ("CUDA", "CPU"))
    report((gpu == cpu).mean() >= 0.999, f"{(gpu == cpu).mean():.3%} of labels equal the CPU's on {name}")
    chosen = run(PROBE, "time", DEFAULT_MODEL, "AUTO", "AUTO", 2, 64, 64, 1).stderr.strip()
    report(chosen.startswith("CUDA"), f"DEVICE=AUTO takes {chosen}")


def check_overflow(folder):
    for whose, stage in STAGE_BY_CONVOLVER.items():
        model = with_hidden_overflow(
            Model.load(small_model(folder)), folder / "overflow.safetensors", stage
        ).path
        half, single = (
            mapped(folder, model, texture(3, 64, 64), "CUDA", precision) for precision in ("AUTO", "FP32")
        )
        report(
            np.array_equal(half, single),
            f"an overflow inside a fused convolution, {whose}, makes the tile run in fp32",
        )


def check_batch_positions(model, side, count):
    tiles = np.stack([texture(3, side, side, seed) for seed in range(count)])
    with Network(model, "CUDA") as network, ThreadPoolExecutor(4) as lanes:
        first, alone = network.run(tiles), network.run(tiles[2:3])
        others = list(lanes.map(network.run, [tiles[::-1]] * 8))
    same = np.array_equal(first[2:3], alone) and all(np.array_equal(first, other[::-1]) for other in others)
    report(
        same,
        f"tiles of {side} have the same bits in any place of a batch, in any lane, launched or replayed",
    )


def check_fast_paths():
    result = run(
        PROBE,
        "time",
        DEFAULT_MODEL,
        "CUDA",
        "AUTO",
        1,
        64,
        64,
        1,
        env={"FREDNET_CUDA_STRICT": "1"},
        check=False,
    )
    report(result.returncode == 0, f"the graph is captured and cuDNN fuses: {result.stderr.splitlines()[-1]}")


def check_with_sanitizer(folder, rehearsal):
    program = shutil.which("compute-sanitizer")
    if not program and rehearsal:
        return print("skip compute-sanitizer, which is not installed")
    if not program:
        return report(False, "compute-sanitizer is not on the PATH")
    model = small_model(folder)
    mapping = map_command(folder, model, texture(3, 100, 150), "CUDA", ratio=(3, 2), views=4)
    commands = {"mapping": mapping, "training": gpu_training.training_command(model)}
    # cuDNN's kernels and workspace are not ours to mend, and its failed calls are how we probe it.
    tools = {"memcheck": ["--report-api-errors=no"], "racecheck": ["--kernel-name", "kns=fn_cuda_"]}
    for (job, command), (tool, options) in itertools.product(commands.items(), tools.items()):
        (folder / "output").unlink(missing_ok=True)
        result = run(program, "--tool", tool, *options, *command, check=False, timeout=40)
        # Its exit status is 0 even if the program crashes.
        ended = (
            (folder / "output").exists() if job == "mapping" else re.search(r"^[\d.]+$", result.stdout, re.M)
        )
        clean = re.search(r"SUMMARY: 0 (errors|hazards)", result.stdout) and ended
        if rehearsal:
            report("COMPUTE-SANITIZER" in result.stdout, f"compute-sanitizer takes the arguments for {tool}")
        else:
            report(
                clean,
                f"compute-sanitizer {tool}, {job}: {result.stdout[-600:].strip()}{result.stderr[-600:]}",
            )


def start_peers(model, rehearsal):
    settings = [("eager", 1), ("compiled", 1)]
    if not rehearsal:
        settings = [
            ("eager", 8, 32, 128),
            ("graphed", 8, 32, 128),
            *(("compiled", batch) for batch in (8, 32, 128)),
        ]
    return [start_peer(model, rehearsal, *setting) for setting in settings]


def time_ours(model, rehearsal):
    result = run(PROBE, "time", model, "CUDA", "AUTO", 4, 256, 256, 2 if rehearsal else 1024)
    ours = float(result.stdout)
    print(f"     FreDNet: {ours:.3f} ms per 256 x 256 with the upload, on {result.stderr.split(': ')[0]}")
    if "H100" in result.stderr:
        report(ours <= H100_MILLISECONDS, f"the target on an H100 is {H100_MILLISECONDS} ms")
    print("Milliseconds per tile with a wait after each operation, and megabytes moved:")
    print(run(PROBE, "profile", model, "CUDA", "AUTO", 1, 256, 256, 1 if rehearsal else 128).stdout)
    print(run(BUILD / "tests/describe", model).stdout, flush=True)
    return ours


def compare_speed(job, ours, peers, deadline, rehearsal):
    best = time_peers(peers, deadline)
    if ours and not rehearsal:
        report(
            best / ours >= RATIO_TARGET,
            f"{job}: {best / ours:.2f}x the best PyTorch; the target is {RATIO_TARGET}x",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true")
    parser.add_argument("--seconds", type=float, default=330, help="how long PyTorch may take to compile")
    parser.add_argument("--run", type=Path, help="a prepared run, a copy of which is trained for a moment")
    options = parser.parse_args()
    rehearsal, deadline = options.rehearse, time.time() + options.seconds
    build.TIMEOUT = 600 if rehearsal else 60
    if rehearsal:
        os.environ["FREDNET_CUDA_MODULE"] = str(BUILD / "tests/cuda_stand_in.so")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = random_model(
            folder / "timed.safetensors", **oracle.PRESETS["tiny" if rehearsal else "base"]
        ).path
        # It traces on one core for minutes before it uses the GPU.
        compiled_training = start_peer(model, rehearsal, "compiled training", 1 if rehearsal else 32)
        ours = attempt(time_ours, model, rehearsal)
        ours_training = attempt(gpu_training.time_training, folder, rehearsal)
        peers = start_peers(model, rehearsal)
        attempt(check_fast_paths)
        attempt(check_overflow, folder)
        attempt(check_operations, folder, OPERATION_CASES | PRESET_CASES)
        attempt(check_maps, folder, rehearsal)
        attempt(check_batch_positions, model, *((64, 4) if rehearsal else (256, 40)))
        attempt(check_batch_positions, DEFAULT_MODEL, *((64, 4) if rehearsal else (512, 10)))
        attempt(gpu_training.check_training_paths, model)
        attempt(gpu_training.check_gradients, folder)
        attempt(gpu_training.check_whole_gradient, folder, rehearsal)
        attempt(gpu_training.check_first_steps, folder)
        attempt(gpu_training.check_prepared_run, folder, options.run, rehearsal)
        attempt(check_with_sanitizer, folder, rehearsal)
        attempt(compare_speed, "mapping", ours, peers, deadline, rehearsal)
        attempt(compare_speed, "training", ours_training, [compiled_training], deadline, rehearsal)
    print(f"{len(failures)} checks failed" + (" in this rehearsal, which used no GPU" if rehearsal else ""))
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
