"""The general runtimes, each in the settings that may be its best. A setting is a function that runs a
number of tiles on all cores."""

import os
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import onnxruntime
import openvino
import torch
import torch._dynamo
from torch_peer import Module

BATCHES = (1, 4)
# Past its default of 8 variants of one function, PyTorch would quietly stop compiling.
torch._dynamo.config.recompile_limit = 100


@dataclass
class Setting:
    runtime: str
    precision: str
    details: str
    prepare: object  # returns run(tiles), so that only one setting is in memory at a time

    def __str__(self):
        return f"{self.runtime}, {self.precision}, {self.details}"


def in_streams(make_call, streams, batch):
    """Each stream is a thread with a call of its own."""
    local, pool = threading.local(), ThreadPoolExecutor(streams)

    def call(_):
        if not hasattr(local, "call"):
            local.call = make_call()
        local.call()

    return lambda tiles: list(pool.map(call, range(tiles // batch)))


def pytorch(weights, images, dtype, how, streams, cores):
    module = Module(weights, dtype)
    images = images.to(dtype, memory_format=torch.channels_last)
    torch.set_num_threads(cores // streams)
    with torch.no_grad():
        if how == "compiled":
            module = torch.compile(module, options={"freezing": True}, dynamic=False)
        module(images)

    def make_call():
        torch.set_num_threads(cores // streams)
        return torch.no_grad()(lambda: module(images))

    return in_streams(make_call, streams, len(images))


def onnx_runtime(path, images, streams, cores):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores // streams
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return in_streams(lambda: partial(session.run, None, {"image": images.numpy()}), streams, len(images))


def open_vino(path, images, precision, streams, cores):
    settings = {"INFERENCE_PRECISION_HINT": precision, "NUM_STREAMS": streams, "INFERENCE_NUM_THREADS": cores}
    queue = openvino.AsyncInferQueue(openvino.Core().compile_model(path, "CPU", settings), streams)

    def run(tiles):
        for _ in range(tiles // len(images)):
            queue.start_async(images.numpy(), share_inputs=True)
        queue.wait_all()

    return run


def has_bf16():
    """Without the instructions, bf16 is emulated, and several times slower than fp32."""
    if os.environ.get("ONEDNN_MAX_CPU_ISA") == "AVX2":
        return False
    return "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def settings(weights, images, cores, folder):
    precisions = ("f32", "bf16") if has_bf16() else ("f32",)
    for batch in BATCHES:
        some, path = images[:batch], str(folder / f"batch{batch}.onnx")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch.onnx.export(Module(weights), (some,), path, input_names=["image"], dynamo=False)
        for streams in sorted({1, cores}):
            details = f"batch {batch}, {streams} streams"
            name = f"ONNX Runtime {onnxruntime.__version__}"
            yield Setting(name, "f32", details, partial(onnx_runtime, path, some, streams, cores))
            for precision in precisions:
                name = f"OpenVINO {openvino.__version__.split('-')[0]}"
                yield Setting(
                    name, precision, details, partial(open_vino, path, some, precision, streams, cores)
                )
                dtype = torch.bfloat16 if precision == "bf16" else torch.float32
                for how in ("eager", "compiled"):
                    prepare = partial(pytorch, weights, some, dtype, how, streams, cores)
                    yield Setting(
                        f"PyTorch {torch.__version__.split('+')[0]}", precision, f"{how}, {details}", prepare
                    )
