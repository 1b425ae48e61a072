"""Bringing a file up to date from an op and its hint alone."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ramet.crdt.author.page.diff import diff
from ramet.crdt.author.page.hint import rows_of
from ramet.crdt.format.page import patched
from ramet.crdt.format.page.ops.payload import INDENT, MOVE, REACH_NONE
from tests.bench.real_edits import real_edits
from tests.crdt.format.page.devices import Device

OLD = "# Plans\n\n- buy milk and eggs\n  - from the corner shop\n- call the bank\n\nThe end.\n"
MOVED = OLD.replace("- call the bank\n", "").replace("- buy", "- call the bank\n- buy")


def op_for(device, text):
    payload = diff(device.page, text.encode())
    return payload, rows_of(device.page, payload)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "new",
    [
        "First\n" + OLD,
        OLD + "More\nand more\n",
        OLD + "No line end",
        OLD.replace("- call", "- rest\n- call"),
        OLD.replace("corner shop", "corner market"),
        OLD.replace("- buy milk and eggs\n  - from the corner shop\n", ""),
        OLD.replace("# Plans", "# Plans for May").replace("- call the bank\n", "") + "\nPS\n",
        "\ufeff" + OLD,
        MOVED,
        MOVED.replace("- call", "- rest\n  - call"),
        OLD.replace("- call", "  - call"),
        OLD.replace("  - from", "- from"),
        OLD.replace("- buy", "- shopping\n  - buy").replace("  - from", "    - from"),
        OLD.replace("  - from the corner shop\n", "").replace("bank\n", "bank\n\t- from the corner shops\n"),
    ],
)
def test_everyday_saves_need_no_page(new, end):
    old, new = OLD.replace("\n", end), new.replace("\n", end)
    device = Device().save(old.replace("milk and ", "")).save(old)
    assert patched(old.encode(), *op_for(device, new)) == new.encode()


@pytest.mark.parametrize("of_specification", [False, True])
def test_real_edits_need_no_page(of_specification):
    for old, new in real_edits(of_specification):
        assert patched(old, *op_for(Device().save(old.decode()), new.decode())) == new


@settings(max_examples=200)
@given(
    st.binary(max_size=30) | st.just(OLD.encode()),
    st.lists(st.integers(0, 9) | st.integers(0, 2**24 - 1), max_size=7),
    st.booleans(),
    st.sampled_from([OLD.replace("- call the bank\n", ""), MOVED.replace("  - from", "- from")]),
)
def test_any_hint_on_any_text_gives_bytes_or_nothing(text, rows, cut, new):
    payload, _ = op_for(Device().save(OLD), new.replace("# Plans", "# Plans for May") + "PS\n")
    hint = b"".join(row.to_bytes(3) for row in rows)[cut:]
    result = patched(text, payload, hint)
    assert result is None or b"PS" in result
    assert patched(text, [text, rows], hint) is None


def test_a_hint_cannot_repeat_a_row():
    move = [MOVE, [b"an op", 0, 1], [], REACH_NONE, 0]
    assert patched(b"a\nb\n", [[], move], bytes([0, 0, 2, 0, 0, 0])) == b"b\na\n"
    assert patched(b"a\nb\n", [[], move, move], bytes([0, 0, 2, 0, 0, 0] * 2)) is None


def test_a_hint_cannot_make_a_few_steps_fill_the_memory():
    indent = [INDENT, [b"an op", 0, 1, b"an op", 1, 1], [b"an op", 2, 1], b"", REACH_NONE]
    hint = b"".join(row.to_bytes(3) for row in (0, 2, 2))
    assert patched(b"- a\n  - b\n", [[], *[indent] * 2], hint * 2) == b"- a\n      - b\n"
    assert patched(b"- a\n  - b\n", [[], *[indent] * 100], hint * 100) is None
