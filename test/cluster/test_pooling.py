"""Locks behind PgBouncer."""

import shutil

import pytest

from harness import Client
from harness.process import LOOPBACK


@pytest.fixture
def pool(cluster, a):
    """Starts a pool before `a`, and returns a function that connects to it."""

    def start(mode):
        directory, port = cluster.subdirectory("pgbouncer"), cluster.port()
        (directory / "users").write_text('"postgres" ""\n')
        (directory / "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host={LOOPBACK} port={a.port}\n"
            f"[pgbouncer]\nlisten_addr = {LOOPBACK}\nlisten_port = {port.number}\n"
            f"unix_socket_dir =\nauth_type = trust\nauth_file = users\npool_mode = {mode}\n"
        )
        program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
        cluster.serve([program, "pgbouncer.ini"], directory, port)

        def connect():
            client = Client(f"{a.conninfo()} port={port.number}")
            cluster.callback(client.close)
            return client

        return connect

    return start


def test_transaction_locks_work_in_transaction_mode(pool, b):
    connect = pool("transaction")
    holder, neighbour, other = connect(), connect(), b.connect()
    holder.sql("BEGIN; SELECT zk_xact_lock('job')")

    assert not neighbour.try_lock("job", xact=True)
    assert not other.try_lock("job", xact=True)
    holder.sql("COMMIT")
    assert other.try_lock("job", xact=True)
    assert neighbour.try_lock("job", xact=True)


def test_an_unlock_that_lands_on_another_backend_warns(pool, b):
    connect = pool("transaction")
    holder, neighbour = connect(), connect()
    holder.lock("job")
    neighbour.sql("BEGIN")  # Takes over the only backend so far.

    assert not holder.unlock("job")

    assert [notice.severity for notice in holder.notices] == ["WARNING"]
    assert not b.connect().try_lock("job")


def test_the_reset_of_session_mode_frees_session_locks(pool, a, b, enqueue):
    holder = pool("session")()
    holder.lock("job")
    pid = holder.value("SELECT pg_backend_pid()")
    waiter = enqueue(b.connect(), "job")

    holder.close()

    assert waiter.granted()
    assert a.value("SELECT query FROM pg_stat_activity WHERE pid = %s", pid) == "DISCARD ALL"
