"""Times architectures: a frame against OpenVINO, and a step of training against PyTorch.

python -m bench.architectures [ARCHITECTURE...] [--width W] [--size N]

Any architecture can be named. Training is compared for those that bench/unet_twin.py has, which are
also the default.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from bench.engine import time_peer
from bench.setting import run_json, words
from bench.table import Measure, Round, Row, alternate, markdown
from bench.unet_twin import ARCHITECTURES


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architectures", nargs="*", default=ARCHITECTURES)
    parser.add_argument("--program", type=Path, default=Path("build/polypd"))
    parser.add_argument("--width", type=float, default=1)
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--batch", type=int, default=2, help="of a training step")
    parser.add_argument("--precision", choices=("fp32", "bf16"), default="fp32")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2, help="of each measurement")
    parser.add_argument("--compiled", action="store_true", help="PyTorch also gets torch.compile")
    return parser.parse_args()


def make_model(arguments: argparse.Namespace, architecture: str, folder: Path) -> Path:
    """One step on rendered frames, whose own depth maps are a -gpm model's prior."""
    model, recipe = folder / f"{architecture}.safetensors", folder / "one-step.recipe"
    recipe.write_text(
        f"input_size = {arguments.size}\nwidth = {arguments.width}\n"
        "batch = 2\nepochs = 1\nvalidation_share = 0\n"
    )
    for command in (
        ("train", "--arch", architecture, "--recipe", recipe, "--data", folder / "frames"),
        ("export", model),
    ):
        out = model if command[0] == "train" else model.with_suffix(".onnx")
        subprocess.run(words(arguments.program, *command, "--out", out), check=True)
    return model


def compare(arguments: argparse.Namespace, model: Path) -> list[Row]:
    precision, threads, seconds = arguments.precision, arguments.threads, arguments.seconds
    frame = Measure(f"`{model.stem}`, a frame: ms")
    step = Measure(f"`{model.stem}`, a step of {arguments.batch}: ms")
    has_twin = model.stem in ARCHITECTURES

    def time_polypd(*work: object) -> float:
        options = ("--precision", precision, "--threads", threads, "--seconds", seconds)
        result = run_json(arguments.program, "bench", "--json", "--model", model, *options, *work)
        return float(result["median_ms"])

    def ours() -> Round:
        training = {step: time_polypd("--train", "--batch", arguments.batch)} if has_twin else {}
        return {frame: time_polypd()} | training

    def openvino() -> Round:
        exported = model.with_suffix(".onnx")
        return {frame: time_peer("openvino_network", exported, precision, threads, seconds)}

    def pytorch(mode: str) -> Round:
        work = (model, arguments.size, arguments.batch, precision, mode, threads, seconds)
        return {step: time_peer("torch_training", *work)} if has_twin else {}

    peers = {"OpenVINO": openvino, "PyTorch, eager": lambda: pytorch("eager")}
    if arguments.compiled:
        peers["PyTorch, compiled"] = lambda: pytorch("compiled")
    return alternate(ours, peers, arguments.rounds)


def main() -> None:
    arguments = read_arguments()
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        render = words(arguments.program, "render", "--count", 2, "--out", folder / "frames")
        subprocess.run(render, check=True)
        for architecture in arguments.architectures:
            rows += compare(arguments, make_model(arguments, architecture, folder))
    print(markdown(rows))


if __name__ == "__main__":
    main()
