"""A block moved to another page, on devices that are apart."""

import random
import textwrap

import pytest

from ramet.crdt.author.outline.editor import Place
from ramet.crdt.author.outline.reading import read_outline, read_trash
from ramet.crdt.author.outline.transfer import transfer
from ramet.crdt.format.page import Page
from ramet.crdt.format.page.ops.payload import SET
from tests.crdt.author.outline.test_outline import blocks, change, ids
from tests.crdt.format.page.devices import Device

OLD = "- stay\n- go\n\t- child\n- last\n"


def move(source, text, target, parent=None, key=b"page"):
    moving = transfer(source.page, ids(source)[text], target.page, Place(parent and ids(target)[parent]), key)
    source.mint(moving.leaving)
    target.mint(moving.arriving)


@pytest.mark.parametrize("moved_first", [True, False])
@pytest.mark.parametrize(
    ("old", "new", "listed"),
    [
        ("- go", "- go now", ["- go now"]),
        ("- child", "- child too", ["- child too"]),
        ("- last", "\t- new\n\t\t- inner\n- last", ["- new", "- inner"]),
        ("- go", "- go\n  due:: May", ["due:: May"]),
        ("- last", "- sibling\n\t- its child\n- last", []),
        ("- go", "\t- under stay\n- go", []),
        ("- last", "- last\n\t- under last", []),
    ],
)
def test_what_a_peer_wrote_in_the_block_is_listed(old, new, listed, moved_first):
    one = Device().save(OLD)
    other = Device(one)
    steps = [lambda: move(one, "go", Device().save("")), lambda: other.save(OLD.replace(old, new))]
    for step in steps if moved_first else reversed(steps):
        step()
    for page in one.pull(other).page, Page(one.folded()):
        assert [text for conflict in page.conflicts() for text in conflict.shown] == listed


@pytest.mark.parametrize("moved_first", [True, False])
@pytest.mark.parametrize(
    ("apart", "listed"),
    [
        ({"do": "trash", "id": "go"}, [("deleted", ["- go", "- child"])]),
        ({"do": "trash", "id": "child"}, [("deleted", ["- child"])]),
        ({"do": "snooze", "id": "child", "until": 9}, [("snoozed", ["- child"])]),
        ({"do": "snooze", "id": "go", "until": None}, [("snoozed", ["- go"])]),
        ({"do": "collapse", "id": "go", "collapsed": False}, []),
        ({"do": "trash", "id": "last"}, []),
        ({"do": "snooze", "id": "stay", "until": 9}, []),
        ("the same move", []),
    ],
)
def test_a_peers_delete_or_snooze_in_the_block_is_listed(apart, listed, moved_first):
    one = change(Device().save(OLD), {"do": "snooze", "id": "go", "until": 5}, {"do": "collapse", "id": "go"})
    other = Device(one)
    steps = [
        lambda: move(one, "go", Device().save("")),
        lambda: move(other, "go", Device().save("")) if apart == "the same move" else change(other, apart),
    ]
    for step in steps if moved_first else reversed(steps):
        step()
    found = one.pull(other).page.conflicts()
    assert [(each.kind, each.shown) for each in found] == listed
    assert other.pull(one).page.conflicts() == found
    assert [each.id for each in Page(one.folded()).conflicts()] == [each.id for each in found]


@pytest.mark.parametrize(
    ("text", "parent", "key", "listed"),
    [
        ("go", None, b"page", []),
        ("go", None, b"other", ["- go"]),
        ("go", "top", b"page", []),
        ("child", None, b"page", []),
        ("child", None, b"other", ["- child"]),
        ("last", None, b"other", []),
    ],
)
def test_a_block_that_two_devices_move_to_different_pages_is_listed_once(text, parent, key, listed):
    one, target = Device().save(OLD), Device().save("- top\n")
    other = Device(one)
    move(one, "go", Device(target))
    move(other, text, Device(target), parent, key)
    found = one.pull(other).page.conflicts()
    assert [(each.kind, *each.shown) for each in found] == [("moved", row) for row in listed]
    assert other.pull(one).page.conflicts() == found
    assert [each.id for each in Page(one.folded()).conflicts()] == [each.id for each in found]


def move_to(source, text, target, **place):
    place = Place(**{side: ids(target)[beside] for side, beside in place.items()})
    moving = transfer(source.page, ids(source)[text], target.page, place, b"page")
    source.mint(moving.leaving)
    target.mint(moving.arriving)


