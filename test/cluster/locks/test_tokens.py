"""A fencing token is greater than that of every earlier conflicting holder."""

import random

from harness import wait_until
from support.checks import fails_with


def test_tokens_rise_from_holder_to_holder(a, b):
    clients = [a.connect(), a.connect(), b.connect()]
    chance = random.Random(4)
    tokens = []
    for _ in range(200):
        ((_, token),) = chance.choice(clients).sql("SELECT zk_xact_lock('job'), zk_token('job')")
        tokens.append(token)

    assert tokens == sorted(set(tokens))


def test_tokens_rise_across_a_local_hand_over(a):
    first, second = a.connect(), a.connect()
    first.lock("job")
    waiter = second.start_lock("job")
    wait_until(lambda: a.is_waiting_for("job"))
    earlier = first.token("job")

    first.unlock("job")

    assert waiter.granted()
    assert second.token("job") > earlier


def test_a_writers_token_is_above_those_of_all_readers(a, b):
    readers = [a.connect(), a.connect(), b.connect()]
    for reader in readers:
        reader.lock("job", shared=True)
    earlier = [reader.token("job") for reader in readers]
    for reader in readers:
        reader.unlock("job", shared=True)

    readers[0].lock("job")

    assert readers[0].token("job") > max(earlier)


def test_tokens_rise_after_a_restart_and_the_directorys_removal(a, zookeeper, root):
    take = "SELECT zk_token('job') FROM zk_xact_lock('job')"
    earlier = a.value(take)
    wait_until(lambda: "job" not in zookeeper.children(root))

    a.restart()

    assert a.value(take) > earlier


def test_only_the_holder_gets_a_token(a, rival):
    a.connect().lock("job")
    with fails_with("55000", "job"):
        rival.connect().token("job")
