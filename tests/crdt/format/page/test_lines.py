"""Edits made apart, to the lines and words of a page. `merged` tries every order of clock and arrival."""

import pytest

from ramet.crdt.author.page.diff import diff
from tests.crdt.format.page.devices import Device, merged, merges


@pytest.mark.parametrize(
    ("base", "a", "b", "both"),
    [
        ("one\ntwo\n", "ONE\ntwo\n", "one\nTWO\n", "ONE\nTWO\n"),
        ("one\ntwo\nthree\n", "one\nthree\n", "one\ntwo\nthree!\n", "one\nthree!\n"),
        ("the quick fox\n", "the slow fox\n", "the quick dog\n", "the slow dog\n"),
        ("the quick fox\n", "see the quick fox\n", "the quick fox run\n", "see the quick fox run\n"),
        ("a big red dog\n", "a red dog\n", "a big blue dog\n", "a blue dog\n"),
        ("walk the dog\n", "walk the big dog\n", "walk the cat\n", "walk the big cat\n"),
        ("Hello world.\n", "Hello there.\n", "Hello world. More.\n", "Hello there. More.\n"),
        ("- [ ] buy milk\n", "- [x] buy milk\n", "- [ ] buy oat milk\n", "- [x] buy oat milk\n"),
        ("- [ ] mlik\n", "- [x] mlik\n", "- [ ] milk\n", "- [x] milk\n"),
        ("- call Bob\n", "- TODO call Bob\n", "- call Bob today\n", "- TODO call Bob today\n"),
        ("Title\n", "# Title\n", "Title two\n", "# Title two\n"),
        ("| a | 1 | 2 |\n", "| a | 5 | 2 |\n", "| a | 1 | 7 |\n", "| a | 5 | 7 |\n"),
        ("café au lait\n", "thé au lait\n", "café au miel\n", "thé au miel\n"),
        ("今天我去商店买东西\n", "明天我去商店买东西\n", "今天我去市场买东西\n", "明天我去市场买东西\n"),
        ("one two", "uno two", "one dos", "uno dos"),
        ("one two", "uno two three", "one dos", "uno dos three"),
        ("one\ntwo", "one\ntwo\n", "one\ntwo too", "one\ntwo too\n"),
        ("x\ny\nz\n", "x\np q\nr s\nz\n", "x\nabove\ny\nz\n", "x\nabove\np q\nr s\nz\n"),
        ("x\ny\nz\n", "x\np q\nr s\nz\n", "x\ny\nbelow\nz\n", "x\np q\nr s\nbelow\nz\n"),
        (
            "First one here.\n\nSecond one there.\n",
            "New.\n\nFirst one is here.\n\nSecond one is there.\n",
            "First one here. Yes.\n\nSecond one there.\n",
            "New.\n\nFirst one is here. Yes.\n\nSecond one is there.\n",
        ),
        (
            "- TODO\n  a b\n- TODO\n  c d\n",
            "- TODO\n  c d\n",
            "- TODO\n  a b\n- DONE\n  c d\n",
            "- DONE\n  c d\n",
        ),
    ],
)
def test_changes_to_different_lines_or_words_both_hold(base, a, b, both):
    assert merged(base, a, b) == {both}


def test_words_merge_over_several_saves_and_three_devices():
    a = ["A b c d e\n", "A a2 b c d e\n", "A1 a2 b c d e\n"]
    assert merged("a b c d e\n", a, "a b C d e\n", ["a b c d E\n", "a b c d E f\n"]) == {"A1 a2 b C d E f\n"}


def test_a_merged_line_merges_again():
    base = Device().save("a b c d\n")
    a, b, c = (Device(base).save(text) for text in ("A b c d\n", "a B c d\n", "a b C d\n"))
    a.pull(b).save("A B c D\n")
    b.pull(c).save("x a B C d\n")
    assert Device(a, b).text == "x A B C D\n"


