"""Edits as plugins, formatters and site generators write them."""

import pytest

from ramet.crdt.format.page import first_text
from tests.crdt.format.page.devices import Device, merged
from tests.crdt.structure.outcomes import outcomes

CODE = "intro\n\n```py\nx = 1\ny = 2\n```\n\nend\n"
LANES = "## A\n\n{}\n\n## B\n\n- old\n{}"
BOARD = '```\n{"kanban-plugin":"board","list-collapse":[%s]}\n```\n'


def toml(*rows):
    return "\n".join(["+++", *rows, "+++", "text", ""])


CLEAN = {
    "two cards move, and one is added between them": (
        LANES.format("- one\n- two\n", ""),
        LANES.format("", "- one\n- two\n"),
        LANES.format("- one\n- new\n- two\n", ""),
        LANES.format("- new\n", "- one\n- two\n"),
    ),
    "a card goes to a new lane just below": (
        LANES.format("- one\n- two\n", ""),
        LANES.format("- one\n\n\n## New\n\n- two\n", ""),
        LANES.format("- one\n- two\n  - child\n- new\n", ""),
        LANES.format("- one\n- new\n\n\n## New\n\n- two\n  - child\n", ""),
    ),
    "tabs become spaces": (
        "- a\n\t- b\n\t\t- c\n- d\n",
        "- a\n  - b\n    - c\n- d\n",
        "- a\n\t- b\n\t\t- c\n\t\t- e\n\t- f\n- d\n",
        "- a\n  - b\n    - c\n    - e\n  - f\n- d\n",
    ),
    "a linter trims a deleted line": ("one\ntwo  \nsix\n", "one\ntwo\nsix\n", "one\nsix\n", "one\nsix\n"),
    "a table with no outer pipes": (
        "Name | Qty\n---- | ---\nrope | 2\ntarp | 1\n",
        "Name   | Qty\n------ | ---\nrope   | 2\ntarp   | 1\nkettle | 3\n",
        "Name | Qty\n---- | ---\nrope | 5\n",
        "Name   | Qty\n------ | ---\nrope   | 5\nkettle | 3\n",
    ),
    "the fences go, and the code stays": (
        CODE,
        "intro\n\nx = 1\ny = 2\n\nend\n",
        CODE.replace("y = 2", "y = 3"),
        "intro\n\nx = 1\ny = 3\n\nend\n",
    ),
    "a TOML key stays out of a new table": (
        toml("a = 1"),
        toml("a = 1", "[extra]", "b = 2"),
        toml("a = 1", "b = 3"),
        toml("a = 1", "b = 3", "[extra]", "b = 2"),
    ),
    "a TOML list": (
        toml('tags = ["a", "b"]'),
        toml('tags = ["b"]'),
        toml('tags = ["a", "b", "c"]'),
        toml('tags = ["b", "c"]'),
    ),
    "the time stamp of Emacs": (
        *(f"# Time-stamp: <2027-01-0{day} 08:00:00 user>\n" for day in (1, 3, 2, 3)),
    ),
    "both add a time of creation": (
        "---\na: 1\n---\n",
        *(f"---\na: 1\ncreated: 2027-01-0{day}T10:00\n---\n" for day in (3, 2, 2)),
    ),
}


@pytest.mark.parametrize("case", CLEAN)
def test_both_edits_hold_and_nothing_is_listed(case):
    base, a, b, both = CLEAN[case]
    assert outcomes(base, a, b) == {(both,)}


@pytest.mark.parametrize(
    ("name", "base", "a", "b"),
    [
        ("a.md", BOARD % "false", BOARD % "true", BOARD % "false,false"),
        ("a.md", "- [ ] pay\n", "- [x] pay ✅ 2027-01-02\n", "- [x] pay ✅ 2027-01-03\n"),
        ("a.org", "* A [0/3]\n", "* A [1/3]\n", "* A [0/4]\n"),
    ],
)
def test_what_an_editor_keeps_up_to_date_is_no_conflict(name, base, a, b):
    assert outcomes(base, a, b, name) == {(a,), (b,)}


@pytest.mark.parametrize(
    ("base", "a", "b"),
    [
        (toml('title = "T"'), toml('title = "U"'), toml('title = "V"')),
        (toml("a = 1"), toml("a = 1", "draft = true"), toml("a = 1", "draft = false")),
        (toml("a = 1"), toml("a = 1", "b = [", "  1,", "]"), toml("a = 1", "b = [", "  2,", "]")),
        (*(f"---\ncreated: 2027-01-0{day}\n---\n" for day in (1, 2, 3)),),
    ],
)
def test_a_key_stands_once(base, a, b):
    assert outcomes(base, a, b) == {(a, "value"), (b, "value")}


