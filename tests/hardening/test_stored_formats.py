"""What each release wrote still opens, and what a later one writes is refused by name."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch

from support import rasters, sheets, stored
from support.build import FREDNET, query, run
from support.models import Model, write_safetensors


@pytest.fixture(autouse=True, params=stored.ARCHIVES, ids=lambda path: path.name.removesuffix(".tar.xz"))
def _project(request, _in_own_folder):
    stored.unpack(request.param)


def assert_the_stored_map(name):
    """Another processor's kernels may round differently."""
    assert (rasters.read(name) == np.load("classes.npy")).mean() > 0.999


def refusal(*command):
    """It must leave the files as they are."""
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    result = run(*command, check=False)
    assert result.returncode == 1
    assert all(path.read_bytes() == old for path, old in before.items() if path.suffix != ".sqlite")
    return result.stderr


def test_the_model_keeps_its_weights_and_its_metadata():
    run(FREDNET, "map", "images/a.tif", "again.tif", *stored.MAP_FLAGS)
    assert_the_stored_map("again.tif")
    raster = rasters.open_map("images/a.tif", Model.load("model.safetensors"))
    band = raster.GetRasterBand(1)
    assert band.GetCategoryNames()[1:4] == ["roof", "forêt", "water"]
    assert band.GetColorTable().GetColorEntry(2) == (0x3C, 0xAA, 0x46, 255)
    assert "Synthetic, süß" in raster.GetMetadata().values()


@pytest.mark.parametrize("name", ["map.frednet", "map.vrt"])
def test_virtual_rasters_keep_their_options(name):
    assert_the_stored_map(name)


def test_the_paused_run_resumes():
    [(paused,)] = query("SELECT max(step) FROM checkpoints")
    earlier = query("SELECT * FROM steps"), query("SELECT * FROM confusion")
    assert "training" in run(FREDNET, "info", "run").stdout
    said = run(*stored.train_command()).stdout
    assert f"Resuming after step {paused}\n" in said
    assert query("SELECT state, step FROM progress") == [("finished", stored.EPOCHS * stored.EPOCH_STEPS)]
    assert query(f"SELECT * FROM steps WHERE step <= {paused}") == earlier[0]
    assert query(f"SELECT * FROM confusion WHERE epoch < {stored.EPOCHS} AND split = 'val'") == earlier[1]

    # The checkpoint's own counts: the open epoch's loss, the time so far, and the best epoch.
    losses, seconds = np.array(query("SELECT loss, seconds FROM steps ORDER BY step")).T
    loss = float(re.search(rf"Epoch {stored.EPOCHS}: loss ([\d.]+)", said)[1])
    assert loss == pytest.approx(losses[-stored.EPOCH_STEPS :].mean(), rel=1e-3)
    assert (np.diff(seconds) > 0).all()
    assert query("SELECT best_epoch FROM run") == query("SELECT epoch FROM epochs ORDER BY miou DESC LIMIT 1")

    # Only a few small steps were left, so it ends near the release's unbroken run.
    start, unbroken, resumed = (
        torch.cat([tensor.float().flatten() for _, tensor in sorted(Model.load(path).weights.items())])
        for path in ("start.safetensors", "model.safetensors", "run/model.safetensors")
    )
    assert (resumed - unbroken).norm() < 0.05 * (start - unbroken).norm()


def test_the_batch_knows_its_maps_and_makes_only_a_missing_one():
    table, before = Path("maps/areas.csv").read_text(), sheets.times()
    Path("maps/areas.csv").unlink()
    run(*stored.BATCH)
    assert (sheets.times(), Path("maps/areas.csv").read_text()) == (before, table)
    Path("maps/r0c1.tif").unlink()
    run(*stored.BATCH)
    assert sheets.remade(before) == {"r0c1"}
    assert_the_stored_map("maps/mosaic.vrt")


@pytest.mark.parametrize("new_tensor", [torch.ones(2), torch.ones(2).double()], ids=["name", "dtype"])
def test_a_later_model_is_refused_by_its_format_and_not_by_its_tensors(new_tensor):
    model = Model.load("model.safetensors")
    write_safetensors("later", model.weights | {"new.weight": new_tensor}, model.metadata | {"format": 99})
    said = refusal(FREDNET, "map", "images/a.tif", "later.tif", "--model", "later")
    assert re.search("later: the model has format 99, .* upgrade FreDNet", said)


def test_a_later_descriptor_is_refused():
    Path("map.frednet").write_text('<FreDNet version="99" new="1"><NEW>1</NEW></FreDNet>')
    with rasters.refused("map.frednet", "version 99", "upgrade FreDNet"):
        rasters.read("map.frednet")


def test_a_later_run_is_refused():
    with closing(sqlite3.connect("run/frednet.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    before = Path("run/frednet.sqlite").read_bytes()
    for command in (stored.train_command(), (FREDNET, "info", "run")):
        assert re.search("run has format 99, .* upgrade FreDNet", refusal(*command))
    assert Path("run/frednet.sqlite").read_bytes() == before


def test_a_later_checkpoint_is_refused():
    steps = query("SELECT * FROM steps")
    write_safetensors("run/checkpoint.safetensors", {"new": torch.ones(2).double()}, "checkpoint 99")
    assert re.search("'checkpoint 99', .* upgrade FreDNet", refusal(*stored.train_command()))
    assert query("SELECT * FROM steps") == steps


def test_a_checkpoint_with_impossible_counts_is_refused():
    path = Path("run/checkpoint.safetensors")
    path.write_bytes(path.read_bytes()[: -96 * 4] + np.full(96, 255, np.float32).tobytes())
    assert "checkpoint.safetensors: its count of steps" in refusal(*stored.train_command())


def test_a_later_batch_is_refused():
    Path("maps/.frednet/plan").write_text(json.dumps({"format": 99}) + "\n")
    assert re.search("plan has format 99, .* upgrade FreDNet", refusal(*stored.BATCH))
