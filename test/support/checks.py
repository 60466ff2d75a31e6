"""Assertions that several test files share."""

import contextlib
from collections.abc import Iterator

from harness import Client, Instance, SqlError

# Its tick outlasts any test.
ONCE = "SELECT zk_once(%s, '100 years')"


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
