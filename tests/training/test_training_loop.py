"""frednet train, from a prepared run to its model."""

import math
import resource
import signal
import sqlite3
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch

from support import oracle, rasters
from support.build import FREDNET, TIMEOUT, query, run
from support.models import Model, random_model
from support.training import QUICK, command, scene, train, write_scene

RECORDS = (
    "SELECT step, epoch, loss, rate, gradient_norm FROM steps",
    "SELECT * FROM confusion",
    "SELECT * FROM tilings",
)


@pytest.fixture(autouse=True)
def _scene(_in_own_folder):
    write_scene(*scene(256, 320))


@pytest.fixture(scope="module")
def quickly(tmp_path_factory):
    """Trains a network of a tenth of the smallest preset."""
    start = random_model(
        tmp_path_factory.mktemp("start") / "start.safetensors", width=16, depths=(1,) + (0,) * 7
    )
    return {"network": ("--from", start.path)}


def model_of(out="run"):
    return Model.load(f"{out}/model.safetensors")


def assert_same_runs(a, b):
    assert Path(a, "model.safetensors").read_bytes() == Path(b, "model.safetensors").read_bytes()
    assert [query(sql, a) for sql in RECORDS] == [query(sql, b) for sql in RECORDS]
    assert sorted(path.name for path in Path(a).iterdir()) == sorted(path.name for path in Path(b).iterdir())


@pytest.mark.large
def test_it_learns_a_rare_class_and_the_model_maps(quickly):
    write_scene(*scene(384, 384, rare=True))
    result = train(
        "--epochs",
        2,
        "--credit",
        'Data by <b>&"',
        changes="batch=2,crop=64,epoch-steps=70,rate=0.02,colour=0.3,widen=0",
        **quickly,
    )
    pixels, labels = scene(200, 300, seed=5, rare=True)
    found = rasters.classes(rasters.write("other.tif", pixels), model_of())
    assert all((found[labels[0] == k] == k).mean() > 0.7 for k in (1, 2, 3))
    [(state, best, tested)] = query("SELECT state, best_epoch, test_miou FROM progress")
    assert (state, f"test part is {100 * tested:.2f}" in result.stdout) == ("finished", True)
    assert query("SELECT epoch FROM epochs ORDER BY miou DESC LIMIT 1") == [(best,)]
    about = model_of().metadata
    assert query("SELECT tile, overlap FROM tilings WHERE chosen") == [(about["tile"], about["overlap"])]
    assert (about["gsd"], about["credit"]) == (pytest.approx(0.4, rel=1e-3), 'Data by <b>&"')
    assert sorted(path.name for path in Path("run").iterdir()) == [
        "frednet.sqlite",
        "model.safetensors",
        "report.html",
        "scenes",
    ]


def wait_for_step(process, step):
    deadline = time.monotonic() + TIMEOUT
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(sqlite3.Error):
            if query("SELECT count(*) FROM steps")[0][0] >= step:
                return
        time.sleep(0.002)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_kills_and_interruptions_resume_to_the_very_same_weights(recipe, quickly):
    flags, changes = (
        ("--epochs", 4, "--seed", 3, "--recipe", recipe),
        "batch=4" if recipe == "paper" else "batch=4,crop=64,epoch-steps=3",
    )
    train(*flags, "--num-threads", 1, out="unbroken", changes=changes, **quickly)
    statuses = []
    for step, how in (
        (0, signal.SIGKILL),
        (2, signal.SIGKILL),
        (4, signal.SIGINT),
        (7, signal.SIGKILL),
        (12, signal.SIGKILL),
    ):
        with subprocess.Popen(
            command(*flags, "--quiet", changes=f"{changes},checkpoint-seconds=0", **quickly)
        ) as process:
            wait_for_step(process, step)
            process.send_signal(how)
        statuses.append(process.returncode)
    assert statuses[:3] == [-signal.SIGKILL, -signal.SIGKILL, 128 + signal.SIGINT]
    train(*flags, changes=changes, **quickly)
    assert_same_runs("run", "unbroken")
    assert len(query("SELECT * FROM checkpoints")) > 4


def test_a_full_disk_is_named_and_the_run_resumes(quickly):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2 << 20, 2 << 20))

    train("--epochs", 2, out="unbroken", **quickly)
    result = run(*command("--epochs", 2, **quickly), check=False, preexec_fn=fill_disk)
    assert result.returncode == 1
    assert "cannot write run/checkpoint.safetensors: File too large" in result.stderr
    assert not list(Path("run").glob("*.safetensors")) + list(Path("run").glob("*.partial"))
    train("--epochs", 2, **quickly)
    assert_same_runs("run", "unbroken")


