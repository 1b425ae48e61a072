"""The flags of a save that `review` lists, as 0.2.0 writes them. Never change an op to make this pass."""

from ramet.crdt.format.notes.known import is_known
from ramet.crdt.format.notes.ops import ALL_FLAGS, DROPS, REVIVES, parse
from ramet.crdt.state import Op

TOPIC = b"file key...."


def save(flags):
    first, second = (number.to_bytes(8) + b"writer.........." for number in (1, 2))
    return Op(second, TOPIC, [1, first, flags, bytes(32), 0, 0, None, None])


def test_it_is_known_and_the_next_bit_is_not():
    assert is_known(save(4096 | 8))
    assert parse(save(4096 | 8)).flags & DROPS
    assert not is_known(save(ALL_FLAGS + 1 | 8))


def test_the_flag_of_a_save_that_brings_lines_back_is_known():
    assert is_known(save(131072 | 8))
    assert parse(save(131072 | 8)).flags & REVIVES
