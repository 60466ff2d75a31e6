"""Runs the simulator, which `make build/sim` builds. README.md here describes it."""

import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SCENARIOS = HERE / "scenarios"
SIM = HERE.parents[1] / "build" / "sim"

# The general mix finds these too, but only after thousands of seeds.
SHORT_CUTS = {
    "lease-lag": ("--ticks", 2),
    "share": ("--scenario", SCENARIOS / "kept-exclusive-ticket-lets-shared-waiters-pass.txt"),
    "write-before-refusal": ("--scenario", SCENARIOS / "stale-read-is-no-witness.txt"),
}
MOST_SEEDS = 20_000


def sim(*arguments):
    return subprocess.run([SIM, *map(str, arguments)], capture_output=True, text=True, check=False)


def assert_all_pass(count, *options):
    result = sim("run", count, *options)

    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.startswith(f"{count} histories, ")


def test_random_histories_keep_every_promise():
    assert_all_pass(10_000)


def test_a_seed_decides_the_whole_history():
    traces = [sim("replay", seed).stdout for seed in (7, 7, 8)]

    assert traces[0] == traces[1] != traces[2]


def test_a_history_owes_nothing_to_those_before_it():
    def events(count, first_seed):
        return int(sim("run", count, first_seed).stdout.split()[2])

    assert events(400, 1) == events(200, 1) + events(200, 201)


@pytest.mark.parametrize("rule", sim("rules").stdout.split())
def test_breaking_a_rule_breaks_its_promise(rule):
    result = sim("run", MOST_SEEDS, "--break", rule, *SHORT_CUTS.get(rule, ()))

    assert result.returncode == 1
    assert result.stdout.endswith(" 1 failed\n"), result.stdout + result.stderr


@pytest.mark.parametrize("tick_times", range(2, 21))
def test_lease_ends_before_the_session_does(tick_times):
    assert_all_pass(500, "--ticks", tick_times)


@pytest.mark.parametrize("path", sorted(SCENARIOS.glob("*.txt")), ids=lambda path: path.stem)
def test_scenario(path):
    assert_all_pass(100, "--scenario", path)
