"""The ops of a list that changed its form, as 0.2.0 writes them. Never change one to make this pass."""

from itertools import permutations

from ramet.crdt.clock import make_dot
from ramet.crdt.format.page import Page, PageOp
from ramet.crdt.format.page.ops.payload import tag_of

DOTS = [make_dot(number, bytes([number]) * 16) for number in range(1, 4)]
FIRST = tag_of(DOTS[0])
PAYLOADS = [
    b"---\ntags: [b]\n---\n",
    [
        [FIRST],
        [1, [FIRST, 1, 1], b"tags:", [5, 4, 0]],
        [0, [FIRST, 1, 1], b"  - b", 0, 0],
        [7, [b"", 1, 1], "copied:aa5eb8d4c62e", True],
    ],
    [[FIRST], [1, [FIRST, 1, 1], b"tags: [c]", [7, 1, 1]], [7, [FIRST, 0, 1], "dropped:aa5eb8d4c62e", True]],
]


def test_the_copy_of_a_dropped_item_goes_in_any_order():
    for ops in permutations(PageOp(dot, payload, 2) for dot, payload in zip(DOTS, PAYLOADS, strict=True)):
        page = Page()
        for op in ops:
            page.apply([op])
        assert page.render() == b"---\ntags: [c]\n---\n" and not page.conflicts()
