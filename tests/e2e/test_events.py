"""Hooks and desktop notifications, with real daemons and a session bus of the test's own."""

import contextlib
import json
import os
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from jeepney import MessageType, message_bus, new_method_return
from jeepney.io.blocking import open_dbus_connection

from ramet.crdt.errors import RametError
from tests.e2e.harness import PATIENCE, eventually

ODD = "-rf $(touch pwned) `x` 'q\" \n caf\udce9.md"
BUS = """<busconfig><listen>unix:abstract={name}</listen><policy context="default">
<allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy></busconfig>"""


@contextlib.contextmanager
def desktop(directory):
    """A bus's address, and the arguments of each notification that its stand-in service has got."""
    if not shutil.which("dbus-daemon"):
        pytest.skip("needs dbus-daemon")
    (config := directory / "bus.conf").write_text(BUS.format(name=f"ramet-test-{os.urandom(8).hex()}"))
    shown = []

    def serve(service):
        with service, contextlib.suppress(OSError):
            while True:
                if (call := service.receive()).header.message_type == MessageType.method_call:
                    shown.append(call.body)
                    service.send(new_method_return(call, "u", (len(shown),)))

    command = ["dbus-daemon", "--print-address", f"--config-file={config}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as bus:
        try:
            address = bus.stdout.readline().strip()
            service = open_dbus_connection(address, auth_timeout=PATIENCE)
            service.send_and_get_reply(message_bus.RequestName("org.freedesktop.Notifications"))
            threading.Thread(target=serve, args=[service], daemon=True).start()
            yield address, shown
        finally:
            bus.terminate()


def events_in(file, name):
    lines = file.read_text().splitlines(keepends=True)
    return [event for line in lines if line[-1] == "\n" and (event := json.loads(line))["event"] == name]


def test_a_review_item_and_a_hold_are_each_told_once_and_without_their_text(cluster, tmp_path, monkeypatch):
    files = {f"dir/{number}.md": f"note {number}\n" for number in range(25)}
    a, b = cluster.pair({**files, "secret.md": "rent is 100\n"})
    log = tmp_path / "events"
    assert "desktop session" in a.refusal("notifications", "test")
    assert a.run("hook", "add", "log", "--on", "hold,review", "--", "tee", "-a", log).returncode == 0
    with desktop(tmp_path) as (address, shown):
        a.stop()
        b.write("secret.md", "rent is 200\n")
        b.wait(local=True)
        a.write("secret.md", "rent is 150\n")
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", address)
        a.start()
        eventually(lambda: shown and events_in(log, "review"))
        a.restart()
        shutil.rmtree(a.folder / "dir")
        (hold,) = eventually(lambda: events_in(log, "hold"))
        eventually(lambda: len(shown) > 1)
        assert [each[3] for each in shown] == ["notes: 1 new item to review", "notes: a mass change is held"]
        assert "rent" not in str(shown) and ".md" not in str(shown)
        assert [each["paths"] for each in events_in(log, "review")] == [[f"{a.folder}/secret.md"]]
        assert {f"{a.folder}/{path}" for path in files} <= set(hold["paths"])
        assert a.client.notifications(on=False, test=True) == {"on": False, "desktop": True}
        assert len(shown) == 3


@pytest.fixture(scope="module")
def devices(module_cluster):
    return module_cluster.pair({"old.md": "to be renamed\n", "gone.md": "to be deleted\n"})


def test_arrived_paths_are_data_and_a_hook_that_hangs_holds_nothing_up(devices, tmp_path):
    a, b = devices
    log, nul, pid = tmp_path / "events", tmp_path / "paths", tmp_path / "pid"
    add = b.client.hook.add
    add(name="hangs", events=["arrived"], command=["sh", "-c", 'sleep 600 & echo $! > "$0"; wait', pid])
    add(name="json", events=["arrived"], command=["tee", "-a", log])
    add(name="nul", events=["arrived"], command=["tee", "-a", nul], null=True, space="notes")
    b.write("own.md", "no arrival\n")
    a.write(ODD, "first\n")
    assert eventually(lambda: events_in(log, "arrived"))[0]["paths"] == [f"{b.folder}/{ODD}"]
    eventually(lambda: nul.read_bytes() == os.fsencode(f"{b.folder}/{ODD}\0"))
    child = Path("/proc", eventually(pid.read_text).strip(), "cmdline")

    (a.folder / "old.md").rename(a.folder / "new.md")
    (a.folder / "gone.md").unlink()
    a.wait()

    def names(key):
        return {Path(path).name for event in events_in(log, "arrived")[1:] for path in event[key]}

    eventually(lambda: names("paths") == {"old.md", "new.md", "gone.md"})
    assert names("deleted") == {"old.md", "gone.md"} and child.read_bytes()
    for name in "hangs", "json", "nul":
        b.client.hook.remove(name=name)

    def has_ended():
        with contextlib.suppress(OSError):
            return not child.read_bytes()
        return True

    eventually(has_ended)


def test_a_failure_is_a_problem_until_the_hook_succeeds(devices, tmp_path):
    a, b = devices
    script = 'test -e "$0" || { echo "no $RAMET_SPACE today" >&2; exit 3; }'
    b.client.hook.add(name="picky", events=["arrived"], command=["sh", "-c", script, tmp_path / "ok"])
    b.client.hook.add(name="slow", events=["arrived"], command=["sleep", "600"], timeout=0.1)
    a.write("more.md", "more\n")
    eventually(lambda: len(b.client.status()["problems"]) == 2)
    picky, slow = b.client.status()["problems"]
    assert "status 3: no notes today" in picky and "stopped after 0.1 s" in slow
    (tmp_path / "ok").touch()
    b.client.hook.test(name="picky")
    assert b.client.status()["problems"] == [slow]
    for name in "picky", "slow":
        b.client.hook.remove(name=name)
    assert b.client.status()["problems"] == []


def test_a_hook_runs_no_synced_code_and_a_wrong_one_is_refused(devices, tmp_path):
    a, _ = devices
    for folder in a.folder, tmp_path:
        (folder / "hook.sh").write_text("#!/bin/sh\n")
        (folder / "hook.sh").chmod(0o755)
    for changes, message in [
        ({"command": [a.folder / "hook.sh"]}, "shared folder"),
        ({"command": ["sh", "-e", a.folder / "hook.sh"]}, "shared folder"),
        ({"command": ["echo hello"]}, "no program"),
        ({"command": []}, "needs a command"),
        ({"events": ["saved"]}, "hold, review"),
        ({"name": "../x"}, "cannot name"),
        ({"timeout": 0}, "timeout"),
        ({"space": "other"}, "no space named"),
    ]:
        with pytest.raises(RametError, match=message):
            a.client.hook.add(**{"name": "x", "events": ["hold"], "command": ["true"], **changes})
    a.client.hook.add(name="x", events=["hold"], command=[tmp_path / "hook.sh"])
    a.client.create(kind="notes", name="later", options={"path": tmp_path})
    with pytest.raises(RametError, match="shared folder"):
        a.client.hook.test(name="x")
    a.client.leave(space="later")
