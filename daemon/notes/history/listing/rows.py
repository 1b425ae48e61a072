"""Changes as the control socket gives them."""

import os
from collections.abc import Sequence
from functools import cache
from typing import Any

from ramet.crdt.clock import DOT_SIZE, WRITER_SIZE, Dot
from ramet.daemon.engine.space import Space
from ramet.daemon.notes.history.listing.change import Change, ids_of

_VERSIONS_AT_ONCE, _ROWS_OF_COLUMNS = 200, 2000
_WRITER = slice(DOT_SIZE - WRITER_SIZE, DOT_SIZE)


class Rows:
    """Owns a list of changes, and empties it from the start, so that a long one is freed bit by bit."""

    def __init__(self, space: Space, changes: list[Change]) -> None:
        changes.reverse()
        self._left = changes
        self._device, self._text = cache(space.trust.name_of), cache(os.fsdecode)

    def __bool__(self) -> bool:
        return bool(self._left)

    def take_columns(self) -> dict[str, Sequence[Any]]:
        return self._columns(self._take(_ROWS_OF_COLUMNS))

    def take_versions(self, extras: dict[Dot, dict[str, Any]]) -> list[dict[str, Any]]:
        columns, versions = self._columns(some := self._take(_VERSIONS_AT_ONCE)), []
        for change, row in zip(some, zip(*columns.values(), strict=True), strict=True):
            versions.append(listed := dict(zip(columns, row, strict=True), **extras.get(change.dot, {})))
            if listed["now"] is None:
                del listed["now"]
        return versions

    def _take(self, most: int) -> list[Change]:
        some = self._left[: -most - 1 : -1]
        del self._left[-most:]
        return some

    def _columns(self, changes: list[Change]) -> dict[str, Sequence[Any]]:
        dots, times, actions, paths, nows, _, _, sizes, kept, _, phones = zip(*changes, strict=True)
        device, text = self._device, self._text
        return {
            "id": ids_of(dots),
            "time": [wall_ms / 1000 for wall_ms in times],
            "device": [phone or device(dot[_WRITER]) for dot, phone in zip(dots, phones, strict=True)],
            "action": actions,
            "path": list(map(text, paths)),
            "size": sizes,
            "kept": kept,
            "now": [None if now == path else text(now) for now, path in zip(nows, paths, strict=True)],
        }
