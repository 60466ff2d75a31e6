"""A backend never conflicts with itself: upgrades and downgrades."""

from harness import wait_until
from support.checks import fails_with, is_queued


def test_an_exclusive_holder_gets_shared_ahead_of_waiters(a, b, enqueue):
    holder = a.connect()
    holder.lock("job")
    waiter = enqueue(b.connect(), "job")

    assert holder.try_lock("job", shared=True)
    assert holder.unlock("job", shared=True)

    assert not waiter.done(within=0.1)


def test_a_downgrade_admits_earlier_readers_but_no_writer(a, b, c, enqueue):
    holder, reader = a.connect(), b.connect()
    holder.lock("job")
    reading = enqueue(reader, "job", shared=True)
    writing = enqueue(c.connect(), "job")

    holder.lock("job", shared=True)
    holder.unlock("job")

    assert reading.granted()
    reader.unlock("job", shared=True)
    assert not writing.done(within=0.1)
    holder.unlock("job", shared=True)
    assert writing.granted()


def test_a_shared_try_succeeds_once_a_downgrade_has_returned(a, rival):
    holder, other = a.connect(), rival.connect()
    holder.sql("SELECT zk_lock('job'), zk_lock_shared('job'), zk_unlock('job')")

    assert other.try_lock("job", shared=True)
    assert not other.try_lock("job")


def test_a_downgrade_lets_no_reader_pass_a_local_writer(a, b, enqueue):
    holder, writer = a.connect(), a.connect()
    holder.lock("job")
    writing = writer.start_lock("job")
    wait_until(lambda: is_queued(a, writer))
    reading = enqueue(b.connect(), "job", shared=True)

    holder.sql("SELECT zk_lock_shared('job'), zk_unlock('job')")
    assert not reading.done(within=0.1)
    assert not writing.done()

    holder.unlock("job", shared=True)
    assert writing.granted()
    assert not reading.done(within=0.1)

    writer.unlock("job")
    assert reading.granted()


def test_an_upgrade_waits_for_every_reader_but_itself(a, rival):
    upgrader, reader = a.connect(), rival.connect()
    upgrader.lock("job", shared=True)
    reader.lock("job", shared=True)
    assert not upgrader.try_lock("job")
    upgrade = upgrader.start_lock("job")
    assert not upgrade.done(within=0.1)

    reader.unlock("job", shared=True)

    assert upgrade.granted()
    assert not reader.try_lock("job", shared=True)


def test_ending_an_upgrade_keeps_the_shared_hold(a, b):
    upgrader, other = a.connect(), b.connect()
    upgrader.lock("job", shared=True)
    upgrader.sql("BEGIN; SELECT zk_xact_lock('job'); COMMIT")

    assert not other.try_lock("job")
    assert other.try_lock("job", shared=True)


def test_an_upgrade_behind_a_writer_is_a_deadlock(a, rival, enqueue):
    upgrader = a.connect()
    upgrader.lock("job", shared=True)
    writing = enqueue(rival.connect(), "job")

    with fails_with("40P01"):
        upgrader.lock("job")

    assert not writing.done()
    assert upgrader.unlock("job", shared=True)
    assert writing.granted()


def test_of_two_upgrades_the_second_is_a_deadlock(a, rival, enqueue):
    first, second = a.connect(), rival.connect()
    first.lock("job", shared=True)
    second.sql("BEGIN; SELECT zk_xact_lock_shared('job')")
    upgrade = enqueue(first, "job")

    with fails_with("40P01"):
        second.lock("job", xact=True)

    assert upgrade.granted()
