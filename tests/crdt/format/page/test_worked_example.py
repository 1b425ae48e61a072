"""The worked example in docs/page-format.md is what the code does."""

import json
import re
from pathlib import Path

import pytest

from ramet.crdt.author.page.diff import diff
from ramet.crdt.clock import make_dot
from ramet.crdt.format.page import Page, PageOp, first_text, fold
from ramet.crdt.format.page.ops.payload import tag_of

MANUAL = (Path(__file__).parents[4] / "docs" / "page-format.md").read_text()
BASE, LAPTOP, DESKTOP, PAYLOADS, MERGED, FOLDED = re.findall(r"^```text\n(.*?)^```$", MANUAL, re.M | re.S)
OPS = re.findall(r"^\| ([ABC]) \| (\d), 16 bytes of `(..)` \| `(.*)` \|$", MANUAL, re.M)
DOTS = {name: make_dot(int(clock), bytes.fromhex(writer) * 16) for name, clock, writer, _ in OPS}
RULES = 2
NAMES = {tag_of(dot): name for name, dot in DOTS.items()}


@pytest.fixture
def ops():
    a = PageOp(DOTS["A"], first_text(BASE.encode()), RULES)
    b = PageOp(DOTS["B"], diff(Page([a]), LAPTOP.encode()), RULES)
    return [a, b, PageOp(DOTS["C"], diff(Page([a]), DESKTOP.encode()), RULES)]


def written(value):
    """A value in the manual's notation."""
    if isinstance(value, list):
        return f"[{', '.join(map(written, value))}]"
    if not isinstance(value, bytes):
        return json.dumps(value)
    return NAMES.get(value) or (json.dumps(value.decode()) if value.isascii() else f"h'{value.hex()}'")


def listing(ops):
    return "".join(f"{NAMES[tag_of(op.dot)]} = {written(op.payload)}\n" for op in ops)


def unwrapped(block):
    return re.sub(r",\n +", ", ", block)


def test_the_tags():
    assert [tag for *_, tag in OPS] == [tag_of(DOTS[name]).hex() for name in "ABC"]


def test_the_payloads(ops):
    assert unwrapped(PAYLOADS) == listing(ops)


def test_the_page_after_each_step(ops):
    pages = [Page(ops[:1])]
    for done, op in enumerate(ops[1:], start=1):
        for steps in range(1, len(op.payload)):
            pages.append(Page([*ops[:done], op._replace(payload=op.payload[: 1 + steps])]))
    shown = re.findall(r"^\| [ABC] \|.*\| `(.*⏎)` \|$", MANUAL, re.M)
    assert shown == [page.render().decode().replace("\n", "⏎") for page in pages]


def test_the_desktop_gets_the_merged_text_with_nothing_to_review(ops):
    a, b, c = ops
    page = Page([a, c])
    page.apply([b])
    assert (page.render().decode(), page.conflicts()) == (MERGED, [])


def test_what_a_fold_leaves(ops):
    folded = fold(ops, [])
    assert unwrapped(FOLDED) == listing(folded[:1])
    assert folded[1:] == ops[1:]
    assert Page(folded).render().decode() == MERGED
