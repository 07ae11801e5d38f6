"""The parts that ask whether the card's results are right. They may run side by side."""

import json
import re
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.gpu_check.prepare import unpack_weights
from bench.gpu_check.process import Trouble
from bench.gpu_check.visit import Job, NotRun, Part, Visit

PRECISIONS = ("fp32", "bf16")
SANITIZED = (("ops", "fp32"), ("ops", "bf16"), ("model", "bf16"), ("augmentation", "bf16"))
SECONDS = 150
MAX_NAMED = 5  # of the places where the op cases stopped

# Size, batch and learning rate. The CPU's side of a comparison is what limits polyp's batch.
WHOLE = {"polyp": (336, 3, 3e-4), "polyp-fast": (256, 16, 2e-3)}
REHEARSED = {"polyp": (56, 2, 3e-4), "polyp-fast": (96, 2, 2e-3)}

DESCRIPTION = "cudnn-device.json"

# The products and convolutions of NVIDIA's libraries, which racecheck would spend minutes on.
LIBRARY_KERNELS = ("cudnn", "cublas", "cutlass", "xmma", "nvjet", "gemm")


def describe(visit: Visit, job: Job) -> str:
    job.run(visit.probe("description"))
    printed = job.printed()
    description = json.loads(printed[printed.index("{") : printed.rindex("}") + 1])
    if visit.stand_in:
        raise NotRun("a stand-in's description is not worth saving")
    (visit.out / DESCRIPTION).write_text(json.dumps(description, indent=2) + "\n")
    return f"saved as {DESCRIPTION}"


def ops(visit: Visit, precision: str, job: Job) -> str:
    """A crash or a failed card ends the probe, so another goes on from the next case."""

    def begun() -> dict[int, str]:
        announced = re.findall(r"^case (\d+): (.*)", job.printed(), re.M)
        return {int(number): name for number, name in announced}

    first, troubles = 0, []
    while True:
        try:
            job.run(visit.probe("ops", precision=precision, first=first, stride=visit.case_stride))
            break
        except Trouble as trouble:
            last = max(begun(), default=-1)
            stuck = last < first
            troubles.append(str(trouble) if stuck else f"{trouble} by '{begun()[last]}'")
            if stuck or time.monotonic() >= job.deadline:
                break
            first = last + 1
    if troubles or not begun():
        raise Trouble("; ".join([f"{len(begun())} cases begun", *troubles[:MAX_NAMED]]))
    return f"{len(begun())} cases, replayed and launched directly"


def probe(visit: Visit, check: str, job: Job, **settings: object) -> str:
    """Its last line is its finding, or the last of its complaints."""
    try:
        job.run(visit.probe(check, **settings))
    except Trouble as trouble:
        raise Trouble(f"{trouble}: {job.printed().splitlines()[-1]}") from None
    return job.printed().splitlines()[-1]


def with_weights(visit: Visit, path: Path, check: str, precision: str, job: Job) -> str:
    weights = unpack_weights(visit, path, job)
    model = {"arch": weights.architecture, "size": weights.size, "tensors": weights.tensors}
    return probe(visit, check, job, precision=precision, batch=1 if visit.stand_in else 8, **model)


def find_sanitizer() -> str:
    beside_nvcc = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve().parent
    name = "compute-sanitizer"
    return shutil.which(name) or shutil.which(name, path=beside_nvcc) or name


def sanitize(visit: Visit, tool: str, check: str, precision: str, job: Job) -> str:
    if visit.stand_in:
        raise NotRun("compute-sanitizer needs a real card")
    options = ["--tool", tool, "--error-exitcode", "9", "--print-limit", "20"]
    if tool == "racecheck":
        options += [f"--kernel-name-exclude=kns={name}" for name in LIBRARY_KERNELS]
    else:  # the libraries try calls that may fail, and the back end checks its own
        options += ["--report-api-errors", "no"]
    try:
        job.run([find_sanitizer(), *options, *visit.probe(check, precision=precision)])
    finally:
        if "Device not supported" in job.printed():
            raise NotRun("compute-sanitizer does not support this machine")
    clean = re.search(r"\w+ SUMMARY: 0 (errors|hazards).*", job.printed())
    if not clean:
        raise Trouble("compute-sanitizer did not report a clean run")
    return clean[0]


def model_works(visit: Visit, precision: str) -> dict[str, Callable[[Job], str]]:
    run = partial(probe, visit, precision=precision)
    few = {"max_parameters": 4_000_000} if visit.stand_in else {}
    works: dict[str, Callable[[Job], str]] = {
        f"small-models-{precision}": partial(run, "small-models", batch=3, **few)
    }
    for arch, (size, batch, rate) in (REHEARSED if visit.stand_in else WHOLE).items():
        whole = partial(run, arch=arch, size=size)
        lesson = (
            {"batch": batch, "steps": 8, "loss_share": 0.98} if visit.stand_in else {"batch": 16}
        )
        works[f"model-{arch}-{precision}"] = partial(whole, "model", batch=batch)
        works[f"learning-{arch}-{precision}"] = partial(whole, "learning", rate=rate, **lesson)
    return works


def parts(visit: Visit) -> list[Part]:
    """The sanitizer's are last, being the likeliest to use up their time."""
    works: dict[str, Callable[[Job], str]] = {
        "description": partial(describe, visit),
        "augmentation": partial(probe, visit, "augmentation"),
    }
    for precision in PRECISIONS:
        works[f"ops-{precision}"] = partial(ops, visit, precision)
        works |= model_works(visit, precision)
        for path in visit.weights:
            for check in ("weights", "replay"):
                work = partial(with_weights, visit, path, check, precision)
                works[f"{check}-{path.stem}-{precision}"] = work
    for tool in ("memcheck", "racecheck"):
        for check, precision in SANITIZED:
            works[f"{tool}-{check}-{precision}"] = partial(sanitize, visit, tool, check, precision)
    return [Part(name, work, SECONDS) for name, work in works.items()]
