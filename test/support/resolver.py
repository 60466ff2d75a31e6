"""Decides how names resolve in an instance."""

from pathlib import Path

from harness import Cluster, Instance
from harness.postgres import Settings
from harness.process import run

HOST = "zookeeper.invalid"


class Resolver:
    """See resolver.c. No query leaves the server's process."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._directory = cluster.subdirectory("resolver")
        self._library = self._directory / "resolver.so"
        headers = run([cluster.stage.pg_config, "--includedir-server"], self._directory).strip()
        options = ["-shared", "-fPIC", "-Wl,-soname,libnss_test.so.2", f"-I{headers}"]
        # conda-forge's PostgreSQL 18 includes a header that glibc has dropped.
        (self._directory / "xlocale.h").touch()
        options += ["-idirafter", str(self._directory)]
        source = Path(__file__).with_name("resolver.c")
        run(["gcc", *options, "-o", self._library, source], self._directory)

    def answer(self, text: str) -> None:
        (self._directory / "next").write_text(text)
        (self._directory / "next").replace(self._directory / "answer")

    def instance(self, hosts: str, settings: Settings | None = None) -> Instance:
        settings = {"shared_preload_libraries": f"{self._library}, zklock", **(settings or {})}
        env = {"TEST_RESOLVER": str(self._directory / "answer")}
        return self._cluster.instance("a", hosts, settings, env=env)
