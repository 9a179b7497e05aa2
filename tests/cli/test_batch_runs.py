"""frednet batch: inputs, names, resuming, shards and failures."""

import csv
import json
import os
import resource
import shutil
import signal
import subprocess
import threading
import time
import xml.etree.ElementTree as xml
from concurrent.futures import ThreadPoolExecutor
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path

import pytest
from osgeo import gdal, ogr

from support import models
from support.build import FREDNET, run
from support.rasters import assert_same, classes, read, write
from support.sheets import assert_maps, batch, cut, remade, times, write_sheet


@pytest.fixture
def strip():
    """Four sheets in a row, each wider than a tile."""
    scene = models.texture(3, 60, 800)
    return scene, cut(scene, 200, 60)


def test_the_same_command_redoes_only_what_is_missing_or_changed(model, strip):
    scene, places = strip
    batch(model, "sheets")
    before, mosaic_time = times(), os.stat("maps/mosaic.vrt").st_mtime_ns
    gdal.Info("sheets/r0c1.tif", stats=True)  # as a viewer does
    os.rename("sheets", "moved")
    assert batch(model, "moved").tiles == 0
    assert not remade(before) and os.stat("maps/mosaic.vrt").st_mtime_ns == mosaic_time

    os.remove("maps/r0c3.tif")
    os.truncate("maps/r0c2.tif", 100)
    Path("maps/r0c3.qml").write_text("<qgis>saved by hand</qgis>")
    batch(model, "moved")
    assert remade(before) == {"r0c2", "r0c3"}
    assert "by hand" in Path("maps/r0c3.qml").read_text()

    before = times()
    Path("maps/mosaic.vrt.ovr").write_text("overviews of the old maps")
    scene[..., :200] = models.texture(3, 60, 200, seed=5)
    write_sheet("moved/r0c0.tif", scene, 0, 0, 200, 60)
    batch(model, "moved")
    assert remade(before) == {"r0c0", "r0c1"} and not os.path.exists("maps/mosaic.vrt.ovr")
    assert_maps(classes(write("joined.tif", scene), model), places)
    batch(model, "moved", "--min-confidence", 0.4)
    assert_maps(classes("joined.tif", model, MIN_CONFIDENCE=0.4), places)


