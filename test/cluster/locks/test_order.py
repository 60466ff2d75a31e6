"""First come, first served, and no herd."""

import pytest

from harness import wait_until

pytestmark = pytest.mark.core


def watches_fired_by_deletes(zookeeper):
    metrics = zookeeper.leader().metrics()
    return sum(int(metrics[f"zk_sum_node_{kind}_watch_count"]) for kind in ("deleted", "children"))


@pytest.mark.parametrize("places", ["abcdefghij", "abbbacbbca", "aaaaaaaaaa"])
def test_ten_clients_are_served_one_at_a_time_in_order(cluster, zookeeper, enqueue, places):
    instances = {name: cluster.instance(name, zookeeper) for name in sorted(set(places))}
    clients = [instances[name].connect() for name in places]
    requests = []
    for client, place, previous in zip(clients, places, " " + places, strict=False):
        if place == previous:
            requests.append(client.start_lock("job"))
            wait_until(lambda pid=client.pid, place=place: pid in instances[place].waiters())
        else:
            requests.append(enqueue(client, "job"))

    assert requests[0].granted()
    for turn, client in enumerate(clients):
        client.sql("SELECT pg_sleep(0.05)")
        assert [request.done() for request in requests] == [n <= turn for n in range(10)]

        fired = watches_fired_by_deletes(zookeeper)
        assert client.unlock("job")
        assert all(request.granted() for request in requests[turn + 1 : turn + 2])
        # The holder's own two, the next in line, and the last, which looks out for newcomers.
        # The first release also uses up the watch of whoever was last before that one.
        assert watches_fired_by_deletes(zookeeper) - fired <= (5 if turn == 0 else 4)


def test_a_shared_request_does_not_pass_an_exclusive_waiter(a, b, enqueue):
    reader, writer, latecomer = a.connect(), b.connect(), a.connect()
    reader.lock("job", shared=True)
    writing = enqueue(writer, "job")
    reading = enqueue(latecomer, "job", shared=True)
    assert not a.connect().try_lock("job", shared=True)

    reader.unlock("job", shared=True)
    assert writing.granted()
    assert not reading.done(within=0.1)

    writer.unlock("job")
    assert reading.granted()


def test_consecutive_shared_waiters_are_granted_together(a, b, c, enqueue):
    writer = a.connect()
    writer.lock("job")
    readers = [enqueue(instance.connect(), "job", shared=True) for instance in (b, c, a)]

    writer.unlock("job")

    assert all(reader.granted() for reader in readers)


@pytest.mark.parametrize("fair", ["on", "off"])
def test_busy_backends_starve_nobody(a, rival, fair):
    a.sql("CREATE SEQUENCE turns")
    turn = "PERFORM zk_lock('job'), nextval('turns'), zk_unlock('job')"
    hogs = [
        a.connect().start(f"SET zklock.fair = {fair}; DO $$BEGIN LOOP {turn}; END LOOP; END$$")
        for _ in range(2)
    ]
    other = rival.connect()

    for shared in (False, True) * 10:
        turns = a.value("SELECT last_value FROM turns")
        wait_until(lambda turns=turns: a.value("SELECT last_value FROM turns") > turns + 100)
        assert other.start_lock("job", shared=shared, xact=True).granted()

    assert not any(hog.done() for hog in hogs)
