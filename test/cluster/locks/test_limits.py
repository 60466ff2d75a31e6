"""The lock table and the path budget refuse cleanly, and no one backend can use them up."""

import pytest

from harness import wait_until
from support.checks import fails_with

PATH_BUDGET = 900 * 1024


def take_until_refused(client, prefix, *words):
    """Return how many locks the client got."""
    client.sql("CREATE TEMPORARY SEQUENCE asked")
    with fails_with("53400", *words):
        client.sql("SELECT zk_lock(%s || nextval('asked')) FROM generate_series(1, 1500)", prefix)
    asked = client.value("SELECT currval('asked')")
    assert not client.unlock(f"{prefix}{asked}")
    return asked - 1


def test_a_full_table_refuses_until_there_is_room(cluster, zookeeper):
    a = cluster.instance("a", zookeeper, {"zklock.max_locks": 100})
    greedy, second, third = a.connect(), a.connect(), a.connect()

    assert take_until_refused(greedy, "greedy-", "zklock.max_locks") == 75
    assert take_until_refused(second, "second-", "zklock.max_locks") == 25
    with fails_with("53400", "zklock.max_locks"):
        third.try_lock("job")
    assert greedy.try_lock("greedy-1"), "taking a held lock again needs no room"

    greedy.sql("SELECT zk_unlock_all()")
    assert third.try_lock("job")


def test_a_small_table_serves_any_number_of_names_in_turn(cluster, zookeeper):
    client = cluster.instance("a", zookeeper, {"zklock.max_locks": 100}).connect()
    assert client.value(
        "SELECT bool_and(zk_try_lock(n::text) AND zk_unlock(n::text))"
        " FROM generate_series(1, 2000) n"
    )


def test_long_names_stop_at_the_path_budget(cluster, root):
    # Its own ZooKeeper, since a session beyond the budget can destroy one.
    zookeeper = cluster.ensemble()
    a = cluster.instance("a", zookeeper)
    greedy, second = a.connect(), a.connect()

    def bytes_in_use():
        directories = [f"{root}/{name}" for name in zookeeper.children(root)]
        return sum(len(f"{d}/{ticket}") for d in directories for ticket in zookeeper.tickets(d))

    take_until_refused(greedy, "g" * 990)
    assert PATH_BUDGET * 0.6 < bytes_in_use() <= PATH_BUDGET * 0.75
    take_until_refused(second, "s" * 990)
    assert PATH_BUDGET * 0.8 < bytes_in_use() <= PATH_BUDGET

    greedy.sql("SELECT zk_unlock_all()")
    wait_until(lambda: bytes_in_use() < PATH_BUDGET / 2)
    assert second.try_lock("x" * 1000)


def test_an_ordinary_role_is_refused_at_once_and_others_can_still_lock(cluster):
    a = cluster.instance("a", cluster.ensemble(), {"zklock.max_locks": 1000})
    a.sql("CREATE ROLE ordinary LOGIN")
    greedy = a.connect(user="ordinary")
    names = "ARRAY(SELECT %s || n FROM generate_series(1, 100000) n)"

    with fails_with("42622", "1000"):
        greedy.sql("SELECT zk_lock(repeat('x', 10000000))")
    with fails_with("53400"):
        greedy.sql(f"SELECT zk_lock_all({names})", "x")
    assert not greedy.unlock("x1")
    assert take_until_refused(greedy, "\U0001f512" * 245, "path") > 0
    with fails_with("55P02"):
        greedy.sql("SET zklock.max_locks = 100000")

    assert a.connect(user="ordinary").try_lock("y" * 1000)


@pytest.mark.parametrize("view", ["zk_locks", "zk_jobs"])
def test_without_shared_memory_a_long_answer_fails_and_the_worker_lives(a, view):
    a.connect().sql(
        "BEGIN; SELECT zk_once(lpad(n::text, 900), '1 day') FROM generate_series(1, 20) n"
    )
    worker, segments = a.worker(), a.data / "pg_dynshmem"
    count = f"SELECT count(*) FROM {view}"

    segments.chmod(0o500)
    try:
        with fails_with("53000", "shared memory"):
            a.sql(count)
    finally:
        segments.chmod(0o700)

    assert a.value(count) == 20
    assert worker.alive
