"""Installs the extension into a private copy of PostgreSQL's tree, never into the real one.

Environment: PG_CONFIG names the server to copy; COPT adds compiler flags, as for any PGXS build;
ZKLOCK_MAKE_ARGS adds arguments to make, such as CC=clang; SANITIZE=1 builds and runs the
extension under ASan and UBSan.
"""

import fcntl
import hashlib
import os
import shlex
import shutil
from functools import cached_property
from pathlib import Path

from .process import remove_directory, run, scratch_directory

CHECKOUT = Path(__file__).resolve().parents[1]

_SOURCES = ("Makefile", "zklock.control", "sql/zklock--*.sql", "src/**/*.[ch]")

_SANITIZERS = " -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"


class Stage:
    """A relocated PostgreSQL and a data directory to clone. Any number of clusters can share it.

    The extension is the checkout's, or that of an earlier `commit`.
    """

    def __init__(self, pg_config: str | None = None, commit: str | None = None) -> None:
        self.commit = commit
        name = pg_config or os.environ.get("PG_CONFIG") or "pg_config"
        self.pg_config = Path(shutil.which(name) or name).absolute()
        self._real_bindir = self._ask("--bindir")
        self.pg_regress = self._ask("--pgxs").parents[1] / "test/regress/pg_regress"
        self._directory = scratch_directory()
        self._tree = self._directory / "tree"
        self._installed = False
        self.sanitized = os.environ.get("SANITIZE", "") not in ("", "0")

    @cached_property
    def server_environment(self) -> dict[str, str]:
        if not self.sanitized:
            return {}
        # The server was built without ASan, whose runtime has to be loaded first. It hangs unless
        # the runtime also starts before the other libraries' constructors; this one sees to that.
        runtime = run(["gcc", "-print-file-name=libasan.so"], self._directory).strip()
        starter = self._directory / "start-asan.so"
        options = ["-shared", "-fPIC", "-fsanitize=address", "-Wl,-z,initfirst"]
        run(["gcc", *options, "-o", starter, "-x", "c", os.devnull], self._directory)
        starter.chmod(0o755)
        return {
            "LD_PRELOAD": f"{runtime} {starter}",
            # PostgreSQL frees nothing at exit, and measures its stack by the addresses of locals.
            "ASAN_OPTIONS": "detect_leaks=0:detect_stack_use_after_return=0:abort_on_error=1",
            "UBSAN_OPTIONS": "print_stacktrace=1:abort_on_error=1",
        }

    @cached_property
    def bindir(self) -> Path:
        """Where postgres, psql, pgbench and the other programs are."""
        bindir = self._link_entries(self._real_bindir)
        (bindir / "postgres").unlink()
        self._copy_server(bindir / "postgres")
        # pg_upgrade runs pg_ctl, which starts the server that is beside its real path.
        (bindir / "pg_ctl").unlink()
        shutil.copy(self._real_bindir / "pg_ctl", bindir)
        self._link_entries(self._ask("--pkglibdir"))
        self._link_entries(self._ask("--sharedir") / "extension")
        self._link_entries(self._ask("--sharedir"))
        # conda-forge's server finds shared libraries relative to itself too.
        if (libraries := self._real_bindir.parent / "lib").is_dir():
            self._link_entries(libraries)
        self._open_to_servers()
        return bindir

    @cached_property
    def template(self) -> Path:
        """A fresh data directory: copying it is many times faster than initdb."""
        path = self._directory / "template"
        options = "--username=postgres --auth=trust --encoding=UTF8 --locale=C --wal-segsize=1"
        initdb = self._real_bindir / "initdb"
        run([initdb, "--no-sync", *options.split(), path], self._directory, as_server=True)
        return path

    def install_extension(self) -> None:
        """Build what changed in the checkout and install it, once for each stage."""
        if self._installed:
            return
        arguments = [
            f"PG_CONFIG={self.pg_config}",
            f"COPT={os.environ.get('COPT', '')}{_SANITIZERS if self.sanitized else ''}",
            *shlex.split(os.environ.get("ZKLOCK_MAKE_ARGS", "")),
        ]
        # Objects are kept apart by configuration, and from those of a plain "make".
        key = hashlib.sha256(
            repr((arguments, self._ask("--version"), self.commit)).encode()
        ).hexdigest()
        build = CHECKOUT / "build" / f"extension-{key[:8]}"
        build.mkdir(parents=True, exist_ok=True)
        make = ["env", "-u", "MAKEFLAGS", "make", "-s", f"-j{os.cpu_count() or 1}", *arguments]
        with (build / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if self.commit:
                _unpack_sources(build, self.commit)
            else:
                _link_sources(build)
            run([*make, f"DESTDIR={self._tree}", "install"], build)
        self._open_to_servers()
        self._installed = True

    def close(self) -> None:
        remove_directory(self._directory)

    def _ask(self, option: str) -> Path:
        return Path(run([self.pg_config, option], Path("/")).strip())

    def _copy_server(self, copy: Path) -> None:
        """The server finds its libraries and scripts from the real path of its own executable.

        conda-forge's cannot. It has padded absolute paths, which we rewrite as conda itself does.
        """
        program = (self._real_bindir / "postgres").read_bytes()
        for real in (self._ask("--pkglibdir"), self._ask("--sharedir")):
            staged = bytes(self._tree) + bytes(real) + b"\0"
            program = program.replace(bytes(real).ljust(len(staged), b"\0"), staged)
        copy.write_bytes(program)
        copy.chmod(0o755)

    def _link_entries(self, real: Path) -> Path:
        """Mirror a directory as links, leaving out any zklock that is installed there."""
        mirror = self._tree / real.relative_to("/")
        mirror.mkdir(parents=True, exist_ok=True)
        for entry in real.iterdir():
            link = mirror / entry.name
            if not entry.name.startswith("zklock") and not os.path.lexists(link):
                link.symlink_to(entry)
        return mirror

    def _open_to_servers(self) -> None:
        """Undo a strict umask. A recursive chmod passes over links."""
        run(["chmod", "-R", "a+rX", self._tree], self._directory)


def _unpack_sources(build: Path, commit: str) -> None:
    archive = build / "sources.tar"
    run(["git", "archive", f"--output={archive}", commit], CHECKOUT)
    run(["tar", "-xf", archive], build)


def _link_sources(build: Path) -> None:
    for stale in [path for path in build.rglob("*") if path.is_symlink()]:
        stale.unlink()
    for pattern in _SOURCES:
        for source in CHECKOUT.glob(pattern):
            link = build / source.relative_to(CHECKOUT)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(source)
