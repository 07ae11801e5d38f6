"""What every comparison shares. Each contender runs in a process of its own, on the same cores."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PEER_ENVIRONMENT = os.environ | {
    # glibc keeps freed arrays, instead of faulting their pages in again for every step.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 32),
    # Otherwise importing OpenVINO reports to its maker.
    "OPENVINO_TELEMETRY_OPTOUT": "1",
}


@dataclass(frozen=True)
class Setting:
    program: Path
    model: Path
    exported: Path
    input_size: int
    cores: int
    precisions: tuple[str, ...]  # those that the processor has
    rounds: int
    seconds: float  # of each of the longer measurements


def words(*arguments: object) -> list[str]:
    return [str(argument) for argument in arguments]


def run_json(*command: object, environment: dict[str, str] | None = None) -> Any:
    """Runs a command to its end, and reads what it printed."""
    return json.loads(subprocess.check_output(words(*command), env=environment))
