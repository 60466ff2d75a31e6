"""zk_status is green only where a lock can be had, and zk_check() says what stands in the way."""

import contextlib
import signal

import pytest
from kazoo.security import make_digest_acl

from harness import Client, wait_until
from support.checks import failed_checks, fails_with, is_healthy


def problem(instance):
    return instance.value("SELECT CASE WHEN connected THEN '' ELSE last_error END FROM zk_status")


@pytest.mark.core
def test_a_sound_set_up_passes_every_check(cluster, zookeeper, root, b):
    tunnel = cluster.proxy(zookeeper)
    wait_until(lambda: b.value("SELECT count(*) FROM zk_instances"))
    a = cluster.instance("a", f"{zookeeper.hosts},localhost:{tunnel.port}")
    a.sql("CREATE ROLE app LOGIN")
    app = a.connect(user="app")
    app.sql("BEGIN")

    rows = app.sql("SELECT * FROM zk_check()")

    assert [(item, ok, hint) for item, ok, _, hint in rows] == [
        (item, True, None)
        for item in (
            *("settings", "advisory locks"),
            *(f"server {zookeeper.hosts}", f"server localhost:{tunnel.port}"),
            *("connection", "ensemble", "root", "session timeout", "access", "lock"),
            *("instance a", "instance b"),
        )
    ]
    details = {item: detail for item, _, detail, _ in rows}
    assert details["root"] == root
    assert details["session timeout"] == "10000 ms, as asked"
    assert details["instance b"].startswith("zklock 1.1")
    assert app.sql("TABLE zk_local_locks") == []
    assert is_healthy(a)


@pytest.mark.parametrize("closed", ["root", "records"])
def test_a_wrong_password(cluster, zookeeper, root, closed):
    if closed == "records":
        zookeeper.client.create(root)
    cluster.instance("a", zookeeper, {"zklock.auth": "zklock:right"}).connect().lock("job")
    b = cluster.instance("b", zookeeper, {"zklock.auth": "zklock:not-right"})

    wait_until(lambda: "zklock.auth" in problem(b))
    assert list(failed_checks(b)) == ["access"]
    assert "not-right" not in str(b.sql("SELECT * FROM zk_check()"))


def test_access_that_is_withdrawn_and_given_back(a, zookeeper, root):
    wait_until(lambda: is_healthy(a))
    admin = zookeeper.connect()
    admin.add_auth("digest", "admin:secret")
    acls, _ = admin.get_acls(root)
    admin.set_acls(root, [make_digest_acl("admin", "secret", all=True)])

    with fails_with("28000"):
        a.connect().lock("job")
    wait_until(lambda: "denied access" in problem(a))

    admin.set_acls(root, acls)
    wait_until(lambda: is_healthy(a))


def test_a_missing_chroot_until_it_is_made(cluster, zookeeper, root):
    a = cluster.instance("a", f"{zookeeper.hosts}{root}-chroot")
    wait_until(lambda: "chroot" in problem(a))
    assert "chroot" in failed_checks(a)["access"]

    zookeeper.client.create(f"{root}-chroot")

    wait_until(lambda: is_healthy(a))


def test_malformed_hosts_after_a_reload(a, zookeeper):
    wait_until(lambda: is_healthy(a))
    a.reload({"zklock.hosts": f"{zookeeper.hosts}x"})
    assert "malformed" in problem(a)
    assert list(failed_checks(a)) == ["settings"]


def test_not_preloaded(cluster, zookeeper):
    a = cluster.instance("a", zookeeper, {"shared_preload_libraries": ""})
    a.sql("CREATE EXTENSION zklock")
    assert "shared_preload_libraries" in failed_checks(a)["settings"]


def test_a_check_straight_after_a_start_waits_for_the_workers(a):
    a.restart({"post_auth_delay": 1})
    client = Client(f"{a.conninfo()} options='-c post_auth_delay=0'")
    with contextlib.closing(client):
        assert client.sql("SELECT item, hint FROM zk_check() WHERE NOT ok") == []


def test_no_server_replies(cluster):
    address = cluster.port().address
    failed = failed_checks(cluster.instance("a", address))
    assert list(failed) == [f"server {address}", "connection", "ensemble"]
    assert "refused" in failed[f"server {address}"]


def test_a_capped_timeout_and_a_silent_instance(cluster, zookeeper, b):
    a = cluster.instance("a", zookeeper, {"zklock.session_timeout": "10min"})
    wait_until(lambda: a.value("SELECT count(*) FROM zk_instances") == 2)
    b.worker().send(signal.SIGSTOP)

    failed = failed_checks(a)

    assert list(failed) == ["session timeout", "instance b"]
    assert "120000 ms" in failed["session timeout"]
    wait_until(lambda: not is_healthy(b))


def test_a_tenant_locks_though_the_server_wide_root_is_closed(cluster, zookeeper, root):
    zookeeper.client.create(root, acl=[make_digest_acl("admin", "secret", all=True)])
    a = cluster.instance("a", f"{zookeeper.hosts},{cluster.proxy(zookeeper).address}")
    wait_until(lambda: "denied access" in problem(a))

    a.sql("SET zklock.root = %s; SELECT zk_lock('job')", f"{root}-tenant")

    assert is_healthy(a)
    assert list(failed_checks(a)) == ["root"]


def test_a_root_of_the_callers_own_that_is_closed(a, zookeeper, root):
    zookeeper.client.create(f"{root}-own", acl=[make_digest_acl("admin", "secret", all=True)])
    a.sql("SET zklock.root = %s", f"{root}-own")
    assert list(failed_checks(a)) == ["access"]
    assert f"{root}-own" in problem(a)
