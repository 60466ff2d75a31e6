"""A program that a job starts by COPY decides the tick, and never outlives a failed run."""

import signal

from harness import wait_until
from harness.process import Process
from support.checks import fails_with
from support.jobs import HISTORY, RUN_COMMAND

# The rows of a COPY that waits for an advisory lock and then fails, and of one that has none.
STALLS = "SELECT 1 / length(pg_advisory_xact_lock_shared(1)::text)"
NOTHING = "SELECT WHERE false"

DEAF = "trap '' HUP INT QUIT TERM PIPE;"

# A backend that is waiting for the program's exit reports the program's failure, not its cause.
PROGRAM_FAILED = "38000"


class Attempts:
    """A first attempt whose program works until it is killed, and a second that waits for it."""

    def __init__(self, cluster, here, there, rows, work=DEAF, shell=""):
        directory = cluster.subdirectory("program")
        self.name, self.there, self.log = directory.name, there, directory / "log"
        if rows == NOTHING:
            # Its input ends only once the backend has gone on to wait for its exit.
            work += " cat;"
        # The work is in a grandchild, which the death of the shell alone would not stop.
        (directory / "work").write_text(f"{work} while echo $$ >> {self.log}; do sleep 0.01; done")
        self.runner = here.connect()
        self.first = self.runner.start(
            RUN_COMMAND,
            self.name,
            f"COPY ({rows}) TO PROGRAM $${shell} sh {directory}/work; exit $?$$",
        )
        pid = wait_until(lambda: self.log.exists() and self.log.read_text().split())[0]
        self.program = Process.of(int(pid))
        cluster.callback(self.program.send, signal.SIGKILL)
        self.second = there.connect().start(
            RUN_COMMAND,
            self.name,
            f"COPY ({NOTHING}) TO PROGRAM 'echo second >> {self.log}; sleep 0.1'",
        )
        wait_until(lambda: there.is_waiting_for(self.name))
        assert self.program.alive

    def check_handed_over(self, sqlstate):
        with fails_with(sqlstate):
            self.first.rows()
        self.second.rows()
        assert not self.program.alive
        assert self.log.read_text().split()[-1] == "second"
        assert self.there.sql(HISTORY, self.name) == [("a", "failed"), ("b", "done")]


def test_a_program_dies_with_a_run_that_is_cancelled_terminated_or_fails(cluster, a, b):
    a.sql("SELECT pg_advisory_lock(1)")
    for function, sqlstate in (("cancel", "57014"), ("terminate", "57P01")):
        for rows, work, expected in ((STALLS, DEAF, sqlstate), (NOTHING, "", PROGRAM_FAILED)):
            attempts = Attempts(cluster, a, b, rows, work)
            a.sql(f"SELECT pg_{function}_backend(%s)", attempts.runner.pid)
            attempts.check_handed_over(expected)

    attempts = Attempts(cluster, a, b, STALLS)
    a.sql("SELECT pg_advisory_unlock(1)")
    attempts.check_handed_over("22012")
    assert Process.children_of(attempts.runner.pid) == []


def test_a_program_in_a_process_group_of_its_own_dies_too(cluster, a, b):
    a.sql("SELECT pg_advisory_lock(1)")
    attempts = Attempts(cluster, a, b, STALLS, shell="timeout 1h")
    a.sql("SELECT pg_terminate_backend(%s)", attempts.runner.pid)
    attempts.check_handed_over("57P01")


def test_a_program_that_ignores_signals_dies_when_its_runner_is_killed(cluster, a, b):
    a.sql("SELECT pg_advisory_lock(1)")
    jobs = [Attempts(cluster, a, b, rows, shell=DEAF) for rows in (STALLS, NOTHING)]

    for backend in [a.backend(attempts.runner) for attempts in jobs]:
        backend.send(signal.SIGKILL)

    for attempts in jobs:
        attempts.check_handed_over("08006")


def test_a_program_that_ignores_signals_dies_when_its_runner_loses_the_lock(cluster, proxy, b):
    a = cluster.instance("a", proxy, {"zklock.session_timeout": "4s"})
    a.sql("SELECT pg_advisory_lock(1)")
    jobs = {
        Attempts(cluster, a, b, STALLS, shell=DEAF): "ZK001",
        Attempts(cluster, a, b, NOTHING): PROGRAM_FAILED,
        Attempts(cluster, a, b, NOTHING, shell=DEAF): PROGRAM_FAILED,
    }

    proxy.cut()

    for attempts, sqlstate in jobs.items():
        attempts.check_handed_over(sqlstate)
        if sqlstate == PROGRAM_FAILED:
            wait_until(lambda name=attempts.name: f'lost lock "{name}"' in a.log())
    proxy.heal()


def test_the_programs_exit_status_decides_the_tick(a):
    client = a.connect()
    for program in ("exit 3", "kill -s KILL $$"):
        with fails_with(PROGRAM_FAILED, "program"):
            client.sql(RUN_COMMAND, "job", f"COPY ({NOTHING}) TO PROGRAM '{program}'")
    for _ in range(2):
        client.sql(RUN_COMMAND, "job", "COPY (SELECT 7) TO PROGRAM 'cat >> exported'")

    assert (a.data / "exported").read_text() == "7\n"
    assert a.sql(HISTORY, "job") == [("a", "failed"), ("a", "failed"), ("a", "done")]
    assert "exit 3" in a.value("SELECT error FROM zk_job_history WHERE attempt = 1")
    assert Process.children_of(client.pid) == []
