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


def _await_streaming(upstream: Instance, application: str) -> None:
    streams = (
        "SELECT count(*) FROM pg_stat_replication"
        " WHERE application_name = %s AND state = 'streaming'"
    )
    wait_until(lambda: bool(upstream.value(streams, application)), what=f"{application} to stream")
