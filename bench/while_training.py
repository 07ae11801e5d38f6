"""Times the service when it is idle and while one of its jobs trains, in turns.

    python -m bench.while_training --data FOLDER

FOLDER is a data set with images/ and masks/. The job trains on it, and its frames are the requests.
"""

import argparse
import http.client
import itertools
import json
import os
import secrets
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any

from bench.service import HOST, PATIENCE, make_frames, serving
from bench.setting import words
from bench.table import summary

PAUSE = 0.05  # seconds between the requests of a caller who is not in a hurry


class Caller:
    def __init__(self, port: int, token: str) -> None:
        self.connection = http.client.HTTPConnection(HOST, port, timeout=10 * PATIENCE)
        self.headers = {"Authorization": f"Bearer {token}"}

    def send(self, method: str, path: str, body: bytes | None = None) -> bytes:
        self.connection.request(method, path, body, self.headers)
        reply = self.connection.getresponse()
        content = reply.read()
        if reply.status >= 400:
            sys.exit(f"{method} {path}: {content.decode()}")
        return content

    def ask(self, method: str, path: str, fields: object = None) -> Any:
        return json.loads(self.send(method, path, json.dumps(fields).encode() if fields else None))

    def milliseconds(self, method: str, path: str, body: bytes | None = None) -> float:
        start = time.perf_counter()
        self.send(method, path, body)
        return (time.perf_counter() - start) * 1e3


def measure(caller: Caller, frames: list[bytes], seconds: float) -> dict[str, float]:
    def typical(method: str, path: str, bodies: list[bytes], pause: float) -> float:
        times, deadline = [], time.monotonic() + seconds
        for body in itertools.cycle(bodies):
            times.append(caller.milliseconds(method, path, body))
            if time.monotonic() > deadline:
                break
            time.sleep(pause)
        return median(times)

    return {
        "`/segment`, back to back: ms": typical("POST", "/segment", frames, 0),
        "`/segment`, 50 ms apart: ms": typical("POST", "/segment", frames, PAUSE),
        "`/readyz`: ms": typical("GET", "/readyz", [b""], PAUSE),
    }


def start_training(caller: Caller, model: str) -> str:
    """Returns the job's path once it has taken a step."""
    fields = {"kind": "train", "datasets": ["frames"], "from": model, "epochs": 10000}
    path = f"/admin/jobs/{caller.ask('POST', '/admin/jobs', fields)['id']}"
    while (job := caller.ask("GET", path))["stage"] != "training":
        if job["error"]:
            sys.exit(job["error"])
        time.sleep(0.1)
    return path


def compare(caller: Caller, frames: list[bytes], options: argparse.Namespace) -> str:
    idle, busy, cancels = defaultdict(list), defaultdict(list), []
    measure(caller, frames, 0.2)  # warms up
    for _ in range(options.rounds):
        for title, value in measure(caller, frames, options.seconds).items():
            idle[title].append(value)
        job = start_training(caller, options.model)
        for title, value in measure(caller, frames, options.seconds).items():
            busy[title].append(value)
        if caller.ask("GET", job)["state"] != "running":
            sys.exit("the job ended while the service was being timed")
        cancels.append(caller.milliseconds("POST", f"{job}/cancel"))

    lines = [["Measure", "Idle", "While a job trains", "Ratio"], ["---"] * 4]
    for title in idle:
        ratio = median(busy[title]) / median(idle[title])
        lines.append([title, summary(idle[title]), summary(busy[title]), f"{ratio:.2f}"])
    lines.append(["Cancelling the job: ms", "", summary(cancels), ""])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.while_training", description=__doc__)
    add = parser.add_argument
    add("--program", type=Path, default="build/polypd")
    add("--model", default="polyp-fast", help="the one that is served, and fine-tuned")
    add("--data", type=Path, required=True)
    add("--rounds", type=int, default=3)
    add("--seconds", type=float, default=3, help="of each measurement (default 3)")
    options = parser.parse_args()

    token = secrets.token_hex()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        frames = [path.read_bytes() for path in make_frames(options.data, scratch)["600x500"]]
        archive = Path(shutil.make_archive(str(scratch / "frames"), "tar", options.data))
        command = words(options.program, "serve", "--model", options.model)
        command += words("--data-dir", scratch / "data")
        with serving(command, os.environ | {"POLYPD_ADMIN_TOKEN": token}) as server:
            caller = Caller(server.port, token)
            caller.send("PUT", "/admin/datasets/frames", archive.read_bytes())
            print(compare(caller, frames, options))


if __name__ == "__main__":
    main()
