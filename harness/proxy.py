"""Stands between a client and one server, as a network that fails on request."""

import contextlib
import enum
import queue
import socket
import threading
import time
from collections.abc import Callable

from .process import LOOPBACK, Port

_Chunks = queue.SimpleQueue[tuple[float, bytes]]


class Direction(enum.Flag):
    REQUESTS = enum.auto()
    REPLIES = enum.auto()
    BOTH = REQUESTS | REPLIES


class Proxy:
    """Forwards TCP connections from `address` to a port on loopback.

    A cut is silent, like dropped packets: neither end sees an error or a close, and what was
    sent arrives after heal(), as TCP would retransmit it. drop_connections() loses it for good.
    """

    def __init__(self, target_port: int, host: str = LOOPBACK, port: int = 0) -> None:
        self._target = (LOOPBACK, target_port)
        self._reservation = Port()
        self.port = port or self._reservation.number
        ipv6 = ":" in host
        self.address = f"[{host}]:{self.port}" if ipv6 else f"{host}:{self.port}"
        family = socket.AF_INET6 if ipv6 else socket.AF_INET
        self._listener = socket.create_server((host, self.port), family=family)

        # Guards the fields below, and wakes the senders when one changes.
        self._changed = threading.Condition()
        self._cut = Direction(0)
        self._refusing = False
        self._delay = dict.fromkeys(Direction.BOTH, 0.0)
        self._received = dict.fromkeys(Direction.BOTH, 0)
        self.accepted = 0
        self._links: set[tuple[socket.socket, socket.socket]] = set()
        _in_background(self._accept)

    def cut(self, direction: Direction = Direction.BOTH) -> None:
        with self._changed:
            self._cut |= direction

    def hold_replies(self) -> None:
        self.cut(Direction.REPLIES)

    def delay(self, seconds: float, direction: Direction = Direction.BOTH) -> None:
        """Add this latency in each of the directions."""
        with self._changed:
            self._delay.update(dict.fromkeys(direction, seconds))

    def refuse(self) -> None:
        """Close every connection, and each new one, until heal()."""
        with self._changed:
            self._refusing = True
            self.drop_connections()

    def drop_connections(self) -> None:
        with self._changed:
            for link in self._links:
                for end in link:
                    _shut_down(end, socket.SHUT_RDWR)
            self._links.clear()
            self._changed.notify_all()

    def heal(self) -> None:
        """Undo cut(), delay() and refuse()."""
        with self._changed:
            self._cut = Direction(0)
            self._refusing = False
            self.delay(0)
            self._changed.notify_all()

    def received(self, direction: Direction = Direction.BOTH) -> int:
        """Return how many bytes have come in, whether or not they were passed on."""
        with self._changed:
            return sum(self._received[one] for one in direction)

    def close(self) -> None:
        self.refuse()
        _shut_down(self._listener, socket.SHUT_RDWR)
        self._listener.close()
        self._reservation.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self.accepted += 1
                _in_background(self._serve, client)

    def _connect(self) -> socket.socket:
        return socket.create_connection(self._target)

    def _serve(self, client: socket.socket) -> None:
        with contextlib.suppress(OSError), client, self._connect() as server:
            link = (client, server)
            for end in link:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._changed:
                if self._refusing:
                    return
                self._links.add(link)
            threads = []
            for direction, source, sink in (
                (Direction.REQUESTS, client, server),
                (Direction.REPLIES, server, client),
            ):
                chunks = _Chunks()
                threads.append(_in_background(self._receive, direction, source, chunks))
                threads.append(_in_background(self._send, direction, sink, chunks, link))
            for thread in threads:
                thread.join()
            with self._changed:
                self._links.discard(link)

    def _receive(self, direction: Direction, source: socket.socket, chunks: _Chunks) -> None:
        """Queue each chunk with the time at which it is due. An empty one marks the end."""
        while True:
            try:
                data = source.recv(65536)
            except OSError:
                data = b""
            with self._changed:
                self._received[direction] += len(data)
                chunks.put((time.monotonic() + self._delay[direction], data))
            if not data:
                return

    def _send(
        self,
        direction: Direction,
        sink: socket.socket,
        chunks: _Chunks,
        link: tuple[socket.socket, socket.socket],
    ) -> None:
        with contextlib.suppress(OSError):
            while True:
                due, data = chunks.get()
                time.sleep(max(0, due - time.monotonic()))
                with self._changed:
                    self._changed.wait_for(
                        lambda: direction not in self._cut or link not in self._links
                    )
                if not data:
                    break
                sink.sendall(data)
        _shut_down(sink, socket.SHUT_WR)


def _in_background(function: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _shut_down(end: socket.socket, how: int) -> None:
    with contextlib.suppress(OSError):
        end.shutdown(how)
