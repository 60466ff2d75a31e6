"""Makes servers and proxies, and removes them all again however the caller ends."""

import contextlib
import socket
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from .postgres import Instance, Settings
from .process import LOOPBACK, Port, hand_over, remove_directory, run, scratch_directory, spawn
from .proxy import Proxy
from .stage import Stage
from .wait import wait_until
from .zookeeper import DEBIAN_CLASSPATH, QUICK_JVM, Ensemble, Server


class Cluster(contextlib.ExitStack):
    """A context manager that owns what its methods return, and closes the newest first.

    `settings` apply to each of its instances that loads the extension.
    """

    def __init__(self, stage: Stage | None = None, settings: Settings | None = None) -> None:
        super().__init__()
        self.stage = stage or self.enter_context(contextlib.closing(Stage()))
        self.settings = dict(settings or {})
        self.instances: list[Instance] = []
        self.directory = scratch_directory()
        self.callback(remove_directory, self.directory)

    def __enter__(self) -> "Cluster":
        return self

    def ensemble(
        self,
        size: int = 1,
        *,
        tick_time_ms: int = 200,
        fsync: bool = False,
        config: Mapping[str, object] | None = None,
        classpath: str = DEBIAN_CLASSPATH,
        jvm_flags: Sequence[str] = QUICK_JVM,
        start: bool = True,
    ) -> Ensemble:
        """Start ZooKeeper. `config` adds to or overrides the lines of zoo.cfg."""
        ensemble = Ensemble(
            self.subdirectory("zookeeper"),
            size=size,
            tick_time_ms=tick_time_ms,
            fsync=fsync,
            config=config or {},
            classpath=classpath,
            jvm_flags=jvm_flags,
        )
        self.callback(ensemble.close)
        if start:
            ensemble.start()
        return ensemble

    def instance(
        self,
        name: str,
        hosts: Ensemble | Proxy | str | None = None,
        settings: Settings | None = None,
        *,
        env: Mapping[str, str] | None = None,
        extension: bool = True,
        stage: Stage | None = None,
    ) -> Instance:
        """Start PostgreSQL with zklock preloaded and created, or, if not `extension`, without."""
        stage = stage or self.stage
        defaults: dict[str, object] = {}
        if extension:
            stage.install_extension()
            defaults = {"shared_preload_libraries": "zklock", **self.settings}
        if isinstance(hosts, Ensemble):
            hosts = hosts.hosts
        elif isinstance(hosts, Proxy):
            hosts = hosts.address
        defaults["zklock.hosts"] = hosts

        instance = self._add_instance(stage, name, {**defaults, **(settings or {})}, env or {})
        run(["cp", "-a", stage.template, instance.data], self.directory)
        instance.start()
        if "zklock" in str(instance.settings.get("shared_preload_libraries")):
            instance.sql("CREATE EXTENSION zklock")
        return instance

    def standby(self, name: str, primary: Instance, settings: Settings | None = None) -> Instance:
        """Start a streaming hot standby with its primary's settings."""
        settings = {**primary.settings, **(settings or {})}
        instance = self._add_instance(self.stage, name, settings, primary.env)
        options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
        places = [f"--dbname={primary.conninfo()}", f"--pgdata={instance.data}"]
        run([primary.bindir / "pg_basebackup", *options, *places], self.directory, as_server=True)
        instance.start()
        return instance

    def proxy(
        self, target: Ensemble | Server | Instance, host: str = LOOPBACK, port: int = 0
    ) -> Proxy:
        """Listen on a loopback address, and forward to a server or an ensemble's only one."""
        if isinstance(target, Ensemble):
            (target,) = target.servers
        return self.enter_context(contextlib.closing(Proxy(target.port, host, port)))

    def port(self) -> Port:
        """Reserve a port. It refuses connections until the caller starts a server on it."""
        return self.enter_context(contextlib.closing(Port()))

    def serve(self, command: Sequence[str], directory: Path, port: Port) -> None:
        """Run some other server in a directory, and wait until it listens on the port."""
        for path in directory.iterdir():
            hand_over(path)
        process = spawn(command, directory / "log")
        self.callback(process.wait)
        self.callback(process.kill)

        def listens() -> bool:
            if process.poll() is not None:
                raise RuntimeError(f"{command[0]} exited:\n{(directory / 'log').read_text()}")
            with socket.socket() as probe:
                return probe.connect_ex((LOOPBACK, port.number)) == 0

        wait_until(listens, what=command[0])

    def subdirectory(self, name: str) -> Path:
        """Make a new directory in which a server may write."""
        path = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.directory))
        hand_over(path)
        return path

    def _add_instance(
        self, stage: Stage, name: str, settings: Settings, env: Mapping[str, str]
    ) -> Instance:
        instance = Instance(stage, name, self.subdirectory(name), settings, env)
        self.callback(instance.close)
        self.instances.append(instance)
        return instance
