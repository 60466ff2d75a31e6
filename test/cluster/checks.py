"""Assertions that several test files share."""

import contextlib
from collections.abc import Iterator

from harness import SqlError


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
