"""The ops of a list whose bullets changed, as 0.2.0 writes them. Never change one to make this pass."""

from itertools import permutations

from ramet.crdt.clock import make_dot
from ramet.crdt.format.page import Page, PageOp
from ramet.crdt.format.page.ops.payload import tag_of

DOTS = [make_dot(number, bytes([number]) * 16) for number in range(1, 4)]
FIRST = tag_of(DOTS[0])
PAYLOADS = [
    b"* old\n",
    [[FIRST], [1, [FIRST, 0, 1], b"- old", [0, 1, 1]], [7, [FIRST, 0, 1], "bullet was 42", True]],
    [[FIRST], [0, [FIRST, 0, 1], b"* new", 0, 0]],
]


def test_a_new_item_gets_the_new_bullet_in_any_order():
    for ops in permutations(PageOp(dot, payload, 2) for dot, payload in zip(DOTS, PAYLOADS, strict=True)):
        page = Page()
        for op in ops:
            page.apply([op])
        assert page.render() == b"- old\n- new\n" and not page.conflicts()