def test_a_block_put_beside_different_siblings_is_listed_until_one_copy_goes():
    old, one = Device().save(OLD), Device().save("- a\n- b\n- c\n")
    other = Device(one)
    move_to(Device(old), "go", one, after="a")
    move_to(Device(old), "go", other, after="b")
    assert one.pull(other).text == "- a\n- go\n\t- child\n- b\n- go\n\t- child\n- c\n"
    assert [(each.kind, each.line, each.shown) for each in one.page.conflicts()] == [("moved", 5, ["- go"])]
    for text in "- a\n- b\n- go\n\t- child\n- c\n", "- a\n- go\n\t- child\n- b\n- c\n":
        assert not Device(one).save(text).page.conflicts()


@pytest.mark.parametrize("devices", [1, 2])
@pytest.mark.parametrize("text", ["go", "quite other words"])
def test_a_block_that_comes_back_to_a_page_shows_once_and_is_not_listed(text, devices):
    today, later = Device().save("- a\n"), Device().save("")
    move(Device().save(OLD), "go", today)
    move(today, "go", later)
    later.save(later.text.replace("go", text))
    copies = [Device(today) for _ in range(devices)]
    for copy in copies:
        move(Device(later), text, copy)
    merged = Device(*copies)
    assert (merged.text, merged.page.conflicts()) == (f"- a\n- {text}\n\t- child\n", [])


def test_a_block_that_two_devices_move_to_one_page_stands_once_or_is_listed():
    draw, listed = random.Random(1), 0
    for _ in range(150):
        old = Device().save(OLD.replace("- go", draw.choice(["- go", "1. go", "* go"])))
        target = Device().save(
            draw.choice(["- a\n- b\n- c\n", "# H\n- a\n\t- b\n\t- c\n", "a\n\nb\n\n- c\n"])
        )
        sources, targets, third = (
            [Device(old), Device(old)],
            [Device(target), Device(target)],
            Device().save(""),
        )
        for source, page in zip(sources, targets, strict=True):
            text = draw.choice(["go", "go", "child"])
            move_to(source, text, page, **{draw.choice(["parent", "after", "before"]): draw.choice("abc")})
            if page is targets[0] and draw.random() < 0.3:
                move(page, text, third, key=b"third")
        source, page = Device(*sources), Device(*targets)
        found = source.page.conflicts() + page.page.conflicts()
        for word in "go", "child":
            copies = (source.text + page.text + third.text).count(word)
            assert copies == 1 or (copies == 2 and found), page.text
        assert [each.id for each in Page(page.folded()).conflicts()] == [
            each.id for each in page.page.conflicts()
        ]
        listed += bool(found)
    assert 50 < listed < 150


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize(
    ("then", "left"),
    [
        (lambda page: move(page, "go", Device().save("")), ""),
        (lambda page: change(page, {"do": "collapse", "id": "go"}), "- go\n  collapsed:: true\n\t- child\n"),
        (lambda page: change(page, {"do": "edit", "id": "go", "text": "go\non"}), "- go\n  on\n\t- child\n"),
    ],
)
def test_two_devices_move_a_block_to_one_page_and_one_goes_on_with_it(then, left, first):
    old, one, other = Device().save(OLD), Device().save(""), Device().save("")
    steps = [lambda: (move(Device(old), "go", one), then(one)), lambda: move(Device(old), "go", other)]
    for step in steps if first else reversed(steps):
        step()
    for page in one.pull(other).page, Page(one.folded()):
        assert (page.render().decode(), page.conflicts()) == (left, [])


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("template", ["", "-", "- here\n"])
def test_a_block_that_two_devices_move_to_one_page_and_one_trashes_is_listed(template, first):
    old, one = Device().save(OLD), Device().save(template)
    other, trash = Device(one), {"do": "trash", "id": "go"}
    steps = [
        lambda: (move(Device(old), "go", one), change(one, trash)),
        lambda: move(Device(old), "go", other),
    ]
    for step in steps if first else reversed(steps):
        step()
    for page in one.pull(other).page, Page(one.folded()):
        assert [(each.kind, each.shown) for each in page.conflicts()] == [
            ("kept", ["- go"]),
            ("kept", ["- child"]),
        ]
    change(one, trash)
    assert "go" not in one.text
    assert not one.page.conflicts()


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize(
    ("template", "parent"),
    [
        ("", None),
        ("---\na: 1\n---\n", None),
        ("Prose.\n\n", None),
        ("# Day\n\n## Log\n- x\n\n## Tasks\n", None),
        ("- Tasks\n", "Tasks"),
    ],
)
def test_tasks_that_two_devices_move_to_one_page_show_once(template, parent, seed):
    chance = random.Random(seed)
    tasks = [f"TODO task {n}" for n in range(chance.choice([1, 3, 25]))]
    old = Device().save(
        "".join(f"- {task}\n" + f"\t- under {task}\n" * chance.randrange(2) for task in tasks)
    )
    had = {block["text"]: block["id"] for block in blocks(old)}
    todays, turns = [Device(), Device()], []
    for who, today in enumerate(todays):
        start = chance.choice(["", "-", f"- note {who}\n", f"- note {who}\n\t- more {who}\n-\n"])
        start = template + (textwrap.indent(start, "\t") if parent else start)
        source = Device(old)
        turns.append([lambda today=today, start=start: today.save(start)])
        turns[-1] += [lambda each=(source, task, today): move(*each, parent) for task in tasks]
    while turns := [each for each in turns if each]:
        chance.choice(turns).pop(0)()
    merged = Device(*todays)
    for page in merged.page, Page(merged.folded()):
        found = [block for block in read_outline(page)["blocks"] if "task" in block["text"]]
        assert sorted((block["text"], block["id"]) for block in found) == sorted(had.items())
        assert all(b["parent"] == had.get(b["text"][6:]) for b in found if b["text"].startswith("under"))
        assert not page.conflicts()
        assert all(
            page.render().decode().splitlines().count(row) == 1
            for row in template.splitlines()
            if row.strip("-")
        )


