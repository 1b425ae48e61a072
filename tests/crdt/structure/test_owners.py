"""A merge gives no line an owner that its author did not."""

from itertools import permutations

import pytest

from ramet.crdt.format.page import Page
from tests.crdt.format.page.devices import Device, merges
from tests.crdt.structure.outcomes import outcomes


@pytest.mark.parametrize(
    ("name", "base", "a", "b", "both"),
    [
        (
            "a.md",
            "## Doing\n\n- [ ] paint\n\n\n## Waiting\n\n- [ ] gate\n\n\n## Done\n",
            "## Doing\n\n- [ ] paint\n- [ ] gate\n\n\n## Waiting\n\n\n\n## Done\n",
            "## Doing\n\n- [ ] paint\n\n\n## Waiting\n\n- [ ] gate\n- [ ] oil\n\n\n## Done\n",
            "## Doing\n\n- [ ] paint\n- [ ] gate\n\n\n## Waiting\n\n- [ ] oil\n\n\n## Done\n",
        ),
        (
            "a.org",
            "* Work\n** TODO Bill\n* Home\n",
            "* Work\n** TODO Bill\n** TODO Train\n* Home\n",
            "* Work\n** TODO Bill\nDEADLINE: <2027-02-01 Mon>\n* Home\n",
            "* Work\n** TODO Bill\nDEADLINE: <2027-02-01 Mon>\n** TODO Train\n* Home\n",
        ),
        (
            "a.org",
            "* Bill\n* Home\n",
            "* Bill\n* Train\n* Home\n",
            "* Bill\ntext\n* Home\n",
            "* Bill\ntext\n* Train\n* Home\n",
        ),
        (
            "a.org",
            "* Bill\n",
            "* Bill\ntext\n",
            "* Bill\n:PROPERTIES:\n:ID: 1\n:END:\n",
            "* Bill\n:PROPERTIES:\n:ID: 1\n:END:\ntext\n",
        ),
        (
            "a.org",
            "* Bill\n",
            "* Bill\n:LOGBOOK:\nCLOCK: [2027-01-01 Fri 10:00]\n:END:\n",
            "* Bill\nSCHEDULED: <2027-02-01 Mon>\n:PROPERTIES:\n:ID: 1\n:END:\n",
            (
                "* Bill\nSCHEDULED: <2027-02-01 Mon>\n:PROPERTIES:\n:ID: 1\n:END:\n"
                ":LOGBOOK:\nCLOCK: [2027-01-01 Fri 10:00]\n:END:\n"
            ),
        ),
        (
            "a.org",
            "* A\n** x\n* B\n** y\n",
            "* A\n* B\n** y\n*** x\n",
            "* A\n** x\nDEADLINE: <2027-02-01 Mon>\n*** kid\n** new\n* B\n** y\n",
            "* A\n** new\n* B\n** y\n*** x\nDEADLINE: <2027-02-01 Mon>\n**** kid\n",
        ),
        (
            "a.md",
            "- first\n- second\n\t- child\n- third\n",
            "- first\n- third\n",
            "- first\n- second\n  collapsed:: true\n\t- child\n- third\n",
            "- first\n- third\n",
        ),
        (
            "a.md",
            "- a\n  collapsed:: true\n- b\n- c\n",
            "- a\n- b\n  collapsed:: true\n- c\n",
            "- b\n- c\n",
            "- b\n  collapsed:: true\n- c\n",
        ),
        (
            "a.md",
            "# A\n- x\n# B\n- y\n",
            "# A\n- x\n- y\n",
            "# A\n- x\n# B\n- y\n- z\n",
            "# A\n- x\n- y\n- z\n",
        ),
    ],
)
def test_a_line_stays_with_its_owner(name, base, a, b, both):
    assert outcomes(base, a, b, name) == {(both,)}


