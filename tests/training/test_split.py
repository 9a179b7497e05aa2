"""The split by blocks of ground."""

import numpy as np
import pytest
from osgeo import gdal, ogr

from support.labelled import PLAIN, at, fields, noise, prepare, refusal, write, write_mask, write_scene
from support.rasters import UTM, crs


def write_grey(name, values, x=0, y=0):
    write(f"images/{name}.tif", np.full((1, *values.shape), 9, np.uint8), transform=at(x, y))
    write_mask(f"labels/{name}.tif", values, transform=at(x, y))


def shares(prepared):
    pixels = dict(prepared.query("SELECT split, pixels FROM parts"))
    return [pixels.get(part, 0) / sum(pixels.values()) for part in ("train", "val", "test")]


def assert_apart(prepared):
    """By the footprints, shrunk by a tenth of a pixel."""
    ground = {part: ogr.Geometry(ogr.wkbMultiPolygon) for part in ("train", "val", "test")}
    for part, footprint in prepared.query("SELECT split, footprint FROM patches WHERE split != 'none'"):
        ground[part].AddGeometry(ogr.CreateGeometryFromWkt(footprint).Buffer(-1.5e-6, 1))
    train, val, test = (part.UnionCascaded() for part in ground.values())
    assert train.Area() and val.Area() and test.Area()
    assert not train.Intersects(val) and not train.Intersects(test) and not val.Intersects(test)


def test_shares_blocks_and_a_rare_class():
    values = fields(3072, 3072, cell=200)
    values[300:310, 100:700] = 4  # in three patches side by side
    write_grey("a", values)
    prepared = prepare()
    np.testing.assert_allclose(shares(prepared), (0.6, 0.2, 0.2), atol=0.02)
    assert prepared.column("SELECT count(*) FROM class_balance GROUP BY split") == [4, 4, 4]
    training = prepared.parts()[::256, ::256] == "train"
    inside = training[1:, 1:] & training[:-1, 1:] & training[1:, :-1] & training[:-1, :-1]
    assert inside.sum() / training[:-1, :-1].sum() > 0.4  # single patches at random would give 0.22
    np.testing.assert_allclose(shares(prepare("--split", "9:1:0", out="other")), (0.9, 0.1, 0), atol=0.02)


def test_the_seed_alone_decides():
    for number in range(3):
        write_scene(number, fields(200, 260, seed=number), x=260 * number)
    one, two, other = (
        prepare("--seed", seed, "--num-threads", threads, out=f"{seed}-{threads}").query(
            "SELECT * FROM patches"
        )
        for seed, threads in (("1", "1"), ("1", "5"), ("2", "1"))
    )
    assert one == two != other


def test_an_absent_class_and_a_scene_without_labels(tmp_path):
    write_scene("a", fields(200, 300))
    write("images/b.tif", noise(99, 99), transform=at(900, 0))
    (tmp_path / "classes.csv").write_text("value,name\n1,a\n2,b\n3,c\n4,snow\n")
    prepared = prepare("--classes", "classes.csv")
    assert "never learned: snow" in prepared.said and "such as images/b.tif" in prepared.said
    assert prepared.query("SELECT patch_side, count(*), max(scene) FROM run, patches") == [(64, 20, 0)]


def test_a_small_data_set_keeps_a_validation_part():
    write_scene("a", fields(60, 100))
    assert sorted(prepare("--split", "18:1:1").column("SELECT split FROM patches")) == ["train", "val"]
    write_scene("a", fields(60, 60))
    assert "too little ground" in refusal(out="tiny")


def test_touching_scenes_lose_nothing_and_know_their_place():
    for number in range(4):
        write_scene(number, fields(150, 150, seed=number), 150 * (number % 2), 150 * (number // 2))
    prepared = prepare()
    assert "none" not in prepared.column("SELECT split FROM patches")
    assert_apart(prepared)
    corner = ogr.CreateGeometryFromWkt(prepared.column("SELECT footprint FROM patches WHERE scene = 3")[0])
    corner.AssignSpatialReference(crs(4326))
    corner.TransformTo(crs(UTM))
    np.testing.assert_allclose(corner.GetGeometryRef(0).GetPoint_2D(0), at(150, 150)[::3], atol=0.001, rtol=0)


@pytest.mark.parametrize("seed", range(2))
def test_overlapping_scenes_do_not_leak(seed):
    places = np.random.default_rng(seed).integers(0, 700, (6, 2)).tolist()
    for number, (x, y) in enumerate(places):
        write_grey(number, fields(300, 400, seed=number), x, y)
    for folder in ("images", "labels"):
        gdal.Warp(f"{folder}/again.tif", f"{folder}/0.tif", dstSRS="EPSG:3035", dstNodata=0)
    prepared = prepare("--seed", str(seed))
    assert "none" in prepared.column("SELECT split FROM patches")
    assert_apart(prepared)


def test_validation_images_replace_the_split():
    write_scene("a", fields(256, 768))
    write("val/images/v.tif", noise(100, 100), transform=at(700, 0))
    write_mask("val/labels/v.tif", fields(100, 100), transform=at(700, 0))
    prepared = prepare("--val-images", "val/images", "--val-labels", "val/labels")
    assert prepared.query("SELECT scene, split FROM patches") == [
        (0, "train"),
        (0, "train"),
        (0, "none"),
        (1, "val"),
    ]
    assert "same ground" in refusal("--val-images", "images", "--val-labels", "labels", out="same")


def test_a_copy_of_a_plain_picture_is_the_same_ground():
    for name, seed in (("a", 0), ("b", 1), ("val/c", 0)):
        write(f"images/{name}.png", noise(100, 100, seed=seed), **PLAIN)
        write_mask(f"labels/{name}.png", fields(100, 100), **PLAIN)
    prepared = prepare("--val-images", "images/val", "--val-labels", "labels/val")
    assert prepared.column("SELECT split FROM patches") == ["none", "train", "none", "val"]


def test_patches_are_placed_where_proj_can_fetch_no_grid(no_grids):
    nad83 = {"system": 26918, "transform": (327_000, 0.4, 0, 4_269_000, 0, -0.4)}
    write("images/a.tif", noise(256, 256), **nad83)
    write_mask("labels/a.tif", fields(256, 256), **nad83)
    outline = ogr.CreateGeometryFromWkt(prepare().column("SELECT footprint FROM patches")[0])
    assert outline.Centroid().GetPoint_2D() == pytest.approx((-76.985, 38.552), abs=0.002)
