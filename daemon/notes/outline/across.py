"""Control methods that go beyond one page's blocks. Each change is one commit, so it is whole or absent."""

import os
from typing import Any

from ramet.crdt.author.outline.editor import Place
from ramet.crdt.author.outline.transfer import transfer
from ramet.crdt.errors import RametError
from ramet.crdt.format.notes.entry import Entry, Version, key_of
from ramet.crdt.format.notes.names import readable
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.notes.kind import NotesKind
from ramet.daemon.notes.outline.access import (
    built_entry,
    caught_up,
    check_changeable,
    check_size,
    entry_of,
    last_seen,
    notes_of,
    now_ns,
)
from ramet.daemon.notes.outline.basis import has_seen_all
from ramet.daemon.notes.outline.pages import page_entries, page_of, path_of, place_for
from ramet.daemon.notes.outline.seen import Seen, reads_of


async def list_pages(spaces: Spaces, *, space: str | None = None) -> list[dict[str, Any]]:
    kind = await notes_of(spaces, space)
    return [
        {
            "path": os.fsdecode(entry.path),
            "version": Seen(entry.version).token,
            "size": entry.size,
            "modified": entry.mtime_ns / 1e9,
        }
        for entry in page_entries(kind.state)
    ]


async def rename(
    spaces: Spaces, *, page: str, to: str, version: str | None = None, space: str | None = None
) -> dict[str, Any]:
    """A bare name keeps the page in its folder. Edits, read or not, go along."""
    kind, entry, _ = await _changeable(spaces, space, page, _parsed(version))
    path = path_of(to)
    if "/" not in to:
        path = os.path.join(os.path.dirname(entry.path), path)
    if path != entry.path:
        if kind.state.entry(path):
            raise RametError(f"{readable(path)} exists already; choose another name")
        with kind.drafting() as draft:
            draft.move(entry.version, *place_for(kind, draft, path))
        await kind.catch_up()
    return {"space": kind.space.name, "path": os.fsdecode(path)}


async def delete(
    spaces: Spaces, *, page: str, version: str | None = None, space: str | None = None
) -> dict[str, Any]:
    """Refused if the page has changes that the caller has not read."""
    kind, entry, seen = await _changeable(spaces, space, page, _parsed(version))
    if not has_seen_all(kind.state, entry, seen):
        raise RametError(
            f"nothing was deleted: {readable(entry.path)} was edited after it was read; read the page again"
        )
    with kind.drafting() as draft:
        draft.delete(entry.version)
    await kind.catch_up()
    return {"space": kind.space.name, "path": os.fsdecode(entry.path)}


async def move(
    spaces: Spaces,
    *,
    page: str,
    id: str,
    to: str,
    parent: str | None = None,
    after: str | None = None,
    before: str | None = None,
    version: str | None = None,
    to_version: str | None = None,
    space: str | None = None,
) -> dict[str, Any]:
    """The block goes as it is now, so what has arrived since `version` follows it."""
    given, to_given = _parsed(version), _parsed(to_version)
    await _changeable(spaces, space, to, to_given)
    kind, source, seen = await _changeable(spaces, space, page, given)
    state, target = kind.state, entry_of(kind, to, to_given)
    check_changeable(kind, target)
    if key_of(source.version) == key_of(target.version):
        raise RametError("both names are of one page; move the block within it, without `to`")
    to_seen = to_given or last_seen(kind, target)
    merged = not (has_seen_all(state, source, seen) and has_seen_all(state, target, to_seen))
    place = Place(parent, after, before)
    moving = transfer(page_of(state, source), id, page_of(state, target), place, key_of(target.version))
    check_size(target, moving.data)
    with kind.drafting() as draft:
        arrived = draft.edit_page(target.version, moving.arriving, now_ns(kind))
        left = draft.edit_page(source.version, moving.leaving, now_ns(kind))
    result = {
        "space": kind.space.name,
        "path": os.fsdecode(source.path),
        "version": _note(kind, source, seen, left),
        "to": os.fsdecode(target.path),
        "to_version": _note(kind, target, to_seen, arrived),
        "merged": merged,
    }
    await kind.catch_up()
    return result


def _parsed(version: str | None) -> Seen | None:
    return None if version is None else Seen.parse(version)


async def _changeable(
    spaces: Spaces, space: str | None, page: str, given: Seen | None
) -> tuple[NotesKind, Entry, Seen]:
    kind = await caught_up(spaces, space, page, given)
    entry = await built_entry(kind, page, given)
    page_of(kind.state, entry)  # Refuses folders and other files.
    check_changeable(kind, entry)
    return kind, entry, given or last_seen(kind, entry)


def _note(kind: NotesKind, entry: Entry, seen: Seen, saved: Version) -> str:
    """The caller's version of the page, now with its own save and still with nothing unread."""
    seen = Seen(saved) if has_seen_all(kind.state, entry, seen) else seen.with_own(saved, entry.version)
    reads_of(kind.space).note(seen)
    return seen.token
