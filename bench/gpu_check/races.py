"""The parts that time polypd beside torch.compile. Each has the card to itself."""

import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.gpu_check.prepare import unpack_weights
from bench.gpu_check.process import Trouble
from bench.gpu_check.visit import Job, NotRun, Part, Verdict, Visit, Weights
from bench.table import Measure, alternate, summary

ROUNDS = 6
ROUND_SECONDS = 0.5
SECONDS = 150


@dataclass(frozen=True)
class Race:
    model: Path
    work: str
    batch: int
    target: float  # polypd's speed over the peer's

    @property
    def name(self) -> str:
        return f"speed-{self.model.stem}-{self.work}-{self.batch}"


def races_of(visit: Visit) -> list[Race]:
    kinds = (("inference", 1, 1.5), ("inference", 32, 1.0), ("training", 16, 1.2))
    return [Race(model, *kind) for model in visit.weights for kind in kinds]


def commands(visit: Visit, race: Race, weights: Weights) -> tuple[list[object], list[object]]:
    """Ours, and the peer's."""
    batch, seconds = (min(race.batch, 2), 0) if visit.stand_in else (race.batch, ROUND_SECONDS)
    model = {"arch": weights.architecture, "size": weights.size, "tensors": weights.tensors}
    ours = visit.probe(race.work, precision="bf16", batch=batch, seconds=seconds, **model)
    device = "cpu" if visit.stand_in else "cuda"
    arguments = [race.work, weights.path, weights.size, batch, device, seconds]
    return ours, [sys.executable, "-m", "bench.gpu_check.peer", *arguments]


def fill_cache(visit: Visit, race: Race, job: Job) -> str:
    """Compiling takes minutes of one core, so it is done once beside the build and the checks."""
    job.run(commands(visit, race, unpack_weights(visit, race.model, job))[1])
    return "compiled"


def run_race(visit: Visit, race: Race, job: Job) -> str:
    our_command, their_command = commands(visit, race, unpack_weights(visit, race.model, job))

    # One after the other, so that each picks its kernels on an idle card. A first round warms up.
    ours = job.start(our_command, asked=True)
    ours.ask()
    alone = "" if visit.stand_in else f"; polypd alone took {1000 * ours.ask():.0f} µs"
    theirs = job.start(their_command, asked=True)
    try:
        theirs.ask()
    except Trouble as trouble:
        raise NotRun(f"PyTorch's side did not run ({trouble}){alone}") from None

    measure = Measure(race.name)
    peers = {"torch.compile": lambda: {measure: theirs.ask()}}
    (row,) = alternate(lambda: {measure: ours.ask()}, peers, 1 if visit.stand_in else ROUNDS)
    if visit.stand_in:
        return "both sides ran; a stand-in's time is no result"
    ours_us, theirs_us = ([1000 * ms for ms in side] for side in (row.ours, row.theirs))
    finding = (
        f"{row.advantage:.2f}x, for a target of {race.target}x: "
        f"polypd {summary(ours_us)} µs, torch.compile {summary(theirs_us)} µs"
    )
    if row.advantage < race.target:
        raise Trouble(finding)
    return finding


def parts(visit: Visit) -> list[Part]:
    success = Verdict.REHEARSED if visit.stand_in else Verdict.PASSED
    return [
        Part(race.name, partial(run_race, visit, race), SECONDS, success)
        for race in races_of(visit)
    ]


def preparations(visit: Visit, chosen: list[Part]) -> list[Part]:
    """These are not reported: a race does for itself what its preparation did not."""
    names = [] if visit.stand_in else [part.name for part in chosen]
    wanted = [race for race in races_of(visit) if race.name in names]
    return [Part(f"{race.name}-cache", partial(fill_cache, visit, race), 270) for race in wanted]
