"""Good model files load, and bad ones get an error that names the tensor or the field."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
import torch

from support.library import Network
from support.models import Model, random_model, texture, write_safetensors
from support.operation_cases import relative_error

TILE = texture(3, 64, 64)[None]
CONVOLUTION = "enc1.3.conv_branch.0.weight"


def error_of(path):
    with pytest.raises(RuntimeError) as caught:
        Network(path)
    assert str(path) in str(caught.value)
    return str(caught.value)


def assert_runs_as(path, expected):
    with Network(path, precision="FP32") as network:
        assert relative_error(network.run(TILE), expected.logits(TILE)) < 1e-4


def test_a_bare_export_runs_with_imagenet_statistics(model):
    extras = {"stem.1.num_batches_tracked": torch.tensor(7), "enc1.3.dwt.ll": torch.ones(1, 1, 2, 2)}
    path = write_safetensors("bare.safetensors", extras | model.weights)
    statistics = zip((0.485, 0.456, 0.406), (0.229, 0.224, 0.225), strict=True)
    bands = [{"mean": 255 * mean, "std": 255 * std} for mean, std in statistics]
    assert_runs_as(path, Model(path, model.weights, {"bands": bands}))
    with Network(path) as network:
        assert [network.call("class_value", i) for i in range(5)] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("share", [1.0, 0.5], ids=["all", "mixed, so floats are unaligned"])
def test_half_precision_tensors(model, share):
    chooser = random.Random(1)
    weights = {
        name: tensor.half() if chooser.random() < share else tensor for name, tensor in model.weights.items()
    }
    weights["head.0.bias"] = torch.tensor([6e-8, -6e-5, 0, -0.5, 3]).half()
    path = write_safetensors("half.safetensors", weights, model.metadata)
    assert_runs_as(path, Model(path, weights, model.metadata))


def with_value(tensor, value):
    changed = tensor.clone()
    changed.view(-1)[-1] = value
    return changed


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        (CONVOLUTION, lambda t: with_value(t, np.nan), "NaN"),
        ("head.0.bias", lambda t: with_value(t, np.inf).half(), "infinite"),
        ("stem.1.running_var", lambda t: with_value(t, -1), "negative"),
        (CONVOLUTION, lambda t: None, "missing"),
        ("dec1.3.fdm.s0", lambda t: None, "missing"),
        ("fcfm2.attn_conv.0.weight", lambda t: None, "missing"),
        ("stem.0.weight", lambda t: None, "not a FreDNet model"),
        (CONVOLUTION, lambda t: t[:, :8].contiguous(), "[16, 8, 3, 3], where [16, 16, 3, 3]"),
        (CONVOLUTION, lambda t: t.double(), "F64"),
        ("stem.0.weight", lambda t: t[:8].contiguous(), "multiple of 16"),
        ("stem.0.weight", lambda t: t.repeat(1, 11, 1, 1), "33 bands"),
        ("head.0.weight", lambda t: t.repeat(51, 1, 1, 1), "255 classes"),
        ("head.0.weight", lambda t: t[:1].contiguous(), "1 classes"),
        ("aux_head.weight", lambda t: torch.ones(3), "no part of FreDNet"),
        ("enc1.99999999999999999999.fdm.s0", lambda t: torch.ones(1), "64 blocks"),
    ],
)
def test_a_bad_tensor_is_named(model, name, change, words):
    weights = model.weights | {name: change(model.weights.get(name))}
    path = write_safetensors(
        "bad.safetensors", {k: v for k, v in weights.items() if v is not None}, model.metadata
    )
    assert name in error_of(path)
    assert words in error_of(path)


BAND, CLASSES = {"mean": 1, "std": 1}, [{"value": i} for i in range(4)]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"format": 2}, "format 2"),
        ({"format": "one"}, "field format"),
        ({"gsd": -1}, "field gsd"),
        ({"gsd": "0,4"}, "field gsd"),
        ({"tile": 100}, "field tile"),
        ({"overlap": 65}, "field overlap"),
        ({"data_type": "Complex"}, "field data_type"),
        ({"credit": 5}, "field credit"),
        ({"bands": [BAND] * 2}, "field bands"),
        ({"bands": [BAND, BAND, {"mean": 1, "std": 0}]}, "field bands[2].std"),
        ({"bands": [BAND, {"std": 1}, BAND]}, "field bands[1].mean"),
        ({"bands": [BAND, 7, BAND]}, "field bands[1].mean"),
        ({"classes": CLASSES}, "field classes"),
        ({"classes": [*CLASSES, {"value": 3}]}, "field classes[4].value"),
        ({"classes": [*CLASSES, {"value": 70000}]}, "field classes[4].value"),
        ({"classes": [*CLASSES, {"value": 4.5}]}, "field classes[4].value"),
        ({"classes": [*CLASSES, {"value": 4, "color": "red"}]}, "field classes[4].color"),
    ],
)
def test_a_bad_field_is_named(model, fields, words):
    assert words in error_of(model.changed("bad.safetensors", **fields).path)


def test_metadata_that_is_not_json(model):
    assert "key frednet" in error_of(write_safetensors("bad.safetensors", model.weights, "{format: 1"))


def test_a_bare_export_of_other_bands_needs_their_statistics():
    weights = random_model(Path("four.safetensors"), width=16, depths=(0,) * 8, bands=4).weights
    assert "field bands" in error_of(write_safetensors("bare.safetensors", weights))


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (b"", "not a safetensors file"),
        (b"PK\x03\x04\x00\x00\x08\x08" + bytes(100), "PyTorch checkpoint"),
        (b"\x04" + bytes(7) + b"[12]", "not a JSON object"),
        (b"\x02" + bytes(7) + b"{}", "not a FreDNet model"),
        (b"\xff" + bytes(7) + b"{", "truncated"),
    ],
)
def test_foreign_files(contents, words):
    Path("foreign").write_bytes(contents)
    assert words in error_of("foreign")


def test_missing_and_truncated_files(model):
    assert "No such file" in error_of("absent.safetensors")
    Path("short").write_bytes(model.path.read_bytes()[:-4])
    assert "tensor head.0.bias lies past the end" in error_of("short")


def test_overlapping_tensors_cannot_multiply_the_memory():
    entry = {"dtype": "F16", "shape": [500], "data_offsets": [0, 1000]}
    header = json.dumps({"a": entry, "b": entry}).encode()
    Path("overlap").write_bytes(len(header).to_bytes(8, "little") + header + bytes(1000))
    assert "tensor b has data_offsets that overlap" in error_of("overlap")


def test_damaged_headers_load_or_fail_cleanly(colour_model):
    raw, chooser, failures = colour_model.path.read_bytes(), random.Random(2), 0
    for _ in range(300):
        damaged = bytearray(raw)
        damaged[chooser.randrange(8 + int.from_bytes(raw[:8], "little"))] = chooser.choice(b'0179-",:[]{}e\0')
        Path("damaged").write_bytes(damaged)
        try:
            with Network("damaged"):
                pass
        except RuntimeError as error:
            failures += 1
            assert str(error).startswith("damaged: ")
    assert failures > 200
