"""However an advisory lock function is called, it holds across instances or raises an error.

The routes take a session lock, which outlives errors and rollbacks, so a stray one is seen.
"""

import socket
import struct

import psycopg
import pytest

from harness import SqlError
from harness.wait import PATIENCE
from support.checks import fails

LOCK = "pg_try_advisory_lock(42)"
CLUSTER, LOCAL, REFUSED = "cluster-wide", "local", "refused"

TABLE = "CREATE TABLE t (id int PRIMARY KEY, got bool); INSERT INTO t VALUES (1);"
DEFAULT = f"{TABLE} ALTER TABLE t ALTER got SET DEFAULT {LOCK};"
VIEW = f"CREATE VIEW v AS SELECT {LOCK};"
POLICY = f"{TABLE} ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE ROLE app; GRANT ALL ON t TO app;"
OPERATOR = (
    "CREATE OPERATOR <@> (FUNCTION = pg_try_advisory_lock, RIGHTARG = bigint);"
    "CREATE OPERATOR <@@> (FUNCTION = pg_try_advisory_lock, LEFTARG = int, RIGHTARG = int);"
)
ALIAS = "CREATE FUNCTION f(bigint) RETURNS bool LANGUAGE internal AS 'pg_try_advisory_lock_int8'"
AGGREGATE = (
    "CREATE AGGREGATE g(int8) (SFUNC = int8pl, STYPE = int8, FINALFUNC = pg_try_advisory_lock)"
)
COPY = "COPY t (id) FROM PROGRAM 'echo 2'"


def sql(body, returns="bool", name="f()"):
    return f"CREATE FUNCTION {name} RETURNS {returns} LANGUAGE sql {body};"


def plpgsql(body, returns="bool", options=""):
    code = f"DECLARE x bool; BEGIN {body}; END"
    return f"CREATE FUNCTION f() RETURNS {returns} LANGUAGE plpgsql {options} AS $${code}$$;"


def trigger(body, when=""):
    return (
        f"{TABLE} {plpgsql(body, 'trigger')}"
        f"CREATE TRIGGER g BEFORE UPDATE ON t FOR EACH ROW {when} EXECUTE FUNCTION f()"
    )


WRAPPER = plpgsql(f"RETURN {LOCK}")

