"""Random programs get the same answers from cluster-wide advisory locks as from plain ones.

Each step runs first on a server without zklock, which decides who is to wait and who is to go on.
"""

import collections
import random

import psycopg
import pytest

from harness import SqlError, wait_until
from harness.wait import PATIENCE
from support.parity import CAUGHT, STATEMENTS

STEPS = 800

# By the number of arguments. In pg_locks, 4294967298 and (1, 2) differ only in objsubid.
KEYS = {0: [""], 1: ["4294967298", "4294967298", "-1"], 2: ["1,2", "1,2", "-1,-1"]}
NULL_KEYS = {
    0: [""],
    1: ["NULL", "(SELECT NULL::bigint)"],
    2: ["1,NULL", "(SELECT NULL::int),2"],
}
FORMS = ["SELECT {}", "SELECT {}", "SELECT * FROM {}", "SELECT to_json(t) FROM (SELECT {}) t"]

FUNCTIONS = (
    "SELECT proname, pronargs FROM pg_proc WHERE proname ~ '^pg_(try_)?advisory_' ORDER BY 1, 2"
)
PG_LOCKS = """
    SELECT pid, CASE objsubid WHEN 1 THEN (classid::bigint << 32 | objid::bigint)::text
                              ELSE classid::int || ',' || objid::int END,
           mode, granted, pg_blocking_pids(pid)
    FROM pg_locks WHERE locktype = 'advisory'"""
PG_WAITERS = "SELECT pid FROM pg_locks WHERE NOT granted"
ALL_WAITERS = f"{PG_WAITERS} UNION SELECT pid FROM zk_local_locks WHERE NOT granted AND ticket > ''"


@pytest.fixture(autouse=True)
def _no_deadlock_checks(cluster):
    """A timer would pick different victims on the two sides. The programs cancel instead."""
    cluster.settings["deadlock_timeout"] = "1h"


@pytest.fixture
def plain(cluster):
    return cluster.instance("plain", settings={"deadlock_timeout": "1h"}, extension=False)


class Side:
    """The sessions on one side of the comparison, which are known by their numbers."""

    def __init__(self, homes):
        self.homes = homes
        self.clients = [instance.connect() for instance in homes]
        self.numbers = {client.pid: who for who, client in enumerate(self.clients)}
        self.pending = {}

    def start(self, who, statement):
        self.clients[who].notices.clear()
        self.pending[who] = self.clients[who].start(statement)

    def finish(self, who):
        try:
            answer = self.pending.pop(who).rows()
        except SqlError as error:
            answer = error.sqlstate, error.message
        return answer, [str(notice) for notice in self.clients[who].notices]

    def rows(self, query):
        """Ask each instance, and put the session's number in place of the leading pid."""
        rows = [row for instance in set(self.homes) for row in instance.sql(query)]
        return [(self.numbers[pid], *rest) for pid, *rest in rows]

    def await_blocked(self, waiters):
        """Wait until each statement has ended or is blocked, and return who is blocked."""
        running = set()

        def none_is_busy():
            nonlocal running
            running = {who for who, pending in self.pending.items() if not pending.done()}
            return not running or running <= {who for (who,) in self.rows(waiters)}

        wait_until(none_is_busy, what="each statement to end or block")
        return running

    def pg_locks(self):
        return sorted(
            (*row, sorted(self.numbers[pid] for pid in blockers))
            for *row, blockers in self.rows(PG_LOCKS)
        )


