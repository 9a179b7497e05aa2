"""The Nth allocation or write fails, once or from then on. A job ends right, or with an error and no loss.

A few N are tried. With FREDNET_SWEEP=1, every N is. Leaks show in a build with AddressSanitizer.
"""

import os
import random
import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import rasters, stored, training
from support.build import BUILD, FREDNET, query, run

TRIALS = 4  # of each job and fault, without FREDNET_SWEEP
UNSUPPORTED = 77
ON_CPU = ("--device", "CPU", "--quiet")


@pytest.fixture(autouse=True)
def _project(_in_own_folder):
    stored.unpack(stored.ARCHIVES[0])


def files_in(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }


@dataclass
class Fault:
    causes: str
    lasts: bool

    def run(self, command, n):
        env = {"FAIL_AT": f"{n}{'+' * self.lasts}"}
        if self.causes == DISK:
            command = (BUILD / "tests/failing_writes", *command)
        elif command[0] == str(FREDNET):
            command = (BUILD / "tests/frednet_short_of_memory", *command[1:])
        else:
            env["GDAL_DRIVER_PATH"] = str(BUILD / "tests/short_of_memory")
        result = run(*command, env=env, check=False)
        if result.returncode == UNSUPPORTED:
            pytest.skip("this system lets no program watch another's system calls")
        return result


MEMORY = "out of memory|start a thread"
DISK = "No space left on device|disk is full|disk I/O error|Failed to write whole XML"
FAULTS = {
    "allocation": Fault(MEMORY, lasts=False),
    "all_allocations": Fault(MEMORY, lasts=True),
    "write": Fault(DISK, lasts=False),
    "all_writes": Fault(DISK, lasts=True),
}


def count_chances(sound):
    assert sound.returncode == 0, sound.stderr
    return int(re.search(r"chances to fail: (\d+)", sound.stderr)[1])


def sweep(fault, command, check, whole=False):
    """`command` writes into the folder "out". "sound" holds what it writes when nothing fails."""

    def attempt(n):
        shutil.rmtree("out", ignore_errors=True)
        Path("out").mkdir()
        return fault.run([str(word) for word in command], n)

    chances = range(1, count_chances(attempt(0)) + 1)
    shutil.copytree("out", "sound")
    whole |= "FREDNET_SWEEP" in os.environ
    tried = chances if whole else random.Random(0).sample(chances, min(TRIALS, len(chances)))
    wrong, failures = [], 0
    for n in tried:
        result = attempt(n)
        failures += result.returncode != 0
        try:
            assert result.returncode in (0, 1) and not re.search("Sanitizer|runtime error", result.stderr)
            assert result.returncode == 0 or re.search(fault.causes, result.stderr), "the cause is not named"
            check(result.returncode == 0)
        except AssertionError as error:
            wrong.append(f"N = {n}: {str(error)[:500]}\n{result.stderr[:2000]}")
    print(f"{len(tried)} of {len(chances)} chances tried, and {failures} ended the job")
    if wrong:
        pytest.fail("\n".join(wrong), pytrace=False)
    assert failures


def map_command(output, *flags):
    model = ("--model", "model.safetensors", "--gsd", 0.6, "--tile", 64)
    return (FREDNET, "map", "images/a.tif", f"out/{output}", *model, *ON_CPU, *flags)


def check_whole_or_absent(succeeded):
    found, expected = files_in("out"), files_in("sound") if succeeded else {}
    assert not [name for name in found | expected if found.get(name) != expected.get(name)]


def cases(*usual):
    """CI leaves out the other faults under a sanitizer."""
    return [name if name in usual else pytest.param(name, marks=pytest.mark.large) for name in FAULTS]


@pytest.mark.parametrize("fault", cases("allocation", "all_writes"))
def test_a_map_is_whole_or_absent(fault):
    """GDAL passes over a failure of two of the writes, so each is tried."""
    command = map_command("map.tif", "--num-threads", 2)
    sweep(FAULTS[fault], command, check_whole_or_absent, whole=fault == "write")


@pytest.mark.parametrize("fault", ["write", pytest.param("all_writes", marks=pytest.mark.large)])
def test_a_failed_overwrite_leaves_the_old_map_with_its_own_side_cars(fault):
    """The last chances are the renames. Where those keep failing, the error says where the side-cars are."""
    old = {f"map.{end}": f"old {end}".encode() for end in ("tif", "qml", "tif.aux.xml", "tif.ovr")}

    def attempt(n):
        shutil.rmtree("out", ignore_errors=True)
        Path("out").mkdir()
        for name, contents in old.items():
            Path("out", name).write_bytes(contents)
        return FAULTS[fault].run([str(word) for word in map_command("map.tif", "--overwrite")], n)

    chances = count_chances(attempt(0))
    assert sorted(path.name for path in Path("out").iterdir()) == ["map.qml", "map.tif", "map.tif.aux.xml"]
    for n in range(chances - 6, chances + 1):
        result = attempt(n)
        found = files_in("out")
        assert result.returncode == 1 and re.search(FAULTS[fault].causes, result.stderr)
        assert {Path(name).name: contents for name, contents in found.items()} == old
        assert found == old or FAULTS[fault].lasts
        assert all(str(Path(name).parent) in result.stderr for name in found.keys() - old.keys())


