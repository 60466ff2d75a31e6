"""An older PostgreSQL shares locks with the one under test, and can be upgraded to it.

ZKLOCK_OLD_PG_CONFIG names the older one. Without it, the upgrade is to the same version.
"""

import contextlib
import os

import pytest

from harness import Stage
from harness.process import run
from support.checks import ONCE, members

pytestmark = pytest.mark.core

OLD_PG_CONFIG = os.environ.get("ZKLOCK_OLD_PG_CONFIG")


@pytest.fixture(scope="module")
def old_stage():
    with contextlib.closing(Stage(OLD_PG_CONFIG)) as stage:
        yield stage


@pytest.fixture
def old(old_stage, cluster, zookeeper):
    return cluster.instance("old", zookeeper, stage=old_stage)


@pytest.mark.skipif(not OLD_PG_CONFIG, reason="ZKLOCK_OLD_PG_CONFIG names no second version")
def test_two_versions_exclude_each_other(old, a, enqueue):
    version = "SELECT current_setting('server_version_num')::int / 10000"
    assert old.value(version) < a.value(version)

    for first, second in [(old.connect(), a.connect()), (a.connect(), old.connect())]:
        first.lock("job")
        token = first.token("job")
        assert not second.try_lock("job")
        assert not second.try_lock("job", shared=True)
        waiter = enqueue(second, "job", shared=True)
        assert not waiter.done()
        assert first.unlock("job")
        assert waiter.granted()
        assert second.token("job") > token

        assert not first.try_lock("job")
        assert first.try_lock("job", shared=True, xact=True)
        assert second.unlock("job", shared=True)


def test_pg_upgrade_carries_the_extension_over(cluster, old, a, b):
    old.sql("CREATE VIEW mine AS SELECT zk_try_lock('job')")
    old.connect().lock("job")
    assert old.value(ONCE, "before")
    objects = members(old, "function", "view", "table")
    a.sql("DROP EXTENSION zklock")
    for instance in (old, a):
        # Both sides must agree, and 18 changed the default.
        has_checksums = instance.value("SHOW data_checksums") == "on"
        instance.stop()
        if has_checksums:
            disable = [instance.bindir / "pg_checksums", "--disable", "--no-sync", instance.data]
            run(disable, cluster.directory, as_server=True)

    sides = ["-b", old.bindir, "-d", old.data, "-B", a.bindir, "-D", a.data]
    upgrade = [a.bindir / "pg_upgrade", "--username=postgres", "--link", *sides]
    environment = [f"{name}={value}" for name, value in a.env.items()]
    run(["env", *environment, *upgrade], cluster.subdirectory("upgrade"), as_server=True)
    a.start()

    assert members(a, "function", "view", "table") == objects
    assert a.connect().value("TABLE mine")
    assert not b.connect().try_lock("job")
    assert not a.value(ONCE, "before")
    assert a.value(ONCE, "after")
