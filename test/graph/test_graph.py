"""The wait graph, against a seeded model and under the sanitizers."""

import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SOURCE = HERE.parents[1] / "src"
CORE = [
    "deadlock/wait_graph",
    "peers/cluster_snapshot",
    "peers/message",
    "format/frame",
    "format/text",
    "format/name",
]


@pytest.fixture(scope="session")
def check(tmp_path_factory):
    program = tmp_path_factory.mktemp("graph") / "graph"
    core = [SOURCE / f"core/{name}.c" for name in CORE]
    flags = ["-O2", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    subprocess.run(
        ["cc", *flags, f"-I{SOURCE}", "-o", program, *HERE.glob("*.c"), *core], check=True
    )
    return lambda name, number: subprocess.check_output([program, name, str(number)], text=True)


def test_100000_acquisitions_in_one_order_with_faults_have_no_victim(check):
    assert "no victim" in check("ordered", 1)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_every_cycle_is_broken_and_every_victim_was_in_one(check, seed):
    assert "no cycle left" in check("unordered", seed)


def test_damaged_snapshots_are_read_safely(check):
    assert "damaged" in check("damaged", 1)


def test_a_thousand_bystanders_are_spared_and_cost_a_few_steps_each(check):
    assert "one victim" in check("crowd", 1000)
