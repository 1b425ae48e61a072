"""What a reader asks for, and which records of some columns pass.

A set of records is a *mask*: a byte for each record, which is 1 or 0. As integers, masks combine quickly.
"""

import contextlib
import re
from array import array
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ramet.crdt.errors import RametError
from ramet.daemon.logs.otlp.severity import severity_number
from ramet.daemon.logs.otlp.values import key_values, valid_text
from ramet.daemon.logs.reading.columns import END_OF_RECORD, FIRST_PAIR, Columns, characters, unpacked
from ramet.daemon.logs.reading.spelling import LONGEST_KEY, SEPARATOR, line_marks, lines_with, spell_pairs

_END_OF_TIME = 2**64
_FOUND = "\2"
_FEW_PAIRS = 16


class Filter(NamedTuple):
    since: int = 0
    """Nanoseconds since 1970, inclusive."""
    until: int = _END_OF_TIME
    """Exclusive."""
    severity: int = 0
    trace: bytes = b""
    text: bytes = b""
    service: tuple[bytes, ...] = ()
    """Facts, of which the resource must have one."""
    where: tuple[tuple[bytes, ...], ...] = ()
    """For each condition, facts of which the record or its resource must have one."""

    @classmethod
    def of(
        cls,
        since: int | None,
        until: int | None,
        severity: str | int | None,
        trace: str | None,
        text: str | None,
        service: str | None,
        where: Mapping[str, str | float] | None,
    ) -> "Filter":
        if not re.fullmatch("[0-9a-f]*", trace := (trace or "").strip().lower()):
            raise RametError("a trace id is written in hex, as `ramet logs show` prints it")
        if not all(isinstance(value, str | int | float) for value in (where or {}).values()):
            raise RametError("an attribute can be compared only with text, a number or a boolean")
        if any(len(valid_text(key).encode()) > LONGEST_KEY for key in where or {}):
            raise RametError(f"an attribute can be found only by a key of at most {LONGEST_KEY} bytes")
        return cls(
            since or 0,
            _END_OF_TIME if until is None else until,
            severity_number(severity or 0),
            trace.encode(),
            valid_text(text or "").casefold().encode(),
            _facts_for("service.name", service) if service else (),
            tuple(_facts_for(key, value) for key, value in (where or {}).items()),
        )

    def mask(self, columns: Columns) -> bytes:
        """The records that pass."""
        size = sum(columns.sizes)
        passed = _number(b"\1" * size)
        for mask in self._masks(columns):
            if not (passed := passed & mask):
                break
        return passed.to_bytes(size)

    def _masks(self, columns: Columns) -> Iterator[int]:
        """One for each condition, the cheapest first."""
        since, until = self.since, self.until
        if columns.latest < since or columns.earliest >= until:
            yield 0
        if columns.earliest < since or columns.latest >= until:
            yield _number(bytes([since <= time < until for time in array("Q", unpacked(columns.times))]))
        if self.severity:
            yield _of_kinds(columns, bytes(severity >= self.severity for _, severity in columns.kind_table))
        if self.service:
            yield _of_resources(columns, self.service)
        if self.trace:
            yield _number(lines_with([SEPARATOR + self.trace], unpacked(columns.traces)))
        pair_facts = unpacked(columns.pair_facts) if self.where else b""
        for facts in self.where:
            yield _of_resources(columns, facts) | _of_pairs(columns, lines_with(facts, pair_facts))
        if self.text:
            in_body = _number(lines_with([self.text], unpacked(columns.bodies)))
            yield in_body | _of_pairs(columns, lines_with([self.text], unpacked(columns.pair_texts)))


def _facts_for(key: str, value: str | float) -> tuple[bytes, ...]:
    """The text `7` also stands for the number, and `true` for the boolean."""
    text = str(value).lower() if isinstance(value, bool) else valid_text(value)
    meanings: list[object] = [text]
    if text.lower() in ("true", "false"):
        meanings.append(text.lower() == "true")
    if re.fullmatch(r"-?(0|[1-9][0-9]{0,18})(\.[0-9]+)?([eE][-+]?[0-9]+)?", text):
        with contextlib.suppress(ValueError):
            meanings.append(int(text))
        if len(meanings) == 1 or float(text) == meanings[1]:
            meanings.append(float(text))
    return tuple(spell_pairs([key_values({key: each})[0].SerializeToString() for each in meanings]).facts)


def _number(mask: bytes | None) -> int:
    return int.from_bytes(mask or b"")


def _of_kinds(columns: Columns, kinds: bytes) -> int:
    """The records of the kinds in this mask."""
    return _number(characters(unpacked(columns.kinds)).translate(kinds).encode()) if any(kinds) else 0


def _of_resources(columns: Columns, facts: tuple[bytes, ...]) -> int:
    found = lines_with(facts, unpacked(columns.resource_facts))
    return _of_kinds(columns, bytes(found[resource] for resource, _ in columns.kind_table)) if found else 0


def _of_pairs(columns: Columns, pairs: bytes | None) -> int:
    """The records that have an attribute in this mask."""
    if not pairs:
        return 0
    used = characters(unpacked(columns.pairs))
    if pairs.count(1) <= _FEW_PAIRS:
        for found in re.finditer(b"\1", pairs):
            used = used.replace(chr(FIRST_PAIR + found.start()), _FOUND)
        marks = used.encode("ascii", "ignore")
    else:
        table = bytes(range(FIRST_PAIR)) + pairs.replace(b"\1", _FOUND.encode())
        marks = used.translate(table).encode().translate(None, b"\0")
    return _number(line_marks(marks, _FOUND.encode(), END_OF_RECORD.encode()))
