"""Inflicts a seeded sequence of faults, several at a time, and undoes each."""

import contextlib
import random
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from harness import Direction, Instance, Proxy, Server
from harness.process import Process

from .history import Fault, History
from .network import SESSION_TIMEOUT, Network

# Seconds from one fault to the next: 900 in half an hour.
GAP = (1.0, 3.0)
# In session timeouts. A long fault outlasts the session, and a middling one ends near the lease.
SHORT, MIDDLING, LONG = (0.02, 0.3), (0.6, 1.1), (1.2, 1.8)

Undo = Callable[[], object]


@dataclass
class Blow:
    """What one fault may hit, drawn beforehand so that timing does not change the sequence."""

    network: Network
    instance: Instance
    chance: random.Random

    def server(self) -> Server:
        """Half the time the leader, if there is one."""
        servers = self.network.zookeeper.servers
        drawn = self.chance.choice(servers)
        if self.chance.random() < 0.5:
            return next((server for server in servers if server.mode == "leader"), drawn)
        return drawn

    def links(self) -> list[Proxy]:
        """Those of the instance to all servers, or to two."""
        return self.chance.sample(self.network.links[self.instance], self.chance.choice([2, 3, 3]))

    def processes(self, title: str) -> list[Process]:
        """One with this title, or none while the instance restarts."""
        found = [process for process in self.instance.processes() if title in process.title]
        return self.chance.sample(found, min(1, len(found)))


def _each_link(links: Iterable[Proxy], harm: Callable[[Proxy], None]) -> Undo:
    links = list(links)
    for link in links:
        harm(link)
    return lambda: _heal(links)


def _heal(links: Iterable[Proxy]) -> None:
    for link in links:
        link.heal()


def _cut(direction: Direction, blow: Blow) -> Undo:
    return _each_link(blow.links(), lambda link: link.cut(direction))


def _delay(blow: Blow) -> Undo:
    return _each_link(blow.links(), lambda link: link.delay(blow.chance.uniform(0.01, 0.4)))


def _refuse(blow: Blow) -> Undo:
    return _each_link(blow.links(), Proxy.refuse)


def _lose_replies(blow: Blow) -> Undo:
    links = blow.network.links[blow.instance]
    heal = _each_link(links, Proxy.hold_replies)

    def drop() -> None:
        _each_link(links, Proxy.drop_connections)
        heal()

    return drop


def _cut_peer(outward: Direction, inward: Direction, blow: Blow) -> Undo:
    """Cut these directions of the links that a server dials, and of those that it accepts."""
    server, links = blow.server(), blow.network.peer_links
    for (follower, leader), link in links.items():
        if server in (follower, leader):
            link.cut(outward if server is follower else inward)
    return lambda: _heal(links.values())


def _delay_peers(blow: Blow) -> Undo:
    links = blow.network.peer_links.values()
    return _each_link(links, lambda link: link.delay(blow.chance.uniform(0, 0.3)))


def _end_server(end: Callable[[Server], None], blow: Blow) -> Undo:
    server = blow.server()
    end(server)
    return lambda: server.start(wait=False)


def _freeze_server(blow: Blow) -> Undo:
    server = blow.server()
    server.freeze()
    return server.thaw


def _send(number: signal.Signals, processes: Iterable[Process]) -> None:
    for process in processes:
        process.send(number)


def _signal(number: signal.Signals, titles: list[str], blow: Blow) -> Undo | None:
    processes = [process for title in titles for process in blow.processes(title)]
    _send(number, processes)
    return (lambda: _send(signal.SIGCONT, processes)) if processes else None


def _freeze_postmaster(with_children: bool, blow: Blow) -> Undo:
    processes = [Process.of(blow.instance.pid)]
    _send(signal.SIGSTOP, processes)
    if with_children:
        processes += blow.instance.processes()
        _send(signal.SIGSTOP, processes)
    return lambda: _send(signal.SIGCONT, processes)


def _end_instance(end: Callable[[Instance], None], blow: Blow) -> Undo:
    end(blow.instance)
    return blow.instance.start


@dataclass(frozen=True)
class Kind:
    name: str
    # Faults of one layer take turns (for each instance, in its two); the layers overlap.
    layer: str
    inflict: Callable[[Blow], Undo | None]
    stalls: bool = False


