"""The fault run's checker passes a sound history, and catches each way of doctoring it."""

from collections import Counter
from dataclasses import replace

import pytest

from faults.checker import violations
from faults.history import Failure, Fault, History, Hold, Increment


def hold(backend, granted, proven, name="lock", **more):
    return Hold(name, backend, backend[0], granted, proven=proven, **more)


@pytest.fixture
def history():
    """A writer, two readers of which one upgrades, and two holders of a semaphore."""
    return History(
        session_timeout=10,
        seconds=1,
        holds=[
            hold("a1", 0, 9, alive=9.5, token=10, transaction="t", commit_sent=9.5),
            hold("b1", 10, 15, shared=True, token=30),
            hold("c1", 11, 19, shared=True, token=20),
            hold("c1", 16, 19, token=40),
            hold("a2", 0, 5, "semaphore", permits=2),
            hold("b2", 1, 6, "semaphore", permits=2),
        ],
        faults=[Fault("partition", "a", 0, 20)],
        failures=[Failure("ZK001", "", "plain"), Failure("40P01", "", "upgrade", ordered=False)],
        rounds=Counter(plain=1),
        commits={"t": 9.6},
        ticks=["1", "2"],
    )


def assert_caught(history, words):
    found = violations(history)
    assert any(violation.startswith(words) for violation in found), found


def test_a_sound_history_passes(history):
    assert violations(history) == []


@pytest.mark.parametrize(
    "intruder",
    [
        hold("b3", 3, 4),
        hold("a3", 3, 4),
        hold("b3", 3, 4, shared=True),
        hold("b3", 12, 13),
        hold("b3", 12, 17, shared=True),
        hold("c3", 2, 3, "semaphore", permits=2),
    ],
    ids=["writer", "local writer", "reader", "amid readers", "under an upgrade", "third permit"],
)
def test_one_holder_too_many(history, intruder):
    history.holds.append(intruder)
    assert_caught(history, "too many holders")


def test_a_holder_that_runs_on_is_excused_only_by_its_own_frozen_watchdog(history):
    history.holds[0].alive = 10.5
    frozen = Fault("watchdog frozen", "b", 5, 11, stalls=True)
    history.faults += [frozen, replace(frozen, target="a", ended=6)]
    assert_caught(history, "a holder ran on")

    history.faults.append(replace(frozen, target="a"))
    assert violations(history) == []


@pytest.mark.parametrize(("sent", "committed"), [(9.5, 10.1), (10.1, 10.2), (10.1, 15)])
def test_a_commit_after_the_successors_grant(history, sent, committed):
    history.holds[0].commit_sent, history.commits["t"] = sent, committed
    assert_caught(history, "a commit after a lost lock")


def test_a_commit_that_stalled_after_its_check_is_the_named_exception(history):
    history.commits["t"] = 10.6
    assert violations(history) == []


@pytest.mark.parametrize(("index", "token"), [(1, 10), (2, 9), (3, 30)])
def test_a_token_that_does_not_rise(history, index, token):
    history.holds[index].token = token
    assert_caught(history, "a token not above")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"ticks": ["1", "2", "1"]}, "a tick committed 2 times"),
        ({"failures": [Failure("40P01", "", "nested")]}, "a deadlock victim"),
        ({"failures": [Failure("XX000", "", "plain")]}, "an unexpected error"),
        ({"leftovers": ["lock []"]}, "left behind"),
        ({"crashes": ["PANIC:"]}, "a crash"),
        ({"seconds": 60}, "too little progress"),
        ({"faults": []}, "too little progress"),
        ({"faults": [Fault("partition", "a", 30, 40)]}, "too little progress"),
        ({"commits": {}}, "too little progress"),
        ({"rounds": Counter(plain=1, upgrade=0)}, "too little progress"),
    ],
)
def test_other_doctoring(history, change, words):
    assert_caught(replace(history, **change), words)


@pytest.mark.parametrize(
    ("at", "alive", "is_excused"), [(9, ["b"], True), (9, ["a", "b"], False), (1, ["b"], False)]
)
def test_only_a_vanished_instances_increment_may_be_missed(history, at, alive, is_excused):
    history.increments = [Increment(1, "a", "a", 0), Increment(1, "b", "b", at)]
    history.last_sessions = alive

    assert [each[:13] for each in violations(history)] == ([] if is_excused else ["a lost update"])
