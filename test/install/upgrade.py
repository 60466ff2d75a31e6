"""Follows "Upgrading" and "Removing" of docs/install.md on three instances, under a workload.

It runs as root on a throw-away machine that has the package of 1.0, and ZooKeeper running.
Usage: upgrade.py POSTGRESQL_VERSION
"""

import sys

from catalog import facts
from machine import PackagedInstance, files_named_for_zklock, shell, zk_cli
from mixed_workload import Workload

from harness import wait_until
from support.checks import ONCE, fails_with
from support.manual import examples

SETTINGS = "shared_preload_libraries = 'zklock'\nzklock.hosts = 'localhost:2181'\n"

# The workload runs in the first, which has OWN_OBJECTS. The second has only the extension.
DATABASES = ("postgres", "plain")
OWN_OBJECTS = """
GRANT EXECUTE ON FUNCTION zk_terminate_holder TO app;
REVOKE SELECT ON zk_jobs FROM PUBLIC;
CREATE VIEW mine AS SELECT * FROM zk_locks
"""

VERSION = "SELECT extversion FROM pg_extension WHERE extname = 'zklock'"


def set_up(instance: PackagedInstance) -> None:
    instance.configuration.write_text(instance.configuration.read_text() + SETTINGS)
    instance.control("restart")
    instance.sql("CREATE ROLE app LOGIN")
    instance.sql("CREATE DATABASE plain")
    for database in DATABASES:
        assert instance.connect(database).value(f"CREATE EXTENSION zklock; {VERSION}") == "1.0"
    instance.sql(OWN_OBJECTS)


def check_libraries(old: list[PackagedInstance], new: list[PackagedInstance]) -> None:
    """The instances share one zklock.so, and each has to keep the old one until its restart."""
    assert all((each.release(), each.library()) == ("1.0", "replaced") for each in old)
    assert all((each.release(), each.library()) == ("1.1", "installed") for each in new)


def restart(instance: PackagedInstance, other: PackagedInstance, workload: Workload) -> None:
    """The restart ends a holder and the run of a job, and another instance takes both over."""
    lock, job = f"lock of {instance.name}", f"job of {instance.name}"
    holder, heir, standby = instance.connect(), other.connect(), other.connect()
    holder.lock(lock)
    assert holder.value(f"BEGIN; {ONCE}", job)
    waiting = [heir.start_lock(lock), standby.start(ONCE, job)]
    wait_until(lambda: other.is_waiting_for(lock) and other.is_waiting_for(job))

    with workload.restart_of(instance):
        instance.control("restart")

    assert holder.termination().sqlstate == "57P01"
    assert all(each.granted() for each in waiting)
    assert not instance.value(ONCE, job)
    heir.close()


def update(instance: PackagedInstance) -> None:
    (commands,) = examples("install", "Upgrading")
    for database in DATABASES:
        client = instance.connect(database)
        assert client.value(VERSION) == "1.0"
        for command in commands.splitlines():
            assert (rows := client.sql(command)) == [], rows
        assert client.value(VERSION) == "1.1"


def check_reported_releases(old: list[PackagedInstance], new: list[PackagedInstance]) -> None:
    rows = new[-1].sql(
        r"SELECT item, substring(detail, '\d+\.\d+') FROM zk_check() WHERE item LIKE 'instance %'"
    )
    expected = [(f"instance {each.name}", "1.1" if each in new else "1.0") for each in new + old]
    assert sorted(rows) == expected, rows


def upgrade(instances: list[PackagedInstance], package: str) -> None:
    workload = Workload(instances)
    with workload.running():
        workload.carry_on("1.0 everywhere")
        shell(f"apt install /srv/build/{package}_*.deb")
        check_libraries(instances, [])
        # Too early, the update has to fail and change nothing.
        with fails_with("42883", "zk_check"):
            instances[0].connect("plain").sql("ALTER EXTENSION zklock UPDATE")
        workload.carry_on("the new files")

        for done, instance in enumerate(instances, start=1):
            old, new = instances[done:], instances[:done]
            restart(instance, instances[done % len(instances)], workload)
            workload.carry_on(f"the new library and the SQL of 1.0 on {instance.name}")
            update(instance)
            workload.carry_on(f"{instance.name} updated")
            check_libraries(old, new)
            check_reported_releases(old, new)
    found = workload.judge()
    assert not found, "\n".join([f"{len(found)} violations", *found[:20]])


