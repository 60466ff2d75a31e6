"""zklock.auth keeps other clients out of our znodes, and the password out of sight."""

import pytest
from kazoo.exceptions import NoAuthError

from harness import wait_until
from support.checks import fails_with

PASSWORD = "open-sesame"
AUTH = {"zklock.auth": f"zklock:{PASSWORD}"}


@pytest.fixture
def a(cluster, zookeeper):
    return cluster.instance("a", zookeeper, {**AUTH, "log_min_messages": "debug2"})


def test_instances_with_the_same_credentials_share_locks(cluster, zookeeper, a):
    holder, other = a.connect(), cluster.instance("b", zookeeper, AUTH).connect()
    holder.lock("job")
    assert not other.try_lock("job")
    holder.unlock("job")
    assert other.try_lock("job")


def test_a_client_without_credentials_can_do_nothing_to_our_znodes(a, zookeeper, root):
    a.connect().sql("BEGIN; SELECT zk_lock('job'), zk_once('daily', '1 day')")
    insider, stranger = zookeeper.connect(), zookeeper.client
    insider.add_auth("digest", AUTH["zklock.auth"])
    paths = [root]
    for path in paths:
        paths += [f"{path}/{child}" for child in insider.get_children(path)]
    assert any("-lock-" in path for path in paths)

    for path in paths:
        for attempt in (stranger.get, stranger.get_children, lambda p: stranger.set(p, b"")):
            with pytest.raises(NoAuthError):
                attempt(path)
        with pytest.raises(NoAuthError):
            stranger.create(f"{path}/child")
        if path != root:
            with pytest.raises(NoAuthError):
                stranger.delete(path)


@pytest.mark.parametrize(
    ("auth", "words"), [("zklock:not-sesame", "password"), (None, "is not set")]
)
def test_wrong_or_missing_credentials_are_an_error_that_says_so(cluster, zookeeper, a, auth, words):
    a.connect().lock("job")
    b = cluster.instance("b", zookeeper, {"zklock.auth": auth})
    for call in ("zk_lock('job')", "zk_try_lock('job')", "zk_try_lock('fresh')"):
        with fails_with("28000", "zklock.auth", words):
            b.sql(f"SELECT {call}")
    assert "sesame" not in b.log()


def test_a_server_with_another_digest_algorithm_admits_us_to_our_own_znodes(cluster):
    zookeeper = cluster.ensemble(config={"DigestAuthenticationProvider.digestAlg": "SHA-256"})
    holder, other = (cluster.instance(name, zookeeper, AUTH).connect() for name in "ab")
    holder.lock("job")
    assert not other.try_lock("job")
    assert holder.unlock("job")
    assert other.try_lock("job")


def test_credentials_without_a_user_are_an_error(cluster, zookeeper):
    a = cluster.instance("a", zookeeper, {"zklock.auth": PASSWORD})
    with fails_with("F0000", "user:password"):
        a.connect().lock("job")
    assert PASSWORD not in a.log()


def test_the_password_shows_in_no_view_and_no_log(a, zookeeper):
    client = a.connect()
    client.lock("job")
    a.reload({"zklock.auth": f"zklock:new-{PASSWORD}"})
    wait_until(lambda: "cannot be changed without restarting" in a.log())
    views = client.sql(
        "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'v' AND relname ~ '^zk_'"
    )

    shown = [client.sql(f"SELECT v::text FROM {view} v") for (view,) in views]
    for statement in (
        "SHOW zklock.auth",
        "SHOW ALL",
        "SELECT current_setting('zklock.auth')",
        "SELECT s::text FROM pg_settings s",
        "SELECT s::text FROM pg_stat_activity s",
        "EXPLAIN (SETTINGS) SELECT",
    ):
        shown.append(client.sql(statement))
    shown += [process.title for process in a.processes()]
    a.stop()

    assert PASSWORD not in f"{shown} {client.notices} {a.log()} {zookeeper.servers[0].log()}"


def test_an_ordinary_role_can_neither_read_nor_set_it(a):
    a.sql("CREATE ROLE ordinary LOGIN")
    client = a.connect(user="ordinary")
    assert client.try_lock("job")
    for statement in ("SHOW zklock.auth", "TABLE pg_file_settings"):
        with fails_with("42501"):
            client.sql(statement)
    with fails_with("55P02"):
        client.sql("SET zklock.auth = 'a:b'")
