"""Finds the snoozes that are due. Only pages in which one was ever set are built."""

import os
from typing import Any
from weakref import WeakKeyDictionary

from ramet.crdt.author.outline.reading import read_outline
from ramet.crdt.format.notes.entry import Version, key_of
from ramet.crdt.format.notes.ops import Save, parse
from ramet.crdt.format.page.ops.payload import SET, SNOOZED_UNTIL
from ramet.crdt.state import Op
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.notes.outline.access import notes_of
from ramet.daemon.notes.outline.pages import page_entries
from ramet.daemon.notes.outline.seen import Seen
from ramet.daemon.notes.tracking.log_reading import build, read_ops, state_of

# A version never changes, so it is read only for the first listing that has it.
_last_listed = WeakKeyDictionary[Space, dict[Version, list[dict[str, Any]]]]()


async def due(spaces: Spaces, *, by: float | None = None, space: str | None = None) -> list[dict[str, Any]]:
    """The blocks whose snooze ends by that time, or by now. The earliest comes first."""
    kind = await notes_of(spaces, space)
    by = kind.space.clock.wall() if by is None else by
    known, listed, found = _last_listed.get(kind.space, {}), {}, []
    for entry in page_entries(kind.state):
        version = entry.version
        listed[version] = known[version] if version in known else await _snoozed(kind.space, version)
        found += [
            {"path": os.fsdecode(entry.path), "version": Seen(version).token, **block}
            for block in listed[version]
            if block[SNOOZED_UNTIL] <= by
        ]
    _last_listed[kind.space] = listed
    return sorted(found, key=lambda block: block[SNOOZED_UNTIL])


async def _snoozed(space: Space, version: Version) -> list[dict[str, Any]]:
    if not any(map(_sets_snooze, await read_ops(space, key_of(version)))):
        return []
    await build(space, version)
    page = state_of(space).page(version)
    return (
        [block for block in read_outline(page)["blocks"] if block[SNOOZED_UNTIL] is not None] if page else []
    )


def _sets_snooze(op: Op) -> bool:
    save = parse(op)
    steps = save.data[1:] if isinstance(save, Save) and type(save.data) is list else ()
    return any(type(step) is list and step[:3:2] == [SET, SNOOZED_UNTIL] for step in steps)
