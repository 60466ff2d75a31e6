"""The locks of other ZooKeeper clients, behind one interface."""

import select
import subprocess
import threading
from pathlib import Path

from harness import Ensemble
from harness.wait import PATIENCE
from harness.zookeeper import CURATOR_CLASSPATH, QUICK_JVM


class CuratorMutex:
    def __init__(self, zookeeper: Ensemble, path: str) -> None:
        source = str(Path(__file__).with_name("CuratorMutex.java"))
        command = ["java", *QUICK_JVM, "-cp", CURATOR_CLASSPATH, source, zookeeper.hosts, path]
        self._java = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        assert self._java.stdin
        assert self._java.stdout
        self._commands, self._replies = self._java.stdin, self._java.stdout

    def start_acquire(self) -> None:
        self._commands.write(b"acquire\n")

    def acquired(self, within: float = PATIENCE) -> bool:
        return self._reply(within) == b"acquire\n"

    def try_acquire(self) -> bool:
        self._commands.write(b"try\n")
        return self._reply(PATIENCE) == b"try\n"

    def release(self) -> None:
        self._commands.write(b"release\n")
        assert self._reply(PATIENCE) == b"release\n"

    def close(self) -> None:
        self._java.kill()
        self._java.communicate()

    def _reply(self, within: float) -> bytes | None:
        ready, _, _ = select.select([self._replies], [], [], within)
        return self._replies.readline() if ready else None


class KazooLock:
    def __init__(self, zookeeper: Ensemble, path: str) -> None:
        self._client = zookeeper.connect()
        # kazoo fails if the directory vanishes, and zklock removes only those that it made.
        self._client.ensure_path(path)
        self._lock = self._client.Lock(path, extra_lock_patterns=["-lock-"])
        self._acquired = threading.Event()

    def start_acquire(self) -> None:
        self._acquired.clear()
        threading.Thread(target=self._acquire, daemon=True).start()

    def acquired(self, within: float = PATIENCE) -> bool:
        return self._acquired.wait(within)

    def try_acquire(self) -> bool:
        return bool(self._lock.acquire(blocking=False))

    def release(self) -> None:
        assert self._lock.release()

    def close(self) -> None:
        self._client.stop()

    def _acquire(self) -> None:
        if self._lock.acquire():
            self._acquired.set()
