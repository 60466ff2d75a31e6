"""zk_run runs any command once a tick, as its caller, and its waiters are in nobody's way."""

import signal

import psycopg
import pytest

from harness import wait_until
from support.checks import LOG_WAITS_SOON, await_long_wait, fails, fails_with
from support.jobs import AT_GATE, HISTORY, RUN_COMMAND

CLOSE_GATE, OPEN_GATE = "SELECT pg_advisory_lock(1)", "SELECT pg_advisory_unlock(1)"

# It poses as immutable, so that an index can make maintenance commands pass through it.
GATE = """
CREATE FUNCTION gate(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
    RAISE NOTICE 'at work';
    PERFORM pg_advisory_xact_lock_shared(1);
    IF current_setting('test.fails', true) = 'on' THEN RAISE 'the work failed'; END IF;
    RETURN n;
END $$;
CREATE TABLE work (kind text, n int);
CREATE TABLE one AS SELECT 1 AS n;
"""
TABLES = """
CREATE TABLE vacuumed AS TABLE one;
CREATE INDEX ON vacuumed (gate(n));
CREATE TABLE reindexed AS TABLE one;
CREATE INDEX rebuilt ON reindexed (gate(n));
CREATE TABLE former AS SELECT 'rebuilt'::regclass::oid AS index;
CREATE TABLE indexed AS TABLE one;
CREATE PROCEDURE steps(kind text) LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO work VALUES (kind || ' begun');
    COMMIT;
    INSERT INTO work SELECT kind, gate(n) FROM one;
END $$
"""
ROW = "INSERT INTO work SELECT '{}', gate(n) FROM one"
HAS_ROW = "SELECT count(*) = 1 FROM work WHERE kind = '{}'"

# The command of each job, and a query that is true where it has run to its end.
KINDS = {
    "plain": (ROW.format("plain"), HAS_ROW.format("plain")),
    "several": (
        f"INSERT INTO work VALUES ('several'); {ROW.format('')}",
        HAS_ROW.format("several"),
    ),
    "vacuum": (
        "VACUUM ANALYZE vacuumed",
        "SELECT count(*) > 0 FROM pg_stats WHERE tablename = 'vacuumed'",
    ),
    "reindex": (
        "REINDEX INDEX CONCURRENTLY rebuilt",
        "SELECT index <> 'rebuilt'::regclass FROM former",
    ),
    "index": (
        "CREATE INDEX CONCURRENTLY ON indexed (gate(n))",
        "SELECT count(*) = 1 FROM pg_index WHERE indrelid = 'indexed'::regclass AND indisvalid",
    ),
    "call": ("CALL steps('call')", HAS_ROW.format("call")),
    "do": (f"DO $$ BEGIN ROLLBACK; COMMIT; {ROW.format('do')}; END $$", HAS_ROW.format("do")),
    "copy": (
        "COPY (SELECT gate(n) FROM one) TO PROGRAM 'cat > exported'",
        "SELECT pg_read_file('exported', 0, 9, true) IS NOT DISTINCT FROM E'1\\n'",
    ),
}


def start_all(instance, setup="SELECT"):
    """Calls every job, each on a connection of its own."""
    calls = {}
    for kind, (command, _) in KINDS.items():
        client = instance.connect()
        client.sql(setup)
        calls[kind] = (client, client.start(RUN_COMMAND, kind, command))
    return calls


def finished_kinds(instance):
    return {kind for kind, (_, proof) in KINDS.items() if instance.value(proof)}


def start_at_gate(instance, name="job"):
    """Returns a call whose command waits until the instance's gate is opened."""
    instance.sql(GATE + CLOSE_GATE)
    call = instance.connect().start(RUN_COMMAND, name, ROW.format(name))
    wait_until(lambda: instance.value(AT_GATE))
    return call


