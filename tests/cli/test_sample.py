"""frednet sample, and frednet areas --reference"""

import json
import os
import xml.etree.ElementTree as xml
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal, ogr

from support.build import FREDNET, run
from support.results import (
    AWKWARD,
    UTM_SCALE,
    areas,
    class_raster,
    column,
    features,
    place,
    refusal,
    rows,
    style_of,
)

NAMES = {0: "Water", 1: "Old forest", 2: "crops", 254: "uncertain"}


def drawn(name, *flags):
    run(FREDNET, "sample", name, "points.gpkg", "--overwrite", *flags)
    back = gdal.InvGeoTransform(gdal.Open(name).GetGeoTransform())
    points = rows("points.gpkg")
    for point in points:
        x, y = gdal.ApplyGeoTransform(back, *point.pop("geometry").GetPoint_2D())
        assert (x % 1, y % 1) == pytest.approx((0.5, 0.5), abs=1e-4)
        point["pixel"] = (int(y), int(x))
    return points


def label(labels):
    file = ogr.Open("points.gpkg", update=True)
    layer = file.GetLayer(0)
    layer.StartTransaction()
    for feature, text in zip(list(layer), labels, strict=False):
        feature["reference"] = str(text)
        layer.SetFeature(feature)
    layer.CommitTransaction()


def stripes(values=(0, 1)):
    """Ten columns for each value, of one hectare in all."""
    pixels = np.array([values], "u1").repeat(10, 0).repeat(10, 1)
    return class_raster("map.tif", pixels, NAMES, size=10 * UTM_SCALE, nodata=255)


def points_in(labels, path="points.gpkg", **options):
    """`labels` has a list for each stripe."""
    shapes = [
        f"POINT({place(10 * k + 5.5, i + 0.5, 10 * UTM_SCALE)})"
        for k, own in enumerate(labels)
        for i in range(len(own))
    ]
    return features(path, shapes, {"reference": [text for own in labels for text in own]}, **options)


def test_the_sample_is_stratified_seeded_and_unlabelled():
    values = np.zeros((600, 400), "u1")
    values[:, 300:], values[:10, :10], values[599, :3], values[100:200, :50] = 1, 2, 254, 255
    class_raster("map.tif", values, NAMES | dict(enumerate(AWKWARD)), nodata=255)
    points = drawn("map.tif")
    assert Counter(point["map_value"] for point in points) == {0: 333, 1: 114, 2: 50, 254: 3}
    assert len({point["pixel"] for point in points}) == 500
    assert all(
        values[point["pixel"]] == point["map_value"] and point["reference"] is None for point in points
    )
    assert {point["map_class"] for point in points} == {*AWKWARD, "uncertain"}
    assert {point["map_value"] for point in points[:60]} >= {0, 1, 2}, "the order is not random"
    choices = xml.fromstring(style_of("points.gpkg")).findall(".//Option[@name='map']/Option/Option")
    assert [(entry.get("name"), entry.get("value")) for entry in choices[1:]] == list(
        zip(AWKWARD, "012", strict=True)
    )

    gdal.Translate("strips.tif", "map.tif", outputType=gdal.GDT_Int32)
    assert drawn("strips.tif") == points
    assert drawn("map.tif", "--seed", 2) != points
    assert Counter(
        point["map_value"] for point in drawn("map.tif", "--points", 40, "--min-per-class", 12)
    ) == {0: 13, 1: 12, 2: 12, 254: 3}


def test_a_pixels_chance_follows_its_area():
    """From the equator to the pole, half of the ground lies below 30°."""
    class_raster("map.tif", np.ones((900, 4200), "u1"), system=4326, transform=(0, 0.01, 0, 90, 0, -0.1))
    y, x = np.array([point["pixel"] for point in drawn("map.tif", "--points", 4000)]).T
    for shares in (np.sin(np.radians(90 - 0.1 * (y + 0.5))), (x + 0.5) / 4200):
        # Kolmogorov and Smirnov's distance, which chance passes once in a thousand.
        assert np.abs(np.sort(shares) - np.linspace(0, 1, 4000)).max() < 1.95 / np.sqrt(4000)


