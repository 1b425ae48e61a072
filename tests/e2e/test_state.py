"""What `status` and `wait` say while peers are away, with a remote alone, and during a hold."""

import shlex
import shutil
import time

from tests.e2e.harness import eventually


def test_an_absent_peer_and_a_remote_alone(cluster, tmp_path):
    a, b = cluster.pair({"note.md": "one\n"})
    usb = tmp_path / "usb"
    a.client.remote.add(name="usb", url=usb)
    a.client.remote.sync()
    a.wait(peer="b")
    before = time.time()
    b.stop()
    eventually(lambda: not a.space()["peers"][0]["connected"])
    usb.rename(tmp_path / "unplugged")
    for name in "xyz":
        a.write(f"{name}.md", f"{name}\n")
    a.wait(local=True)
    seen = a.space()["peers"][0]["last_seen"], a.space()["remotes"][0]["last_seen"]
    a.restart()
    space = a.space()
    (peer,), (remote,) = space["peers"], space["remotes"]
    assert (peer["lacks"], remote["lacks"], space["only_here"]) == (3, 3, 3)
    assert (peer["last_seen"], remote["last_seen"]) == seen and before <= seen[0] <= time.time()
    assert "lacks at most 3 changes, last seen 2" in a.run("status").stdout
    eventually(lambda: "remote usb: " in a.refusal("wait", "--timeout", 1))

    (tmp_path / "unplugged").rename(usb)
    assert a.run("wait").returncode == 0
    space = a.space()
    assert (space["peers"][0]["lacks"], space["remotes"][0]["lacks"], space["only_here"]) == (3, 0, 0)
    assert "b is not connected" in a.refusal("wait", "--peer", "b", "--timeout", 0.1)


def test_neither_device_is_in_sync_during_a_hold_and_the_printed_command_undoes_it(cluster):
    a, b = cluster.start("a", "b")
    a.folder = a.folder.with_name("it's my $notes")
    for number in range(20):
        a.write(f"dir/{number}.md", f"note {number}\n")
    a.share("my notes")
    b.join(a)
    shutil.rmtree(a.folder / "dir")
    assert "a mass change is held" in a.run("wait").stderr
    for device in a, b:
        shown = eventually(lambda d=device: "change held" in (text := d.run("status").stdout) and text)
        assert not device.space()["peers"][0]["in_sync"] and "a mass change is held" in shown
    b.write("new.md", "still arrives\n")
    b.wait(peer="a")
    assert a.read("new.md") == "still arrives\n"

    confirm, restore = map(shlex.split, a.space()["problems"][0].split("`")[1::2])
    assert confirm == ["ramet", "confirm", "my notes"]
    assert a.run(*restore[1:]).returncode == 0 and len(a.files()) == 21
    eventually(lambda: all(device.space()["peers"][0]["in_sync"] for device in (a, b)))
