"""Maps against the oracle's, and the promise that a pixel depends on imagery, model and options alone."""

import random
from fractions import Fraction

import numpy as np
import pytest
from osgeo import gdal

from support import rasters, reference_map
from support.build import SAMPLE
from support.models import texture
from support.rasters import assert_same, classes, open_map, probabilities, write


def exact(imagery, model, **options):
    return probabilities(imagery, model, PRECISION="FP32", **options)


def assert_close(found, expected):
    assert found.shape == expected.shape
    assert abs(found - expected).max() < 2e-4


@pytest.mark.parametrize(("tile", "overlap"), [(128, 32), (128, 0), (64, 32), (192, 7), (512, 64)])
def test_blending(clean, pixels, model, tile, overlap):
    expected = reference_map.probabilities(model, pixels, tile, overlap)
    assert_close(exact(clean, model, TILE=tile, OVERLAP=overlap), expected)


@pytest.mark.parametrize("tta", ["FLIPS", "D4"])
@pytest.mark.parametrize("shape", [(150, 200), (50, 120)])
def test_augmentation(model, tta, shape):
    scene = texture(3, *shape)
    expected = reference_map.probabilities(model, scene, 128, 32, tta=tta)
    assert_close(exact(write("scene.tif", scene), model, TTA=tta), expected)


@pytest.mark.parametrize("shape", [(1, 1), (4, 24), (200, 700), (513, 513), (129, 1), (65, 129)])
@pytest.mark.parametrize("overlap", [0, 32])
def test_odd_sizes_are_reflected_at_the_edges(model, shape, overlap):
    scene = texture(3, *shape)
    expected = reference_map.probabilities(model, scene, 128, overlap)
    assert_close(exact(write("scene.tif", scene), model, OVERLAP=overlap), expected)


@pytest.mark.parametrize(
    ("down", "across"),
    [
        (2, 2),
        (Fraction(4, 3),) * 2,
        (Fraction(2, 3),) * 2,
        (Fraction(1, 8), Fraction(2, 15)),
        (1, Fraction(5, 2)),
        (20, 7),
    ],
)
def test_resampling_keeps_the_sources_grid(model, down, across):
    scene = texture(3, int(150 * down) + 1, int(210 * across) + 1)
    transform = (rasters.ORIGIN[0], 0.4 / across, 0, rasters.ORIGIN[1], 0, -0.4 / down)
    path = write("scene.tif", scene, transform=transform)
    assert_close(exact(path, model), reference_map.probabilities(model, scene, 128, 32, (down, across)))
    assert open_map(path, model).GetGeoTransform() == pytest.approx(transform, abs=1e-9)


def test_a_resolution_within_two_percent_is_not_resampled(pixels, model, clean_map):
    assert_same(classes(write("near.tif", pixels, size=0.405), model), clean_map)
    assert_same(classes(write("far.tif", pixels, size=0.1), model, GSD="native"), clean_map)
    assert_same(classes(write("own.tif", pixels, size=30), model, GSD=30), clean_map)


@pytest.mark.parametrize("size", [0.13, 0.3, 0.4, 0.7])
def test_a_disc_stays_where_it_is(colour_model, size):
    side = round(150 / size)
    y, x = (np.mgrid[:side, :side] + 0.5) * size
    disc = np.hypot(x - 71.3, y - 80.9) < 50
    scene = np.where(disc, [[[200]], [[40]], [[40]]], [[[40]], [[200]], [[40]]]).astype(np.uint8)
    found = classes(write("disc.tif", scene, size=size), colour_model) == 1
    assert abs(x[found].mean() - x[disc].mean()) < 0.2 * size
    assert abs(y[found].mean() - y[disc].mean()) < 0.2 * size
    assert (found == disc).mean() > 0.99


