"""Whole maps through the driver, on the stand-in."""

import shutil
import sys

import numpy as np
import pytest

from support import models, rasters
from support.build import BUILD, DEFAULT_MODEL, FREDNET, PROBE, SAMPLE, run
from support.operation_cases import STAGE_BY_CONVOLVER
from support.rasters import assert_same, classes, flags, read, write


def translate(env, imagery, model, *words, check=True, **options):
    """The map, and what was printed."""
    result = run(
        "gdal_translate",
        *flags(model, **options),
        *words,
        f"FREDNET:{imagery}",
        "map.tif",
        env=env,
        check=check,
    )
    return (read("map.tif") if check else None), result.stderr


@pytest.fixture
def scene():
    pixels = models.texture(3, 170, 230)
    pixels[:, :100, :100] = 0
    return write("scene.tif", pixels, nodata=0)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"GSD": 0.7},
        {"GSD": 0.25, "OVERLAP": 0},
        {"GSD": 1.0, "TTA": "D4"},
        {"GSD": 0.8, "TILE": 64, "TTA": "FLIPS"},
    ],
    ids=str,
)
def test_fp32_probabilities_are_the_cpus(stand_in, scene, model, options):
    options = options | {"OUTPUT": "PROBABILITIES", "PRECISION": "FP32"}
    found, _ = translate(stand_in("shuffled guarded"), scene, model, DEVICE="CUDA:1", **options)
    np.testing.assert_allclose(found, classes(scene, model, **options), atol=1e-4, equal_nan=True)


def test_the_other_outputs_follow_from_the_probabilities(stand_in, scene, model):
    def mapped(*words, **options):
        return translate(stand_in(), scene, model, *words, DEVICE="CUDA", GSD=0.8, **options)[0]

    chances = mapped(OUTPUT="PROBABILITIES")
    assert_same(mapped("-b", 4, OUTPUT="PROBABILITIES"), chances[3])
    assert_same(mapped(OUTPUT="CONFIDENCE"), chances.max(0))
    expected = np.where(np.isnan(chances[0]), 255, np.where(chances.max(0) < 0.3, 254, chances.argmax(0) + 1))
    assert_same(mapped(MIN_CONFIDENCE=0.3), expected.astype(np.uint8))


@pytest.mark.large
def test_auto_takes_the_gpu_and_nearly_all_labels_are_the_cpus(stand_in):
    run("gdal_translate", "-srcwin", 0, 100, 320, 256, SAMPLE, "crop.tif")
    found, printed = translate(stand_in(), "crop.tif", None, GSD="NATIVE")
    assert printed == ""
    assert 0.999 <= (found == classes("crop.tif", GSD="NATIVE")).mean() < 1


def test_a_pixel_depends_on_neither_window_batch_graph_nor_cache(stand_in, scene, model):
    options = {"DEVICE": "CUDA", "TILE": 64, "OVERLAP": 8, "OUTPUT": "CONFIDENCE"}
    whole, printed = translate(stand_in("verbose"), scene, model, NUM_THREADS=1, **options)
    assert "a graph of" in printed
    for env, more in (
        (stand_in("no-capture"), {"NUM_THREADS": 5}),
        (stand_in() | {"FREDNET_CACHEMAX": "0"}, {"CACHE_DIR": "cache"}),
        (stand_in("wrong"), {"CACHE_DIR": "cache"}),
    ):
        crop, _ = translate(
            env,
            scene,
            model,
            "-of",
            "COG",
            "-co",
            "BLOCKSIZE=32",
            "-srcwin",
            70,
            60,
            150,
            100,
            **options,
            **more,
        )
        assert_same(crop, whole[60:160, 70:220])


def test_tiles_that_overflow_fp16_are_run_in_fp32(stand_in, tmp_path, model):
    pixels = models.texture(3, 64, 192).astype(np.float32)
    pixels[:, 20:40, 80:100] *= 20_000
    floats, path = model.changed("floats.safetensors", data_type="Float32"), write("bright.tif", pixels)
    options = {"DEVICE": "CUDA", "TILE": 64, "OVERLAP": 0, "OUTPUT": "PROBABILITIES"}
    half, single = (
        translate(stand_in(), path, floats, PRECISION=precision, **options)[0]
        for precision in ("AUTO", "FP32")
    )
    assert [np.array_equal(half[..., x : x + 64], single[..., x : x + 64]) for x in (0, 64, 128)] == [
        False,
        True,
        False,
    ]
    assert abs(half - single).max() < 0.05
    assert (
        "overflows"
        in translate(stand_in(), write("absurd.tif", pixels * 1e30), floats, check=False, **options)[1]
    )


def test_weights_that_overflow_fp16_are_run_in_fp32(stand_in, scene, model):
    weights = model.weights | {"head.0.weight": model.weights["head.0.weight"] * 1e6}
    large = models.Model(
        models.write_safetensors("large.safetensors", weights, model.metadata), weights, model.metadata
    )
    found, _ = translate(stand_in(), scene, large, DEVICE="CUDA", GSD=1.6)
    assert_same(found, translate(stand_in(), scene, large, DEVICE="CUDA", GSD=1.6, PRECISION="FP32")[0])


FAULTS = {
    "no-device": "no device",
    "pascal": "compute capability 6.5",
    "little-memory": "too little memory",
    "no-batch": "too little memory",
}