@pytest.mark.large
@pytest.mark.parametrize("output", ["map.png", "map.vrt", "map.frednet"])
def test_other_outputs_are_whole_or_absent(output):
    sweep(FAULTS["write"], map_command(output), check_whole_or_absent)


@pytest.mark.large
def test_a_map_that_goes_through_a_draft_and_has_overviews_is_whole_or_absent():
    run("gdal_translate", "-outsize", 600, 600, "images/a.tif", "large.tif")
    shutil.move("large.tif", "images/a.tif")
    sweep(FAULTS["write"], map_command("map.tif", "--output", "PROBABILITIES"), check_whole_or_absent)


@pytest.mark.parametrize("fault", ["allocation", "write"])
def test_polygons_are_whole_or_absent(fault):
    def check(succeeded):
        assert list(files_in("out")) == ["map.gpkg"] * succeeded
        assert not succeeded or polygons_in("out") == polygons_in("sound")

    def polygons_in(folder):
        with closing(sqlite3.connect(f"{folder}/map.gpkg")) as file:
            return [line for line in file.iterdump() if not re.search(r"\d{4}-\d\d-\d\d", line)]

    sweep(FAULTS[fault], map_command("map.gpkg", "--min-area", 2), check)


@pytest.mark.large
@pytest.mark.parametrize("fault", ["allocation", "write"])
def test_a_batch_resumes_to_the_same_files(fault):
    """One sheet lies on a grid of its own, over the others."""
    run("gdal_translate", "-srcwin", 100, 0, 60, 60, "-outsize", 45, 45, "images/a.tif", "sheets/other.tif")
    command = (FREDNET, "batch", "sheets", "--out", "out", *stored.MAP_FLAGS, "--num-threads", 2, "--quiet")

    def outputs_in(folder):
        files = files_in(folder)
        return {name: re.sub(rb'"\d{4}-[\d:T-]+Z"', b"", files[name]) for name in files if name[0] != "."}

    def check(succeeded):
        # A sheet without the memory to read it is left out, which changes its neighbours until a rerun.
        assert fault == "allocation" or outputs_in("out").items() <= outputs_in("sound").items()
        # If that happens while planning, the others anchor the grid without it, for good.
        moved = b'"mosaic":-1' in files_in("out").get(".frednet/plan", b"")
        if not succeeded:
            run(*command)
        assert outputs_in("out").keys() == outputs_in("sound").keys()
        assert moved or outputs_in("out") == outputs_in("sound")

    sweep(FAULTS[fault], command, check)


def test_a_batch_says_why_it_cannot_make_its_folders():
    result = FAULTS["all_writes"].run((FREDNET, "batch", "sheets", "--out", "out", *stored.MAP_FLAGS), 1)
    assert re.search("cannot make folders in .*out: No space left on device", result.stderr)


def test_the_driver_reports_a_lack_of_memory_to_its_host():
    def check(succeeded):
        if succeeded:
            rasters.assert_same(rasters.read("out/map.tif"), rasters.read("sound/map.tif"))

    sweep(FAULTS["allocation"], ("gdal_translate", "map.frednet", "out/map.tif"), check)


def results_of(folder):
    tables = ("SELECT step, loss FROM steps", "SELECT * FROM confusion", "SELECT * FROM patch_pixels")
    # If its log cannot be folded into the database at the end, it stays beside it.
    files = {name: contents for name, contents in files_in(folder).items() if ".sqlite" not in name}
    assert files.pop("report.html").endswith(b"</html>\n")
    return files, [query(sql, folder) for sql in tables]


def remains_of(folder):
    sizes = {name: len(contents) for name, contents in files_in(folder).items()}
    if "frednet.sqlite" not in sizes:
        return sizes
    tables = query("SELECT name FROM sqlite_master WHERE type = 'table'", folder)
    rows = [query(f"SELECT count(*) FROM {table}", folder) for (table,) in tables]
    return sizes, rows, query("SELECT * FROM run", folder)


@pytest.mark.parametrize("fault", cases("allocation", "write"))
def test_a_training_run_resumes_to_the_same_results(fault):
    training.write_scene(*training.scene(128, 192))
    command = training.command(
        *("--epochs", 2, "--quiet", "--num-threads", 2),
        out="out",
        network=("--from", "start.safetensors"),
        changes="batch=1,crop=64,epoch-steps=1,widen=0,checkpoint-seconds=0",
    )

    resumed = []

    def check(succeeded):
        # Most allocations leave what the one before them did.
        if not succeeded and FAULTS[fault].causes == MEMORY:
            if (left := remains_of("out")) in resumed:
                return
            resumed.append(left)
        if not succeeded:
            run(*command)
        assert results_of("out") == results_of("sound")

    sweep(FAULTS[fault], command, check)


@pytest.mark.large
def test_a_failed_sync_of_a_new_database_is_not_called_a_success():
    for n in range(2, 7):
        result = FAULTS["write"].run(training.command("--prepare-only", out=f"out{n}"), n)
        assert result.returncode == 0 or re.search(DISK, result.stderr), result.stderr


@pytest.mark.large
def test_a_disk_that_fills_as_a_run_closes_leaves_it_readable():
    def attempt(n):
        return FAULTS["all_writes"].run(training.command("--prepare-only", out=f"out{n}"), n)

    chances = count_chances(attempt(0))
    for n in range(chances - 3, chances + 1):
        attempt(n)
        assert "prepared" in run(FREDNET, "info", f"out{n}").stdout
