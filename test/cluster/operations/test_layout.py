"""The check of the includes notices each way of breaking the layout."""

import shutil
import subprocess

import pytest

from harness.stage import CHECKOUT


@pytest.mark.parametrize(
    ("file", "header", "complaint"),
    [
        ("core/lock/queue.c", "core/jobs/job.h", "another feature"),
        ("backend/lock/holds.c", "backend/newcomer/thing.h", "another feature"),
        ("shared/slot.h", "core/peers/message.h", "another feature"),
        ("worker/watchdog/holders.c", "shared/peers/instance_snapshot.h", "another feature"),
        ("core/lock/queue.c", "core/session/directory.h", "core/session"),
        ("backend/jobs/claim.c", "worker/process.h", "backend includes worker"),
        ("worker/peers/peers.c", "worker/zookeeper/handle.h", "C client"),
    ],
)
def test_a_wrong_include_is_refused(tmp_path, file, header, complaint):
    for folder in ("src", "tools"):
        shutil.copytree(CHECKOUT / folder, tmp_path / folder)
    with (tmp_path / "src" / file).open("a") as source:
        source.write(f'#include "{header}"\n')

    check = subprocess.run(
        tmp_path / "tools/check-includes", capture_output=True, text=True, check=False
    )

    assert check.returncode == 1
    assert complaint in check.stderr
