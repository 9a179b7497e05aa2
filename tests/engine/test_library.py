"""The public C interface."""

import re

import numpy as np
import pytest

from support.build import BUILD, DEFAULT_MODEL, PLUGINS, ROOT, SAMPLE, run
from support.library import Network
from support.models import Model, texture
from support.operation_cases import relative_error
from support.rasters import read


def test_the_default_model_gives_the_oracles_logits():
    tiles = np.stack([texture(3, 128, 192, seed) for seed in range(5)])
    with Network(precision="FP32") as network:
        logits = network.run(tiles)
        assert (network.call("band_count"), network.call("class_count")) == (3, 8)
        assert (network.call("class_name", 3), network.call("class_value", 3)) == (b"water", 4)
        assert (network.call("class_name", 8), network.call("class_value", -1)) == (None, -1)
        assert np.array_equal(network.run(tiles[2:3]), logits[2:3]), "a tile depends on its batch mates"
    assert relative_error(logits, Model.load(DEFAULT_MODEL).logits(tiles)) < 1e-4


def test_the_default_precision_changes_under_a_label_in_a_thousand():
    tiles = read(SAMPLE)[None, :, :704, :896]
    with Network() as fast, Network(precision="FP32") as exact:
        assert (fast.run(tiles).argmax(1) == exact.run(tiles).argmax(1)).mean() >= 0.999


def test_a_flat_tile_has_no_energy_to_normalise(model):
    tile = np.full((1, 3, 64, 64), 90)
    with Network(model.path, precision="FP32") as network:
        assert relative_error(network.run(tile), model.logits(tile)) < 1e-4


def test_bad_calls_are_errors(model):
    with pytest.raises(RuntimeError, match="DEVICE must be"):
        Network(model.path, "TPU")
    with Network(model.path) as network:
        with pytest.raises(RuntimeError, match="multiples of 64"):
            network.run(np.zeros((1, 3, 64, 100)))
        with pytest.raises(RuntimeError, match="overflows"):
            network.run(texture(3, 64, 64)[None] * 1e36)


def exports(path):
    return {line.split()[-1] for line in run("nm", "-D", "--defined-only", path).stdout.splitlines()}


def test_only_the_public_names_are_exported():
    declared = set(re.findall(r"\b(frednet_\w+)\(", (ROOT / "engine/frednet.h").read_text()))
    assert exports(BUILD / "lib/libfrednet.so") == declared
    assert exports(PLUGINS / "gdal_FreDNet.so") == {"GDALRegister_FreDNet"}
