"""The reference is in step with the catalog and the source, and the README's SQL runs."""

import re
from pathlib import Path

from harness.process import run
from harness.stage import CHECKOUT
from support.manual import examples

REFERENCE = (CHECKOUT / "docs/reference.md").read_text()
OURS = """(
    SELECT objid FROM pg_depend
    WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'zklock'))"""


def rows(heading):
    """Return the cells of the tables below the heading that has these words."""
    sections = re.split(r"(?m)^#+ ", REFERENCE)
    (section,) = (part for part in sections if heading in part.partition("\n")[0])
    return [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| `")]


def test_the_reference_has_every_function_with_its_arguments(a):
    documented = {
        (name, tuple(re.findall(r"\w+", arguments if is_full else arguments.partition("[")[0])))
        for name, arguments in re.findall(r"`(zk_\w+)\((.*?)\)`", REFERENCE)
        for is_full in (True, False)
    }
    functions = a.sql(
        "SELECT proname, coalesce(proargnames[:pronargs], '{}'), pronargs - pronargdefaults"
        f" FROM pg_proc WHERE oid IN {OURS} AND to_regclass(proname) IS NULL"
    )
    assert documented == {
        (name, tuple(arguments[:count]))
        for name, arguments, required in functions
        for count in (required, len(arguments))
    }


def test_the_reference_has_every_column_of_every_view(a):
    views = a.sql(
        "SELECT relname, array_agg(attname::text) FROM pg_class c"
        f" JOIN pg_attribute ON attrelid = c.oid WHERE relkind = 'v' AND c.oid IN {OURS} GROUP BY 1"
    )
    headings = " ".join(re.findall(r"(?m)^### .*", REFERENCE))
    assert set(re.findall(r"zk_\w+", headings)) == {view for view, _ in views}
    for view, columns in views:
        documented = [name for row in rows(f"`{view}`") for name in re.findall(r"\w+", row[0])]
        assert sorted(documented) == sorted(columns), view


def test_the_reference_has_every_setting_with_its_default(cluster):
    plain = cluster.instance("plain", None, dict.fromkeys(cluster.settings))
    contexts = {"sighup": "reload", "postmaster": "restart", "user": "anybody"}
    actual = {
        name: (default, contexts.get(context, context))
        for name, default, context in plain.sql(
            "SELECT name, current_setting(name), context FROM pg_settings WHERE name ~ '^zklock'"
        )
    }
    # pg_settings leaves it out, to keep the password secret.
    actual["zklock.auth"] = (plain.value("SHOW zklock.auth"), "restart")
    cells = [[cell.strip(" `") for cell in row] for row in rows("Settings")]
    assert {name: (default, context) for name, default, context, _ in cells} == actual


def test_the_reference_has_every_sqlstate_that_the_source_raises(a):
    source = "".join(path.read_text() for path in (CHECKOUT / "src").rglob("*.[ch]"))
    headers = Path(run([a.bindir / "pg_config", "--includedir-server"], Path("/")).strip())
    definitions = source + (headers / "utils/errcodes.h").read_text()
    codes = {
        name: re.sub(r"\W", "", letters)
        for name, letters in re.findall(r"(ERRCODE_\w+) MAKE_SQLSTATE\((.*)\)", definitions)
    }
    raised = {codes[name] for name in re.findall(r"errcode(?:\(| = )(ERRCODE_\w+)", source)}
    assert set(re.findall(r"^\| ([0-9A-Z]{5}) \|", REFERENCE, re.M)) == raised


def test_the_readmes_sql_runs(cluster, zookeeper):
    a = cluster.instance("a", zookeeper)
    client = a.connect()
    client.sql("DROP EXTENSION zklock")
    block = examples("../README", "Install")[-1] + examples("../README", "A first lock")[0]
    statements = [part for part in re.sub("--.*", "", block).split(";") if part.strip()]

    answers = [row[0] for statement in statements for row in client.sql(statement)]

    assert answers == ["", True, True, "migration"]
    assert client.notices == []


def test_the_readmes_schedule_is_the_one_that_pg_cron_is_tested_with():
    (line,) = examples("jobs", "Scheduled jobs")
    assert line in examples("../README", "zklock")[0]


def test_links_between_the_pages_lead_somewhere():
    pages = [CHECKOUT / "README.md", CHECKOUT / "src/README.md", *(CHECKOUT / "docs").glob("*.md")]
    links = [
        page.parent / target
        for page in pages
        for target in re.findall(r"\]\(([^)#]+)", page.read_text())
    ]
    assert [link for link in links if not link.exists()] == []
    assert set((CHECKOUT / "docs").glob("*.md")) <= set(links)
