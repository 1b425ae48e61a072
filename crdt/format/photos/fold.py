"""What a base keeps of the library's history."""

from typing import Any

from ramet.crdt.format.photos.ops import Code, is_well_formed
from ramet.crdt.format.photos.record import Media
from ramet.crdt.state import Op

# For each last-writer-wins op, how much of the body names the register.
_REGISTER_KEY = {
    Code.MediaRename: 2,
    Code.MediaPropsUpdate: 3,
    Code.MediaTrashSet: 2,
    Code.MediaDateSet: 2,
    Code.MediaPlaceSet: 2,
    Code.MediaKeywordSet: 3,
    Code.MediaFactFound: 3,
    Code.AlbumRename: 2,
    Code.AlbumReparent: 2,
    Code.AlbumThumbnailSet: 2,
}
_ABOUT_MEDIA = {
    Code.MediaRename,
    Code.MediaPropsUpdate,
    Code.MediaTrashSet,
    Code.MediaDateSet,
    Code.MediaPlaceSet,
    Code.MediaKeywordSet,
    Code.MediaFactFound,
    Code.ApplePhotosResourceOriginAdded,
}
_ADD_UNDONE_BY = {Code.AlbumMediaRemove: Code.AlbumMediaAdd, Code.GroupMediaRemove: Code.GroupMediaAdd}


def fold(old: list[Op]) -> list[Op]:
    """Drop overwritten values, cancelled adds, and the name, date, place and properties of what is deleted.

    An op goes only for the sake of another in `old`, so a base is right without any later frame.
    """
    ops = [op for op in old if is_well_formed(op.body)]
    deleted: set[bytes] = set()
    cancelled: set[tuple[Any, ...]] = set()
    winners: dict[tuple[Any, ...], bytes] = {}
    for op in ops:
        code = op.body[0]
        if code == Code.MediaDeletion:
            deleted.update(op.body[1])
        elif code in _ADD_UNDONE_BY:
            cancelled.update((_ADD_UNDONE_BY[code], op.body[1], op.body[2], dot) for dot in op.body[3])
        elif code in _REGISTER_KEY:
            register = tuple(op.body[: _REGISTER_KEY[code]])
            winners[register] = max(op.dot, winners.get(register, b""))

    kept = []
    for op in ops:
        code = op.body[0]
        if code in _ABOUT_MEDIA and op.body[1] in deleted:
            continue
        if code in _REGISTER_KEY and winners[tuple(op.body[: _REGISTER_KEY[code]])] != op.dot:
            continue
        if code in _ADD_UNDONE_BY.values() and (*op.body, op.dot) in cancelled:
            continue
        if code == Code.MediaCreation and op.body[1] in deleted:
            op = op._replace(body=Media.from_creation(op.body).blobs_only().creation(*op.body[8:10]))
        kept.append(op)
    return kept
