"""Runs each pg_regress test in sql/ against a throw-away instance.

To accept a change of output, run with ZKLOCK_ACCEPT=1 and review the difference in expected/.
"""

import os
import shutil

import pytest

from harness.process import LOOPBACK, run
from harness.stage import CHECKOUT

pytestmark = pytest.mark.core

TOPICS = sorted(path.stem for path in CHECKOUT.glob("sql/*.sql") if "--" not in path.stem)


@pytest.mark.parametrize("topic", TOPICS)
def test_output_is_as_expected(cluster, a, topic):
    output = cluster.subdirectory("regress")
    expected, actual = CHECKOUT / f"expected/{topic}.out", output / f"results/{topic}.out"
    server = [f"--bindir={a.bindir}", f"--host={LOOPBACK}", f"--port={a.port}", "--user=postgres"]
    options = ["--load-extension=zklock", "--encoding=UTF8", f"--inputdir={CHECKOUT}"]

    try:
        run([cluster.stage.pg_regress, *server, *options, topic], output)
    except RuntimeError as failure:
        diffs = output / "regression.diffs"
        if not os.environ.get("ZKLOCK_ACCEPT"):
            pytest.fail(diffs.read_text() if diffs.exists() else str(failure), pytrace=False)
        shutil.copy(actual, expected)

    assert actual.read_text() == expected.read_text()