# Each route is a set-up, which takes no lock, and a statement.
QUERIES = {
    "plain": ("", f"SELECT {LOCK}"),
    "waiting": ("", "SELECT pg_advisory_lock(42)"),
    "qualified": ("", f"SELECT pg_catalog.{LOCK}"),
    "empty search_path": ("SET search_path = ''", f"SELECT {LOCK}"),
    "FROM": ("", f"SELECT * FROM {LOCK}"),
    "ROWS FROM": ("", f"SELECT * FROM ROWS FROM (generate_series(1, 2), {LOCK})"),
    "WHERE": (TABLE, f"SELECT FROM t WHERE {LOCK}"),
    "JOIN": (TABLE, f"SELECT FROM t LEFT JOIN t u ON {LOCK} WHERE u.id IS NULL OR t.id = 1"),
    "GROUP BY": (TABLE, f"SELECT {LOCK} FROM t GROUP BY {LOCK}"),
    "HAVING": (TABLE, f"SELECT count(*) FROM t HAVING {LOCK}"),
    "ORDER BY": (TABLE, f"SELECT id FROM t ORDER BY {LOCK}"),
    "LIMIT": (TABLE, f"SELECT FROM t LIMIT {LOCK}::int"),
    "FILTER": (TABLE, f"SELECT count(*) FILTER (WHERE {LOCK}) FROM t"),
    "aggregate's argument": (TABLE, f"SELECT bool_and({LOCK}) FROM t"),
    "window frame": (TABLE, f"SELECT sum(id) OVER (ROWS {LOCK}::int PRECEDING) FROM t"),
    "VALUES": ("", f"VALUES (true), ({LOCK})"),
    "UNION": ("", f"SELECT true UNION SELECT {LOCK}"),
    "subquery in FROM": ("", f"SELECT * FROM (SELECT {LOCK}) s"),
    "scalar subquery": ("", f"SELECT (SELECT {LOCK})"),
    "EXISTS": (TABLE, f"SELECT EXISTS (SELECT FROM t WHERE {LOCK})"),
    "CTE": ("", f"WITH w AS (SELECT {LOCK}) SELECT * FROM w"),
    "data-modifying CTE": (TABLE, f"WITH w AS (UPDATE t SET got = {LOCK}) SELECT"),
    "view": (VIEW, "SELECT * FROM v"),
    "materialized view": (
        f"CREATE MATERIALIZED VIEW m AS SELECT {LOCK} WITH NO DATA",
        "REFRESH MATERIALIZED VIEW m",
    ),
    "view's CHECK OPTION": (
        f"{TABLE} CREATE VIEW v AS SELECT * FROM t WHERE {LOCK} WITH CHECK OPTION",
        "INSERT INTO v VALUES (2)",
    ),
    "rule": (
        f"{TABLE} CREATE RULE r AS ON INSERT TO t DO ALSO SELECT {LOCK}",
        "INSERT INTO t VALUES (2)",
    ),
    "policy's USING": (
        f"{POLICY} CREATE POLICY p ON t USING ({LOCK}); SET ROLE app",
        "SELECT FROM t",
    ),
    "policy's WITH CHECK": (
        f"{POLICY} CREATE POLICY p ON t WITH CHECK ({LOCK}); SET ROLE app",
        "INSERT INTO t VALUES (2)",
    ),
    "default in INSERT": (DEFAULT, "INSERT INTO t VALUES (2)"),
    "default in several rows": (DEFAULT, "INSERT INTO t VALUES (2, true), (3, DEFAULT)"),
    "default in UPDATE": (DEFAULT, "UPDATE t SET got = DEFAULT"),
    "ON CONFLICT": (TABLE, f"INSERT INTO t VALUES (1) ON CONFLICT (id) DO UPDATE SET got = {LOCK}"),
    "RETURNING": (TABLE, f"DELETE FROM t RETURNING {LOCK}"),
    "cursor": (f"DECLARE c CURSOR FOR SELECT {LOCK}", "FETCH c"),
    "CREATE TABLE AS": ("", f"CREATE TABLE t AS SELECT {LOCK}"),
    "COPY of a query": ("", f"COPY (SELECT {LOCK}) TO '/dev/null'"),
    "EXPLAIN ANALYZE": ("", f"EXPLAIN ANALYZE SELECT {LOCK}"),
    "cast": (
        "CREATE CAST (bigint AS bool) WITH FUNCTION pg_try_advisory_lock(bigint)",
        "SELECT 42::bigint::bool",
    ),
}

MERGE = "MERGE INTO t USING (SELECT 1 AS id) s ON t.id = s.id"
MERGES = {
    "MERGE's condition": (TABLE, f"{MERGE} WHEN MATCHED AND {LOCK} THEN DELETE"),
    "MERGE's action": (TABLE, f"{MERGE} WHEN MATCHED THEN UPDATE SET got = {LOCK}"),
}

FUNCTIONS = {
    "SQL function": (sql(f"AS 'SELECT {LOCK}'"), "SELECT f()"),
    "SQL function in capitals": (sql(f"AS 'SELECT {LOCK.upper()}'"), "SELECT f()"),
    # Only a STABLE function that returns a set is inlined.
    "set-returning SQL function": (
        sql(f"STABLE AS 'SELECT {LOCK}'", "SETOF bool"),
        "SELECT * FROM f()",
    ),
    "nested SQL functions": (
        sql(f"AS 'SELECT {LOCK}'") + sql("AS 'SELECT f()'", name="g()"),
        "SELECT g()",
    ),
    "BEGIN ATOMIC": (sql(f"BEGIN ATOMIC SELECT {LOCK}; END"), "SELECT f()"),
    "RETURN": (sql(f"RETURN {LOCK}"), "SELECT f()"),
    "SQL procedure": (f"CREATE PROCEDURE p() LANGUAGE sql AS 'SELECT {LOCK}'", "CALL p()"),
    "PERFORM": (plpgsql(f"PERFORM {LOCK}; RETURN true"), "SELECT f()"),
    "simple expression": (plpgsql(f"x := {LOCK}; RETURN x"), "SELECT f()"),
    "PL/pgSQL's EXECUTE": (plpgsql(f"EXECUTE 'SELECT {LOCK}' INTO x; RETURN x"), "SELECT f()"),
    "DO": ("", f"DO $$BEGIN IF {LOCK} THEN END IF; END$$"),
    "trigger": (trigger(f"NEW.got := {LOCK}; RETURN NEW"), "UPDATE t SET id = 2"),
    # These follow the hint of a refusal.
    "wrapper in CHECK": (
        f"{WRAPPER} CREATE TABLE t (id int CHECK (f()))",
        "INSERT INTO t VALUES (1)",
    ),
    "wrapper in COPY": (f"{WRAPPER} CREATE TABLE t (id int, got bool DEFAULT f())", COPY),
    "wrapper in CALL": (
        f"{WRAPPER} CREATE PROCEDURE p(bool) LANGUAGE sql AS 'SELECT'",
        "CALL p(f())",
    ),
}

