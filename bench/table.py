"""Rounds of measurement, taken in turns, and the Markdown table that sums them up."""

import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Measure:
    title: str
    more_is_better: bool = False


Round = dict[Measure, float]


@dataclass(frozen=True)
class Row:
    measure: Measure
    peer: str
    ours: list[float]
    theirs: list[float]

    @property
    def advantage(self) -> float:
        ratio = median(self.ours) / median(self.theirs)
        return ratio if self.measure.more_is_better else 1 / ratio


def alternate(
    ours: Callable[[], Round], peers: dict[str, Callable[[], Round]], rounds: int
) -> list[Row]:
    """Taking turns spreads a machine's drift over everyone. Each row shows its best peer."""
    samples: dict[str, dict[Measure, list[float]]] = defaultdict(lambda: defaultdict(list))
    contenders = list({"polypd": ours, **peers}.items())
    for number in range(rounds):
        for name, run in contenders[:: -1 if number % 2 else 1]:
            print(f"round {number + 1} of {rounds}: {name}", file=sys.stderr)
            for measure, value in run().items():
                samples[name][measure].append(value)

    def against_best(measure: Measure, values: list[float]) -> Row:
        rivals = [name for name in peers if measure in samples[name]]
        rows = [Row(measure, name, values, samples[name][measure]) for name in rivals]
        return min(rows, key=lambda row: row.advantage)

    return [against_best(measure, values) for measure, values in samples["polypd"].items()]


def summary(values: list[float]) -> str:
    middle = median(values)
    places = 0 if middle >= 100 else 1 if middle >= 10 else 2
    return f"{middle:.{places}f} ({min(values):.{places}f} to {max(values):.{places}f})"


def markdown(rows: list[Row]) -> str:
    lines = [["Measure", "polypd", "Peer", "Advantage", "The peer is"], ["---"] * 5]
    for row in rows:
        figures = [summary(row.ours), summary(row.theirs), f"{row.advantage:.2f}x"]
        lines.append([row.measure.title, *figures, row.peer])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
