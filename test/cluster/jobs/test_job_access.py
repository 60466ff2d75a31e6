"""Jobs need access to nothing in ZooKeeper but their own root."""

from kazoo.security import OPEN_ACL_UNSAFE, make_acl, make_digest_acl

from harness import Direction
from support.checks import ONCE

MARKERS = "SELECT count(*) FROM zk_job_markers"
MANY = "SELECT count(*) FROM generate_series(1, %s) n WHERE zk_once('old' || n, '100 years')"


def test_jobs_are_listed_under_a_chroot_when_the_top_is_closed(cluster):
    zookeeper = cluster.ensemble()
    zookeeper.client.create("/tenant")
    zookeeper.client.set_acls("/", [make_digest_acl("admin", "secret", all=True)])
    a = cluster.instance("a", f"{zookeeper.hosts}/tenant")

    assert not a.sql("TABLE zk_jobs")
    assert a.value(ONCE, "job")
    assert a.sql("SELECT name, state FROM zk_jobs") == [("job", "done")]


def test_markers_under_an_old_root_and_password_stay_and_cost_little(cluster, zookeeper, root):
    old = {"zklock.auth": "zklock:old", "zklock.root": root}
    proxy = cluster.proxy(zookeeper)
    a = cluster.instance("a", proxy, old)
    assert a.value(MANY, 300) == 300
    a.restart({"zklock.auth": "zklock:new", "zklock.root": f"{root}-new"})
    assert a.value(ONCE, "warm-up")

    before = proxy.received(Direction.REQUESTS)
    assert all(a.value(ONCE, f"new{n}") for n in range(10))

    # Less for each call than the paths of the old records add up to.
    assert proxy.received(Direction.REQUESTS) - before < 10 * 300 * len(root)
    assert a.value(MARKERS) == 300 + 1


def test_a_marker_outlasts_the_closing_of_its_record(a, zookeeper, root):
    path = f"{root}/%zklock/jobs/job"
    assert a.value(ONCE, "job")
    admin = zookeeper.connect()
    admin.add_auth("digest", "admin:secret")
    admin.set(path, admin.get(path)[0].replace(b"\ndone ", b"\ncommitting "))

    for rights in ({}, {"read": True}):
        others = [make_acl("world", "anyone", **rights)] if rights else []
        admin.set_acls(path, [make_digest_acl("admin", "secret", all=True), *others])
        assert a.value(ONCE, f"other{len(rights)}")
    admin.set_acls(path, OPEN_ACL_UNSAFE)

    assert a.value("SELECT state FROM zk_jobs WHERE name = 'job'") == "done"
