"""Makes do with what a bare CUDA machine has: PyTorch's copy of cuDNN, and Python's JSON parser."""

import importlib.util
import json
import os
import subprocess
from pathlib import Path

from bench.gpu_check.visit import Job, NotRun, Visit, Weights


def card_capability() -> str:
    """Such as "90", or nothing if the driver does not say."""
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    try:
        answer = subprocess.check_output(query, text=True, timeout=20)
    except (OSError, subprocess.SubprocessError):
        return ""
    return " ".join(sorted(set(answer.replace(".", "").split()), key=int))


def wheel_folders() -> list[Path]:
    """Where pip put cuDNN and cuBLASLt."""
    package = importlib.util.find_spec("nvidia")
    roots = (package.submodule_search_locations or []) if package else []
    return [
        header.parents[1]
        for root in roots
        for name in ("cudnn.h", "cublasLt.h")
        for header in Path(root).glob(f"*/include/{name}")
    ]


def make_command(build: Path, capability: str) -> list[object]:
    command: list[object] = ["make", "-s", f"-j{len(os.sched_getaffinity(0))}", f"BUILD={build}"]
    if capability:
        command.append(f"CUDA_ARCHITECTURES={capability}")
    if wheels := wheel_folders():
        command.append(f"CUDA_EXTRAS={' '.join(map(str, wheels))}")
    return command


def back_end(visit: Visit) -> Path:
    return visit.build / ("libpolypd-stand-in.so" if visit.stand_in else "libpolypd-cuda.so")


def build(visit: Visit, job: Job) -> str:
    job.run([*visit.make, "cuda-toolkit"])
    job.run([*visit.make, "--keep-going", visit.build / "gpu-probe", back_end(visit)])
    return f"gpu-probe and {back_end(visit).name}"


def unpack_weights(visit: Visit, path: Path, job: Job) -> Weights:
    if not path.exists():
        raise NotRun(f"there is no {path}")
    contents = path.read_bytes()
    start = 8 + int.from_bytes(contents[:8], "little")
    header = json.loads(contents[8:start])
    metadata = header.pop("__metadata__")
    folder = Path(job.log.name).with_suffix(".tensors")
    folder.mkdir(exist_ok=True)
    for name, tensor in header.items():
        begin, end = tensor["data_offsets"]
        (folder / Path(name).name).write_bytes(contents[start + begin : start + end])
    architecture = metadata["architecture"]
    tiny = 56 if architecture == "polyp" else 64
    return Weights(
        path, architecture, tiny if visit.stand_in else int(metadata["input_size"]), folder
    )
