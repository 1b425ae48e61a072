"""Which keys and items of a JSON file a save changed."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from ramet.crdt.format.notes.versions.json_lists import ORDER, WHOLE_ITEM, items_of, replacement_mark
from ramet.crdt.format.notes.versions.json_merge import ABSENT, mark_of, members_of

_MAX_TOUCHED = 4096


def touched_by(before: Any, after: Any, by_item: bool, name: bytes) -> bytes | None:
    """None stands for every key."""
    if type(before) is not type(after):
        return None
    marks = set(islice(_differences(before, after, b"", by_item), _MAX_TOUCHED + 1))
    if len(marks) > _MAX_TOUCHED:
        return None
    if name.endswith(b"-plugins.json"):  # One plugin is never a rewording of another.
        marks -= {replacement_mark(b"", key) for key in items_of(before) or ()}
    return b"".join(sorted(marks))


def _differences(old: Any, new: Any, mark: bytes, by_item: bool) -> Iterator[bytes]:
    before, after = (
        (items_of(value) if by_item and type(value) is list else members_of(value)) or {}
        for value in (old, new)
    )
    for key in before | after:
        was, now = before.get(key, ABSENT), after.get(key, ABSENT)
        if was != now:
            yield (inner := mark_of(mark, key))
            if not key.startswith(WHOLE_ITEM):
                yield from _differences(was, now, inner, by_item)
    if by_item and type(new) is list:
        if [key for key in before if key in after] != [key for key in after if key in before]:
            yield mark_of(mark, ORDER)
        if after.keys() - before.keys():
            # An item with an id was not edited into one with another id.
            yield from (
                replacement_mark(mark, key) for key in before.keys() - after.keys() if key[:1] == "\0"
            )
