"""Times polypd and its peers in turns, with the same weights on the same cores."""

import argparse
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from bench import engine, service, table
from bench.setting import Setting, run_json


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("--program", type=Path, default="build/polypd")
    add("--model", type=Path, default="weights/polyp-fast.safetensors", help="a polyp-fast file")
    add("--data", type=Path, required=True, help="a folder of frames")
    add("--peer", type=Path, help="the peer service's Python file")
    add("--rounds", type=int, default=3, help="turns that each contender takes (default 3)")
    add("--seconds", type=float, default=3, help="of the longer measurements (default 3)")
    add("--compile", action="store_true", help="try torch.compile too; it takes minutes")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds is at least 1")
    if options.peer and not options.peer.is_file():
        parser.error(f"--peer: {options.peer} is not a file")
    return options


def prepare(options: argparse.Namespace, scratch: Path) -> tuple[Setting, str]:
    """Gives the setting, and a paragraph that says what it is."""
    program, model = options.program.resolve(), options.model.resolve()
    exported = scratch / "model.onnx"
    export = run_json(program, "export", model, "--out", exported, "--json")
    default = run_json(program, "bench", "--model", model, "--seconds", 0, "--json")
    setting = Setting(
        program=program,
        model=model,
        exported=exported,
        input_size=export["input_size"],
        cores=default["threads"],
        precisions=("fp32", "bf16") if default["kernels"].endswith("bf16") else ("fp32",),
        rounds=options.rounds,
        seconds=options.seconds,
    )
    return setting, (
        f"{export['model']} {export['version']} on {setting.cores} cores; {default['kernels']} "
        f"kernels, serving in {default['precision']}. OpenVINO {version('openvino')}, "
        f"PyTorch {version('torch')}.\n"
        f"Medians of {setting.rounds} rounds, with their range. Above 1x, polypd is ahead."
    )


def compare(options: argparse.Namespace, scratch: Path) -> str:
    frames = service.make_frames(options.data, scratch)
    setting, description = prepare(options, scratch)
    rows = engine.compare_networks(setting)
    if options.peer:
        precision = engine.peers_best_precision(setting, rows)
        rows += service.compare_services(setting, options.peer, precision, frames)
    else:
        print("Skipping the service: PEER names no peer's Python file.", file=sys.stderr)
    modes = ["eager", "compiled"] if options.compile else ["eager"]
    rows += engine.compare_training(setting, modes)
    return f"{description}\n\n{table.markdown(rows)}"


def main() -> None:
    options = parse_options()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            print(compare(options, Path(scratch)))
        except subprocess.CalledProcessError as failure:
            sys.exit(f"this failed: {' '.join(failure.cmd)}")


if __name__ == "__main__":
    main()