def test_changed_settings_are_named_and_the_run_is_left_as_it_is():
    train("--epochs", 1)
    before = Path("run/model.safetensors").read_bytes()
    for flags, settings, words in (
        (("--epochs", 2), {}, "--epochs has changed since the run in run began: it was 1, and is now 2"),
        (("--epochs", 1), {"network": ("--preset", "small")}, "it was tiny, and is now small"),
        (("--epochs", 1), {"changes": QUICK + ",rate=0.1"}, "--set rate has changed"),
        (("--epochs", 1, "--no-ffm"), {}, "--no-ffm has changed"),
        (("--epochs", 1, "--seed", 1), {}, "--seed has changed"),
        (("--epochs", 1, "--from", "run/model.safetensors"), {"network": ()}, "has changed"),
    ):
        result = train(*flags, check=False, **settings)
        assert (result.returncode, words in result.stderr) == (1, True), result.stderr
    assert "has ended already" in train("--epochs", 1, network=("--preset", "TINY")).stdout
    assert Path("run/model.safetensors").read_bytes() == before


def test_a_resumed_run_takes_its_own_values_before_the_defaults():
    """To this release, the values that a run took from another's defaults look like these."""
    changes = QUICK + ",rate=0.003,dice=0.25,checkpoint-seconds=0"
    train("--epochs", 3, out="unbroken", changes=changes)
    with subprocess.Popen(command("--epochs", 3, "--quiet", changes=changes)) as process:
        wait_for_step(process, 1)
        process.send_signal(signal.SIGINT)
    assert "Resuming after step" in train("--epochs", 3, network=(), changes="").stdout
    assert_same_runs("run", "unbroken")


@pytest.mark.large
def test_settings_that_cannot_run_may_still_be_changed(quickly):
    """The batch would take over three terabytes."""
    wide = random_model("wide.safetensors", width=16, depths=(0,) * 7 + (64,), fdm=False)
    write_scene(*scene(1024, 1024))
    result = train("--epochs", 1, check=False, network=("--from", wide.path), changes="batch=1024,crop=512")
    assert "out of memory: a batch of 1024" in result.stderr
    train("--epochs", 1, **quickly)


def test_the_papers_recipe(quickly):
    train("--recipe", "paper", "--epochs", 4, changes="", **quickly)
    [(patches, side)] = query("SELECT count(*), patch_side FROM patches, run WHERE split = 'train'")
    rates = [0.01 * (1 + math.cos(math.pi * epoch / 4)) for epoch in range(4)]
    assert query("SELECT sum(pixels) FROM steps GROUP BY epoch") == [(patches * side**2,)] * 4
    assert [rate for (rate,) in query("SELECT rate FROM steps GROUP BY epoch, rate")] == pytest.approx(rates)
    settings = dict(query("SELECT * FROM settings"))
    assert [settings[f"set {name}"] for name in ("batch", "patience", "decay", "dice", "clip")] == [
        "32",
        "50",
        "0",
        "0",
        "0",
    ]


def test_patience_ends_a_run(quickly):
    train("--epochs", 50, changes=QUICK + ",patience=1,rate=0", **quickly)
    [(last, best)] = query("SELECT epoch, best_epoch FROM progress")
    assert last == best + 1 < 50


def test_minutes_end_a_run_at_the_end_of_its_schedule():
    train("--minutes", 0.02, changes="batch=2,crop=64,epoch-steps=1000000")
    assert query("SELECT state, epoch, best_epoch FROM progress") == [("finished", 1, 1)]


@pytest.mark.parametrize(
    ("flags", "architecture"),
    [
        (["--no-fdm", "--skips", "sum"], {"fdm": False, "skip": "sum"}),
        (["--no-ffm", "--skips", "Concatenate"], {"ffm": False, "skip": "concatenate"}),
    ],
)
def test_ablations_give_the_oracles_tensors(flags, architecture):
    train("--epochs", 1, *flags)
    expected = oracle.initial_weights(**oracle.PRESETS["tiny"], classes=3, **architecture)
    assert {n: w.shape for n, w in model_of().weights.items()} == {n: w.shape for n, w in expected.items()}


def test_fine_tuning_matches_bands_and_classes_by_name(model):
    pixels, _ = scene(256, 320)
    rasters.write(
        "images/a.tif",
        np.stack([pixels[2], pixels[0], pixels[0], pixels[1]]),
        names=["blue", "nir", "red", "green"],
        options=["PHOTOMETRIC=MINISBLACK"],
    )
    Path("classes.csv").write_text("value,name,labels\n7,pond,1\n8,Class 4,2\n9,class 1,3\n")
    start = model.changed("start.safetensors", credit="Old data.")
    flags = ("--from", start.path, "--classes", "classes.csv", "--bands", "1,2,3,4", "--credit", "New data.")
    train("--epochs", 1, *flags, network=(), changes=QUICK + ",rate=0")
    old, new = (
        {name: w.half() if w.dim() == 4 else w for name, w in start.weights.items()},
        model_of().weights,
    )
    assert torch.equal(new["stem.0.weight"][:, [2, 3, 0]], old["stem.0.weight"])
    assert torch.equal(new["head.0.weight"][1:], old["head.0.weight"][[3, 0]])
    assert not new["stem.0.weight"][:, 1].any()
    assert not new["head.0.weight"][0].any()
    assert torch.equal(new["enc4.3.conv_branch.0.weight"], old["enc4.3.conv_branch.0.weight"])
    assert model_of().metadata["credit"] == "New data. Old data."


