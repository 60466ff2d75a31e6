"""Distinct names are distinct locks, and equal ones the same, on every instance."""

import pytest

from harness import wait_until

AWKWARD = [
    *("a", "A", "a ", "a/b", "a//b", "/", ".", "..", "%", "%2F", "%2f", "a%2Fb", "zookeeper"),
    *("\x01", "\n", "\x7f", "\x9f", "\ue000", "\ufff0", "\U0001f512", "\u00e9", "e\u0301"),
    *("x-lock-0000000001", "x" * 1000, "x" * 999 + "y", "\U0001f512" * 250),
]


def test_awkward_names_neither_collide_nor_fail(a, b):
    holder, other = a.connect(), b.connect()
    for name in AWKWARD:
        assert other.try_lock(name, xact=True), f"{name!r} collides with an earlier name"
        assert holder.try_lock(name)
        assert not other.try_lock(name)


def test_the_databases_encoding_does_not_matter(a, b):
    a.sql("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    latin = a.connect("latin")
    latin.sql("CREATE EXTENSION zklock")

    latin.lock("café")

    assert not b.connect().try_lock("café")


@pytest.mark.parametrize(("name", "directory"), [("café 1", "café 1"), ("a/b", "a%2Fb")])
def test_the_stored_layout_is_root_name_ticket(a, zookeeper, root, name, directory):
    a.connect().lock(name)

    (ticket,) = zookeeper.children(f"{root}/{directory}")

    assert ticket[:-10].endswith("-lock-")
    assert ticket[-10:].isdigit()
    assert zookeeper.client.exists(f"{root}/{directory}/{ticket}").ephemeralOwner


def test_a_stray_child_is_ignored_and_kept(a, zookeeper, root):
    zookeeper.client.create(f"{root}/job/notes", b"\xff", makepath=True)

    assert a.connect().try_lock("job", xact=True)

    wait_until(lambda: zookeeper.children(f"{root}/job") == ["notes"])
