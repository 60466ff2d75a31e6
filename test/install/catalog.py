"""Lists all that a database's catalog says of the extension, with no OID that could differ."""

from harness import Client

_MEMBERS = """
WITH extension AS (SELECT * FROM pg_extension WHERE extname = 'zklock'),
members AS (
    SELECT classid, objid FROM pg_depend
    WHERE refclassid = 'pg_extension'::regclass AND refobjid = (SELECT oid FROM extension)
    UNION SELECT 'pg_extension'::regclass, oid FROM extension),
relations AS (SELECT objid AS id FROM members WHERE classid = 'pg_class'::regclass),
objects AS (
    TABLE members
    UNION SELECT 'pg_rewrite'::regclass, oid FROM pg_rewrite JOIN relations ON ev_class = id)
"""

# These columns of pg_class say where a table's rows are, and how many.
_STORAGE = "relfilenode,reltoastrelid,relfrozenxid,relpages,reltuples,relallvisible"

# Whole rows are compared, so that no attribute is overlooked.
_FACTS = {
    "extension": "SELECT to_jsonb(e) - 'oid' - 'extconfig', extconfig::regclass[] FROM extension e",
    "member": "SELECT pg_describe_object(classid, objid, 0) FROM members",
    "function": "SELECT p.oid::regprocedure, to_jsonb(p) - 'oid', pg_get_functiondef(p.oid)"
    " FROM pg_proc p JOIN members ON (classid, objid) = (p.tableoid, p.oid)",
    "relation": f"SELECT to_jsonb(c) - '{{oid,reltype,{_STORAGE}}}'::text[],"
    " pg_get_viewdef(id) FROM pg_class c JOIN relations ON c.oid = id",
    "column": "SELECT id::regclass, to_jsonb(a) - 'attrelid'"
    " FROM pg_attribute a JOIN relations ON attrelid = id",
    "comment": "SELECT pg_describe_object(classid, objid, objsubid), description"
    " FROM pg_description JOIN members ON (classid, objid) = (classoid, objoid)",
    "initial privileges": "SELECT pg_describe_object(classid, objid, objsubid), privtype, initprivs"
    " FROM pg_init_privs JOIN members ON (classid, objid) = (classoid, objoid)",
    "dependency": "SELECT pg_describe_object(classid, objid, objsubid), deptype,"
    " pg_describe_object(refclassid, refobjid, refobjsubid)"
    " FROM pg_depend JOIN objects USING (classid, objid)",
}


def facts(client: Client) -> set[str]:
    found = set()
    for kind, query in _FACTS.items():
        rows = client.sql(f"{_MEMBERS} SELECT fact::text FROM ({query}) fact")
        assert rows, f"the catalog has no {kind}"
        found |= {f"{kind} {text}" for (text,) in rows}
    return found
