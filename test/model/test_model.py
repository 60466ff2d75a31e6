"""Has spin search every state of tickets.pml, and find the error when a rule is turned off.

MODEL_FULL=1 adds the larger searches, which take 6 minutes and 2.3 GB; -s shows the figures.
"""

import functools
import os
import re
import subprocess
from pathlib import Path

import pytest

MODEL = Path(__file__).with_name("tickets.pml")
NUMBERS = dict(re.findall(r"^#define (\w+) (\d+)", MODEL.read_text(), re.MULTILINE))

# Requests as tickets.pml spells them, then any of its switches.
SEARCHES = {
    "tries": "A+TRY B+TRY C+TRY",
    "series": "A+FIRST A B C",
    "cancel": "A+FIRST B+CANCEL C+TRY",
    "downgrade": "A+FIRST+DOWNGRADE B+SHARED C+TRY",
    "upgrade": "A+FIRST+SHARED A+UPGRADE B+SHARED C",
    "kept_in_turn": "A+FIRST+MAYBE_KEPT B+KEPT C+KEPT",
    "kept_and_try": "A+FIRST+KEPT B+KEPT C+TRY",
    "kept_and_timeout": "A+FIRST+MAYBE_KEPT A B+MAYBE_KEPT+TIMED",
    "firm_then_kept": "A+FIRST+SLOW A+KEPT B+TRY B+TRY",
    "kept_by_two_sharers": "A+FIRST+SHARED+KEPT B+SHARED+KEPT C+TRY",
    "sharers_stay": "A+FIRST+SHARED+KEPT A+SHARED B+SHARED+KEPT",
    "kept_upgrades": "A+FIRST+SHARED+KEPT A+UPGRADE B+SHARED+KEPT B+UPGRADE",
    "covered": "A+FIRST+MAYBE_KEPT A+SHARED B+SHARED+TRY",
    "covered_tries": "A+FIRST+KEPT A+SHARED+TRY A+TRY B+SHARED+TIMED",
    "covered_behind_a_writer": "A+FIRST+KEPT A+CANCEL A+SHARED+TIMED B+SHARED+TRY",
    "covered_upgrade": "A+FIRST+KEPT A+SHARED A+UPGRADE B",
    "kept_downgrade": "A+FIRST+KEPT+DOWNGRADE A+SHARED B+SHARED+KEPT",
}
LARGER_SEARCHES = {
    "kept_try_and_timeout": "A+FIRST+KEPT B+KEPT+TRY C+TIMED",
    "sharers_and_a_writer": "A+FIRST+SHARED+KEPT A+SHARED B+SHARED+KEPT C",
    "covered_and_two_rivals": "A+FIRST+KEPT A+SHARED B+SHARED+KEPT C+TRY",
    "covered_and_cancel": "A+FIRST+KEPT A+SHARED A+CANCEL B+SHARED+TRY",
    "covered_and_downgrade": "A+FIRST+KEPT A+SHARED A+DOWNGRADE B+SHARED+TRY",
    "late_worker_kept": "A+FIRST+KEPT A+SHARED B+SHARED+KEPT+TRY -DLATE_WORKER=1",
    "late_worker_sharers": "A+FIRST+SHARED+KEPT B+SHARED+KEPT B+TRY -DLATE_WORKER=1",
    "series_never_kept": "A+FIRST A B+TRY A+SHARED -DKEEP=0",
    "firm_at_any_time": "A+SLOW B+TRY+SLOW C+TRY+SLOW",
    "late_worker_no_linger": "A+FIRST+SLOW B+TRY C -DLATE_WORKER=1 -DLINGER=0",
    "cancel_and_timeout": "A B+CANCEL C+TIMED",
    "series_and_tries": "A+FIRST A B+TRY C+TRY",
    "try_beside_a_waiter": "C+FIRST A+TRY+SLOW A+CANCEL B+TRY",
    "remembered_witness": "A+FIRST B+TRY B+TRY C+TRY",
    "downgrade_and_shared_try": "A+FIRST+DOWNGRADE B+SHARED C+SHARED+TRY",
    "downgrade_within_a_series": "A+FIRST+DOWNGRADE A+CANCEL B+SHARED+TRY",
    "upgrade_and_try": "A+FIRST+SHARED A+UPGRADE B+TRY C+SHARED",
    "upgrade_within_a_series": "A+FIRST+SHARED A+UPGRADE A+SHARED C+CANCEL",
    "upgrade_that_tries": "A+FIRST+SHARED A+UPGRADE+TRY B+SHARED+TRY C+TRY",
    "two_upgrades": "A+FIRST+SHARED A+UPGRADE B+SHARED B+UPGRADE C+TRY",
}

