"""A wait can be ended in every way that a wait for an advisory lock can, and leaves nothing."""

import random
import time
from datetime import timedelta

import pytest

from harness import wait_until
from support.checks import fails_with
from support.kept import linger_briefly


@pytest.fixture
def holder(a):
    linger_briefly(a)
    holder = a.connect()
    holder.lock("job")
    return holder


def assert_nobody_waits(holder, queue):
    """Once the holder lets go, the lock is not granted to anybody."""
    assert holder.unlock("job")
    wait_until(lambda: not queue("job"))
    assert holder.try_lock("job")


def test_every_form_of_timeout_waits_that_long(holder, rival, queue):
    other = rival.connect()
    for timeout in (timedelta(milliseconds=200), 200, "200", "200ms", "200 ms", "0.2s"):
        began = time.monotonic()
        assert not other.try_lock("job", timeout)
        assert 0.2 <= time.monotonic() - began < 5, timeout
    assert_nobody_waits(holder, queue)


@pytest.mark.parametrize("xact", [False, True], ids=["session", "xact"])
@pytest.mark.parametrize("shared", [False, True], ids=["exclusive", "shared"])
def test_a_timed_try_is_granted_on_release(holder, b, xact, shared):
    waiter = b.connect().start_try_lock("job", "1 min", xact=xact, shared=shared)
    wait_until(lambda: b.is_waiting_for("job"))
    assert not waiter.done(within=0.1)

    holder.unlock("job")

    assert waiter.value() is True


@pytest.mark.parametrize(
    ("setting", "sqlstate"), [("lock_timeout", "55P03"), ("statement_timeout", "57014")]
)
def test_a_timeout_setting_ends_a_wait(holder, rival, queue, setting, sqlstate):
    other = rival.connect()
    other.sql(f"SET {setting} = '200ms'")
    with fails_with(sqlstate):
        other.lock("job")
    with fails_with(sqlstate):
        other.try_lock("job", "1 min")
    assert_nobody_waits(holder, queue)


def test_lock_timeout_does_not_outlive_the_wait(a):
    client = a.connect()
    assert client.try_lock("warm-up")
    client.sql("SET lock_timeout = '500ms'")
    assert client.sql("SELECT zk_lock('job'), pg_sleep(0.7), zk_unlock('job')") == [("", "", True)]


def test_cancel_ends_a_wait(holder, rival, queue):
    other = rival.connect()
    waiter = other.start_lock("job")
    wait_until(lambda: rival.is_waiting_for("job"))

    other.cancel()

    with fails_with("57014"):
        waiter.rows()
    assert_nobody_waits(holder, queue)


@pytest.mark.parametrize("end", ["disconnect", "terminate"])
def test_a_waiter_that_ends_leaves_the_queue(holder, b, queue, enqueue, end):
    other = b.connect()
    enqueue(other, "job")

    if end == "disconnect":
        other.close()
    else:
        b.sql("SELECT pg_terminate_backend(%s)", other.pid)

    wait_until(lambda: len(queue("job")) == 1)
    assert_nobody_waits(holder, queue)


def test_a_cancel_in_mid_queue_lets_nobody_in_early(holder, b, c, queue, enqueue):
    quitter = b.connect()
    enqueue(quitter, "job")
    waiter = enqueue(c.connect(), "job")

    quitter.cancel()
    wait_until(lambda: len(queue("job")) == 2)
    assert not waiter.done(within=0.1)

    holder.unlock("job")
    assert waiter.granted()


def test_false_means_not_held_when_a_release_races_the_timeout(a, rival):
    holder, other = a.connect(), rival.connect()
    chance = random.Random(3)
    for turn in range(300):
        assert holder.try_lock("job"), f"turn {turn}"
        waiter = other.start_try_lock("job", 2)
        holder.sql("SELECT pg_sleep(%s), zk_unlock('job')", chance.choice([0, 0.001, 0.002, 0.003]))

        assert waiter.value() == other.unlock("job"), f"turn {turn}"