def test_bad_sheets_are_reported_and_their_neighbours_finish(model, pixels, clean_map):
    places = cut(pixels, 130, 100, options=("BLOCKYSIZE=10",))
    shutil.copy("sheets/r1c1.tif", "whole.tif")
    os.truncate("sheets/r1c1.tif", os.path.getsize("whole.tif") * 9 // 10)
    Path("sheets/text.tif").write_text("not a raster")
    holed = pixels.copy()
    holed[places["r1c1"]] = 0
    others = {name: place for name, place in places.items() if name != "r1c1"}
    for attempt in range(2):
        result = batch(model, "sheets", "missing.tif", check=False)
        assert result.returncode == 1 and (attempt == 0 or result.tiles == 0)
        assert all(
            word in result.stderr for word in ("r1c1.tif", "text.tif", "missing.tif", "3 of 11 sheets")
        )
        assert set(times()) == set(others)
        assert_maps(classes(write("holed.tif", holed), model), others)
    shutil.copy("whole.tif", "sheets/r1c1.tif")
    os.remove("sheets/text.tif")
    batch(model, "sheets")
    assert_maps(clean_map, places)


def test_inputs_with_one_name_never_overwrite_each_other(model):
    def add(path, driver="GTiff"):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        seed = len(list(Path().rglob("[aA].*")))
        return write(path, models.texture(3, 40, 40, seed), driver, size=0.4 + seed / 1000)

    def maps():
        return sorted(read(path).tobytes() for path in Path("maps").glob("*.tif"))

    sources = [add("in/2020/a.tif")]
    batch(model, "in")
    first = times()
    sources += [add("in/2021/a.tif"), add("in/2021/A.png", "PNG"), add("in/x/2021/a.tif"), add("in/y/a.tif")]
    batch(model, "in", "in/2020/../2020/a.tif")
    sources.append(add("elsewhere/a.tif"))
    batch(model, "elsewhere")
    assert set(times()) == {"a", "A_png", "2021_a_1", "2021_a_2", "y_a", "elsewhere_a"}
    assert times()["a"] == first["a"]
    assert maps() == sorted(classes(source, model).tobytes() for source in sources)


def test_another_years_sheet_never_replaces_a_map_and_a_mistyped_one_takes_no_name(model, pixels):
    write_sheet("2020/a.tif", pixels, 0, 0, 50, 50)
    assert batch(model, "2002/a.tif", check=False).returncode == 1
    assert "leave out" not in batch(model, "2020").stderr
    before = times()
    shutil.rmtree("2020")
    write_sheet("2021/a.tif", pixels[:, 100:], 0, 0, 50, 50)
    assert "leave out 1 of the maps" in batch(model, "2021").stderr
    assert set(before) == {"a"} and remade(before) == {"2021_a"}


def test_maps_among_a_folders_imagery_are_passed_over(model, pixels):
    write_sheet("a.tif", pixels, 0, 0, 50, 50)
    batch(model, ".", out="first")
    shutil.copy("first/a.tif", "a_map.tif")
    batch(model, ".")
    assert set(times()) == {"a"}
    assert "not imagery" in batch(model, "a.tif", "a_map.tif", check=False).stderr
    assert "no imagery" in batch(model, "first", check=False).stderr


def stored(secret):
    """Whether the output folder holds it, in a file or in a name."""
    files = [path for path in Path("maps").rglob("*") if path.is_file()]
    assert files
    return any(secret in str(path) or secret.encode() in path.read_bytes() for path in files)


def test_passwords_are_not_stored(model, clean):
    # No driver knows these names, so nothing is connected to.
    sources = ["none://me:hunter2@host/a.tif", "NONE:db=a password=hunter2", "NONE:password='x hunter2' db=b"]
    assert "3 of 4 sheets" in batch(model, clean, *sources, check=False).stderr
    assert not stored("hunter2")


def test_a_plans_last_task_removes_its_secrets(model, clean):
    batch(model, f"vrt://{clean}?bands=1,2,3", "--plan")
    assert stored("bands=")
    for task in ("0-0", "summary"):
        batch(model, "maps/.frednet/plan", "--task", task)
    assert os.path.exists("maps/mosaic.vrt") and not stored("bands=")


@pytest.fixture
def site():
    """The address of the current folder."""
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_signature_is_not_stored_and_may_change_but_the_imagery_may_not(model, pixels, site):
    def tiles(path):
        return batch(model, f"{site}/{path}", env={"no_proxy": "127.0.0.1"}).tiles

    for year in (2020, 2021):
        os.utime(write_sheet(f"{year}/a.tif", pixels[:, year % 100 :], 0, 0, 50, 50), (0, year * 500_000))
    assert tiles("2020/a.tif?signature=1") and not tiles("2020/a.tif?signature=2")
    assert tiles("2021/a.tif?signature=3") and set(times()) == {"a", "2021_a"}
    assert not stored("signature")


def test_a_query_that_chooses_pixels_makes_another_sheet(model, pixels):
    write("a.tif", pixels[:, :50, :50], options=("PHOTOMETRIC=MINISBLACK",))
    for bands in ("1,2,3", "1,3,2"):
        source = f"vrt://{os.getcwd()}/a.tif?bands={bands}"
        batch(model, source)
        assert_same(read("maps/mosaic.vrt"), classes(source, model))


def test_a_list_may_be_saved_as_editors_do(model, pixels):
    cut(pixels[:, :50, :150], 50, 50, "data/my sheets")
    lines = ["\ufeff# sheets", "my sheets\\r0c0.tif ", "", f'"{os.getcwd()}/data/my sheets/r0c1.tif"']
    Path("data/list.txt").write_bytes("\r\n".join([*lines, "data/my sheets/r0c2.tif"]).encode())
    batch(model, "data/list.txt")
    assert set(times()) == {"r0c0", "r0c1", "r0c2"}
    Path("wide.txt").write_text("data/my sheets/r0c2.tif", "utf-16")
    assert "UTF-8" in batch(model, "wide.txt", check=False).stderr


def test_inputs_and_other_files_are_never_replaced(model, pixels):
    cut(pixels[:, :50, :100], 50, 50)
    original = Path("sheets/r0c0.tif").read_bytes()
    assert (
        "lies in the output folder" in batch(model, "sheets", "--overwrite", out="sheets", check=False).stderr
    )
    os.mkdir("maps")
    shutil.copy("sheets/r0c0.tif", "maps")
    gdal.Translate("r0c0.vrt", "maps/r0c0.tif", format="VRT").FlushCache()
    assert "lies in the output folder" in batch(model, "r0c0.vrt", "--overwrite", check=False).stderr
    assert "--overwrite" in batch(model, "sheets", check=False).stderr
    assert Path("sheets/r0c0.tif").read_bytes() == Path("maps/r0c0.tif").read_bytes() == original
    os.mkdir("other")
    Path("other/mosaic-2.vrt").touch()
    assert "mosaic-2.vrt exists" in batch(model, "sheets", out="other", check=False).stderr
    assert os.listdir("maps") == ["r0c0.tif"] and len(os.listdir("sheets")) == 2
    batch(model, "sheets", "--overwrite")
    for _ in range(2):
        batch(model, "sheets", out="sheets/maps")
    assert set(times("sheets/maps")) == set(times()) == {"r0c0", "r0c1"}


@pytest.mark.parametrize("shard", ["0/4", "5/4", "1/2x"])
def test_a_wrong_shard_is_refused(model, shard):
    assert "counted from 1" in batch(model, "sheets", f"--shard={shard}", check=False).stderr


def test_a_later_format_of_the_plan_is_refused(model, strip):
    os.makedirs("maps/.frednet")
    Path("maps/.frednet/plan").write_text('{"format": 2}\n')
    assert "has format 2" in batch(model, "sheets", check=False).stderr


def test_shards_share_only_the_folder_and_the_last_writes_the_summary(model, pixels, clean_map):
    places = cut(pixels, 100, 100)
    for shard, total in ((3, 4), (1, 8)):
        batch(model, "sheets", "--shard", f"{shard}/3")
        assert len(times()) == total and not list(Path("maps").glob("*.[vc][rs][tv]"))
    batch(model, "sheets", "--shard", "2/3")
    assert_maps(clean_map, places)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda i: batch(model, "sheets", "--shard", f"{i}/4", out="together"), range(1, 5)))
    assert_maps(clean_map, places, "together")
    assert Path("together/areas.csv").read_text() == Path("maps/areas.csv").read_text()


