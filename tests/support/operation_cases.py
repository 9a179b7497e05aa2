"""The one list of cases that every back end must pass, and the check of a case.

A case is a small network. Each of its operations is compared with the float64 oracle on the inputs that the
back end itself gave it, so a fault shows at its operation. The whole network's logits are compared too.
"""

from dataclasses import dataclass, field

import numpy as np
import torch

from support import oracle
from support.build import PROBE, run
from support.models import random_model, texture

ONE_BLOCK = {"width": 16, "depths": (1,) * 8}
# A stage of that network which is narrow enough for our CUDA convolution, and one which is not.
STAGE_BY_CONVOLVER = {"ours": "enc1", "cuDNN's": "enc4"}


@dataclass(frozen=True)
class Case:
    architecture: dict = field(default_factory=dict)
    height: int = 64
    width: int = 128
    tiles: int = 1


OPERATION_CASES = {
    "three tiles": Case(ONE_BLOCK, tiles=3),
    "smallest tile": Case(ONE_BLOCK, 64, 64),
    "sides that cut Winograd tiles": Case(ONE_BLOCK, 192, 64),
    "width 48": Case({"width": 48, "depths": (1, 0, 1, 1, 0, 1, 0, 1)}, 64, 64),
    "five tiles in two batches": Case({"width": 32, "depths": (0, 1, 1, 1, 1, 0, 0, 0)}, 64, 64, 5),
    "no blocks": Case({"width": 16, "depths": (0,) * 8}),
    "1 band, 2 classes": Case(ONE_BLOCK | {"bands": 1, "classes": 2}, 64, 64),
    "32 bands, 254 classes": Case(ONE_BLOCK | {"bands": 32, "classes": 254}, 64, 64),
    "without FDM": Case(ONE_BLOCK | {"fdm": False}),
    # At a rate of 1 the bare sine multiplies any rounding error several times in each block, in PyTorch too.
    "without FFM": Case(ONE_BLOCK | {"ffm": False, "rate": 0.1}),
    "skips by sum": Case(ONE_BLOCK | {"skip": "sum"}),
    "skips by concatenation": Case(ONE_BLOCK | {"skip": "concatenate"}),
}
PRESET_CASES = {
    "tiny": Case(oracle.PRESETS["tiny"], 320, 192),
    "small": Case(oracle.PRESETS["small"], 192, 256),
    "base": Case(oracle.PRESETS["base"], 128, 192),
}


# For an operation and for the logits, by the PRECISION that a GPU is given.
# Random weights multiply fp16's rounding far more than trained ones do.
TOLERANCES = {"FP32": (2e-5, 1e-4), "AUTO": (2e-3, 5e-2)}


def relative_error(found, expected):
    """NaN if anything is, which then fails every `<`."""
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def operate(network, kind, name, x):
    """One of the engine's operations, by the oracle."""
    if kind == "add":
        return x[0] + x[1]
    if kind == "modulation":
        return torch.cat(network.modulation(name, *x), 1)
    if kind == "residual" and len(x) == 3:
        return network.residual(name, x[0], x[1], *x[2].split(1, 1))
    return getattr(network, kind)(name, *x)


class Trial:
    """A case's model and pixels, as files in a folder."""

    def __init__(self, case, folder):
        self.case, self.folder = case, folder
        self.model = random_model(folder / "model.safetensors", **case.architecture)
        bands = len(self.model.metadata["bands"])
        tiles = [texture(bands, case.height, case.width, 100 + i) for i in range(case.tiles)]
        self.pixels = np.stack(tiles).astype(np.float32)
        self.pixels[0, :, 5:9, 20:31] = np.nan
        self.pixels.tofile(folder / "pixels")
        self.logits = self.model.logits(self.pixels)

    def trace(self, device="CPU", precision="AUTO", threads=2, probe=(PROBE,), env=None):
        """{operation index: (kind, name, input indices, value)}, as the back end computed them."""
        case, path = self.case, self.folder / "values"
        arguments = [self.model.path, device, precision, threads, case.height, case.width, case.tiles]
        listing = run(*probe, "trace", *arguments, self.folder / "pixels", path, env=env).stdout
        floats, operations = np.fromfile(path, np.float32), {}
        for line in listing.splitlines():
            index, kind, name, *numbers = line.split()
            *inputs, channels, height, width = map(int, numbers)
            value, floats = np.split(floats, [channels * height * width])
            entry = operations.setdefault(int(index), (kind, name, [i for i in inputs if i >= 0], []))
            entry[3].append(value.reshape(channels, height, width))
        return {index: (*entry[:3], np.stack(entry[3])) for index, entry in operations.items()}

    def errors(self, trace):
        """The relative error of each operation, and of the "logits"."""
        network, errors = self.model.network(), {}
        for kind, name, inputs, value in trace.values():
            x = [torch.from_numpy(trace[i][3]).double() for i in inputs]
            expected = (
                self.model.normalise(self.pixels) if kind == "input" else operate(network, kind, name, x)
            )
            errors[f"{kind} {name}"] = relative_error(value, expected.numpy())
        scores = torch.from_numpy(trace[max(trace)][3]).double()
        errors["logits"] = relative_error(oracle.double_size(scores).numpy(), self.logits)
        return errors


def beyond(errors, operation_tolerance, logit_tolerance):
    """The errors that are too large."""
    tolerances = {name: logit_tolerance if name == "logits" else operation_tolerance for name in errors}
    return {name: error for name, error in errors.items() if not error < tolerances[name]}
