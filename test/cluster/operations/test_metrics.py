"""postgres_exporter, set up as in the manual, gives the metrics that raise the alerts.

ZKLOCK_EXPORTER names another build of it than Debian 12's.
"""

import contextlib
import http.client
import json
import math
import os
import re
import shlex
import shutil
import subprocess

from harness import wait_until
from harness.process import LOOPBACK, run
from harness.stage import CHECKOUT
from support.checks import fails_with, is_healthy
from support.clocks import Clocked
from support.jobs import Site
from support.manual import examples

ALERTS = CHECKOUT / "monitoring/alerts.yaml"
QUERIES = CHECKOUT / "monitoring/queries.yaml"
# Prometheus's default, in seconds.
SCRAPE_TIMEOUT = 10


def program(name):
    directory = subprocess.check_output([CHECKOUT / "tools/fetch-prometheus"], text=True).strip()
    return f"{directory}/{name}"


def start_exporter(cluster, instance):
    """Return a function that scrapes zklock's series, leaving out the label for the server."""
    role, _, defaults, _ = examples("operations", "Monitoring")
    instance.sql(role.replace("'5s'", "'2s'"))
    directory, port = cluster.subdirectory("exporter"), cluster.port()
    shutil.copy(QUERIES, directory / "zklock-queries.yaml")
    for theirs, ours in {
        "host=/run/postgresql port=5432": f"host={LOOPBACK} port={instance.port} sslmode=disable",
        "/etc/prometheus": str(directory),
        "127.0.0.1:9187": port.address,
    }.items():
        assert theirs in defaults
        defaults = defaults.replace(theirs, ours)
    source, arguments = shlex.split(defaults)
    exporter = os.environ.get("ZKLOCK_EXPORTER") or program("prometheus-postgres-exporter")
    command = ["env", source, exporter, *arguments.removeprefix("ARGS=").split()]
    cluster.serve(command, directory, port)

    def scrape():
        connection = http.client.HTTPConnection(port.address, timeout=SCRAPE_TIMEOUT)
        with contextlib.closing(connection):
            connection.request("GET", "/metrics")
            response = connection.getresponse()
            text = response.read().decode()
        assert response.status == 200, text
        text = re.sub(r',?server="[^"]*"', "", text)
        return {name: float(value) for name, value in re.findall(r"(?m)^(zklock_.*) (.*)", text)}

    return scrape


def check_job_alerts(directory, scrapes, expected):
    """Have Prometheus replay scrapes, by minute. `expected` has the alerts of the last 15."""
    end = max(scrapes)
    series = [
        {
            "series": name,
            "values": " ".join(str(scrapes.get(at, {}).get(name, "_")) for at in range(end + 1)),
        }
        for name in set().union(*scrapes.values())
    ]
    firing = 'max_over_time(ALERTS{alertstate="firing", job_name!=""}[15m])'
    fired = {
        "expr": f"group by (alertname, job_name) ({firing})",
        "eval_time": f"{end}m",
        "exp_samples": [
            {"labels": f'{{alertname="{alert}", job_name="{job}"}}', "value": 1}
            for job, alert in expected.items()
        ],
    }
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [fired]}
    path = directory / "alerts.json"
    path.write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [test]}))
    run([program("promtool"), "test", "rules", path], directory)


def test_the_exporter_gives_every_metric_and_reports_an_outage(cluster, proxy):
    a = cluster.instance("a", proxy)
    a.connect().sql("SELECT zk_lock('held'), zk_once('job', '1 day')")
    scrape = start_exporter(cluster, a)

    metrics = {name.partition("{")[0]: value for name, value in scrape().items()}

    assert set(metrics) == {
        f"{prefix}_{column}"
        for prefix, body in re.findall(r"(?m)^(\w+):\n((?:  .*\n)+)", QUERIES.read_text())
        for column in re.findall(r"- (\w+): {usage: (?:GAUGE|COUNTER)", body)
    }
    assert all(map(math.isfinite, metrics.values()))
    assert metrics["zklock_connected"] == metrics["zklock_locks_held"] == 1
    assert metrics["zklock_oldest_hold_seconds"] > 0
    assert set(re.findall(r"zklock_\w+", ALERTS.read_text())) <= set(metrics)

    # Until the silence is noticed, the job query waits for ZooKeeper. The others must get through.
    lasting = {f"{name}{{}}" for name in metrics if not name.startswith("zklock_job")}
    proxy.cut()
    assert set(scrape()) == lasting
    assert a.log().count("due to statement timeout") == 1

    proxy.refuse()
    wait_until(lambda: not is_healthy(a))
    during_outage = scrape()
    assert set(during_outage) == lasting
    assert during_outage["zklock_connected{}"] == 0
    assert a.log().count("due to statement timeout") == 1


def test_the_manual_has_every_alert():
    documented = re.findall(r"(?m)^\| `(Zklock\w+)`", (CHECKOUT / "docs/operations.md").read_text())
    assert sorted(documented) == sorted(re.findall(r"alert: (\w+)", ALERTS.read_text()))


def test_only_jobs_in_trouble_raise_alerts(cluster, zookeeper, proxy):
    site = Clocked(cluster, "a", proxy)
    a = site.instance
    scrape = start_exporter(cluster, a)

    def call(name, every, command="SELECT"):
        a.sql("CALL zk_run(%s, %s, %s)", name, every, command)

    # This leaves "job" in doubt: no standby ever confirms its commit.
    doubter = Site(cluster, "b", zookeeper)
    runner = doubter.begin()
    commit = doubter.stop_after_commit_record(runner)
    runner.cancel()
    commit.rows()

    site.set("2040-02-01 12:00")
    call("nightly", "1 day")
    call("abandoned", "5 minutes")
    for name in ("broken", "retried"):
        with fails_with("22012"):
            call(name, "1 day", "SELECT 1 / 0")
    scrapes = {}
    for minute in range(12):
        site.set("2040-02-01 12:00", minute)
        call("steady", "1 minute")
        if minute == 1:
            call("retried", "1 day")
        if minute != 3:
            call("stumbling", "1 minute")
        scrapes[minute] = scrape()
    assert not any(each['zklock_job_overdue{job_name="stumbling"}'] for each in scrapes.values())
    lasting = {
        "abandoned": "ZklockJobMissed",
        "broken": "ZklockJobFailed",
        "job": "ZklockJobInDoubt",
    }
    check_job_alerts(cluster.directory, scrapes, lasting | {"stumbling": "ZklockJobMissed"})

    # An outage leaves a gap in the jobs' series.
    proxy.refuse()
    wait_until(lambda: not is_healthy(a))
    scrapes[12] = scrape()
    assert not [name for name in scrapes[12] if name.startswith("zklock_job")]

    # After two hours of that, the job runs again before the first scrape.
    proxy.heal()
    wait_until(lambda: is_healthy(a))
    a.sql("SELECT zk_job_forget('stumbling')")
    for minute in range(132, 140):
        site.set("2040-02-01 12:00", minute)
        call("steady", "1 minute")
        scrapes[minute] = scrape()
    check_job_alerts(cluster.directory, scrapes, lasting | {"steady": "ZklockJobMissed"})