def test_a_shard_learns_of_a_bad_sheet_from_another(model, strip):
    os.truncate("sheets/r0c0.tif", 2000)
    assert batch(model, "sheets", "--shard", "1/2", check=False).returncode == 1
    assert "r0c0.tif" in batch(model, "sheets", "--shard", "2/2", check=False).stderr
    assert read("maps/mosaic.vrt").shape == (60, 600)


def test_a_kill_leaves_no_partial_map_and_the_same_command_resumes(model):
    scene = models.texture(3, 600, 800)
    places = cut(scene, 100, 100)
    expected = classes(write("joined.tif", scene), model)
    with subprocess.Popen([FREDNET, "batch", "sheets", "--out", "maps", "--model", model.path]) as process:
        while not list(Path("maps").glob("*.json")) and process.poll() is None:
            time.sleep(0.001)
        process.kill()
    assert process.returncode == -signal.SIGKILL and not os.path.exists("maps/mosaic.vrt")
    before, finished = times(), {path.stem for path in Path("maps").glob("*.json")}
    for name in before:
        assert_same(read(f"maps/{name}.tif"), expected[places[name]])
    batch(model, "sheets")
    assert remade(before) == set(places) - finished
    assert_maps(expected, places)
    assert not os.listdir("maps/.frednet/work")


def test_a_full_disk_leaves_no_partial_map(model, strip):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    result = batch(model, "sheets", "--output", "CONFIDENCE", check=False, preexec_fn=limit)
    assert result.returncode == 1 and "cannot write" in result.stderr and "4 of 4 sheets" in result.stderr
    assert os.listdir("maps") == [".frednet"] and not os.listdir("maps/.frednet/work")


