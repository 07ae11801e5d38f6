"""Checks the CUDA back end on a card, and writes one report."""

import argparse
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from bench.gpu_check import checks, prepare, races, report
from bench.gpu_check.process import ROOT
from bench.gpu_check.visit import Part, Verdict, Visit

MAX_CHECKS_AT_ONCE = 12
SHIPPED = [ROOT / f"weights/{name}.safetensors" for name in ("polyp", "polyp-fast")]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make gpu-check ARGS=...", description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, help="the report's folder (default: report, in the build's)")
    add("--only", nargs="+", default=["*"], metavar="PART", help="such as 'ops-*'")
    add("--weights", type=Path, nargs="+", default=SHIPPED, help="(default: the shipped models)")
    add("--seconds", type=float, default=570, help="for the whole visit (default: %(default)s)")
    add("--stand-in", action="store_true", help="rehearse without a card, at tiny sizes")
    add("--case-stride", type=int, default=1, metavar="N", help="take every Nth op case")
    add("--build", type=Path, help="where to build, from the checkout's root")
    return parser.parse_args()


def plan_visit(options: argparse.Namespace) -> Visit:
    deadline = time.monotonic() + options.seconds
    capability = "" if options.stand_in else prepare.card_capability()
    build = options.build or Path("-".join(["build-gpu", *capability.split()]))
    out = (options.out or ROOT / build / "report").resolve()
    weights = [path.resolve() for path in options.weights]
    os.chdir(ROOT)
    for folder in (out, build / "gpu-check"):
        folder.mkdir(parents=True, exist_ok=True)
    (out / checks.DESCRIPTION).unlink(missing_ok=True)
    make = prepare.make_command(build, capability)
    return Visit(options.stand_in, build, out, make, weights, options.case_stride, deadline)


class Driver:
    def __init__(self, visit: Visit, patterns: list[str]) -> None:
        def chosen(parts: list[Part]) -> list[Part]:
            return [part for part in parts if any(fnmatch(part.name, each) for each in patterns)]

        self.visit = visit
        self.prerequisites = [
            Part("build", partial(prepare.build, visit), 540 if visit.stand_in else 240),
            Part("card", partial(checks.probe, visit, "card"), 60),
        ]
        self.checks, self.races = chosen(checks.parts(visit)), chosen(races.parts(visit))
        self.preparations = races.preparations(visit, self.races)
        self.reported = [*self.prerequisites, *self.checks, *self.races]
        self.lock = threading.Lock()

    def run_part(self, part: Part) -> None:
        """The report is rewritten each time, so a visit that is cut short still leaves one."""
        part.run(self.visit)
        with self.lock:
            print(f"{part.name}: {part.verdict.value}: {part.finding}", flush=True)
            report.write(self.visit, self.reported)

    def run(self) -> None:
        report.write(self.visit, self.reported)
        background = ThreadPoolExecutor(len(races.races_of(self.visit)))
        for part in self.preparations:
            background.submit(part.run, self.visit)
        for part in self.prerequisites:
            self.run_part(part)
            if part.verdict != Verdict.PASSED:
                for other in self.reported[self.reported.index(part) + 1 :]:
                    other.finding = f"it needs the part '{part.name}'"
                return
        with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), MAX_CHECKS_AT_ONCE)) as pool:
            list(pool.map(self.run_part, self.checks))
        background.shutdown()
        for part in self.races:
            self.run_part(part)

    def finish(self) -> int:
        for part in [*self.preparations, *self.reported]:
            if part.job:
                part.job.end()
        report.write(self.visit, self.reported)
        print(f"{report.tally(self.reported)} See {self.visit.out / 'report.md'}", flush=True)
        return report.exit_status(self.reported)


def main() -> int:
    options = parse_options()
    visit = plan_visit(options)
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(visit.build.resolve() / "inductor")
    os.environ["POLYPD_CUDA_LIBRARY"] = str(prepare.back_end(visit).resolve())
    driver = Driver(visit, options.only)
    if not driver.checks and not driver.races:
        sys.exit(f"no part is called {' or '.join(options.only)}")

    # The parts are sessions of their own, which a signal to this process does not reach.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(driver.finish()))
    driver.run()
    return driver.finish()


if __name__ == "__main__":
    sys.exit(main())
