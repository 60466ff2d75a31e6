"""Assertions and waits that several test files share."""

import contextlib
from collections.abc import Iterator, Sequence

from harness import Client, Instance, Pending, SqlError, wait_until

# Its tick outlasts any test.
ONCE = "SELECT zk_once(%s, '100 years')"

LOG_WAITS_SOON = {"deadlock_timeout": "50ms", "log_lock_waits": "on"}


@contextlib.contextmanager
def fails_with(sqlstate: str, *words: str) -> Iterator[None]:
    """Expect an error with this SQLSTATE, and each word in its message, detail or hint."""
    try:
        yield
    except SqlError as error:
        if error.sqlstate != sqlstate or not all(word in str(error) for word in words):
            raise AssertionError(f"expected {sqlstate} with {words}, got: {error}") from error
    else:
        raise AssertionError(f"expected {sqlstate}, got no error")


def fails(client: Client, statement: str) -> SqlError:
    """Return the error that the statement must raise."""
    try:
        client.sql(statement)
    except SqlError as error:
        return error
    raise AssertionError(f"expected an error from: {statement}")


def only_victim(waits: Sequence[Pending]) -> tuple[int, SqlError]:
    """Wait for all the calls to end. Return the place and the error of the one that deadlocked."""
    failures = []
    for place, pending in enumerate(waits):
        try:
            pending.rows()
        except SqlError as error:
            failures.append((place, error))
    assert [error.sqlstate for _, error in failures] == ["40P01"], failures
    return failures[0]


def await_event(observer: Client | Instance, client: Client, event: str) -> None:
    """Wait until pg_stat_activity shows this wait event for the client's backend."""
    waits = "SELECT wait_event = %s FROM pg_stat_activity WHERE pid = %s"
    wait_until(lambda: bool(observer.value(waits, event, client.pid)), what=event)


def is_queued(instance: Instance, client: Client) -> bool:
    """Whether the client's wait has its ticket, and its age, which decides a deadlock's victim.

    The ticket can come first: the scope shows only once the backend has begun to wait.
    """
    waits = "SELECT FROM zk_local_locks WHERE pid = %s AND NOT granted AND ticket > ''"
    return bool(instance.sql(f"{waits} AND scope IS NOT NULL", client.pid))


def is_blocked(instance: Instance, client: Client) -> bool:
    """Whether the client waits in the queue of a lock, be it PostgreSQL's or zklock's."""
    blockers = instance.value("SELECT pg_blocking_pids(%s)", client.pid)
    return bool(blockers) or is_queued(instance, client)


def await_long_wait(instance: Instance, pid: int) -> None:
    """Wait until the backend logs its wait for a lock, on an instance with LOG_WAITS_SOON.

    By then it has done all that might give it a snapshot again, such as reading a catalog.
    """
    wait_until(lambda: f"process {pid} still waiting" in instance.log(), what="a logged wait")


def await_postgres_lock_wait(instance: Instance) -> None:
    """Wait until some process waits for one of PostgreSQL's own locks."""
    waits = "SELECT FROM pg_locks WHERE NOT granted"
    wait_until(lambda: instance.sql(waits), what="a wait in pg_locks")


def members(instance: Instance, *kinds: str) -> list[str]:
    """Return the qualified names of the extension's objects of these kinds, such as "view"."""
    rows = instance.sql(
        "SELECT identity FROM pg_depend, pg_identify_object(classid, objid, 0)"
        " WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'zklock')"
        " AND deptype = 'e' AND type = ANY (%s) ORDER BY 1",
        list(kinds),
    )
    return [name for (name,) in rows]


def is_healthy(instance: Instance) -> bool:
    return bool(instance.value("SELECT connected FROM zk_status"))


def failed_checks(instance: Instance) -> dict[str, str]:
    """Return the detail and the hint of each item of zk_check() that fails."""
    rows = instance.sql("SELECT item, detail || ' ' || hint FROM zk_check() WHERE NOT ok")
    return {row[0]: row[1] for row in rows}