def test_a_box_ticked_again_is_not_mistaken_for_its_past():
    base = Device().save("- [ ] tea\n").save("- [x] tea\n").save("- [ ] tea\n")
    a, b = Device(base).save("- [x] tea\n"), Device(base).save("- [ ] green tea\n")
    assert Device(a, b).text == "- [x] green tea\n"


def test_tags_added_to_one_line_both_hold():
    assert merged("idea\n", "idea #a\n", "idea #b\n") == {"idea #a #b\n", "idea #b #a\n"}


@pytest.mark.parametrize(
    ("base", "a", "b"),
    [
        ("start", "\na1\na2\na3", "\nb1\nb2"),
        ("- start", "\n- a1\n\t- a2\n- a3", "\n- b1\n\t- b2"),
        ("start", "\n\nAlice called\nfine\nbye a", "\n\nBob called\nfine\nbye b"),
        ("start", "\n\n## Ann\n\n- notes\n- a", "\n\n## Bob\n\n- notes\n- b"),
        ("start", "\n```\na\n\nsame\n```", "\n```\nb\n\nsame\n```"),
        ("start", "\n\n$$\na\n$$", "\n\n$$\nb\n$$"),
        ("start", "\n\n| a |\n|---|\n| 1 |", "\n\n| b |\n|---|\n| 2 |"),
        ("start\n", "para a\n\n", "para b\n\n"),
        ("", "a1\na2\n", "b1\nb2\n"),
    ],
)
def test_appended_runs_stay_whole(base, a, b):
    assert merged(base, base + a, base + b) == {base + a + b, base + b + a}


@pytest.mark.parametrize("prepend", [False, True])
def test_runs_typed_line_by_line_do_not_interleave(prepend):
    base = Device().save("top\n")
    devices = {name: Device(base) for name in "abc"}
    for number in range(4):
        for name, device in devices.items():
            line = f"{name}{number}\n"
            device.save(device.text.replace("top\n", "top\n" + line) if prepend else device.text + line)
    order = "3210" if prepend else "0123"
    assert Device(*devices.values()).text.split() == ["top", *(name + n for name in "abc" for n in order)]


@pytest.mark.parametrize(
    ("base", "a", "b", "both"),
    [
        ("- p\n", "- p\n  - child\n", "- p\n- next\n", "- p\n  - child\n- next\n"),
        ("- p\n", "- p\n  id:: 1\n", "- p\n\t- child\n", "- p\n  id:: 1\n\t- child\n"),
        ("- p\n", "- p\n  id:: 1\n- next\n", "- p\n\t- child\n", "- p\n  id:: 1\n\t- child\n- next\n"),
        ("# A\nx\n", "# A\nx\ny\n", "# A\nx\n\n# B\nz\n", "# A\nx\ny\n\n# B\nz\n"),
        ("- x\n", "- x\n- y\n", "- x\n\nText.\n", "- x\n- y\n\nText.\n"),
    ],
)
def test_lines_added_at_one_place_stay_under_their_own_parent(base, a, b, both):
    assert merged(base, a, b) == {both}


