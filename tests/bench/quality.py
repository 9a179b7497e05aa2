"""The default model on FLAIR's validation scenes, from the folder that FREDNET_TEST_DATA names: its scores
beside the oracle's with the same resampling and tiling, and how much the tiles show."""

import csv
import os
import tempfile
from pathlib import Path

import numpy as np
from measuring import verdict

from support import reference_map
from support.build import DEFAULT_MODEL, SAMPLE, run
from support.models import Model
from support.rasters import flags, read

RATIO = 2  # the scenes are at 0.2 m


def mean_iou(maps, references):
    """From one confusion matrix, over the classes that the reference holds."""
    found, true = (np.concatenate([array.ravel() for array in arrays]) for arrays in (maps, references))
    found, true = found[true > 0], true[true > 0]
    return 100 * np.mean(
        [((found == k) & (true == k)).sum() / ((found == k) | (true == k)).sum() for k in np.unique(true)]
    )


def reference_classes(flair, scene):
    value_of = np.zeros(256, np.uint8)
    for row in csv.DictReader((flair / "classes.csv").read_text().splitlines()):
        value_of[[int(label) for label in row["labels"].split()]] = int(row["value"])
    return value_of[read(flair / "val/labels" / scene.name)]


def mapped(scene, tile, overlap, precision="AUTO"):
    with tempfile.TemporaryDirectory() as folder:
        options = flags(Model.load(DEFAULT_MODEL), TILE=tile, OVERLAP=overlap, PRECISION=precision)
        run("gdal_translate", *options, f"FREDNET:{scene}", f"{folder}/map.tif")
        return read(f"{folder}/map.tif")


def seams(maps, tile, overlap):
    """On the model's grid, where an unblended border is one pixel wide."""
    joined = np.concatenate([found[::RATIO, ::RATIO] for found in maps])
    side = joined.shape[1]
    borders = reference_map.tile_borders(side, tile, overlap)
    return reference_map.seam_ratio(
        joined, borders, [top + y for top in range(0, len(joined), side) for y in borders]
    )


def main():
    flair = Path(os.environ["FREDNET_TEST_DATA"]) / "flair"
    scenes = sorted((flair / "val/images").glob("*.tif"))
    references = [reference_classes(flair, scene) for scene in scenes]
    model = Model.load(DEFAULT_MODEL)
    tile, overlap = model.metadata["tile"], model.metadata["overlap"]
    ours = [mapped(scene, tile, overlap) for scene in scenes]
    oracles = [
        reference_map.probabilities(model, read(scene), tile, overlap, (RATIO, RATIO)).argmax(0) + 1
        for scene in scenes
    ]
    score, oracle_score = mean_iou(ours, references), mean_iou(oracles, references)
    print(
        f"mIoU {score:.3f}, the oracle's {oracle_score:.3f}",
        verdict(abs(score - oracle_score) <= 0.2, "within 0.2"),
    )
    print(f"{(np.array(ours) != np.array(oracles)).sum()} of {np.array(ours).size} pixels differ from it")
    for scene in [*scenes, SAMPLE, *sorted((flair.parent / "vectors").glob("*.tif"))]:
        same = (mapped(scene, tile, overlap) == mapped(scene, tile, overlap, "FP32")).mean()
        print(f"{same:.3%} of {scene.name} is as with PRECISION=FP32", verdict(same >= 0.999, "99.9%"))
    blended = seams(ours, tile, overlap)
    print(f"Class changes on tile borders: {blended:.2f}x elsewhere", verdict(blended <= 1.5, "at most 1.5x"))
    print(f"  with TILE=256 and OVERLAP=0: {seams([mapped(scene, 256, 0) for scene in scenes], 256, 0):.2f}x")


if __name__ == "__main__":
    main()
