"""The ops of a commit, before they are sealed."""

from typing import Any

from ramet.crdt.clock import Dot, make_dot
from ramet.crdt.state import FIRST_RULES
from ramet.storage.log.frame import encode_op
from ramet.storage.log.frame_writer import FrameWriter


class Draft:
    """A commit being built."""

    def __init__(self, author: FrameWriter, clock: int, wall_ms: int) -> None:
        self.author = author
        self.clock = clock
        self.wall_ms = wall_ms
        self.entries: list[bytes] = []

    def mint(self, topic: bytes, body: Any, rules: int = FIRST_RULES) -> Dot:
        self.entries.append(encode_op(topic, body, rules))
        return make_dot(self.clock + len(self.entries) - 1, self.author.writer)