@pytest.mark.parametrize(
    ("base", "a", "b", "both"),
    [
        ("teh end\n", "the end\n", "the end\n", "the end\n"),
        ("- [ ] tea\n", "- [x] tea\n", "- [x] tea\n", "- [x] tea\n"),
        ("teh end\n", ["th end\n", "the end\n"], "the end\n", "the end\n"),
        ("teh end\n", ["the end\n", "this end\n"], "the end\n", "this end\n"),
        ("teh big end\n", "the big end\n", "the big finish\n", "the big finish\n"),
        ("milk\n", "milk today\n", "milk today please\n", "milk today please\n"),
        ("a\n", "a\nx\ny\n", ["a\nx\n", "a\nx\ny\n"], "a\nx\ny\n"),
        ("a\n", "a\nbuy milk\n", ["a\nbuy mi\n", "a\nbuy milk\n"], "a\nbuy milk\n"),
        ("a\n", "a\nx\ny\n", "a\nx\ny\nmine\n", "a\nx\ny\nmine\n"),
        ("a\n", "a\nx\ny\n", "a\nmine\nx\ny\n", "a\nmine\nx\ny\n"),
        ("a\n", "a\nx\ny\n", "a\nx\nmine\ny\n", "a\nx\nmine\ny\n"),
        ("a\nb\n", "a\n\nb\n", "a\n\nb\n", "a\n\nb\n"),
        ("a\n", "a\n\n\n", "a\n\n\n", "a\n\n\n"),
        ("a\nb\n", "a\n\nx\n\nb\n", "a\n\nx\n\nb\n", "a\n\nx\n\nb\n"),
        ("a\nb\nc\n", "b\nc\na\n", "b\nc\na\n", "b\nc\na\n"),
        ("- a\n- b\n", "- a\n  - b\n", "- a\n  - b\n", "- a\n  - b\n"),
        ("- a\n- b\n", "- a\n  - b\n", "- a\n  - b\n    - c\n", "- a\n  - b\n    - c\n"),
        ("a\nold\nz\n", ["a\nz\n", "a\np q\nr s\nz\n"], "a\np q\nr s\nz\n", "a\np q\nr s\nz\n"),
        ("a\n", "a\n```\nx\n```\n", "a\n```\nx\n```\n", "a\n```\nx\n```\n"),
    ],
)
def test_the_same_change_counts_once(base, a, b, both):
    for device in merges(base, a, b):
        assert device.text == both
        assert device.page.conflicts() == []


def test_a_shared_start_counts_once():
    assert merged("a\n", "a\nx\np\n", "a\nx\nq\n") == {"a\nx\np\nq\n", "a\nx\nq\np\n"}
    assert merged("a\n", "a\nx\np\nz\n", "a\nx\nq\nz\n") == {"a\nx\np\nq\nz\n", "a\nx\nq\np\nz\n"}


@pytest.mark.parametrize(
    ("base", "a", "b"),
    [
        ("100", "150", "200"),
        ("cost: 100 euros", "cost: 150 euros", "cost: 200 euros"),
        ("pay 1,000", "pay 2,000", "pay 1,500"),
        ("on 2024-01-01", "on 2024-02-01", "on 2024-01-05"),
        ("colour", "color", "colours"),
        ("Mood:", "Mood: good", "Mood: bad"),
        ("a very big dog", "a big dog", "a rather big dog"),
        ("- [ ] buy milk", "- [x] buy milk", "- [ ] call Bob"),
    ],
)
def test_overlapping_edits_keep_both_lines_for_review(base, a, b):
    devices = merges(f"top\n{base}\nend\n", f"top\n{a}\nend\n", f"top\n{b}\nend\n")
    assert {device.text for device in devices} == {f"top\n{a}\n{b}\nend\n", f"top\n{b}\n{a}\nend\n"}
    for device in devices:
        [conflict] = device.page.conflicts()
        assert (conflict.kind, conflict.line, set(conflict.shown)) == ("overlap", 2, {a, b})


def overlap():
    return merges("top\npay 100\nend\n", "top\npay 150\nend\n", "top\npay 200\nend\n")[0]


@pytest.mark.parametrize("middle", ["pay 150\n", "pay 200\n", "pay 175\n", "", "pay 150\nor\npay 200\n"])
def test_an_overlap_ends_when_it_is_edited(middle):
    start = overlap()
    a, b = (Device(start).save(f"top\n{middle}end\n") for _ in "ab")
    assert a.pull(b).text == f"top\n{middle}end\n"
    assert a.page.conflicts() == []


def test_an_overlap_keeps_its_id_through_other_edits():
    device = overlap()
    [before] = device.page.conflicts()
    [after] = device.save("new\ntop\npay 150\npay 200\nmore\nend!\n").page.conflicts()
    assert (after.id, after.line) == (before.id, 3)


