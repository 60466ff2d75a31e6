"""The traffic between instances stays within its bounds, under seeded load and faults.

MESSAGE_SEEDS=2000 runs that many seeds. A failure names its seed; main.c says how to replay it.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SOURCE = HERE.parents[1] / "src"
CORE = [
    "peers/lane",
    "peers/mailbox",
    "peers/peer_query",
    "peers/peer_answer",
    "peers/message",
    "format/frame",
    "format/text",
    "format/name",
]
SEEDS = os.environ.get("MESSAGE_SEEDS", "24")

CHECKER_OF_RULE = {
    "share": "sharing",
    "fresh": "freshness",
    "one-answer": "whole",
    "gather": "memory",
    "budget": "rate",
    "unread": "unread",
    "newest": "questions",
    "keep-alive": "silence",
    "lanes": "urgency",
    "backlog": "backlog",
}


@pytest.fixture(scope="session")
def simulate(tmp_path_factory):
    program = tmp_path_factory.mktemp("messages") / "messages"
    sources = [*HERE.glob("*.c"), *(SOURCE / f"core/{name}.c" for name in CORE)]
    flags = ["-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    flags += ["-Wall", "-Werror", "-DZKL_SIMULATION", f"-I{SOURCE}"]
    subprocess.run(["cc", *flags, "-o", program, *sources], check=True)
    return lambda *arguments: subprocess.run(
        [program, *arguments], stdout=subprocess.PIPE, text=True, check=False
    )


def test_every_bound_holds_and_every_backlog_drains(simulate):
    result = simulate("1", SEEDS)

    assert result.returncode == 0, result.stdout
    # Readers were served and cancelled, peers fell silent, and there were faults.
    assert [int(count) > 100 for count in re.findall(r"\d+", result.stdout)] == [True] * 4


@pytest.mark.parametrize(("rule", "checker"), CHECKER_OF_RULE.items())
def test_a_broken_rule_fails_its_checker(simulate, rule, checker):
    assert simulate("1", "200", rule).stdout.startswith(f"{checker} failed")