def test_nodata_takes_no_part_in_the_averages(model):
    scene = texture(3, 330, 450)
    valid = np.add.outer(np.arange(330), np.arange(450)) % 400 > 90
    found = exact(write("holes.tif", scene * valid, size=0.2, nodata=0), model)
    assert np.array_equal(np.isnan(found), np.broadcast_to(~valid, found.shape))
    assert_close(
        found[:, valid], reference_map.probabilities(model, scene, 128, 32, (2, 2), valid=valid)[:, valid]
    )


def test_the_three_outputs_agree(clean, model, clean_map):
    chances = probabilities(clean, model)
    assert_same((chances.argmax(0) + 1).astype(np.uint8), clean_map)
    assert_same(classes(clean, model, OUTPUT="CONFIDENCE"), chances.max(0))
    assert abs(chances.sum(0) - 1).max() < 1e-5
    assert len(np.unique(clean_map)) == 5


@pytest.mark.large
def test_blending_removes_seams():
    def seams(overlap):
        found = classes(SAMPLE, GSD="NATIVE", TILE=128, OVERLAP=overlap)
        return reference_map.seam_ratio(
            found, *(reference_map.tile_borders(n, 128, overlap) for n in found.shape[::-1])
        )

    assert seams(32) < 1.5 < 2 < seams(0)


def test_a_diagonal_boundary_crosses_tiles_unbroken(colour_model):
    above = np.subtract.outer(np.arange(320), np.arange(320)) < 0
    scene = np.where(above, [[[200]], [[40]], [[40]]], [[[40]], [[40]], [[200]]]).astype(np.uint8)
    path = write("diagonal.tif", scene)
    assert_same(classes(path, colour_model), classes(path, colour_model, TILE=320))


@pytest.mark.parametrize("size", [0.4, 0.15, 0.9])
def test_any_window_order_and_thread_count_give_the_same_bits(model, size):
    scene = texture(3, 290, 370)
    scene[:, 100:180, 200:] = 0
    path = write("scene.tif", scene, size=size, nodata=0)
    with rasters.configured(FREDNET_CACHEMAX=0):
        whole = probabilities(path, model, NUM_THREADS=1)
        chooser = random.Random(3)
        for threads in (2, 5):
            raster = open_map(path, model, OUTPUT="PROBABILITIES", NUM_THREADS=threads)
            windows = [(137, 59, 100, 100), (369, 289, 1, 1), (0, 150, 370, 1), (5, 0, 1, 290)]
            for _ in range(25):
                x, y = chooser.randrange(370), chooser.randrange(290)
                windows.append((x, y, chooser.randint(1, 370 - x), chooser.randint(1, 290 - y)))
            for x, y, width, height in windows:
                crop = whole[:, y : y + height, x : x + width]
                assert_same(raster.ReadAsArray(x, y, width, height), crop)
                assert_same(raster.GetRasterBand(3).ReadAsArray(x, y, width, height), crop[2])


@pytest.mark.parametrize("output", ["CLASSES", "PROBABILITIES"])
def test_resized_and_rearranged_reads_are_those_of_a_stored_copy(clean, model, output):
    live = open_map(clean, model, OUTPUT=output)
    stored = gdal.Open(rasters.save("stored.tif", live))
    bands = [4, 2] if output == "PROBABILITIES" else [1]
    for request in (
        {"buf_xsize": 97, "buf_ysize": 41},
        {"xoff": 10, "yoff": 20, "xsize": 33, "ysize": 7, "buf_xsize": 200, "buf_ysize": 50},
        {"buf_xsize": 130, "buf_ysize": 100, "resample_alg": gdal.GRIORA_Mode},
        {"xoff": 10.6, "yoff": 7.7, "xsize": 300, "ysize": 200},
        {"buf_type": gdal.GDT_Float64, "interleave": "pixel"},
    ):
        assert_same(
            live.ReadAsArray(band_list=bands, **request), stored.ReadAsArray(band_list=bands, **request)
        )
    assert live.GetRasterBand(1).Checksum() == stored.GetRasterBand(1).Checksum()
    assert live.GetRasterBand(1).ReadBlock(0, 0) == stored.GetRasterBand(1).ReadBlock(0, 0)
