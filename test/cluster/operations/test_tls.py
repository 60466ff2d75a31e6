"""The stunnel recipe of docs/security.md works, with only its paths and addresses changed."""

import contextlib
import re

import pytest
from kazoo.client import KazooClient
from kazoo.exceptions import NoAuthError, NoNodeError
from kazoo.security import make_acl, make_digest_acl

from harness.process import LOOPBACK, hand_over, run
from harness.stage import CHECKOUT
from harness.wait import PATIENCE, wait_until
from harness.zookeeper import DEBIAN_CLASSPATH, JARS
from support.checks import fails_with

PAGE = (CHECKOUT / "docs/security.md").read_text()
SERVER = "zk1.example.com"


def recipe(language, replacements):
    text = re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, str(new))
    return text


def make_certificates(directory):
    def make(name, subject, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
        run(["openssl", "req", "-x509", *key, *files, "-subj", subject, *options], directory)
        parts = ["crt"] if name == "ca" else ["key", "crt"]
        pem = directory / f"{name}.pem"
        pem.write_text("".join((directory / f"{name}.{part}").read_text() for part in parts))
        hand_over(pem)

    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    make("ca", "/CN=test CA")
    make("server", f"/CN={SERVER}", *signed, "-addext", f"subjectAltName=DNS:{SERVER}")
    make("client", "/CN=instance", *signed)


@pytest.fixture
def keys(cluster):
    directory = cluster.subdirectory("keys")
    make_certificates(directory)
    return directory


@pytest.fixture
def secure(cluster):
    return cluster.port()


@pytest.fixture
def zookeeper(cluster, keys, secure):
    lines = recipe("properties", {"2281": secure.number, "/etc/zookeeper": keys}).splitlines()
    return cluster.ensemble(
        config=dict(line.split("=") for line in lines) | {"secureClientPortAddress": LOOPBACK},
        classpath=f"{DEBIAN_CLASSPATH}:{JARS}/netty-codec.jar",
    )


@pytest.fixture
def tunnel(cluster, keys, secure, zookeeper):
    """Starts stunnel, expecting a server of this name, and returns its address."""

    def start(expected=SERVER):
        directory, port = cluster.subdirectory("stunnel"), cluster.port()
        places = {f"{SERVER}:2281": secure.address, "127.0.0.1:2191": port.address}
        text = recipe("ini", {**places, "/etc/stunnel": keys, SERVER: expected})
        (directory / "conf").write_text(f"foreground = yes\nsyslog = no\n{text}")
        cluster.serve(["stunnel", "conf"], directory, port)
        return port.address

    return start


def test_locks_work_through_the_tunnel_and_only_with_the_right_server(cluster, zookeeper, tunnel):
    a = cluster.instance("a", tunnel(), {"zklock.connect_timeout": "30s"})
    holder, other = a.connect(), cluster.instance("b", zookeeper).connect()
    holder.lock("job")
    assert not other.try_lock("job")
    holder.unlock("job")
    assert other.try_lock("job")

    a.restart({"zklock.hosts": tunnel("zk2.example.com"), "zklock.connect_timeout": "1s"})
    with fails_with("08001"):
        a.connect().try_lock("other")


def test_the_tunnels_certificate_opens_no_znode(cluster, zookeeper, tunnel, release_1_0, root):
    address, password = tunnel(), "zklock:secret"
    settings = {"zklock.auth": password, "zklock.root": f"{root}/deep"}
    insider, stranger = zookeeper.connect(), KazooClient(address)
    insider.add_auth("digest", password)
    stranger.start(PATIENCE)
    cluster.callback(stranger.stop)

    def open_znodes():
        paths, found = [root], set()
        for path in paths:
            with contextlib.suppress(NoNodeError):
                paths += [f"{path}/{child}" for child in insider.get_children(path)]
                if {acl.id.scheme for acl in insider.get_acls(path)[0]} != {"digest"}:
                    found.add(path)
        return found

    def ticket(name):
        (child,) = insider.get_children(f"{root}/deep/{name}")
        return f"{root}/deep/{name}/{child}"

    old = cluster.instance("old", address, settings, stage=release_1_0)
    old.sql("SELECT zk_lock('old'), zk_once('daily', '1 day')")
    assert {root, ticket("old"), f"{root}/deep/%zklock/jobs/daily"} < open_znodes()
    assert stranger.get(ticket("old"))
    chosen = [make_digest_acl("zklock", "secret", all=True), make_acl("x509", "CN=x", read=True)]
    insider.create(f"{root}/deep/chosen", acl=chosen)

    a = cluster.instance("a", address, settings)
    a.connect().lock("new")

    with pytest.raises(NoAuthError):
        stranger.delete(ticket("new"))
    wait_until(lambda: open_znodes() == {f"{root}/deep/chosen"})
    with pytest.raises(NoAuthError):
        stranger.delete(ticket("old"))
    assert not a.value("SELECT zk_try_lock('old') OR zk_once('daily', '1 day')")
    assert old.value("SELECT zk_unlock('old') AND NOT zk_try_lock('new')")
