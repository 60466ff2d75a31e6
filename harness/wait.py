"""Waits for a condition, so that nothing has to sleep for a guessed time."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Seconds. Only a failure waits this long, so it can allow for a busy machine.
PATIENCE = 30.0


def wait_until(probe: Callable[[], T | None], within: float = PATIENCE, what: str = "") -> T:
    """Return the first true value of probe(), or raise TimeoutError after `within` seconds."""
    deadline = time.monotonic() + within
    pause = 0.001
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {within:g} s for {what or 'a condition'}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value
