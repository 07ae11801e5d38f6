"""The report, and the exit status that sums it up."""

from collections import Counter

from bench.gpu_check.visit import Part, Verdict, Visit

EXIT_FAILED = 1
EXIT_INCOMPLETE = 3
QUOTED_LINES = 40  # from each end of what a part printed
PROGRESS = ("case ", "CC ", "NVCC ")

STAND_IN = (
    "**This is a rehearsal on a stand-in. No card was used.** It shows that the check works, and "
    "says nothing of a card's results or speed."
)
METHOD = (
    "A time is the median of the rounds, with their range. The two sides take turns, at the same "
    "precision, and both replay one CUDA graph that includes the copies from and to pinned "
    "memory. The targets were set for an H100."
)


def exit_status(parts: list[Part]) -> int:
    verdicts = {part.verdict for part in parts}
    if Verdict.FAILED in verdicts:
        return EXIT_FAILED
    return 0 if verdicts == {Verdict.PASSED} else EXIT_INCOMPLETE


def quote(printed: str) -> str:
    lines = [line for line in printed.splitlines() if not line.startswith(PROGRESS)]
    if len(lines) > 2 * QUOTED_LINES:
        lines[QUOTED_LINES:-QUOTED_LINES] = ["..."]
    return "\n".join(f"    {line}" for line in lines)


def tally(parts: list[Part]) -> str:
    counts = Counter(part.verdict for part in parts)
    return ", ".join(f"{counts[each]} {each.value}" for each in Verdict if counts[each]) + "."


def markdown(visit: Visit, parts: list[Part]) -> str:
    rows = [
        ("Part", "Verdict", "Finding"),
        ("---", "---", "---"),
        *((part.name, part.verdict.value, part.finding.replace("|", "/")) for part in parts),
    ]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    blocks = ["# polypd's GPU check", *[STAND_IN] * visit.stand_in, tally(parts), table]
    if not visit.stand_in:
        blocks.append(METHOD)
    for part in parts:
        if part.verdict in (Verdict.FAILED, Verdict.NOT_RUN) and part.printed:
            blocks += [f"## {part.name}", quote(part.printed)]
    return "\n\n".join(blocks) + "\n"


def write(visit: Visit, parts: list[Part]) -> None:
    (visit.out / "report.md").write_text(markdown(visit, parts))
    sections = [f"==== {part.name}\n{part.printed}" for part in parts]
    (visit.out / "log.txt").write_text("\n".join(sections))
