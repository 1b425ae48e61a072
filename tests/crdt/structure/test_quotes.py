"""A new line stays in its block when another device puts that into a quote or takes it out."""

import pytest

from tests.crdt.format.page.devices import merged, merges
from tests.crdt.structure.outcomes import outcomes


def page(block):
    return f"top\n\n{block}\nend\n"


def quoted(block):
    return "".join(f"> {row}".rstrip() + "\n" for row in block.splitlines())


@pytest.mark.parametrize(
    ("block", "longer"),
    [
        ("one two\nthree four\n", "one two\nnew line\nthree four\n"),
        ("- ash\n- elm\n", "- oak\n- ash\n  - bud\n- elm\n- yew\n"),
        ("Part one.\n\nPart two.\n", "Part one.\n\n## New\n\nMore text.\n\nPart two.\n"),
        ("```\nls -l\npwd\n```\n", "```\nls -l\ncd\npwd\n```\n"),
        ("> inner\n\nouter\n", "> inner\n> more\n\nouter\n"),
    ],
)
def test_a_new_line_goes_into_and_out_of_a_quote_with_its_block(block, longer):
    assert outcomes(page(block), page(quoted(block)), page(longer)) == {(page(quoted(longer)),)}
    assert outcomes(page(quoted(block)), page(block), page(quoted(longer))) == {(page(longer),)}


@pytest.mark.parametrize(
    ("base", "a", "b", "both"),
    [
        ("one\n", "> one\n", "one\n\nnew\n", "> one\n\nnew\n"),
        ("one\n", "> one\n", "one\n# New\n", "> one\n# New\n"),
        ("- a\n- b\n", "> - a\n- b\n", "- a\n  - c\n- n\n- b\n", "> - a\n>   - c\n- n\n- b\n"),
        ("```\nls -l\n```\n", "```\n> ls -l\n```\n", "```\nls -l\nout\n```\n", "```\n> ls -l\nout\n```\n"),
        ("- a\n  b c\n", "- a\n  > b c\n", "- a\n  b c\n- n\n", "- a\n  > b c\n- n\n"),
        ("one\ntwo\n", "> one\n> two\n", "> one\n> new\n> two\n", "> one\n> new\n> two\n"),
    ],
)
def test_any_other_new_line_stays_as_it_was_written(base, a, b, both):
    assert outcomes(page(base), page(a), page(b)) == {(page(both),)}


def test_a_line_is_quoted_once_if_two_devices_quote_its_block():
    base, quote = "one two\nthree four\n", "> one two\n> three four\n"
    assert merged(base, quote, quote, "one two\nnew\nthree four\n") == {"> one two\n> new\n> three four\n"}


def test_a_line_follows_a_block_that_was_quoted_in_two_saves():
    base, longer = "one two\nthree four\n", "one two\nnew\nthree four\n"
    assert merged(base, [quoted(base), quoted(quoted(base))], longer) == {quoted(quoted(longer))}


def test_the_next_save_keeps_the_quoted_line():
    for device in merges("one\ntwo\n", "> one\n> two\n", "one\nnew\ntwo\n"):
        text = device.text + "\nmore\n"
        assert device.save(text).text == "> one\n> new\n> two\n\nmore\n"


def callout(block):
    return "> [!note]\n" + (block if block.startswith(">") else quoted(block))


def listed(device):
    return [line for conflict in device.page.conflicts() for line in conflict.shown]


@pytest.mark.parametrize("above", ["", "top\n\n", "# Top\n"])
@pytest.mark.parametrize(
    ("block", "new"),
    [("one\ntwo\n", "new\n"), ("- ash\n- elm\n", "- oak\n"), ("> one\n> two\n", "> new\n")],
)
def test_a_line_above_a_block_that_becomes_a_callout_is_inside_it(above, block, new):
    for device in merges(above + block, above + callout(block), above + new + block):
        assert (device.text, listed(device)) == (above + callout(new + block), [])


@pytest.mark.parametrize("above", ["", "top\n\n", "# Top\n"])
@pytest.mark.parametrize("new", ["new\n\n", "## New\n"])
def test_a_new_paragraph_or_heading_stays_above_a_new_title(above, new):
    for device in merges(above + "one\n", above + callout("one\n"), above + new + "one\n"):
        assert (device.text, listed(device)) == (above + new + callout("one\n"), [])


def test_a_line_above_a_row_that_becomes_a_title_is_listed_until_the_title_is_first():
    for device in merges("one two\nthree\n", "> [!note] one two\n> three\n", "new\none two\nthree\n"):
        assert (device.text, listed(device)) == ("> new\n> [!note] one two\n> three\n", ["> new"])
        assert listed(device.save(device.text + "\nmore\n")) == ["> new"]
        assert listed(device.save("> [!note] one two\n> new\n> three\n\nmore\n")) == []


def test_a_line_is_not_listed_if_its_author_made_the_same_callout():
    for device in merges("one\n", callout("one\n"), "new\n" + callout("one\n")):
        assert (device.text, listed(device)) == ("new\n" + callout("one\n"), [])


def test_a_line_beside_a_callout_that_is_all_new_is_not_listed():
    for device in merges("top\n", "top\n> [!note]\n> one\n", "top\nnew\n"):
        assert listed(device) == []


def test_an_item_above_a_quote_that_gets_a_title_is_not_listed():
    for device in merges("- tea\n> wise\n", "- tea\n- milk\n> wise\n", "- tea\n> [!quote]\n> wise\n"):
        assert (device.text, listed(device)) == ("- tea\n- milk\n> [!quote]\n> wise\n", [])


def test_a_line_cut_off_by_a_callout_that_took_two_saves_is_listed():
    saves = ["top\n\n> one\n", "top\n\n> [!note]\n> one\n"]
    for device in merges("top\n\none\n", saves, "top\n\nnew\none\n"):
        assert listed(device) == ([] if "[!note]\n> new" in device.text else ["new"])


def test_a_line_beside_a_new_callout_that_took_two_saves_is_not_listed():
    for device in merges("top\n", ["top\n> one\n", "top\n> [!note]\n> one\n"], "top\nnew\n"):
        assert listed(device) == []


def test_an_item_cut_off_from_a_list_that_was_quoted_with_a_new_first_item_is_listed():
    saves = ["> - fir\n> - ash\n", "> [!note]\n> - fir\n> - ash\n"]
    for device in merges("top\n\n- ash\n", ["top\n\n" + each for each in saves], "top\n\n- oak\n- ash\n"):
        assert "> - oak" in device.text or listed(device) == ["- oak"]


@pytest.mark.parametrize(("above", "new"), [("", "new"), ("top\n\n", "new"), ("- tea\n", "- milk")])
@pytest.mark.parametrize("steps", [[], ["> one two more\n"], [callout("one two\n")]])
def test_a_row_above_a_quote_that_is_edited_and_gets_a_title_is_not_listed(above, new, steps):
    saves = [above + each for each in (*steps, callout("one two more\n"))]
    devices = merges(above + "> one two\n", saves, f"{above}{new}\n> one two\n")
    right = f"{above}{new}\n" + callout("one two more\n")
    assert [(device.text, listed(device)) for device in devices] == [(right, [])] * 2


def test_a_row_above_a_quote_that_is_nested_and_gets_a_title_is_not_listed():
    nested = "> > [!note]\n> > one two\n"
    for device in merges("- tea\n> one two\n", "- tea\n" + nested, "- tea\n- milk\n> one two\n"):
        assert (device.text, listed(device)) == ("- tea\n- milk\n" + nested, [])
