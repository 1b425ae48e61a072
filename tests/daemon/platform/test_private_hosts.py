import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import json, pathlib, sys
from ramet.daemon.platform.network.private_hosts import PrivateHosts
try:
    hosts = PrivateHosts()
except OSError:
    sys.exit(77)
read = pathlib.Path("/etc/hosts").read_text
hosts.set("relay.test", ["198.51.100.200", "::ffff:198.51.100.200"])
hosts.set("relay.test", ["198.51.100.1"])
print(json.dumps([read().split(), hosts.outside.submit(read).result()]))
"""


def test_only_the_thread_that_asks_sees_another_hosts_file():
    before = Path("/etc/hosts").read_text()
    done = subprocess.run([sys.executable, "-c", SCRIPT], stdout=subprocess.PIPE)
    if done.returncode == 77:
        pytest.skip("needs mount namespaces")
    assert json.loads(done.stdout) == [["198.51.100.1", "relay.test"], before]
    assert Path("/etc/hosts").read_text() == before
