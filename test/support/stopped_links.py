"""An upstream that adds rows to the table t under the lock k, and replicas that count them."""

from harness import Cluster, Ensemble, Instance, Pending, Proxy, wait_until
from harness.replication import follow, subscribe

KINDS = ["subscriber", "standby"]

TABLE = "CREATE TABLE t (i int)"
WRITE = "SELECT zk_xact_lock('k'); INSERT INTO t VALUES (1)"
COUNT = "SELECT count(*) FROM t"
# The count is taken at the grant, so it shows a grant that came early however late it is fetched.
READ = f"SELECT zk_xact_lock_shared('k'); {COUNT}"


def add_replica(
    cluster: Cluster, zookeeper: Ensemble, upstream: Instance, kind: str, name: str
) -> tuple[Instance, Proxy]:
    """Start a "subscriber", a "standby" or a "standby with a slot"."""
    if kind == "subscriber":
        replica = cluster.instance(name, zookeeper)
        replica.sql(TABLE)
        return replica, subscribe(cluster, replica, upstream, ["t"])
    # Recovery never cancels a backend, so only zklock can end a conflict.
    settings: dict[str, object] = {**cluster.settings, "max_standby_streaming_delay": -1}
    if kind == "standby with a slot":
        upstream.sql("SELECT pg_create_physical_replication_slot(%s, true)", name)
        settings["primary_slot_name"] = name
    return follow(cluster, name, upstream, settings)


def start_held_up(replica: Instance) -> Pending:
    """Send READ, and return once it has left the queue to wait for replication."""
    client = replica.connect()
    pending = client.start(READ)
    await_held_up(replica, client.pid, pending)
    return pending


def await_held_up(replica: Instance, pid: int, pending: Pending) -> None:
    waits = "SELECT 1 FROM zk_local_locks WHERE pid = %s AND blocked_by[1] ^@ 'replication from'"
    wait_until(lambda: pending.done() or replica.sql(waits, pid), what="a wait for replication")
    assert not pending.done(), f"it did not wait, and returned {pending.rows()}"
