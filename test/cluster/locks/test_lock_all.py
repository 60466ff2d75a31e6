"""Several locks at a time, across instances: all or none."""

import itertools

import pytest

from harness import wait_until
from support.checks import fails_with
from support.kept import linger_briefly

NAMES = "array(SELECT 'n' || n FROM generate_series(1, %s) n)"


def are_free(instance, names):
    return instance.value("SELECT zk_try_xact_lock_all(%s)", list(names))


def test_a_call_that_does_not_get_all_keeps_none(a, rival, queue):
    holder, caller = rival.connect(), a.connect()
    holder.lock("m")
    caller.lock("k")
    names = "'{z, m, k, b, a}'"

    def assert_none_taken():
        assert are_free(rival, "abz")
        assert not are_free(rival, "k")

    for timeout in ("", ", 30"):
        assert not caller.value(f"SELECT zk_try_lock_all({names}{timeout})")
        assert_none_taken()
    for setting, sqlstate in (("lock_timeout", "55P03"), ("statement_timeout", "57014")):
        with fails_with(sqlstate):
            caller.sql(f"SET LOCAL {setting} = 50; SELECT zk_lock_all({names})")
        assert_none_taken()

    waiting = caller.start(f"SELECT zk_lock_all({names})")
    wait_until(lambda: caller.pid in a.waiters() and queue("b"))
    caller.cancel()
    with fails_with("57014"):
        waiting.rows()
    assert_none_taken()

    assert caller.unlock("k")
    assert are_free(rival, "k")


def test_a_waiter_holds_no_later_name_and_gets_all_in_the_end(a, b):
    holder = b.connect()
    holder.lock("m")
    waiting = a.connect().start("SELECT zk_lock_all('{z, m, a}')")
    wait_until(lambda: a.is_waiting_for("{z, m, a}"))
    assert holder.try_lock("z", "20s")
    assert not waiting.done(within=0.05)

    holder.sql("SELECT zk_unlock_all()")

    assert waiting.granted()
    assert not any(holder.try_lock(name) for name in "amz")


def test_an_error_from_another_instance_takes_none(a, b):
    b.connect().sql("SELECT zk_acquire('m', 2)")
    with fails_with("22023", "permits"):
        a.sql("SELECT zk_lock_all('{a, m, z}')")
    assert are_free(b, "az")


def test_a_full_table_takes_none(cluster, zookeeper, b):
    a = cluster.instance("a", zookeeper, {"zklock.max_locks": 100})
    a.connect().sql("SELECT zk_lock_all(array(SELECT generate_series(1, 70)::text))")
    caller = a.connect()
    for function in ("zk_lock_all", "zk_try_lock_all"):
        with fails_with("53400", "zklock.max_locks"):
            caller.sql(f"SELECT {function}({NAMES})", 40)
        assert b.value(f"SELECT zk_try_xact_lock_all({NAMES})", 40)
    assert caller.value(f"SELECT zk_try_lock_all({NAMES})", 30)


def test_opposite_orders_neither_deadlock_nor_overlap(a, b):
    rounds = """
        DO $$DECLARE began timestamptz; BEGIN FOR n IN 1..40 LOOP
            PERFORM zk_xact_lock_all(%s);
            began := clock_timestamp();
            PERFORM pg_sleep(0.001);
            INSERT INTO turns VALUES (began, clock_timestamp());
            COMMIT;
        END LOOP; END$$
    """
    for instance in (a, b):
        instance.sql("CREATE TABLE turns (began timestamptz, ended timestamptz)")
    orders = [(a, "abcd"), (b, "dcba"), (a, "db"), (b, "cdb")]

    for call in [instance.connect().start(rounds, list(names)) for instance, names in orders]:
        call.rows()

    turns = sorted(a.sql("TABLE turns") + b.sql("TABLE turns"))
    assert len(turns) == 160
    assert all(ended <= began for (_, ended), (began, _) in itertools.pairwise(turns))


def test_of_two_tries_at_free_names_one_wins(a, b):
    clients = a.connect(), b.connect()
    for _ in range(20):
        calls = [
            client.start("BEGIN; SELECT zk_try_xact_lock_all(%s)", list(names))
            for client, names in zip(clients, ("abc", "cba"), strict=True)
        ]
        assert sorted(call.value() for call in calls) == [False, True]
        for client in clients:
            client.sql("COMMIT")


@pytest.mark.parametrize("call", [f"zk_xact_lock_all({NAMES})", f"zk_try_xact_lock_all({NAMES})"])
def test_a_thousand_names_are_held_and_leave_nothing(a, b, zookeeper, root, call):
    linger_briefly(a, b)
    holder = a.connect()
    assert holder.start(f"BEGIN; SAVEPOINT before; SELECT {call}", 1000).granted()
    assert len(zookeeper.children(root)) == 1001
    assert not any(are_free(b, [name]) for name in ("n1", "n500", "n999"))

    holder.sql("ROLLBACK TO before")

    assert b.value(f"SELECT zk_try_xact_lock_all({NAMES}, '20s')", 1000)
    wait_until(lambda: zookeeper.children(root) == ["%zklock"], what="the clean-up")


def test_a_waiter_that_loses_the_names_it_has_is_ended(cluster, zookeeper, b, queue):
    proxy = cluster.proxy(zookeeper)
    a = cluster.instance("a", proxy, {"zklock.session_timeout": "3s"})
    b.connect().lock("m")
    waiting = a.connect().start("SELECT zk_lock_all('{a, m}')")
    wait_until(lambda: len(queue("m")) == 2 and not are_free(b, "a"))

    proxy.cut()

    assert b.connect().start_lock("a").granted()
    with fails_with("ZK001", 'lost lock "a"'):
        waiting.rows()
