"""Drives zklock and PostgreSQL's advisory locks through pgbench, with scripts of one shape."""

import sys
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager

import pgbench
from harness import Instance
from system import System
from testbed import Testbed
from workloads import LOCAL, UNFAIR, WARM_UP, ZKLOCK, Recipe, Workload

# With fewer uses of each name, a round shows no steady state.
_LEAST_USES = 3


class SqlSystem(System):
    options = ""

    def __init__(self, testbed: Testbed, name: str, *recipes: Recipe) -> None:
        super().__init__(name, "mutex", "transaction", "refused_try", *recipes)
        self.testbed = testbed

    @abstractmethod
    def instances(self, count: int, workload: Workload) -> list[Instance]: ...

    @abstractmethod
    def call(self, verb: str) -> str:
        """Return a statement on :key with a column `result`. Verbs are zklock's, as try_lock."""

    def set_up(self) -> list[str]:
        """Return the statements that a connection runs first."""
        return []

    def cycle(self, workload: Workload) -> list[str]:
        if workload.recipe == "refused_try":
            fail_if_granted = r"\set check 1 / CASE WHEN :result THEN 0 ELSE 1 END"
            return [rf"{self.call('try_lock')} \gset", fail_if_granted]
        return _holding(workload, self.call("lock"), self.call("unlock"))

    def bench(self, workload: Workload, seconds: int) -> pgbench.Result:
        script = [
            *(r"\if :cycle = 1", *(f"{statement};" for statement in self.set_up()), r"\endif"),
            pgbench.choose_key(workload),
            *self.cycle(workload),
        ]
        instances = self.instances(workload.instances, workload)
        return pgbench.run(script, instances, workload.clients, seconds, self.options, workload)

    def warm_up(self, workload: Workload, seconds: int) -> None:
        pass

    def _run(self, workload: Workload, seconds: int) -> float:
        return self.bench(workload, seconds).per_second

    @contextmanager
    def _held_elsewhere(self, workload: Workload) -> Iterator[None]:
        with closing(self.instances(workload.instances + 1, workload)[-1].connect()) as holder:
            name = f"'{workload.choice(0)['own_first']}'"
            for statement in [*self.set_up(), self.call("lock").replace(":key", name)]:
                holder.sql(statement)
            yield


def _holding(workload: Workload, acquire: str, release: str) -> list[str]:
    hold = [rf"\sleep {workload.hold_ms} ms"] if workload.hold_ms else []
    return [f"{acquire};", *hold, f"{release};"]


def _in_one_statement(system: SqlSystem, workload: Workload) -> list[str]:
    return [f"{system.call('xact_lock_shared' if workload.shared_percent else 'xact_lock')};"]


def _polling(workload: Workload, try_item: str) -> list[str]:
    items = f"generate_series(:key::bigint, :key::bigint + {workload.names - 1}) AS item"
    hold = rf"\sleep {workload.hold_ms} ms"
    return ["BEGIN;", rf"SELECT item FROM {items} WHERE {try_item} LIMIT 1 \gset", hold, "COMMIT;"]


class Zklock(SqlSystem):
    remembers_names = True

    def __init__(self, testbed: Testbed, name: str = ZKLOCK) -> None:
        super().__init__(testbed, name, "token", "read_write", "semaphore", "multi", "queue")
        self._warm = False

    def instances(self, count: int, workload: Workload) -> list[Instance]:
        return self.testbed.zklock_instances(count, workload.round_trip_ms)

    def call(self, verb: str) -> str:
        return f"SELECT zk_{verb}(:key) AS result"

    def cycle(self, workload: Workload) -> list[str]:
        match workload.recipe:
            case "transaction":
                return _in_one_statement(self, workload)
            case "token":
                return [f"{self.call('xact_lock')}, zk_token(:key);"]
            case "queue":
                return _polling(workload, "zk_try_xact_lock(item::text)")
            case "multi":
                names = ", ".join(f":key || '-{n}'" for n in range(workload.size))
                return [f"SELECT zk_xact_lock_all(ARRAY[{names}]);"]
            case "semaphore":
                acquire = f"SELECT zk_acquire(:key, {workload.size})"
                return _holding(workload, acquire, self.call("release"))
            case "read_write":
                return [
                    rf"\if random(1, 100) <= {workload.shared_percent}",
                    *_holding(workload, self.call("lock_shared"), self.call("unlock_shared")),
                    r"\else",
                    *super().cycle(workload),
                    r"\endif",
                ]
        return super().cycle(workload)

    def warm_up(self, workload: Workload, seconds: int) -> None:
        if not self._warm:
            self._exercise(WARM_UP.instances, seconds)
            self._warm = True

    def check_warm_up(self, workload: Workload, cycles: float) -> None:
        ranges = 1 if workload.own_percent is None else workload.instances
        if (uses := cycles / (workload.names * ranges)) < _LEAST_USES:
            print(f"{workload.key}: the warm-up used a name only {uses:.1f} times", file=sys.stderr)

    def clean_up(self, workload: Workload) -> None:
        # Kept tickets would otherwise be deleted in the middle of another system's round.
        if workload.warm_up_s:
            for instance in self.instances(workload.instances, workload):
                instance.restart()


class UnfairZklock(Zklock):
    options = "-c zklock.fair=off"

    def __init__(self, testbed: Testbed) -> None:
        super().__init__(testbed, UNFAIR)


class LocalAdvisory(SqlSystem):
    """All clients share one instance, since these locks reach no further."""

    def __init__(self, testbed: Testbed) -> None:
        super().__init__(testbed, LOCAL, "token", "queue")

    def instances(self, count: int, workload: Workload) -> list[Instance]:
        return [self.testbed.plain_instance("central")] * count

    def call(self, verb: str) -> str:
        return f"SELECT {_advisory_function(verb)}(:key) AS result"

    def cycle(self, workload: Workload) -> list[str]:
        match workload.recipe:
            case "transaction" | "token":
                return _in_one_statement(self, workload)
            case "queue":
                return _polling(workload, "pg_try_advisory_xact_lock(item)")
        return super().cycle(workload)


class DblinkAdvisory(SqlSystem):
    """Each backend keeps a connection of its own to a central instance.

    A lock there does not end with the transaction here, so every cycle also unlocks.
    """

    def __init__(self, testbed: Testbed) -> None:
        super().__init__(testbed, "dblink")

    def instances(self, count: int, workload: Workload) -> list[Instance]:
        return [self.testbed.plain_instance(f"dblink-{n}") for n in range(count)]

    def set_up(self) -> list[str]:
        return [f"SELECT dblink_connect('{self.testbed.plain_instance('central').conninfo()}')"]

    def call(self, verb: str) -> str:
        remote = f"'SELECT {_advisory_function(verb)}(' || :key || ')'"
        return f"SELECT result FROM dblink({remote}) AS remote(result text)"


def _advisory_function(verb: str) -> str:
    return "pg_try_advisory_lock" if verb == "try_lock" else f"pg_advisory_{verb}"
