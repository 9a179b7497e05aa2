"""For each limit of docs/limits.md, a job that is past it. Each makes its files in the current folder."""

import json
import math
import os
import resource
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from support import labelled, models, oracle, rasters, training
from support.build import FREDNET, run

GB = 1 << 30
JOBS = {}


@dataclass
class Job:
    make: Callable
    words: str  # of the refusal
    gigabytes: int

    def run(self, arguments):
        """The cap is on what the process may write to, which leaves out its libraries' code."""
        cap = (self.gigabytes * GB,) * 2
        return run(
            FREDNET, *arguments, check=False, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, cap)
        )


def past(words, gigabytes=1):
    return lambda make: JOBS.setdefault(make.__name__, Job(make, words, gigabytes)).make


def write_header(text, data_bytes=0):
    """The data is a hole in the file."""
    Path("model").write_bytes(len(text).to_bytes(8, "little") + text.encode())
    os.truncate("model", 8 + len(text) + data_bytes)
    return ("info", "scene.tif", "--model", "model")


def huge_model(shapes, metadata=None):
    """With 3 GB, which must not be read."""
    header, offset = {"__metadata__": {"frednet": json.dumps(metadata or {"format": 1})}}, 0
    for name, shape in shapes.items():
        end = offset + 4 * math.prod(shape)
        header[name], offset = {"dtype": "F32", "shape": shape, "data_offsets": [offset, end]}, end
    return write_header(json.dumps(header), 3 * GB)


def shapes_of(**architecture):
    weights = oracle.initial_weights(**{"width": 16, "depths": (0,) * 8} | architecture)
    return {name: list(tensor.shape) for name, tensor in weights.items()}


def blank(path, width, height, bands=3, metres=0.4):
    band = '<VRTRasterBand dataType="Byte"/>'
    Path(path).write_text(
        f'<VRTDataset rasterXSize="{width}" rasterYSize="{height}"><SRS>EPSG:32631</SRS>'
        f"<GeoTransform>500000,{metres},0,4800000,0,-{metres}</GeoTransform>{band * bands}</VRTDataset>"
    )
    return path


def mapping(imagery, *flags):
    return ("map", imagery, "map.tif", "--device", "CPU", *flags)


def preparing(*flags, **places):
    return labelled.command(*flags, **places)[1:]


def write_scenes():
    pixels, labels = training.scene(128, 128)
    training.write_scene(pixels, labels)
    rasters.write("scene.tif", pixels)


def values(count):
    return rasters.write("values.tif", np.arange(128 * 128, dtype=np.uint16).reshape(1, 128, 128) % count)


@past("a multiple of 16 up to 1024")
def model_width():
    return huge_model(shapes_of() | {"stem.0.weight": [1040, 3, 3, 3]})


@past("a stage may have 64 blocks")
def model_blocks():
    return huge_model(shapes_of(depths=(65,) + (0,) * 7))


@past("33 bands; a model has 1 to 32")
def model_bands():
    return huge_model(shapes_of(bands=33))


@past("255 classes; a model has 2 to 254")
def model_classes():
    return huge_model(shapes_of(classes=255))


@past("from 0 to 65535")
def model_class_value():
    return huge_model(shapes_of(classes=2), {"format": 1, "classes": [{"value": 1}, {"value": 65536}]})


@past("a model may have 4 GB")
def model_file():
    return write_header("{}", 4 * GB)


@past("its header length is impossible")
def model_header():
    return write_header("{}" + " " * (4 << 20))


@past("100000 objects and lists")
def model_header_objects():
    return write_header('{"a":[' + "{}," * 1_390_000 + "{}]}")


@past("not a JSON object")
def model_header_nesting():
    return write_header('{"a":' * 33 + "1" + "}" * 33)


@past("a side of the raster may have 1073741824 pixels")
def raster_side():
    return mapping(blank("wide.vrt", 2**30 + 1, 64), "--gsd", "NATIVE")


