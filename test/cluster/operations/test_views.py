"""Any instance shows who holds and awaits each lock, to those who may know."""

import signal

import pytest

from harness import wait_until
from support.checks import fails_with, is_queued


def wait_for_instances(instance, count):
    wait_until(lambda: instance.value("SELECT count(*) FROM zk_instances") == count)


def test_holders_and_waiters_show_on_every_instance(a, b, enqueue):
    holder, writer, reader = a.connect(), b.connect(), a.connect()
    began = a.value("SELECT now()")
    holder.sql("SELECT zk_lock_shared('job'), zk_lock_shared('job'); SET application_name = 'cron'")
    holder.sql("BEGIN; SELECT zk_xact_lock_shared('job')")
    enqueue(writer, "job", xact=True)
    enqueue(reader, "job", shared=True)
    wait_until(lambda: is_queued(b, writer) and is_queued(a, reader))
    query = (
        "SELECT instance, pid, mode, granted, scope, hold_count, queue_position, blocked_by"
        " FROM zk_locks WHERE name = 'job'"
    )

    for instance in (a, b):
        assert instance.sql(query) == [
            ("a", holder.pid, "shared", True, "both", 3, None, None),
            ("b", writer.pid, "exclusive", False, "transaction", 0, 1, [f"{holder.pid}@a"]),
            ("a", reader.pid, "shared", False, "session", 0, 2, [f"{writer.pid}@b"]),
        ]
    assert b.sql(
        "SELECT usename, datname, application_name, since BETWEEN %s AND now()"
        " FROM zk_locks WHERE granted",
        began,
    ) == [("postgres", "postgres", "cron", True)]

    holder.sql("COMMIT; SELECT zk_unlock_shared('job')")
    assert b.sql("SELECT scope, hold_count FROM zk_locks WHERE granted") == [("session", 1)]


def test_foreign_clients_and_silent_instances_show_as_bare_tickets(a, b, zookeeper, root, queue):
    foreign = zookeeper.client.create(
        f"{root}/theirs/x-lock-", ephemeral=True, sequence=True, makepath=True
    ).rpartition("/")[2]
    waiter = a.connect()
    waiter.start_lock("theirs")
    b.connect().sql("SELECT zk_acquire('pool', 3)")
    wait_until(lambda: len(queue("theirs")) == 2)
    wait_for_instances(a, 2)
    b.worker().send(signal.SIGSTOP)

    assert a.sql("SELECT name, granted, instance, pid, permits, blocked_by FROM zk_locks") == [
        ("pool", True, "b", None, 3, None),
        ("theirs", True, None, None, None, None),
        ("theirs", False, "a", waiter.pid, None, [foreign]),
    ]
    assert a.sql("SELECT instance, is_local, answering, locks_held FROM zk_instances") == [
        ("a", True, True, 0),
        ("b", False, False, None),
    ]


def test_an_instance_under_another_server_wide_root_is_named_by_its_ticket(
    cluster, zookeeper, a, root
):
    stranger = cluster.instance("stranger", zookeeper, {"zklock.root": f"{root}-other"})
    stranger.sql(f"SET zklock.root = '{root}'; SELECT zk_lock('job')")
    assert a.sql("SELECT name, instance, pid FROM zk_locks") == [("job", "stranger", None)]


@pytest.mark.parametrize(("each", "length"), [(3334, 10), (600, 1000)])
def test_many_locks_come_back_whole_and_leave_no_message(a, b, c, zookeeper, root, each, length):
    take = "SELECT zk_lock_all(array(SELECT rpad(%s || n, %s, '.') FROM generate_series(1, %s) n))"
    for instance in (a, b, c):
        instance.sql(take, instance.name, length, each)
    query = "SELECT instance, count(DISTINCT name), count(pid) FROM zk_locks GROUP BY 1 ORDER BY 1"

    # A busy machine may keep an instance from answering in time.
    wait_until(lambda: a.sql(query) == [(name, each, each) for name in "abc"])
    wait_until(lambda: not zookeeper.children(f"{root}/%zklock/mail"))


def test_an_answer_may_be_larger_than_a_zookeeper_call(a, b):
    take = "SELECT zk_lock_shared(rpad(n::text, 1000, '.')) FROM generate_series(1, 300) n"
    for _ in range(8):
        b.connect().sql(take)
    wait_until(lambda: a.value("SELECT count(pid) FROM zk_locks") == 2400)


def test_the_local_view_and_the_status_work_without_zookeeper(cluster, zookeeper):
    proxy = cluster.proxy(zookeeper)
    a = cluster.instance("a", proxy, {"zklock.session_timeout": "60s"})
    a.sql("SELECT zk_lock('job'); SET zklock.connect_timeout = '100ms'")
    proxy.refuse()
    wait_until(lambda: not a.value("SELECT connected OR last_error IS NULL FROM zk_status"))

    assert a.sql("SELECT name, granted FROM zk_local_locks") == [("job", True)]
    assert proxy.address in a.value("SELECT last_error FROM zk_status WHERE lease_left > '0'")
    with fails_with("08001"):
        a.sql("SELECT * FROM zk_locks")


