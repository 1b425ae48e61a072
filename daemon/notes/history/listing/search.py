"""Finding changes in the history: by name, by text, or the deletes alone."""

import os
import unicodedata
from collections.abc import Iterator
from typing import Any

from ramet.crdt.format.notes.entry import Version, dots_of, key_of
from ramet.crdt.format.notes.tree.view import IS_PLAIN, WAS_MOVED, View
from ramet.crdt.state import Op
from ramet.daemon.engine.space import Space
from ramet.daemon.notes.history.listing.change import CREATED, DELETED, EDITED, Change
from ramet.daemon.notes.history.listing.changes import Filter
from ramet.daemon.notes.tracking.log_reading import state_of, text_at


def folded(text: bytes | str) -> str:
    """Text as it is compared: with neither case nor Unicode form."""
    return unicodedata.normalize("NFC", text if isinstance(text, str) else os.fsdecode(text)).casefold()


class Search(Filter):
    """Lets through the changes that meet every condition which is given.

    `name` is part of a path. With `text`, a change must have added or removed an occurrence of it.
    With `deleted`, it must be a delete.
    """

    def __init__(self, space: Space, name: str | None, text: str | None, deleted: bool) -> None:
        self._space = space
        self._name, self._text = folded(name or ""), folded(text or "")
        self._deleted = deleted
        self.passes_all = not (name or text or deleted)

    def may_pass(self, views: tuple[View, ...]) -> bool:
        if len(views) != 1 or not views[0].flags & IS_PLAIN:
            return True
        if self._deleted or not self._name:
            return not self._deleted
        wanted = state_of(self._space).wanted(key_of(views[0].version))
        return bool(views[0].flags & WAS_MOVED) or any(self._name in folded(path) for path, _ in wanted)

    async def passed(self, changes: list[Change], of_topic: list[Op]) -> list[Change]:
        if self._name:
            changes = [each for each in changes if self._name in folded(b"%b\0%b" % (each.path, each.now))]
        if self._deleted:
            changes = [each for each in changes if each.action == DELETED]
        if self._text and changes:
            changes = await self._with_text(changes) if self._mentions_text(of_topic) else []
        return changes

    def _mentions_text(self, of_topic: list[Op]) -> bool:
        """Ops carry whole lines, so a file whose ops lack one of the words need not be built."""
        carried = folded(b"\n".join(_byte_strings([op.body for op in of_topic])))
        return all(word in carried for word in self._text.split())

    async def _with_text(self, changes: list[Change]) -> list[Change]:
        changes = [
            change for change in changes if change.action in (CREATED, EDITED, DELETED) and change.kept
        ]
        versions = {version for change in changes for version in (change.before, change.version) if version}
        counts: dict[Version | None, int] = {None: 0}
        for version in sorted(
            versions, key=lambda each: dots_of(each)[::-1]
        ):  # A page moves forward cheaply.
            counts[version] = folded(await text_at(self._space, version) or b"").count(self._text)
        return [
            change
            for change in changes
            if counts[change.before] != (0 if change.action == DELETED else counts[change.version])
        ]


def _byte_strings(values: list[Any]) -> Iterator[bytes]:
    while values:
        if type(value := values.pop()) is list:
            values += value
        elif type(value) is bytes:
            yield value
