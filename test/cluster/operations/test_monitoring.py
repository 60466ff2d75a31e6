"""Counters, log lines and the exporter's queries say what happened."""

import json
import re
import subprocess

import pytest

from harness import SqlError, wait_until
from harness.process import run
from harness.stage import CHECKOUT
from support.checks import fails_with, is_healthy
from support.clocks import Clocked
from support.jobs import Site

ALERTS = CHECKOUT / "monitoring/alerts.yaml"


def test_the_counters_count(a):
    holder, other = a.connect(), a.connect()
    holder.lock("job", shared=True)
    a.sql("SELECT zk_lock_shared('job'), zk_unlock_shared('job')")
    assert not other.try_lock("job")
    assert not other.try_lock("job", 50)
    with fails_with("55P03"):
        other.sql("SET lock_timeout = '50ms'; SELECT zk_lock('job')")
    other.close()

    assert a.sql(
        "SELECT locks_held, locks_awaited, local_grants + zookeeper_grants, refusals, timeouts,"
        " wait_time_us >= 99000, path_bytes BETWEEN 1 AND path_budget, max_locks FROM zk_status"
    ) == [(1, 0, 2, 1, 2, True, True, 10000)]


def test_grants_within_a_series_count_as_local(a):
    a.sql("SET zklock.linger = '1s'")
    a.sql("SELECT zk_lock('job'), zk_unlock('job') FROM generate_series(1, 1000)")
    ((local, remote),) = a.sql("SELECT local_grants, zookeeper_grants FROM zk_status")
    assert local + remote == 1000
    assert local > remote > 0


def test_an_outage_is_counted_and_logged_once(cluster, zookeeper):
    proxy = cluster.proxy(zookeeper)
    a = cluster.instance("a", proxy, {"zklock.session_timeout": "2s"})
    holder = a.connect()
    holder.sql("SELECT zk_lock('x'), zk_lock('y')")
    proxy.refuse()
    holder.termination()
    wait_until(lambda: not any("-a" in n for n in registrations(zookeeper, a)))
    proxy.heal()
    wait_until(lambda: a.value("SELECT connected FROM zk_status"))

    assert a.sql("SELECT lost_locks, reconnects, expired_sessions FROM zk_status") == [(2, 1, 1)]
    changes = "connected to|lost its connection|could not connect|has expired"
    assert re.findall(f"LOG: +zklock.*?({changes})", a.log()) == [
        *changes.split("|"),
        "connected to",
    ]


def registrations(zookeeper, instance):
    return zookeeper.children(f"{instance.settings['zklock.root']}/%zklock/instances")


def test_the_status_says_why_nothing_was_tried(cluster):
    a = cluster.instance("a")
    assert a.sql("SELECT connected, last_error FROM zk_status") == [
        (False, '"zklock.hosts" is not set')
    ]


def test_a_long_wait_shows_and_is_logged_with_its_holder(a, rival):
    holder, waiter = rival.connect(), a.connect()
    holder.lock("job")
    waiter.sql("SET log_lock_waits = on; SET deadlock_timeout = '50ms'")
    waiting = waiter.start_lock("job")

    wait_until(lambda: f'held by process {holder.pid} on instance "{rival.name}"' in a.log())
    named = int(a.value("SHOW server_version_num")) >= 170000
    event = a.value("SELECT wait_event FROM pg_stat_activity WHERE pid = %s", waiter.pid)
    assert event == ("ZklockLock" if named else "Extension")
    holder.unlock("job")

    assert waiting.granted()
    line = f'process {waiter.pid} (still waiting for|acquired) exclusive zklock lock "job" after'
    assert re.findall(line, a.log()) == ["still waiting for", "acquired"]


def test_a_timeout_names_the_holder(a, rival):
    holder = rival.connect()
    holder.lock("job")

    def detail():
        with pytest.raises(SqlError, match="55P03") as raised:
            a.sql("SET lock_timeout = '200ms'; SELECT zk_lock('job')")
        return raised.value.detail

    # On a busy machine, the holder's instance may answer too late.
    wait_until(lambda: f'held by process {holder.pid} on instance "{rival.name}"' in detail())


