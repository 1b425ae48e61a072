"""The outline API and command, between two real daemons."""

import contextlib
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ramet.crdt.errors import RametError

MANUAL = Path(__file__).parents[3] / "docs" / "outline.md"


@pytest.fixture(scope="module")
def pair(module_cluster):
    return module_cluster.pair(
        {"one/Twice.md": "", "two/Twice.md": "", "pages/Deep.md": "- deep\n", "latin.md": b"\xe9"}
    )


def blocks(device, page):
    return {block["text"]: block for block in device.call("outline.open", page=page)["blocks"]}


def test_the_manuals_example_does_what_it_says(pair, module_cluster):
    code, printed, file = re.findall(r"```\w+\n(.*?)```", MANUAL.read_text(), re.S)[:3]
    done = subprocess.run(
        [sys.executable, "-c", code], env=pair[0].environment, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == (printed, "")
    assert pair[0].read("Garden.md") == file
    assert module_cluster.converge()["Garden.md"] == file.encode()


def test_a_save_of_a_moment_ago_is_in_the_tree_and_survives_a_change(pair):
    a, _ = pair
    a.write("Fresh.md", "- one\n")
    one = blocks(a, "Fresh")["one"]["id"]
    a.write("Fresh.md", "- one more\n- two\n")
    a.call("outline.apply", page="Fresh", changes=[{"do": "create", "text": "child", "parent": one}])
    assert a.read("Fresh.md") == "- one more\n\t- child\n- two\n"


def test_snoozing_and_collapsing_a_heading_sync_and_touch_no_file(pair, module_cluster):
    a, b = pair
    a.write("Marks.md", "# task\n- step\n")
    module_cluster.converge()

    def stamps():
        return [
            (found.st_ino, found.st_mtime_ns)
            for found in ((each.folder / "Marks.md").stat() for each in pair)
        ]

    before, task = stamps(), blocks(a, "Marks")["# task"]["id"]
    a.json("outline", "collapse", "Marks", task)
    b.json("outline", "snooze", "Marks", task, "2999-01-01 09:00+00:00")
    module_cluster.converge()
    for device in pair:
        found = blocks(device, "Marks")["# task"]
        assert (found["id"], found["collapsed"], found["snoozed_until"]) == (task, True, 32472176400)
    assert stamps() == before
    assert "[collapsed]  [snoozed until 29" in a.run("outline", "show", "Marks").stdout


def test_a_subscriber_follows_a_peers_edits_a_rename_and_a_delete(pair, module_cluster):
    a, b = pair
    a.write("Live.md", "- one\n")
    module_cluster.converge()
    with contextlib.closing(b.client.events("outline.subscribe", page="Live")) as pages:
        assert [block["text"] for block in next(pages)["blocks"]] == ["one"]
        a.write("Live.md", "- one\n- two\n")
        assert [block["text"] for block in next(pages)["blocks"]] == ["one", "two"]
        (a.folder / "Live.md").rename(a.folder / "Alive.md")
        assert next(pages)["path"] == "Alive.md"
        (a.folder / "Alive.md").unlink()
        assert list(pages) == [{"space": "notes", "path": "Alive.md", "deleted": True}]


def test_the_command_builds_and_rearranges_a_page(pair):
    a, _ = pair

    def outline(action, *words, **options):
        return a.json("outline", action, "trips/Rome", *words, **options)

    assert outline("new")["path"] == "trips/Rome.md"
    batch = json.dumps([{"do": "create", "text": "pack"}, {"do": "create", "text": "book"}])
    pack, book = outline("apply", input=batch)["ids"]
    [socks] = outline("add", "sock", "--parent", book)["ids"]
    outline("edit", socks, "socks")
    outline("move", socks, "--parent", pack)
    outline("set", "due", "May", "--block", book)
    outline("trash", pack)
    assert outline("trashed") == [{"id": pack, "text": "pack", "descendants": 1}]
    outline("restore", pack)
    assert a.read("trips/Rome.md") == "- pack\n\t- socks\n- book\n  due:: May\n"


def test_a_bare_name_finds_its_page_in_any_folder(pair):
    assert pair[0].call("outline.open", page="deep", create=True)["path"] == "pages/Deep.md"


@pytest.mark.parametrize(
    ("page", "reason"),
    [
        ("Twice", "several pages"),
        ("latin", "not a page"),
        ("../outside", "not a page's name"),
        ("/etc/passwd", "not a page's name"),
        ("", "not a page's name"),
        (".git/config", "reserved"),
        (".trash/old", "ignored"),
        ("latin.md/inner", "is a file"),
        ("x" * 300, "too long"),
    ],
)
def test_a_name_that_cannot_be_a_page_is_refused(pair, page, reason):
    before = pair[0].files()
    with pytest.raises(RametError, match=reason):
        pair[0].call("outline.open", page=page, create=True)
    assert pair[0].files() == before
