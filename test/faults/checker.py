"""Judges a history against zklock's promises. It talks to no server."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from .history import History, Hold, Increment

# No ZooKeeper, a lost lock, a backend or server that was ended, a timeout.
EXPECTED = {"08001", "08006", "ZK001", "57P01", "57P02", "55P03", "57014"}
DEADLOCK = "40P01"

# Of the session timeout: a longer stall between the pre-commit check and the commit is not covered.
COMMIT_WINDOW = 0.1

# Of the session timeout: a session that was in good order at an increment lasts at least this long.
QUICKEST_EXPIRY = 0.5

LEAST_HOLDS_PER_SECOND = 1


def violations(history: History) -> list[str]:
    checks = (
        *(_overlaps, _survivors, _late_commits, _tokens, _ticks, _counter),
        *(_errors, _remains, _progress),
    )
    return [violation for check in checks for violation in check(history)]


def _queues(history: History) -> Iterator[list[Hold]]:
    """Yield the holds of each name, in the order of their grants."""
    by_name = defaultdict(list)
    for hold in sorted(history.holds, key=lambda hold: hold.granted):
        by_name[hold.name].append(hold)
    yield from by_name.values()


def _conflict(one: Hold, other: Hold) -> bool:
    return one.backend != other.backend and not (one.shared and other.shared)


def _crowds(history: History, end: Callable[[Hold], float | None]) -> Iterator[list[Hold]]:
    """Yield each set of more holders than permits, if holds last until end(hold)."""
    for queue in _queues(history):
        current: list[tuple[float, Hold]] = []
        for hold in queue:
            if (until := end(hold)) is None:
                continue
            current = [entry for entry in current if entry[0] > hold.granted]
            rivals = [other for _, other in current if _conflict(other, hold)]
            if len(rivals) >= hold.permits:
                yield [*rivals, hold]
            current.append((until, hold))


def _latest(*times: float | None) -> float | None:
    return max((time for time in times if time is not None), default=None)


def _overlaps(history: History) -> Iterator[str]:
    for crowd in _crowds(history, lambda hold: hold.proven):
        yield f"too many holders: {crowd}"


def _survivors(history: History) -> Iterator[str]:
    """A holder that asks zklock nothing is still ended before its successor is granted."""
    stalls = [fault for fault in history.faults if fault.stalls]
    grace = COMMIT_WINDOW * history.session_timeout

    def end(hold: Hold) -> float | None:
        alive = hold.alive
        if alive is None or any(
            fault.target == hold.instance and fault.began <= alive <= fault.ended + grace
            for fault in stalls
        ):
            return hold.proven
        return _latest(hold.proven, alive)

    for crowd in _crowds(history, end):
        yield f"a holder ran on after its lock was lost: {crowd}"


def _late_commits(history: History) -> Iterator[str]:
    """The servers say what was committed, since a client may never have heard."""
    window = COMMIT_WINDOW * history.session_timeout

    def end(hold: Hold) -> float | None:
        committed = history.commits.get(hold.transaction or "")
        if committed is None or hold.commit_sent is None:
            return hold.proven
        # Even a commit that stalled must have passed its check, which came after it was sent.
        stalled = committed - hold.commit_sent >= window
        return _latest(hold.proven, hold.commit_sent if stalled else committed)

    for crowd in _crowds(history, end):
        yield f"a commit after a lost lock: {crowd}"


def _tokens(history: History) -> Iterator[str]:
    for queue in _queues(history):
        highest = highest_exclusive = 0
        for hold in queue:
            if hold.token is None:
                continue
            if hold.token <= (bound := highest_exclusive if hold.shared else highest):
                yield f"a token not above the earlier {bound}: {hold}"
            highest = max(highest, hold.token)
            if not hold.shared:
                highest_exclusive = max(highest_exclusive, hold.token)


def _ticks(history: History) -> Iterator[str]:
    for tick, runs in Counter(history.ticks).items():
        if runs > 1:
            yield f"a tick committed {runs} times: {tick}"


def _counter(history: History) -> Iterator[str]:
    """Each increment sees all earlier ones, but for those of an instance that has vanished."""

    def has_vanished(earlier: Increment, later: Increment) -> bool:
        return (
            earlier.instance != later.instance
            and earlier.session not in history.last_sessions
            and later.at - earlier.at >= QUICKEST_EXPIRY * history.session_timeout
        )

    seen: list[Increment] = []
    for later in sorted(history.increments, key=lambda increment: increment.at):
        missed = [earlier for earlier in seen if earlier.value >= later.value]
        if unexcused := [earlier for earlier in missed if not has_vanished(earlier, later)]:
            yield f"a lost update: {later} missed {unexcused}"
        seen.append(later)


def _errors(history: History) -> Iterator[str]:
    for failure in history.failures:
        if failure.sqlstate == DEADLOCK:
            if failure.ordered:
                yield f"a deadlock victim despite a fixed order: {failure}"
        elif failure.sqlstate not in EXPECTED:
            yield f"an unexpected error: {failure}"


def _remains(history: History) -> Iterator[str]:
    yield from (f"left behind: {leftover}" for leftover in history.leftovers)
    yield from (f"a crash: {line}" for line in history.crashes)


def _progress(history: History) -> Iterator[str]:
    """A run in which nobody gets a lock breaks no promise, and shows nothing."""
    if not history.faults:
        yield "too little progress: no faults"
        return
    began = min(fault.began for fault in history.faults)
    ended = max(fault.ended for fault in history.faults)
    proven = sum(began <= hold.granted <= ended for hold in history.holds if hold.proven)
    if proven < LEAST_HOLDS_PER_SECOND * history.seconds:
        yield f"too little progress: {proven} holds amid faults in {history.seconds:g} s"
    if not history.commits:
        yield "too little progress: no commits"
    yield from (f"too little progress: no {what}" for what, n in history.rounds.items() if not n)
