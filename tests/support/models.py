"""Model files and imagery that the tests make for themselves."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

from support import oracle

RGB = ("red", "green", "blue")
TYPES = {"F32": np.float32, "F16": np.float16, "I64": np.int64, "F64": np.float64}


def write_safetensors(path, tensors, metadata=None):
    """`metadata` is what goes under the key "frednet": a dict, or text to store as it is."""
    header, data = {}, bytearray()
    if metadata is not None:
        header["__metadata__"] = {"frednet": metadata if isinstance(metadata, str) else json.dumps(metadata)}
    for name, tensor in tensors.items():
        array = tensor.numpy()
        dtype = next(key for key, value in TYPES.items() if value == array.dtype)
        offsets = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": dtype, "shape": list(array.shape), "data_offsets": offsets}
        data += array.tobytes()
    text = json.dumps(header).encode()
    Path(path).write_bytes(len(text).to_bytes(8, "little") + text + data)
    return path


def read_safetensors(path):
    raw = Path(path).read_bytes()
    start = 8 + int.from_bytes(raw[:8], "little")
    header = json.loads(raw[8:start])
    metadata = json.loads(header.pop("__metadata__", {}).get("frednet", "null"))
    tensors = {}
    for name, entry in header.items():
        begin, end = entry["data_offsets"]
        array = np.frombuffer(raw[start + begin : start + end], TYPES[entry["dtype"]])
        tensors[name] = torch.from_numpy(array.reshape(entry["shape"]).copy())
    return tensors, metadata


def texture(bands, height, width, seed=0):
    """Bytes with detail at every scale, as imagery has, and no exact black."""
    generator = torch.Generator().manual_seed(seed)
    total = torch.zeros(1, bands, height, width)
    for cell, strength in ((1, 6), (4, 12), (16, 25), (64, 40)):
        noise = torch.randn(1, bands, height // cell + 2, width // cell + 2, generator=generator)
        smooth = F.interpolate(noise, scale_factor=cell, mode="bilinear", align_corners=False)
        total += strength * smooth[..., :height, :width]
    return (120 + total[0]).clamp(1, 255).round().to(torch.uint8).numpy()


@dataclass
class Model:
    path: Path
    weights: dict
    metadata: dict

    @classmethod
    def load(cls, path):
        return cls(Path(path), *read_safetensors(path))

    def normalise(self, pixels):
        """From (N, bands, H, W) in the model's range, with NaN for nodata."""
        mean, std = ([band[key] for band in self.metadata["bands"]] for key in ("mean", "std"))
        mean, std = (torch.tensor(values, dtype=torch.float64).view(-1, 1, 1) for values in (mean, std))
        return ((torch.from_numpy(np.asarray(pixels, np.float64)) - mean) / std).nan_to_num(0)

    def network(self, dtype=torch.float64):
        return oracle.Network({name: tensor.to(dtype) for name, tensor in self.weights.items()})

    def logits(self, pixels):
        return self.network()(self.normalise(pixels)).numpy()

    def changed(self, path, **fields):
        metadata = self.metadata | fields
        return Model(write_safetensors(path, self.weights, metadata), self.weights, metadata)


def random_model(path, seed=0, rate=1.0, **architecture):
    """Random weights whose batch norms have seen imagery, so activations have a trained network's range."""
    torch.manual_seed(seed)
    weights = oracle.initial_weights(**architecture)
    for name, tensor in weights.items():
        if tensor.dim() == 1 and name.endswith((".weight", ".s0", ".alpha")):
            tensor.uniform_(0.5, 1.2).mul_(rate if ".fdm." in name else 1)
        elif name.endswith(".bias"):
            tensor.normal_(0, 0.2)
        elif ".attn_conv." in name:
            tensor.mul_(3)
    bands, classes = weights["stem.0.weight"].shape[1], len(weights["head.0.bias"])
    metadata = {
        "format": 1,
        "bands": [{"name": f"band {i + 1}", "mean": 115.0 + i, "std": 40.0 + i} for i in range(bands)],
        "classes": [{"value": i + 1, "name": f"class {i + 1}"} for i in range(classes)],
    }
    model = Model(Path(path), weights, metadata)
    images = model.normalise(np.stack([texture(bands, 128, 128, seed + i) for i in range(2)])).float()
    logits = oracle.Network(weights, training=True, momentum=1.0)(images)
    weights["head.0.bias"] -= logits.mean((0, 2, 3))
    write_safetensors(path, weights, metadata)
    return model


def colour_model(path):
    """Gives each pixel the class 1, 2 or 3 of its strongest band, so the right map is known."""
    weights = oracle.initial_weights(16, (0,) * 8, classes=3, skip="sum")
    for tensor in weights.values():
        if tensor.dim() == 4:
            tensor.zero_()
    for band in range(3):
        weights["stem.0.weight"][band, band, 1, 1] = weights["head.0.weight"][band, band] = 1
    metadata = {
        "format": 1,
        "gsd": 0.4,
        "tile": 128,
        "overlap": 32,
        "bands": [{"name": name, "mean": 0, "std": 40} for name in RGB],
        "classes": [{"value": i + 1, "name": name} for i, name in enumerate(RGB)],
    }
    return Model(write_safetensors(path, weights, metadata), weights, metadata)


def with_hidden_overflow(model, path, stage):
    """A model whose weights fit fp16, while the values between one block's two convolutions do not."""
    weights = dict(model.weights)
    for name, factor in (("1.weight", 1e5), ("1.running_mean", 0), ("3.weight", 3e-4)):
        weights[f"{stage}.3.conv_branch.{name}"] = weights[f"{stage}.3.conv_branch.{name}"] * factor
    return Model(write_safetensors(path, weights, model.metadata), weights, model.metadata)
