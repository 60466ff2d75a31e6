"""The promises hold through a short run of the whole mix of faults. `make faults` runs longer."""

from faults.checker import violations
from faults.run import run, summary


def test_no_promise_is_broken_under_faults(cluster):
    history = run(cluster, seconds=50, seed=1)

    assert violations(history) == [], summary(history)
