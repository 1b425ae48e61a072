"""For `doctor`: blobs that have vanished, and those that should have. It reads the rest itself."""

from __future__ import annotations

from typing import TYPE_CHECKING

import trio

from ramet.crdt.photos.record import Media, id_of
from ramet.daemon.photos.refs import owner_of
from ramet.storage.blobs import BlobRef

if TYPE_CHECKING:
    from ramet.daemon.photos.kind import PhotosKind

_LISTED = 20


async def check(kind: PhotosKind, repair: bool) -> list[str]:
    await kind.shelf_settled()
    vanished, lingering = await trio.to_thread.run_sync(_survey, kind)
    if repair:
        kind.note(map(owner_of, vanished + lingering))
        await kind.shelf_settled()
        for ref in vanished:
            await kind.space.downloads.fetch(ref)
        vanished, lingering = await trio.to_thread.run_sync(_survey, kind)
    found = {
        "files of the library have vanished": vanished,
        "files of deleted items are still here": lingering,
    }
    problems = [
        f"{what} ({len(refs):,}); run `ramet doctor --repair`" for what, refs in found.items() if refs
    ]
    return problems + _nowhere(kind)


def _survey(kind: PhotosKind) -> tuple[list[BlobRef], list[BlobRef]]:
    blobs = kind.space.blobs
    absent = (ref for ref in kind.live_blobs() if not blobs.has(ref) and ref not in blobs.damaged)
    return [ref for ref in absent if not kind.shelf.lacks(ref)], list(filter(blobs.has, kind.dead_blobs()))


def _nowhere(kind: PhotosKind) -> list[str]:
    holders = kind.copies.elsewhere()
    lacking = kind.shelf.lacking_originals.timeline.oldest_first
    lost = [record for record in lacking if not any(id_of(record) in held for held in holders)]
    problems = [
        f"no device or remote is known to have the original of {kind.state.media.name(media)} "
        f"({media.id.hex()}); connect one that does, or import the file again"
        for media in map(Media.unpack, lost[:_LISTED])
    ]
    return problems + [f"the same goes for {len(lost) - _LISTED:,} more"] * (len(lost) > _LISTED)
