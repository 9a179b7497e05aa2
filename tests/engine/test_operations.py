"""The CPU back end against the float64 oracle, on each instruction set."""

import numpy as np
import pytest
import torch

from support import oracle
from support.build import BUILD, run
from support.operation_cases import (
    ONE_BLOCK,
    OPERATION_CASES,
    PRESET_CASES,
    TOLERANCES,
    Case,
    Trial,
    beyond,
    relative_error,
)

CASES = OPERATION_CASES | PRESET_CASES
FP32, INT16 = TOLERANCES["FP32"], (1e-3, 5e-3)


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    made = {}
    return lambda name: (
        made.get(name) or made.setdefault(name, Trial(CASES[name], tmp_path_factory.mktemp("case")))
    )


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.large] * (name == "base")) for name in CASES]
)
def test_operations_and_logits_match_the_oracle(name, isa, trials):
    trial = trials(name)
    assert beyond(trial.errors(trial.trace(precision="FP32", env=isa)), *FP32) == {}


@pytest.mark.parametrize("name", [name for name in CASES if name != "base"])
def test_sixteen_bit_integers_come_close_to_the_oracle(name, trials):
    trial = trials(name)
    assert beyond(trial.errors(trial.trace()), *INT16) == {}


def test_every_instruction_set_gives_the_integers_the_same_bits(integer_isa, trials):
    trial = trials("five tiles in two batches")
    ours, best, exact = trial.trace(env=integer_isa), trial.trace(), trial.trace(precision="FP32")
    assert all(np.array_equal(value, best[index][3]) for index, (*_, value) in ours.items())
    assert not np.array_equal(ours[max(ours)][3], exact[max(exact)][3])


@pytest.mark.parametrize(("size", "lone"), [(1e-12, False), (1e9, False), (1, True)])
def test_the_largest_sums_of_integers_do_not_overflow(integer_isa, size, lone, tmp_path):
    """When all channels are alike, each row of inputs points the way of each column of weights. A lone
    channel is the largest input, and crossing adds it to the next one's weight."""
    trial = Trial(Case({"width": 32, "depths": (1, 0, 0, 1, 0, 0, 0, 0), "fdm": False}, 64, 64), tmp_path)
    for name, tensor in trial.model.weights.items():
        if tensor.dim() == 4:
            tensor.fill_((size if name == "stem.0.weight" else 1) / tensor[0].numel())
            if lone and len(tensor) >= 32 and name != "stem.0.weight":
                tensor[:, :2] *= torch.tensor([16, 32])[:, None, None]
                tensor[:, 2:] = 0
            if lone:
                tensor[1:] = 0
        else:
            tensor.fill_(name.endswith((".weight", "running_var")))
    trial.model = trial.model.changed(trial.model.path)
    trial.logits = trial.model.logits(trial.pixels)
    assert beyond(trial.errors(trial.trace(env=integer_isa)), 0.01, 0.01) == {}


@pytest.mark.parametrize("name", ["five tiles in two batches", "width 48", "tiny"])
def test_threads_do_not_change_a_bit(name, isa, trials):
    one, many = (trials(name).trace(threads=threads, env=isa) for threads in (1, 7))
    for index, (kind, *_, value) in one.items():
        assert np.array_equal(value, many[index][3]), kind


def test_without_ffm_at_full_rate_is_as_close_as_pytorch(isa, tmp_path):
    trial = Trial(Case(ONE_BLOCK | {"ffm": False}), tmp_path)
    errors = trial.errors(trial.trace(env=isa))
    pytorch = trial.model.network(torch.float32)(trial.model.normalise(trial.pixels).float()).numpy()
    assert beyond(errors, FP32[0], 10 * relative_error(pytorch, trial.logits)) == {}


def test_the_check_notices_a_wrong_weight_and_nan(tmp_path):
    trial = Trial(Case(ONE_BLOCK), tmp_path)
    trace = trial.trace(precision="FP32")
    trial.model.weights["dec2.3.fdm.alpha"] *= 1.01
    assert list(beyond(trial.errors(trace), *FP32)) == ["modulation dec2.3"]
    trace[max(trace)][3][0, 0, 0, 0] = np.nan
    assert {"head head", "logits"} <= set(beyond(trial.errors(trace), *FP32))


@pytest.mark.parametrize(
    ("preset", "count"), [("base", 28_589_534), ("small", 4_403_156), ("tiny", 1_103_364)]
)
def test_the_oracle_has_the_documented_size(preset, count):
    weights = oracle.initial_weights(**oracle.PRESETS[preset])
    assert sum(tensor.numel() for name, tensor in weights.items() if "running" not in name) == count


def test_grid_properties():
    result = run(BUILD / "tests/grid_test")
    assert "PASSED" in result.stdout + result.stderr
