"""Shows locks and a job at work on two throw-away PostgreSQL instances."""

import argparse
import contextlib
import signal
import time

from harness import Cluster, Instance, Pending, Proxy, SqlError, wait_until

LOCK = "SELECT zk_lock('nightly_job');"
TRY = "SELECT zk_try_lock('nightly_job');"
TOKEN = "SELECT zk_token('nightly_job');"
VIEW = "SELECT name, granted, instance, pid, blocked_by FROM zk_locks;"
CLUSTER_WIDE = "ALTER DATABASE postgres SET zklock.advisory_locks = 'cluster';"
RUN = "CALL zk_run('yearly_report', '1 year', 'INSERT INTO reports VALUES (now())');"
HISTORY = "SELECT attempt, instance, state FROM zk_job_history ORDER BY attempt;"


class Prompt:
    """A connection that prints what it sends and what comes back."""

    def __init__(self, instance: Instance) -> None:
        self._name = instance.name
        self.client = instance.connect()

    def start(self, statement: str) -> Pending:
        say(f"  {self._name}=# {statement}")
        return self.client.start(statement)

    def run(self, statement: str) -> None:
        answer = self.start(statement).value()
        say(f"      {'granted' if answer == '' else str(answer).lower()}")

    def list(self, query: str) -> None:
        for row in self.start(query).rows():
            say("      " + " | ".join(as_psql_shows(value) for value in row))


