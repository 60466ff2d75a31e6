"""Builds the benchmark's own Java and Go programs from Debian's libraries."""

import sys
from functools import cache
from pathlib import Path

from harness.process import run
from harness.stage import CHECKOUT
from harness.zookeeper import JARS

SOURCES = Path(__file__).resolve().parent
OUTPUT = CHECKOUT / "build" / "bench"

# With the stock thresholds, a JVM takes about twice as long to reach its full speed.
EAGER_JIT = "-XX:CompileThresholdScaling=0.2"

_BUILD = OUTPUT / "programs"
_GO_ENVIRONMENT = ("GO111MODULE=off", "GOPATH=/usr/share/gocode", f"GOCACHE={_BUILD / 'cache'}")
_JARS = (
    "curator-client",
    "curator-framework",
    "curator-recipes",
    "guava",
    "slf4j-nop",
    "zookeeper",
)


def _build(*command: str | Path) -> None:
    _BUILD.mkdir(parents=True, exist_ok=True)
    run(command, _BUILD)


@cache
def go_program(source: str) -> Path:
    program = _BUILD / Path(source).stem
    _build("env", *_GO_ENVIRONMENT, "go", "build", "-o", program, SOURCES / source)
    return program


@cache
def java_client() -> tuple[str, ...]:
    classpath = ":".join([str(_BUILD), *(f"{JARS / jar}.jar" for jar in _JARS)])
    _build("javac", "-cp", classpath, "-d", _BUILD, SOURCES / "clients/ZooKeeperClient.java")
    return (
        "java",
        "-Xmx512m",
        "-XX:+UseParallelGC",
        EAGER_JIT,
        "-cp",
        classpath,
        "ZooKeeperClient",
    )


def etcd_client() -> tuple[str, ...]:
    return (str(go_program("clients/etcd_client.go")),)


def python_client() -> tuple[str, ...]:
    return (sys.executable, str(SOURCES / "clients/python_client.py"))
