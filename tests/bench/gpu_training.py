"""The part of the GPU's check that trains."""

import shutil
import time

import torch
from gpu_checking import RATIO_TARGET, attempt, report, start_peer, time_peers

from support import build, oracle
from support.build import BUILD, LEARN, run
from support.gradient_cases import GRADIENT_CASES, Lessons
from support.mixed_precision import (
    GRADIENT_TOLERANCES,
    LOSS_TOLERANCES,
    first_steps,
    too_large,
    with_autocast,
)
from support.models import random_model
from support.operation_cases import Case

TRAIN_PREPARED = BUILD / "tests/train_prepared"


def time_training(folder, rehearsal):
    """Returns our time for the largest preset. Eager PyTorch waits for the CPU much of the time, so the cores
    must be nearly idle."""
    presets, batch, steps = (["tiny"], 1, 1) if rehearsal else (["tiny", "small", "base"], 32, 30)
    models = {
        name: random_model(folder / f"{name}.safetensors", **oracle.PRESETS[name]).path for name in presets
    }
    peers = {name: start_peer(model, rehearsal, "training", batch) for name, model in models.items()}
    deadline = time.time() + build.TIMEOUT
    for name, model in models.items():
        theirs = attempt(time_peers, [peers[name]], deadline)
        ours = float(run(LEARN, "time", model, "CUDA", "AUTO", 1, 256, 256, batch, steps).stdout)
        print(f"     FreDNet, training {name}, batch {batch}: {ours:.3f} ms per 256 x 256 with the upload")
        if theirs and not rehearsal:
            report(
                theirs / ours >= RATIO_TARGET,
                f"training {name}: {theirs / ours:.2f}x eager PyTorch; the target is {RATIO_TARGET}x",
            )
    print(f"Milliseconds per patch of {name} with a wait after each operation:")
    print(run(LEARN, "profile", model, "CUDA", "AUTO", 1, 256, 256, batch, min(steps, 3)).stdout, flush=True)
    return ours


def check_gradients(folder):
    for name, case in GRADIENT_CASES.items():
        lessons = Lessons(case, folder)
        for precision in GRADIENT_TOLERANCES:
            errors = lessons.errors(lessons.learn("trace", "CUDA", precision))
            wrong = too_large(errors, precision)
            report(
                not wrong,
                f"{name}, {precision}: gradients within {max(errors.values()):.1e} {wrong or ''}",
            )


def check_whole_gradient(folder, rehearsal):
    lessons = Lessons(Case(oracle.PRESETS["tiny" if rehearsal else "small"], 128, 128, 2), folder)
    exact = lessons.pytorch(torch.float64)
    autocast = ("cpu", torch.bfloat16) if rehearsal else ("cuda", torch.float16)
    peers = {"FP32": lessons.pytorch(torch.float32), "AUTO": with_autocast(lessons, *autocast)}
    for precision, peer in peers.items():
        ours, theirs = (
            lessons.gradient_error(r, exact) for r in (lessons.learn("steps", "CUDA", precision), peer)
        )
        report(
            ours < 5 * theirs,
            f"the whole gradient, {precision}: within {ours:.1e}; PyTorch's within {theirs:.1e}",
        )


def check_first_steps(folder):
    lessons = first_steps(folder)
    expected = lessons.pytorch(torch.float64).losses
    for precision, tolerance in LOSS_TOLERANCES.items():
        found, again = (lessons.learn("steps", "CUDA", precision).losses for _ in range(2))
        errors = torch.tensor(found) / torch.tensor(expected) - 1
        report(
            errors.abs().max() < tolerance,
            f"Adam's first losses, {precision}: within {errors.abs().max():.1e} of PyTorch's",
        )
        report(found == again, f"a second run has the same losses, {precision}")


def training_command(model):
    return [LEARN, "time", model, "CUDA", "AUTO", 1, 64, 64, 2, 1]


def check_training_paths(model):
    result = run(*training_command(model), env={"FREDNET_CUDA_STRICT": "1"}, check=False)
    report(
        result.returncode == 0,
        f"a step is one graph, with cuDNN's fast gradients: {result.stderr.splitlines()[-1]}",
    )


def check_prepared_run(folder, prepared, rehearsal):
    if not prepared:
        return print("skip training on a prepared run: --run names none")
    if not TRAIN_PREPARED.exists():
        return print("skip training on a prepared run: it needs the headers of SQLite and libtiff")
    copy = shutil.copytree(prepared, folder / "run")
    length = ["epochs=1", "set=batch=2,crop=64,epoch-steps=3"] if rehearsal else ["minutes=0.25"]
    result = run(TRAIN_PREPARED, copy, "CUDA", "preset=tiny", *length, check=False)
    report(
        result.returncode == 0,
        f"training on a copy of {prepared}:\n{result.stdout[-1200:]}{result.stderr[-600:]}",
    )
