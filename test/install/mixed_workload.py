"""Keeps every instance busy with locks and a job, in ways that 1.0 has too, and judges the result.

The lock clients and most of the judging are those of the fault run.
"""

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psycopg

from faults.checker import DEADLOCK, violations
from faults.history import Failure, Fault, History
from faults.workload import HOMES, SCHEMA, Actor
from harness import Client, Instance, SqlError, wait_until

CLIENTS_PER_INSTANCE = 2
SESSION_TIMEOUT = 30

JOB = "every-tick"
TICK_SECONDS = 2
EVERY = f"'{TICK_SECONDS} seconds'"
TICK = f"date_bin({EVERY}, now(), '2001-01-01 00:00+00')"
RECORD = f"INSERT INTO runs SELECT '{JOB}', %s FROM pg_sleep(0.2)"
ONCE = f"DO $$ BEGIN IF zk_once('{JOB}', {EVERY}) THEN {RECORD % TICK}; END IF; END $$"
RUN = f"CALL zk_run('{JOB}', {EVERY}, format($${RECORD % '%L'}$$, {TICK}))"

# What a stage of the upgrade lasts at least.
STAGE_TICKS = 3
STAGE_HOLDS_PER_INSTANCE = 50


class Locker(Actor):
    """Leaves the settings at their defaults, which differ between the releases."""

    def __init__(self, instance: Instance, history: History, seed: str) -> None:
        super().__init__(instance, history, seed)
        for activity in ("advisory", "run", "look", "count", "home"):
            del self._activities[activity]
        self._activities["steady"] = self._steady

    def _steady(self) -> bool:
        """Uses a name often enough for 1.1 to keep its ticket, and at times takes another's."""
        if self._chance.random() < 0.2:
            return self._lock(self._chance.choice(list(HOMES.values())), shared=False)
        for _ in range(5):
            self._call("SELECT zk_lock(%s), zk_unlock(%s)", *[HOMES[self._instance.name]] * 2)
        return self._lock(HOMES[self._instance.name], shared=False)

    def _round(self, activity: str) -> None:
        if self._client is None:
            self._client = Client(self._instance.conninfo())
            self._backend = f"{self._instance.name}/{self._client.pid}"
        self._held = []
        self._xact = self._chance.choice([False, True])
        self._call("BEGIN")
        if (succeeded := self._activities[activity]()) and self._held:
            self._call("SELECT pg_sleep(%s)", self._chance.choice([0, 0, 0.01, 0.01, 0.15]))
        self._finish()
        if succeeded:
            self.rounds.append(activity)


class Workload:
    def __init__(self, instances: Sequence[Instance]) -> None:
        self._instances = instances
        # A history for each instance tells whose errors are whose.
        self._history = History(SESSION_TIMEOUT, 0)
        self._own = {each.name: replace(self._history, failures=[]) for each in instances}
        self._stop = threading.Event()
        self._began = self._ended = 0.0

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        lockers = []
        for instance in self._instances:
            instance.sql(SCHEMA)
            own = self._own[instance.name]
            lockers += [
                Locker(instance, own, f"{instance.name} {n}") for n in range(CLIENTS_PER_INSTANCE)
            ]
        with ThreadPoolExecutor(len(lockers) + len(self._instances)) as pool:
            self._began = time.time()
            futures = [pool.submit(locker.run, self._stop) for locker in lockers]
            futures += [pool.submit(self._fire, instance) for instance in self._instances]
            try:
                yield
            finally:
                self._ended = time.time()
                self._stop.set()
        for future in futures:
            future.result()
        rounds = Counter(activity for locker in lockers for activity in locker.rounds)
        # Actor counts on an activity that the lockers do not have.
        self._history.rounds = Counter({name: rounds[name] for name in lockers[0]._activities})
        for locker in lockers:
            locker.close()

    def _fire(self, instance: Instance) -> None:
        """Calls the job several times a tick, as pg_cron would, by zk_run once there is one."""
        while not self._stop.wait(0.2):
            try:
                with contextlib.closing(Client(instance.conninfo())) as client:
                    client.sql(RUN if client.value("SELECT to_regproc('zk_run')") else ONCE)
            except psycopg.OperationalError as error:
                self._own[instance.name].failures.append(Failure("08006", str(error), JOB))
            except SqlError as error:
                self._own[instance.name].failures.append(Failure(error.sqlstate, str(error), JOB))

    def _ticks(self) -> list[int]:
        """Return the number of each tick of the job, once for each committed run."""
        query = "SELECT extract(epoch FROM tick)::bigint / %s FROM runs WHERE job = %s"
        return [n for each in self._instances for (n,) in each.sql(query, TICK_SECONDS, JOB)]

    def carry_on(self, stage: str) -> None:
        """Wait until the job has run for some ticks, and every instance has had its locks."""
        began, holds, ticks = time.time(), len(self._history.holds), len(self._ticks())

        def has_worked() -> bool:
            counts = Counter(hold.instance for hold in self._history.holds[holds:] if hold.proven)
            fewest = min(counts[instance.name] for instance in self._instances)
            return fewest >= STAGE_HOLDS_PER_INSTANCE and len(self._ticks()) >= ticks + STAGE_TICKS

        wait_until(has_worked, within=120, what=f"the workload, with {stage}")
        print(
            f"{stage}: {len(self._history.holds) - holds} holds,"
            f" {len(self._ticks()) - ticks} ticks, {time.time() - began:.1f} s"
        )

    @contextlib.contextmanager
    def restart_of(self, instance: Instance) -> Iterator[None]:
        """Only this instance's clients may be cut off, and only until each has a lock again."""
        failures = self._own[instance.name].failures
        began, before = time.time(), len(failures)
        yield
        ended = time.time()
        self._history.faults.append(Fault("restart", instance.name, began, ended))
        print(f"restart of {instance.name}: {ended - began:.1f} s")

        def backends() -> set[str]:
            holds = self._history.holds
            return {h.backend for h in holds if h.instance == instance.name and h.granted > ended}

        wait_until(lambda: len(backends()) >= CLIENTS_PER_INSTANCE, what="the clients' return")
        excused = failures[before:]
        del failures[before : before + len(excused)]
        self._history.failures += excused

    def judge(self) -> list[str]:
        """Print the figures, and return the violations."""
        history = self._history
        history.seconds = self._ended - self._began
        committed = "extract(epoch FROM pg_xact_commit_timestamp(xmin))::float8"
        for instance in self._instances:
            for transaction, at in instance.sql(f"SELECT transaction, {committed} FROM work"):
                history.commits[transaction] = at
            history.ticks += [tick for (tick,) in instance.sql("SELECT job || tick FROM runs")]
            history.crashes += instance.crashes()

        found = violations(history)
        for name, own in self._own.items():
            found += [
                f"an error on {name}, outside its restart: {failure}"
                for failure in own.failures
                if failure.sqlstate != DEADLOCK or failure.ordered
            ]
        due = range(int(self._began // TICK_SECONDS) + 1, int(self._ended // TICK_SECONDS))
        ticks = set(self._ticks())
        found += [f"a lost tick, at {n * TICK_SECONDS} s" for n in due if n not in ticks]
        print(
            f"{len(history.holds)} holds, {len(history.commits)} commits and {len(ticks)} ticks"
            f" of {JOB} in {history.seconds:.0f} s; errors in restarts:"
            f" {dict(Counter(failure.sqlstate for failure in history.failures))}"
        )
        return found