class Program:
    """Runs each step on both sides, and compares all that a client can see of it."""

    def __init__(self, homes, plain, seed):
        self.chance = random.Random(seed)
        self.ours, self.theirs = Side(homes), Side([plain] * len(homes))
        self.is_spread = len(set(homes)) > 1
        self.functions = plain.sql(FUNCTIONS)
        self.locks = []
        self.waiting = set()
        self.aborted = set()
        self.calls = {}
        self.called = set()
        self.seen = collections.Counter()
        self.history = []

    def run(self):
        try:
            for _ in range(STEPS):
                self.step()
            for who in range(len(self.ours.clients)):
                if who in self.waiting:
                    self.cancel(who)
                self.execute(who, "ROLLBACK")
                self.execute(who, "SELECT pg_advisory_unlock_all()")
        except (AssertionError, TimeoutError) as error:
            error.add_note("after:\n" + "\n".join(self.history[-60:]))
            raise

    def step(self):
        who = self.chance.randrange(len(self.ours.clients))
        if who in self.waiting:
            if self.chance.random() < 0.15:
                self.cancel(who)
        elif who in self.aborted and self.chance.random() < 0.9:
            self.execute(who, self.chance.choice(["ROLLBACK", "ROLLBACK TO s", "ROLLBACK TO s"]))
        elif self.chance.random() < 0.35:
            self.execute(who, self.chance.choices(*zip(*STATEMENTS, strict=True))[0])
        else:
            self.call(who)

    def call(self, who):
        weights = [
            8 if name.endswith("_all") else 1 + ("xact" in name) for name, _ in self.functions
        ]
        ((name, count),) = self.chance.choices(self.functions, weights)
        is_null = self.chance.random() < 0.05
        key = self.chance.choice((NULL_KEYS if is_null else KEYS)[count])
        # Across instances the order of a queue differs, so nobody asks for what somebody awaits.
        awaited = {key for _, key, _, granted, _ in self.locks if not granted}
        if self.is_spread and key in awaited and "unlock" not in name:
            return
        if not is_null:
            self.calls[who] = name, count
        held = {mode for holder, held, mode, _, _ in self.locks if (holder, held) == (who, key)}
        if held == {"ShareLock"} and name.endswith("_lock"):
            self.seen["upgrade"] += 1
        self.execute(who, self.chance.choice([*FORMS, CAUGHT]).format(f"{name}({key})"))

    def execute(self, who, statement):
        self.history.append(f"{who}: {statement}")
        for side in (self.theirs, self.ours):
            side.start(who, statement)
        self.compare()

    def cancel(self, who):
        self.history.append(f"{who} is cancelled")
        for side in (self.theirs, self.ours):
            side.clients[who].cancel()
            assert side.pending[who].done(within=PATIENCE)
        self.compare()

    def compare(self):
        waiting = self.theirs.await_blocked(PG_WAITERS)
        for who in sorted(self.theirs.pending.keys() - waiting):
            answer, notices = self.theirs.finish(who)
            assert self.ours.finish(who) == (answer, notices)
            self.note(who, answer, notices)
        assert self.ours.await_blocked(ALL_WAITERS if self.is_spread else PG_WAITERS) == waiting
        self.waiting = waiting

        self.locks = self.theirs.pg_locks()
        if not self.is_spread:
            assert self.ours.pg_locks() == self.locks
        assert set(self.ours.rows("SELECT pid, name FROM zk_local_locks WHERE granted")) == {
            (who, f"advisory:postgres:{key}") for who, key, _, granted, _ in self.locks if granted
        }

    def note(self, who, answer, notices):
        has_failed = isinstance(answer, tuple)
        function = self.calls.pop(who, None)
        (self.aborted.add if has_failed else self.aborted.discard)(who)
        if function and not has_failed:
            self.called.add(function)
        if who in self.waiting:
            self.seen["cancelled wait" if has_failed else "granted wait"] += 1
        if any("you don't own a lock" in notice for notice in notices):
            self.seen["needless unlock"] += 1


@pytest.mark.parametrize("seed", range(2))
def test_random_programs_agree_with_plain_postgresql(a, rival, plain, seed):
    program = Program([a, a, rival], plain, seed)

    program.run()

    wait_until(lambda: not a.sql("TABLE zk_locks"))
    assert len(program.called) == len(program.functions) == 21
    assert set(program.seen) == {"upgrade", "granted wait", "cancelled wait", "needless unlock"}


@pytest.mark.core
def test_result_columns_keep_their_names_and_types(a, plain):
    statements = [
        form.format(f"{name}({KEYS[count][0]})")
        for name, count in plain.sql(FUNCTIONS)
        for form in ("SELECT {}", "SELECT * FROM {}", "SELECT (SELECT {})")
    ]

    def columns(instance):
        with psycopg.connect(instance.conninfo(), autocommit=True) as connection:
            descriptions = [connection.execute(each).description for each in statements]
        return [(column.name, column.type_code) for (column,) in descriptions]

    assert columns(a) == columns(plain)
    assert a.value("SELECT zookeeper_grants FROM zk_status") > 0
