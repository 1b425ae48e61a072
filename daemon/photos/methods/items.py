"""Showing, naming, correcting, trashing and deleting items."""

import re
from functools import partial
from typing import Any

import trio

from ramet.crdt.errors import RametError
from ramet.crdt.format.photos.details import RATINGS
from ramet.crdt.format.photos.ops import ID_SIZE, Code
from ramet.crdt.format.photos.views import TRASH
from ramet.daemon.control.method import Method
from ramet.daemon.engine.pace import breathe
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.photos import typed
from ramet.daemon.photos.draft import MAX_PROPERTIES, checked_name, checked_text
from ramet.daemon.photos.editing import trash
from ramet.daemon.photos.editing.corrections import Correction, shifted
from ramet.daemon.photos.editing.lookup import find_items, find_media
from ramet.daemon.photos.methods import listing
from ramet.daemon.photos.methods.arguments import find_library, items_to_edit


async def show(spaces: Spaces, *, space: str | None = None, id: str) -> dict[str, Any]:
    library = find_library(spaces, space)
    media = find_media(library.shown, id)
    return {**listing.details(library.shown, media), "held": media.id in library.local.held}


async def rename(spaces: Spaces, *, space: str | None = None, id: str, name: str | None = None) -> Any:
    with find_library(spaces, space).draft() as draft:
        (item,) = find_items(draft.state, [id])
        draft.add(Code.MediaRename, item, None if name is None else checked_name(name))
    return await show(spaces, space=space, id=id)


async def set_property(spaces: Spaces, *, space: str | None = None, id: str, key: str, value: str) -> Any:
    with find_library(spaces, space).draft() as draft:
        (item,) = find_items(draft.state, [id])
        if not key or (value and len(draft.state.media.properties(item).keys() | {key}) > MAX_PROPERTIES):
            raise RametError(f"a property needs a key, and an item has at most {MAX_PROPERTIES} of them")
        draft.add(Code.MediaPropsUpdate, item, checked_text(key), checked_text(value))
    return await show(spaces, space=space, id=id)


async def edit(
    spaces: Spaces,
    *,
    space: str | None = None,
    ids: list[str],
    date: str | None = None,
    shift: int | None = None,
    place: list[float] | None = None,
    title: str | None = None,
    description: str | None = None,
    rating: int | None = None,
    favorite: bool | None = None,
    add_keywords: list[str] | None = None,
    remove_keywords: list[str] | None = None,
    reset: list[str] | None = None,
) -> dict[str, int]:
    library, reset = find_library(spaces, space), reset or []
    if not {"date", "place"}.issuperset(reset):
        raise RametError("only `date` and `place` can be reset")
    if (date is not None) + (shift is not None) + ("date" in reset) > 1:
        raise RametError("a date, a shift and a reset of the date exclude each other; give one")
    if rating not in (None, *RATINGS.values()):
        raise RametError("a rating is 0 to 5, or -1 for rejected")
    texts = {"title": title, "description": description}
    texts["rating"] = None if rating is None else str(rating or "")
    texts["favorite"] = None if favorite is None else "true" * favorite
    change = Correction(
        places=[place and typed.coordinates(place)] if place is not None or "place" in reset else [],
        properties={key: checked_text(text) for key, text in texts.items() if text is not None},
        keywords={_keyword(word): False for word in remove_keywords or ()}
        | {_keyword(word): True for word in add_keywords or ()},
    )
    items = await items_to_edit(library, ids)
    if date is not None or "date" in reset:
        change.dates = dict.fromkeys(items, None if date is None else typed.moment(date))
    for item in items if shift is not None else ():
        await breathe()
        change.dates[item] = shifted(library.state.media, item, shift or 0)
    if items and change == Correction():
        raise RametError("nothing was changed; give a date, a place, a text, a rating or a keyword")
    # Half of a shift could not be finished by running it again, so it goes on if the caller leaves.
    with trio.CancelScope(shield=shift is not None):
        edited = await library.edit_many(items, change.write)
    return {"edited": edited}


def _keyword(text: str) -> str:
    if not text.strip():
        raise RametError("a keyword cannot be blank")
    return checked_text(text.strip())


async def move_to_trash(spaces: Spaces, *, space: str | None = None, ids: list[str]) -> dict[str, int]:
    library, edit = find_library(spaces, space), partial(trash.set_trashed, trashed=True)
    return {"trashed": await library.edit_many(await items_to_edit(library, ids), edit)}


async def restore(spaces: Spaces, *, space: str | None = None, ids: list[str]) -> dict[str, int]:
    library, edit = find_library(spaces, space), partial(trash.set_trashed, trashed=False)
    return {"restored": await library.edit_many(await items_to_edit(library, ids), edit)}


async def delete(spaces: Spaces, *, space: str | None = None, ids: list[str]) -> dict[str, int]:
    library = find_library(spaces, space)
    deleted = await trash.delete(library, items := await items_to_edit(library, ids))
    await library.update_local_blobs()
    table = library.state.media
    left = {c.id for item in items for c in table.live_companions(item) if not table.live_owners(c.id)}
    return {"deleted": deleted, "companions_left": len(left)}


async def empty_trash(
    spaces: Spaces, *, space: str | None = None, ids: list[str] | None = None, leftovers: bool = False
) -> dict[str, int]:
    """With `ids`, delete only those items, and skip any that is no longer in the trash."""
    library = find_library(spaces, space)
    shown = None if ids is None else list(dict.fromkeys(map(_whole_id, ids)))
    items, companions = await trash.empty(library, shown, leftovers or shown is None)
    await library.update_local_blobs()
    result = {"deleted": items, "companions": companions}
    if shown is not None:
        result |= {"skipped": len(shown) - items, "left": len(library.state.views[TRASH])}
    return result


def _whole_id(text: str) -> bytes:
    """Refuse a shortened id, which could match an item that the caller never saw."""
    if not re.fullmatch(f"[0-9a-fA-F]{{{2 * ID_SIZE}}}", text):
        raise RametError(f"nothing was deleted: {text[:80]!r} is not a whole id, as `photos.list` gives them")
    return bytes.fromhex(text)


METHODS: dict[str, Method] = {
    "photos.show": show,
    "photos.rename": rename,
    "photos.set": set_property,
    "photos.edit": edit,
    "photos.trash": move_to_trash,
    "photos.restore": restore,
    "photos.delete": delete,
    "photos.empty_trash": empty_trash,
}
