"""Control methods: `review`, `review.dismiss` and `review.settle`."""

import os
from typing import Any

from ramet.crdt.author.notes.forms import form_of
from ramet.crdt.errors import RametError
from ramet.crdt.format.notes.content import Form
from ramet.crdt.format.notes.entry import Entry
from ramet.crdt.format.notes.names import RECOVERED, readable
from ramet.daemon.control.method import Method
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.notes.disk.folder import is_within
from ramet.daemon.notes.history.access import locate, notes_kinds, record_all, record_what_can_be, write_out
from ramet.daemon.notes.history.listing.change import DELETED
from ramet.daemon.notes.history.listing.changes import changes_at
from ramet.daemon.notes.history.patch import compared
from ramet.daemon.notes.history.restoring import restore_target
from ramet.daemon.notes.history.restoring.restore import save_content
from ramet.daemon.notes.kind import NotesKind
from ramet.daemon.notes.review import wordings
from ramet.daemon.notes.review.json_members import with_members_back
from ramet.daemon.notes.review.recovered import original_path, settle_recovered
from ramet.daemon.notes.status.review_items import DROPPED, RECOVERED_ITEM, Item
from ramet.daemon.notes.tracking.log_reading import text_at, whole_content

_PUT_BACK = "put-back"
_FOR_RECOVERED = ("keep", "replace", "discard")


async def review(
    spaces: Spaces,
    *,
    space: str | None = None,
    paths: list[str] | None = None,
    diff: bool = False,
    words: bool = False,
) -> list[dict[str, Any]]:
    """With `diff`, each recovered file is compared with its original."""
    listed = []
    for kind, items in await _items_at(spaces, space, paths):
        for item in items:
            listed.append(_described(kind, item))
            if (diff or words) and item.kind == RECOVERED_ITEM and (entry := kind.state.entry(item.path)):
                original = await _original_text(kind, original_path(kind.state, entry))
                listed[-1] |= await compared(original, await text_at(kind.space, entry.version), words)
    return listed


async def dismiss(
    spaces: Spaces, *, ids: list[str] | None, space: str | None = None, paths: list[str] | None = None
) -> dict[str, Any]:
    """With `ids` None, everything that is listed. Some may be new to the caller, so it gets the items."""
    listed = await _items_at(spaces, space, paths)
    known = {item.id.hex() for _, items in listed for item in items}
    for missing in sorted(set(ids or ()) - known):
        raise _not_listed(missing)
    chosen = known if ids is None else set(ids)
    gone = []
    for kind, items in listed:
        with kind.drafting() as draft:
            for item in items:
                if item.id.hex() in chosen:
                    draft.dismiss(item.id)
                    gone.append(_described(kind, item))
    return {"dismissed": sorted(chosen), "items": gone}


async def settle(
    spaces: Spaces,
    *,
    id: str,
    keep: int | None = None,
    text: str | None = None,
    action: str | None = None,
    token: str | None = None,
    space: str | None = None,
) -> dict[str, Any]:
    """Settles an item by an ordinary edit: with its wording number `keep`, with `text`, or by an `action`.

    With the `token` of a recovered file, nothing is replaced if its original has changed since the listing.
    """
    if sum(each is not None for each in (keep, text, action)) != 1:
        raise RametError("give one of a wording to keep, a text and an action")
    kind, _ = await _find(notes_kinds(spaces, space), id)
    await record_all(kind)
    _, item = await _find([kind], id)
    entry, described = kind.state.entry(item.path), _described(kind, item)
    assert entry is not None
    if kind.held_under(item.path):
        raise RametError(f"{readable(item.path)} is part of a mass change that is held; see `ramet status`")
    path: bytes | None = item.path
    if item.kind != RECOVERED_ITEM:
        await _settle_lines(kind, entry, item, keep, text, action)
    elif action not in _FOR_RECOVERED:
        raise RametError(
            f"that is a recovered file; use `ramet review --recovered {id} keep|replace|discard`"
        )
    elif action == "replace" and token not in (None, described["token"]):
        raise RametError(f"nothing was replaced: {described['original']} has changed since it was compared")
    else:
        path = await settle_recovered(kind, entry, action)
    await write_out(kind, [path] if path else [], "the choice")
    return {"space": kind.space.name, "item": described, "path": path and os.fsdecode(path)}