def test_two_new_toml_headers_are_one():
    assert merged("text\n", toml("a = 1"), toml("b = 2")) == {toml("a = 1", "b = 2"), toml("b = 2", "a = 1")}


@pytest.mark.parametrize(
    "texts",
    [
        ("1 250 000 kr", "2 250 000 kr", "1 250 500 kr"),
        ("2 cups", "3 cups", "2 tbsp"),
        ("5 mg", "50 mg", "5 g"),
    ],
)
def test_an_amount_is_one_value(texts):
    base, a, b = (f"take {text} now\n" for text in texts)
    assert outcomes(base, a, b) == {(a + b, "overlap"), (b + a, "overlap")}


def test_a_task_is_ticked_and_given_another_date():
    base, done = "- [ ] rent 📅 2027-01-05\n", "- [x] rent 📅 2027-01-05 ✅ 2027-01-04\n"
    assert outcomes(base, done, base.replace("-05", "-09")) == {(done.replace("-05", "-09"),)}


@pytest.mark.parametrize(
    "values", [('"Old one"', "Old one", '"New: one"'), ("Old one", "'Old one'", "New one")]
)
def test_an_editors_quotes_give_way_to_a_new_value(values):
    base, a, b = (f"---\ntitle: {value}\n---\n" for value in values)
    assert outcomes(base, a, b) == {(b,)}


def test_a_phone_number_is_one_value():
    a, b = "call 556 12 345\n", "call 555 12 999\n"
    assert outcomes("call 555 12 345\n", a, b) == {(a + b, "overlap"), (b + a, "overlap")}


@pytest.mark.parametrize(
    ("name", "block", "edited", "kept"),
    [
        ("a.md", "```py\nx = 1\n# old\n```\n", "```py\nx = 1\n# old one\n```\n", "```py\n# old one\n```\n"),
        ("a.md", "~~~\nls\n~~~\n", "~~~\nls\npwd\n~~~\n", "~~~\npwd\n~~~\n"),
        ("a.md", "> [!note]\n> one\n", "> [!note]\n> one\n> two\n", "> [!note]\n> two\n"),
        ("a.md", "A | B\n-- | --\n1 | 2\n", "A | B\n-- | --\n1 | 2\n3 | 4\n", "A | B\n-- | --\n3 | 4\n"),
        ("a.org", *(f"#+begin_src sh\n{code}\n#+end_src\n" for code in ("ls\ncd", "ls\ncd x", "cd x"))),
    ],
)
def test_a_line_that_outlives_its_block_keeps_what_enclosed_it(name, block, edited, kept):
    [(text, *listed)] = outcomes(f"top\n{block}end\n", "top\nend\n", f"top\n{edited}end\n", name)
    assert (text, set(listed)) == (f"top\n{kept}end\n", {"kept"})


@pytest.mark.parametrize("gone", range(3))
@pytest.mark.parametrize("edited", range(3))
def test_fences_stay_in_pairs_among_equal_blocks(gone, edited):
    blocks = [f"```\ncode number {number}\n```\n" for number in range(3)]
    base = "\n".join(blocks)
    b = base.replace(f"number {edited}", f"number {edited} too")
    for text in merged(base, "\n".join(blocks[:gone] + blocks[gone + 1 :]), b):
        assert f"number {edited} too" in "".join(text.split("```")[1::2])
        assert "code" not in "".join(text.split("```")[::2])


def test_two_new_pages_share_rows_that_differ_in_layout():
    table, padded = "|a|b|\n|-|-|\n", "| a   | b |\n| --- | - |\n"
    for text in merged(None, table, padded + "| one | 2 |\n"):
        assert text.replace(" ", "").replace("---", "-") == table + "|one|2|\n"


@pytest.mark.parametrize("rules", [(1, 2), (2, 1)])
def test_a_template_stands_once_if_each_release_made_the_page(rules):
    template, devices = "1. wake\n2. walk\n   - far\n\n|a|b|\n|--|--|\n", [Device(), Device()]
    for device, number in zip(devices, rules, strict=True):
        device.rules = number
        device.mint(first_text(template.encode()))
    assert Device(*devices).text == template