# For each rule, the promise that rests on it and requests that show so.
RULES = {
    "FIRM": ("false_has_witness", "A B+TRY"),
    "FIRM_DEADLOCK": ("deadlock_is_real", "A+FIRST+SHARED A+UPGRADE B+TRY"),
    "WRITE_BEFORE_REFUSAL": ("false_has_witness", "A+FIRST B+TRY B+TRY"),
    "AWAIT_DELETE": ("false_has_witness", "A+FIRST+SLOW B+TRY"),
    "AWAIT_DOWNGRADE": ("false_has_witness", "A+FIRST+SLOW+DOWNGRADE B+SHARED+TRY"),
    "MIX": ("deadlock_is_real", "A+FIRST+SHARED A+UPGRADE B+TRY+SLOW B+CANCEL"),
    "SEAL": ("no_overtaking", "A+FIRST A B -DKEEP=0"),
    "DOWNGRADE": ("one_holder", "A+FIRST+DOWNGRADE A B+SHARED"),
    "UPGRADE": ("one_holder", "A+FIRST+SHARED A+UPGRADE A+SHARED"),
    "DEADLOCK": ("no_hang", "A+FIRST+SHARED A+UPGRADE B"),
    "WATCH": ("no_hang", "A+FIRST B C"),
    "UNWATCH": ("nothing_left", "A+FIRST+SLOW B+TRY"),
    "YIELD": ("no_hang", "A+FIRST+KEPT B"),
    "SEALED_TURNS_FIRM": ("no_hang", "A+FIRST+KEPT B+TIMED"),
    "FIRM_GOES": ("no_hang", "A+FIRST+SLOW A"),
    "IDLE_WATCH": ("nothing_left", "A+FIRST+SHARED+KEPT B+SHARED"),
    "EVICT_IDLE": ("one_holder", "A+FIRST+KEPT B"),
    "SEAL_SHARED": ("no_overtaking", "B+FIRST A+SHARED C A+SHARED"),
    "STAY_OPEN": ("kept_stays", "A+FIRST+SHARED+KEPT B+SHARED"),
    "AWAIT_LISTING": ("kept_stays", "A+FIRST+SHARED+KEPT B+SHARED"),
    "COVER": ("no_overtaking", "A+FIRST+KEPT A+SHARED B"),
    "SERVE": ("one_holder", "A+FIRST+KEPT A+SHARED A"),
    "SHARE_IF_FOLLOWED": ("false_has_witness", "A+FIRST+KEPT A+SHARED B+SHARED+TRY"),
}

if os.environ.get("MODEL_FULL"):
    SEARCHES |= LARGER_SEARCHES
    SEARCHES |= {f"obeying_{rule}": requests for rule, (_, requests) in RULES.items()}


def run(command: list[str | Path], directory: Path, **environment: str) -> str:
    done = subprocess.run(
        command,
        cwd=directory,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def search(tmp_path_factory):
    """Runs a search and returns what it prints. Those with the same switches share a verifier."""

    @functools.cache
    def build(cycles: bool, *switches: str) -> Path:
        directory = tmp_path_factory.mktemp("verifier")
        run(["spin", *switches, "-a", MODEL], directory)
        gcc = ["gcc", "-w", "-O1", "-DNOREDUCE", "-DMEMLIM=4000"]
        run([*gcc, "-DNP" if cycles else "-DSAFETY", "-o", "pan", "pan.c"], directory)
        return directory

    def search(words: str, *, broken: str | None = None, cycles: bool = False) -> str:
        switches = [word for word in words.split() if word.startswith("-D")]
        requests = [word for word in words.split() if word not in switches]
        sums = [sum(int(NUMBERS[part]) for part in request.split("+")) for request in requests]
        rule = NUMBERS[f"RULE_{broken}"] if broken else "0"
        command = ["./pan", "-n", "-m10000", "-w22", *(["-l"] if cycles else [])]
        return run(command, build(cycles, *switches), REQUESTS=" ".join(map(str, sums)), BREAK=rule)

    return search


def assert_complete_and_clean(output):
    assert "Full statespace search" in output
    assert not re.search("Search not completed|depth too small|out of memory|MEMLIM", output)
    assert "errors: 0" in output, output
    print(*re.findall(r"depth reached \d+|\S+ states, stored|elapsed time .*", output), sep=", ")


@pytest.mark.parametrize("name", SEARCHES)
def test_promises_hold_in_every_state(name, search):
    assert_complete_and_clean(search(SEARCHES[name]))


@pytest.mark.parametrize(
    "requests", ["A+FIRST B+TIMED C", "A+FIRST+KEPT A+SHARED B+SHARED+KEPT+TIMED"]
)
def test_workers_never_go_round_in_circles(requests, search):
    assert_complete_and_clean(search(requests, cycles=True))


@pytest.mark.parametrize("rule", RULES)
def test_a_promise_fails_without_its_rule(rule, search):
    promise, requests = RULES[rule]
    assert f"assertion violated {promise} " in search(requests, broken=rule)


def test_a_try_that_sends_no_write_reads_for_ever(search):
    output = search("A+FIRST B+TIMED", broken="PROBE_WRITE", cycles=True)
    assert "pan:1: non-progress cycle" in output
