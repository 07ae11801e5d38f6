"""`polypd serve` against the peer service, under wrk. Every round starts its server afresh."""

import http.client
import json
import math
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
from PIL import Image

from bench.setting import PEER_ENVIRONMENT, Setting, words
from bench.table import Measure, Round, Row, alternate

HOST = "127.0.0.1"
CONNECTIONS = 16
SIZES = ((600, 500), (1280, 960), (1920, 1080))
FRAME_COUNT = 16
PATIENCE = 60  # seconds, for a server to start or to go idle

Frames = dict[str, list[Path]]  # by size


def make_frames(data: Path, scratch: Path) -> Frames:
    """Pictures from all through the folder, or its images/, as JPEGs of each size."""
    folder = data / "images" if (data / "images").is_dir() else data
    suffixes = Image.registered_extensions()
    found = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in suffixes)
    if not found:
        sys.exit(f"{folder} holds no pictures")
    frames: Frames = {}
    for number, source in enumerate(found[:: math.ceil(len(found) / FRAME_COUNT)]):
        picture = Image.open(source).convert("RGB")
        for width, height in SIZES:
            path = scratch / f"{number}-{width}.jpg"
            picture.resize((width, height)).save(path, quality=90)
            frames.setdefault(f"{width}x{height}", []).append(path)
    return frames


@dataclass(frozen=True)
class Server:
    process: psutil.Process
    port: int
    seconds_to_ready: float

    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def mebibytes(self) -> float:
        """Proportional set sizes, so that what its workers share counts once."""
        return float(sum(member.memory_full_info().pss for member in self.family()) / 2**20)

    def settle(self) -> None:
        """Waits out the requests that the last load left behind, lest the next one pay for them."""
        before, deadline = None, time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            now = [member.cpu_times() for member in self.family()]
            if now == before:
                return
            before = now
            time.sleep(0.1)


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def is_ready(port: int) -> bool:
    try:
        with closing(http.client.HTTPConnection(HOST, port, timeout=PATIENCE)) as connection:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
    except ConnectionError:
        return False


@contextmanager
def serving(command: list[str], environment: dict[str, str] | None = None) -> Iterator[Server]:
    port, start = free_port(), time.monotonic()
    with subprocess.Popen([*command, "--port", str(port)], env=environment) as process:
        try:
            while not is_ready(port):
                if process.poll() is not None or time.monotonic() > start + PATIENCE:
                    sys.exit(f"this did not get ready: {' '.join(command)}")
                time.sleep(0.005)
            yield Server(psutil.Process(process.pid), port, time.monotonic() - start)
        finally:
            process.terminate()


@dataclass(frozen=True)
class Load:
    rate: float
    median_ms: float
    mebibytes: float  # halfway through


def start_wrk(
    server: Server, files: list[Path], connections: int, seconds: int
) -> subprocess.Popen[str]:
    command = words("wrk", "--threads", 1, "--connections", connections, "--timeout", 30)
    command += words("--duration", seconds, "--script", Path(__file__).with_name("post.lua"))
    command += words(f"http://{HOST}:{server.port}/segment", "--", *files)
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def load(servers: list[Server], files: list[Path], connections: int, seconds: float) -> Load:
    """The servers get equal shares of the connections."""
    whole_seconds = max(round(seconds), 1)
    share = math.ceil(connections / len(servers))
    for server in servers:
        server.settle()
    runs = [start_wrk(server, files, share, whole_seconds) for server in servers]
    time.sleep(whole_seconds / 2)
    mebibytes = sum(server.mebibytes() for server in servers)
    results = [json.loads(run.communicate()[0].splitlines()[-1]) for run in runs]
    for result in results:
        if result["failed"] or not result["answered"]:
            sys.exit(f"{result['failed']} requests failed, and {result['answered']} were answered")
    rate = sum(result["answered"] / result["seconds"] for result in results)
    return Load(rate, min(result["median_ms"] for result in results), mebibytes)


def load_each_size(
    servers: list[Server], frames: Frames, clients: int, seconds: float
) -> dict[str, Load]:
    load(servers, next(iter(frames.values())), clients, 1)  # warms up
    return {size: load(servers, files, clients, seconds) for size, files in frames.items()}


def measure_crowd(servers: list[Server], frames: Frames, seconds: float) -> Round:
    loads = load_each_size(servers, frames, CONNECTIONS, seconds)
    rates = {
        Measure(f"{CONNECTIONS} clients, {size}: requests a second", more_is_better=True): each.rate
        for size, each in loads.items()
    }
    return rates | {
        Measure("Memory under load: MiB"): max(each.mebibytes for each in loads.values()),
        Measure("Time to ready: s"): servers[0].seconds_to_ready,
    }


def measure_one_client(server: Server, frames: Frames, seconds: float) -> Round:
    loads = load_each_size([server], frames, 1, seconds / 3)
    return {Measure(f"One client, {size}: ms"): each.median_ms for size, each in loads.items()}


def compare_services(setting: Setting, peer: Path, precision: str, frames: Frames) -> list[Row]:
    """polypd runs with its defaults throughout. The peer is set up anew for each kind of load."""

    def ours() -> Round:
        with serving(
            words(setting.program, "serve", "--no-admin", "--model", setting.model)
        ) as server:
            crowd = measure_crowd([server], frames, setting.seconds)
            return measure_one_client(server, frames, setting.seconds) | crowd

    @contextmanager
    def serving_peer(threads: int) -> Iterator[Server]:
        command = words(sys.executable, "-m", "uvicorn", f"{peer.stem}:app")
        command += words("--app-dir", peer.parent, "--no-access-log", "--log-level", "warning")
        environment = PEER_ENVIRONMENT | {
            "PEER_MODEL": str(setting.exported),
            "PEER_PRECISION": {"fp32": "f32", "bf16": "bf16"}[precision],
            "PEER_THREADS": str(threads),
            "PYTHONDONTWRITEBYTECODE": "1",  # beside the peer's source
        }
        with serving(command, environment) as server:
            yield server

    def theirs() -> Round:
        # A port for each worker: on a shared one, a single worker often takes every connection.
        with ExitStack() as stack:
            workers = [stack.enter_context(serving_peer(threads=1)) for _ in range(setting.cores)]
            crowd = measure_crowd(workers, frames, setting.seconds)
        with serving_peer(threads=setting.cores) as server:
            return measure_one_client(server, frames, setting.seconds) | crowd

    return alternate(ours, {f"FastAPI, OpenCV, OpenVINO {precision}": theirs}, setting.rounds)
