"""frednet areas, for a whole map and for zones"""

import csv
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal, ogr, osr

from support.build import FREDNET, run
from support.rasters import UTM, crs, in_memory, save, tiles_computed, write
from support.results import (
    AWKWARD,
    SYSTEMS,
    UTM_SCALE,
    areas,
    box,
    class_raster,
    column,
    counts,
    equal_area,
    features,
    place,
    refusal,
)

PIXEL = (0.4 / UTM_SCALE) ** 2 / 1e4  # hectares
AUTHALIC_EARTH = 510_065_621.724e2  # hectares of WGS 84


def blocks(height, width, values, seed=0):
    cells = np.random.default_rng(seed).choice(values, (height // 3 + 1, width // 7 + 1))
    return cells.repeat(3, 0).repeat(7, 1)[:height, :width]


def table(*arguments):
    return list(csv.DictReader(run(FREDNET, "areas", *arguments, "--csv").stdout.splitlines()))


def test_one_piece_of_ground_has_one_area_in_every_system():
    """A disc of 500 m in New York, where all four systems hold."""
    local = crs("+proj=laea +lon_0=-73.95 +lat_0=40.7 +ellps=WGS84")
    disc = ogr.CreateGeometryFromWkt("POINT(0 0)").Buffer(500, 90)
    for system in (32618, 4326, 3857, 2263):
        moved = disc.Clone()
        moved.Transform(osr.CoordinateTransformation(local, crs(system)))
        drawn = features(f"{system}.gpkg", [moved.ExportToWkt()], system=system, drawn_in=system)
        gdal.Rasterize("map.tif", drawn, burnValues=[1], width=701, height=699, outputType=gdal.GDT_Byte)
        assert column(areas("map.tif"), "hectares")[1] == pytest.approx(disc.Area() / 1e4, rel=2e-4)
        os.remove("map.tif")


@pytest.mark.parametrize(
    ("system", "transform"),
    [
        *SYSTEMS,
        (3857, (1e6, 5000, 0, 9e6, 0, -5000)),
        (UTM, (700_000, 1600, 1200, 4_800_000, 1200, -1600)),
        (3031, (-50_000, 1000, 0, 40_000, 0, -1000)),  # around the pole
        (32660, (800_000, 1000, 0, 100_000, 0, -1000)),  # across the antimeridian
    ],
)
def test_each_class_has_the_area_of_its_own_place(system, transform):
    class_raster(
        "map.tif",
        np.arange(4, dtype="u1").reshape(2, 2).repeat(50, 0).repeat(60, 1),
        system=system,
        transform=transform,
    )
    for value, hectares in column(areas("map.tif"), "hectares").items():
        corners = [(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]
        places = [
            gdal.ApplyGeoTransform(transform, 60 * (value % 2 + x), 50 * (value // 2 + y)) for x, y in corners
        ]
        shape = ogr.CreateGeometryFromWkt(f"POLYGON(({','.join(f'{x} {y}' for x, y in places)}))")
        assert hectares == pytest.approx(equal_area(shape, system) / 1e4, rel=5e-5)


def test_a_map_of_the_world_has_the_earths_area():
    class_raster("map.tif", np.ones((360, 720), "u1"), system=4326, transform=(-180, 0.5, 0, 90, 0, -0.5))
    assert areas("map.tif")["mapped_hectares"] == pytest.approx(AUTHALIC_EARTH, rel=1e-4)
    gdal.Warp(
        "oval.tif",
        "map.tif",
        dstSRS="+proj=moll +R=6371007",
        outputBounds=(-18.1e6, -9.1e6, 18.1e6, 9.1e6),
        xRes=1e5,
        yRes=1e5,
        dstNodata=0,
    )
    report = areas("oval.tif")
    assert report["mapped_hectares"] == pytest.approx(column(report, "pixels")[1] * 1e6, rel=1e-3)


@pytest.mark.parametrize(
    ("kind", "values", "nodata"),
    [
        ("u1", [0, 3, 255], None),
        ("u1", [0, 3, 255], 255),
        ("u2", [0, 256, 22531, 65535], 65535),
        ("i2", [-1, 32, 64, -9999], -9999),
        ("i4", [110101, 110102, 0], 0),
        ("f4", [0, 2, -3.4028234663852886e38], -3.4028234663852886e38),
    ],
)
def test_any_raster_of_whole_numbers_is_counted(kind, values, nodata):
    pixels = blocks(520, 4200 if kind == "u2" else 90, values).astype(kind)
    report = areas(class_raster("map.tif", pixels, nodata=nodata))
    expected = counts(pixels, nodata)
    assert column(report, "pixels") == expected
    assert column(report, "hectares") == pytest.approx(
        {value: count * PIXEL for value, count in expected.items()}, rel=1e-5
    )
    assert sum(column(report, "share").values()) == pytest.approx(1, abs=1e-5)
    assert report["nodata_hectares"] == pytest.approx((pixels == nodata).sum() * PIXEL, rel=1e-5)
    assert column(report, "name") == {value: str(value) for value in expected}


def test_threads_do_not_change_the_sums_or_hide_an_error():
    values = blocks(3000, 200, (0, 1, 2, 255))[None].astype(np.uint8)
    write("strips.tif", values, options=(), nodata=255), write("tiles.tif", values, nodata=255)
    Path("cut.tif").write_bytes(Path("tiles.tif").read_bytes()[:400_000])
    strips, tiles, cut = (
        run(FREDNET, "areas", f"{name}.tif", "--csv", env={"GDAL_NUM_THREADS": "3"}, check=name != "cut")
        for name in ("strips", "tiles", "cut")
    )
    assert tiles.stdout == strips.stdout and f",{(values == 2).sum()}," in tiles.stdout
    assert (cut.returncode, cut.stdout) == (1, "") and "cannot read cut.tif" in cut.stderr


def test_masks_alpha_and_nan_are_nodata():
    pixels = blocks(30, 40, [0, 1, 2]).astype("u1")
    mask = np.full_like(pixels, 255)
    mask[:, :13] = 0
    raster = in_memory(pixels[None])
    raster.CreateMaskBand(gdal.GMF_PER_DATASET)
    raster.GetRasterBand(1).GetMaskBand().WriteArray(mask)
    for name in (
        save("masked.tif", raster),
        write("alpha.tif", np.stack([pixels, mask]), tags=["Gray", "Alpha"], options=["ALPHA=YES"]),
        class_raster("nan.tif", np.where(mask, pixels, np.nan)),
    ):
        assert column(areas(name), "pixels") == counts(pixels[:, 13:])


def test_a_map_its_mosaic_and_its_descriptor_agree(clean, model):
    legend = [{"value": i, "name": name} for i, name in enumerate([*AWKWARD, "d", "e"])]
    named = model.changed("named.safetensors", classes=legend)
    for name in ("map.tif", "map.frednet", "map.vrt"):
        run(FREDNET, "map", clean, name, "--model", named.path, "--min-confidence", "0.4")
    report = areas("map.tif")
    assert column(report, "name") == {entry["value"]: entry["name"] for entry in legend} | {254: "uncertain"}
    assert {value: n for value, n in column(report, "pixels").items() if n} == counts(
        gdal.Open("map.tif").ReadAsArray()
    )
    assert column(report, "pixels")[254] > 0
    gdal.Translate("west.tif", "map.tif", srcWin=(0, 0, 200, 300))
    gdal.Translate("east.tif", "map.tif", srcWin=(200, 0, 190, 300))
    mosaic = gdal.BuildVRT("mosaic.vrt", ["west.tif", "east.tif"])
    mosaic.GetRasterBand(1).SetCategoryNames([column(report, "name").get(value, "") for value in range(255)])
    del mosaic
    assert areas("map.frednet") == areas("map.vrt") == areas("mosaic.vrt") == report
    os.remove("east.tif")
    assert "east.tif" in refusal("areas", "mosaic.vrt")


def test_the_table_and_the_csv():
    pixels = np.array([[0, 0, 1, 255]], "u1").repeat(250, 0).repeat(250, 1)
    class_raster("map.tif", pixels, dict(enumerate(AWKWARD)), nodata=255)
    assert [list(row.values()) for row in table("map.tif")] == [
        ["0", '<b>&"', "125000", "2.001601", "0.666667"],
        ["1", "'=1+1", "62500", "1.000800", "0.333333"],
        ["2", "forêt, 100%s", "0", "0.000000", "0.000000"],
        ["", "nodata", "62500", "1.000800", ""],
    ]
    assert run(FREDNET, "areas", "map.tif").stdout.splitlines() == [
        "  Value  Class              Hectares   Share",
        '      0  <b>&"                2.0016   66.7%',
        "      1  =1+1                 1.0008   33.3%",
        "      2  forêt, 100%s         0.0000    0.0%",
        "      -  all mapped           3.0024  100.0%",
        "      -  nodata               1.0008       -",
    ]
    with open("/dev/full", "w") as full:
        assert (
            subprocess.run(
                [FREDNET, "areas", "map.tif"], stdout=full, stderr=subprocess.DEVNULL, check=False
            ).returncode
            == 1
        )


def test_a_class_file_names_the_values():
    class_raster("map.tif", np.array([[1, 2, 3]], "u1"), {1: "old", 2: "kept"})
    Path("classes.csv").write_text("value,name\n1,new\n4,absent\n")
    assert column(areas("map.tif", "--classes", "classes.csv"), "name") == {
        1: "new",
        2: "kept",
        3: "3",
        4: "absent",
    }


def test_without_georeferencing_there_are_shares_but_no_hectares():
    report = areas(class_raster("map.tif", np.array([[1, 1, 1, 2]], "u1"), size=None, system=None))
    assert (column(report, "share"), column(report, "hectares")) == ({1: 0.75, 2: 0.25}, {1: None, 2: None})


def test_what_is_no_class_map_is_refused(clean):
    assert "has 3 bands" in refusal("areas", clean)
    assert "0.5" in refusal("areas", class_raster("shares.tif", np.array([[1, 0.5]], "f4")))
    assert "more than 4096" in refusal(
        "areas", class_raster("heights.tif", np.arange(5000, dtype="u2")[None])
    )
    class_raster("cut.tif", blocks(600, 600, [1, 2]).astype("u1"))
    os.truncate("cut.tif", os.path.getsize("cut.tif") // 2)
    assert "cut.tif" in refusal("areas", "cut.tif")


@pytest.mark.parametrize(
    ("driver", "name", "system"),
    [("GPKG", "z.gpkg", UTM), ("GeoJSON", "z.geojson", 4326), ("ESRI Shapefile", "z.shp", 3035)],
)
def test_zones_may_overlap_have_holes_and_leave_the_map(driver, name, system):
    pixels = blocks(600, 4200, [0, 1, 2, 255]).astype("u1")
    class_raster("map.tif", pixels, dict(enumerate(AWKWARD)), nodata=255)
    ring = pixels[10:590, 4000:4150].copy()
    ring[90:510, 50:110] = 255
    zones = {
        "=ring": (f"POLYGON({box(4000, 10, 4150, 590)},{box(4050, 100, 4110, 520)})", ring, "all"),
        "overlap": (f"POLYGON({box(3990, 0, 4060, 120)})", pixels[:120, 3990:4060], "all"),
        "two": (
            f"MULTIPOLYGON(({box(0, 0, 20, 30)}),({box(50, 0, 70, 30)}))",
            pixels[:30, np.r_[:20, 50:70]],
            "all",
        ),
        "edge": (f"POLYGON({box(-5000, 550, 100, 700)})", pixels[550:, :100], "part"),
        "far": (f"POLYGON({box(90_000, 0, 90_100, 100)})", pixels[:0], "none"),
    }
    features(
        name,
        [zone[0] for zone in zones.values()],
        {"name": ["x"] * 5, "parcel": list(zones)},
        system,
        driver=driver,
    )
    found = areas("map.tif", "--zones", name, "--zone-field", "parcel")["zones"]
    assert [zone["zone"] for zone in found] == list(zones)
    for zone, (_, inside, on_map) in zip(found, zones.values(), strict=True):
        assert (column(zone, "pixels"), zone["zone_on_map"]) == (counts(inside, 255), on_map)
        assert zone["mapped_hectares"] == pytest.approx((inside != 255).sum() * PIXEL, rel=1e-4)
    assert found[1]["nodata_hectares"] == pytest.approx((zones["overlap"][1] == 255).sum() * PIXEL, rel=1e-4)
    lines = table("map.tif", "--zones", name, "--zone-field", "parcel")
    assert [row["zone"] for row in lines if row["name"] == "nodata"] == [
        "'=ring",
        "overlap",
        "two",
        "edge",
        "far",
    ]
    result = run(FREDNET, "areas", "map.tif", "--zones", name)
    assert "Zone x (reaches beyond the map)" in result.stdout
    assert "1 of 5 zones reach beyond" in result.stderr and "1 of 5 zones hold no pixel" in result.stderr


def test_a_detailed_zone_has_the_pixels_that_gdal_burns():
    class_raster("map.tif", np.ones((1100, 4300), "u1"))
    turn = np.linspace(0, 2 * np.pi, 3001)[np.r_[:3000, 0]]
    reach = np.random.default_rng(0).uniform(0.6, 1, 3000)[np.r_[:3000, 0]]
    star = ",".join(map(place, 3900 + 600 * reach * np.cos(turn), 600 + 600 * reach * np.sin(turn)))
    features("z.gpkg", [f"POLYGON(({star}),{box(3800, 400, 4150, 700)})"])
    [zone] = areas("map.tif", "--zones", "z.gpkg")["zones"]
    canvas = in_memory(np.zeros((1, 1100, 4300), "u1"))
    gdal.Rasterize(canvas, "z.gpkg", burnValues=[1])
    assert column(zone, "pixels") == {1: canvas.ReadAsArray().sum()}


def test_zones_that_share_borders_share_no_pixel():
    """The borders run through pixel centres."""
    class_raster("map.tif", np.ones((40, 40), "u1"), size=1)
    cuts = [(0, 10.5), (10.5, 25.5), (25.5, 40)]
    features(
        "z.gpkg",
        [f"POLYGON({box(left, top, right, bottom, 1)})" for left, right in cuts for top, bottom in cuts],
    )
    assert sum(column(zone, "pixels")[1] for zone in areas("map.tif", "--zones", "z.gpkg")["zones"]) == 1600


def test_a_descriptor_is_computed_only_in_the_zones(clean, model, clean_map):
    run(FREDNET, "map", clean, "map.frednet", "--model", model.path)
    zones = ("--zones", features("z.gpkg", [f"POLYGON({box(10, 10, 80, 80)})"]))
    assert tiles_computed(FREDNET, "areas", "map.frednet", *zones) == 1
    [zone] = areas("map.frednet", *zones)["zones"]
    assert (zone["zone"], column(zone, "pixels")) == ("1", counts(clean_map[10:80, 10:80]))


def test_bad_zones_are_refused():
    class_raster("map.tif", np.ones((9, 9), "u1"))
    far = features("far.gpkg", [f"POLYGON({box(900, 0, 910, 10)})"])
    assert "lie outside" in refusal("areas", "map.tif", "--zones", far)
    assert 'no field "owner"' in refusal("areas", "map.tif", "--zones", far, "--zone-field", "owner")
    assert "whole map" in refusal("areas", "map.tif", "--zones", far, "--reference", far)
