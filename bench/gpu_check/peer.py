"""PyTorch's side of a race, which answers as tests/gpu/timing.c does.

python -m bench.gpu_check.peer inference|training MODEL.safetensors SIZE BATCH cuda|cpu SECONDS

The whole run, with the copies from and to pinned memory, is captured as one CUDA graph, as ours is.
So no Python runs between its kernels. On the CPU, for the rehearsal, nothing is compiled.
"""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path

import torch
from torch import Tensor

from bench import twin
from bench.torch_training import draw_batch, make_step

WARM_UP_RUNS = 3


def has_bf16(device: torch.device) -> bool:
    """Without it, polypd infers in fp16 and trains in fp32."""
    return bool(device.type == "cuda" and torch.cuda.get_device_capability() >= (8, 0))


def make_inference(model: Path, images: Tensor, compiled: bool) -> Callable[[], Sequence[Tensor]]:
    network = twin.load(model).eval().to(images.device, memory_format=torch.channels_last)
    half = torch.bfloat16 if has_bf16(images.device) else torch.float16

    def infer(images: Tensor) -> Sequence[Tensor]:
        # A rehearsal stays in fp32, since not every processor has 16-bit convolutions.
        with torch.autocast("cuda", half) if images.is_cuda else nullcontext():
            logits, log_depth = network(images)
        return logits, log_depth.exp()

    run = torch.compile(infer) if compiled else infer

    def inference() -> Sequence[Tensor]:
        with torch.no_grad():
            outputs: Sequence[Tensor] = run(images)
        return outputs

    return inference


def make_run(work: str, model: Path, size: int, count: int, device: str) -> Callable[[], None]:
    on_card = device == "cuda"
    drawn = draw_batch(model, count, size)
    batch = twin.Batch(*(torch.empty_like(tensor, device=device) for tensor in drawn))

    def on_host(tensor: Tensor) -> Tensor:
        return torch.empty_like(tensor, device="cpu", pin_memory=on_card).copy_(tensor)

    def training() -> Sequence[Tensor]:
        return [step()]

    if work == "training":
        step = make_step(model, batch, has_bf16(batch.images.device), compiled=on_card)
        inputs, compute = [on_host(tensor) for tensor in drawn], training
    else:
        inputs, compute = [on_host(drawn.images)], make_inference(model, batch.images, on_card)
    outputs: list[Tensor] = []

    def run() -> None:
        for resident, staged in zip(batch, inputs, strict=False):
            resident.copy_(staged, non_blocking=True)
        results = compute()
        if not outputs:
            outputs.extend(on_host(result) for result in results)
        for staged, result in zip(outputs, results, strict=True):
            staged.copy_(result, non_blocking=True)

    return run


def capture(run: Callable[[], None]) -> Callable[[], None]:
    from torch._inductor import config

    config.freezing = True  # in inference, folds the norms and converts the weights once
    config.autotune_local_cache = False  # the run that fills the cache shares the card
    torch.backends.cudnn.benchmark = True

    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(WARM_UP_RUNS):
            run()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        run()
    current = torch.cuda.current_stream()

    def replay() -> None:
        graph.replay()
        current.synchronize()

    return replay


def mean_ms(run: Callable[[], None], seconds: float) -> float:
    start, runs = time.perf_counter(), 0
    while runs == 0 or time.perf_counter() < start + seconds:
        run()
        runs += 1
    return 1000 * (time.perf_counter() - start) / runs


def main() -> None:
    work, model, size, count, device, seconds = sys.argv[1:]
    print("PyTorch", torch.__version__, file=sys.stderr)
    run = make_run(work, Path(model), int(size), int(count), device)
    timed = capture(run) if device == "cuda" else run  # `run` keeps the graph's tensors alive
    for _ in sys.stdin:
        print(mean_ms(timed, float(seconds)), flush=True)


if __name__ == "__main__":
    main()