@pytest.mark.parametrize(
    ("name", "base", "a", "b", "both"),
    [
        ("a.md", "# A\n- x\n# B\n- y\n", "# A\n- x\n", "# A\n- x\n# B\n- y\n- z\n", "# A\n- x\n# B\n- z\n"),
        ("a.md", "- a\n- b\n", "- a\n", "- a\n- b\n  id:: 7\n", "- a\n- b\n  id:: 7\n"),
        (
            "a.org",
            "* A\n* B\n",
            "* A\n",
            "* A\n* B\nDEADLINE: <2027-02-01 Mon>\n",
            "* A\n* B\nDEADLINE: <2027-02-01 Mon>\n",
        ),
    ],
)
def test_a_deleted_owner_stays_for_a_new_line_and_is_listed(name, base, a, b, both):
    assert outcomes(base, a, b, name) == {(both, "kept")}


ORPHANS = [
    ("- o\n- p\n  - c\n", "- o\n", "- o\n- p\n  - c!\n", "- o\n- c!\n"),
    ("- p\n  - c\n- q\n", "- q\n", "- p\n  - c\n  - n\n- q\n", "  - n\n- q\n"),
    ("- p\n\t- c\n- q\n", "- q\n", "- p\n\t- c\n\t- n\n- q\n", "- n\n- q\n"),
    ("- o\n- p\n- q\n", "- o\n- q\n", "- o\n- p\n  - q\n", "- o\n- q\n"),
    ("- o\n  - p\n", "- o\n", "- o\n  - p\n    - n\n", "- o\n    - n\n"),
    ("- o\n\t- p\n", "- o\n", "- o\n\t- p\n\t\t- n\n", "- o\n\t- n\n"),
    ("- o\n  - s\n  - p\n", "- o\n  - s\n", "- o\n  - s\n  - p\n    - n\n", "- o\n  - s\n  - n\n"),
    ("- o\n- p\n", "- o\n", "- o\n- p\n  collapsed:: true\n  - n\n", "- o\n- n\n"),
    ("- o\n- p\n\t- c\n", "- o\n", "- o\n- p\n\t- c\n\t  id:: 7\n", "- o\n- c\n  id:: 7\n"),
    (
        "- o\n- p\n",
        "- o\n",
        "- o\n- p\n\t- n\n\t  id:: 7\n\t  ```\n\t  - x\n\t  ```\n\t\t- kid\n",
        "- o\n- n\n  id:: 7\n  ```\n  - x\n  ```\n\t- kid\n",
    ),
]


@pytest.mark.parametrize(("base", "a", "b", "both"), ORPHANS)
def test_an_item_outlives_its_deleted_parent_and_no_other_adopts_it(base, a, b, both):
    assert outcomes(base, a, b) == {(both, "kept")}


@pytest.mark.parametrize(("base", "a", "b", "both"), ORPHANS)
def test_an_orphan_keeps_its_place_and_its_listing_through_later_saves(base, a, b, both):
    for device in merges(base, a, b):
        again = Device(Device(device).save("top\n\n" + both), Device(device).save(both + "\nend\n"))
        assert again.text == f"top\n\n{both}\nend\n"
        assert [each.id for each in again.page.conflicts()] == [each.id for each in device.page.conflicts()]


@pytest.mark.parametrize(
    ("base", "a", "both"),
    [
        ("- o\n- p\n  - c{}\n", "- o\n", "- o\n- c{}\n"),
        ("- o\n\t- s\n- p\n\t- q\n\t\t- c{}\n- z\n", "- o\n\t- s\n- z\n", "- o\n\t- s\n- c{}\n- z\n"),
        ("- o\n- p\n  due:: May{}\n", "- o\n", "- o\n- p\n  due:: May{}\n"),
        ("x\n```\nls{}\n```\n", "x\n", "x\n```\nls{}\n```\n"),
    ],
)
def test_a_delete_between_two_saves_of_a_line_gives_it_no_other_owner(base, a, both):
    typing = Device().save(base.format("")).save(base.format(" d"))
    for saves in permutations([a, base.format(" d e")]):
        device = Device(*(Device(typing).save(text) for text in saves))
        assert device.text == Page(device.folded()).render().decode() == both.format(" d e")
        assert [each.kind for each in device.page.conflicts()] == ["kept"]
        device.save(device.text + "end\n").save(device.text.replace("\n- c", "\n  - c"))


