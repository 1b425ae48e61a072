"""Callouts, tables, drawers and other blocks stay whole when both devices add rows at one place."""

import pytest

from tests.crdt.format.page.devices import Device, merges
from tests.crdt.structure.outcomes import outcomes

TABLE = "| a | b |\n| - | - |\n| 1 | 2 |\n"
CALLOUT = "> [!note] Plan\n> one two\n"
STATE = '- State "DONE" from "TODO" [2027-01-04 Mon 09:00]\n'
CLOCK = "CLOCK: [2027-01-04 Mon 10:00]\n"


def logbook(rows):
    return f":LOGBOOK:\n{rows}:END:\n"


@pytest.mark.parametrize(
    "block",
    [
        "> [!note]\n> {}\n",
        "> [!quote]\n> {}\n> — Anon\n",
        "<details>\n<summary>{}</summary>\n\nmore\n\n</details>\n",
        ":::tip\n{}\n:::\n",
        "!!! note\n    {}\n",
        ".. note::\n\n   {}\n",
        "\\begin{{align}}\n{}\n\\end{{align}}\n",
        "---\n\n{}\n",
    ],
)
def test_two_new_blocks_that_open_alike_stay_two(block):
    a, b = ("\n" + block.format(word) for word in ("ash", "elm"))
    assert outcomes("top\n", f"top\n{a}", f"top\n{b}") == {(f"top\n{a}{b}",), (f"top\n{b}{a}",)}


def test_a_new_callout_that_holds_the_other_stands_once():
    longer = f"top\n\n{CALLOUT}> three\n"
    assert outcomes("top\n", f"top\n\n{CALLOUT}", longer) == {(longer,)}


@pytest.mark.parametrize(
    ("block", "row", "after"),
    [
        (TABLE, "| 3 | 4 |\n", "^block-id\n"),
        (TABLE, "| 3 | 4 |\n", "<!-- TBLFM: @>$2=sum(@I..@-1) -->\n"),
        (CALLOUT, "> three\n", "- item\n"),
        (CALLOUT, "> three\n", "> > [!tip]\n> > inner\n"),
        (CALLOUT, "> three\n", "^block-id\n"),
    ],
)
def test_a_new_row_stays_with_its_table_or_quote(block, row, after):
    assert outcomes(block, block + row, block + after) == {(block + row + after,)}


@pytest.mark.parametrize(
    ("a", "b", "both"),
    [
        ("Intro.\n\n> [!tip]\n", "## New\n", "Intro.\n\n## New\n> [!tip]\n"),
        ("> [!tip]\n> first\n", "Intro.\n\n", "Intro.\n\n> [!tip]\n> first\n"),
    ],
)
def test_a_title_that_comes_with_other_rows_stays_with_its_quote(a, b, both):
    base, a, b, both = (f"top\n\n{rows}> one two\n" for rows in ("", a, b, both))
    assert outcomes(base, a, b) == {(both,)}


@pytest.mark.parametrize(
    ("a", "b", "both"),
    [
        (logbook(STATE), "- item\nbody\n", [logbook(STATE) + "- item\nbody\n"]),
        (
            logbook(STATE),
            ":PROPERTIES:\n:ID: 1\n:END:\n",
            [":PROPERTIES:\n:ID: 1\n:END:\n" + logbook(STATE)],
        ),
        (
            logbook(STATE),
            logbook(CLOCK) + "body\n",
            [logbook(rows) + "body\n" for rows in (STATE + CLOCK, CLOCK + STATE)],
        ),
        (
            ":PROPERTIES:\n:ID: 1\n:X: 1\n:END:\n" + STATE,
            ":PROPERTIES:\n:ID: 1\n:Y: 2\n:END:\n",
            [f":PROPERTIES:\n:ID: 1\n{keys}:END:\n{STATE}" for keys in (":X: 1\n:Y: 2\n", ":Y: 2\n:X: 1\n")],
        ),
    ],
)
def test_a_new_drawer_keeps_its_rows_and_has_one_end(a, b, both):
    base, a, b, *both = (f"* A\n{rows}* Z\n" for rows in ("", a, b, *both))
    assert outcomes(base, a, b, "a.org") <= {(text,) for text in both}


def test_a_folded_row_is_placed_as_its_text_was():
    saves = [TABLE + "| 3 | 4 |\n", TABLE + "| 3 | 5 |\n"]
    assert {device.text for device in merges(TABLE, saves, TABLE + "^id\n")} == {saves[1] + "^id\n"}


def test_rule_set_1_still_fuses_a_shared_rule(monkeypatch):
    monkeypatch.setattr(Device, "rules", 1)
    for device in merges("top\n", "top\n\n---\n\nash\n", "top\n\n---\n\nelm\n"):
        assert device.text.count("---") == 1


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("<details>\n<summary>S</summary>\n<p>\n", "</p>\n</details>\n"),
        ("<table>\n<tr><th>h</th></tr>\n<tr>\n", "</tr>\n</table>\n"),
        (":::tip\nsame\n:::\n:::note\n", ":::\n"),
    ],
)
def test_a_block_around_two_that_only_open_alike_stays_two_as_well(start, end):
    one, two = (f"{start}{row}\n{end}" for row in ("one", "two"))
    assert outcomes("x\n", "x\n" + one, "x\n" + two) <= {("x\n" + one + two,), ("x\n" + two + one,)}
