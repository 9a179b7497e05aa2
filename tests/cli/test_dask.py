"""frednet-dask, on a scheduler and two workers that are set up as docs/batch.md says."""

import os
from pathlib import Path

import pytest

from support.build import FREDNET, TIMEOUT
from support.cluster import Cluster, stop, wait_for
from support.rasters import assert_same, read
from support.sheets import batch, remade, times, write_sheet

pytest.importorskip("distributed")
if "libasan" in os.environ.get("LD_PRELOAD", ""):
    pytest.skip(
        "Dask is too slow under AddressSanitizer; its tasks are tested alone", allow_module_level=True
    )

# The worker that first gets the third window says who it is, and is still busy when it is killed.
STALLING = f"""#!/bin/sh
case "$*" in *"--task 0.2")
    mkdir once 2>/dev/null && echo $PPID >once/pid && mv once/pid busy && sleep {TIMEOUT}
esac
exec "{FREDNET}" "$@"
"""


@pytest.fixture
def cluster():
    with Cluster() as started:
        started.launch(workers=2)
        yield started


def test_a_cluster_that_loses_a_worker_gives_the_pixels_of_one_process(model, pixels, cluster):
    write_sheet("sheets/huge.tif", pixels, 0, 0, 290, 300)
    for row in range(3):
        write_sheet(f"sheets/small {row}.tif", pixels, 290, 100 * row, 100, 100)
    flags = ("--output", "CONFIDENCE")
    batch(model, "sheets", *flags, out="alone")
    Path("stalling").write_text(STALLING)
    os.chmod("stalling", 0o755)

    assert cluster.address.startswith("tls://127.0.0.1:")

    def submit(*words):
        words = ("--scheduler", cluster.address, *words, "--out", "maps", "--model", model.path, *flags)
        return cluster.start("frednet_dask", *words)

    client = submit("sheets", "--window", 128, "--frednet", "./stalling")
    busy = int(wait_for("busy", client))
    stop(next(worker for worker in cluster.workers if worker.pid == busy))
    assert client.wait(TIMEOUT) == 0, Path("log").read_text()
    assert "13 of 13 tasks" in Path("log").read_text()
    assert sorted(os.listdir("maps")) == sorted(os.listdir("alone"))
    for name in ("huge.tif", "small 0.tif", "small 2.tif", "mosaic.vrt"):
        assert_same(read(f"maps/{name}"), read(f"alone/{name}"))

    before = times()
    assert submit("sheets", "missing.tif", "--frednet", FREDNET).wait(TIMEOUT) == 1
    assert "1 of 5 sheets is not mapped" in Path("log").read_text()
    assert not remade(before)
