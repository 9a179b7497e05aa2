"""A training step in PyTorch, tuned as anyone who cares about speed would: channels last, the fused
optimiser, and optionally autocast and torch.compile."""

import torch
import torch.nn.functional as F

from support import oracle


def training_step(weights, batch, side, device="cpu", autocast=None, compiled=False):
    """Returns a function that takes one AdamW step on a batch that is already on the device."""
    live = {}
    for name, tensor in weights.items():
        layout = torch.channels_last if tensor.dim() == 4 else torch.contiguous_format
        live[name] = tensor.to(device, memory_format=layout, copy=True).requires_grad_("running" not in name)
    network = oracle.Network(live, training=True)
    optimiser = torch.optim.AdamW(
        [tensor for tensor in live.values() if tensor.requires_grad], 1e-3, fused=True
    )
    pixels = torch.randn(batch, live["stem.0.weight"].shape[1], side, side, device=device)
    pixels = pixels.contiguous(memory_format=torch.channels_last)
    labels = torch.randint(len(live["head.0.bias"]), (batch, side, side), device=device)

    def loss():
        with torch.autocast(torch.device(device).type, autocast, enabled=autocast is not None):
            return F.cross_entropy(network(pixels), labels)

    if compiled:
        # Otherwise the running statistics, which a step changes, rule out CUDA graphs.
        for tensor in live.values():
            torch._dynamo.mark_static_address(tensor)
        loss = torch.compile(loss, mode="reduce-overhead" if device == "cuda" else None)

    def step():
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()

    return step
