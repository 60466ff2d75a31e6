"""Takes locks in every way from one backend after another, and records what it saw."""

import random
import threading
import time
import uuid
from collections.abc import Callable
from typing import Any

import psycopg

from harness import Client, Instance, SqlError

from .history import Failure, History, Hold
from .network import SESSION_TIMEOUT

# Taken in this order, which is also that of zk_lock_all.
ORDERED = ["lock-1", "lock-2", "lock-3"]
# Upgrades deadlock by nature, so they keep to a name of their own.
UPGRADED = "upgraded"
SEMAPHORE, PERMITS = "semaphore", 2
JOB, COMMAND_JOB = "job", "command-job"
COUNTER = "counter"
POSTS = ["post-a", "post-b", "post-c"]
ADVISORY_KEY = 1
ADVISORY = f"advisory:postgres:{ADVISORY_KEY}"
# By the instance that mostly uses each, and so keeps its ticket.
HOMES = {"a": "home-a", "b": "home-b", "c": "home-c"}
NAMES = [*ORDERED, UPGRADED, SEMAPHORE, JOB, COMMAND_JOB, COUNTER, ADVISORY, *POSTS]
NAMES += HOMES.values()

VIEWS = ["zk_locks", "zk_local_locks", "zk_jobs", "zk_job_history", "zk_instances", "zk_status"]

SCHEMA = """
CREATE TABLE work (transaction text);
CREATE TABLE runs (job text, tick timestamptz, transaction text)
"""

# Milliseconds. A kept ticket may idle until its session has expired.
LONG_LINGER = SESSION_TIMEOUT * 1500

# Counts among the rounds, so that a run in which no ticket is kept shows too little progress.
REUSE = "reuse of a kept ticket"

# Seconds. No mix of faults holds up a call for so long.
STUCK = 120