@pytest.mark.parametrize(
    ("base", "a", "b", "both"),
    [
        ("x\ny z\n", "x\n", "x\ny z too\n", "x\ny z too\n"),
        ("x\ny z\n", "", "x\ny z too\n", "y z too\n"),
        ("- p\n  - c\n  - d\n- q\n", "- q\n", "- p\n  - c!\n  - d\n- q\n", "  - c!\n- q\n"),
        (
            "One.\n\nA cut line.\n\nEnd.\n",
            "One.\n\nEnd.\n",
            "One.\n\nA new line.\n\nEnd.\n",
            "One.\n\nA new line.\nEnd.\n",
        ),
    ],
)
def test_an_edit_outlives_a_delete_and_is_listed(base, a, b, both):
    for device in merges(base, a, b):
        assert device.text == both
        assert [conflict.kind for conflict in device.page.conflicts()] == ["kept"]
        assert (
            device.save(both.replace("too", "also").replace("!", "?").replace("new", "old")).page.conflicts()
            == []
        )


@pytest.mark.parametrize(
    ("b", "both"),
    [
        ("- o\n- p\n  - c\n  - new\n- q\n", "- o\n- new\n- q\n"),
        ("- o\n- p\n  - c\n    - new\n- q\n", "- o\n- new\n- q\n"),
        ("- o\n  - p\n    - c\n- q\n", "- o\n- q\n"),
        ("- o\n- q\n- p\n  - c\n", "- o\n- q\n"),
    ],
)
def test_a_deleted_subtree_leaves_only_new_writing(b, both):
    assert merged("- o\n- p\n  - c\n- q\n", "- o\n- q\n", b) == {both}


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (["top\nx\n", "top\n"], "top\nx\n"),
        (["top\nx\n", "top\n", "top\nx\n"], "top\nx\n"),
        (["top\nx\n", "top\n", "top\nx\n"], "top\n"),
    ],
)
def test_a_line_typed_again_is_not_swallowed_by_its_earlier_delete(a, b):
    assert merged("top\n", a, b) == {"top\nx\n"}


def test_a_line_typed_again_outlives_a_peers_delete_of_the_first():
    assert merged("top\nx\n", ["top\n", "top\nx\n"], "top\n") == {"top\nx\n"}


def test_a_line_that_both_added_and_both_deleted_is_gone():
    assert merged("top\n", ["top\nx\n", "top\n"], ["top\nx\n", "top\n"]) == {"top\n"}


@pytest.mark.parametrize(
    ("base", "a", "b", "both"),
    [
        ("a\nb\n", "a\r\nb\r\n", "a\nb too\nc\n", "a\r\nb too\r\nc\r\n"),
        ("a\r\nb\r\n", "a\nb\n", "a\r\nb too\r\nc\r\n", "a\nb too\nc\n"),
        ("a\nb", "a\r\nb", "a\nb\nc", "a\r\nb\r\nc"),
        ("a\nb\n", "a\r\nb\r\n", "a\r\nb too\r\n", "a\r\nb too\r\n"),
        ("a\nb c\r\nd\n", "a\r\nb c\r\nd\r\n", "a\nb e\r\nd\n", "a\r\nb e\r\nd\r\n"),
        ("a\r\nb\r\n", "a\r\nb\r\nc\n", "a too\r\nb\r\n", "a too\r\nb\r\nc\n"),
        ("a\n", "\ufeffa\n", "first\na too\n", "\ufefffirst\na too\n"),
    ],
)
def test_line_ends_change_apart_from_text(base, a, b, both):
    assert merged(base, a, b) == {both}


