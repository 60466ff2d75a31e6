"""Uses a name until its instance keeps the ticket."""

import time
from collections.abc import Callable

from harness import Client, Instance, wait_until
from harness.postgres import Settings

Queue = Callable[[str], list[str]]

# Whatever goes within a test's patience has not waited for either of these.
NO_TIME_LIMITS: Settings = {"zklock.linger": "10min", "zklock.session_timeout": "2min"}

# Seconds between two uses: longer than a ticket idles unless it is kept.
GAP = 0.02


def linger_briefly(*instances: Instance) -> None:
    """Tickets are still kept, but a test need not wait long for them to go."""
    for instance in instances:
        instance.reload({"zklock.linger": "500ms"})


def use(client: Client, queue: Queue, name: str, call: str = "zk_xact_lock(%s)") -> list[str]:
    """Take and release a lock, stay away for GAP, and return the queue as it was under the lock."""
    client.sql(f"BEGIN; SELECT {call}", name)
    tickets = queue(name)
    client.sql("COMMIT")
    time.sleep(GAP)
    return tickets


def keep(client: Client, queue: Queue, name: str, call: str = "zk_xact_lock(%s)") -> list[str]:
    """Use a name until one ticket has served twice, and return the queue."""
    uses: list[list[str]] = [[]]

    def is_reused() -> bool:
        uses.append(use(client, queue, name, call))
        return uses[-1] == uses[-2] == queue(name)

    wait_until(is_reused, what=f"a kept ticket for {name}")
    return uses[-1]
