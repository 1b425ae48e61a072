"""A paragraph that devices add apart stands once, however each wraps it."""

import textwrap

import pytest

from tests.crdt.format.page.devices import Device, merges

FERRY = "The ferry leaves the north quay at dawn and calls at two islands before it turns for home."
FARE = "Tickets are sold on board and cost five crowns for adults and two for children or dogs."


def wrapped(form, width):
    fill = textwrap.fill
    return form.format(
        ferry=fill(FERRY, width),
        fare=fill(FARE, width),
        item=fill(FARE, width, initial_indent="- ", subsequent_indent="  "),
        quote=fill(FARE, width, initial_indent="> ", subsequent_indent="> "),
    )


@pytest.mark.parametrize(
    ("base", "a", "b"),
    [
        (None, "{ferry}\n", "{ferry}\n"),
        (None, "# T\n\n{ferry}\n\n{fare}\n", "# T\n\n{ferry}\n\n{fare}\n\nMine.\n"),
        (None, "{ferry}\n", "# T\n\nIntro.\n\n{ferry}\n"),
        (None, "{quote}\n", "{quote}\n"),
        ("A.\n\nZ.\n", "A.\n\n{ferry}\n\nZ.\n", "A.\n\n{ferry}\n\nZ.\n"),
        ("A.\n", "{ferry}\n\nA.\n\n{fare}\n", "{ferry}\n\nA.\n\n{fare}\n"),
        ("- a\n", "- a\n{item}\n", "- a\n{item}\n  - kid\n"),
    ],
)
@pytest.mark.parametrize("width", [60, 200])
def test_it_stands_once_in_one_of_the_wrappings(base, a, b, width):
    for device in merges(base, wrapped(a, 40), wrapped(b, width)):
        assert device.text in (wrapped(b, 40), wrapped(b, width)) and not device.page.conflicts()
        assert Device(device.save(device.text + "\nMore.\n")).text == device.text


def test_three_wrappings_stand_once():
    texts = [wrapped("A.\n\n{ferry}\n", width) for width in (40, 60, 80)]
    assert {device.text for device in merges("A.\n", *texts)} <= set(texts)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("## A\n{fare}\n", "## B\n{fare}\n"),
        ("```\n{fare}\n```\n", "```\n{fare}\n```\n"),
        ("{fare}\n", "{fare} Or cats.\n"),
        ("{item}\n  - one\n", "{item}\n  - two\n"),
    ],
)
def test_it_stands_twice_under_other_headings_in_code_and_where_either_has_more(a, b):
    for device in merges(None, wrapped(a, 40), wrapped(b, 60)):
        assert wrapped(a, 40) in device.text and wrapped(b, 60) in device.text
