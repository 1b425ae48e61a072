"""Putting keys and items that a save dropped back into JSON, where adding lines would break the file."""

from typing import Any

from ramet.crdt.errors import RametError
from ramet.crdt.format.notes.versions import json_merge
from ramet.crdt.format.notes.versions.json_lists import items_of
from ramet.daemon.notes.record.basis.texts import lines_to_compare


def with_members_back(data: bytes, source: bytes, lost: list[str]) -> bytes:
    """`source` is the text that had them, and `lost` names them as `review` does."""
    now, before = json_merge.parse(data), json_merge.parse(source)
    if now is None or type(now) is not type(before):
        raise RametError("nothing was changed: it is no longer plain JSON; edit it, or restore a version")
    restored = _restored(now, before, {line.encode() for line in lost})
    if restored == now:
        raise RametError("nothing was changed: that has no place in the file; edit it, or restore a version")
    return json_merge.render(restored, data)


def _restored(now: Any, before: Any, lost: set[bytes]) -> Any:
    present, former = (value if type(value) is dict else items_of(value) for value in (now, before))
    if present is None or former is None or type(now) is not type(before):
        return before
    members = dict(present)
    for key, value in former.items():
        if present.get(key, json_merge.ABSENT) != value:
            text = json_merge.render({key: value} if type(now) is dict else value, b"")
            if not lost.isdisjoint(lines_to_compare(text, is_json=True)):
                members[key] = _restored(present.get(key), value, lost)
    return members if type(now) is dict else list(members.values())
