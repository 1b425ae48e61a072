"""The op that says which phone some other ops were made for. It changes nothing that is shown."""

from collections.abc import Iterable
from typing import Any, Final

from ramet.crdt.clock import Dot, writer_of
from ramet.crdt.format.notes.ops import parse_dots
from ramet.crdt.state import Op

FROM_PHONE: Final = 7
"""The same code in a file's topic and in that of the folders."""
MAX_PHONE_NAME: Final = 63


def parse_from_phone(body: Any) -> tuple[tuple[Dot, ...], str] | None:
    match body:
        case [int(kind), joined, str(name)] if kind == FROM_PHONE and 0 < len(name) <= MAX_PHONE_NAME:
            return (dots, name) if (dots := parse_dots(joined)) else None
    return None


def phones_in(of_topic: Iterable[Op]) -> dict[Dot, str]:
    """The phone behind each op that has one. A writer can say so only of its own ops."""
    return {
        dot: parsed[1]
        for op in of_topic
        if (parsed := parse_from_phone(op.body))
        for dot in parsed[0]
        if writer_of(dot) == writer_of(op.dot)
    }
