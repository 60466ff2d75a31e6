"""Records what the clients of a fault run saw.

Times are seconds on the wall clock, which PostgreSQL's commit timestamps use too.
"""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Hold:
    """A lock in a backend's hands. Each span lies inside the true one, so an overlap is real."""

    name: str
    backend: str
    instance: str
    granted: float  # when the grant's reply had arrived
    shared: bool = False
    permits: int = 1
    proven: float | None = None  # when the last call that checks the lease, and passed, was sent
    alive: float | None = None  # when the last statement of any kind that succeeded was sent
    token: int | None = None
    transaction: str | None = None  # that wrote under it
    commit_sent: float | None = None


@dataclass(frozen=True)
class Fault:
    kind: str
    target: str
    began: float
    ended: float
    # The watchdog could not end the target's holders meanwhile: only the lease checks stop them.
    stalls: bool = False


@dataclass(frozen=True)
class Failure:
    """An error that a client got."""

    sqlstate: str
    message: str
    activity: str
    ordered: bool = True  # the client, and all that it could wait for, lock in one fixed order


@dataclass(frozen=True)
class Increment:
    """A committed step of the replicated counter."""

    value: int
    instance: str
    session: str
    at: float


@dataclass
class History:
    session_timeout: float
    seconds: float
    holds: list[Hold] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    rounds: Counter[str] = field(default_factory=Counter)  # that succeeded, by activity
    # The rest is read from the servers once all faults are over.
    commits: dict[str, float] = field(default_factory=dict)  # by transaction
    ticks: list[str] = field(default_factory=list)  # one for each committed run of a job
    increments: list[Increment] = field(default_factory=list)
    last_sessions: list[str] = field(default_factory=list)  # those that were alive at the end
    leftovers: list[str] = field(default_factory=list)
    crashes: list[str] = field(default_factory=list)
