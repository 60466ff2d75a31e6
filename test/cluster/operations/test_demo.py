"""The demo tells its story, lets people play, and cleans up."""

import re
import signal
import subprocess
import sys
from pathlib import Path

from harness.process import run
from harness.stage import CHECKOUT


def test_the_demo_keeps_its_servers_until_interrupted():
    command = [sys.executable, "-m", "demo.demo", "--keep"]
    with subprocess.Popen(command, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True) as demo:
        try:
            story = ""
            for line in demo.stdout:
                story += line
                if "# instance b" in line:
                    break
            assert re.search(r"granted.*false.*waiting.*b is granted.*false", story, re.DOTALL)
            assert re.findall(r"b=# SELECT pg_try_advisory.*\s+(\w+)", story) == ["false", "true"]
            assert re.search(r"\| f \| b .*@a.*deadlock detected.*a is granted", story, re.DOTALL)
            assert re.findall(r"(.)=# .* FROM reports;\s+(\d)", story) == [("b", "1"), ("a", "0")]
            assert re.search(r"1 \| a \| failed\s+2 \| b \| done\n\n", story)
            assert re.search(
                r'lost lock "payroll".*b is granted.*COMMIT.*closed.*payments;\s+0\n',
                story,
                re.DOTALL,
            )

            psql = line.partition("#")[0].split()
            assert run([*psql, "-XAtc", "SELECT zk_try_lock('play')"], Path("/")) == "t\n"
        finally:
            demo.send_signal(signal.SIGINT)
            demo.communicate()

    assert demo.returncode == 0
    assert not Path(psql[0]).exists()
