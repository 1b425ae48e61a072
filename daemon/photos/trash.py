"""Trash, restore and delete."""

from ramet.crdt.errors import RametError
from ramet.crdt.photos.ops import Code
from ramet.crdt.photos.record import id_of
from ramet.crdt.photos.views import TRASH
from ramet.daemon.photos.draft import Draft

_IDS_PER_OP = 4096


def set_trashed(draft: Draft, items: list[bytes], trashed: bool) -> None:
    """Companions go along, but not into the trash while an item outside it uses them."""
    table, chosen = draft.state.media, set(items)
    for item in items:
        # Written even if it seems so already: it must outrank a write that has not arrived.
        draft.add_once(Code.MediaTrashSet, item, trashed)
        for companion in table.live_companions(item):
            others = [owner for owner in table.live_owners(companion.id) if owner not in chosen]
            if not trashed or all(map(table.is_trashed, others)):
                draft.add_once(Code.MediaTrashSet, companion.id, trashed)


def delete(draft: Draft, items: list[bytes]) -> None:
    for item in items:
        if not draft.state.media.is_trashed(item):
            raise RametError(f"{item.hex()} is not in the trash; run `ramet photos trash` on it first")
    _tombstone(draft, items)


def empty(draft: Draft) -> tuple[int, int]:
    """Delete what is in the trash, and the companions that nothing else uses. Returns how many of each."""
    table = draft.state.media
    items = list(map(id_of, draft.state.views[TRASH].oldest_first))
    going = set(items)
    companions = [
        companion
        for companion in sorted(table.owners)
        if table.is_live(companion) and going.issuperset(table.live_owners(companion))
    ]
    _tombstone(draft, items + companions)
    return len(items), len(companions)


def _tombstone(draft: Draft, items: list[bytes]) -> None:
    for start in range(0, len(items), _IDS_PER_OP):
        draft.add(Code.MediaDeletion, items[start : start + _IDS_PER_OP])
