"""The engine alone: one frame against OpenVINO, and one step of training against PyTorch."""

import sys
from functools import partial

from bench.setting import PEER_ENVIRONMENT, Setting, run_json
from bench.table import Measure, Round, Row, alternate

TRAINING_BATCH = 16


def time_polypd(setting: Setting, *options: object) -> float:
    result = run_json(setting.program, "bench", "--json", "--model", setting.model, *options)
    return float(result["median_ms"])


def time_peer(module: str, *arguments: object) -> float:
    command = (sys.executable, "-m", f"bench.{module}", *arguments)
    return float(run_json(*command, environment=PEER_ENVIRONMENT))


def network_measure(precision: str, threads: int) -> Measure:
    return Measure(f"Network, batch 1, {precision}, {threads} thread{'s' * (threads > 1)}: ms")


def compare_networks(setting: Setting) -> list[Row]:
    seconds = setting.seconds / 3
    cases = [(each, threads) for each in setting.precisions for threads in {1, setting.cores}]

    def ours() -> Round:
        return {
            network_measure(precision, threads): time_polypd(
                setting, "--precision", precision, "--threads", threads, "--seconds", seconds
            )
            for precision, threads in cases
        }

    def openvino() -> Round:
        return {
            network_measure(*case): time_peer("openvino_network", setting.exported, *case, seconds)
            for case in cases
        }

    return alternate(ours, {"OpenVINO": openvino}, setting.rounds)


def peers_best_precision(setting: Setting, networks: list[Row]) -> str:
    """On one thread, which is how its service's workers run."""
    times = {row.measure: min(row.theirs) for row in networks}
    return min(setting.precisions, key=lambda precision: times[network_measure(precision, 1)])


def compare_training(setting: Setting, modes: list[str]) -> list[Row]:
    precision = setting.precisions[-1]
    measure = Measure(f"Training step, batch {TRAINING_BATCH}, {precision}: ms")

    def ours() -> Round:
        options = ("--batch", TRAINING_BATCH, "--precision", precision, "--threads", setting.cores)
        return {measure: time_polypd(setting, "--train", *options, "--seconds", setting.seconds)}

    def pytorch(mode: str) -> Round:
        work = (setting.model, setting.input_size, TRAINING_BATCH, precision, mode)
        return {measure: time_peer("torch_training", *work, setting.cores, setting.seconds)}

    return alternate(
        ours, {f"PyTorch, {mode}": partial(pytorch, mode) for mode in modes}, setting.rounds
    )
