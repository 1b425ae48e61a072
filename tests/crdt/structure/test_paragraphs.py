"""A new paragraph stays a paragraph of its own section, whatever a peer moves or deletes beside it."""

from copy import deepcopy

import pytest

from ramet.crdt.author.page.diff import diff
from tests.crdt.format.page.devices import Device, merges
from tests.crdt.structure.outcomes import outcomes

SECTIONS = [
    ["## Ash", "oak elm yew", "fig nut pea"],
    ["## Bay", "cod eel ray"],
    ["## Cob", "owl hen jay", "ant bee"],
]
PLACES = [(section, at) for section, blocks in enumerate(SECTIONS) for at in range(1, len(blocks) + 1)]


def text_of(sections):
    return "\n\n".join(block for blocks in sections for block in blocks) + "\n"


def changed(change):
    sections = deepcopy(SECTIONS)
    change(sections)
    return sections


def owned(text):
    blocks, heading = set(), None
    for block in text.removesuffix("\n").split("\n\n"):
        heading = block if block.startswith("#") else heading
        blocks.add((heading, block))
    return blocks


@pytest.mark.parametrize(
    "change",
    [
        lambda sections: sections.append(sections.pop(0)),
        lambda sections: sections.insert(0, sections.pop()),
        lambda sections: sections[0].pop(),
        lambda sections: sections[2].pop(),
        lambda sections: sections[1].append(sections[0].pop()),
        lambda sections: sections[2].append(sections[1].pop()),
        lambda sections: sections[0].insert(1, sections[2].pop()),
    ],
)
def test_it_keeps_its_heading_and_one_blank_line_on_each_side(change):
    a = text_of(changed(change))
    for section, at in PLACES:
        b = deepcopy(SECTIONS)
        b[section].insert(at, "new words here")
        for device in merges(text_of(SECTIONS), a, text_of(b)):
            assert owned(device.text) == owned(a) | {(b[section][0], "new words here")}
            assert not device.page.conflicts()
            assert Device(device.save("Top.\n\n" + device.text)).text == device.text


def test_it_stays_apart_when_the_paragraph_above_goes_to_the_end():
    base, moved = "oak elm\n\nfig nut\n\ncod eel\n", "fig nut\n\ncod eel\n\noak elm\n"
    for device in merges(base, moved, base.replace("fig", "new words\n\nfig")):
        assert device.text == "new words\n\n" + moved


def test_a_joiners_copy_in_another_wrapping_adds_only_its_new_text():
    text = "The ferry leaves the north quay at dawn and calls\nat two islands before it turns.\n"
    copy = "The ferry leaves the north quay\nat dawn and calls at two\nislands before it turns.\n\nMine.\n"
    device = Device().save(text)
    device.mint(diff(device.page, copy.encode(), additive=True))
    assert device.text == text + "\nMine.\n"


@pytest.mark.parametrize("title", ["Middle\n======", "Middle\n---", "== Middle"])
def test_a_new_paragraph_does_not_land_under_a_new_title_that_has_no_hash(title):
    base, paragraph, section = "Text.\n\nEnd.\n", "Added one.\n\n", f"{title}\n\nAdded two.\n\n"
    a, b, both = (base.replace("End", each + "End") for each in (paragraph, section, paragraph + section))
    assert outcomes(base, a, b) == {(both,)}
