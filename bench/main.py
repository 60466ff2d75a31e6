"""Compares zklock with other locks, and measures its own costs.

Example, a quick look at one workload:
  bench/run --systems zklock --workloads own-2x8 --rounds 1 --warm-up 0
"""

import argparse
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import advisory
import budgets
import costs
import kept
import messages
import plot
import replicated
import report
from compare import Effort, compare
from harness import Stage
from programs import OUTPUT
from sql_systems import Zklock
from testbed import Testbed
from workloads import FAULT_TOLERANT, HEADLINE, REFERENCES, UNFAIR, WARM_UP, WIDE, ZKLOCK, Workload

COMPARISONS = {"headline": HEADLINE, "wide": WIDE}
COSTS = {
    measure.__name__: measure
    for measure in (
        *(kept.paced, kept.tries, kept.try_all, kept.used),
        *(advisory.advisory, costs.held, costs.latency, costs.once, costs.view, budgets.memory),
        *(budgets.overhead, budgets.idle, costs.traffic, messages.readers, messages.searches),
        *(replicated.hand_over, replicated.replicated),
    )
}
KEYS = {
    **{section: [each.key for each in workloads] for section, workloads in COMPARISONS.items()},
    "costs": list(COSTS),
}
ROUNDS = 3
SYSTEMS = (ZKLOCK, UNFAIR, *FAULT_TOLERANT, *REFERENCES)


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {section}: {' '.join(keys)}" for section, keys in KEYS.items())
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description=__doc__,
        epilog=f"systems: {' '.join(SYSTEMS)}\nworkloads:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )

    def one_of(known: Collection[str], text: str) -> str:
        if text not in known:
            parser.error(f"{text!r} is none of: {' '.join(known)}")
        return text

    def add_list(option: str, known: Collection[str], text: str) -> None:
        def parse(names: str) -> list[str]:
            return [one_of(known, name) for name in names.split(",")]

        parser.add_argument(option, type=parse, metavar="A,B", help=text)

    add = parser.add_argument
    add("sections", nargs="*", type=lambda text: one_of(KEYS, text), help="default: all three")
    add_list("--systems", SYSTEMS, "default: those that each workload names")
    add_list("--workloads", [key for keys in KEYS.values() for key in keys], "default: all")
    add("--seconds", type=int, default=1, help="of one round (default: %(default)s)")
    add("--rounds", type=int, default=ROUNDS, help="default: %(default)s")
    add("--warm-up", type=int, default=20, help="seconds for a JVM (default: %(default)s)")
    add("--output", type=Path, default=OUTPUT, help="directory (default: build/bench)")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or arguments.seconds < 1 or arguments.warm_up < 0:
        parser.error("--seconds and --rounds must be positive, and --warm-up not negative")
    return arguments


def default_systems(workload: Workload) -> list[str]:
    return [ZKLOCK, *workload.goals, *workload.beside]


def run_comparison(
    stage: Stage,
    workloads: Sequence[Workload],
    systems: list[str] | None,
    effort: Effort,
    stem: Path,
) -> Iterator[str]:
    """Yield the section's text as it grows."""
    results = []
    for result in compare(stage, [(w, systems or default_systems(w)) for w in workloads], effort):
        results.append(result)
        results.sort(key=lambda each: workloads.index(each[0]))
        yield report.comparison(results)
    if results:
        plot.draw(results, stem)


def run_costs(stage: Stage, keys: Sequence[str], effort: Effort) -> Iterator[str]:
    """Yield the section's text as it grows."""
    tables = []
    with Testbed(stage) as testbed:
        Zklock(testbed).warm_up(WARM_UP, effort.warm_up_seconds)
        for key in keys:
            tables.append(report.table(list(COSTS[key](testbed, effort))))
            yield "\n".join(tables)


def run_section(stage: Stage, section: str, keys: list[str], arguments: argparse.Namespace) -> None:
    effort = Effort(arguments.seconds, arguments.rounds, arguments.warm_up)
    path = arguments.output / f"{section}.md"
    if section in COMPARISONS:
        workloads = [workload for workload in COMPARISONS[section] if workload.key in keys]
        texts = run_comparison(stage, workloads, arguments.systems, effort, path)
    else:
        texts = run_costs(stage, keys, effort)
    page = ""
    # Saving after each workload keeps the earlier ones if a later one fails.
    for text in texts:
        page = f"{report.preamble(section, effort)}\n{text}"
        path.write_text(page)
    print(page, flush=True)


def main() -> None:
    arguments = parse_arguments()
    arguments.output.mkdir(parents=True, exist_ok=True)
    chosen = {
        section: [key for key in KEYS[section] if key in (arguments.workloads or KEYS[section])]
        for section in arguments.sections or KEYS
    }
    if not any(chosen.values()):
        raise SystemExit("bench/run: those sections have none of those workloads")
    with closing(Stage()) as stage:
        for section, keys in chosen.items():
            if keys:
                run_section(stage, section, keys, arguments)


if __name__ == "__main__":
    main()
