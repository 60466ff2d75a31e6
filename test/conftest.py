"""Ends every run with the line "N passed, N failed"."""

import pytest


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return

    def tests(outcome):
        return {report.nodeid for report in reporter.stats.get(outcome, [])}

    failed = tests("failed") | tests("error")
    reporter.write_line(f"{len(tests('passed') - failed)} passed, {len(failed)} failed")