UNPLANNED = {
    "default in COPY": (DEFAULT, COPY),
    "COPY's WHERE": (TABLE, f"{COPY} WHERE {LOCK}"),
    "default in ADD COLUMN": (TABLE, f"ALTER TABLE t ADD more bool DEFAULT {LOCK}"),
    "ALTER COLUMN's USING": (TABLE, f"ALTER TABLE t ALTER got TYPE bool USING {LOCK}"),
    "CHECK": (f"CREATE TABLE t (id int CHECK ({LOCK}))", "INSERT INTO t VALUES (1)"),
    "domain": (f"CREATE DOMAIN d AS int CHECK ({LOCK})", "SELECT 1::d"),
    "domain's input": (f"CREATE DOMAIN d AS int CHECK ({LOCK})", "SELECT '{1}'::d[]"),
    "trigger's WHEN": (trigger("RETURN NEW", f"WHEN ({LOCK})"), "UPDATE t SET id = 2"),
    "default argument": (sql("RETURN x", name=f"f(x bool DEFAULT {LOCK})"), "SELECT f()"),
    "view in an inlined function": (
        VIEW + sql("STABLE AS 'SELECT * FROM v'", "SETOF bool"),
        "SELECT * FROM f()",
    ),
    "CALL's argument": ("CREATE PROCEDURE p(bool) LANGUAGE sql AS 'SELECT'", f"CALL p({LOCK})"),
    "EXECUTE's argument": ("PREPARE echo(bool) AS SELECT $1", f"EXECUTE echo({LOCK})"),
    "prefix operator": (OPERATOR, "SELECT <@> 42"),
    "operator": (OPERATOR, "SELECT 4 <@@> 2"),
    "operator with ANY": (OPERATOR, "SELECT 4 <@@> ANY (ARRAY[1, 2])"),
    "aggregate": (AGGREGATE, "SELECT g(42)"),
    "window aggregate": (AGGREGATE, "SELECT g(42) OVER ()"),
    "LANGUAGE internal alias": (ALIAS, "SELECT f(42)"),
    "alias with SECURITY DEFINER": (f"{ALIAS} SECURITY DEFINER", "SELECT f(42)"),
    "operator that the planner calls": (
        "CREATE OPERATOR <@@> (FUNCTION = pg_try_advisory_lock, LEFTARG = int, RIGHTARG = int,"
        " RESTRICT = eqsel); CREATE TABLE t AS SELECT 1 i FROM generate_series(1, 9); ANALYZE t",
        "SELECT FROM t WHERE i <@@> 2",
    ),
}


def is_held(instance):
    return instance.value("SELECT count(*) > 0 FROM pg_locks WHERE locktype = 'advisory'")


def reach(a, b):
    """Tell where key 42, taken on `a`, holds."""
    keeps_out = not b.value("SELECT pg_try_advisory_xact_lock(42)")
    if is_held(a):
        return CLUSTER if keeps_out else LOCAL
    return "held in ZooKeeper only" if keeps_out else None


