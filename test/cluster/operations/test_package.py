"""The files that describe a release agree with each other, and the build says what it lacks."""

import json
import re
import shutil
import subprocess

import pytest

from harness.stage import CHECKOUT


def first(pattern, name):
    return re.search(pattern, (CHECKOUT / name).read_text(), re.MULTILINE)[1]


def test_every_file_names_the_same_release():
    meta = json.loads((CHECKOUT / "META.json").read_text())
    extension = first(r"^default_version = '(.*)'", "zklock.control")

    assert first(r"^## (\S+)", "CHANGELOG.md") == meta["version"]
    assert first(r"^zklock \((.*)-\d+\)", "debian/changelog") == meta["version"]
    assert first(r'ZKL_RELEASE "(.*)"', "src/core/release.h") == meta["version"]
    assert meta["version"].startswith(f"{extension}.")
    assert meta["provides"]["zklock"]["version"] == meta["version"]
    assert (CHECKOUT / meta["provides"]["zklock"]["file"]).is_file()


@pytest.mark.parametrize(
    ("name", "stand_in", "needed"),
    [
        ("netdb.h", "", "Linux with glibc"),
        ("zookeeper/zookeeper.h", "#include <absent.h>", "the header and library"),
        ("libzookeeper_st.so", "INPUT(-labsent)", "the header and library"),
        ("zookeeper/zookeeper.h", "void *zookeeper_init(void);", "version 3.7 or later"),
        ("libzookeeper_st.so", "zookeeper_init = main;", "version 3.7 or later"),
    ],
    ids=["no glibc", "no header", "no library", "old header", "old library"],
)
def test_the_build_stops_at_once_and_names_what_it_needs(tmp_path, name, stand_in, needed):
    shutil.copy(CHECKOUT / "Makefile", tmp_path)
    shutil.copytree(CHECKOUT / "src", tmp_path / "src", ignore=shutil.ignore_patterns("*.o"))
    system = tmp_path / "system"
    (system / "zookeeper").mkdir(parents=True)
    # The linker reads a library that is text as a script.
    (system / name).write_text(f"{stand_in}\n")

    make = subprocess.run(
        ["env", "-u", "MAKEFLAGS", "make", "-j2", f"COPT=-I{system} -L{system}"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )

    assert make.returncode != 0
    assert f"zklock needs {needed}" in make.stderr
    assert not list(tmp_path.rglob("*.o"))
