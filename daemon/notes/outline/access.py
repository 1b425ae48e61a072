"""What the outline methods start with: the space, caught up with its folder, and a page of it."""

from typing import cast

from ramet.crdt.author.notes.forms import is_page
from ramet.crdt.errors import RametError
from ramet.crdt.format.notes.entry import Entry
from ramet.crdt.format.notes.names import readable
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.notes.kind import NotesKind
from ramet.daemon.notes.outline.pages import (
    find_entry,
    find_version,
    path_of,
)
from ramet.daemon.notes.outline.seen import Seen, reads_of
from ramet.daemon.notes.tracking.log_reading import build


async def notes_of(spaces: Spaces, space: str | None) -> NotesKind:
    kind = cast("NotesKind", spaces.find(space, "notes").kind)
    kind.require_history()
    await kind.catch_up()
    return kind


async def caught_up(spaces: Spaces, space: str | None, page: str, seen: Seen | None = None) -> NotesKind:
    kind = await notes_of(spaces, space)
    entry = entry_of(kind, page, seen) if seen else find_entry(kind.state, path_of(page))
    if entry and entry.path in kind.engine.held_changes:
        # A delete, or a save that cut the file short, is recorded only after a grace.
        await kind.flush(rescan=False)
    return kind


async def built_entry(kind: NotesKind, page: str, seen: Seen | None = None) -> Entry:
    """The page's entry as it is once its long history, if it has one, has been read in slices."""
    await build(kind.space, (current := entry_of(kind, page, seen).version))
    if seen and not seen.own and seen.version != current:
        await build(kind.space, seen.version)
    return entry_of(kind, page, seen)


def entry_of(kind: NotesKind, page: str, seen: Seen | None) -> Entry:
    if seen:
        return find_version(kind.state, path_of(page), seen.version)
    entry = find_entry(kind.state, path_of(page))
    if entry is None:
        raise RametError(f"{kind.space.name} has no page {page[:80]!r}; `ramet outline new` makes one")
    return entry


def last_seen(kind: NotesKind, entry: Entry) -> Seen:
    """A page that was never read here is taken as it is."""
    seen = reads_of(kind.space).last(entry.version)
    return seen if seen and kind.state.knows(seen.version) else Seen(entry.version)


def now_ns(kind: NotesKind) -> int:
    return int(kind.space.clock.wall() * 1e9)


def check_changeable(kind: NotesKind, entry: Entry) -> None:
    if kind.state.lacks_text(entry.version):
        raise RametError(f"some of {readable(entry.path)} is only on another device; let that one sync first")
    if kind.held_under(entry.path):
        raise RametError(f"{readable(entry.path)} is part of a mass change that is held; see `ramet status`")


def check_size(entry: Entry, data: bytes) -> None:
    if not is_page(entry.path, data):
        raise RametError(f"{readable(entry.path)} would be too large to be a page; start another")