def follow(a, b, client, statement):
    """Run a statement, tell what became of its lock, and release that."""
    assert reach(a, b) is None, f"held before {statement}"
    error = None
    try:
        client.sql(statement)
    except SqlError as caught:
        error = caught
    client.sql("ROLLBACK")
    outcome = reach(a, b)
    client.sql("SELECT pg_advisory_unlock_all()")
    if error is None:
        return outcome
    is_clear = error.sqlstate == "0A000" and "cluster-wide" in error.message and error.hint
    return REFUSED if is_clear and outcome is None else f"{outcome} after {error}"


def strays(a, b, routes, expected):
    """Return the routes that end otherwise than expected, and how."""
    client = a.connect()
    outcomes = {}
    for name, (setup, statement) in routes.items():
        client.sql(f"BEGIN; {setup}")
        outcomes[name] = follow(a, b, client, statement)
    return {name: outcome for name, outcome in outcomes.items() if outcome != expected}


@pytest.mark.core
def test_a_call_in_a_query_or_a_function_reaches_the_cluster(a, b):
    has_merge = int(a.value("SHOW server_version_num")) >= 150000

    assert strays(a, b, QUERIES | FUNCTIONS | (MERGES if has_merge else {}), CLUSTER) == {}


@pytest.mark.core
def test_a_call_that_the_planner_does_not_see_is_refused(a, b):
    assert strays(a, b, UNPLANNED, REFUSED) == {}


@pytest.mark.core
def test_plans_cached_with_local_reach_the_cluster_after_a_change(a, b):
    a.sql("ALTER DATABASE postgres RESET zklock.advisory_locks")
    a.sql(f"""
        {WRAPPER} {sql(f"RETURN {LOCK}", name="inlined()")}
        CREATE PROCEDURE perform() LANGUAGE plpgsql AS 'BEGIN PERFORM {LOCK}; END';
        CREATE PROCEDURE in_cluster(statement text) SET zklock.advisory_locks = 'cluster'
            LANGUAGE plpgsql AS 'BEGIN EXECUTE statement; END'""")
    statements = ["EXECUTE plain", "EXECUTE inlined", "SELECT f()", "CALL perform()"]
    changes = {
        "SET": "SET zklock.advisory_locks = 'cluster'; {}",
        "SET LOCAL": "SET LOCAL zklock.advisory_locks = 'cluster'; {}",
        "SET clause": "CALL in_cluster('{}')",
    }

    def with_cached_plan(statement):
        client = a.connect()
        client.sql(f"PREPARE plain AS SELECT {LOCK}; PREPARE inlined AS SELECT inlined()")
        assert follow(a, b, client, statement) == LOCAL, statement
        return client

    for statement in statements:
        for name, change in changes.items():
            # PL/pgSQL keeps an expression's state until the transaction ends.
            client = with_cached_plan(statement)
            client.sql(f"BEGIN; {statement}; SELECT pg_advisory_unlock_all()")
            assert follow(a, b, client, change.format(statement)) == CLUSTER, (name, statement)

    clients = {statement: with_cached_plan(statement) for statement in statements}
    with psycopg.connect(a.conninfo(), autocommit=True) as driver:
        driver.execute(f"SELECT {LOCK}", prepare=True)
        assert reach(a, b) == LOCAL
        driver.execute("SELECT pg_advisory_unlock_all()")

        a.reload({"zklock.advisory_locks": "cluster"})

        for statement, client in clients.items():
            assert follow(a, b, client, statement) == CLUSTER, ("reload", statement)
        driver.execute(f"SELECT {LOCK}", prepare=True)
        assert reach(a, b) == CLUSTER


@pytest.mark.core
def test_a_parallel_plan_locks_in_the_leader_and_never_in_a_worker(a, b):
    client = a.connect()
    client.sql(f"""
        {TABLE} {plpgsql(f"RETURN {LOCK}", options="PARALLEL SAFE")}
        SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
        SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off""")
    in_leader, in_worker = f"SELECT {LOCK} FROM t", "SELECT FROM t WHERE f()"

    assert "Gather" in str(client.sql(f"EXPLAIN {in_leader}"))
    assert follow(a, b, client, in_leader) == CLUSTER
    assert follow(a, b, client, in_worker) == REFUSED
    assert "PARALLEL RESTRICTED" in fails(client, in_worker).hint


