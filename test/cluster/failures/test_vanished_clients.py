"""A holder whose client's machine has vanished loses its locks within a minute.

ZKLOCK_SLOW=1 adds the run with default settings, which takes three minutes.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness import wait_until
from harness.process import run
from harness.stage import CHECKOUT
from support import vanishing

KEEPALIVES = (
    "SELECT array_agg(setting::int ORDER BY name) FROM pg_settings WHERE name ~ '^tcp_keepalives'"
)
# The count, the idle time and the interval that zklock sets.
OURS = [6, 10, 5]


def seconds_until_free(*arguments):
    if subprocess.run(["unshare", "--net", "true"], capture_output=True, check=False).returncode:
        pytest.skip("needs the right to make network namespaces")
    command = ["unshare", "--net", sys.executable, "-m", "support.vanishing", *arguments]
    environment = {**os.environ, "PYTHONPATH": f"{CHECKOUT}:{CHECKOUT / 'test'}"}
    return json.loads(
        subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    )


def probes_within_a_minute(instance, client):
    """Read the kernel's timer, which shows as "119min" by default."""
    port = client.value("SELECT inet_client_port()")
    sockets = ["ss", "-tno", f"sport = :{instance.port} and dport = :{port}"]
    timer = wait_until(lambda: re.search(r"keepalive,([^,]*)", run(sockets, Path("/"))))
    return "min" not in timer[1]


@pytest.mark.core
def test_a_holder_gets_keepalives_that_outlast_a_rollback_and_a_reset(a):
    client = a.connect()
    client.sql("TABLE zk_status")
    assert not probes_within_a_minute(a, client)

    client.sql("BEGIN; SELECT zk_lock('job'); ROLLBACK")
    client.sql("DISCARD ALL")

    assert client.value(KEEPALIVES) == OURS
    assert probes_within_a_minute(a, client)


@pytest.mark.core
def test_the_users_keepalives_are_left_alone(a):
    before, after = a.connect(), a.connect()
    before.sql("SET tcp_keepalives_idle = 600")
    chosen = before.value(KEEPALIVES)

    before.lock("one")
    after.lock("two")
    after.sql("SET tcp_keepalives_idle = 600")

    assert before.value(KEEPALIVES) == chosen
    assert not any(probes_within_a_minute(a, client) for client in (before, after))


def test_a_holder_in_any_state_is_ended_once_its_keepalives_would_have_failed():
    assert seconds_until_free("2").keys() == vanishing.CASES.keys()


@pytest.mark.skipif(not os.environ.get("ZKLOCK_SLOW"), reason="needs ZKLOCK_SLOW=1")
def test_with_default_settings_each_lock_moves_on_within_a_minute():
    seconds = seconds_until_free()
    print(seconds)

    # Only Linux 6.15 and later can be made to probe a full socket often.
    can_cap = Path("/proc/sys/net/ipv4/tcp_rto_max_ms").exists()
    assert all(
        seconds.get(name, 61) <= 60 for name in vanishing.CASES if can_cap or name != "not reading"
    )