def test_an_idle_instance_writes_nothing(cluster):
    zookeeper = cluster.ensemble()
    (server,) = zookeeper.servers
    a, _ = (cluster.instance(name, zookeeper, {"zklock.session_timeout": "4s"}) for name in "ab")
    wait_until(lambda: a.value("SELECT count(*) FROM zk_instances WHERE answering") == 2)

    def progress(label):
        return int(re.search(f"{label}: (\\w+)", server.ask("srvr"))[1], 0)

    def is_quiet_for_ten_beats():
        zxid, requests = progress("Zxid"), progress("Received")
        a.sql("SELECT pg_sleep(2), * FROM zk_status")
        return progress("Zxid") == zxid and progress("Received") > requests + 4

    wait_until(is_quiet_for_ten_beats)


def scrape(instance):
    """Return the value of each series, named as postgres_exporter does."""
    text = (CHECKOUT / "monitoring/queries.yaml").read_text()
    series = {}
    for prefix, query, body in re.findall(
        r"^(\w+):\n  query: \|\n((?: {4}.*\n)+)((?:  .*\n)+)", text, re.M
    ):
        usages = dict(re.findall(r"^ +- (\w+): {usage: (\w+)", body, re.M))
        for (row,) in instance.sql(f"SELECT to_jsonb(q) FROM ({query}) q"):
            assert set(row) == set(usages)
            labels = ",".join(f'{key}="{row.pop(key)}"' for key in usages if usages[key] == "LABEL")
            series |= {f"{prefix}_{column}{{{labels}}}": value for column, value in row.items()}
    return series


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
    promtool = subprocess.check_output([CHECKOUT / "tools/fetch-promtool"], text=True).strip()
    run([promtool, "test", "rules", path], directory)


def test_the_exporters_queries_give_the_metrics_that_they_and_the_alerts_name(a):
    a.sql("SELECT zk_lock('held'), zk_once('job', '1 day')")

    metrics = {name.partition("{")[0]: value for name, value in scrape(a).items()}

    assert all(isinstance(value, int | float) for value in metrics.values())
    assert metrics["zklock_connected"] == metrics["zklock_locks_held"] == 1
    assert metrics["zklock_oldest_hold_seconds"] > 0
    rules = ALERTS.read_text()
    assert set(re.findall(r"zklock_\w+", rules)) <= set(metrics)
    documented = re.findall(r"(?m)^\| `(Zklock\w+)`", (CHECKOUT / "docs/operations.md").read_text())
    assert sorted(documented) == sorted(re.findall(r"alert: (\w+)", rules))


def test_only_jobs_in_trouble_raise_alerts(cluster, zookeeper, proxy):
    site = Clocked(cluster, "a", proxy, {"zklock.connect_timeout": "2s"})
    a = site.instance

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
        scrapes[minute] = scrape(a)
    assert not any(each['zklock_job_overdue{job_name="stumbling"}'] for each in scrapes.values())
    lasting = {
        "abandoned": "ZklockJobMissed",
        "broken": "ZklockJobFailed",
        "job": "ZklockJobInDoubt",
    }
    check_job_alerts(cluster.directory, scrapes, lasting | {"stumbling": "ZklockJobMissed"})

    # Until the silence is noticed, the job query waits for ZooKeeper, but not for ever.
    proxy.cut()
    with fails_with("08001"):
        scrape(a)
    proxy.refuse()
    wait_until(lambda: not is_healthy(a))
    scrapes[12] = scrape(a)
    assert scrapes[12]["zklock_connected{}"] == 0
    assert not [name for name in scrapes[12] if name.startswith("zklock_job")]

    # After two hours of that, the job runs again before the first scrape.
    proxy.heal()
    wait_until(lambda: is_healthy(a))
    a.sql("SELECT zk_job_forget('stumbling')")
    for minute in range(132, 140):
        site.set("2040-02-01 12:00", minute)
        call("steady", "1 minute")
        scrapes[minute] = scrape(a)
    check_job_alerts(cluster.directory, scrapes, lasting | {"steady": "ZklockJobMissed"})
