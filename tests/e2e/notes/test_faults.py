"""Real daemons with notes, under crashes, full disks, damage, restores and long absences."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from ramet.daemon.cli.common import launch
from ramet.daemon.engine.clock import SystemClock
from ramet.daemon.engine.stored.trust import Trust
from ramet.daemon.host.state_format import FORMAT
from ramet.storage.files.disk import RealDisk
from ramet.storage.files.identity import load_identity
from ramet.storage.files.records import scan_records
from ramet.storage.log.frame import FrameCodec
from tests.e2e.harness import PATIENCE, eventually

PICTURE = bytes(range(256)) * 300
FILES = {"diary.md": b"quince\n", "plans/garden.md": b"medlar\n", "picture.png": PICTURE}


def space_dir(device):
    (directory,) = (device.home.state_dir / "spaces").iterdir()
    return directory


def flip(path, offset=150):
    with path.open("r+b") as file:
        byte = file.read()[offset]
        file.seek(offset)
        file.write(bytes([byte ^ 1]))


def stored(device):
    """Every file of the state and the folder, with when it was last written."""
    paths = (path for root in (device.home.state_dir, device.folder) for path in root.rglob("*"))
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns)
        for path in paths
        if path.is_file() and path != device.home.log_file
    }


def doctor(device, *options):
    done = device.run("doctor", *options, "--json")
    report = json.loads(done.stdout)
    assert done.returncode == bool(report["problems"])
    return report


def decrypted_log(device):
    """The ops of every record in the segments, in use or not, as text."""
    disk = RealDisk(space_dir(device))
    codec = FrameCodec(Trust.open(disk, load_identity(RealDisk(device.home.state_dir))))
    segments = (space_dir(device) / "log").glob("*.seg")
    return repr(
        [codec.open(each.payload).ops for path in segments for each in scan_records(path.read_bytes())]
    )


def append(device, path, line):
    with (device.folder / path).open("a") as file:
        file.write(line)


def copy(source, target):
    shutil.rmtree(target, ignore_errors=True)
    subprocess.run(["cp", "-a", source, target], check=True)


def test_killing_either_side_at_any_moment_loses_and_doubles_nothing(cluster):
    a, b = cluster.pair(FILES)
    lines = []
    for turn, victim in enumerate((a, b, a)):
        for number in range(10):
            lines.append(f"line {turn}.{number}\n")
            append(a, "diary.md", lines[-1])
            a.write(f"new/{turn}.{number}.md", lines[-1])
            time.sleep(0.002 * turn)
        victim.kill()
        assert b.read("diary.md").endswith("\n") and ("quince\n" + "".join(lines)).startswith(
            b.read("diary.md")
        )
        victim.start()
    files = cluster.converge()
    assert files["diary.md"].decode() == "quince\n" + "".join(lines) and len(files) == len(FILES) + 30
    assert doctor(a)["problems"] == doctor(b)["problems"] == []


@pytest.fixture
def small_disk(tmp_path):
    """A tmpfs in a mount namespace of its own: its mount point, a way in, and a prefix for commands there."""
    point = tmp_path / "small"
    point.mkdir()
    script = 'mount -t tmpfs -o size=2m tmpfs "$0" && echo mounted && exec cat'
    if os.geteuid() != 0 or not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("a mount namespace needs root, unshare and nsenter")
    command = ["unshare", "--mount", "--propagation", "private", "sh", "-c", script, point]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this machine does not allow a mount namespace")
        yield point, type(point)(f"/proc/{holder.pid}/root{point}"), ["nsenter", "-m", "-t", str(holder.pid)]


def test_a_full_disk_is_named_spreads_nothing_and_sync_resumes_unaided(small_disk, cluster, monkeypatch):
    point, inside, enter = small_disk
    (a,), b = cluster.start("a"), cluster.device("b")
    for path, content in FILES.items():
        a.write(path, content)
    a.share()
    (inside / "notes").mkdir(), (inside / "spaces").mkdir()
    (b.home.state_dir / "spaces").symlink_to(point / "spaces")
    with monkeypatch.context() as patch:
        patch.setattr(launch, "RAMET", [*enter, *launch.RAMET])
        b.start()
    b.folder = point / "notes"
    b.json("join", a.client.invite()["code"], b.folder, "--at", a.address)
    b.folder = inside / "notes"
    cluster.converge()

    b.write("own.md", "")
    b.wait()
    with pytest.raises(OSError), (inside / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))
    append(b, "diary.md", "written on the full disk\n")  # It fits in the file's last block.
    long_note = "".join(f"{os.urandom(20).hex()}\n" for _ in range(2000))
    a.write("plans/garden.md", "medlar\n" + long_note)
    eventually(lambda: any("No space left" in problem for problem in b.space()["problems"]))
    assert b.read("plans/garden.md") == "medlar\n"
    assert "timed out" in a.refusal("wait", "--peer", "b", "--timeout", "0.3")

    (inside / "filler").unlink()
    eventually(lambda: b.space()["problems"] == [])
    assert cluster.converge() == FILES | {
        "own.md": b"",
        "diary.md": b"quince\nwritten on the full disk\n",
        "plans/garden.md": b"medlar\n" + long_note.encode(),
    }
    assert doctor(b)["problems"] == []


def damage_everything(device):
    """Returns words that a report of each fault must have."""
    segment = min((space_dir(device) / "log").iterdir())
    (blob,) = (space_dir(device) / "blobs").iterdir()
    for path in (segment, blob, space_dir(device) / "snapshot"):
        flip(path)
    flip(space_dir(device) / "space", 20), flip(space_dir(device) / "members", 30)
    return [segment.name, "blob", "snapshot", "'space'", "'members'"]


def assert_named(words, problems):
    assert [word for word in words if word not in str(problems)] == [], problems


def test_doctor_names_all_damage_without_writing_and_a_repair_fetches_it_from_a_peer(cluster):
    a, b = cluster.pair(FILES)
    b.restart()
    cluster.converge()
    words = damage_everything(b)
    before = stored(b)
    assert_named(words, doctor(b)["problems"])
    assert_named(words, b.space()["problems"])
    assert stored(b) == before

    report = doctor(b, "--repair")
    assert_named(words, report["repaired"])
    assert report["problems"] == b.space()["problems"] == [] and cluster.converge() == FILES


def test_damage_is_named_while_the_daemon_is_down_and_heals_unasked_once_it_is_met(cluster):
    a, b = cluster.pair(FILES)
    a.stop(), b.stop()
    assert doctor(b)["problems"] == []
    words = damage_everything(b)
    before = stored(b)
    # The op that names the blob is in the damaged frame.
    assert_named([word for word in words if word != "blob"], doctor(b)["problems"])
    assert stored(b) == before

    assert_named(words[:1], b.start().space()["problems"])
    append(b, "diary.md", "typed meanwhile\n")
    a.start()
    assert cluster.converge() == FILES | {"diary.md": b"quince\ntyped meanwhile\n"}
    (a.folder / "picture.png").rename(a.folder / "elsewhere.bin")
    a.write("copy.png", PICTURE)  # Writing this reads the damaged blob.
    assert cluster.converge()["copy.png"] == PICTURE
    eventually(lambda: b.space()["problems"] == [] and doctor(b)["problems"] == [])
    assert_named(words[:1] + words[2:4], b.space()["repairs"])


def test_with_no_peer_a_repair_goes_on_from_the_folder(cluster):
    a, b = cluster.pair(FILES)
    append(b, "diary.md", "behind the damage\n")
    b.wait()
    a.stop(), b.stop()
    damage_everything(b)
    assert doctor(b, "--repair")["problems"] == []
    append(b, "diary.md", "after the repair\n")
    b.wait(local=True)
    expected = FILES | {"diary.md": b"quince\nbehind the damage\nafter the repair\n"}
    assert b.files() == expected and b.space()["problems"] == []
    a.start()
    assert cluster.converge(a, b) == expected


def test_a_space_that_does_not_open_is_named_and_left_alone_and_the_others_run(cluster):
    (a,) = cluster.start("a")
    a.share()
    broken = space_dir(a)
    a.client.create(kind="photos", name="photos", options={})
    a.stop()
    flip(broken / "members", 30), flip(broken / "members.copy", 30)
    before = {path: each for path, each in stored(a).items() if broken in path.parents}
    assert_named([str(broken), "'members'", "backup"], doctor(a)["problems"])
    assert a.start().space()["name"] == "photos"
    assert_named([str(broken)], a.client.status()["problems"])
    assert before.items() <= stored(a).items()


def test_restoring_the_state_the_folder_or_both_from_a_backup_loses_no_edit(cluster):
    a, b = cluster.pair(FILES)
    expected = dict(FILES)
    state, folder = b.home.state_dir, b.folder
    for name, restored in {"state": [state], "folder": [folder], "both": [state, folder]}.items():
        b.stop()
        for path in restored:
            copy(path, path.with_suffix(".backup"))
        b.start()
        append(b, "diary.md", f"before {name}\n")
        b.write(f"{name}.md", "made after the backup\n")
        a.write(f"{name} on a.md", "from the peer\n")
        cluster.converge()
        b.stop()
        for path in restored:
            copy(path.with_suffix(".backup"), path)
        append(b, "plans/garden.md", f"after {name}\n")
        b.start()
        expected["diary.md"] += f"before {name}\n".encode()
        expected["plans/garden.md"] += f"after {name}\n".encode()
        expected |= {f"{name}.md": b"made after the backup\n", f"{name} on a.md": b"from the peer\n"}
        eventually(lambda expected=expected: cluster.converge() == expected)


def test_a_device_away_past_compaction_merges_through_a_relay_and_deleted_text_is_gone(cluster):
    def has_only_live_text(device):
        log = decrypted_log(device)
        return "written away" in log and "regretted" not in log and "shredded" not in log

    a, b, c = devices = [cluster.device(name) for name in "abc"]
    for device in devices:
        with device.home.config_file.open("a") as config:
            config.write("retention_days = 0\n")
    a.write("diary.md", "stays\nregretted\nstays too\n"), a.write("doomed.md", "shredded\n")
    a.start().share()
    b.start().join(a)
    a.stop()
    c.start().join(b)
    c.stop()
    append(c, "diary.md", "written away\n")

    a.start()
    a.write("diary.md", "stays\nstays too\n"), (a.folder / "doomed.md").unlink()
    cluster.converge()
    assert "regretted" in decrypted_log(b)
    assert a.json("compact", "--dry-run")["spaces"][0]["ops"] and "regretted" in decrypted_log(a)
    a.json("compact")
    a.wait(peer="b")
    a.stop()
    c.start()
    cluster.converge()
    # Equal digests do not say that a device has the base, or has rewritten the segments that it replaces.
    eventually(lambda: has_only_live_text(b) and has_only_live_text(c))
    c.stop()
    a.start()
    assert cluster.converge() == c.files() == {"diary.md": b"stays\nstays too\nwritten away\n"}
    assert [has_only_live_text(device) for device in devices] == [True] * 3


@pytest.mark.parametrize(("days", "said"), [(365, "365 days ahead"), (-26 * 365, "9,490 days behind")])
def test_a_wrong_clock_is_named_and_a_later_edit_still_supersedes(cluster, monkeypatch, days, said):
    (a,), b = cluster.start("a"), cluster.device("b")
    a.write("diary.md", "price 100\n")
    a.share()
    shifted = (
        f"import runpy, time, {SystemClock.__module__} as clock;"
        f"clock.SystemClock.wall = staticmethod(lambda: time.time() + {days} * 86400);"
        "runpy.run_module('ramet.daemon.cli', run_name='__main__')"
    )
    monkeypatch.setattr(launch, "RAMET", [sys.executable, "-P", "-c", shifted])
    b.start().join(a)
    for device, text in ((b, "price 150\n"), (a, "price 200\n"), (b, "price 250\n")):
        device.write("diary.md", text)
        assert cluster.converge() == {"diary.md": text.encode()}
    assert_named([f"the clock of b was last seen {said}"], doctor(a)["problems"])
    b.stop()
    eventually(lambda: not a.space()["peers"][0]["connected"])
    assert_named([f"the clock of b was last seen {said}"], doctor(a)["problems"])


def test_a_newer_state_format_is_refused_and_nothing_changes(cluster):
    (a,) = cluster.start("a")
    a.write("diary.md", "quince\n")
    a.share()
    a.stop()
    (a.home.state_dir / "format").write_text(f"{FORMAT + 1}\n")
    before = stored(a)
    for words in (["run"], ["doctor"], ["doctor", "--repair"]):
        assert "upgrade ramet on this device" in a.refusal(*words)
    assert stored(a) == before


def test_ops_wait_leave_and_joining_again_and_nothing_readable_in_the_state(cluster):
    a, b = cluster.pair(FILES)
    append(b, "diary.md", "loquat\n")
    assert b.json("wait") == b.json("wait", "notes", "--peer", "a") == {"spaces": ["notes"]}
    assert a.read("diary.md") == "quince\nloquat\n"

    ops = a.json("ops", "notes")
    assert all(op.keys() == {"dot", "author", "time", "kind", "fields"} for op in ops)
    assert (ops[0]["author"], ops[-1]["author"], ops[-1]["fields"]["file"]) == ("a", "b", "diary.md")
    assert a.json("ops", "--last", "2") == ops[-2:]

    assert "no other device is named 'z'" in a.refusal("wait", "--peer", "z")
    assert "no space named 'other'" in a.refusal("wait", "other")
    assert "--local waits for no peer" in a.refusal("wait", "--local", "--peer", "b")
    assert "--timeout" in a.refusal("wait", "--timeout", "-1")

    assert b.json("leave", "notes") == {"space": "notes", "kept": str(b.folder)}
    assert b.files() == a.files() and not list((b.home.state_dir / "spaces").iterdir())
    eventually(lambda: not a.space()["peers"][0]["connected"])
    append(a, "plans/garden.md", "while b was out\n"), append(b, "diary.md", "after leaving\n")
    assert a.json("wait", "--local") == {"spaces": ["notes"]}
    assert "no other device of notes is connected" in a.refusal("wait", "--timeout", "0.2")
    assert "b is not connected" in a.refusal("wait", "--peer", "b", "--timeout", "0.2")
    b.join(a)
    assert cluster.converge() == FILES | {
        "diary.md": b"quince\nloquat\nafter leaving\n",
        "plans/garden.md": b"medlar\nwhile b was out\n",
    }

    a.json("device", "remove", "notes", "b")
    eventually(lambda: b.space()["problems"])
    assert "this device was removed" in b.refusal("wait")

    a.stop(), b.kill()
    words = [b"quince", b"loquat", b"medlar", b"diary", b"garden", b"picture", PICTURE[:64]]
    for path in (*a.home.state_dir.rglob("*"), *b.home.state_dir.rglob("*")):
        seen = os.fsencode(path.name) + (path.read_bytes() if path.is_file() else b"")
        assert [word for word in words if word in seen] == [], path


def test_a_newcomer_has_the_notes_before_a_long_history_and_a_fresh_vault_needs_no_snapshot(
    cluster, monkeypatch
):
    a, b, c = (cluster.device(name) for name in "abc")
    # History is held back until a file appears, so only a snapshot can put notes in the folder.
    gate = cluster.root / "gate"
    held_back = (
        "import os, runpy; from ramet.protocol.gossip.node import Node; from ramet.daemon.notes import kind;"
        "kind._LEAST_HISTORY = 10; want = Node._want_from;"
        f"Node._want_from = lambda node, link: want(node, link) if os.path.exists({str(gate)!r}) else None;"
        "runpy.run_module('ramet.daemon.cli', run_name='__main__')"
    )
    monkeypatch.setattr(launch, "RAMET", [sys.executable, "-P", "-c", held_back])
    for number in range(20):
        a.write(f"{number}.md", f"note {number}\n")
    a.start().share()
    a.wait(local=True)

    def begin_joining(device):
        code = a.client.invite()["code"]
        command = [*launch.RAMET, "join", code, device.start().folder, "--at", a.address]
        return subprocess.Popen(command, env=device.environment, stdout=subprocess.DEVNULL)

    with begin_joining(b) as joining:
        eventually(
            lambda: any(
                each["busy"] and each["peers"][0]["connected"] for each in b.client.status()["spaces"]
            )
        )
        assert b.space()["files"] == 0
        gate.touch()
        append(a, "0.md", "wakes the link\n")
        assert joining.wait(PATIENCE) == 0
    b.stop(), gate.unlink()

    for number in range(40):
        append(a, f"{number % 20}.md", f"edit {number}\n")
        a.wait(local=True)
    with begin_joining(c) as joining:
        try:
            eventually(lambda: c.files() == a.files())
            assert c.space()["joining"] and c.json("ops") == []
            append(c, "1.md", "typed before the history came\n")
        finally:
            gate.touch()
            append(a, "0.md", "wakes the link again\n")
        assert joining.wait(PATIENCE) == 0
    assert cluster.converge()["1.md"] == b"note 1\nedit 1\nedit 21\ntyped before the history came\n"
    assert c.space()["repairs"] == []