def check_own_objects(instance: PackagedInstance) -> None:
    app, holder = instance.connect(user="app"), instance.connect()
    assert app.value("SELECT zk_terminate_holder('nothing')") == 0
    with fails_with("42501"):
        app.sql("TABLE zk_jobs")
    holder.lock("seen")
    assert instance.sql("SELECT pid FROM mine WHERE name = 'seen'") == [(holder.pid,)]
    holder.close()


def compare_catalogs(instances: list[PackagedInstance]) -> None:
    instances[0].sql("CREATE DATABASE fresh")
    client = instances[0].connect("fresh")
    client.sql("CREATE EXTENSION zklock")
    fresh = {"plain": facts(client)}
    client.sql(OWN_OBJECTS)
    fresh["postgres"] = facts(client)
    assert fresh["plain"] != fresh["postgres"], "the comparison does not see a grant"
    client.close()
    instances[0].sql("DROP DATABASE fresh")

    for instance in instances:
        for database in DATABASES:
            different = facts(instance.connect(database)) ^ fresh[database]
            assert not different, "\n".join(sorted(different))
    print(f"{len(fresh['plain'])} rows of the catalog are the same as after a fresh installation")


def check_advisory_locks_turn_local(instances: list[PackagedInstance]) -> None:
    def holders(change: str) -> int:
        for instance in instances:
            instance.sql(f"ALTER DATABASE plain {change}")
        clients = [instance.connect("plain") for instance in instances]
        count = sum(client.value("SELECT pg_try_advisory_lock(1)") for client in clients)
        for client in clients:
            client.sql("SELECT pg_advisory_unlock_all()")
        return int(count)

    assert holders("SET zklock.advisory_locks = 'cluster'") == 1
    assert holders("RESET zklock.advisory_locks") == len(instances)


def remove(instances: list[PackagedInstance], package: str) -> None:
    check_advisory_locks_turn_local(instances)
    for instance in instances:
        with fails_with("2BP01", "view mine"):
            instance.sql("DROP EXTENSION zklock")
        instance.sql("DROP VIEW mine")
        for database in DATABASES:
            instance.connect(database).sql("DROP EXTENSION zklock")
        instance.configuration.write_text(instance.configuration.read_text().replace(SETTINGS, ""))
        instance.control("restart")
        assert instance.library() is None

    shell(f"apt remove {package}")
    for instance in instances:
        (instance.data / "zklock.last_root").unlink()
    assert (files := files_named_for_zklock()) == [], files

    left = zk_cli("ls -R /zklock")
    print("left in ZooKeeper:", ", ".join(left))
    assert any("/jobs/" in path for path in left)
    zk_cli("deleteall /zklock")
    left = zk_cli("ls -R /")
    assert {path.split("/")[1] for path in left} == {"", "zookeeper"}, left


def main(postgres: str) -> None:
    package = f"postgresql-{postgres}-zklock"
    instances = [PackagedInstance(postgres, name, 5441 + n) for n, name in enumerate("abc")]
    listings = []
    for instance in instances:
        instance.control("start")
        listings.append(set(instance.data.iterdir()))
        set_up(instance)

    upgrade(instances, package)
    for instance in instances:
        check_own_objects(instance)
    compare_catalogs(instances)
    remove(instances, package)

    for instance, listing in zip(instances, listings, strict=True):
        assert set(instance.data.iterdir()) == listing
        assert not instance.crashes()
        instance.control("stop")


if __name__ == "__main__":
    main(sys.argv[1])
