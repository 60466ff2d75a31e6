"""What instances send each other has a bound, whoever asks, and any backlog drains by itself."""

import signal

import pytest

from harness import wait_until
from support.checks import ONCE, fails_with

UNREAD_LIMIT = 32
# The id of an instance that is not registered.
GONE = "f" * 16


@pytest.fixture
def mailbox(zookeeper, root):
    return lambda: zookeeper.children(f"{root}/%zklock/mail")


@pytest.fixture
def node_of(zookeeper, root):
    """The name of an instance's registration."""

    def find(instance):
        nodes = zookeeper.children(f"{root}/%zklock/instances")
        return next((node for node in nodes if node.endswith(f"-{instance.name}")), None)

    return lambda instance: wait_until(lambda: find(instance))


@pytest.fixture
def received(zookeeper, root, node_of):
    """How many messages were ever posted to an instance: each one writes to its registration."""
    instances = f"{root}/%zklock/instances"
    return lambda instance: zookeeper.client.exists(f"{instances}/{node_of(instance)}").version


def wait_for_peers(instance, count):
    wait_until(lambda: instance.value("SELECT count(*) FROM zk_instances WHERE answering") == count)


def store(zookeeper, root, to, sender, count, data=b""):
    zookeeper.client.ensure_path(f"{root}/%zklock/mail")
    for first in range(0, count, 1000):
        batch = zookeeper.client.transaction()
        for serial in range(first, min(first + 1000, count)):
            batch.create(f"{root}/%zklock/mail/{to}-{sender}-{serial:016x}", data)
        assert all(isinstance(result, str) for result in batch.commit())


def segments(instance):
    return len(list((instance.data / "pg_dynshmem").iterdir()))


def cancel_repeatedly(client, statement, times, *parameters):
    client.sql("SET statement_timeout = '2ms'")
    for _ in range(times):
        with fails_with("57014"):
            client.sql(statement, *parameters)


@pytest.fixture
def far(cluster, proxy):
    """An instance that does not give its connection up while the proxy holds the replies."""
    return cluster.instance("far", proxy, {"zklock.session_timeout": "2min"})


def test_readers_share_queries_and_cancelled_ones_cost_none(far, b, proxy, received):
    b.sql("SELECT zk_lock_all(array(SELECT n::text FROM generate_series(1, 500) n))")
    wait_for_peers(far, 2)
    count = "SELECT count(*) FROM zk_locks"
    assert far.value(count) == 500
    before = received(b)
    proxy.hold_replies()

    cancel_repeatedly(far.connect(), count, 200)
    reads = [far.connect().start(count) for _ in range(20)]
    wait_until(lambda: all(read.done() for read in reads) or len(far.waiters()) == 20)
    proxy.heal()

    assert [read.value() for read in reads] == [500] * 20
    # A query gives way to the next after 0.8 s of silence, so a slow machine has a few more.
    assert received(b) - before < 20
    wait_until(lambda: segments(far) == segments(b))


def test_a_reader_never_gets_an_answer_from_before_its_call(a, b, c, received):
    wait_for_peers(a, 3)
    c.worker().send(signal.SIGSTOP)
    before = received(a)
    earlier = a.connect().start("TABLE zk_locks")
    wait_until(lambda: received(a) > before)
    holder = b.connect()
    holder.lock("late")

    # A bare ticket would have no pid.
    assert a.sql("SELECT name, pid FROM zk_locks") == [("late", holder.pid)]
    earlier.rows()


def test_cancelled_calls_do_not_pile_up_on_the_connection(far, proxy, zookeeper):
    def requests():
        return int(zookeeper.leader().metrics()["zk_packets_received"])

    client = far.connect()
    assert client.value(ONCE, "job")
    before = requests()
    proxy.hold_replies()

    cancel_repeatedly(client, "TABLE zk_jobs", 200)
    cancel_repeatedly(client, ONCE, 200, "job")

    # 64 calls and one listing; the rest is tidying up, and heartbeats.
    assert requests() - before < 100
    proxy.heal()
    assert not far.value(ONCE, "job")


def test_little_is_stored_for_an_asker_that_never_reads(a, b, zookeeper, root, mailbox, node_of):
    b.sql("SELECT zk_lock_all(array(SELECT n::text FROM generate_series(1, 3000) n))")
    asker = zookeeper.client.create(f"{root}/%zklock/instances/{1:016x}-deaf", ephemeral=True)
    wait_until(lambda: b.value("SELECT count(*) FROM zk_instances") == 3)
    to, registration = node_of(b)[:16], f"{root}/%zklock/instances/{node_of(b)}"

    for turn in range(1, 128):
        for topic in b"acw":
            question = bytes([ord("1"), 3, topic, 1, turn, 0])
            name = f"{to}-{1:016x}-{turn:014x}{topic:02x}"
            zookeeper.client.create(f"{root}/%zklock/mail/{name}", question)
        zookeeper.client.set(registration, b"")
    wait_until(lambda: not any(name.startswith(to) for name in mailbox()))

    assert 0 < sum(name.startswith(f"{1:016x}-{to}") for name in mailbox()) <= UNREAD_LIMIT
    wait_until(lambda: a.value("SELECT count(pid) FROM zk_locks") == 3000)
    zookeeper.client.delete(asker)
    wait_until(lambda: not mailbox())


