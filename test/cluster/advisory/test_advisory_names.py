"""An advisory key is a zklock name, and the two settings decide which."""

import pytest

from harness import SqlError
from support.checks import await_postgres_lock_wait, fails

TRY = "SELECT pg_try_advisory_xact_lock(42)"


def held(instance):
    return [name for (name,) in instance.sql("SELECT name FROM zk_local_locks ORDER BY 1")]


@pytest.mark.core
@pytest.mark.parametrize(
    "keys", ["42", "1,2", "-9223372036854775807", "4294967296", "-2147483647,-2147483647"]
)
def test_a_key_is_a_name(a, b, keys):
    name = f"advisory:postgres:{keys}"
    holder, rival = a.connect(), b.connect()

    holder.sql(f"SELECT pg_advisory_lock({keys})")

    assert b.sql("SELECT name, instance, scope FROM zk_locks") == [(name, "a", "session")]
    assert holder.value(f"SELECT zk_token('{name}')") > 0
    assert not rival.value(f"SELECT pg_try_advisory_lock({keys})")
    assert not rival.try_lock(name)
    assert holder.value(f"SELECT pg_advisory_unlock({keys})")
    assert rival.try_lock(name)
    assert not holder.value(f"SELECT pg_try_advisory_lock({keys})")


def test_each_kind_of_unlock_leaves_the_other_kind_of_lock(a):
    client = a.connect()
    client.sql("SELECT pg_advisory_lock(42), zk_lock('plain')")

    assert not client.value("SELECT zk_unlock('advisory:postgres:42')")
    client.sql("SELECT zk_unlock_all()")
    assert held(a) == ["advisory:postgres:42"]
    client.sql("SELECT zk_lock('plain'), pg_advisory_unlock_all()")
    assert held(a) == ["plain"]


def test_databases_share_locks_only_in_one_namespace(a, b):
    b.sql("CREATE DATABASE shard")
    shard = b.connect("shard")
    shard.sql("CREATE EXTENSION IF NOT EXISTS zklock; SET zklock.advisory_locks = ' Cluster '")
    holder = a.connect()
    holder.sql("SELECT pg_advisory_lock(42)")

    assert shard.value(TRY)
    shard.sql("SET zklock.advisory_namespace = ' postgres '")
    assert not shard.value(TRY)


@pytest.mark.core
@pytest.mark.parametrize(
    "change", ["advisory_locks = 'local'", "advisory_namespace = 'other'", "root = '{root}-other'"]
)
@pytest.mark.parametrize("unlock", ["pg_advisory_unlock(42)", "pg_advisory_unlock_all()"])
def test_a_lock_is_released_whole_after_a_change_of_setting(a, b, root, change, unlock):
    holder = a.connect()
    holder.sql("SELECT pg_advisory_lock(42)")
    holder.sql(f"SET zklock.{change.format(root=root)}")

    holder.sql("SELECT pg_advisory_lock(42), pg_advisory_unlock(42)")
    assert not b.value(TRY)
    holder.sql(f"SELECT {unlock}")

    assert b.value(TRY)
    assert held(a) == []
    assert a.value("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == 0


def test_with_local_nothing_changes(a, b):
    client = a.connect()
    client.sql("SET zklock.advisory_locks = 'local'; PREPARE echo(boolean) AS SELECT $1")

    assert client.value("EXECUTE echo(pg_try_advisory_lock(42))")
    assert "zk_" not in str(client.sql("EXPLAIN VERBOSE SELECT pg_advisory_lock(42)"))
    assert b.value(TRY)


@pytest.mark.parametrize(
    ("setting", "value"), [("advisory_locks", "clustr"), ("advisory_namespace", "n" * 201)]
)
def test_a_bad_value_never_leaves_the_locks_local(a, setting, value):
    client = a.connect()
    assert fails(client, f"SET zklock.{setting} = '{value}'").sqlstate == "22023"
    client.sql("ALTER DATABASE postgres RESET zklock.advisory_locks")

    a.reload({"zklock.advisory_locks": "cluster", f"zklock.{setting}": value})

    error = fails(a.connect(), TRY)
    assert (error.sqlstate, setting in str(error)) == ("F0000", True)
    check = "SELECT ok FROM zk_check() WHERE item = 'advisory locks'"
    assert a.connect().value(check) is False


def test_the_check_tells_a_connection_that_is_older_than_the_setting(a):
    check = "SELECT hint FROM zk_check() WHERE item = 'advisory locks'"
    older = a.connect()
    assert older.value(check) is None

    for change in (
        "ROLE postgres SET zklock.advisory_locks = 'local'",
        "ROLE postgres IN DATABASE postgres SET zklock.advisory_locks = ' Cluster'",
    ):
        a.sql(f"ALTER {change}")
        assert "Reconnect" in older.value(check)
        older = a.connect()
        assert older.value(check) is None
    older.sql("SET zklock.advisory_locks = 'local'")
    assert older.value(check) is None


def test_only_a_superuser_changes_the_settings(a):
    client = a.connect()
    client.sql("CREATE ROLE app; SET ROLE app")

    for change in ("advisory_locks = 'local'", "advisory_namespace = 'other'"):
        assert fails(client, f"SET zklock.{change}").sqlstate == "42501"


@pytest.mark.core
def test_a_database_without_the_extension_says_what_to_do(a):
    client = a.connect()
    assert client.value(TRY)
    client.sql("DROP EXTENSION zklock")
    client.sql("CREATE FUNCTION zk_advisory_bool(regprocedure, bigint) RETURNS bool RETURN true")

    assert "CREATE EXTENSION zklock" in fails(client, TRY).hint
    client.sql("DROP FUNCTION zk_advisory_bool; CREATE EXTENSION zklock VERSION '1.0'")
    assert "ALTER EXTENSION zklock UPDATE" in fails(client, TRY).hint
    client.sql("ALTER EXTENSION zklock UPDATE")
    assert client.value(TRY)


def test_closed_default_privileges_keep_nobody_out(a):
    a.sql("DROP EXTENSION zklock; ALTER DEFAULT PRIVILEGES REVOKE ALL ON FUNCTIONS FROM PUBLIC")
    a.sql("CREATE EXTENSION zklock; CREATE ROLE app")

    assert a.connect().value(f"SET ROLE app; {TRY}")


def test_a_discard_that_fails_releases_both_locks_or_neither(a):
    client, obstacle = a.connect(), a.connect()
    client.sql("CREATE TEMP TABLE t (); SELECT pg_advisory_lock(42)")
    assert fails(client, "SELECT; DISCARD ALL").sqlstate == "25001"
    assert held(a) == ["advisory:postgres:42"]
    obstacle.sql(f"BEGIN; LOCK {client.value('SELECT pg_my_temp_schema()::regnamespace::text')}.t")
    discard = client.start("DISCARD ALL")
    await_postgres_lock_wait(a)

    client.cancel()

    with pytest.raises(SqlError):
        discard.rows()
    assert held(a) == []
    assert a.value("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == 0