def test_each_kind_of_command_runs_once_on_three_instances(a, b, c):
    instances = [a, b, c]
    for instance in instances:
        instance.sql(f"{GATE}{TABLES}; {CLOSE_GATE}")
    calls = {instance: start_all(instance) for instance in instances}
    wait_until(lambda: sum(instance.value(AT_GATE) for instance in instances) == len(KINDS))
    wait_until(lambda: sum(len(instance.waiters()) for instance in instances) == 2 * len(KINDS))
    assert c.sql("SELECT state FROM zk_jobs") == [("running",)] * len(KINDS)

    for instance in instances:
        instance.sql(OPEN_GATE)

    for kind, (command, proof) in KINDS.items():
        for instance in instances:
            client, call = calls[instance][kind]
            call.rows()
            client.sql(RUN_COMMAND, kind, command)
        notices = [(one, note.message) for one in instances for note in calls[one][kind][0].notices]
        ((runner, message),) = notices
        assert message == "at work"
        assert [instance for instance in instances if instance.value(proof)] == [runner], kind
        assert a.sql(HISTORY, kind) == [(runner.name, "done")]
    assert a.sql("TABLE zk_locks") == []


@pytest.mark.parametrize("fate", ["fails", "is terminated", "is killed", "is cut off"])
def test_each_kind_of_command_is_taken_over_when_its_runner(fate, cluster, proxy, b):
    a = cluster.instance(
        "a", proxy, {"zklock.session_timeout": "4s"} if fate == "is cut off" else {}
    )
    b.sql(GATE + TABLES)
    a.sql(f"{GATE}{TABLES}; {CLOSE_GATE}")
    first = start_all(a, "SET test.fails = on")
    wait_until(lambda: a.value(AT_GATE) == len(KINDS))
    second = start_all(b)
    wait_until(lambda: len(b.waiters()) == len(KINDS))
    assert finished_kinds(b) == set()

    if fate == "fails":
        a.sql(OPEN_GATE)
    elif fate == "is cut off":
        proxy.cut()
    elif fate == "is terminated":
        for client, _ in first.values():
            a.sql("SELECT pg_terminate_backend(%s)", client.pid)
    else:
        for backend in [a.backend(client) for client, _ in first.values()]:
            backend.send(signal.SIGKILL)

    sqlstate = {"fails": "P0001", "is terminated": "57P01", "is killed": "08006"}.get(fate, "ZK001")
    for kind in KINDS:
        with fails_with(sqlstate):
            first[kind][1].rows()
        second[kind][1].rows()
        assert b.sql(HISTORY, kind) == [("a", "failed"), ("b", "done")], kind
    assert finished_kinds(b) == set(KINDS)
    proxy.heal()
    if fate != "is killed":
        assert finished_kinds(a) == set()
        assert a.sql("SELECT kind FROM work") == [("call begun",)]


