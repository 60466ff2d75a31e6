"""The stunnel recipe of docs/security.md works, with only its paths and addresses changed."""

import re

import pytest

from checks import fails_with
from harness.process import LOOPBACK, hand_over, run
from harness.stage import CHECKOUT
from harness.zookeeper import DEBIAN_CLASSPATH, JARS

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


def test_locks_work_through_the_tunnel_and_only_with_the_right_server(cluster, keys):
    secure = cluster.port()
    lines = recipe("properties", {"2281": secure.number, "/etc/zookeeper": keys}).splitlines()
    zookeeper = cluster.ensemble(
        config=dict(line.split("=") for line in lines) | {"secureClientPortAddress": LOOPBACK},
        classpath=f"{DEBIAN_CLASSPATH}:{JARS}/netty-codec.jar",
    )

    def tunnel(expected):
        directory, port = cluster.subdirectory("stunnel"), cluster.port()
        places = {f"{SERVER}:2281": secure.address, "127.0.0.1:2191": port.address}
        text = recipe("ini", {**places, "/etc/stunnel": keys, SERVER: expected})
        (directory / "conf").write_text(f"foreground = yes\nsyslog = no\n{text}")
        cluster.serve(["stunnel", "conf"], directory, port)
        return port.address

    a = cluster.instance("a", tunnel(SERVER), {"zklock.connect_timeout": "30s"})
    holder, other = a.connect(), cluster.instance("b", zookeeper).connect()
    holder.lock("job")
    assert not other.try_lock("job")
    holder.unlock("job")
    assert other.try_lock("job")

    a.restart({"zklock.hosts": tunnel("zk2.example.com"), "zklock.connect_timeout": "1s"})
    with fails_with("08001"):
        a.connect().try_lock("other")