@pytest.mark.parametrize(("fault", "words"), (FAULTS | {"wrong": "differs from the CPU's"}).items())
def test_auto_says_once_why_it_takes_the_cpu(stand_in, scene, model, fault, words):
    found, printed = translate(stand_in(fault), scene, model, "-of", "COG", "-co", "BLOCKSIZE=64")
    assert_same(found, classes(scene, model))
    assert (printed.count("FreDNet uses the CPU"), printed.count(words)) == (1, 1)


@pytest.mark.parametrize(("fault", "words"), FAULTS.items())
def test_asking_for_cuda_is_then_an_error(stand_in, scene, model, fault, words):
    printed = translate(stand_in(fault), scene, model, check=False, DEVICE="CUDA")[1]
    assert printed.startswith("ERROR")
    assert words in printed


def test_a_missing_gpu_or_module_is_named(stand_in, scene, model):
    assert "no GPU number 2" in translate(stand_in(), scene, model, check=False, DEVICE="CUDA:2")[1]
    assert (
        "needs cuDNN 9" in translate(stand_in(module="absent"), scene, model, check=False, DEVICE="CUDA")[1]
    )


def test_the_real_module_fails_cleanly_without_a_driver(scene, model):
    module = BUILD / "lib/frednet/frednet_cuda.so"
    if not module.exists() or shutil.which("nvidia-smi"):
        pytest.skip("this needs the CUDA module, and no NVIDIA driver")
    found, printed = translate({"FREDNET_CUDA_MODULE": str(module)}, scene, model)
    assert "FreDNet uses the CPU: CUDA cannot find a GPU" in printed
    assert_same(found, classes(scene, model))


def test_forked_children(stand_in, scene, model):
    options = rasters.option_list(model, {"DEVICE": "CUDA", "GSD": 1.6})
    script = f"""
import os
from osgeo import gdal
gdal.UseExceptions()
def open_map():
    return gdal.OpenEx("FREDNET:{scene}", open_options={options})
def in_child(*rasters):
    if os.fork() == 0:
        for raster in rasters:
            try:
                raster = raster or open_map()
                print("read" if raster.ReadRaster() else gdal.GetLastErrorMsg(), flush=True)
            except RuntimeError as error:
                print(error, flush=True)
        os._exit(0)
    assert os.wait()[1] == 0
raster = open_map()
in_child(raster)
raster.ReadRaster()
in_child(raster, None)
assert raster.ReadRaster()
"""
    before, *after = run(sys.executable, "-c", script, env=stand_in(), timeout=120).stdout.splitlines()
    assert before == "read"
    assert ["forked after it started" in line for line in after] == [True, True]


def test_info_names_the_device_and_the_reason(stand_in):
    def device(*words):
        text = run(
            FREDNET, "info", DEFAULT_MODEL, "--tile", 64, "--num-threads", 1, env=stand_in(*words)
        ).stdout
        return next(line for line in text.splitlines() if line.startswith("Device"))

    assert "CUDA:0 (stand-in, 12 multiprocessors, cuDNN 0, fp16), 1 thread: a trial tile came out" in device()
    assert "CPU" in device("pascal")
    assert "compute capability" in device("pascal")


def test_auto_takes_fp32_for_a_network_that_fp16_cannot_follow(stand_in, tmp_path):
    touchy = models.random_model(
        tmp_path / "touchy.safetensors", width=16, depths=(1,) * 4 + (0,) * 4, ffm=False
    )
    chosen = run(PROBE, "time", touchy.path, "AUTO", "AUTO", 1, 64, 64, 1, env=stand_in()).stderr
    assert chosen.startswith("CUDA:0")
    assert "in fp32 only" in chosen


@pytest.mark.parametrize("stage", STAGE_BY_CONVOLVER.values(), ids=STAGE_BY_CONVOLVER)
def test_an_overflow_inside_a_fused_convolution_is_noticed(stand_in, scene, model, stage):
    hidden = models.with_hidden_overflow(model, "hidden.safetensors", stage)
    options = {"DEVICE": "CUDA", "GSD": 1.6, "OUTPUT": "PROBABILITIES"}
    found, printed = translate(stand_in("verbose"), scene, hidden, **options)
    assert_same(found, translate(stand_in(), scene, hidden, PRECISION="FP32", **options)[0])
    assert "a convolution in fp16" in printed, "the weights themselves overflowed"


@pytest.mark.parametrize(
    ("fault", "words"), [("choosy", "convolve and activate"), ("no-capture", "capture a graph")]
)
def test_strictness_turns_a_slower_way_into_an_error(stand_in, model, fault, words):
    env = stand_in(fault) | {"FREDNET_CUDA_STRICT": "1"}
    assert words in run(PROBE, "time", model.path, "CUDA", "AUTO", 1, 64, 64, 1, env=env, check=False).stderr


def test_a_program_may_exit_while_batches_run(stand_in, model):
    write("tall.tif", models.texture(3, 1500, 100))
    script = f"""
from osgeo import gdal
raster = gdal.OpenEx("FREDNET:tall.tif", open_options={rasters.option_list(model, {"DEVICE": "CUDA"})})
assert raster.ReadRaster(0, 0, 100, 20)
raster.thisown = False
"""
    assert "ERROR" not in run(sys.executable, "-c", script, env=stand_in(), timeout=200).stderr
