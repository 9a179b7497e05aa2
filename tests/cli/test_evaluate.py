"""frednet evaluate"""

import json
from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal, ogr

from support import rasters, scoring
from support.build import FREDNET, run
from support.rasters import ORIGIN, UTM, crs

NAMES = {1: "building", 2: "road", 3: "clutter"}
COLORS = {1: (0, 0, 255), 2: (255, 255, 255), 3: (255, 0, 0)}


def blocks(height, width, values=(1, 2, 3), side=10, seed=0):
    coarse = np.random.default_rng(seed).choice(values, (height // side + 1, width // side + 1))
    return coarse.repeat(side, 0).repeat(side, 1)[:height, :width].astype(np.uint8)


def spoilt(truth, values=(1, 2, 3), seed=0):
    """Shifted, with wrong areas and lone wrong pixels."""
    random, result = np.random.default_rng(seed), np.roll(truth, (2, -3), (0, 1))
    wrong = (blocks(*truth.shape, range(6), 17, seed) == 0) | (random.random(truth.shape) < 0.01)
    return np.where(wrong, blocks(*truth.shape, values, 7, seed + 1), result)


def write(path, values, names=None, colors=None, driver="GTiff", **properties):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    raster = rasters.in_memory(values.reshape(-1, *values.shape[-2:]), **properties)
    if names:
        raster.GetRasterBand(1).SetCategoryNames([names.get(value, "") for value in range(max(names) + 1)])
    if colors:
        table = gdal.ColorTable()
        for value, color in colors.items():
            table.SetColorEntry(value, color)
        raster.GetRasterBand(1).SetColorTable(table)
    return rasters.save(path, raster, driver, ())


def write_boxes(path, boxes, system=UTM):
    """Each is (label, left, top, right, bottom), in pixels."""
    file = ogr.GetDriverByName("GPKG").CreateDataSource(path)
    layer = file.CreateLayer("boxes", crs(system), ogr.wkbPolygon)
    layer.CreateField(ogr.FieldDefn("cover", ogr.OFTString))
    for label, left, top, right, bottom in boxes:
        corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
        ring = ",".join(f"{ORIGIN[0] + 0.4 * x} {ORIGIN[1] - 0.4 * y}" for x, y in corners)
        polygon = ogr.CreateGeometryFromWkt(f"POLYGON(({ring}))", crs(UTM))
        polygon.TransformTo(crs(system))
        feature = ogr.Feature(layer.GetLayerDefn())
        feature.SetGeometry(polygon)
        feature["cover"] = label
        layer.CreateFeature(feature)
    return path


def class_file(*rows):
    Path("classes.csv").write_text("\n".join(["value,name,color,labels", *rows]))
    return "--classes", "classes.csv"


def evaluate(*arguments):
    return json.loads(run(FREDNET, "evaluate", *arguments, "--json").stdout)


def refusal(*arguments):
    result = run(FREDNET, "evaluate", *arguments, check=False)
    assert result.returncode == 1 and not result.stdout
    return result.stderr


def assert_confusion(result, *pairs):
    """Pairs of reference and map, as values; the reference is -1 where nothing is scored."""
    values = [entry["value"] for entry in result["classes"]]
    expected = np.zeros((len(values), len(values) + 1), int)
    for reference, predicted in pairs:
        for row, value in enumerate(values):
            mapped = predicted[reference == value]
            expected[row] += [
                *((mapped == other).sum() for other in values),
                (~np.isin(mapped, values)).sum(),
            ]
    assert result["confusion"] == expected.tolist()
    assert result["pixels"] == sum((reference >= 0).sum() for reference, _ in pairs)
    return expected


@pytest.fixture
def truth():
    return blocks(90, 120)


@pytest.fixture
def guess(truth):
    values = spoilt(truth)
    write("map.tif", values, NAMES, COLORS)
    return values


@pytest.mark.parametrize(
    ("height", "width", "tolerance", "erosion"),
    [
        (531, 45, 3, 3),
        (23, 2101, 2, 5),
        (263, 521, 1, 0),
        (70, 90, 9, 1),
        (60, 50, 20, 0),
        (41, 37, 0, 2),
        (1, 150, 3, 0),
    ],
)
def test_every_measure_follows_its_definition(height, width, tolerance, erosion):
    truth = blocks(height, width, (0, 1, 2, 7, 99), side=13, seed=width)
    guess = spoilt(np.where(truth == 99, 1, truth), (0, 1, 2, 7, 254, 255), seed=height)
    write("map.tif", guess, nodata=255), write("reference.tif", truth, nodata=99)
    result = evaluate("map.tif", "reference.tif", "--tolerance", tolerance, "--erode", erosion)

    scored = (truth != 99) & (guess != 255)
    reference, predicted = (np.where(scored, array.astype(np.int16), -1) for array in (truth, guess))
    kept = np.where(scoring.near_another_class(reference, erosion), -1, reference)
    matrix = assert_confusion(result, (kept, predicted))
    each, overall = scoring.matrix_scores(np.pad(matrix, [(0, 1), (0, 0)]))
    assert {name: result[name] for name in overall} == pytest.approx(overall)
    for name, scores in each.items():
        np.testing.assert_allclose(np.array([entry[name] for entry in result["classes"]], float), scores[:-1])
    edges = [
        scoring.boundary_f1(reference, predicted, entry["value"], tolerance) for entry in result["classes"]
    ]
    assert [entry["boundary_f1"] for entry in result["classes"]] == pytest.approx(edges)
    covered = [f1 for f1, pixels in zip(edges, matrix.sum(1), strict=True) if pixels and f1 is not None]
    assert result["boundary_f1"] == pytest.approx(np.mean(covered))
    ratios = scoring.high_frequency_ratios(reference, predicted, tolerance)
    assert result["high_frequency_error_ratio"] == pytest.approx(ratios)
    assert result["unmapped_pixels"] == ((truth != 99) & (guess == 255)).sum()


def test_figures_that_are_known_without_computing():
    truth = np.ones((40, 40), np.uint8)
    truth[:, 20:] = 2
    guess = np.roll(truth, 2, 1)
    guess[:, :2] = 1
    write("map.tif", guess), write("reference.tif", truth)
    assert evaluate("map.tif", "reference.tif", "--tolerance", 2)["boundary_f1"] == 1
    result = evaluate("map.tif", "reference.tif", "--tolerance", 1, "--erode", 2)
    assert (result["boundary_f1"], result["miou"], result["high_frequency_error_ratio"]["all"]) == (0, 1, 0)
    guess[5, 5] = 2
    write("map.tif", guess)
    ratios = evaluate("map.tif", "reference.tif")["high_frequency_error_ratio"]
    assert (ratios["near_boundaries"], ratios["away_from_boundaries"]) == (0, 0.75)


def test_a_reference_on_another_grid_is_aligned_by_position(truth, guess):
    wider = np.pad(truth, [(0, 0), (100, 0)], constant_values=3)
    write("wider.tif", wider, transform=(ORIGIN[0] - 40, 0.4, 0, ORIGIN[1], 0, -0.4))
    write("finer.tif", truth.repeat(3, 0).repeat(3, 1), size=0.4 / 3)
    write("coarser.tif", truth[::10, ::10], size=4)
    write("local.tif", truth, system='LOCAL_CS["RGF93 / Lambert-93",UNIT["metre",1]]')
    write("bare.png", truth, driver="PNG", size=None, system=None)
    gdal.Warp("degrees.tif", "finer.tif", dstSRS="EPSG:4326", dstNodata=0)
    for name in ("wider.tif", "finer.tif", "coarser.tif", "local.tif", "bare.png", "degrees.tif"):
        assert_confusion(evaluate("map.tif", name), (truth, guess))


@pytest.mark.parametrize("flags", [(), ("--background", "road")])
def test_threads_do_not_change_the_scores_and_nor_does_the_type_of_the_labels(flags):
    """Sheets that overlap, one of them upside down and coarser, with nodata and an unlisted label."""
    labels = blocks(530, 2110, (0, 1, 2, 3, 255), side=23)
    write("map.tif", spoilt(labels.clip(1, 3)))
    flipped = (ORIGIN[0] + 900, -0.6, 0, ORIGIN[1] - 220, 0, 0.6)
    for kind in ("uint8", "int16"):
        write(f"{kind}/a.tif", labels[:, :1500].astype(kind), nodata=0)
        write(f"{kind}/b.tif", labels[:400, :1300].astype(kind), nodata=2, transform=flipped)
    area = write_boxes("area.gpkg", [("", 3, 7, 2101, 527)])
    flags += ("--aoi", area, *class_file(*(f"{value},{name},," for value, name in NAMES.items())), "--json")
    first, *others = (
        json.loads(run(FREDNET, "evaluate", "map.tif", kind, *flags, env={"GDAL_NUM_THREADS": count}).stdout)
        for kind, count in (("int16", "1"), ("uint8", "1"), ("uint8", "3"))
    )
    assert "--background" in flags or [entry["label"] for entry in first["ignored_labels"]] == ["0", "255"]
    assert others == [first, first]


@pytest.mark.parametrize(
    ("values", "dtype"),
    [((0, 3), np.uint8), ((0, 255), np.uint8), ((2100, 22531), np.int32), ((1, 7), np.float32)],
)
def test_values_are_never_renumbered(values, dtype):
    truth, guess = (np.array(values, dtype)[blocks(40, 50, (0, 1), seed=seed)] for seed in (1, 2))
    result = evaluate(write("map.tif", guess), write("reference.tif", truth))
    assert [entry["value"] for entry in result["classes"]] == list(values)
    assert_confusion(result, (truth, guess))


def test_a_class_file_merges_labels_and_leaves_others_unscored():
    labels, guess = blocks(600, 30, (10, 11, 20, 30)), blocks(600, 30, (1, 2), 7)
    arguments = write("map.tif", guess), write("reference.tif", labels), *class_file("1,a,,10 11", "2,b,,20")
    result = evaluate(*arguments)
    assert_confusion(result, (np.select([labels < 20, labels == 20], [1, 2], -1), guess))
    assert result["ignored_labels"] == [{"label": "30", "pixels": (labels == 30).sum()}]
    assert f" {(labels == 30).sum()} pixels of 30" in run(FREDNET, "evaluate", *arguments).stdout


def test_colour_masks_of_both_kinds(truth):
    colors, plain = COLORS | {0: (155, 155, 155)}, {"driver": "PNG", "size": None, "system": None}
    truth[:20] = 0
    guess = spoilt(truth.clip(1))
    for name in "ab":
        write(f"maps/{name}.tif", guess, NAMES, COLORS, size=None, system=None)
    write("masks/a.png", np.array([colors[i] for i in range(4)], np.uint8)[truth].transpose(2, 0, 1), **plain)
    write("masks/b.png", 3 - truth, colors={3 - value: color for value, color in colors.items()}, **plain)
    rows = [f"{value},{name},,#{bytes(COLORS[value]).hex()}" for value, name in NAMES.items()]
    result = evaluate("maps", "masks", *class_file(*rows))
    assert_confusion(result, *[(np.where(truth, truth.astype(int), -1), guess)] * 2)
    assert result["ignored_labels"] == [{"label": "#9b9b9b", "pixels": 2 * 20 * 120}]

    by_legend = run(FREDNET, "evaluate", "maps", "masks", "--json")
    assert "#9b9b9b, which the map has no class for" in by_legend.stderr
    assert_confusion(json.loads(by_legend.stdout), *[(np.where(truth, truth, 4), guess)] * 2)


def test_sparse_polygons_with_words_in_another_system(guess):
    write_boxes("survey.gpkg", [("Road", 5, 5, 40, 30), ("building ", 60, 50, 130, 70)], system=4326)
    reference = np.full(guess.shape, -1)
    reference[5:30, 5:40], reference[50:70, 60:] = 2, 1
    result = evaluate("map.tif", "survey.gpkg", "--label-field", "cover")
    assert_confusion(result, (reference, guess))
    assert result["means_cover"] == ["building", "road"] and len(result["classes"]) == 3
    assert result["boundary_f1"] is None, "the polygons do not touch"
    write("nameless.tif", guess)
    assert "--classes" in refusal("nameless.tif", "survey.gpkg", "--label-field", "cover")


def test_footprints_alone_need_a_background(guess):
    arguments = "map.tif", write_boxes("roofs.gpkg", [("building", 10, 10, 50, 40)]), "--label-field", "cover"
    assert "--background" in refusal(*arguments)
    reference = np.full(guess.shape, 3)
    reference[10:40, 10:50] = 1
    assert_confusion(evaluate(*arguments, "--background", "clutter"), (reference, guess))
    reference[:, 30:] = -1
    area = write_boxes("area.gpkg", [("", -5, -5, 30, 99)])
    assert_confusion(evaluate(*arguments, "--background", 3, "--aoi", area), (reference, guess))


def test_footprints_without_a_field_are_the_class_besides_the_background(guess):
    roofs = np.zeros(guess.shape, np.uint8)
    roofs[10:40, 10:50] = 1
    labels = write_boxes("roofs.gpkg", [("no. 7", 10, 10, 50, 40)])
    write("two.tif", roofs, {0: "other", 1: "building"})
    Path("two.csv").write_text("value,name\n1,building\n0,other\n")
    for flags in ((), ("--classes", "two.csv")):
        scores = evaluate("two.tif", labels, "--background", "other", *flags)
        assert (scores["oa"], sorted(scores["means_cover"])) == (1, ["building", "other"])
    Path("three.csv").write_text("value,name\n1,building\n2,road\n0,other\n")
    flags = ("two.tif", labels, "--background", "other", "--classes", "three.csv")
    assert "--label-field" in refusal(*flags)
    table = run(FREDNET, "evaluate", *flags, "--label-field", "cover").stdout
    assert "count as the background:\n          1200 pixels of no. 7" in table


def test_folders_share_one_matrix_and_name_what_is_missing():
    pairs = []
    for index in range(3):
        truth = blocks(40, 50, (1, 2) if index else (1,), seed=index)
        pairs.append((truth, spoilt(truth, seed=index)))
        place = {"transform": (ORIGIN[0] + 20 * index, 0.4, 0, ORIGIN[1], 0, -0.4)}
        write(f"maps/{index}.tif", pairs[-1][1], NAMES, **place), write(f"labels/{index}.tif", truth, **place)
    gdal.BuildVRT("maps/mosaic.vrt", [f"maps/{index}.tif" for index in range(3)]).FlushCache()
    gdal.Translate("all.tif", gdal.BuildVRT("", [f"labels/{index}.tif" for index in range(3)]))
    assert_confusion(evaluate("maps", "all.tif"), *pairs)
    assert_confusion(evaluate("maps/mosaic.vrt", "labels"), *pairs)

    write("maps/far.tif", pairs[0][1], transform=(0, 0.4, 0, 0, 0, -0.4))
    write("labels/lone.tif", pairs[0][0], transform=(900, 0.4, 0, 0, 0, -0.4))
    output = run(FREDNET, "evaluate", "maps", "labels", "--json")
    assert "maps/far.tif has no reference" in output.stderr and "labels/lone.tif has no map" in output.stderr
    result = json.loads(output.stdout)
    matrix = assert_confusion(result, *pairs)
    assert result["miou"] == pytest.approx(scoring.matrix_scores(matrix[:, :3])[1]["miou"])
    assert result["means_cover"] == ["building", "road"]
    assert {scene["name"]: scene["oa"] for scene in result["scenes"]} == pytest.approx(
        {f"{index}.tif": (truth == guess).mean() for index, (truth, guess) in enumerate(pairs)}
    )


def test_a_class_left_out_changes_only_the_means(truth, guess):
    write("reference.tif", truth)
    whole, less = (evaluate("map.tif", "reference.tif", *flags) for flags in ((), ("--leave-out", "Clutter")))
    assert (less["confusion"], less["oa"]) == (whole["confusion"], whole["oa"])
    assert less["with_left_out"] == {"miou": whole["miou"], "af": whole["af"]}
    for mean, name in (("miou", "iou"), ("af", "f1"), ("boundary_f1", "boundary_f1")):
        assert less[mean] == pytest.approx(np.mean([entry[name] for entry in whole["classes"][:2]]))
    assert evaluate("map.tif", "reference.tif", "--leave-out", "3, road")["means_cover"] == ["building"]
    table = run(FREDNET, "evaluate", "map.tif", "reference.tif", "--leave-out", 3).stdout
    assert "The means cover building, road." in table and "clutter (left out of the means)" in table
    assert f"{100 * less['miou']:.2f}  ({100 * whole['miou']:.2f} with nothing left out)" in table


def test_odd_names_stay_text(truth):
    names = {1: '<b>&"\\', 2: "=1+1 %s", 3: "forêt, claire"}
    arguments = write("map.tif", truth, names), write("reference.tif", truth), "--leave-out", names[3]
    result = evaluate(*arguments)
    assert [entry["name"] for entry in result["classes"]] == list(names.values())
    assert f"cover {names[1]}, {names[2]}." in run(FREDNET, "evaluate", *arguments).stdout


def test_a_map_that_is_computed_as_it_is_read(clean, clean_map, model):
    run(FREDNET, "map", clean, "map.frednet", "--model", model.path)
    reference = np.zeros_like(clean_map)
    reference[:50, :60] = blocks(50, 60)
    write("reference.tif", reference, nodata=0)
    assert_confusion(
        evaluate("map.frednet", "reference.tif"), (np.where(reference, reference.astype(int), -1), clean_map)
    )
    assert rasters.tiles_computed(FREDNET, "evaluate", "map.frednet", "reference.tif") == 1


def test_a_huge_sparse_pair(truth, guess):
    for name, values in (("huge map.tif", guess), ("huge reference.tif", truth)):
        options = ["TILED=YES", "SPARSE_OK=YES", "BLOCKXSIZE=1024", "BLOCKYSIZE=1024", "COMPRESS=DEFLATE"]
        raster = gdal.GetDriverByName("GTiff").Create(name, 100_000, 100_000, options=options)
        raster.SetGeoTransform((ORIGIN[0], 0.4, 0, ORIGIN[1], 0, -0.4))
        raster.GetRasterBand(1).SetNoDataValue(0)
        raster.GetRasterBand(1).WriteArray(values, 81_900, 51_150)
        raster = None
    small = evaluate("map.tif", write("reference.tif", truth))
    huge = evaluate("huge map.tif", "huge reference.tif")
    assert all(huge[key] == small[key] for key in ("confusion", "boundary_f1", "high_frequency_error_ratio"))


def test_refusals_name_the_cause(truth, guess, clean):
    write("reference.tif", truth)
    write("elsewhere.tif", truth, transform=(0, 0.4, 0, 0, 0, -0.4))
    write("empty.tif", 0 * truth, nodata=0)
    write("halves.tif", truth / np.float32(2))
    write("renumbered.tif", truth, {1: "road", 2: "building"})
    Path("cut.tif").write_bytes(Path("reference.tif").read_bytes()[:5000])
    for arguments, words in [
        (("nothing.tif", "reference.tif"), "nothing.tif"),
        (("map.tif", "nothing.tif"), "nothing.tif"),
        (("cut.tif", "reference.tif"), "cut.tif"),
        (("map.tif", "cut.tif"), "cut.tif"),
        ((clean, "reference.tif"), "3 bands"),
        (("halves.tif", "reference.tif"), "halves.tif"),
        (("map.tif", "elsewhere.tif"), "outside"),
        (("map.tif", "empty.tif"), "no label"),
        (("empty.tif", "reference.tif"), "nodata wherever"),
        (("map.tif", "renumbered.tif"), "'building' as the value 1"),
        (("map.tif", "reference.tif", *class_file("1,a,,8", "2,b,,9")), "none of the reference's labels"),
        (("map.tif", "reference.tif", "--erode", 64), "leaves no pixel"),
        (("map.tif", "reference.tif", "--erode", -1), "--erode must be"),
        (("map.tif", "reference.tif", "--tolerance", "2.5"), "--tolerance must be"),
        (("map.tif", "reference.tif", "--leave-out", "sky"), "building, road, clutter"),
        (("map.tif", "reference.tif", "--leave-out", "1,2,3"), "every class"),
    ]:
        assert words in refusal(*arguments)