def test_the_tasks_of_a_plan_give_the_same_maps(model, pixels, clean_map):
    write_sheet("sheets/large.tif", pixels, 0, 0, 290, 300)
    for row in range(3):
        write_sheet(f"sheets/{row}.tif", pixels, 290, 100 * row, 100, 100)
    plan = json.loads(batch(model, "sheets", "--plan", "--window", 160).stdout)
    assert [len(task["parts"]) for task in plan["tasks"]] == [4, 0, 0]
    unprinted = run("sh", "-c", '"$0" batch sheets --out other --plan >/dev/full', FREDNET, check=False)
    assert (unprinted.returncode, "No space left on device" in unprinted.stderr) == (1, True)

    def do(name, *words, **options):
        return batch(model, "maps/.frednet/plan", "--task", name, *words, **options)

    assert "missing" in do("summary", check=False).stderr
    assert "other options" in do("0-0", "--tta", "D4", check=False).stderr
    for task in plan["tasks"]:
        assert all(do(part).tiles for part in task["parts"])
        assert (do(task["name"]).tiles == 0) == bool(task["parts"])
    do("summary")
    assert_maps(clean_map, {"large": (slice(None), slice(290))})
    assert not os.listdir("maps/.frednet/work")
    assert json.loads(batch(model, "sheets", "--plan").stdout)["tasks"] == []


def test_names_stay_text(model, pixels):
    names = ['<b>&"', "=1+1", "forêt 100%s", "a,b", "</VRTRasterBand>"]
    named = model.changed("named.safetensors", classes=[{"value": i, "name": n} for i, n in enumerate(names)])
    os.mkdir("sheets")
    stem = "a: <b>&'é 100%s"
    write(f"sheets/{stem}.tif", pixels[:, :50, :50])
    batch(named, "sheets")
    assert_same(read("maps/mosaic.vrt"), classes(f"sheets/{stem}.tif", named))
    assert [entry.text for entry in xml.parse("maps/mosaic.vrt").iter("Category")] == names
    item = json.loads(Path(f"maps/{stem}.json").read_text())
    assert [entry["name"] for entry in item["properties"]["frednet:classes"]] == names
    with open("maps/areas.csv", encoding="utf-8-sig") as file:
        assert [row["name"] for row in csv.DictReader(file)] == [names[0], "'=1+1", *names[2:]]


def test_the_items_pass_pystacs_reader(model, pixels):
    pystac = pytest.importorskip("pystac")
    from pystac.extensions.projection import ProjectionExtension

    os.mkdir("sheets")
    write("sheets/utm.tif", pixels[:, :50, :80])
    write("sheets/fiji.tif", pixels[:, :50, :80], system=4326, transform=(179.9999, 4e-6, 0, -17, 0, 4e-6))
    batch(model, "sheets")
    shutil.move("maps", "handed in")
    utm, fiji = (pystac.Item.from_file(f"handed in/{name}.json") for name in ("utm", "fiji"))
    assert utm.id == "utm" and utm.datetime.tzinfo
    assert read(utm.assets["data"].get_absolute_href()).shape == (50, 80)
    assert utm.assets["data"].media_type == pystac.MediaType.COG
    projection = ProjectionExtension.ext(utm)
    assert (projection.epsg, projection.shape) == (32631, [50, 80])
    corners = gdal.Info("sheets/utm.tif", format="json")["wgs84Extent"]["coordinates"][0]
    longitudes, latitudes = zip(*corners, strict=True)
    assert utm.bbox == pytest.approx(
        [min(longitudes), min(latitudes), max(longitudes), max(latitudes)], abs=1e-6
    )
    hectares = sum(entry["hectares"] for entry in utm.properties["frednet:classes"])
    assert hectares == pytest.approx(50 * 80 * 0.16 / 0.9996**2 / 1e4)
    assert fiji.bbox == pytest.approx([179.9999, -17, -179.99978, -16.9998], abs=1e-9)
    halves = ogr.CreateGeometryFromJson(json.dumps(fiji.geometry))
    assert halves.IsValid() and halves.GetArea() == pytest.approx(50 * 80 * 4e-6**2, rel=1e-4)
    for ring in (utm.geometry["coordinates"][0], *(half[0] for half in fiji.geometry["coordinates"])):
        assert sum((a[0] - b[0]) * (a[1] + b[1]) for a, b in pairwise(ring)) > 0
