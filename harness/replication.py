"""Sets up replication between instances, over links that can lag or stop."""

from collections.abc import Sequence

from .cluster import Cluster
from .postgres import Instance, Settings
from .proxy import Proxy
from .wait import wait_until

# For each instance that publishes or subscribes.
LOGICAL: Settings = {
    "wal_level": "logical",
    "max_worker_processes": 16,
    "wal_retrieve_retry_interval": "100ms",
}

# In place of LOGICAL, for pglogical, which is installed for the default server only.
PGLOGICAL: Settings = {**LOGICAL, "shared_preload_libraries": "zklock,pglogical"}


def through(instance: Instance, link: Proxy) -> str:
    """Return a connection string that reaches the instance by the link."""
    return instance.conninfo().replace(f"port={instance.port}", f"port={link.port}")


def subscribe(
    cluster: Cluster,
    subscriber: Instance,
    publisher: Instance,
    tables: Sequence[str],
    options: str = "",
) -> Proxy:
    """Replicate later changes to the tables, by the subscription <publisher>_to_<subscriber>."""
    name = f"{publisher.name}_to_{subscriber.name}"
    link = cluster.proxy(publisher)
    publisher.sql(f"CREATE PUBLICATION {name} FOR TABLE {', '.join(tables)}")
    subscriber.sql(
        f"CREATE SUBSCRIPTION {name} CONNECTION %s PUBLICATION {name}"
        f" WITH ({', '.join(filter(None, ['copy_data = false', options]))})",
        through(publisher, link),
    )
    _await_streaming(publisher, name)
    return link


def subscribe_pglogical(
    cluster: Cluster, subscriber: Instance, publisher: Instance, tables: Sequence[str]
) -> Proxy:
    """Like subscribe(), for the publisher's own changes only. Each table needs a primary key."""
    name = f"{publisher.name}_to_{subscriber.name}"
    link = cluster.proxy(publisher)
    for instance in subscriber, publisher:
        _make_pglogical_node(instance)
    publisher.sql("SELECT pglogical.create_replication_set(%s)", name)
    for table in tables:
        publisher.sql("SELECT pglogical.replication_set_add_table(%s, %s)", name, table)
    subscriber.sql(
        "SELECT pglogical.create_subscription(%s, %s, ARRAY[%s],"
        " synchronize_data := false, forward_origins := '{}')",
        name,
        through(publisher, link),
        name,
    )
    _await_streaming(publisher, name)
    return link


def follow(
    cluster: Cluster, name: str, primary: Instance, settings: Settings | None = None
) -> tuple[Instance, Proxy]:
    """Start a hot standby that streams by a link of its own."""
    link = cluster.proxy(primary)
    standby = cluster.standby(name, primary, settings)
    conninfo = f"{through(primary, link)} application_name={name}_linked"
    standby.sql("ALTER SYSTEM SET primary_conninfo = %s", conninfo)
    standby.sql("SELECT pg_reload_conf()")
    _await_streaming(primary, f"{name}_linked")
    return standby, link


def _make_pglogical_node(instance: Instance) -> None:
    if instance.sql("SELECT FROM pg_extension WHERE extname = 'pglogical'"):
        return
    # Only recent minor releases have this setting.
    if allowed := instance.value("SELECT current_setting('output_plugin_libraries', true)"):
        instance.reload({"output_plugin_libraries": f"{allowed}, pglogical_output"})
    instance.sql("CREATE EXTENSION pglogical")
    instance.sql("SELECT pglogical.create_node(%s, %s)", instance.name, instance.conninfo())


def _await_streaming(upstream: Instance, application: str) -> None:
    streams = (
        "SELECT count(*) FROM pg_stat_replication"
        " WHERE application_name = %s AND state = 'streaming'"
    )
    wait_until(lambda: bool(upstream.value(streams, application)), what=f"{application} to stream")
