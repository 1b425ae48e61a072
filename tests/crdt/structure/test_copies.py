"""Text that one device removes stays removed when the other only writes it in another form."""

import pytest
import yaml

from tests.crdt.format.page.devices import Device, merges
from tests.crdt.structure.outcomes import outcomes

INLINE, ROWS = "tags: [a, b]", "tags:\n  - a\n  - b"


def header(text):
    return f"---\n{text}\n---\ntext\n" if isinstance(text, str) else list(map(header, text))


@pytest.mark.parametrize(
    ("base", "a", "b", "right"),
    [
        (INLINE, ROWS, "tags: [a]", "tags:\n  - a"),
        (INLINE, ROWS, "tags: [a, c]", "tags:\n  - a\n  - c"),
        (INLINE, ROWS, "tags: []", "tags: []"),
        (INLINE, ROWS, "tags:\n  - a", "tags:\n  - a"),
        (INLINE, "tags:\n  - a", "tags: [a, b, c]", "tags:\n  - a\n  - c"),
        (ROWS, INLINE, "tags:\n  - a", "tags: [a]"),
        (ROWS, [INLINE, ROWS], "tags:\n  - a", "tags:\n  - a"),
        (INLINE, ROWS, ["tags: [a]", INLINE], ROWS),
        (
            INLINE,
            [ROWS, "tags:\n  - a", "tags:\n  - a\n  - c", "tags: [a, c, b]"],
            "tags: [a]",
            "tags: [a, c, b]",
        ),
        ("tags: [a]", ROWS, [INLINE, "tags: [a]"], ROWS),
        ("tags: [a]", INLINE, "tags: []", "tags: [b]"),
        (INLINE, ["tags: [a]", "tags: [c, a]"], "tags: [b]", "tags: [c]"),
        ("o:\n  k: [a, b]", "o:\n  k:\n  - a\n  - b", "o:\n  k: [a]", "o:\n  k:\n  - a"),
    ],
)
def test_a_list_that_changes_its_form_loses_only_the_items_that_a_peer_removed(base, a, b, right):
    assert outcomes(*map(header, (base, a, b))) == {(header(right),)}
    for device in merges(*map(header, (base, a, b))):
        device.save(device.text + "more\n")


@pytest.mark.parametrize("form", ["{}\na: 1\n{}{}\ntext\n", "{}\na = 1\n{}{}\ntext\n"])
def test_a_rule_that_gains_text_stands_once(form):
    rule, added = ("---", "b: 2\n") if ":" in form else ("+++", "b = 2\n")
    for first, last in (rule + " x", rule), (rule, rule + " x"), (rule + rule[0], rule):
        sides = form.format(first, "", last), form.format(rule, added, rule)
        results = {device.text for device in merges(form.format(rule, "", rule), *sides)}
        assert results == {form.format(first, added, last)}


@pytest.mark.parametrize("step", [1, -1])
def test_a_row_that_a_merge_made_stays_deleted_when_a_peer_writes_the_merge_down(step):
    for device in merges(*map(header, ("tags:", "tags: [b]", "tags:\n  - a"))):
        texts = device.text.replace("  - b\n", ""), device.text.replace("---", "--- x", 1)
        merged = Device(*[Device(device).save(text) for text in texts[::step]])
        assert merged.text == "--- x\ntags:\n  - a\n---\ntext\n"
        merged.save(merged.text + "more\n")


@pytest.mark.parametrize("b", ["tags: [\n  aa,\n  bb\n]", "tags: [aa,\n  bb]", "tags: [aa, bb] # why"])
def test_a_list_that_does_not_end_its_row_is_not_cut_into_items(b):
    for device in merges(*map(header, ("tags: [aa, bb]", "tags: [aa, bb, cc]", b))):
        assert yaml.safe_load(device.text.split("---")[1])["tags"] in (["aa", "bb"], ["aa", "bb", "cc"])
        assert [conflict.kind for conflict in device.page.conflicts()] == ["value"]
