"""What every kind of space supplies: a state that is a pure function of its ops."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from ramet.crdt.clock import Dot

MAIN_TOPIC = b""
FIRST_RULES = 1


class Op(NamedTuple):
    dot: Dot
    topic: bytes
    """Ops are indexed by topic, so that one page's can be read without the rest."""
    body: Any
    """Plain CBOR data whose meaning belongs to the kind. Use lists, as tuples come back as lists."""
    wall_ms: int = 0
    """The author's wall time. It is shown to people and decides nothing."""
    seq: int = 0
    """The frame of the dot's writer that carries the op, or 0 if a base does."""
    rules: int = FIRST_RULES
    """The kind's rule set that the op was written under. It keeps that meaning in every later release."""


BareOp: TypeAlias = tuple[Dot, bytes, Any, int, int, int]
"""The fields of an `Op`. A plain tuple is several times quicker to make."""

ReadTopic: TypeAlias = Callable[[bytes], list[Op]]
"""Every op of one topic, in dot order, including those of an `apply` call that is under way."""


class Mint(Protocol):
    def __call__(self, topic: bytes, body: Any, rules: int = FIRST_RULES, /) -> Dot:
        """Add an op to the commit being built, and return its dot."""


class State(Protocol):
    def understands(self, op: Op) -> bool:
        """False if only a later release knows the op's rules, code, flags or fields. Never raises.

        The state is given such an op with None for its body.
        """

    def apply(self, ops: Sequence[Op]) -> None:
        """Take in whole commits, own or foreign. Never raises: a malformed op does nothing, everywhere."""

    def digest(self) -> bytes:
        """A hash of the resulting state, equal on devices that hold the same ops."""

    def dump(self) -> bytes:
        """The state, for a snapshot."""

    def load(self, data: bytes) -> None:
        """Fill an empty state from `dump`. Raises ValueError if `data` is not such a dump."""

    def fold(self, topic: bytes, old: list[Op], recent: list[Op]) -> list[Op]:
        """What a base keeps of a topic's `old` ops: the same dots, less dead text, or fewer.

        Bases made apart can meet, and then each dot's body comes from either one. So any mix of folded
        and unfolded ops must give the result that the unfolded ones give.
        """

    def describe(self, op: Op) -> tuple[str, dict[str, Any]]:
        """The op's name and its fields as JSON data, for `ramet ops`."""