def call_by_fast_path(connection, function, key):
    """Send the message that PQfn does, and return all that the server answers."""
    body = struct.pack("!Ihhhiqh", function, 1, 1, 1, 8, key, 1)
    ready = b"Z\0\0\0\5I"
    answer = b""
    with socket.fromfd(connection.pgconn.socket, socket.AF_INET, socket.SOCK_STREAM) as wire:
        wire.settimeout(PATIENCE)
        wire.sendall(b"F" + struct.pack("!i", 4 + len(body)) + body)
        while not answer.endswith(ready):
            part = wire.recv(4096)
            assert part, answer
            answer += part
    return answer


@pytest.mark.core
def test_the_fast_path_protocol_is_refused(a):
    function = a.value("SELECT 'pg_advisory_lock(bigint)'::regprocedure::oid")
    with psycopg.connect(a.conninfo(), autocommit=True) as driver:
        answer = call_by_fast_path(driver, function, 42)

        assert b"\0C0A000\0" in answer
        assert b"\0HCall pg_advisory functions in a SELECT" in answer
        assert not is_held(a)


def test_a_revoke_on_the_original_is_honoured(a):
    client = a.connect()
    client.sql(f"CREATE ROLE app; SET ROLE app; PREPARE take AS SELECT {LOCK}")
    assert client.value("EXECUTE take")
    client.sql("SELECT pg_advisory_unlock_all()")

    a.sql("REVOKE EXECUTE ON FUNCTION pg_try_advisory_lock(bigint) FROM PUBLIC")

    direct = "SELECT zk_advisory_bool('pg_try_advisory_lock(bigint)', 42)"
    for statement in (f"SELECT {LOCK}", "EXECUTE take", direct):
        error = fails(client, statement)
        assert error.message == "permission denied for function pg_try_advisory_lock", statement
    assert not is_held(a)
    assert client.value("SELECT pg_try_advisory_lock(4, 2)")


def test_a_stand_in_accepts_only_an_original_of_its_own_signature(a):
    client = a.connect()

    for call in (
        "zk_advisory_void(0)",
        "zk_advisory_void('now()')",
        "zk_advisory_void('pg_advisory_lock(bigint)')",
        "zk_advisory_void('pg_advisory_lock(bigint)', 4, 2)",
        "zk_advisory_void('pg_advisory_unlock_all()', 42)",
        "zk_advisory_void('pg_try_advisory_lock(bigint)', 42)",
        "zk_advisory_bool('pg_advisory_lock(bigint)', 42)",
        "zk_advisory_bool('pg_try_advisory_lock(int, int)', 42)",
        "zk_advisory_bool(f, 42) FROM unnest("
        "'{pg_advisory_unlock(bigint), pg_advisory_lock(bigint)}'::regprocedure[]) f",
    ):
        error = fails(client, f"SELECT {call}")
        assert (error.sqlstate, bool(error.hint)) == ("22023", True), call
    assert not is_held(a)


# With the setting in postgresql.conf, zklock installs its hooks in the order of the libraries.
# With the setting on the database, it installs them last.
@pytest.mark.parametrize("libraries", ["zklock,pg_stat_statements", "pg_stat_statements,zklock"])
def test_pg_stat_statements_still_counts_the_statement(cluster, zookeeper, b, libraries):
    settings = {"shared_preload_libraries": libraries, "pg_stat_statements.track_planning": "on"}
    a = cluster.instance("a", zookeeper, {**settings, "zklock.advisory_locks": "cluster"})
    a.sql("CREATE EXTENSION pg_stat_statements")
    counts = "SELECT plans, calls FROM pg_stat_statements WHERE query = %s"

    def check():
        a.sql("SELECT pg_stat_statements_reset()")
        assert follow(a, b, a.connect(), f"SELECT {LOCK}") == CLUSTER
        assert a.sql(counts, "SELECT pg_try_advisory_lock($1)") == [(1, 1)]

    check()
    a.sql("ALTER DATABASE postgres SET zklock.advisory_locks = 'cluster'")
    a.restart({"zklock.advisory_locks": None})
    check()
