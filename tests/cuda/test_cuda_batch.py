"""A batch on the stand-in's two GPUs."""

import re

import numpy as np
import pytest

from support.rasters import probabilities, read, write
from support.sheets import batch, cut


@pytest.mark.parametrize(("device", "used"), [("AUTO", {"0", "1"}), ("CUDA:1", {"1"})])
def test_a_batch_uses_every_gpu_unless_one_is_named(stand_in, model, pixels, device, used):
    scene = pixels[:, :60, :160]
    cut(scene, 40, 60)
    flags = ("--device", device, "--precision", "FP32", "--output", "PROBABILITIES", "--tile", 64)
    printed = batch(model, "sheets", *flags, env=stand_in()).stderr
    assert set(re.findall(r"mapping on CUDA:(\d)", printed)) == used
    assert len(re.findall(r" [1-9]\d* tiles computed", printed)) == len(used)
    expected = probabilities(write("joined.tif", scene), model, TILE=64, PRECISION="FP32")
    np.testing.assert_allclose(read("maps/mosaic.vrt"), expected, atol=1e-4)
