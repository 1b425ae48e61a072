import os
import subprocess
import sys

from ramet.storage.crypto.phrase import identity_of
from tests.e2e.harness import eventually


def devices_of(device):
    return {each["name"]: each for each in device.call("device.list")["devices"]}


def test_a_removal_spreads_shuts_the_device_out_and_can_be_undone(cluster):
    c, a, b = cluster.pair({"first.md": "from c\n"}, names="cab")
    phrase = a.json("phrase", "notes")["phrase"]
    eventually(lambda: "phrase-1" in devices_of(b) and "phrase-1" in devices_of(c))
    b.stop()
    assert "Not heard yet: b." in a.run("device", "remove", "notes", "c").stdout
    a.write("secret.md", "after the removal\n")
    b.start()
    assert set(cluster.converge(a, b)) == {"first.md", "secret.md"}
    eventually(lambda: devices_of(a)["c"]["not_heard"] == [])
    eventually(lambda: not devices_of(c)["c"]["member"])
    c.write("meanwhile.md", "written while out\n")
    eventually(lambda: "device readmit" in " ".join(c.space()["problems"]))
    assert "secret.md" not in c.files()

    assert c.json("device", "readmit", "notes", "c", "--phrase", input=phrase)["member"]
    assert set(cluster.converge()) == {"first.md", "secret.md", "meanwhile.md"}
    a.json("device", "remove", "notes", "phrase-1")
    assert [line.split()[0] for line in a.run("device", "list").stdout.splitlines() if "removed" in line] == [
        "phrase-1"
    ]


def test_two_devices_that_remove_each_other_unawares_are_both_out(cluster):
    a, b, c = cluster.pair({"note.md": "text\n"}, names="abc")
    with cluster.apart():
        a.call("device.remove", device="c")
        c.call("device.remove", device="a")
    eventually(lambda: [name for name, each in devices_of(b).items() if each["member"]] == ["b"])
    b.call("device.readmit", device="a")
    a.write("back.md", "again\n")
    eventually(lambda: b.read("back.md"))
    assert "back.md" not in c.files()


def test_removing_a_recovered_device_revokes_its_phrase_and_offers_another(cluster, tmp_path):
    a, b, c = cluster.start("a", "b", "c")
    a.write("note.md", "one\n")
    a.share()
    remote = tmp_path / "remote"
    phrase = a.json("remote", "add", "notes", "usb", remote)["phrase"]
    a.json("remote", "sync")
    b.json("recover", remote, b.folder, input=phrase)
    a.json("remote", "sync")
    b.write("last.md", "only on the remote\n")
    b.json("remote", "sync")
    b.stop()
    for secret in phrase.encode(), identity_of(phrase).secret:
        files = [path for each in (a, b) for path in each.home.state_dir.rglob("*") if path.is_file()]
        assert not any(secret in path.read_bytes() for path in files) and phrase not in a.log() + b.log()

    said = a.run("device", "remove", "b").stdout
    assert "phrase-1 was typed on b, so it is revoked" in said and "`ramet phrase notes`" in said
    assert "no recovery phrase" in a.run("status").stdout
    a.write("secret.md", "two\n")
    a.json("remote", "sync")
    assert "does not open" in c.refusal("recover", remote, c.folder, input=phrase)

    result = a.json("device", "remove", "b", "--new-phrase")
    assert result["revoked_phrases"] == ["phrase-1"] and result["has_phrase"] and a.space()["problems"] == []
    a.json("remote", "sync")
    c.json("recover", remote, c.folder, input=result["new_phrase"])
    assert set(c.files()) == {"note.md", "last.md", "secret.md"}


def test_at_a_terminal_a_removal_asks_whether_to_make_a_phrase(cluster):
    a, b = cluster.pair({"note.md": "one\n"})
    phrase = b.json("phrase")["phrase"]
    b.json("device", "readmit", "b", "--phrase", input=phrase)
    cluster.converge()
    ours, theirs = os.openpty()
    with open(ours, "r+b", buffering=0) as terminal, open(theirs, "r+b", buffering=0) as its_end:
        terminal.write(b"\n")
        command = [sys.executable, "-m", "ramet.daemon.cli", "device", "remove", "b"]
        subprocess.run(command, env=a.environment, stdin=its_end, stdout=its_end, cwd="/", check=True)
        shown = b""
        while b"remote sync" not in shown:
            shown += terminal.read(4096)
    assert b"revoked too" in shown and b"The recovery phrase of notes" in shown
    assert [name for name, each in devices_of(a).items() if each["member"]] == ["a", "phrase-2"]
