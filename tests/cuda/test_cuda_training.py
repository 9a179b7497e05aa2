"""Training on the stand-in, through the same cases as the CPU back end."""

import re

import numpy as np
import pytest
import torch

from support import oracle
from support.build import BUILD, LEARN, run
from support.gradient_cases import GRADIENT_CASES, Lessons, Update, is_learned, joined
from support.mixed_precision import (
    GRADIENT_TOLERANCES,
    LOSS_TOLERANCES,
    SMALLEST,
    first_steps,
    too_large,
    with_autocast,
)
from support.models import texture
from support.operation_cases import Case, relative_error
from support.prepared_runs import blocky_labels, prepare

ORDERS = ("forward", "backward guarded", "shuffled guarded")


def same_bits(one, other):
    return one.losses == other.losses and all(
        torch.equal(tensor, theirs[name])
        for ours, theirs in zip(one.states, other.states, strict=True)
        for name, tensor in ours.items()
    )


def is_unchanged(lessons, result):
    start = joined(lessons.model.weights, lessons.learned)
    return all(np.array_equal(joined(state, lessons.learned), start) for state in result.states[:2])


@pytest.mark.parametrize(("number", "name"), list(enumerate(GRADIENT_CASES)))
def test_each_operations_gradients_match_the_oracle(stand_in, tmp_path, number, name):
    lessons = Lessons(GRADIENT_CASES[name], tmp_path)
    for turn, precision in enumerate(GRADIENT_TOLERANCES, number):
        trace = lessons.learn("trace", "CUDA", precision, env=stand_in(ORDERS[turn % len(ORDERS)]))
        assert too_large(lessons.errors(trace), precision) == {}


@pytest.mark.parametrize("precision", GRADIENT_TOLERANCES)
def test_neither_thread_order_graph_nor_algorithm_changes_a_bit(stand_in, tmp_path, precision):
    lessons = Lessons(SMALLEST, tmp_path, 2)
    first, *others = (
        lessons.learn("steps", "CUDA", precision, env=stand_in(words))
        for words in ("forward", "backward guarded no-capture", "shuffled guarded choosy")
    )
    assert [same_bits(first, other) for other in others] == [True, True]


@pytest.mark.large
def test_the_whole_gradient_is_about_as_close_as_pytorchs(stand_in, tmp_path):
    """On the CPU, autocast has only bf16, which is coarser than our fp16."""
    lessons = Lessons(Case(oracle.PRESETS["tiny"], 128, 128, 2), tmp_path)
    exact = lessons.pytorch(torch.float64)
    single, half = (lessons.learn("steps", "CUDA", p, env=stand_in()) for p in ("FP32", "AUTO"))
    theirs = lessons.pytorch(torch.float32), with_autocast(lessons, "cpu", torch.bfloat16)
    assert lessons.gradient_error(single, exact) < 5 * lessons.gradient_error(theirs[0], exact)
    assert lessons.gradient_error(half, exact) < 0.4 * lessons.gradient_error(theirs[1], exact)


@pytest.mark.parametrize("precision", LOSS_TOLERANCES)
def test_the_first_steps_of_adam_follow_pytorch(stand_in, tmp_path, precision):
    lessons = first_steps(tmp_path)
    ours, theirs = lessons.learn("steps", "CUDA", precision, env=stand_in()), lessons.pytorch(torch.float64)
    assert theirs.losses[-1] < 0.95 * theirs.losses[0]
    assert ours.losses == pytest.approx(theirs.losses, rel=LOSS_TOLERANCES[precision])


def test_decay_clipping_and_averaging_move_the_weights_as_pytorchs(stand_in, tmp_path):
    lessons = Lessons(SMALLEST, tmp_path, 3, Update(1e-4, 0.8, 0.9, 50, 0.5, 0.3))
    ours, theirs = lessons.learn("steps", "CUDA", "FP32", env=stand_in()), lessons.pytorch(torch.float64)
    assert ours.norms == pytest.approx(theirs.norms, rel=1e-3)
    for names in (lessons.learned, [name for name in lessons.model.weights if not is_learned(name)]):
        start = joined(lessons.model.weights, names)
        for found, expected in zip(ours.states[:2], theirs.states[:2], strict=True):
            assert relative_error(joined(found, names) - start, joined(expected, names) - start) < 3e-3


def test_gradients_that_overflow_fp16_cost_steps_until_the_scale_fits(stand_in, tmp_path):
    def learn(steps):
        lessons = Lessons(SMALLEST, tmp_path, steps, Update(dice=1.5e5))
        return lessons, lessons.learn("steps", "CUDA", env=stand_in())

    lessons, result = learn(1)
    assert np.isfinite([*result.losses, *result.norms]).tolist() == [True, False]
    assert is_unchanged(lessons, result)
    lessons, result = learn(5)
    assert np.isfinite(result.norms[-1])
    assert not is_unchanged(lessons, result)


