"""Drives zklock and PostgreSQL's advisory locks through pgbench, with scripts of one shape."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import closing, contextmanager

import pgbench
from harness import Instance
from system import System
from testbed import Testbed
from workloads import UNFAIR, WARM_UP, ZKLOCK, Recipe, Workload


class SqlSystem(System):
    options = ""

    def __init__(self, testbed: Testbed, name: str, *recipes: Recipe) -> None:
        super().__init__(name, "mutex", "refused_try", *recipes)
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
            pgbench.choose_key(workload.names),
            *self.cycle(workload),
        ]
        instances = self.instances(workload.instances, workload)
        return pgbench.run(script, instances, workload.clients, seconds, self.options)

    def warm_up(self, workload: Workload, seconds: int) -> None:
        pass

    def _run(self, workload: Workload, seconds: int) -> float:
        return self.bench(workload, seconds).per_second

    @contextmanager
    def _held_elsewhere(self, workload: Workload) -> Iterator[None]:
        with closing(self.instances(workload.instances + 1, workload)[-1].connect()) as holder:
            for statement in [*self.set_up(), self.call("lock").replace(":key", "'1'")]:
                holder.sql(statement)
            yield


def _holding(workload: Workload, acquire: str, release: str) -> list[str]:
    hold = [rf"\sleep {workload.hold_ms} ms"] if workload.hold_ms else []
    return [f"{acquire};", *hold, f"{release};"]


class Zklock(SqlSystem):
    def __init__(self, testbed: Testbed, name: str = ZKLOCK) -> None:
        super().__init__(testbed, name, "transaction", "read_write", "semaphore", "multi")
        self._warm = False

    def instances(self, count: int, workload: Workload) -> list[Instance]:
        return self.testbed.zklock_instances(count, workload.round_trip_ms)

    def call(self, verb: str) -> str:
        return f"SELECT zk_{verb}(:key) AS result"

    def cycle(self, workload: Workload) -> list[str]:
        match workload.recipe:
            case "transaction":
                return ["BEGIN;", *_holding(workload, self.call("xact_lock"), "COMMIT")]
            case "multi":
                names = ",".join(str(name) for name in range(1, workload.size + 1))
                acquire = f"SELECT zk_xact_lock_all('{{{names}}}'::text[])"
                return ["BEGIN;", *_holding(workload, acquire, "COMMIT")]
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


class UnfairZklock(Zklock):
    options = "-c zklock.fair=off"

    def __init__(self, testbed: Testbed) -> None:
        super().__init__(testbed, UNFAIR)


class LocalAdvisory(SqlSystem):
    """All clients share one instance, since these locks reach no further."""

    def __init__(self, testbed: Testbed) -> None:
        super().__init__(testbed, "local")

    def instances(self, count: int, workload: Workload) -> list[Instance]:
        return [self.testbed.plain_instance("central")] * count

    def call(self, verb: str) -> str:
        return f"SELECT {_advisory_function(verb)}(:key) AS result"


class DblinkAdvisory(SqlSystem):
    """Each backend keeps a connection of its own to a central instance."""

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
