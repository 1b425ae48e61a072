"""Footnotes: a note is known by its text and by the word that cites it. Its number is layout."""

from collections.abc import Container, Iterable, Iterator

from ramet.crdt.format.page.syntax.footnotes import LABEL, defined_label
from ramet.crdt.format.page.syntax.text import BRACKET, SPACE

_MAX_WORD = 40


def without_labels(text: bytes) -> bytes:
    return LABEL.sub(b"[]", text) if BRACKET in text else text


def relabelled(text: bytes, labels: dict[bytes, bytes]) -> bytes:
    return LABEL.sub(lambda found: labels.get(found[0], found[0]), text) if labels else text


def references(row: bytes) -> list[bytes]:
    return LABEL.findall(row, len(defined_label(row) or b"")) if BRACKET in row else []


def notes_in(rows: list[bytes], indexes: Iterable[int]) -> dict[int, bytes]:
    """The label of each of these rows that starts a note."""
    return {at: label for at in indexes if BRACKET in rows[at] and (label := defined_label(rows[at]))}


def rows_of_note(rows: list[bytes], start: int) -> range:
    """Up to a blank row, a heading or the next note."""
    stop = start + 1
    while stop < len(rows) and rows[stop].strip(SPACE) and not rows[stop].startswith((b"[", b"#", b"*")):
        stop += 1
    return range(start, stop)


def citing_words(rows: list[bytes], window: range, labels: Container[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Each reference to one of these labels, with the word before it."""
    for row in [row for row in rows[window.start : window.stop] if BRACKET in row]:
        for found in LABEL.finditer(row, 1):
            if found[0] in labels:
                before = LABEL.sub(b"", row[max(found.start() - _MAX_WORD, 0) : found.start()]).split()
                yield found[0], b"".join(before[-1:])