async def _settle_lines(
    kind: NotesKind, entry: Entry, item: Item, keep: int | None, text: str | None, action: str | None
) -> None:
    choices = [*item.shown, *item.lost]
    if action is not None and (action, item.kind) != (_PUT_BACK, DROPPED):
        raise RametError(f"{action!r} does not apply to that item; keep one of its wordings, or edit it")
    if keep is not None and not 1 <= keep <= len(choices):
        raise RametError(f"that item has no wording {keep}; choose from 1 to {len(choices)}")
    source = await text_at(kind.space, item.source) or b""
    content = await whole_content(kind.space, entry.version)
    if content is None or content.data is None:
        raise RametError(f"some of {readable(entry.path)} is only on another device; let that one sync first")
    own = None if text is None else os.fsencode(text)
    if item.kind == DROPPED and content.form == Form.JSON:
        if own is not None:
            raise RametError("a text of your own cannot be put into JSON; edit the file")
        data = with_members_back(content.data, source, choices if keep is None else [choices[keep - 1]])
    elif item.kind == DROPPED:
        back = {line: [line.encode()] for line in (choices if keep is None else [choices[keep - 1]])}
        data = wordings.with_lines_back(
            content.data, source, back if own is None else {choices[0]: own.splitlines()}
        )
    elif keep is not None:
        data = wordings.with_wording(content.data, item, keep)
    else:
        data = wordings.with_own_text(content.data, item, own or b"")
    if (
        content.form == Form.PAGE != form_of(entry.path, data)
        and form_of(entry.path, content.data) == Form.PAGE
    ):
        raise RametError("nothing was changed: a note must be UTF-8 text without NUL, and under 8 MiB")
    with kind.drafting() as draft:
        if data != content.data:
            settled = content._replace(hash=kind.state.content_hash(data), size=len(data), data=data)
            save_content(kind.space, draft, entry, settled)
        draft.dismiss(item.id)  # An edit alone may leave it listed, as when only one lost line goes back.


async def _items_at(
    spaces: Spaces, space: str | None, paths: list[str] | None
) -> list[tuple[NotesKind, list[Item]]]:
    """A path also covers what was recovered from it."""
    places: dict[NotesKind, list[bytes]] = (
        {} if paths else {kind: [b""] for kind in notes_kinds(spaces, space)}
    )
    for kind, inner in (locate(spaces, path, space) for path in paths or ()):
        places.setdefault(kind, []).append(inner)
    listed = []
    for kind, tops in places.items():
        await record_what_can_be(kind)
        for top in tops:
            if not kind.state.entry(top) and not await changes_at(kind.space, top, 1):
                raise restore_target.unknown(top)
        items = await kind.review.items()
        listed.append((kind, [item for item in items if any(_is_about(kind, item, top) for top in tops)]))
    return listed


def _is_about(kind: NotesKind, item: Item, top: bytes) -> bool:
    if is_within(item.path, top):
        return True
    entry = kind.state.entry(item.path) if is_within(item.path, RECOVERED) else None
    return entry is not None and is_within(original_path(kind.state, entry), top)


async def _find(kinds: list[NotesKind], item_id: str) -> tuple[NotesKind, Item]:
    for kind in kinds:
        for item in await kind.review.items():
            if item.id.hex() == item_id:
                return kind, item
    raise _not_listed(item_id)


def _not_listed(item_id: str) -> RametError:
    return RametError(f"nothing is listed under the id {item_id!r}; `ramet review` shows the ids")


async def _original_text(kind: NotesKind, path: bytes) -> bytes | None:
    """What is at the path, or else what was there when it was deleted."""
    if entry := kind.state.entry(path):
        return b"" if entry.is_folder else await text_at(kind.space, entry.version)
    deletes = [
        each for each in await changes_at(kind.space, path) if (each.action, each.now) == (DELETED, path)
    ]
    return (await text_at(kind.space, deletes[0].version) if deletes else None) or b""


def _described(kind: NotesKind, item: Item) -> dict[str, Any]:
    about: dict[str, Any] = {"id": item.id.hex(), "space": kind.space.name, "path": os.fsdecode(item.path)}
    about |= {"kind": item.kind, "line": item.line or None, "shown": item.shown, "lost": item.lost}
    if item.kind == RECOVERED_ITEM and (entry := kind.state.entry(item.path)):
        original = kind.state.entry(path := original_path(kind.state, entry))
        token = original.hash.hex()[:16] if original else ""
        about |= {"original": os.fsdecode(path), "original_exists": bool(token), "token": token or "none"}
    return about


METHODS: dict[str, Method] = {"review": review, "review.dismiss": dismiss, "review.settle": settle}
