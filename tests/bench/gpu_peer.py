"""gpu_peer.py MODEL DEVICE HOW BATCH...

PyTorch in fp16, channels last, on tiles that are already on the device. It compiles what it must, prints
"ready", waits for a line, and then prints the milliseconds per tile of each batch size.
So several can compile side by side, and be timed one at a time. HOW is "eager", "graphed" (eager, replayed as
a CUDA graph), "compiled", "training" (an eager step of AdamW with autocast) or "compiled training".
"""

import sys
import time

import torch
from torch_peer import Module
from training_peer import training_step

from support.models import Model

TILE, SECONDS = 256, 1.0


def prepare(module, how, images):
    if how == "compiled":
        module = torch.compile(module, mode="reduce-overhead", dynamic=False)
    for _ in range(4):
        module(images)
    if how != "graphed":
        return lambda: module(images)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        module(images)
    return graph.replay


def milliseconds_per_call(call, wait):
    def timed(calls):
        wait()
        started = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return (time.perf_counter() - started) / calls

    return 1e3 * timed(max(1, int(SECONDS / timed(2))))


def await_turn():
    print("ready", flush=True)
    sys.stdin.readline()


def print_time(call, device, batch):
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    print(batch, milliseconds_per_call(call, wait) / batch)


def time_training(path, device, how, batch):
    """Without a GradScaler, which would only slow it."""
    dtype = torch.float16 if device == "cuda" else torch.bfloat16
    step = training_step(Model.load(path).weights, batch, TILE, device, dtype, how != "training")
    for _ in range(0 if how == "training" else 3):
        step()
    await_turn()
    for _ in range(3):
        step()
    print_time(step, device, batch)


@torch.no_grad()
def time_inference(path, device, how, batches):
    dtype = torch.float16 if device == "cuda" else torch.float32
    module = Module(Model.load(path).weights, dtype, device)
    inputs = [
        torch.randn(int(n), 3, TILE, TILE).to(device, dtype, memory_format=torch.channels_last)
        for n in batches
    ]
    compiled = [prepare(module, how, images) for images in inputs] if how == "compiled" else []
    await_turn()
    for images in inputs:
        # cuDNN picks its algorithms by timing them, so what can wait for a quiet GPU does.
        call = compiled.pop(0) if compiled else prepare(module, how, images)
        print_time(call, device, len(images))


def main(path, device, how, *batches):
    torch.backends.cudnn.benchmark = True
    if how.endswith("training"):
        time_training(path, device, how, int(batches[0]))
    else:
        time_inference(path, device, how, batches)


if __name__ == "__main__":
    main(*sys.argv[1:])