def test_a_backlog_too_long_for_one_packet_drains(a, zookeeper, root, node_of):
    holder = a.connect()
    holder.lock("job")
    # A name takes 54 bytes of a listing, so these pass ZooKeeper's 1 MB.
    for to in (node_of(a)[:16], GONE):
        store(zookeeper, root, to, "e" * 16, 10_000, b"1\x01a\x00")
    connections = a.connections()

    zookeeper.client.create(f"{root}/%zklock/instances/any-change")

    wait_until(lambda: zookeeper.client.exists(f"{root}/%zklock/mail").numChildren == 0, 120)
    assert a.connections() == connections
    assert holder.unlock("job")


def test_a_message_that_cannot_be_deleted_holds_up_no_other(
    a, b, zookeeper, root, mailbox, node_of
):
    stuck = f"{node_of(a)[:16]}-{1:016x}-{1:016x}"
    both = zookeeper.client.transaction()
    for path in (stuck, f"{stuck}/child"):
        both.create(f"{root}/%zklock/mail/{path}")
    both.commit()

    wait_for_peers(a, 2)

    wait_until(lambda: mailbox() == [stuck])


@pytest.mark.parametrize("how", ["reload", "restart"])
def test_the_mailbox_under_a_former_root_drains(a, zookeeper, root, mailbox, node_of, how):
    wait_until((a.data / "zklock.last_root").exists)
    store(zookeeper, root, node_of(a)[:16], GONE, 300)

    getattr(a, how)({"zklock.root": f"{root}-new"})

    wait_until(lambda: not mailbox())


def test_the_mailbox_under_any_root_drains_once_that_is_used(a, zookeeper, root):
    store(zookeeper, f"{root}-old", GONE, GONE, 300)

    a.sql(f"SET zklock.root = '{root}-old'; SELECT zk_xact_lock('job')")

    wait_until(lambda: not zookeeper.children(f"{root}-old/%zklock/mail"))


def test_only_the_holders_instance_is_asked_for_its_name(a, b, c, received):
    wait_for_peers(a, 3)
    holder, waiter = b.connect(), a.connect()
    holder.lock("job")
    before = received(c)
    waiter.sql("SET log_lock_waits = on; SET deadlock_timeout = '50ms'")

    waiter.start_lock("job")

    wait_until(lambda: f'held by process {holder.pid} on instance "b"' in a.log())
    assert received(c) == before


def test_release_1_0_exchanges_long_answers_and_waits_out_the_budget(
    cluster, zookeeper, release_1_0, a
):
    old = cluster.instance("old", zookeeper, stage=release_1_0)
    take = "SELECT zk_lock_shared(rpad(n::text, 1000, '.')) FROM generate_series(1, 300) n"
    for instance in [old, *[a] * 5]:
        instance.connect().sql(take)
    count = "SELECT count(pid) FROM zk_locks"
    wait_until(lambda: a.value(count) == 1800)
    readers = [old.connect() for _ in range(3)]

    def read_at_once():
        # Each gets an answer of its own, and together those exceed the burst of 4 MB.
        return [read.value() for read in [reader.start(count) for reader in readers]]

    wait_until(lambda: read_at_once() == [1800] * 3)


def test_holds_that_nobody_waits_for_are_left_out_of_a_search(a, far, proxy, enqueue):
    big, first = far.connect(), a.connect()
    big.sql("SELECT zk_lock_all(array(SELECT lpad(n::text, 200) FROM generate_series(1, 500) n))")
    big.lock("x")
    first.lock("y")
    survivor = enqueue(big, "y")
    searches = "SELECT deadlock_checks FROM zk_status"
    wait_for_peers(a, 2)
    # By then each ticket is firm and watched.
    wait_until(lambda: far.value("SELECT max(since) < now() - interval '0.5s' FROM zk_local_locks"))
    before = proxy.received()

    with fails_with("40P01"):
        first.lock("x")

    assert (proxy.received() - before) / a.value(searches) < 50_000
    first.unlock("y")
    assert survivor.granted()


def test_a_lock_that_moves_during_a_read_never_shows_two_holders(a, b, c, mailbox):
    former, latter = b.connect(), a.connect()
    former.lock("job")
    wait_for_peers(a, 3)
    wait_until(lambda: not mailbox())
    # The silent instance keeps the query open after b has answered.
    c.worker().send(signal.SIGSTOP)
    reading = a.connect().start("SELECT instance FROM zk_locks WHERE granted")
    wait_until(mailbox)
    wait_until(lambda: len(mailbox()) == 1)

    former.unlock("job")
    latter.lock("job")

    assert len(reading.rows()) <= 1
