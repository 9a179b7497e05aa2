import itertools
import os
import random
from pathlib import Path

import pytest

from support.build import DRIVER_PATH

# GDAL reads this when it is first imported.
os.environ["GDAL_DRIVER_PATH"] = DRIVER_PATH
pytest.register_assert_rewrite("support.rasters")

from support import models, rasters  # noqa: E402
from support.proj_network import no_grids  # noqa: E402, F401


def pytest_addoption(parser):
    parser.addoption(
        "--half-the-cases", action="store_true", help="of tests with four or more, but the engine's"
    )


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if not config.getoption("--half-the-cases"):
        return
    left_out = []
    for name, group in itertools.groupby(
        sorted(items, key=lambda item: item.nodeid), lambda item: item.nodeid.split("[")[0]
    ):
        cases = list(group)
        if len(cases) >= 4 and not name.startswith("tests/engine/"):
            left_out += random.Random(name).sample(cases, len(cases) // 2)
    items[:] = [item for item in items if item not in left_out]
    config.hook.pytest_deselected(items=left_out)


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """A quick network with random weights, for RGB at 0.4 m, whose maps depend on every input pixel."""
    path = tmp_path_factory.mktemp("model") / "random.safetensors"
    made = models.random_model(path, width=16, depths=(1, 0, 0, 1, 0, 0, 0, 1), classes=5)
    bands = [band | {"name": name} for band, name in zip(made.metadata["bands"], models.RGB, strict=True)]
    return made.changed(path, gsd=0.4, tile=128, overlap=32, bands=bands)


@pytest.fixture(scope="session")
def colour_model(tmp_path_factory):
    return models.colour_model(tmp_path_factory.mktemp("model") / "colour.safetensors")


@pytest.fixture(scope="session")
def pixels():
    """The clean scene's pixels: 3 x 4 of the quick model's tiles."""
    scene = models.texture(3, 300, 390)
    scene.flags.writeable = False
    return scene


@pytest.fixture
def clean(pixels):
    return rasters.write("clean.tif", pixels)


@pytest.fixture(scope="session")
def clean_map(pixels, model, tmp_path_factory):
    return rasters.classes(rasters.write(tmp_path_factory.mktemp("clean") / "clean.tif", pixels), model)


@pytest.fixture(scope="session")
def real_data():
    if "FREDNET_TEST_DATA" not in os.environ:
        pytest.skip("FREDNET_TEST_DATA does not name a folder of real data")
    return Path(os.environ["FREDNET_TEST_DATA"])
