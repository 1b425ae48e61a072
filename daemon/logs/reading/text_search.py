"""The filter for text: in any case, in any value of a record."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord

from ramet.daemon.logs.otlp.values import any_value, valid_text
from ramet.daemon.logs.reading.columns import numbers_in

END_OF_CASED = 0x1F000
"""No character from here on has a case."""
_GROUP = 16
_MOST_SPELLED = 64
_MOST_NUMBERS = 8


class Contains:
    """The body, the event name or an attribute's value has some text."""

    def __init__(self, text: str) -> None:
        self._text = text = valid_text(text).casefold()
        self._may_be_number = not text.strip("-+.0123456789e") or text in "true false -inf nan"
        spellings = _spellings(text[:_MOST_SPELLED])
        plain = _longest_run([each if each and len(each) == 1 else None for each in spellings])
        known = _longest_run(spellings)
        # A search for fixed bytes is several times quicker than a pattern, so it goes first.
        self._fixed = b"".join(each[0] for each in plain)
        pattern = b"".join(b"(?:%s)" % b"|".join(map(re.escape, each)) for each in known)
        self._has_letters = bool(re.search("[a-z]", text))
        self._pattern = re.compile(pattern) if known != plain else None

    def sieve_for(self, payload: bytes) -> "Sieve | None":
        """A quick test for the records of this request, or None if none of them has the text."""
        numbers = numbers_in(payload) if self._may_be_number else []
        if self._text not in str(numbers).lower():
            return Sieve(self, []) if self.may_be_written_in(payload) else None
        found = {repr(number): number for number in numbers if self._text in str(number).lower()}
        if len(found) > _MOST_NUMBERS or "nan" in found:  # NaN has many encodings.
            return Sieve(self, [b""])
        return Sieve(self, [any_value(number).SerializeToString() for number in found.values()])

    def may_be_written_in(self, data: bytes) -> bool:
        if self._has_letters:
            data = data.lower()
        return self._fixed in data and (not self._pattern or bool(self._pattern.search(data)))

    def holds(self, record: LogRecord) -> bool:
        return any(self._text in text.casefold() for text in _texts(record))


class Sieve:
    """Leaves out the records of one request that surely lack the text."""

    def __init__(self, text: Contains, numbers: list[bytes]) -> None:
        """`numbers` are the encodings of those that have the text when they are printed."""
        self._text = text
        self._numbers = numbers

    def narrow(self, records: list[bytes], positions: Sequence[int]) -> list[int]:
        """Groups of records are tested first, as one test of many costs less than many tests."""
        groups = (positions[start : start + _GROUP] for start in range(0, len(positions), _GROUP))
        likely = (group for group in groups if self._passes(b"".join([records[at] for at in group])))
        return [at for group in likely for at in group if self._passes(records[at])]

    def _passes(self, data: bytes) -> bool:
        return any(map(data.__contains__, self._numbers)) or self._text.may_be_written_in(data)


def _spellings(text: str) -> list[list[bytes] | None]:
    """For each character of folded text, the bytes that it can be stored as, with ASCII in lower case.

    It is None where that cannot be said: for a bad byte, and for an `s` that may be half of an `ß`.
    """
    unfolded = _unfolded()
    spellings: list[list[bytes] | None] = [
        None if each == "\ufffd" else [form.encode() for form in (each, *unfolded.get(each, ""))]
        for each in text
    ]
    for folded in (each for each in unfolded if len(each) > 1):
        for start in range(1 - len(folded), len(text)):
            covered = range(max(0, start), min(len(text), start + len(folded)))
            if all(text[at] == folded[at - start] for at in covered):
                spellings[covered.start : covered.stop] = [None] * len(covered)
    return spellings


def _longest_run(spellings: list[list[bytes] | None]) -> list[list[bytes]]:
    return max((list(filter(None, run)) for _, run in groupby(spellings, bool)), key=len, default=[])


@functools.cache
def _unfolded() -> dict[str, str]:
    """The characters beyond ASCII that fold to each text."""
    unfolded: dict[str, str] = defaultdict(str)
    for character in map(chr, range(128, END_OF_CASED)):
        if (folded := character.casefold()) != character:
            unfolded[folded] += character
    return dict(unfolded)


def _texts(record: LogRecord) -> Iterator[str]:
    yield from _texts_in(record.body)
    yield record.event_name
    for attribute in record.attributes:
        yield from _texts_in(attribute.value)


def _texts_in(value: AnyValue) -> Iterator[str]:
    match value.WhichOneof("value"):
        case "string_value" | "int_value" | "double_value" | "bool_value" as kind:
            yield str(getattr(value, kind))
        case "bytes_value":
            yield value.bytes_value.decode(errors="replace")
        case "array_value":
            for item in value.array_value.values:
                yield from _texts_in(item)
        case "kvlist_value":
            for pair in value.kvlist_value.values:
                yield pair.key
                yield from _texts_in(pair.value)
