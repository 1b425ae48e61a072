import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import trio

from ramet.daemon.platform.services.helper_process import keep_running
from tests.e2e.harness import eventually

HELPER = """
import os, time
from ramet.daemon.platform.services.helper_process import attach_to_daemon
attach_to_daemon().send(b"%d" % os.getpid())
time.sleep(600)
"""
DAEMON = """
import trio
from ramet.daemon.platform.services.helper_process import keep_running
async def attend(channel):
    print(int(await channel.recv(20)), flush=True)
    await trio.sleep_forever()
trio.run(keep_running, "sleeper", [], attend, print)
"""


@pytest.fixture(autouse=True)
def sleeper(tmp_path, monkeypatch):
    (tmp_path / "sleeper.py").write_text(HELPER)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":" if "PYTHONPATH" in os.environ else None)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


async def test_a_helper_that_dies_is_started_again_and_cancelling_kills_it():
    pids, failures = [], []

    async def attend(channel):
        pids.append(int(await channel.recv(20)))
        if len(pids) == 1:
            os.kill(pids[0], signal.SIGTERM)
        else:
            scope.cancel()
        await trio.sleep_forever()

    with trio.CancelScope() as scope:
        await keep_running("sleeper", [], attend, failures.append)
    assert failures == ["it was ended by signal 15"]
    assert len(set(pids)) == 2 and not any(map(is_running, pids))


def test_a_helper_dies_with_a_daemon_that_is_killed():
    with subprocess.Popen([sys.executable, "-c", DAEMON], stdout=subprocess.PIPE) as daemon:
        pid = int(daemon.stdout.readline())
        assert is_running(pid)
        daemon.kill()
    eventually(lambda: not is_running(pid))