@pytest.mark.parametrize("text", ["- go\n", "- go\n\t- child\n", "# H\n\nProse.\n", "title:: T\n\n- a\r\n"])
def test_a_block_stays_apart_from_what_the_page_has(text):
    source, target = Device().save(OLD), Device().save(text)
    had = blocks(target) + blocks(source)[1:3]
    move(source, "go", target)
    assert [(b["id"], b["text"]) for b in blocks(target)] == [(b["id"], b["text"]) for b in had]


def test_a_block_that_returns_has_its_id_and_no_old_snooze():
    one, two = change(Device().save("- go\n"), {"do": "snooze", "id": "go", "until": 9}), Device().save("")
    name = ids(one)["go"]
    move(one, "go", two)
    move(change(two, {"do": "snooze", "id": "go", "until": None}), "go", one)
    assert [(block["id"], block["snoozed_until"]) for block in blocks(one)] == [(name, None)]
    assert change(one, {"do": "edit", "id": name, "text": "back"}).text == "- back\n"


def test_a_block_put_before_an_empty_bullet_lands_there_with_its_own_id():
    source, target = Device().save("-\n- go\n"), Device().save("- top\n")
    had = blocks(source)
    move(change(source, {"do": "snooze", "id": had[0]["id"], "until": 9}), "", target)
    target.mint(transfer(source.page, had[1]["id"], target.page, Place(before=had[0]["id"]), b"").arriving)
    found = [(block["id"], block["snoozed_until"]) for block in blocks(target)[1:]]
    assert found == [(had[1]["id"], None), (had[0]["id"], 9)]


def test_a_collapsed_mark_reads_as_collapsed_until_it_is_expanded():
    device = Device().save("- a\n")
    device.mint(device.page.op([[SET, device.page.lines.refs(device.page.view.slots), "collapsed", True]]))
    assert (blocks(device)[0]["collapsed"], device.text) == (True, "- a\n")
    for collapsed, text in (False, "- a\n"), (True, "- a\n  collapsed:: true\n"), (False, "- a\n"):
        change(device, {"do": "collapse", "id": "a", "collapsed": collapsed})
        assert (blocks(device)[0]["collapsed"], device.text) == (collapsed, text)
    assert read_trash(device.page) == []


@pytest.mark.parametrize("moved_first", [True, False])
def test_a_peers_edit_of_the_new_parent_holds(moved_first):
    one = Device().save("## Tasks\n- TODO plan\n- end\n")
    other = Device(one)
    steps = [
        lambda: move(Device().save(OLD), "go", one, "TODO plan"),
        lambda: other.save("## Tasks today\n- DONE plan\n- end\n"),
    ]
    for step in steps if moved_first else reversed(steps):
        step()
    assert one.pull(other).text == "## Tasks today\n- DONE plan\n\t- go\n\t\t- child\n- end\n"
    assert not one.page.conflicts()