def test_the_worked_case():
    """Olofsson et al. 2014, section 5."""
    matrix = [[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]]
    heights = [100, 75, 1600, 3225]
    values = np.arange(1, 5, dtype="u1").repeat(heights)[:, None].repeat(2000, 1)
    class_raster("map.tif", values, transform=(0, 30, 0, 2e6, 0, -30), system=5070)
    tops = np.cumsum([0, *heights[:-1]])
    shapes = [
        f"POINT({30 * i + 15} {2e6 - 30 * top - 15})"
        for top, row in zip(tops, matrix, strict=True)
        for i in range(sum(row))
    ]
    labels = [k + 1 for row in matrix for k, count in enumerate(row) for _ in range(count)]
    report = areas(
        "map.tif", "--reference", features("points.gpkg", shapes, {"reference": labels}, 5070, 5070)
    )

    def figures(key, digits=None):
        return [round(value, digits) for value in column(report, key).values()]

    assert figures("hectares") == [18_000, 13_500, 288_000, 580_500]
    assert figures("adjusted_hectares") == [21_158, 11_686, 285_770, 581_386]
    assert figures("adjusted_hectares_ci95") == [6_158, 3_756, 15_510, 16_282]
    assert figures("users_accuracy", 2) == [0.88, 0.73, 0.93, 0.96]
    assert figures("users_accuracy_ci95", 2) == [0.07, 0.10, 0.04, 0.02]
    assert figures("producers_accuracy", 2) == [0.75, 0.85, 0.93, 0.96]
    assert figures("producers_accuracy_ci95", 2) == [0.21, 0.25, 0.03, 0.02]
    assert (round(report["overall_accuracy"], 3), round(report["overall_accuracy_ci95"], 3)) == (0.947, 0.018)
    assert report["matrix"] == matrix


def test_the_intervals_hold_the_truth_where_pixels_are_unequal():
    """The map misses all of class 2 north of 60°: a third of the pixels, and 13% of the ground."""
    truth = np.ones((900, 100), "u1")
    truth[:300], truth[:, :10] = 2, 2
    mapped = np.where(np.arange(100) < 10, 2, 1).astype("u1")[None].repeat(900, 0)
    place = {"system": 4326, "transform": (0, 0.1, 0, 90, 0, -0.1)}
    true = column(areas(class_raster("truth.tif", truth, **place)), "hectares")[2]
    label(
        truth[point["pixel"]]
        for point in drawn(class_raster("map.tif", mapped, **place), "--points", 2000)[:1500]
    )
    report = areas("map.tif", "--reference", "points.gpkg")
    margin = column(report, "adjusted_hectares_ci95")[2]
    assert abs(column(report, "adjusted_hectares")[2] - true) < margin < 0.1 * true
    assert report["unlabelled_points"] == 500


def test_labels_as_people_type_them():
    clean = areas(stripes(), "--reference", points_in([[0, 0, 0, 1], [1, 1, 2]]))
    assert column(clean, "adjusted_hectares") == pytest.approx(
        {0: 0.75, 1: 0.25 + 2 / 3, 2: 1 / 3, 254: 0}, abs=1e-5
    )
    assert (column(clean, "producers_accuracy")[2], column(clean, "users_accuracy")[2]) == (0, None)
    typed = [["water", " WATER\n", "0", "1.0"], ["old forest ", "01", "Crops"]]
    for index, (labels, options) in enumerate(
        [
            (typed, {"system": 4326}),
            (typed, {"driver": "ESRI Shapefile", "system": 3035}),
            ([[0.0, 0, 0, 1], [1, 1, 2]], {}),
        ]
    ):
        name = f"{index}.{'shp' if 'driver' in options else 'gpkg'}"
        assert areas("map.tif", "--reference", points_in(labels, name, **options)) == clean


def test_points_that_say_nothing_are_left_out_and_counted():
    labels = [["0", None, "0", " ", "uncertain"], ["1", "0"], ["1"], ["1"]]
    result = run(FREDNET, "areas", stripes((0, 1, 255)), "--reference", points_in(labels), "--json")
    report = json.loads(result.stdout)
    assert (report["unlabelled_points"], report["points_off_map"]) == (3, 2)
    assert "without a label are left out: 3" in result.stderr and "nodata are left out: 2" in result.stderr
    assert column(report, "adjusted_hectares")[0] == pytest.approx(1.5)


