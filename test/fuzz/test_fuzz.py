"""Runs each fuzz_*.c under libFuzzer, ASan and UBSan, for a fixed number of inputs.

FUZZ_SECONDS=600 runs each for that long instead, from a random seed; pytest's -s shows the figures.
A failure names the saved input: give that file to the target's binary to replay it.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SRC = HERE.parent.parent / "src"
TARGETS = sorted(HERE.glob("fuzz_*.c"))
RUNS = 30_000

CLANG = ["clang", "-std=gnu11", "-Wall", "-Wextra", "-Werror", "-Wno-unused-parameter", "-g", "-O1"]
CLANG += [f"-I{SRC}", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]


def core_sources(target):
    """The source of each core header that the target includes, and of those that they include."""
    found, unread = set(), [target]
    while unread:
        for name in re.findall(r'#include "(core/[\w/]+)\.h"', unread.pop().read_text()):
            files = {path for path in SRC.glob(f"{name}.[ch]") if path not in found}
            found |= files
            unread += files
    return sorted(path for path in found if path.suffix == ".c")


@pytest.mark.parametrize("target", TARGETS, ids=lambda path: path.stem.removeprefix("fuzz_"))
def test_properties_hold_for_any_input(target, tmp_path):
    binary, corpus = tmp_path / target.stem, tmp_path / "corpus"
    corpus.mkdir()
    sources = [target, HERE / "support.c", *core_sources(target)]
    subprocess.run([*CLANG, "-o", binary, *sources], check=True)

    seconds = os.environ.get("FUZZ_SECONDS")
    length = [f"-max_total_time={seconds}"] if seconds else [f"-runs={RUNS}", "-seed=1"]
    result = subprocess.run(
        [binary, *length, "-max_len=4096", "-timeout=20", f"-artifact_prefix={tmp_path}/", corpus],
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )

    assert result.returncode == 0, f"{binary} failed:\n{result.stderr[-4000:]}"
    done = re.search(r"^#(\d+)\s+DONE.*", result.stderr, re.MULTILINE)
    assert done, result.stderr
    assert int(done[1]) >= RUNS or seconds
    print(target.stem, done[0])