def test_a_diverged_run_says_so_and_keeps_its_best_model(quickly):
    """The rate of the first epoch's one step is a fiftieth of the next one's."""
    for _ in range(2):
        result = train(
            "--epochs",
            20,
            check=False,
            changes="batch=2,crop=64,epoch-steps=1,warmup=0.05,rate=30,decay=0",
            **quickly,
        )
        assert result.returncode == 1
        assert "the run diverged by step" in result.stderr
        assert "is kept as run/model.safetensors" in result.stderr
    assert query("SELECT state FROM run") == [("diverged",)]
    assert rasters.classes("images/a.tif", model_of()).shape == (256, 320)


def train_with_lagging_statistics(epochs):
    """They begin far off for these weights, so the first validations overflow."""
    start = random_model("start.safetensors", width=16, depths=(2, 2) + (0,) * 6)
    for name, tensor in start.weights.items():
        if name.endswith("running_mean"):
            tensor.fill_(-1e21)
    start = start.changed(start.path)
    return train(
        *("--epochs", epochs, "--precision", "fp32"),
        check=False,
        network=("--from", start.path),
        changes="batch=2,crop=64,epoch-steps=15,widen=0",
    )


def test_running_statistics_that_lag_are_no_divergence():
    assert train_with_lagging_statistics(6).returncode == 0
    scores = [miou for (miou,) in query("SELECT miou FROM epochs")]
    assert (scores[0], scores[-1] > 0) == (None, True)


def test_a_run_that_ends_before_its_statistics_settle_is_called_too_short():
    result = train_with_lagging_statistics(1)
    assert (result.returncode, "no model: after only 15 steps" in result.stderr) == (1, True)
    assert query("SELECT state, best_epoch FROM run") == [("finished", None)]
    assert "too short to leave a model" in Path("run/report.html").read_text()


def test_a_run_that_overflows_at_once_leaves_no_model():
    result = train("--epochs", 2, check=False, changes="batch=2,crop=64,epoch-steps=500,warmup=0,rate=1e30")
    assert "It has no model" in result.stderr
    assert query("SELECT count(*) < 50, count(*) > count(gradient_norm) FROM steps") == [(1, 1)]
    assert not Path("run/model.safetensors").exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--preset", "huge"], "--preset must be base, small or tiny, not 'huge'"),
        (["--recipe", "mine"], "--recipe must be default or paper"),
        (["--set", "speed=2"], "'speed=2' is not that. The names are batch, crop"),
        (["--set", "rate=0,002"], "'002' is not that"),
        (["--set", "crop=100"], "a multiple of 64"),
        (["--set", "rate=nan"], "--set rate=nan: it must be a number"),
        (["--recipe", "paper"], "--set crop is for random crops"),
        (["--skips", "none"], "--skips must be fcfm"),
        (["--epochs", "1.5"], "--epochs must be a whole number"),
        (["--minutes", "0"], "--minutes must be a number"),
        (["--split", "1:0:1"], "--split must be the shares"),
        (["--val-images", "images"], "go together"),
        (["--from", "default"], "--preset, --skips, --no-fdm and --no-ffm do not go with it"),
        (["--from", "nothing"], "cannot open the model nothing"),
        (["--tile", "256"], "--tile is not a flag"),
    ],
)
def test_bad_flags_are_refused_before_any_work(flags, words):
    assert words in train(*flags, check=False).stderr
    assert not Path("run").exists()


def test_a_folder_with_someones_model_is_left_alone():
    Path("model.safetensors").write_text("mine")
    assert "already holds model.safetensors" in train(out=".", check=False).stderr
    assert Path("model.safetensors").read_text() == "mine"
    assert "--out is missing" in run(FREDNET, "train", "--images", "a", "--labels", "b", check=False).stderr


def test_a_second_process_is_refused_while_the_first_can_be_read():
    with subprocess.Popen(command("--epochs", 1000, "--quiet")) as process:
        wait_for_step(process, 1)
        result, state = train("--epochs", 1000, check=False), query("SELECT state FROM progress")
        process.kill()
    assert ("another process is working in run" in result.stderr, state) == (True, [("training",)])
