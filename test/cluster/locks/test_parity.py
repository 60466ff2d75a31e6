"""Random programs get the same answers from zklock as from PostgreSQL's advisory locks.

The programs never wait, prepare or change database, which keeps them clear of the documented
differences: an upgrade does not jump the queue, PREPARE is refused, and locks span databases.
"""

import random

import pytest

from harness import SqlError
from support.parity import CAUGHT, STATEMENTS

STEPS = 1500

# zklock's function, PostgreSQL's, and how often to call it.
FUNCTIONS = [
    ("zk_try_lock", "pg_try_advisory_lock", 3),
    ("zk_try_lock_shared", "pg_try_advisory_lock_shared", 3),
    ("zk_try_xact_lock", "pg_try_advisory_xact_lock", 5),
    ("zk_try_xact_lock_shared", "pg_try_advisory_xact_lock_shared", 5),
    ("zk_unlock", "pg_advisory_unlock", 4),
    ("zk_unlock_shared", "pg_advisory_unlock_shared", 4),
]


def random_step(chance):
    """Return a statement for zklock and its twin for advisory locks."""
    key = chance.randrange(3)
    steps = [(statement, statement, weight) for statement, weight in STATEMENTS]
    steps.append(("SELECT zk_unlock_all()", "SELECT pg_advisory_unlock_all()", 2))
    for ours, theirs, weight in FUNCTIONS:
        for form, share in (("SELECT {}", 1), (CAUGHT, 0.1)):
            calls = form.format(f"{ours}('{key}')"), form.format(f"{theirs}({key})")
            steps.append((*calls, weight * share))
    return chance.choices(steps, [step[2] for step in steps])[0][:2]


def outcome(client, statement):
    client.notices.clear()
    try:
        answer = client.sql(statement)
    except SqlError as error:
        answer = error.sqlstate
    return answer, [notice.severity for notice in client.notices]


@pytest.mark.parametrize("seed", range(3))
def test_random_programs_agree(a, rival, seed):
    chance = random.Random(seed)
    twins = [(instance.connect(), a.connect()) for instance in (a, a, rival)]
    history = []
    for step in range(STEPS):
        who = chance.randrange(len(twins))
        statements = random_step(chance)
        history.append(f"{who}: {statements[0]}")

        ours, theirs = map(outcome, twins[who], statements)

        assert ours == theirs, f"step {step}, after:\n" + "\n".join(history[-60:])
        # An aborted transaction would refuse most of the program.
        if ours[0] == "25P02":
            recovery = chance.choice(["ROLLBACK", "ROLLBACK TO s"])
            history.append(f"{who}: {recovery}")
            assert outcome(twins[who][0], recovery) == outcome(twins[who][1], recovery)
