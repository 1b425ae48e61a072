"""Cuts very long lines at matching places, so that comparing texts by line skips what they share."""

from ramet.crdt.author.page.words import hunks_between

_LONG = 50_000
_PIECE = 10_000


def cut_like(text: bytes, model: bytes) -> bytes:
    """`text` with a line end about every 10,000 bytes of each long line, where `model` would get one."""
    if len(model) < _LONG or len(text) < _LONG or not (models := _long_lines(model.split(b"\n"))):
        return text
    lines = text.split(b"\n")
    for index, other in zip(_long_lines(lines), models.values(), strict=False):
        lines[index] = _cut(lines[index], other)
    return b"\n".join(lines)


def _long_lines(lines: list[bytes]) -> dict[int, bytes]:
    return {index: line for index, line in enumerate(lines) if len(line) >= _LONG}


def _cut(line: bytes, model: bytes) -> bytes:
    hunks = hunks_between(model, line) or []
    pieces, done, at, passed, growth = [], 0, 0, 0, 0
    for start in range(_PIECE, len(model), _PIECE):
        place = model.find(b" ", start, start + _PIECE) + 1 or start
        while at < len(hunks) and passed + hunks[at] < place:
            kept, dropped, added = hunks[at : at + 3]
            at, passed, growth = at + 3, passed + kept + dropped, growth + added - dropped
        if place >= passed:
            pieces.append(line[done : (done := max(place + growth, done))])
    return b"\n".join([*pieces, line[done:]])
