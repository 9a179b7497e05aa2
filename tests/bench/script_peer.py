"""script_peer.py MODEL.onnx TILE OVERLAP IMAGERY MAP

The script that a careful analyst would write with rasterio and ONNX Runtime, for imagery at the model's
resolution. It holds one row of tiles at a time, runs a tile on each core, and blends as FreDNet does. The
scaling and the softmax are inside the ONNX model.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import rasterio
from rasterio.windows import Window


def ramp(starts, start, tile, overlap):
    weights, rising = np.ones(tile, np.float32), (np.arange(overlap) + 0.5) / overlap
    if start != starts[0]:
        weights[:overlap] = rising
    if start != starts[-1]:
        weights[-overlap:] = rising[::-1]
    return weights


def map_raster(session, tile, overlap, source, target, pool):
    step = tile - overlap
    tops, lefts = (range(0, max(length - overlap, 1), step) for length in source.shape)
    classes, width = session.get_outputs()[0].shape[1], lefts[-1] + tile
    sums = np.zeros((classes, tile, width), np.float32)
    for top in tops:
        rows = min(tile, source.height - top)
        strip = source.read(window=Window(0, top, source.width, rows))
        strip = np.pad(strip, ((0, 0), (0, tile - rows), (0, width - source.width)), "reflect")

        def predict(left, strip=strip, top=top):
            (found,) = session.run(None, {"image": strip[None, :, :, left : left + tile]})
            found[0] *= np.outer(ramp(tops, top, tile, overlap), ramp(lefts, left, tile, overlap))
            return found[0]

        for left, found in zip(lefts, pool.map(predict, lefts), strict=True):
            sums[:, :, left : left + tile] += found
        done = rows if top == tops[-1] else step
        best = pool.map(lambda line: line.argmax(0).astype(np.uint8), sums[:, :done].swapaxes(0, 1))
        target.write(np.stack(list(best))[:, : source.width] + 1, 1, Window(0, top, source.width, done))
        sums[:, :overlap] = sums[:, step:]
        sums[:, overlap:] = 0


def main(model, tile, overlap, imagery, output):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    with rasterio.open(imagery) as source, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        place = {name: source.profile[name] for name in ("width", "height", "crs", "transform")}
        with rasterio.open(output, "w", "GTiff", count=1, dtype="uint8", **place) as target:
            map_raster(session, int(tile), int(overlap), source, target, pool)


if __name__ == "__main__":
    main(*sys.argv[1:])