@pytest.mark.parametrize("base", ["- o\n- p x\n  - c\n", "- o\n- p x\n- q y\n"])
def test_the_items_that_replace_a_deleted_parent_do_not_adopt_its_new_child(base):
    a = "- o\n- wholly new\n- other one\n"
    assert outcomes(base, a, base + "  - n\n") == {
        (a + "- n\n", "kept"),
        (a.replace("o\n", "o\n- n\n", 1), "kept"),
    }


def test_one_orphan_does_not_adopt_another_and_an_edit_settles_it():
    base = "- p\n  - c\n  - d\n- q\n"
    for device in merges(base, "- q\n", "- p\n  - c\n  - one\n  - d\n    - two\n- q\n"):
        assert device.text == "  - one\n  - two\n- q\n"
        assert [each.shown for each in device.page.conflicts()] == [["- one"], ["- two"]]
        device.save("  - one more\n    - two\n- q\n")
        assert [each.shown for each in device.page.conflicts()] == [["- two"]]


def test_an_edited_card_and_a_new_table_row_keep_their_deleted_owners():
    base, table = "## A\n- a\n## B\n- buy milk\n", "x\n| a | b |\n|---|---|\n"
    assert outcomes(base, "## A\n- a\n", base.replace("milk", "oat milk")) == {
        (base.replace("milk", "oat milk"), "kept")
    }
    assert outcomes(table + "| 1 | 2 |\n", "x\n", table + "| 1 | 2 |\n| 5 | 6 |\n") == {
        (table + "| 5 | 6 |\n", "kept")
    }


def test_in_a_long_page_many_cards_move_and_not_the_heading_that_they_pass():
    cards, rest = (
        "".join(f"- {word} {at}\n" for at in range(size)) for word, size in (("card", 40), ("old", 300))
    )
    base, a = f"## A\n- stays\n{cards}## B\n## C\n{rest}", f"## A\n- stays\n## B\n{cards}## C\n{rest}"
    b = base.replace("- card 20\n", "- card 20\n- new\n")
    assert outcomes(base, a, b) == {(a.replace("- stays\n", "- stays\n- new\n"),)}


def test_a_card_that_is_moved_and_dated_takes_its_new_note_along():
    base = "## A\n- [ ] buy milk\n## B\n"
    a = "## A\n## B\n- [x] buy milk ✅ 2027-01-01\n"
    assert outcomes(base, a, base.replace("milk\n", "milk\n\toat\n")) == {(a + "\toat\n",)}


def test_an_outdented_child_stays_behind_when_its_parent_moves():
    base, moved = "- a\n\t- b\n\t- c\n- d\n\t- e\n\t- f\n", "- d\n\t- e\n\t- a\n\t\t- b\n\t\t- c\n\t- f\n"
    assert outcomes(base, moved, base.replace("\t- c", "- c")) == {
        ("- c\n" + moved.replace("\t\t- c\n", ""),)
    }


@pytest.mark.parametrize(
    ("name", "top", "nested"), [("a.md", "-", "\t-"), ("a.md", "##", "###"), ("a.org", "**", "***")]
)
def test_a_new_sibling_of_an_item_that_is_nested_or_outdented_changes_no_owner(name, top, nested):
    flat, tree = f"{top} p\n{top} x\n", f"{top} p\n{nested} x\n"
    assert outcomes(flat, tree, f"{top} p\n{top} n\n{top} x\n", name) == {(f"{tree}{top} n\n",)}
    assert outcomes(tree, flat, f"{tree}{nested} n\n", name) == {(f"{top} p\n{nested} n\n{top} x\n",)}


