"""Whole pages, and blocks that change page, between two real daemons."""

import re
import subprocess
import sys

import pytest

from ramet.crdt.errors import RametError
from tests.e2e.notes.test_outline import MANUAL, blocks


@pytest.fixture(scope="module")
def pair(module_cluster):
    return module_cluster.pair()


def test_pages_are_listed_renamed_and_deleted(pair, module_cluster):
    a, b = pair
    a.write("p/One.md", "- one\n")
    a.write("p/Taken.md", "- other\n")
    a.write("p/data.json", "{}")
    a.wait(local=True)
    listed = {page["path"]: page["version"] for page in a.json("outline", "pages")}
    assert [path for path in listed if path.startswith("p/")] == ["p/One.md", "p/Taken.md"]
    a.write("p/One.md", "- one\n- unread\n")
    assert "exists already" in a.refusal("outline", "rename", "One", "Taken")
    assert a.json("outline", "rename", "One", "Two", "--version", listed["p/One.md"])["path"] == "p/Two.md"
    assert "edited after" in a.refusal("outline", "delete", "Two", "--version", listed["p/One.md"])
    a.client.outline.rename(page="Two", to="q/Three")
    a.json("outline", "delete", "Taken", "--version", listed["p/Taken.md"])
    files = module_cluster.converge()
    assert not {"p/One.md", "p/Two.md", "p/Taken.md"} & files.keys()
    assert b.read("q/Three.md") == "- one\n- unread\n"


def test_a_moved_block_keeps_its_ids_snooze_and_unread_edits(pair, module_cluster):
    a, b = pair
    outline = a.client.outline
    a.write("From.md", "- stay\n- go\n  collapsed:: true\n\t- child\n")
    a.write("To.md", "- top\n")
    before, top = blocks(a, "From"), blocks(a, "To")["top"]["id"]
    go, child = before["go"]["id"], before["child"]["id"]
    assert (before["go"]["collapsed"], before["go"]["properties"]) == (True, {"collapsed": "true"})
    snoozes = [{"do": "snooze", "id": child, "until": 5}, {"do": "snooze", "id": go, "until": 2**33}]
    version = outline.apply(page="From", changes=snoozes)["version"]
    a.write("From.md", "- stay\n- go\n  collapsed:: true\n\t- child too\n")
    assert outline.move(page="From", id=go, to="To", parent=top, version=version)["merged"]
    with pytest.raises(RametError, match="no block"):
        outline.move(page="From", id=go, to="To", version=version)
    module_cluster.converge()
    assert b.read("To.md") == "- top\n\t- go\n\t  collapsed:: true\n\t\t- child too\n"
    assert [(each["path"], each["id"]) for each in b.json("outline", "due")] == [("To.md", child)]
    assert [each["id"] for each in outline.due(by=2**33)] == [child, go]
    a.json("outline", "expand", "To", go)
    a.json("outline", "move", "To", go, "--to", "From")
    assert a.read("From.md") == "- stay\n- go\n\t- child too\n"
    assert [each["id"] for each in blocks(a, "From").values()][1:] == [go, child]
    assert outline.trashed(page="From") == []


def test_a_delete_a_snooze_and_a_move_made_apart_from_a_move_are_listed(pair, module_cluster):
    a, b = pair
    a.write("Left.md", "- drop\n- later\n- torn\n")
    a.write("Else.md", "- else\n")
    a.write("Came.md", "- top\n")
    module_cluster.converge()
    drop, later, torn = (block["id"] for block in blocks(a, "Left").values())
    with module_cluster.apart():
        for name in drop, later, torn:
            a.client.outline.move(page="Left", id=name, to="Came")
        changes = [{"do": "trash", "id": drop}, {"do": "snooze", "id": later, "until": 2**33}]
        b.client.outline.apply(page="Left", changes=changes)
        b.client.outline.move(page="Left", id=torn, to="Else")
    assert module_cluster.converge()["Came.md"] == b"- top\n- drop\n- later\n- torn\n"
    assert a.read("Else.md") == "- else\n- torn\n"
    a.write("Left.md", "- fresh words\n")
    module_cluster.converge()
    listed = [(item["path"], item["kind"], item["shown"]) for item in b.json("review")]
    assert sorted(listed) == [
        ("Left.md", "deleted", ["- drop"]),
        ("Left.md", "moved", ["- torn"]),
        ("Left.md", "snoozed", ["- later"]),
    ]
    assert "to another page" in a.run("review", "--dismiss-all").stdout
    assert a.json("review") == []


def test_the_manuals_roll_over_on_two_devices_apart_leaves_each_task_once(pair, module_cluster):
    a, b = pair
    code = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.S)[1]
    code = code.replace("date.today()", "date(2026, 3, 2)")
    yesterday, today = "journals/2026_03_01.md", "journals/2026_03_02.md"
    a.write(yesterday, "- TODO call\n\t- TODO find number\n- DONE shop\n- Work\n\t- DOING report\n")
    module_cluster.converge()
    ids = {text: block["id"] for text, block in blocks(a, yesterday).items()}
    with module_cluster.apart():
        for device, note in (b, "- from b\n"), (a, "- from a\n"):
            device.write(today, note)
            device.wait(local=True)
        for device in pair:
            subprocess.run([sys.executable, "-c", code], env=device.environment, check=True)
    module_cluster.converge()
    assert a.read(yesterday) == "- DONE shop\n- Work\n"
    assert a.read(today) == "- from b\n- from a\n- TODO call\n\t- TODO find number\n- DOING report\n"
    assert all(block["id"] == ids[text] for text, block in blocks(b, today).items() if text in ids)
    assert a.call("review") == []


def test_what_a_device_apart_adds_to_a_moved_block_is_listed(pair, module_cluster):
    a, b = pair
    a.write("Old.md", "- stay\n- go\n")
    module_cluster.converge()
    with module_cluster.apart():
        a.json("outline", "new", "New")
        a.json("outline", "move", "Old", blocks(a, "Old")["go"]["id"], "--to", "New")
        b.write("Old.md", "- stay\n- go\n\t- late\n")
    module_cluster.converge()
    a.write("Old.md", "- first\n" + a.read("Old.md"))
    assert module_cluster.converge()["New.md"] == b"- go\n"
    for device in pair:
        assert [(item["kind"], item["shown"]) for item in device.call("review")] == [("kept", ["- late"])]
