"""`make gpu-check`, rehearsed on the stand-in. A visit to a card must not be lost to the check."""

import os
import re
import shutil
import subprocess
import sys
import time
from functools import partial

import pytest
from conftest import ROOT

from bench.gpu_check import checks, races
from bench.gpu_check.visit import Part, Visit

WEIGHTS = ROOT / "weights/polyp-fast.safetensors"


@pytest.fixture
def rehearse(built_program, stand_in, tmp_path):
    """Gives the exit status, the report, and each part's verdict and finding."""

    def run(*options, **variables):
        build = os.path.relpath(built_program.parent, ROOT)
        command = [sys.executable, "-m", "bench.gpu_check", "--stand-in", "--build", build]
        command += ["--out", tmp_path, *options]
        result = subprocess.run(command, cwd=ROOT, env=os.environ | variables, timeout=600)
        report = (tmp_path / "report.md").read_text()
        rows = re.findall(r"^\| ([a-z]\S*) \| (.*?) \| (.*) \|$", report, re.M)
        return result.returncode, report, {name: tuple(rest) for name, *rest in rows}

    return run


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def verdicts(parts):
    return {name: verdict for name, (verdict, _) in parts.items()}


def test_a_rehearsal_passes_only_what_it_checked(rehearse):
    only = [
        "ops-bf16",
        "weights-polyp-fast-bf16",
        "description",
        "memcheck-ops-fp32",
        "speed-polyp-fast-inference-1",
    ]
    status, report, parts = rehearse("--case-stride", "20", "--only", *only)
    assert verdicts(parts) == {
        "build": "passed",
        "card": "passed",
        "description": "NOT RUN",
        "ops-bf16": "passed",
        "weights-polyp-fast-bf16": "passed",
        "memcheck-ops-fp32": "NOT RUN",
        "speed-polyp-fast-inference-1": "rehearsed",
    }, report
    assert status == 3
    assert "No card was used" in report
    assert not re.search(r"\d ?(x,|µs|ms)", report)


def test_it_goes_on_past_a_failing_part(rehearse, tmp_path):
    contents = WEIGHTS.read_bytes()
    start = 8 + int.from_bytes(contents[:8], "little")
    spoiled = tmp_path / "nan.safetensors"
    spoiled.write_bytes(contents[:start].ljust(len(contents), b"\xff"))

    only = ["weights-nan-fp32", "ops-bf16"]
    status, report, parts = rehearse("--weights", spoiled, "--case-stride", "99", "--only", *only)
    assert (parts["weights-nan-fp32"][0], parts["ops-bf16"][0], status) == ("FAILED", "passed", 1)
    assert "off by inf" in report


def test_it_goes_on_past_a_case_that_fails_the_card(rehearse):
    options = ("--case-stride", "20", "--only", "ops-fp32")
    status, report, parts = rehearse(*options, STAND_IN_MEMORY="1")
    assert (parts["ops-fp32"][0], status) == ("FAILED", 1)
    assert int(parts["ops-fp32"][1].split()[0]) >= 4
    assert "out of memory" in report


def test_without_a_card_nothing_passes(rehearse):
    status, _, parts = rehearse(STAND_IN_CARDS="")
    found = verdicts(parts)
    assert (found.pop("build"), found.pop("card"), status) == ("passed", "FAILED", 1)
    assert set(found.values()) == {"NOT RUN"}


def test_a_part_that_hangs_is_ended(rehearse, tmp_path):
    write_script(tmp_path / "make", f"{shutil.which('sleep')} 500")
    status, _, parts = rehearse("--seconds", "1", PATH=str(tmp_path))
    assert (parts["build"], status) == (("FAILED", "ran out of time"), 1)


def judge(folder, work, *arguments):
    """Runs a part as it would be run beside a card."""
    (folder / "gpu-check").mkdir()
    visit = Visit(False, folder, folder, [], [WEIGHTS], 1, time.monotonic() + 60)
    part = Part("part", partial(work, visit, *arguments), 60)
    part.run(visit)
    return part


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ("echo '========= ERROR SUMMARY: 0 errors'", "passed"),
        ("echo '========= RACECHECK SUMMARY: 0 hazards displayed'", "passed"),
        ("echo '========= RACECHECK SUMMARY: 10 hazards displayed'", "FAILED"),
        ("echo '========= ERROR SUMMARY: 0 errors'; exit 1", "FAILED"),
        ("true", "FAILED"),
        ("echo '========= Error: Device not supported.'; exit 9", "NOT RUN"),
    ],
)
def test_only_a_clean_summary_passes_the_sanitizer(tmp_path, monkeypatch, script, verdict):
    write_script(tmp_path / "compute-sanitizer", script)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert judge(tmp_path, checks.sanitize, "memcheck", "ops", "fp32").verdict.value == verdict


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict", "finding"),
    [
        ("echo 1", "echo 2", "passed", "2.00x"),
        ("echo 1", "echo 1.4", "FAILED", "1.40x"),
        ("exit 1", "echo 2", "FAILED", "exit status 1"),
        ("echo 1", "exit 1", "NOT RUN", "polypd alone took 1000 µs"),
    ],
)
def test_a_race_is_held_to_its_target(tmp_path, monkeypatch, ours, theirs, verdict, finding):
    write_script(tmp_path / "gpu-probe", f"while read -r _; do {ours}; done")
    peer = write_script(tmp_path / "python", f"while read -r _; do {theirs}; done")
    monkeypatch.setattr(sys, "executable", str(peer))
    part = judge(tmp_path, races.run_race, races.Race(WEIGHTS, "inference", 1, target=1.5))
    assert part.verdict.value == verdict
    assert finding in part.finding
