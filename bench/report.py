"""Writes results as Markdown."""

import os
import platform
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from compare import Effort, Rates
from workloads import FAULT_TOLERANT, LOCAL, REFERENCES, UNFAIR, ZKLOCK, Workload

Row = Sequence[str]
Comparison = Sequence[tuple[Workload, Rates]]

_ABSENT = "-"
_CAPTION = """\
Cycles a second. The ratio is zklock's to the best fault-tolerant peer that ran, and the share is of
`local`, which is PostgreSQL's own advisory lock.

Where many names come back, each system runs the workload unmeasured directly before each round: for
the time shown if it keeps a znode for each name, and otherwise for a second. Those rows show a
steady state, and the never-repeated names show a first use.

"""


def number(value: float) -> str:
    """Format with at least three significant digits."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def with_spread(samples: Sequence[float]) -> str:
    middle = median(samples)
    if len(samples) == 1 or not middle:
        return number(middle)
    return f"{number(middle)} ±{(max(samples) - min(samples)) / 2 / middle:.0%}"


def verdict(goal: str, met: bool) -> str:
    return f"{goal}: {'met' if met else '**missed**'}"


def table(rows: Sequence[Row]) -> str:
    """The first row is the header."""
    header, *body = rows
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, rule, *body])


def preamble(section: str, effort: Effort) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return (
        f"# {section.capitalize()}\n\n"
        f"{os.cpu_count()} cores of {next(models, platform.machine())}, shared by clients and"
        f" servers; fsync on. Medians of {effort.rounds} x {effort.seconds} s, ± half the range.\n"
    )


def comparison(results: Comparison) -> str:
    peers = _measured(FAULT_TOLERANT, results)
    references = _measured(REFERENCES, results)

    def rows(workload: Workload, rates: Rates) -> Iterator[Row]:
        def cells(*names: str) -> list[str]:
            return [with_spread(rates[name]) if name in rates else _ABSENT for name in names]

        for subject in [name for name in (ZKLOCK, UNFAIR) if name in rates] or [ZKLOCK]:
            title = workload.title + (", `zklock.fair = off`" if subject == UNFAIR else "")
            judged = _judge(workload, rates, subject)
            yield [
                title,
                *cells(subject, *peers),
                *judged,
                str(workload.warm_up_s),
                *cells(*references),
            ]

    header = ["workload", ZKLOCK, *peers, "ratio", "share", "goal", "warm-up, s", *references]
    return _CAPTION + table([header, *(row for result in results for row in rows(*result))])


def _measured(names: Sequence[str], results: Comparison) -> list[str]:
    return [name for name in names if any(name in rates for _, rates in results)]


def _judge(workload: Workload, rates: Rates, subject: str) -> tuple[str, str, str]:
    """Return the cells of the ratio, the share and the goal."""

    def against(*others: str) -> float | None:
        best = max((median(rates[name]) for name in others if name in rates), default=0)
        return median(rates[subject]) / best if subject in rates and best else None

    ratio, share = against(*FAULT_TOLERANT), against(LOCAL)
    goal = _ABSENT
    if least := workload.goals.get(subject):
        goal = f"{least:g}x" if ratio is None else verdict(f"{least:g}x", ratio >= least)
    elif least := workload.local_goal:
        goal = f"{least:.0%}" if share is None else verdict(f"{least:.0%}", share >= least)
    return (
        _ABSENT if ratio is None else f"**{number(ratio)}x**",
        _ABSENT if share is None else f"{share:.0%}",
        goal,
    )