def test_uncertain_ground_goes_to_the_classes_that_it_turns_out_to_be():
    arguments = (stripes((0, 254)), "--reference", points_in([[0, 0], [0, 1, 1, 1]]))
    report = areas(*arguments)
    assert column(report, "adjusted_hectares") == pytest.approx({0: 1.25, 1: 0.75, 2: 0, 254: 0})
    assert (report["overall_accuracy"], column(report, "users_accuracy")[254]) == (0.5, None)
    assert "Overall accuracy: 50.0% ± 0.0%, from 6 points" in run(FREDNET, "areas", *arguments).stdout
    lines = run(FREDNET, "areas", *arguments, "--csv").stdout.splitlines()
    assert lines[1] == "0,Water,100,1.000000,0.500000,2,1.250000,0.490000,1.000000,0.000000,0.800000,0.313600"


def test_one_point_in_a_stratum_widens_the_intervals_and_none_is_refused():
    result = run(FREDNET, "areas", stripes(), "--reference", points_in([[0, 0], [1]]), "--json")
    assert column(json.loads(result.stdout), "adjusted_hectares_ci95")[0] == pytest.approx(1.96 * 0.5)
    assert "only one labelled point lies where the map has 'Old forest'" in result.stderr
    assert "'Old forest'" in refusal("areas", "map.tif", "--reference", points_in([[0, 0]], "few.gpkg"))


@pytest.mark.parametrize(
    ("labels", "flags", "cause"),
    [
        (["0", "watter"], [], "point 2: its label 'watter'"),
        (["0", "7"], [], "its label '7'"),
        ([0, 255], [], "its label '255'"),
        (["", None], [], "no point has a label"),
        ([0, 0], ["--reference-field", "truth"], 'the field "truth"'),
    ],
)
def test_bad_labels_are_refused(labels, flags, cause):
    assert cause in refusal("areas", stripes(), "--reference", points_in([labels]), *flags)


def test_a_table_of_coordinates_is_told_from_a_missing_field():
    Path("points.csv").write_text("X,Y,reference\n1,2,0\n")
    assert "table without geometry" in refusal("areas", stripes(), "--reference", "points.csv")


def test_a_label_that_is_one_classs_name_and_anothers_value_is_refused():
    class_raster("map.tif", np.zeros((10, 10), "u1"), {0: "1", 1: "2"}, size=10)
    assert "may mean" in refusal("areas", "map.tif", "--reference", points_in([["1", "1"]]))
    assert (
        column(areas("map.tif", "--reference", points_in([[1, 1]], "numbers.gpkg")), "producers_accuracy")[1]
        == 0
    )


def test_a_sample_of_another_map_is_refused():
    label(point["map_value"] for point in drawn(stripes()))
    assert areas("map.tif", "--reference", "points.gpkg")["overall_accuracy"] == 1
    assert "another map's" in refusal("areas", stripes((1, 0)), "--reference", "points.gpkg")


def test_a_descriptor_gives_the_sample_of_its_map(clean, model):
    for name in ("map.tif", "map.frednet"):
        run(FREDNET, "map", clean, name, "--model", model.path)
    assert drawn("map.frednet") == drawn("map.tif")


def test_labels_and_maps_are_never_overwritten_by_mistake():
    stripes()
    gdal.Translate("map.gpkg", "map.tif")
    gdal.BuildVRT("mosaic.vrt", ["map.gpkg"])
    class_raster("empty.tif", np.zeros((5, 5), "u1"), nodata=0)
    drawn("map.tif")
    before = {name: Path(name).read_bytes() for name in os.listdir()}
    assert "--overwrite" in refusal("sample", "map.tif", "points.gpkg")
    assert "is an input" in refusal("sample", "map.gpkg", "map.gpkg", "--overwrite")
    assert "is an input" in refusal("sample", "mosaic.vrt", "map.gpkg", "--overwrite")
    assert ".gpkg" in refusal("sample", "map.tif", "points.shp")
    assert "only nodata" in refusal("sample", "empty.tif", "new.gpkg")
    assert "need 4 points" in refusal("sample", "map.tif", "new.gpkg", "--points", 3)
    assert "whole number" in refusal("sample", "map.tif", "new.gpkg", "--seed", "x")
    assert {name: Path(name).read_bytes() for name in os.listdir()} == before
