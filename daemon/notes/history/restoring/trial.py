"""Ops that are made to be looked at, or to be committed later."""

from typing import Any

from ramet.crdt.clock import MAX_CLOCK, WRITER_SIZE, Dot, make_dot
from ramet.crdt.state import FIRST_RULES, Op


class Trial:
    """Its `mint` stands in for a commit's. The ops get dots above all real ones, and go only into `ops`."""

    def __init__(self) -> None:
        self.ops: list[Op] = []

    def mint(self, topic: bytes, body: Any, rules: int = FIRST_RULES) -> Dot:
        dot = make_dot(MAX_CLOCK + 1 + len(self.ops), bytes(WRITER_SIZE))
        self.ops.append(Op(dot, topic, body, rules=rules))
        return dot
