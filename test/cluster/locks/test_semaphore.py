"""Semaphores across instances."""

from harness import wait_until
from support.checks import fails_with
from support.kept import linger_briefly

ACQUIRE = "SELECT zk_acquire('s', 2)"
TRY = "SELECT zk_try_acquire('s', 2)"
RELEASE = "SELECT zk_release('s')"


def line_up(queue, clients, statement=ACQUIRE):
    """Return each client's call, once they all have their places in this order."""
    calls = []
    for client in clients:
        before = set(queue("s"))
        calls.append(client.start(statement))
        wait_until(lambda before=before: set(queue("s")) - before)
    return calls


def test_permits_go_first_come_first_served_whichever_holder_leaves(a, b, queue):
    clients = [instance.connect() for instance in (a, b, a, a, b, b, a)]
    calls = line_up(queue, clients)
    assert calls[0].granted()
    assert calls[1].granted()
    assert not b.value(TRY)
    assert not a.value("SELECT zk_try_acquire('s', 2, '30 ms')")

    # The first keeps its permit throughout, so the other one passes down the line.
    for turn in range(1, len(clients) - 1):
        assert not calls[turn + 1].done(within=0.03)
        assert [call.done() for call in calls] == [n <= turn for n in range(len(calls))]
        assert clients[turn].value(RELEASE)
        assert calls[turn + 1].granted()

    assert clients[0].value(RELEASE)
    assert b.value(TRY)


def test_there_are_never_more_holders_than_permits(a, b, zookeeper, root):
    linger_briefly(a, b)
    work = """
        CREATE TEMPORARY TABLE turns (began timestamptz, ended timestamptz);
        CREATE PROCEDURE pg_temp.work() LANGUAGE plpgsql AS $$
        DECLARE began timestamptz;
        BEGIN FOR n IN 1..30 LOOP
            IF n % 3 = 0 THEN PERFORM zk_xact_acquire('s', 3);
            ELSE CONTINUE WHEN NOT zk_try_xact_acquire('s', 3, n % 3 * 5 - 5); END IF;
            began := clock_timestamp();
            PERFORM pg_sleep(0.01);
            INSERT INTO turns VALUES (began, clock_timestamp());
            COMMIT;
        END LOOP; END$$
    """
    clients = [instance.connect() for instance in (a, b) * 4]
    for client in clients:
        client.sql(work)

    for call in [client.start("CALL pg_temp.work()") for client in clients]:
        call.rows()

    turns = [turn for client in clients for turn in client.sql("TABLE turns")]
    assert max(sum(began <= at < ended for began, ended in turns) for at, _ in turns) == 3
    wait_until(lambda: zookeeper.children(root) == ["%zklock"], what="the clean-up")


def test_callers_that_disagree_on_the_permits_get_an_error(a, rival, queue):
    holder, other = a.connect(), rival.connect()
    holder.sql(ACQUIRE)
    for call in ("zk_acquire('s', 3)", "zk_try_acquire('s', 1)", "zk_lock_shared('s')"):
        with fails_with("22023", "permits"):
            other.sql(f"SELECT {call}")
    assert other.value(TRY)
    assert other.value(RELEASE)
    assert holder.value(RELEASE)

    holder.lock("s")
    with fails_with("22023", "permits"):
        other.sql(ACQUIRE)
    holder.unlock("s")
    assert other.value("SELECT zk_try_acquire('s', 3)")


def test_a_permit_moves_on_however_its_holder_or_waiter_ends(a, b, queue):
    a.sql(ACQUIRE)
    saver, cancelled, leaver, resetter, last = (i.connect() for i in (a, b, b, a, b))
    saver.sql("BEGIN; SAVEPOINT before; SELECT zk_xact_acquire('s', 2)")
    calls = line_up(queue, [cancelled, leaver, resetter, last])

    cancelled.cancel()
    with fails_with("57014"):
        calls[0].rows()
    with fails_with("55P03"):
        cancelled.sql(f"SET lock_timeout = 30; {ACQUIRE}")
    saver.sql("ROLLBACK TO before")
    assert calls[1].granted()
    leaver.close()
    assert calls[2].granted()
    resetter.sql("DISCARD ALL")
    assert calls[3].granted()
    wait_until(lambda: len(queue("s")) == 2)


def test_a_cut_off_holder_is_ended_before_its_permit_moves_on(cluster, zookeeper, b, queue):
    proxy = cluster.proxy(zookeeper)
    a = cluster.instance("a", proxy, {"zklock.session_timeout": "3s"})
    holder, bystander = a.connect(), b.connect()
    backend = a.backend(holder)
    *holds, waiter = line_up(queue, [bystander, holder, b.connect()])
    assert all(hold.granted() for hold in holds)

    proxy.cut()

    assert waiter.granted()
    assert not backend.alive
    assert holder.termination().sqlstate == "ZK001"
    assert bystander.value(RELEASE)
