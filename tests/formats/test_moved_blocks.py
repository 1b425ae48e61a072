"""The ops of a page that a block leaves, as 0.2.0 writes them. Never change one to make this pass."""

from itertools import permutations

from ramet.crdt.clock import make_dot
from ramet.crdt.format.page import Page, PageOp
from ramet.crdt.format.page.ops.payload import tag_of

DOTS = [make_dot(number, bytes([number]) * 16) for number in range(1, 6)]
FIRST = tag_of(DOTS[0])
PAYLOADS = [
    b"- stay\n- go\n\t- child\n",
    [[FIRST], [2, [FIRST, 1, 2]], [7, [FIRST, 1, 1], "moved_away", True]],
    [[FIRST], [2, [FIRST, 2, 1]]],
    [[FIRST], [7, [FIRST, 1, 1], "snoozed_until", 9]],
    [[FIRST], [0, [FIRST, 2, 1], b"\t- new", 0, 0]],
]


def test_they_show_and_list_the_same_in_any_order():
    for ops in permutations(map(PageOp, DOTS, PAYLOADS)):
        page = Page()
        for op in ops:
            page.apply([op])
        assert page.render() == b"- stay\n\t- new\n"
        listed = [(each.kind, each.shown) for each in page.conflicts()]
        assert listed == [("deleted", ["- child"]), ("snoozed", ["- go"]), ("kept", ["- new"])]


def test_two_destinations_are_listed():
    moves = [[*PAYLOADS[1], [7, [FIRST, 1, 1], f"moved_to:0000000{number}", True]] for number in (1, 2)]
    for ops in permutations(map(PageOp, DOTS, [PAYLOADS[0], *moves])):
        page = Page()
        for op in ops:
            page.apply([op])
        assert page.render() == b"- stay\n"
        assert [(each.kind, each.shown) for each in page.conflicts()] == [("moved", ["- go"])]