@pytest.mark.parametrize(("precision", "factor"), [("FP32", 1e38), ("AUTO", 1e4)])
def test_a_batch_that_overflows_teaches_nothing_and_spoils_nothing(stand_in, tmp_path, precision, factor):
    for steps in (1, 2):
        lessons = Lessons(SMALLEST, tmp_path, steps)
        lessons.model.weights["stem.0.weight"] *= 30
        lessons.model = lessons.model.changed(lessons.model.path)
        lessons.batches[0][0].mul_(factor)
        lessons.save()
        result = lessons.learn("steps", "CUDA", precision, env=stand_in())
        assert np.isfinite(result.losses).tolist() == [False, True][:steps]
        assert is_unchanged(lessons, result) == (steps == 1)
        assert all(tensor.isfinite().all() for tensor in result.states[0].values())


def test_a_batch_without_labels_teaches_nothing(stand_in, tmp_path):
    lessons = Lessons(SMALLEST, tmp_path)
    lessons.batches[0][1].fill_(254)
    lessons.save()
    result = lessons.learn("steps", "CUDA", env=stand_in())
    assert (result.losses, result.norms) == ([0], [0])
    assert is_unchanged(lessons, result)


def test_repeating_imagery_shares_the_extremes_gradient_among_its_ties(stand_in, tmp_path):
    """A block would turn the ties into near misses, which rounding decides."""
    lessons = Lessons(Case({"width": 16, "depths": (0,) * 8}, 64, 128, 2), tmp_path)
    pixels = lessons.batches[0][0]
    pixels[:] = pixels[..., :16, :16].repeat(1, 1, 4, 8)
    lessons.save()
    trace = lessons.learn("trace", "CUDA", "FP32", env=stand_in())
    assert too_large(lessons.errors(trace), "FP32") == {}


@pytest.mark.parametrize(
    ("words", "batch", "message"),
    [
        ("little-memory", 2000, "a batch of 2000 patches needs"),
        ("", 40_000, "the batch is too large for cuDNN"),
        ("no-capture", 1, "capture a graph"),
        ("choosy", 1, "find an algorithm for a gradient: not supported: the stand-in refuses"),
    ],
)
def test_refusals_name_their_cause(stand_in, tmp_path, words, batch, message):
    model, env = Lessons(SMALLEST, tmp_path).model.path, stand_in(words) | {"FREDNET_CUDA_STRICT": "1"}
    assert (
        message in run(LEARN, "time", model, "CUDA", "AUTO", 1, 64, 64, batch, 1, env=env, check=False).stderr
    )


@pytest.mark.parametrize(
    ("recipe", "changes"),
    [("paper", "batch=2,rate=0.001"), ("default", "batch=2,crop=64,epoch-steps=2,widen=0.25")],
)
def test_the_loop_changes_plans_and_follows_the_cpu(stand_in, recipe, changes):
    """The paper's epochs end in a short batch, and the default's last steps have larger crops."""
    scenes = [(texture(3, 128, 192).astype(np.uint8), blocky_labels(128, 192))]
    parts = (("train", "train", "val"), ("train", "test", "test"))
    losses, printed = {}, {}
    for device in ("CPU", "CUDA"):
        prepared = prepare(scenes, split=lambda _, row, column: parts[row][column], folder=device)
        words = ["preset=tiny", "epochs=2", f"recipe={recipe}", f"set={changes}"]
        printed[device] = run(
            BUILD / "tests/train_prepared", device, device, *words, env=stand_in("verbose")
        ).stderr
        steps = prepared.query("SELECT loss, pixels FROM steps ORDER BY step")
        assert len({step["pixels"] for step in steps}) == 2
        losses[device] = [step["loss"] for step in steps]
    assert losses["CUDA"] == pytest.approx(losses["CPU"], rel=0.03)
    # Each of the two plans runs once before it is a graph. Mapping's graphs have fewer launches.
    assert len(re.findall(r"a graph of [5-9]\d\d ", printed["CUDA"])) == len(steps) - 2


@pytest.mark.parametrize(("words", "chosen"), [("", "CUDA:0"), ("wrong", "CPU")])
def test_auto_trains_on_a_gpu_only_if_it_agrees_with_the_cpu(stand_in, words, chosen):
    scenes = [(texture(3, 64, 128).astype(np.uint8), blocky_labels(64, 128))]
    prepare(scenes, split=lambda _, row, column: ("train", "val")[column], folder="run")
    settings = ["preset=tiny", "epochs=1", "set=batch=1,crop=64,epoch-steps=1,widen=0"]
    said = run(BUILD / "tests/train_prepared", "run", "AUTO", *settings, env=stand_in(words)).stdout
    assert (f"on {chosen} (" in said, "The GPU is not used" in said) == (True, chosen == "CPU")
