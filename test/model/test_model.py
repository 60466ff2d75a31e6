"""Has spin search every state of tickets.pml, and find the error when a rule is turned off.

MODEL_FULL=1 adds the larger searches, which take minutes and 2 GB; pytest's -s shows the figures.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

MODEL = Path(__file__).with_name("tickets.pml")

# Requests as tickets.pml spells them, then any of its switches.
SEARCHES = {
    "tries": "A+TRY B+TRY C+TRY",
    "series": "A+FIRST A B C",
    "cancel": "A+FIRST B+CANCEL C+TRY",
    "downgrade": "A+FIRST+DOWNGRADE B+SHARED C+TRY",
    "upgrade": "A+FIRST+SHARED A+UPGRADE B+SHARED C",
}
LARGER_SEARCHES = {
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
    "SEAL": ("no_overtaking", "A+FIRST A B"),
    "DOWNGRADE": ("one_holder", "A+FIRST+DOWNGRADE A B+SHARED"),
    "UPGRADE": ("one_holder", "A+FIRST+SHARED A+UPGRADE A+SHARED"),
    "DEADLOCK": ("no_hang", "A+FIRST+SHARED A+UPGRADE B"),
    "WATCH": ("no_hang", "A+FIRST B C"),
    "UNWATCH": ("nothing_left", "A+FIRST+SLOW B+TRY"),
}

if os.environ.get("MODEL_FULL"):
    SEARCHES |= LARGER_SEARCHES
    SEARCHES |= {f"obeying_{rule}": requests for rule, (_, requests) in RULES.items()}


def search(directory, requests, *, broken=None, cycles=False):
    """Builds the verifier and returns what it prints."""
    defines = [
        word if word.startswith("-D") else f"-DR{number}={word}"
        for number, word in enumerate(requests.split())
    ]
    if broken:
        defines.append(f"-DBREAK=RULE_{broken}")

    # An error turns up in less time than the optimizer takes.
    gcc = ["gcc", "-w", "-O0" if broken else "-O1", "-DNOREDUCE", "-DMEMLIM=8000"]
    for command in (
        ["spin", *defines, "-a", MODEL],
        [*gcc, "-DNP" if cycles else "-DSAFETY", "-o", "pan", "pan.c"],
        ["./pan", "-n", "-m10000", "-w22", *(["-l"] if cycles else [])],
    ):
        run = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
        assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def assert_complete_and_clean(output):
    assert "Full statespace search" in output
    assert not re.search("Search not completed|depth too small|out of memory|MEMLIM", output)
    assert "errors: 0" in output, output
    print(*re.findall(r"depth reached \d+|\S+ states, stored|elapsed time .*", output), sep=", ")


@pytest.mark.parametrize("name", SEARCHES)
def test_promises_hold_in_every_state(name, tmp_path):
    assert_complete_and_clean(search(tmp_path, SEARCHES[name]))


def test_workers_never_go_round_in_circles(tmp_path):
    assert_complete_and_clean(search(tmp_path, "A+FIRST B+TIMED C", cycles=True))


@pytest.mark.parametrize("rule", RULES)
def test_a_promise_fails_without_its_rule(rule, tmp_path):
    promise, requests = RULES[rule]
    assert f"assertion violated {promise} " in search(tmp_path, requests, broken=rule)


def test_a_try_that_sends_no_write_reads_for_ever(tmp_path):
    output = search(tmp_path, "A+FIRST B+TIMED", broken="PROBE_WRITE", cycles=True)
    assert "pan:1: non-progress cycle" in output
