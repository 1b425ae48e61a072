from itertools import permutations

from ramet.crdt.clock import make_dot
from ramet.crdt.orset import ORSet
from ramet.crdt.registers import Checksum, Registers

ONE, TWO, THREE = (make_dot(clock, bytes(16)) for clock in (1, 2, 3))


def test_a_register_keeps_the_highest_dot_or_the_lowest_in_any_order():
    digests = set()
    for writes in permutations([(ONE, "a"), (TWO, "b"), (THREE, None), (TWO, "b")]):
        checksum = Checksum()
        last, first = Registers(checksum, b"last"), Registers(checksum, b"first", first_wins=True)
        for dot, value in writes:
            last.write(b"x", "name", dot, value)
            first.write(b"x", "name", dot, value)
        assert (last.entries(b"x"), first.get(b"x", "name")) == ({"name": (THREE, None)}, "a")
        digests.add(checksum.digest())
    assert len(digests) == 1


def test_a_dropped_entity_leaves_no_trace_in_the_checksum():
    checksum = Checksum()
    registers = Registers(checksum, b"label")
    registers.write(b"x", "name", ONE, "a")
    assert checksum.digest() != Checksum().digest()
    registers.drop(b"x")
    assert checksum.digest() == Checksum().digest()


def test_a_remove_cancels_only_the_adds_that_it_saw_even_if_it_comes_first():
    steps = [("add", b"x", ONE), ("add", b"x", TWO), ("remove", b"x", [ONE])]
    steps += [("add", b"y", THREE), ("remove", b"y", [THREE])]
    digests = set()
    for order in permutations(steps):
        checksum = Checksum()
        members = ORSet(checksum, b"set")
        for method, *arguments in order * 2:
            getattr(members, method)(*arguments)
        assert (list(members), members.observed(b"x")) == ([b"x"], [TWO])
        digests.add(checksum.digest())
    assert len(digests) == 1