def test_a_new_row_follows_columns_that_changed_places():
    base, swapped = "| a | b |\n|---|---|\n| 1 | 2 |\n", "| b | a |\n|---|---|\n| 2 | 1 |\n"
    assert outcomes(base, swapped, base + "| 5 | 6 |\n") == {(swapped + "| 6 | 5 |\n",)}


def test_an_org_page_that_both_created_keeps_a_deadline_with_its_heading():
    for device in merges(None, "* J\n** x\n", "* J\nDEADLINE: <2027-02-01 Mon>\n** y\n", name=b"a.org"):
        assert device.text.startswith("* J\nDEADLINE")


def test_an_org_heading_has_one_planning_line_and_one_drawer():
    a = "* A\nDEADLINE: <2027-02-01 Mon>\n:PROPERTIES:\n:ID: 1\n:END:\n"
    b = "* A\nSCHEDULED: <2027-01-04 Mon>\n:PROPERTIES:\n:EFFORT: 2\n:END:\n"
    for (text,) in outcomes("* A\n", a, b, "a.org"):
        _, planning, opening, *keys, end = text.splitlines()
        assert sorted(planning.split(">")[:2], key=str.strip) in (
            ["DEADLINE: <2027-02-01 Mon", " SCHEDULED: <2027-01-04 Mon"],
            [" DEADLINE: <2027-02-01 Mon", "SCHEDULED: <2027-01-04 Mon"],
        )
        assert (opening, sorted(keys), end) == (":PROPERTIES:", [":EFFORT: 2", ":ID: 1"], ":END:")


@pytest.mark.parametrize(
    ("base", "a", "b"),
    [
        ("- x\n  more\n", "- x\n  id:: a\n  more\n", "- x\n  more\n  id:: b\n"),
        ("- p\n- x\n", "- p\n\t- x\n\t  id:: a\n", "- p\n- x\n  id:: b\n"),
        ("- x\n- y\n- z\n", "- y\n- z\n- x\n  id:: a\n", "- x\n  id:: b\n- y\n- z\n"),
        ("- x\n", "- x\n  SCHEDULED: <2027-01-04 Mon>\n  id:: a\n", "- x\n  id:: b\n  collapsed:: true\n"),
        ("# x\n", "# x\nid:: a\n", "# x\nid:: b\n"),
    ],
)
def test_a_block_has_one_id_and_the_other_is_listed(base, a, b):
    for device in merges(base, a, b):
        [[lost]] = [conflict.lost for conflict in device.page.conflicts()]
        assert device.text.count("id::") == 1 and lost in ("id:: a", "id:: b") and lost not in device.text


def test_a_new_sibling_stays_out_of_an_outdented_heading_that_a_third_device_wrote_under():
    base = "* Day\n** Log\n*** One\n*** Two\n"
    sides = "* Day\n* Log\n** One\n** Two\n", base + "** New\n", base.replace("One\n", "One\ntext\n")
    results = {device.text for device in merges(base, *sides, name=b"a.org")}
    assert results == {"* Day\n** New\n* Log\n** One\ntext\n** Two\n"}


def test_a_bullet_that_moves_beside_its_equal_counts_as_the_second_and_keeps_its_new_child():
    base, moved = "- o\n  - see there\n- p\n  - see there\n", "- o\n  - see there\n  - see there\n- p\n"
    assert outcomes(base, moved, base + "    - new\n") == {(moved.replace("- p", "    - new\n- p"),)}


def test_a_word_stays_deleted_from_a_line_that_another_device_once_wrote_again_as_an_owner():
    origin = Device().save("- tea\n")
    met = Device(Device(origin).save("- tea today\n"), Device(origin).save("- tea\n  - green\n"))
    assert met.text == "- tea today\n  - green\n"
    sides = Device(met).save("- tea\n  - green\n"), Device(met).save("- chai today\n  - green\n")
    assert Device(*sides).text == "- chai\n  - green\n"
