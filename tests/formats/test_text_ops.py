"""Saves of code, data and JSON lists, as 0.2.0 writes them. Never change an op to make this pass."""

from ramet.crdt.format.notes.known import is_known
from ramet.crdt.state import Op
from tests.crdt.format.notes.devices import Device, content_hash

TOPIC = b"file key...."
INLINE, JSON, CONTINUES, BY_ITEM, VIEW_STATE, RESTATES = 1, 2, 8, 16384, 32768, 65536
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


WHOLE, OLD = bytes.fromhex("0000000f42410000") + b"a...............", b"one\ntwo\n"
WHOLE_LINES = bytes.fromhex("4614fdd4f47090f5")
"""The name of the first lines, which comes from the dot of the version that was carried whole."""


def restated_and_edited(clock, row, line, text):
    first, second = (bytes.fromhex(clock) + bytes([n]) + b"writer.........." for n in (0, 1))
    edit = [[WHOLE_LINES], [1, [WHOLE_LINES, row, 1], line, [3, 0, 5]]]
    return (
        Op(first, TOPIC, [1, WHOLE, RESTATES, content_hash(OLD), 8, 0, OLD, None], rules=2),
        Op(second, TOPIC, [1, first, CONTINUES, content_hash(text), 13, 0, edit, None], rules=2),
    )


RESTATED = (
    Op(WHOLE, TOPIC, [0, [b"", b"x"], INLINE, content_hash(OLD), 8, 0, OLD, None]),
    *restated_and_edited("0000000f424200", 0, b"one more", b"one more\ntwo\n"),
    *restated_and_edited("0000000f424600", 1, b"two more", b"one\ntwo more\n"),
)


def test_of_two_saves_that_restate_a_file_as_a_page_the_lower_gives_the_lines():
    assert shown(*RESTATED) == shown(*RESTATED[::-1]) == {"x": "one more\ntwo more\n"}


def test_a_later_syntax_waits_for_an_upgrade():
    assert not is_known(op(LAPTOP, INLINE | BY_ITEM, b"", "ff"))


def test_a_detail_that_does_not_fit_merges_nothing():
    first, laptop, _ = lines(INLINE | BY_ITEM)
    assert len(shown(first, laptop, op(DESKTOP, INLINE | BY_ITEM, b"c\n", "09" + "ff" * 20))) == 2
