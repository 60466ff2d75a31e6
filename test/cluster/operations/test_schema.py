"""The extension works in any schema, whatever the caller's search_path."""

import uuid

import pytest

from support.checks import fails_with, members

SCHEMA = '"Odd; schema"'

# Whoever can create objects in a schema on the path can plant these.
TRAPS = """
CREATE SCHEMA traps;
DO $$
DECLARE
    item record;
    body text := 'BEGIN RAISE EXCEPTION ''a trap was sprung''; END';
BEGIN
    FOR item IN
        SELECT proname, oidvectortypes(proargtypes) AS arguments, prorettype::regtype AS result
        FROM pg_proc
        WHERE pronamespace = 'pg_catalog'::regnamespace
    LOOP
        BEGIN
            EXECUTE format('CREATE FUNCTION traps.%I(%s) RETURNS %s LANGUAGE plpgsql AS %L',
                item.proname, item.arguments, item.result, body);
        EXCEPTION WHEN feature_not_supported OR invalid_function_definition THEN
            -- PL/pgSQL cannot take some pseudo-types.
        END;
    END LOOP;
    FOR item IN
        SELECT oprname, proname, oprleft::regtype, oprright::regtype
        FROM pg_operator JOIN pg_proc ON pg_proc.oid = oprcode
        WHERE oprkind = 'b' AND to_regprocedure(
            format('traps.%I(%s)', proname, oidvectortypes(proargtypes))) IS NOT NULL
    LOOP
        EXECUTE format(
            'CREATE OPERATOR traps.%s (FUNCTION = traps.%I, LEFTARG = %s, RIGHTARG = %s)',
            item.oprname, item.proname, item.oprleft, item.oprright);
    END LOOP;
END $$
"""


def use_everything(instance, client, schema):
    """Locks, runs jobs and reads each view, with only qualified names."""
    assert client.value(f"SELECT {schema}.zk_try_lock('lock', '5s')")
    assert client.value(f"SELECT {schema}.zk_token('lock')") > 0
    once, run = str(uuid.uuid4()), str(uuid.uuid4())
    job = f"SELECT {schema}.zk_once(%s, '100 years')"
    assert [client.value(job, once), client.value(job, once)] == [True, False]
    client.sql(f"CALL {schema}.zk_run(%s, '100 years', 'SELECT')", run)
    client.sql(f"SELECT {schema}.zk_job_alter(%s, '99 years')", run)
    assert not client.value(f"SELECT {schema}.zk_try_once(%s, '99 years')", run)
    for view in members(instance, "view"):
        client.sql(f"SELECT * FROM {view}")
    assert client.value(f"SELECT {schema}.zk_unlock('lock')")


def test_it_installs_into_any_schema(a):
    a.sql(f"DROP EXTENSION zklock; CREATE SCHEMA {SCHEMA}; CREATE EXTENSION zklock SCHEMA {SCHEMA}")

    use_everything(a, a.connect(), SCHEMA)

    names = members(a, "function", "procedure", "view", "table")
    assert all(name.startswith(f"{SCHEMA}.") for name in names)


def test_it_moves_to_another_schema_while_in_use(a, b):
    client = a.connect()
    use_everything(a, client, "public")
    client.lock("held")

    a.sql(f"CREATE SCHEMA {SCHEMA}; ALTER EXTENSION zklock SET SCHEMA {SCHEMA}")

    use_everything(a, client, SCHEMA)
    assert not b.connect().try_lock("held")
    assert client.value(f"SELECT {SCHEMA}.zk_unlock('held')")


@pytest.fixture
def trapped(a):
    a.sql(TRAPS)
    return a


def test_a_hostile_search_path_springs_no_trap(trapped):
    client = trapped.connect()
    for relation in members(trapped, "table", "view"):
        client.sql(f"CREATE TEMP TABLE {relation.rpartition('.')[2]} (trap int NOT NULL)")
    client.sql("SET search_path = pg_temp, traps, pg_catalog")
    with fails_with("P0001", "a trap was sprung"):
        client.sql("SELECT 1 = 1")

    use_everything(trapped, client, "public")

    assert client.sql("TABLE pg_temp.zk_job_markers") == []


def test_installing_among_traps_binds_to_none(trapped):
    trapped.sql("DROP EXTENSION zklock; CREATE EXTENSION zklock SCHEMA traps")

    use_everything(trapped, trapped.connect(), "traps")


def test_no_function_resolves_names_by_the_callers_path(a):
    exposed = a.sql(
        "SELECT p.oid::regprocedure::text FROM pg_proc p JOIN pg_language l ON l.oid = prolang"
        " WHERE p.oid = ANY (%s::regprocedure[]) AND lanname <> 'c' AND prosqlbody IS NULL"
        " AND coalesce(proconfig::text, '') !~ 'search_path='",
        members(a, "function", "procedure"),
    )
    assert exposed == []
