"""frednet batch: the joined maps are the map of the joined sheets."""

import csv
import json
import os
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal

from support import models
from support.build import FREDNET, run
from support.rasters import ORIGIN, assert_same, classes, probabilities, read, write
from support.sheets import assert_maps, batch, cut, remade, times, write_sheet

CHANCES = ("--output", "PROBABILITIES")


def table():
    with open("maps/areas.csv", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_small_sheets_give_the_joined_map_and_each_tile_is_computed_once(model, pixels, clean_map):
    places = cut(pixels, 70, 110)
    assert batch(model, "sheets", env={"FREDNET_CACHEMAX": "1"}).tiles == 12
    assert_maps(clean_map, places)
    own = gdal.Open("maps/r1c2.tif")
    assert own.GetMetadataItem("LAYOUT", "IMAGE_STRUCTURE") == "COG"
    assert own.GetGeoTransform() == gdal.Open("sheets/r1c2.tif").GetGeoTransform()
    mosaic = gdal.Open("maps/mosaic.vrt")
    assert mosaic.GetGeoTransform() == pytest.approx((ORIGIN[0], 0.4, 0, ORIGIN[1], 0, -0.4), abs=1e-8)
    assert mosaic.GetRasterBand(1).GetCategoryNames() == own.GetRasterBand(1).GetCategoryNames()

    measured = json.loads(run(FREDNET, "areas", "maps/mosaic.vrt", "--json").stdout)["classes"]
    assert [int(row["pixels"]) for row in table()] == [(clean_map == value).sum() for value in range(1, 6)]
    assert [float(row["hectares"]) for row in table()] == pytest.approx(
        [entry["hectares"] for entry in measured], abs=1e-4
    )


@pytest.mark.parametrize("seed", range(5))
def test_any_cut_with_holes_black_and_resampling_gives_the_joined_probabilities(model, pixels, seed):
    chance = random.Random(seed)
    size = (0.4, 0.2, 0.3, 0.5, 0.25)[seed]
    scene = pixels[:, : chance.randint(200, 260), : chance.randint(250, 330)].copy()
    width, height = chance.randint(60, 95), chance.randint(60, 95)
    scene[:, 5:50, width - 9 : width] = 0  # no collar, though it lies along a sheet's edge
    scene[:, -45:-5, 2 * width - 18 : 2 * width + 18] = 0  # a black area that two sheets share
    places = cut(scene, width, height, size=size, overlap=0)
    os.remove("sheets/r1c1.tif")
    scene[places.pop("r1c1")] = 0
    batch(model, "sheets", *CHANCES)
    assert_maps(probabilities(write("joined.tif", scene, size=size), model), places)
    assert not os.path.exists("maps/areas.csv")


def test_overlapping_sheets_count_their_shared_ground_once(model, pixels, clean_map):
    places = cut(pixels, 200, 160, overlap=30)
    batch(model, "sheets")
    assert_maps(clean_map, places)
    assert [int(row["pixels"]) for row in table()] == [(clean_map == value).sum() for value in range(1, 6)]


@pytest.mark.parametrize("nodata", [None, 0])
def test_a_sheets_own_pixels_win_and_its_collar_hides_nothing(model, pixels, nodata):
    old, new = pixels[:, :120, :300].copy(), models.texture(3, 120, 300, seed=1)
    new[:, :, 100:140] = 0
    write_sheet("sheets/a.tif", old, 0, 0, 200, 120, nodata=nodata)
    write_sheet("sheets/b.tif", new, 100, 0, 200, 120, nodata=nodata)
    batch(model, "sheets")
    for_a, for_b = (
        classes(write(f"{edge}.tif", np.dstack([old[..., :edge], new[..., edge:]])), model)
        for edge in (200, 140)
    )
    assert_same(read("maps/a.tif"), for_a[:, :200])
    assert_same(read("maps/b.tif")[:, 40:], for_b[:, 140:])
    assert (read("maps/b.tif")[:, :40] == 255).all()
    shown = np.hstack([for_a[:, :140], for_b[:, 140:]])
    assert_same(read("maps/mosaic.vrt"), shown)
    assert [int(row["pixels"]) for row in table()] == [(shown == value).sum() for value in range(1, 6)]


def test_sheets_on_other_grids_are_mapped_on_their_own(model, pixels):
    main, other = pixels[:, :150, :200], pixels[:, 200:, :90]
    cut(main, 100, 150)
    write("sheets/shifted.tif", other, transform=(ORIGIN[0] + 80.1, 0.4, 0, ORIGIN[1], 0, -0.4))
    write("sheets/finer.tif", other, transform=(ORIGIN[0], 0.2, 0, ORIGIN[1] - 60, 0, -0.2))
    write("sheets/zone.tif", other, system=32632)
    for name in ("one", "two"):
        write(f"sheets/{name}.png", other, "PNG", size=None, system=None)
    assert "2 of 7 sheets have no georeferencing" in batch(model, "sheets").stderr
    for name in ("shifted.tif", "finer.tif", "zone.tif", "one.png", "two.png"):
        assert_same(read(f"maps/{Path(name).stem}.tif"), classes(f"sheets/{name}", model))
    mosaic = read("maps/mosaic.vrt")
    assert_same(mosaic[:150, :200], classes(write("main.tif", main), model))
    assert_same(mosaic[:100, 200:290], read("maps/shifted.tif"))
    assert_same(read("maps/mosaic-2.vrt"), read("maps/zone.tif"))
    assert json.loads(Path("maps/one.json").read_text())["geometry"] is None
    assert sum(float(row["hectares"]) for row in table()) == pytest.approx(
        (150 * 200 + 2 * 9000 + 9000 / 4) * 0.16e-4, rel=2e-3
    )
    assert "counts only pixels" in batch(model, "sheets/one.png", "sheets/two.png").stderr
    assert sum(int(row["pixels"]) for row in table()) == 2 * 9000


def test_sheets_of_two_zones_are_placed_where_proj_can_fetch_no_grid(model, pixels, no_grids):
    os.mkdir("sheets")
    write("sheets/18.tif", pixels, system=26918, transform=(240_000, 0.4, 0, 4_269_000, 0, -0.4))
    gdal.Warp("sheets/17.tif", "sheets/18.tif", dstSRS="EPSG:26917")
    # The zone's first sheet lies at sea, where its datum needs no grid.
    write("sheets/0.tif", pixels, system=26918, transform=(700_000, 0.4, 0, 3_500_000, 0, -0.4))
    batch(model, "sheets")
    hectares = 2 * 300 * 390 * 0.16 / 1e4
    assert sum(float(row["hectares"]) for row in table()) == pytest.approx(hectares, rel=0.03)
    assert json.loads(Path("maps/18.json").read_text())["bbox"][:2] == pytest.approx(
        [-77.98, 38.53], abs=0.01
    )


def test_ground_that_other_grids_share_counts_once(model, pixels):
    write_sheet("sheets/main.tif", pixels, 0, 0, 200, 150)
    # Beneath it, a quarter of a pixel aside: two that overlap each other, and one with a hole.
    for name, x, y in (("a", 170.25, 20), ("b", 150.25, 50), ("c", 230.4, 0.25)):
        piece = pixels[:, 200:, :90].copy()
        piece[:, 60:90, :20] *= name != "c"
        place = (ORIGIN[0] + x * 0.4, 0.4, 0, ORIGIN[1] - y * 0.4, 0, -0.4)
        write(f"sheets/{name}.tif", piece, transform=place, nodata=0)
    batch(model, "sheets")
    rows = table()
    shown = json.loads(run(FREDNET, "areas", "maps/mosaic.vrt", "--json").stdout)["classes"]
    assert [int(row["pixels"]) for row in rows] == [entry["pixels"] for entry in shown]
    assert [float(row["hectares"]) for row in rows] == pytest.approx([e["hectares"] for e in shown], abs=2e-6)

    # The same ground again, as the next zone's survey has it.
    inner = gdal.Translate("", "sheets/main.tif", format="MEM", srcWin=(30, 30, 80, 80))
    gdal.Warp("sheets/zone.tif", inner, dstSRS="EPSG:32632", dstNodata=0).FlushCache()
    assert "first of 2 mosaics" in batch(model, "sheets").stderr
    assert (read("maps/mosaic-2.vrt") != 255).sum() > 6000 and table() == rows


def test_scale_auto_is_decided_once_for_the_mosaic(model, pixels):
    scene = pixels[:, :150, :200].astype(np.uint16) * 7 + 3000
    scene[..., :100] //= 2
    places = cut(scene, 100, 150)
    batch(model, "sheets", "--scale", "AUTO")
    assert_maps(classes(write("joined.tif", scene), model, SCALE="AUTO"), places)


def test_specks_are_removed_across_sheet_borders(colour_model):
    scene = np.full((3, 200, 300), 20, np.uint8)
    scene[0] = 200
    for y, x, side in ((20, 92, 16), (96, 196, 8), (150, 40, 6), (140, 193, 16)):
        scene[:, y : y + side, x : x + side] = np.array([20, 200, 20])[:, None, None]
    places = cut(scene, 100, 100)
    batch(colour_model, "sheets", "--min-area", 28)
    joined = write("joined.tif", scene)
    run(FREDNET, "map", joined, "map.tif", "--min-area", 28, "--model", colour_model.path)
    expected = read("map.tif")
    assert (expected[28, 100], expected[100, 200], classes(joined, colour_model)[100, 200]) == (2, 1, 2)
    assert_maps(expected, places)


def test_a_sheet_added_in_the_east_or_in_a_hole_gives_the_joined_map(model):
    scene = models.texture(3, 60, 1000)
    places = cut(scene, 200, 60)
    for name in ("r0c1", "r0c4"):
        shutil.move(f"sheets/{name}.tif", ".")
    batch(model, "sheets", *CHANCES)
    for name, neighbours in (("r0c4", {"r0c3"}), ("r0c1", {"r0c0", "r0c2"})):
        before = times()
        shutil.move(f"{name}.tif", "sheets")
        batch(model, "sheets", *CHANCES)
        assert remade(before) == {name} | neighbours
    assert_maps(probabilities(write("joined.tif", scene), model), places)


@pytest.mark.parametrize("turned", [False, True], ids=["west", "north"])
def test_a_sheet_added_before_the_anchor_joins_the_remembered_grid(model, turned):
    """At 0.3 m, 128 pixels are one step of the tiles."""

    def put(name, x, y, width, height):
        place = (y, x, height, width) if turned else (x, y, width, height)
        write_sheet(f"sheets/{name}.tif", scene, *place, size=0.3, nodata=0)

    def seen(array):
        return array.swapaxes(-1, -2) if turned else array

    plain = models.texture(3, 540, 640)
    scene = seen(plain)
    for row in range(3):
        for column in range(2):
            put(f"r{row}c{column}", 256 + 192 * column, 180 * row, 192, 180)
    batch(model, "sheets", *CHANCES)
    before = times()
    put("new", 156, 0, 100, 180)
    batch(model, "sheets", *CHANCES)
    assert remade(before) == {"new", "r0c0", "r1c0"}

    plain[:, :, :156] = plain[:, 180:, :256] = 0
    expected = seen(probabilities(write("padded.tif", scene, size=0.3, nodata=0), model))[..., 156:]
    found = seen(read("maps/mosaic.vrt"))
    assert_same(found[:, :360], expected[:, :360])
    # The sheet that was kept differs only in the first overlap along what was the edge.
    assert_same(found[:, 360:, 150:], expected[:, 360:, 150:])
    before = times()
    assert batch(model, "sheets", *CHANCES).tiles == 0
    assert not remade(before)