def test_an_error_reaches_the_caller_and_the_history_and_nothing_stays_held(a, b):
    a.sql("CREATE TABLE t (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
    twice = "INSERT INTO t VALUES (2), (2)"
    commands = {
        "DO $$ BEGIN INSERT INTO t VALUES (1); COMMIT; PERFORM 1 / 0; END $$": "22012",
        twice: "23505",
        f"DO $$ BEGIN {twice}; COMMIT; END $$": "23505",
        "VACUUM missing": "42P01",
        "SELEC": "42601",
        " -- nothing": "22023",
        "COMMIT": "0A000",
        "COPY t TO STDOUT": "0A000",
        "SELECT 1; VACUUM t": "25001",
    }
    client = a.connect()
    for command, sqlstate in commands.items():
        with fails_with(sqlstate):
            client.sql(RUN_COMMAND, command, command)
        assert b.connect().try_lock(command, "10s", xact=True)
        ((state, error),) = b.sql(
            "SELECT state, error FROM zk_job_history WHERE name = %s", command
        )
        assert (state, error[:5]) == ("failed", sqlstate), command

    with fails_with("23505"):
        client.sql(f"DO $$ BEGIN CALL zk_run('inner', '100 years', '{twice}'); END $$")
    assert b.sql(HISTORY, "inner") == [("a", "failed")]
    assert a.sql("TABLE t") == [(1,)]
    assert a.sql("TABLE zk_locks") == []


def test_the_command_has_the_callers_rights_and_settings_and_the_name_stays_text(a):
    a.sql("CREATE ROLE app LOGIN; CREATE SCHEMA own AUTHORIZATION app; CREATE TABLE secret ()")
    client = a.connect(user="app")
    client.sql("SET search_path = own, public; SET work_mem = '77kB'")
    name = "x'); DROP TABLE secret; --"

    client.sql(
        RUN_COMMAND, name, "CREATE TABLE seen AS SELECT user::text, current_setting('work_mem')"
    )

    assert a.sql("TABLE own.seen") == [("app", "77kB")]
    assert a.sql("SELECT name, owner FROM zk_jobs") == [(name, "app")]
    for command in ("TABLE secret", "REINDEX TABLE secret", "COPY seen TO PROGRAM 'true'"):
        with fails_with("42501"):
            client.sql(RUN_COMMAND, command, command)
    client.sql("SET statement_timeout = '500ms'")
    with fails_with("57014"):
        client.sql(RUN_COMMAND, "slow", "SELECT pg_sleep(60)")


def test_the_command_cannot_release_its_job(a, b):
    a.sql(GATE + CLOSE_GATE)
    client = a.connect()
    client.lock("other")
    releases = "PERFORM zk_unlock_all(); PERFORM zk_unlock('job'); COMMIT; ROLLBACK"
    call = client.start(RUN_COMMAND, "job", f"DO $$ BEGIN {releases}; {ROW.format('job')}; END $$")
    wait_until(lambda: a.value(AT_GATE))

    assert b.connect().try_lock("other", "10s")
    assert not b.connect().try_lock("job")
    assert b.sql(HISTORY, "job") == [("a", "running")]
    a.sql(OPEN_GATE)
    call.rows()

    client.lock("discarded")
    client.sql(RUN_COMMAND, "discard", "DISCARD ALL")
    assert b.sql(HISTORY, "job") == b.sql(HISTORY, "discard") == [("a", "done")]
    assert b.sql("SELECT name FROM zk_locks") == [("other",)]


def test_a_call_from_anywhere_works_or_says_what_to_do(a):
    a.sql(
        "CREATE TABLE work (place text); CREATE FUNCTION run(name text, command text) RETURNS void"
        " LANGUAGE plpgsql AS $$ BEGIN CALL zk_run(name, '100 years', command); END $$"
    )
    call = "CALL zk_run('{0}', '100 years', $c${1}$c$)"
    places = {
        "block": f"BEGIN; {call}; COMMIT",
        "function": "SELECT run('{0}', $c${1}$c$)",
        "do": f"DO $$ BEGIN {call}; END $$",
        "handler": f"DO $$ BEGIN {call}; EXCEPTION WHEN division_by_zero THEN END $$",
        "nested": f"CALL zk_run('outer {{0}}', '100 years', $o${call}$o$)",
    }
    client = a.connect()
    for place, form in places.items():
        for _ in range(2):
            client.sql(form.format(place, f"INSERT INTO work VALUES ('{place}')"))
        assert a.sql(HISTORY, place) == [("a", "done")]
        for command, works in (("VACUUM work", []), ("DO 'BEGIN COMMIT; END'", ["do", "nested"])):
            name = f"{place} {command[:2]}"
            if place in works:
                client.sql(form.format(name, command))
            else:
                assert "the only statement" in fails(client, form.format(name, command)).hint, name
                client.sql("ROLLBACK")
            assert a.sql(HISTORY, name) == [("a", "done" if place in works else "failed")]
    assert a.sql("TABLE work") == [(place,) for place in places]

    client.sql(places["handler"].format("caught", "SELECT 1 / 0"))
    client.sql(f"BEGIN; {RUN_COMMAND}; ROLLBACK", "undone", "SELECT")
    fails(client, places["nested"].format("inner", "SELECT 1 / 0"))
    for name in ("caught", "undone", "inner", "outer inner"):
        assert a.sql(HISTORY, name) == [("a", "failed")], name
    client.sql(RUN_COMMAND, "itself", call.format("itself", "SELECT 1 / 0"))
    assert a.sql(HISTORY, "itself") == [("a", "done")]
    assert a.sql("TABLE zk_locks") == []


def test_a_waiter_delays_neither_vacuum_nor_a_concurrent_index(cluster, zookeeper, a):
    b = cluster.instance("b", zookeeper, LOG_WAITS_SOON)
    running = start_at_gate(a)
    b.sql("CREATE TABLE t AS SELECT generate_series(1, 1000) AS n")
    alone, in_block = b.connect(), b.connect()
    calls = [
        alone.start(RUN_COMMAND, "job", "SELECT 1 / 0"),
        in_block.start("DO $$ BEGIN CALL zk_run('job', '100 years', 'SELECT 1 / 0'); END $$"),
    ]
    for waiter in (alone, in_block):
        await_long_wait(b, waiter.pid)

    horizons = "SELECT backend_xmin, backend_xid FROM pg_stat_activity WHERE pid IN (%s, %s)"
    assert b.sql(horizons, alone.pid, in_block.pid) == [(None, None)] * 2
    b.sql("DELETE FROM t")
    b.sql("VACUUM t")
    assert b.value("SELECT pg_relation_size('t')") == 0
    b.sql("CREATE INDEX CONCURRENTLY ON t (n)")

    assert not any(call.done() for call in calls)
    a.sql(OPEN_GATE)
    for call in (running, *calls):
        call.rows()


def test_a_caller_that_does_not_wait_steps_aside_only_for_a_runner(a, b):
    tries = [
        "CALL zk_run(%s, '100 years', 'SELECT', wait => false)",
        "SELECT zk_try_once(%s, '100 years')",
    ]
    running = start_at_gate(a)
    for instance in (a, b):
        assert [instance.sql(form, "job") for form in tries] == [[], [(False,)]]
    with fails_with("55P03", "timed out"):
        b.sql("CALL zk_run('job', '100 years', 'SELECT', timeout => '50ms')")
    a.sql(OPEN_GATE)
    running.rows()
    assert b.sql(HISTORY, "job") == [("a", "done")]

    holder, caller = a.connect(), b.connect()
    for name, form in zip(("run", "once"), tries, strict=True):
        holder.lock(name)
        call = caller.start(form, name)
        assert not call.done(within=0.2)
        holder.unlock(name)
        call.rows()
        assert b.sql(HISTORY, name) == [("b", "done")]

    holder.lock("kept")
    assert caller.value(tries[1], "kept") is False


def test_a_command_is_analysed_with_a_snapshot_and_may_set_its_isolation_first(a):
    a.sql(
        "CREATE TABLE banned (n int);"
        " CREATE FUNCTION is_allowed(int) RETURNS bool STABLE LANGUAGE sql"
        " AS 'SELECT NOT EXISTS (SELECT FROM banned WHERE n = $1)';"
        " CREATE DOMAIN allowed AS int CHECK (is_allowed(VALUE));"
        " CREATE TABLE lists (list allowed[], isolation text)"
    )
    insert = "INSERT INTO lists VALUES ('{1}', current_setting('transaction_isolation'))"

    for command in (insert, f"SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; {insert}"):
        a.sql("CALL zk_run(%s, '1 day', %s)", command, command)

    assert a.sql("SELECT isolation FROM lists") == [("read committed",), ("serializable",)]


def test_a_later_error_in_a_pipeline_does_not_fail_a_finished_run(a):
    def run_and_fail():
        with psycopg.connect(a.conninfo(), autocommit=True) as client, client.pipeline():
            client.execute("CALL zk_run('job', '1 day', 'DO $$BEGIN COMMIT; END$$')")
            client.execute("SELECT 1 / 0")

    with pytest.raises(psycopg.errors.DivisionByZero):
        run_and_fail()

    assert a.sql("SELECT state FROM zk_job_history") == [("done",)]
