"""Cuts very long lines at matching places, so that comparing texts by line skips what they share."""

from ramet.crdt.author.page.words import hunks_between

_LONG = 50_000
_PIECE = 10_000


def lines_of(text: bytes) -> list[bytes]:
    """As `splitlines`, which is slow to pass over a long line."""
    middle = len(text) // 2
    if middle < _LONG or text.find(b"\n", middle, middle + _LONG) >= 0 or b"\r" in text:
        return text.splitlines()
    lines, start = [], 0
    while start < len(text):
        stop = end if (end := text.find(b"\n", start)) >= 0 else len(text)
        lines.append(text[start:stop])
        start = stop + 1
    return lines


def long_lines_of(text: bytes) -> list[bytes]:
    return [line for line in lines_of(text) if len(line) >= _LONG] if len(text) >= _LONG else []


def cut_like(lines: list[bytes], models: list[bytes]) -> list[bytes]:
    """The lines, with each long one cut about every 10,000 bytes, where the next of `models` would be."""
    long = [index for index, line in enumerate(lines) if len(line) >= _LONG] if models else []
    result = lines.copy()
    for index, model in reversed(list(zip(long, models, strict=False))):
        result[index : index + 1] = _cut(lines[index], model)
    return result


def _cut(line: bytes, model: bytes) -> list[bytes]:
    hunks = hunks_between(model, line) or []
    pieces, done, at, passed, growth = [], 0, 0, 0, 0
    for start in range(_PIECE, len(model), _PIECE):
        place = model.find(b" ", start, start + _PIECE) + 1 or start
        while at < len(hunks) and passed + hunks[at] < place:
            kept, dropped, added = hunks[at : at + 3]
            at, passed, growth = at + 3, passed + kept + dropped, growth + added - dropped
        if place >= passed:
            pieces.append(line[done : (done := max(place + growth, done))])
    return [*pieces, line[done:]]
