"""A map reads its model's kernels on first use, whatever has become of the file since it was opened."""

import os
import shutil
from pathlib import Path

import pytest
from osgeo import gdal

from support.models import write_safetensors
from support.rasters import assert_same, checked, classes, open_map, refused


@pytest.fixture
def opened(clean, model):
    shutil.copy(model.path, "model.safetensors")
    return open_map(clean, MODEL="model.safetensors")


def write_over(path, model):
    weights = {name: -tensor if tensor.dim() == 4 else tensor for name, tensor in model.weights.items()}
    write_safetensors(path, weights, model.metadata)


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_a_model_that_loses_its_name_still_serves(opened, fate, model, clean_map):
    os.remove("model.safetensors")
    if fate == "replaced":
        write_over("model.safetensors", model)
    assert_same(checked(opened.ReadAsArray()), clean_map)


@pytest.mark.parametrize("fate", ["truncated", "written over"])
def test_a_model_that_is_changed_in_place_is_noticed(opened, fate, clean, model, clean_map):
    copy = open_map(clean, model)
    if fate == "truncated":
        os.truncate("model.safetensors", 100)
    else:
        write_over("model.safetensors", model)
    with refused("the model's file has changed"):
        checked(opened.ReadAsArray())
    assert_same(checked(copy.ReadAsArray()), clean_map)


def test_a_model_that_is_no_local_file_is_read_whole(clean, model, clean_map):
    gdal.FileFromMemBuffer("/vsimem/model.safetensors", Path(model.path).read_bytes())
    assert_same(classes(clean, MODEL="/vsimem/model.safetensors"), clean_map)
    gdal.Unlink("/vsimem/model.safetensors")