class Actor:
    """One client. It reconnects whenever its backend ends."""

    def __init__(self, instance: Instance, history: History, seed: str) -> None:
        self._instance = instance
        self._history = history
        self._chance = random.Random(seed)
        self._client: Client | None = None
        self._backend = ""
        self._held: list[Hold] = []
        self._xact = False
        self._home_ticket: str | None = None
        self._activities: dict[str, Callable[[], bool]] = {
            "plain": self._plain,
            "nested": self._nested,
            "all": self._all,
            "fresh": self._fresh,
            "upgrade": self._upgrade,
            "downgrade": self._downgrade,
            "semaphore": self._semaphore,
            "advisory": self._advisory,
            "home": self._home,
            "once": self._once,
            "run": self._run,
            "look": self._look,
            "count": self._count,
        }
        self.rounds: list[str] = []

    def run(self, stop: threading.Event) -> None:
        """The last backend stays connected, so that its exit hides nothing that it leaked."""
        for activity in (*self._activities, REUSE):
            self._history.rounds.setdefault(activity, 0)
        while not stop.wait(self._chance.uniform(0, 0.04)):
            activity = self._chance.choice(list(self._activities))
            try:
                self._round(activity)
            except psycopg.OperationalError:
                stop.wait(0.2)
            except SqlError as error:
                ordered = activity != "upgrade"
                self._history.failures.append(
                    Failure(error.sqlstate, str(error), activity, ordered)
                )
                self._recover()
            except TimeoutError as error:
                self._history.failures.append(Failure("stuck", str(error), activity))
                self.close()

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client = None

    def _round(self, activity: str) -> None:
        if self._client is None:
            self._client = Client(self._instance.conninfo())
            self._backend = f"{self._instance.name}/{self._client.pid}"
        pick = self._chance.choice
        self._held = []
        self._xact = pick([False, True])
        self._call(
            "SET zklock.advisory_locks = 'cluster';"
            " SET zklock.fair = %s; SET zklock.linger = %s; SET lock_timeout = %s",
            pick(["on", "on", "off"]),
            pick([0, 5, 50, LONG_LINGER, LONG_LINGER]),
            pick([0, 0, 30, 2000]),
        )
        self._call("BEGIN")
        if (succeeded := self._activities[activity]()) and self._held:
            self._work()
        self._finish()
        if succeeded:
            self.rounds.append(activity)

    def _recover(self) -> None:
        self._held = []
        try:
            self._call("ROLLBACK; SELECT zk_unlock_all(), pg_advisory_unlock_all()")
        except (SqlError, TimeoutError):
            self.close()

    def _call(self, statement: str, *parameters: object, proves: bool = False) -> Any:
        assert self._client
        sent = time.time()
        rows = self._client.start(statement, *parameters).rows(STUCK)
        for hold in self._held:
            hold.alive = sent
            if proves:
                hold.proven = sent
        return rows[0][0] if rows else None

    def _ask(self, function: str, *arguments: object, xact: bool | None = None) -> bool:
        """Wait, try, or try for a while."""
        function = f"xact_{function}" if (self._xact if xact is None else xact) else function
        how = self._chance.choice(["wait", "wait", "try", "timed"])
        if how == "timed":
            arguments += (self._chance.choice([1, 20, 300, 3000]),)
        marks = ", ".join(["%s"] * len(arguments))
        prefix = "zk_" if how == "wait" else "zk_try_"
        return self._call(f"SELECT {prefix}{function}({marks})", *arguments) is not False

    def _note(self, name: str, *, shared: bool = False, permits: int = 1) -> Hold:
        hold = Hold(name, self._backend, self._instance.name, time.time(), shared, permits)
        self._history.holds.append(hold)
        self._held.append(hold)
        return hold

    def _lock(self, name: str, shared: bool, xact: bool | None = None) -> bool:
        if not self._ask("lock_shared" if shared else "lock", name, xact=xact):
            return False
        hold = self._note(name, shared=shared)
        # A token costs a write, which would hide the races of the paths that need none.
        if self._chance.random() < 0.4:
            hold.token = self._call("SELECT zk_token(%s)", name, proves=True)
        return True

    def _unlock(self, hold: Hold) -> None:
        function = "release" if hold.permits > 1 else "unlock_shared" if hold.shared else "unlock"
        is_advisory = hold.name == ADVISORY
        call = f"pg_advisory_{function}({ADVISORY_KEY})" if is_advisory else f"zk_{function}(%s)"
        if not self._call(f"SELECT {call}", *([] if is_advisory else [hold.name]), proves=True):
            raise SqlError("ERROR", "not held", f"{call} returned false for {hold}")
        self._held.remove(hold)

    def _work(self) -> None:
        """Mostly brief; now and then long enough to turn firm, or for a fault to find it."""
        seconds = self._chance.choices([0, 0.01, 0.15, 1.5], [60, 30, 8, 2])[0]
        self._call("SELECT 1")
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            self._call("SELECT pg_sleep(%s)", min(seconds, 0.05))

    def _commit(self) -> None:
        transaction = uuid.uuid4().hex
        self._call("INSERT INTO work VALUES (%s)", transaction)
        for hold in self._held:
            hold.transaction, hold.commit_sent = transaction, time.time()
        self._call("COMMIT", proves=True)

    def _finish(self) -> None:
        if self._held and self._chance.random() < 0.8:
            self._commit()
        else:
            self._call("ROLLBACK")
        if self._xact:
            return
        how = self._chance.choices(["unlock", "discard", "exit"], [90, 8, 2])[0]
        if how == "unlock":
            for hold in list(self._held):
                self._unlock(hold)
        elif how == "discard":
            self._call("DISCARD ALL")
        else:
            self.close()

    def _plain(self) -> bool:
        return self._lock(self._chance.choice(ORDERED), self._chance.random() < 0.4)

    def _nested(self) -> bool:
        names = sorted(self._chance.sample(ORDERED, 2))
        return all(self._lock(name, self._chance.random() < 0.5) for name in names)

    def _all(self) -> bool:
        names = self._chance.sample(ORDERED, 2)
        if not self._ask("lock_all", names):
            return False
        for name in names:
            self._note(name)
        return True

    def _fresh(self) -> bool:
        """A name that lasts a moment, so that directories come and go under contention."""
        return self._lock(f"fresh-{int(time.time() * 4)}", shared=False)

    def _upgrade(self) -> bool:
        return self._lock(UPGRADED, shared=True) and self._lock(UPGRADED, shared=False)

    def _downgrade(self) -> bool:
        name = self._chance.choice(ORDERED)
        if not self._lock(name, shared=False, xact=False):
            return False
        if not self._ask("lock_shared", name):
            raise SqlError("ERROR", "refused", f"the holder of {name} did not get it shared")
        self._note(name, shared=True)
        self._unlock(self._held[0])
        return True

    def _semaphore(self) -> bool:
        if not self._ask("acquire", SEMAPHORE, PERMITS):
            return False
        self._note(SEMAPHORE, permits=PERMITS)
        return True

    def _advisory(self) -> bool:
        shared = self._chance.random() < 0.4
        how = self._chance.choice(["pg_advisory", "pg_advisory", "pg_try_advisory"])
        function = how + ("_xact" if self._xact else "") + ("_lock_shared" if shared else "_lock")
        if self._call(f"SELECT {function}({ADVISORY_KEY})") is False:
            return False
        self._note(ADVISORY, shared=shared)
        return True

    def _home(self) -> bool:
        """Mostly the instance's own name, and now and then one that another instance keeps."""
        shared = self._chance.random() < 0.3
        self._call("SET zklock.linger = %s", LONG_LINGER)
        if self._chance.random() < 0.2:
            return self._lock(self._chance.choice(list(HOMES.values())), shared)
        if not self._lock(HOMES[self._instance.name], shared):
            return False
        ticket = self._call("SELECT ticket FROM zk_local_locks WHERE pid = pg_backend_pid()")
        if ticket and ticket == self._home_ticket:
            self.rounds.append(REUSE)
        self._home_ticket = ticket
        return True

    def _look(self) -> bool:
        self._call(f"SELECT count(*) FROM {self._chance.choice(VIEWS)}")
        return True

    def _count(self) -> bool:
        if not self._lock(COUNTER, shared=False):
            return False
        self._call(
            f"INSERT INTO counter_{self._instance.name}"
            " SELECT (SELECT coalesce(max(value), 0) + 1 FROM counter), instance, session,"
            " extract(epoch FROM clock_timestamp()) FROM zk_status"
        )
        return True

    def _once(self) -> bool:
        self._xact = True
        if not self._call("SELECT zk_once(%s, '1 second', attempts => 100)", JOB):
            return False
        self._note(JOB)
        self._call("INSERT INTO runs VALUES (%s, date_trunc('second', now()))", JOB)
        return True

    def _run(self) -> bool:
        """The caller's now() decides the tick, so the caller writes it into the command."""
        self._xact = True
        transaction = uuid.uuid4().hex
        self._call("ROLLBACK")
        self._call(
            "CALL zk_run(%s, '1 second', format(%s, %s, date_trunc('second', now()), %s),"
            " attempts => 100, wait => %s)",
            COMMAND_JOB,
            "INSERT INTO runs SELECT %L, %L, %L FROM pg_sleep(0.02)",
            COMMAND_JOB,
            transaction,
            self._chance.random() < 0.7,
        )
        self._call("BEGIN")
        return bool(self._call("SELECT count(*) FROM runs WHERE transaction = %s", transaction))


class Sentry(Actor):
    """Keeps a lock until the faults are over, so that every lost session has a busy holder."""

    def __init__(
        self, instance: Instance, history: History, seed: str, post: str, calm: threading.Event
    ) -> None:
        super().__init__(instance, history, seed)
        self._post, self._calm = post, calm
        self._activities = {"sentry": self._stand}

    def _stand(self) -> bool:
        self._xact = False
        if not self._lock(self._post, shared=False):
            return False
        # One that commits is stopped by its own check; one that does not, only by the watchdog.
        commits = self._chance.random() < 0.5
        while not self._calm.is_set():
            self._call("SELECT pg_sleep(0.1)")
            if commits:
                self._commit()
                self._call("BEGIN")
        return True


class Challenger(Actor):
    """Asks for a sentry's lock from another instance, so that every lost holder has a successor."""

    def __init__(self, instance: Instance, history: History, seed: str, post: str) -> None:
        super().__init__(instance, history, seed)
        self._activities = {"challenge": lambda: self._lock(post, shared=False)}
