"""Ignore rules, with real daemons and the command line."""

import time

from tests.e2e.harness import eventually

RULES = ".rametignore"


def hide(device, name):
    with open(device.folder / RULES, "a") as file:
        file.write(f"{name}/\n")
    device.write(f"{name}/secret.md", "private\n")


def assert_united(devices, rules):
    for device in devices:
        eventually(lambda device=device: sorted(device.read(RULES).split()) == rules)
    for device in devices:
        device.wait()
        assert device.space()["files"] == 2  # The note and the rules.


def test_rules_of_a_joiner_and_rules_added_apart_are_united(cluster):
    a, b = cluster.start("a", "b")
    a.write("note.md", "one\n")
    hide(a, "w"), hide(b, "x")
    a.share()
    b.join(a)
    assert_united([a, b], ["w/", "x/"])
    before = time.time()
    with cluster.apart():
        hide(a, "y"), hide(b, "z")
    assert_united([a, b], ["w/", "x/", "y/", "z/"])
    a.json("restore", a.folder, "--at", f"@{before}", "--delete-newer")
    assert_united([a, b], ["w/", "x/", "y/", "z/"])
    a.write(RULES, a.read(RULES).replace("z/\n", ""))
    assert eventually(lambda: a.read("z/secret.md")) == "private\n"


def test_a_recovery_keeps_the_rules_of_its_folder(cluster):
    a, b = cluster.start("a", "b")
    a.write("note.md", "one\n")
    hide(a, "x"), hide(b, "y")
    a.share()
    phrase = a.json("remote", "add", "usb", cluster.root / "usb")["phrase"]
    a.json("remote", "sync")
    a.stop()
    b.json("recover", cluster.root / "usb", b.folder, input=phrase)
    assert sorted(b.read(RULES).split()) == ["x/", "y/"]
    assert b.space()["files"] == 2


def test_a_stignore_is_honoured_or_refused_by_line(cluster):
    a, b = cluster.start("a", "b")
    for device in (a, b):
        device.write(".stignore", "(?i)PRIVATE\n[a-\n")
        device.write(f"private/{device.name}.md", "private\n")
    a.write("note.md", "one\n")
    assert ".stignore, line 2" in a.refusal("share", a.folder)
    a.write(".stignore", "(?i)PRIVATE\n")
    code = a.json("share", a.folder)["code"]
    assert ".stignore, line 2" in b.refusal("join", code, b.folder, "--at", a.address)
    b.write(".stignore", "private\n")
    b.join(a)
    assert (a.space()["files"], b.space()["files"]) == (1, 1)
    b.write(".stignore", "private\n#include gone\n")
    assert ".stignore, line 2" in b.refusal("wait")
    assert ".stignore, line 2" in b.run("status").stdout
