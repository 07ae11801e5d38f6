"""Prints PyTorch's median time for the step that `polypd bench --train` times, in milliseconds.

python -m bench.torch_training MODEL.safetensors SIZE BATCH fp32|bf16 eager|compiled THREADS SECONDS
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor

from bench import twin, unet_twin


def is_unet(model: Path) -> bool:
    with safe_open(model, "pt") as file:
        return file.metadata()["architecture"] in unet_twin.ARCHITECTURES


def draw_batch(model: Path, count: int, size: int) -> twin.Batch:
    mask_size = size if is_unet(model) else size // 2
    depth_size = size // 4 if is_unet(model) else twin.depth_size(model, size)
    torch.manual_seed(0)
    return twin.Batch(
        images=torch.randint(256, (count, size, size, 3), dtype=torch.uint8).permute(0, 3, 1, 2),
        masks=(torch.rand(count, 1, mask_size, mask_size) < 0.2).float(),
        depths=1 + 9 * torch.rand(count, 1, depth_size, depth_size),
    )


def make_step(model: Path, batch: twin.Batch, bf16: bool, compiled: bool) -> Callable[[], Tensor]:
    """Forward, backward, clipping, AdamW and a moving average of the weights. Gives the loss."""
    device = batch.images.device
    family: Any = unet_twin if is_unet(model) else twin
    network = family.load(model).to(device)
    parameters = list(network.parameters())
    kernels = [parameter for parameter in parameters if parameter.dim() == 4]
    offsets = [parameter for parameter in parameters if parameter.dim() != 4]
    for kernel in kernels:
        kernel.data = kernel.data.contiguous(memory_format=torch.channels_last)
    groups = [{"params": kernels}, {"params": offsets, "weight_decay": 0}]
    optimizer = torch.optim.AdamW(
        groups, lr=1e-4, weight_decay=0.01, fused=True, capturable=device.type == "cuda"
    )

    state = [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
    averages = [tensor.clone() for tensor in state]
    loss = torch.compile(family.loss) if compiled else family.loss

    def step() -> Tensor:
        optimizer.zero_grad()
        value = loss(network, batch, bf16)
        value.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1, foreach=True)
        optimizer.step()
        torch._foreach_lerp_(averages, state, 0.01)
        return value.detach()

    return step


def median_ms(step: Callable[[], object], seconds: float) -> float:
    times: list[float] = []
    end = time.monotonic() + seconds
    while len(times) < 3 or time.monotonic() < end:
        start = time.monotonic()
        step()
        times.append(time.monotonic() - start)
    return 1000 * median(times)


def main() -> None:
    model, size, count, precision, mode, threads, seconds = sys.argv[1:]
    torch.set_num_threads(int(threads))
    batch = draw_batch(Path(model), int(count), int(size))
    step = make_step(Path(model), batch, precision == "bf16", mode == "compiled")
    median_ms(step, 0)  # compiles, and fills the caches
    print(median_ms(step, float(seconds)))


if __name__ == "__main__":
    main()