def test_a_plain_role_sees_its_own_details_and_its_own_root_only(a, b, root):
    for instance in (a, b):
        instance.sql("CREATE ROLE app LOGIN")
        instance.connect(user="app").lock(f"app on {instance.name}")
    a.connect().lock("admin")
    b.sql(f"SET zklock.root = '{root}-tenant'; SELECT zk_lock('tenant')")
    a.sql(f"SET zklock.root = '{root}-tenant'; SELECT zk_lock('tenant too'); RESET zklock.root")
    app = a.connect(user="app")
    details = "num_nonnulls(usename, datname, scope, hold_count, since)"

    local = [("admin", 0), ("app on a", 5)]
    assert app.sql(f"SELECT name, {details} FROM zk_local_locks") == local
    assert app.sql(f"SELECT name, {details} FROM zk_locks") == [*local, ("app on b", 0)]

    a.sql("GRANT pg_read_all_stats TO app")
    assert app.sql(f"SELECT {details} FROM zk_locks") == [(5,)] * 5


def test_names_are_valid_in_the_readers_encoding(a, b):
    a.sql("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    b.sql("SELECT zk_lock('é\n'), zk_lock('☃')")
    latin = a.connect("latin")
    latin.sql("CREATE EXTENSION zklock")
    assert latin.sql("SELECT name FROM zk_locks") == [("é\n",), (r"\xe2\x98\x83",)]


def test_garbage_in_the_mailbox_is_thrown_away(a, b, zookeeper, root):
    b.sql("SELECT zk_lock('job')")
    wait_for_instances(a, 2)
    records = f"{root}/%zklock"
    worker = a.worker()
    (registration,) = (n for n in zookeeper.children(f"{records}/instances") if n.endswith("-a"))
    messages = [b"", b"1", b"2\x00\x00", b"1" + b"\xff" * 99, b"1\x01e\x00", b"1\x01=\x01\x7f"]
    for serial, data in enumerate(messages):
        for to in (registration[:16], "f" * 16):
            zookeeper.client.create(f"{records}/mail/{to}-{1:016x}-{serial:016x}", data)
    zookeeper.client.create(f"{records}/instances/nonsense")

    wait_until(lambda: not zookeeper.children(f"{records}/mail"))
    assert a.sql("SELECT name, instance FROM zk_locks WHERE pid > 0") == [("job", "b")]
    assert worker.alive


def test_an_instance_registers_again_when_renamed_or_deleted(a, b, zookeeper, root):
    answering = "SELECT instance FROM zk_instances WHERE answering"
    instances = f"{root}/%zklock/instances"
    b.reload({"zklock.instance_name": "new/name"})
    wait_until(lambda: a.sql(answering) == [("a",), ("new/name",)])

    for registration in zookeeper.children(instances):
        zookeeper.client.delete(f"{instances}/{registration}")
    wait_until(lambda: len(zookeeper.children(instances)) == 2)
    wait_until(lambda: a.sql(answering) == [("a",), ("new/name",)])

    b.stop()
    wait_for_instances(a, 1)


def test_terminating_the_holders_moves_the_lock_on(a, b, enqueue):
    holders = [a.connect(), b.connect()]
    for holder in holders:
        holder.lock("job", shared=True)
    successor = b.connect()
    waiting = enqueue(successor, "job")

    assert a.value("SELECT zk_terminate_holder('job')") == 2

    assert all("zk_terminate_holder" in holder.termination().detail for holder in holders)
    assert waiting.granted()
    assert successor.unlock("job")
    assert a.value("SELECT zk_terminate_holder('job')") == 0


def test_terminating_needs_a_grant_and_stays_within_the_callers_root(a, root):
    a.sql(f"CREATE ROLE app LOGIN; ALTER ROLE app SET zklock.root = '{root}-tenant'")
    a.sql("SELECT zk_lock('job')")
    app = a.connect(user="app")
    with fails_with("42501"):
        app.sql("SELECT zk_terminate_holder('job')")

    a.sql("GRANT EXECUTE ON FUNCTION zk_terminate_holder TO app")
    assert app.value("SELECT zk_terminate_holder('job')") == 0
    assert a.value("SELECT zk_unlock('job')")


def test_a_holder_on_a_silent_instance_keeps_its_lock(a, b, queue):
    b.connect().lock("job")
    b.worker().send(signal.SIGSTOP)
    admin = a.connect()

    assert admin.value("SELECT zk_terminate_holder('job')") == 0

    assert 'instance "b", which does not answer' in admin.notices[0].message
    assert len(queue("job")) == 1
