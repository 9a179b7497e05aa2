"""frednet info"""

import os
import re
from pathlib import Path

import numpy as np
import pytest

from support.build import FREDNET, run
from support.rasters import write


def info(*arguments):
    return re.sub(" +", " ", run(FREDNET, "info", *arguments).stdout)


def test_a_raster(pixels, model):
    path = write(
        "scene.tif", pixels[::-1].astype(np.uint16) * 257, size=0.3, nodata=0, names=["blue", "green", "red"]
    )
    text = info(path, "--model", model.path, "--scale", "auto", "--device", "cpu", "--num-threads", 1)
    for line in (
        "Bands red from band 3",
        "Scaling 0..65535 becomes 0..255",
        "Nodata 0 in all bands",
        "0.3 x 0.3 m on the ground, resampled 4:3 across and 4:3 down for 0.4 m",
        "Tiles 3 x 3 of 128 x 128 pixels, overlap 32",
        "1 thread: DEVICE asks for it",
    ):
        assert line in text
    assert re.search(r"Time about [\d.]+ s", text)
    assert "SCALE" in run(FREDNET, "info", path, check=False).stderr


@pytest.mark.large
def test_a_model():
    text = info("default")
    for line in (
        "width 32, depths 2 2 2 2 2 2 1 1",
        "4403222 parameters",
        "Byte at 0.4 m",
        "4 #1553ae water",
        "FLAIR",
    ):
        assert line in text
    assert float(re.search(r"Time (\S+) ms per tile", text)[1]) > 0


@pytest.mark.parametrize("place", ["", "slurm", "slurm/job", "elsewhere"])
def test_a_control_group_limits_the_threads(place, model):
    """On made-up groups, in a mount namespace of the test's own."""
    if run("unshare", "-rm", "true", check=False).returncode or len(os.sched_getaffinity(0)) < 2:
        pytest.skip("this needs a mount namespace and two cores")
    for group in ("", "slurm", "slurm/job", "elsewhere"):
        Path("groups", group).mkdir()
        Path("groups", group, "cpu.max").write_text(f"{50000 if group == place else 'max'} 100000\n")
    Path("own").write_text("1:cpu:/elsewhere\n0::/slurm/job\n")
    script = 'mount --bind groups /sys/fs/cgroup && mount --bind own /proc/$$/cgroup && exec "$@"'
    text = run(
        "unshare", "-rm", "sh", "-c", script, "-", FREDNET, "info", model.path, "--device", "cpu"
    ).stdout
    assert (" 1 thread:" in text) == (place != "elsewhere")
