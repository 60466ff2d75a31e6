"""Measures, with default settings, how long an outage may last before holders are terminated."""

import itertools
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from harness import Cluster, Ensemble, Instance, Proxy, SqlError

_LENGTHS_S = (12, 13, 14, 16, 18)
_HARMS = {"refused": Proxy.refuse, "silent": Proxy.cut}
# Their outages begin at even steps through one heartbeat.
_INSTANCES = 6
_HEARTBEAT_S = 1.5
# A new connection's lease is longer than the one that it settles at.
_SETTLING_S = 12
# Longer than any lease that was left when the outage ended.
_AFTERMATH_S = 6


def _survives(
    harm: Callable[[Proxy], None], length_s: int, place: int, site: tuple[Instance, Proxy]
) -> bool:
    instance, proxy = site
    holder = instance.connect()
    holder.lock(instance.name)
    time.sleep(_SETTLING_S + _HEARTBEAT_S * place / _INSTANCES)
    harm(proxy)
    time.sleep(length_s)
    proxy.drop_connections()
    proxy.heal()
    time.sleep(_AFTERMATH_S)
    try:
        return holder.unlock(instance.name)
    except SqlError as error:
        if error.sqlstate != "ZK001":
            raise
        return False
    finally:
        holder.close()


def survivors(cluster: Cluster, zookeeper: Ensemble) -> Iterator[tuple[str, list[bool]]]:
    """Yield each kind and length of outage, and whether each instance's holder outlived it."""
    sites = []
    for place in range(_INSTANCES):
        proxy = cluster.proxy(zookeeper.servers[place % len(zookeeper.servers)])
        sites.append(
            (cluster.instance(f"cut{place}", proxy, {"zklock.session_timeout": None}), proxy)
        )
    with ThreadPoolExecutor(_INSTANCES) as pool:
        for length_s, (kind, harm) in itertools.product(_LENGTHS_S, _HARMS.items()):
            outcomes = pool.map(partial(_survives, harm, length_s), itertools.count(), sites)
            yield f"{length_s} s, {kind}", list(outcomes)