def as_psql_shows(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "t" if value else "f"
        case list():
            return f"{{{','.join(value)}}}"
    return str(value)


def say(text: str) -> None:
    print(text, flush=True)


def show(a: Instance, b: Instance) -> None:
    on_a, on_b = Prompt(a), Prompt(b)

    say("\nA client of instance a takes the lock.")
    on_a.run(LOCK)
    on_a.run(TOKEN)

    say("\nInstance b is refused, so it waits.")
    on_b.run(TRY)
    waiter = on_b.start(LOCK)
    wait_until(lambda: b.is_waiting_for("nightly_job"))
    say("      waiting")

    say("\nAny instance shows who has the lock and who waits.")
    wait_until(lambda: len(a.sql(VIEW)) == 2)
    Prompt(a).list(VIEW)

    say("\nThe holder dies without unlocking: its connection to a is dropped.")
    died = time.monotonic()
    on_a.client.close()
    waiter.rows()
    say(f"      b is granted the lock {(time.monotonic() - died) * 1000:.0f} ms later")

    say("\nIts fencing token is greater, and now it is a that is refused.")
    on_b.run(TOKEN)
    Prompt(a).run(TRY)
    on_b.run("SELECT zk_unlock('nightly_job');")


def show_advisory(a: Instance, b: Instance) -> None:
    say("\nWith one setting, PostgreSQL's own advisory locks hold across instances too.")
    for instance in (a, b):
        Prompt(instance).start(CLUSTER_WIDE).rows()
    on_a, on_b = Prompt(a), Prompt(b)
    on_a.run("SELECT pg_advisory_lock(42);")
    on_b.run("SELECT pg_try_advisory_lock(42);")
    on_a.run("SELECT pg_advisory_unlock(42);")
    on_b.run("SELECT pg_try_advisory_lock(42);")
    on_b.client.close()


def show_deadlock(a: Instance, b: Instance) -> None:
    on_a, on_b = Prompt(a), Prompt(b)

    say("\nTwo transactions take two locks in opposite order. One fails, and the other goes on.")
    on_a.run("BEGIN; SELECT zk_xact_lock('stock');")
    on_b.run("BEGIN; SELECT zk_xact_lock('orders');")
    survivor = on_a.start("SELECT zk_xact_lock('orders');")
    wait_until(lambda: a.is_waiting_for("orders"))
    try:
        on_b.run("SELECT zk_xact_lock('stock');")
    except SqlError as error:
        for line in [f"ERROR: {error.message}", *error.detail.splitlines()]:
            say(f"      {line}")
    survivor.rows()
    say("      a is granted the lock")
    on_a.client.sql("COMMIT")


def show_job(a: Instance, b: Instance) -> None:
    on_a, on_b = Prompt(a), Prompt(b)
    for instance in (a, b):
        instance.sql("CREATE TABLE reports (made timestamptz)")
    # Keeps a in the middle of its run.
    blocker = a.connect()
    blocker.sql("BEGIN; LOCK reports")

    say("\nA scheduled job fires on both instances. a gets this year's run, and b stands by.")
    on_a.start(RUN)
    wait_until(lambda: a.sql("SELECT FROM pg_locks WHERE NOT granted"))
    say("      running")
    standby = on_b.start(RUN)
    wait_until(lambda: b.is_waiting_for("yearly_report"))
    say("      waiting")

    say("\nThe runner is killed before its commit, so b takes over.")
    a.sql("SELECT pg_terminate_backend(%s)", on_a.client.pid)
    standby.rows()
    blocker.close()
    on_b.run("SELECT count(*) FROM reports;")

    say("\nAfter that the year is spent: another call runs nothing.")
    on_a = Prompt(a)
    on_a.start(RUN).rows()
    on_a.run("SELECT count(*) FROM reports;")
    on_a.list(HISTORY)


def show_cut_off(a: Instance, b: Instance, link: Proxy) -> None:
    on_a, on_b = Prompt(a), Prompt(b)
    a.sql("CREATE TABLE payments (amount integer)")

    say("\nA holder on a is in the middle of its work when a is cut off from ZooKeeper.")
    say(f"zklock.session_timeout is {a.session_timeout:g} s on a, in place of the default 30 s.")
    on_a.run("BEGIN; SELECT zk_xact_lock('payroll');")
    on_a.run("INSERT INTO payments VALUES (100) RETURNING amount;")
    link.cut()
    cut = time.monotonic()
    successor = on_b.start("SELECT zk_lock('payroll');")
    reason = on_a.client.termination()
    say(f"      {time.monotonic() - cut:.1f} s later, on a: FATAL: {reason.message}")
    successor.rows()
    say(f"      {time.monotonic() - cut:.1f} s later, b is granted the lock")

    say("\nThe old holder cannot commit, and its work is undone.")
    try:
        on_a.start("COMMIT;").rows()
    except SqlError:
        say("      the connection is closed")
    Prompt(a).run("SELECT count(*) FROM payments;")
    on_b.client.close()
    link.drop_connections()
    link.heal()


def stay_up(instances: list[Instance]) -> None:
    say("\nThe servers are yours until you press Ctrl-C:")
    for instance in instances:
        options = f"-h 127.0.0.1 -p {instance.port} -U postgres"
        say(f"  {instance.bindir / 'psql'} {options}   # instance {instance.name}")
    with contextlib.suppress(KeyboardInterrupt):
        signal.pause()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", action="store_true", help="keep the servers up to play with")
    keep = parser.parse_args().keep
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)

    say("Building zklock, and starting ZooKeeper and two PostgreSQL instances...")
    with Cluster() as cluster:
        zookeeper = cluster.ensemble()
        link = cluster.proxy(zookeeper)
        # A short timeout, so that nobody has to wait half a minute for the end of the story.
        a = cluster.instance("a", link, {"zklock.session_timeout": "5s"})
        b = cluster.instance("b", zookeeper)
        say(f"  ZooKeeper on {zookeeper.hosts}, a on port {a.port}, b on port {b.port}")
        show(a, b)
        show_advisory(a, b)
        show_deadlock(a, b)
        show_job(a, b)
        show_cut_off(a, b, link)
        if keep:
            stay_up([a, b])
    say("\nThe servers are gone." + ("" if keep else " To play with them: make demo KEEP=1"))


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        raise SystemExit(130) from None
