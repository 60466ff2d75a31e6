"""Runs the clients under faults, gathers the history, and reports on it."""

import argparse
import contextlib
import json
import logging
import random
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Cluster, wait_until
from harness.stage import CHECKOUT

from .checker import violations
from .history import History, Increment
from .nemesis import rage
from .network import ROOT, SESSION_TIMEOUT, Network
from .workload import NAMES, POSTS, SCHEMA, STUCK, Actor, Challenger, Sentry

CLIENTS_PER_INSTANCE = 4
SHOWN_VIOLATIONS = 20


def run(cluster: Cluster, seconds: float, seed: int) -> History:
    """The seed fixes the sequence of faults and each client's dice, but not their interleaving."""
    network = Network(cluster)
    history = History(SESSION_TIMEOUT, seconds)
    calm, stop = threading.Event(), threading.Event()
    actors: list[Actor] = []
    for index, (instance, post) in enumerate(zip(network.instances, POSTS, strict=True)):
        instance.sql(SCHEMA)
        dice = f"{seed} {instance.name}"
        actors += [Actor(instance, history, f"{dice} {n}") for n in range(CLIENTS_PER_INSTANCE)]
        actors.append(Sentry(instance, history, f"{dice} sentry", post, calm))
        actors.append(Challenger(network.instances[index - 1], history, f"{dice} challenger", post))
    for actor in actors:
        cluster.callback(actor.close)

    with ThreadPoolExecutor(len(actors)) as pool:
        running = [pool.submit(actor.run, stop) for actor in actors]
        try:
            rage(network, history, seed)
            network.zookeeper.start()
            calm.set()
            _await_recovery(actors, history)
        finally:
            calm.set()
            stop.set()
    for actor, future in zip(actors, running, strict=True):
        future.result()
        history.rounds.update(actor.rounds)
    _inspect(network, history)
    return history


def _await_recovery(actors: list[Actor], history: History) -> None:
    before = [(actor, len(actor.rounds)) for actor in actors]

    def has_recovered() -> bool:
        seen = {activity for actor in actors for activity in actor.rounds}
        return seen == set(history.rounds) and all(len(w.rounds) > n + 1 for w, n in before)

    try:
        wait_until(has_recovered, STUCK)
    except TimeoutError:
        history.leftovers.append("a client that gets no lock, with every fault undone")


def _inspect(network: Network, history: History) -> None:
    zookeeper = network.zookeeper

    def directories() -> list[str]:
        return [n for n in zookeeper.children(ROOT) if n in NAMES or n.startswith("fresh-")]

    # The directory of an expired ticket waits for a sweep, which comes every ten timeouts.
    with contextlib.suppress(TimeoutError):
        wait_until(lambda: not directories(), 15 * SESSION_TIMEOUT)
    history.leftovers += [f"{n} {zookeeper.children(f'{ROOT}/{n}')}" for n in directories()]

    for instance in network.instances:
        client = instance.connect()
        client.sql("SET zklock.connect_timeout = '30s'")
        for name in NAMES:
            if not client.try_lock(name, xact=True):
                history.leftovers.append(f"{name}, which {instance.name} cannot take")
        committed = "extract(epoch FROM pg_xact_commit_timestamp(xmin))::float8"
        for transaction, at in client.sql(f"SELECT transaction, {committed} FROM work"):
            history.commits[transaction] = at
        history.ticks += [tick for (tick,) in client.sql("SELECT job || ' ' || tick FROM runs")]
        history.increments += [
            Increment(*row) for row in client.sql(f"TABLE counter_{instance.name}")
        ]
        history.last_sessions.append(client.value("SELECT session FROM zk_status"))
        history.crashes += instance.crashes()


def summary(history: History) -> str:
    def tally(counts: Counter[str]) -> str:
        return ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))

    tokens = sum(hold.token is not None for hold in history.holds)
    counter = max((increment.value for increment in history.increments), default=0)
    return (
        f"{len(history.faults)} faults: {tally(Counter(f.kind for f in history.faults))}\n"
        f"{len(history.holds)} holds, {tokens} tokens, {len(history.commits)} commits,"
        f" {len(history.ticks)} ticks\n"
        f"{len(history.increments)} increments raised the counter to {counter}\n"
        f"rounds: {tally(history.rounds)}\n"
        f"errors: {tally(Counter(failure.sqlstate for failure in history.failures))}"
    )


def _keep_logs(cluster: Cluster, directory: Path) -> None:
    for instance in cluster.instances:
        (directory / f"{instance.name}.log").write_text(instance.log())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, required=True)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    arguments = parser.parse_args()
    print(f"seed {arguments.seed}, {arguments.minutes:g} minutes", flush=True)
    # kazoo would report each lost server.
    logging.disable(logging.WARNING)
    directory = CHECKOUT / "build" / f"faults-{arguments.seed}"
    directory.mkdir(parents=True, exist_ok=True)
    print(f"The history and the logs will be in {directory}.", flush=True)
    with Cluster() as cluster:
        try:
            history = run(cluster, arguments.minutes * 60, arguments.seed)
        finally:
            _keep_logs(cluster, directory)
    (directory / "history.json").write_text(json.dumps(history, default=vars))
    found = violations(history)
    print(summary(history), *found[:SHOWN_VIOLATIONS], f"{len(found)} violations", sep="\n")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