@past("100 times finer")
def finer_imagery():
    return mapping(blank("fine.vrt", 100_000, 100_000, metres=0.0038), "--gsd", 0.4)


@past("8 times coarser")
def coarser_imagery():
    return mapping(blank("coarse.vrt", 100_000, 100_000, metres=3.4), "--gsd", 0.4)


@past("a multiple of 64 from 64 to 4096")
def tile():
    return mapping("scene.tif", "--tile", 4160)


@past("use a smaller TILE")
def tile_scores():
    models.write_safetensors("model", oracle.initial_weights(16, (0,) * 8, classes=254))
    return mapping(blank("large.vrt", 5000, 5000), "--model", "model", "--tile", 4096)


@past("from 1 to 1024")
def threads():
    return mapping("scene.tif", "--num-threads", 1025)


@past("Input file too large")
def descriptor_file():
    Path("map.frednet").write_text('<FreDNet version="1">')
    os.truncate("map.frednet", 3 * GB)
    return ("info", "map.frednet")


@past("depth beyond 10000")
def descriptor_nesting():
    Path("map.frednet").write_text(
        '<FreDNet version="1">' + "<a>" * 100_000 + "</a>" * 100_000 + "</FreDNet>"
    )
    return ("info", "map.frednet")


@past("cannot be the imagery of one")
def map_of_itself():
    Path("map.frednet").write_text('<FreDNet version="1"><SOURCE>FREDNET:map.frednet</SOURCE></FreDNet>')
    return mapping("map.frednet")


@past("more than 64 folders deep")
def folder_nesting():
    Path("images", *["a"] * 65).mkdir(parents=True)
    return preparing()


@past("a batch may have 2000000")
def sheets():
    Path("list.txt").write_text("scene.tif\n" * 2_000_001)
    return ("batch", "list.txt", "--out", "maps")


@past("33 bands, and a model takes at most 32")
def training_bands():
    rasters.write("images/a.tif", labelled.noise(128, 128, bands=33))
    return preparing()


@past("more than a million pixels each way")
def training_image():
    side = 2**20 + 256
    return preparing(
        "--gsd", "NATIVE", images=blank("i.vrt", side, side), labels=blank("l.vrt", side, side, 1)
    )


@past("more than 254 different values")
def label_values():
    return preparing(images="scene.tif", labels=values(255))


@past("more than 4096 different values")
def polygon_values():
    boxes = [(0, 0, 64, 64, f"parcel {i}") for i in range(4097)]
    return preparing(labels=labelled.write_boxes("labels.shp", boxes))


@past("at most 254 classes")
def class_file_rows():
    Path("classes.csv").write_text("value,name\n" + "".join(f"{i},class {i}\n" for i in range(255)))
    return preparing("--classes", "classes.csv")


@past("larger than 1 MB")
def class_file():
    Path("classes.csv").write_text("value,name\n" + " " * (1 << 20))
    return preparing("--classes", "classes.csv")


@past("from 1 to 1024")
def batch_size():
    return training.command(changes="batch=1025")[1:]


@past("from 64 to 1024")
def crop():
    return training.command(changes="crop=1088")[1:]


@past("more than 4096 values")
def map_values():
    return ("areas", values(4097))


@past("more than 256 classes")
def sampled_classes():
    return ("sample", values(257), "points.gpkg")


@past("from 2 to 100000")
def sample_points():
    return ("sample", "labels/a.tif", "points.gpkg", "--points", 100_001)


@past("from 0 to 64")
def reach():
    return ("evaluate", "labels/a.tif", "labels/a.tif", "--erode", 65)


@past("one polygon has over 50000000 corners", gigabytes=2)
def polygon_vertices():
    """One patch with 3,536 x 3,536 holes. Its corners alone take 1.2 GB."""
    classes = np.ones((1, 7073, 7073), np.uint8)
    classes[0, 1::2, 1::2] = 0
    return (
        "map",
        rasters.write("sieve.tif", classes, options=["COMPRESS=DEFLATE"], nodata=0),
        "map.gpkg",
        "--trace",
    )
