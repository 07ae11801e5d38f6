"""What a visit is given, what its parts are, and how each is run and judged."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import IO

from bench.gpu_check.process import Process, Trouble


@dataclass(frozen=True)
class Weights:
    path: Path
    architecture: str
    size: int  # of the input
    tensors: Path  # as tests/gpu/probe.h wants them


@dataclass(frozen=True)
class Visit:
    stand_in: bool
    build: Path
    out: Path
    make: list[object]
    weights: list[Path]
    case_stride: int
    deadline: float

    def probe(self, check: str, **settings: object) -> list[object]:
        pairs = [f"{name}={value}" for name, value in settings.items()]
        return [self.build / "gpu-probe", check, *pairs]


class Verdict(Enum):
    PASSED = "passed"
    FAILED = "FAILED"
    NOT_RUN = "NOT RUN"
    REHEARSED = "rehearsed"  # it ran, but only a card's result would count


class NotRun(Exception):
    """Something that the part needs is missing."""


@dataclass
class Job:
    """One part, as it runs."""

    log: IO[str]
    deadline: float
    processes: list[Process] = field(default_factory=list)

    def start(self, command: list[object], asked: bool = False) -> Process:
        try:
            self.processes.append(Process(command, self.deadline, self.log, asked))
        except FileNotFoundError:
            raise NotRun(f"{command[0]} is not installed") from None
        return self.processes[-1]

    def run(self, command: list[object]) -> None:
        self.start(command).wait()

    def printed(self) -> str:
        return Path(self.log.name).read_text(errors="replace")

    def end(self) -> None:
        for process in self.processes:
            process.kill()


@dataclass
class Part:
    name: str
    work: Callable[[Job], str]  # returns what it found, or raises Trouble or NotRun
    seconds: float  # at most
    success: Verdict = Verdict.PASSED

    verdict: Verdict = Verdict.NOT_RUN
    finding: str = "the visit ended first"
    printed: str = ""
    job: Job | None = None

    def run(self, visit: Visit) -> None:
        if time.monotonic() >= visit.deadline:
            return
        with (visit.build / "gpu-check" / f"{self.name}.log").open("a") as log:
            log.truncate(0)
            self.job = Job(log, min(visit.deadline, time.monotonic() + self.seconds))
            try:
                self.finding, self.verdict = self.work(self.job), self.success
            except NotRun as reason:
                self.finding = str(reason)
            except Trouble as trouble:
                self.finding, self.verdict = str(trouble), Verdict.FAILED
            except Exception as error:  # even a fault of the driver must not end the visit
                self.finding, self.verdict = repr(error), Verdict.FAILED
            finally:
                self.job.end()
            self.printed = self.job.printed()