_WORKER, _WATCHDOG, _BACKEND = "zklock worker", "zklock watchdog", "postgres postgres 127."
_STOP, _KILL, _TERM = signal.SIGSTOP, signal.SIGKILL, signal.SIGTERM
_REQUESTS, _REPLIES, _BOTH = Direction.REQUESTS, Direction.REPLIES, Direction.BOTH

KINDS = [
    Kind("partition", "links", partial(_cut, _BOTH)),
    Kind("partition of requests", "links", partial(_cut, _REQUESTS)),
    Kind("partition of replies", "links", partial(_cut, _REPLIES)),
    Kind("delay", "links", _delay),
    Kind("refusal", "links", _refuse),
    Kind("lost replies", "links", _lose_replies),
    Kind("server partitioned", "peers", partial(_cut_peer, _BOTH, _BOTH)),
    Kind("server unheard", "peers", partial(_cut_peer, _REQUESTS, _REPLIES)),
    Kind("server deaf", "peers", partial(_cut_peer, _REPLIES, _REQUESTS)),
    Kind("delay between servers", "peers", _delay_peers),
    Kind("server killed", "servers", partial(_end_server, Server.kill)),
    Kind("server frozen", "servers", _freeze_server),
    Kind("worker killed", "processes", partial(_signal, _KILL, [_WORKER])),
    Kind("worker frozen", "processes", partial(_signal, _STOP, [_WORKER])),
    Kind("worker restarted", "processes", partial(_signal, _TERM, [_WORKER])),
    Kind("watchdog killed", "processes", partial(_signal, _KILL, [_WATCHDOG])),
    Kind("watchdog frozen", "processes", partial(_signal, _STOP, [_WATCHDOG]), stalls=True),
    Kind("watchdog restarted", "processes", partial(_signal, _TERM, [_WATCHDOG])),
    Kind("both frozen", "processes", partial(_signal, _STOP, [_WORKER, _WATCHDOG]), stalls=True),
    Kind("backend killed", "processes", partial(_signal, _KILL, [_BACKEND])),
    Kind("backend frozen", "processes", partial(_signal, _STOP, [_BACKEND])),
    Kind("backend terminated", "processes", partial(_signal, _TERM, [_BACKEND])),
    Kind("postmaster killed", "processes", partial(_end_instance, Instance.kill_postmaster)),
    Kind("postmaster frozen", "processes", partial(_freeze_postmaster, False)),
    Kind("machine frozen", "processes", partial(_freeze_postmaster, True), stalls=True),
    Kind("power cut", "processes", partial(_end_instance, Instance.kill)),
    Kind("fast restart", "processes", partial(_end_instance, Instance.stop)),
    Kind("immediate restart", "processes", partial(_end_instance, lambda i: i.stop("immediate"))),
]


def _deal(chance: random.Random) -> Iterator[Kind]:
    """Like cards, so that a minute sees nearly every kind."""
    while True:
        yield from chance.sample(KINDS, len(KINDS))


def _strike(kind: Kind, target: str, blow: Blow, seconds: float, history: History) -> None:
    began = time.time()
    if undo := kind.inflict(blow):
        time.sleep(seconds)
        undo()
        history.faults.append(Fault(kind.name, target, began, time.time(), kind.stalls))


def rage(network: Network, history: History, seed: int) -> None:
    """Return after history.seconds, once every fault is undone."""
    chance = random.Random(seed)
    lanes: dict[tuple[str, str], ThreadPoolExecutor] = {}
    strikes: list[Future[None]] = []
    began, due = time.monotonic(), 0.0
    with contextlib.ExitStack() as stack:
        for kind in _deal(chance):
            if (due := due + chance.uniform(*GAP)) > history.seconds:
                break
            blow = Blow(network, chance.choice(network.instances), random.Random(chance.random()))
            seconds = SESSION_TIMEOUT * chance.uniform(*chance.choice([SHORT, MIDDLING, LONG]))
            target = blow.instance.name if kind.layer in ("links", "processes") else "ZooKeeper"
            if (lane := (kind.layer, target)) not in lanes:
                lanes[lane] = stack.enter_context(ThreadPoolExecutor(1))
            if any(strike.done() and strike.exception() for strike in strikes):
                break
            time.sleep(max(0, began + due - time.monotonic()))
            strikes.append(lanes[lane].submit(_strike, kind, target, blow, seconds, history))
    for strike in strikes:
        strike.result()