@pytest.mark.parametrize(
    ("copy", "result"),
    [
        ("one two\n", "one two\nthree four\n"),
        ("one two\nmine\n", "one two\nmine\nthree four\n"),
        ("three four\r\none two\r\n", "one two\nthree four\n"),
        ("one\nthree four\n", "one two\nthree four\n"),
        ("one two more\nthree four\n", "one two more\nthree four\n"),
        ("one 2\nthree four\n", "one 2\none two\nthree four\n"),
        ("", "one two\nthree four\n"),
    ],
)
def test_a_joiners_copy_adds_and_never_deletes(copy, result):
    device = Device().save("one two\nthree four\n")
    device.mint(diff(device.page, copy.encode(), additive=True))
    assert device.text == result
    assert diff(device.page, copy.encode(), additive=True) is None


@pytest.mark.parametrize("copy", ["pay 150 today\n", "pay 200 today\n"])
def test_a_joiners_rewording_of_either_side_of_an_overlap_is_kept(copy):
    origin = Device().save("pay 100\n")
    device = Device(Device(origin).save("pay 150\n"), Device(origin).save("pay 200\n"))
    device.mint(diff(device.page, copy.encode(), additive=True))
    assert copy in device.text


def test_a_joiners_value_does_not_displace_the_current_one():
    device = Device().save("---\nstatus: done\n---\n")
    device.mint(diff(device.page, b"---\nstatus: draft\n---\n", additive=True))
    assert device.text == "---\nstatus: done\n---\n"
    assert [conflict.lost for conflict in device.page.conflicts()] == [["status: draft"]]


@pytest.mark.parametrize(
    ("base", "commits"),
    [
        ("a\n\nb\n", ["a\n\nnew one\n\nb\n", "a\n\nnew one here\nnew two\n\nb\n"]),
        ("a\nteh old dog\n", ["a\nthe old dog\nx1\n", "a\nthe young dog\nx0\nx1\nx2\n"]),
        ("- a\n", ["- a\n- b\n- c\n", "- a\n- b two\n  - kid\n- c two\n"]),
    ],
)
def test_commits_pulled_one_by_one_and_at_once_count_once(base, commits):
    assert merged(base, commits, commits[-1]) == {commits[-1]}
    assert merged(base, [*commits, commits[-1] + "end\n"], commits[-1]) == {commits[-1] + "end\n"}


def test_a_tick_merges_with_the_same_tick_and_a_date():
    assert merged("- [ ] pay\n", "- [x] pay ✅ 2027-01-01\n", "- [x] pay\n") == {"- [x] pay ✅ 2027-01-01\n"}
    assert merged("- LATER x\n", "- NOW x\n", "- DONE x y\n") == {"- NOW x y\n", "- DONE x y\n"}


def test_a_contested_fence_shows_what_was_written_on_it():
    base = "---\na: 1\n---\ntext\n"
    for device in merges(base, base.replace("1", "2"), base.replace("1\n---", "1\n--- see below")):
        assert "see below" in device.text and "a: 2" in device.text


@pytest.mark.parametrize(
    ("c", "d", "both"),
    [
        ("X b C d e", "A b C d E", "X b C d E"),
        ("a b C d e", "A b C d E", "a b C d E"),
        ("X b Y d e", "A B C d E", "X B Y d E"),
    ],
)
def test_a_line_that_merged_by_word_merges_again(c, d, both):
    merge = merges("a b c d e\n", "A b c d e\n", "a b C d e\n")[0]
    again = Device(Device(merge).save(c + "\n"), Device(merge).save(d + "\n"))
    assert (again.text, again.page.conflicts()) == (both + "\n", [])


def test_equal_rows_of_two_overlaps_both_stay_when_each_device_writes_one_down():
    text = "stamp {}\n\n# A\n{}\n\n# B\n{}\n".format
    first = Device().save(text("a", "pay 100", "pay 100"))
    merged = Device(*(Device(first).save(text("a", pay, pay)) for pay in ("pay 150", "pay 200")))
    both = "\n".join(merged.text.split("\n")[3:5])
    parted = both.replace("\n", "\nnote\n")
    sides = Device(merged).save(text("b", parted, both)), Device(merged).save(text("b", both, parted))
    assert Device(*sides).text == text("b", parted, parted)
