"""Saves of code, data and JSON lists, as 0.2.0 writes them. Never change an op to make this pass."""

from ramet.crdt.format.notes.known import is_known
from ramet.crdt.state import Op
from tests.crdt.format.notes.devices import Device, content_hash

TOPIC = b"file key...."
INLINE, JSON, BY_ITEM, VIEW_STATE = 1, 2, 16384, 32768
FIRST, LAPTOP, DESKTOP = (number.to_bytes(8) + b"writer.........." for number in (1, 2, 3))


def op(dot, flags, data, detail=None):
    start = [0, [b"", b"x"]] if dot == FIRST else [1, FIRST]
    return Op(
        dot, TOPIC, [*start, flags, content_hash(data), len(data), 0, data, detail and bytes.fromhex(detail)]
    )


def shown(*ops):
    assert all(map(is_known, ops))
    device = Device("a")
    device.receive(ops)
    return device.files()


def lines(flags):
    return (
        op(FIRST, INLINE, b"a: 1\nb: 1\n"),
        op(
            LAPTOP,
            flags,
            b"a: 2\nb: 1\n",
            "092a3f9be8ec506460000000012a3f9be8ec506460"
            "2a3f9be8ec506460000100010000000000000000"
            "2a3f9be8ec506460000200022a3f9be8ec506460",
        ),
        op(
            DESKTOP,
            flags,
            b"a: 1\nb: 1\nc: 1\n",
            "092a3f9be8ec506460000000032a3f9be8ec506460"
            "0000000000000000000300010000000000000000"
            "2a3f9be8ec506460000300012a3f9be8ec506460",
        ),
    )


def items(flags):
    return (
        op(FIRST, flags, b'["a","b"]'),
        op(LAPTOP, flags, b'["a"]', "fa8e8009df91ec56"),
        op(DESKTOP, flags, b'["a","b","c"]', "5f80e15f80112ed3"),
    )


def test_with_the_flag_lines_and_items_merge():
    assert shown(*lines(INLINE | BY_ITEM)) == {"x": "a: 2\nb: 1\nc: 1\n"}
    assert shown(*items(JSON | BY_ITEM)) == {"x": '["a","c"]'}


def test_without_it_they_stay_apart():
    assert shown(*lines(INLINE)) == {"x": "a: 1\nb: 1\nc: 1\n", "Recovered/x": "a: 2\nb: 1\n"}
    assert shown(*items(JSON)) == {"x": '["a","b","c"]', "Recovered/x": '["a"]'}


def test_older_view_state_is_not_recovered():
    assert shown(*lines(INLINE | VIEW_STATE)) == {"x": "a: 1\nb: 1\nc: 1\n"}


def test_a_later_syntax_waits_for_an_upgrade():
    assert not is_known(op(LAPTOP, INLINE | BY_ITEM, b"", "ff"))


def test_a_detail_that_does_not_fit_merges_nothing():
    first, laptop, _ = lines(INLINE | BY_ITEM)
    assert len(shown(first, laptop, op(DESKTOP, INLINE | BY_ITEM, b"c\n", "09" + "ff" * 20))) == 2
