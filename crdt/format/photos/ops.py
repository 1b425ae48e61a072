"""The 23 operations. A body is a list: the operation's code, then its fields in the order given here."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, TypeAlias

from ramet.crdt.clock import DOT_SIZE, format_dot
from ramet.crdt.format.photos.dates import Date, is_date

ID_SIZE = 16
MAX_NAME = 1024
MAX_VALUE = 65536
MAX_FILE_SIZE = 1 << 40

Body: TypeAlias = list[Any]
_Check: TypeAlias = Callable[[Any], bool]


class Code(IntEnum):
    MediaCreation = 1
    MediaRename = 2
    MediaPropsUpdate = 3
    MediaTrashSet = 4
    MediaDeletion = 5
    ApplePhotosResourceOriginAdded = 6
    ApplePhotosCollectionLinkAdded = 7
    AlbumCreation = 8
    AlbumMediaAdd = 9
    AlbumMediaRemove = 10
    AlbumDeletion = 11
    AlbumRename = 12
    AlbumReparent = 13
    AlbumThumbnailSet = 14
    GroupCreation = 15
    GroupMediaAdd = 16
    GroupMediaRemove = 17
    GroupDeletion = 18
    MediaDateSet = 19
    MediaPlaceSet = 20
    MediaKeywordSet = 21
    MediaFactFound = 22
    MediaThumbnailAdded = 23


def _bytes(size: int) -> _Check:
    return lambda value: type(value) is bytes and len(value) == size


def _text(limit: int) -> _Check:
    return lambda value: type(value) is str and len(value) <= limit


def _count(limit: int) -> _Check:
    return lambda value: type(value) is int and 0 <= value <= limit


def _degrees(limit: int) -> _Check:
    return lambda value: type(value) is float and -limit <= value <= limit


def _optional(check: _Check) -> _Check:
    return lambda value: value is None or check(value)


def _list(check: _Check) -> _Check:
    return lambda value: type(value) is list and all(map(check, value))


def _pair(first: _Check, second: _Check) -> _Check:
    return lambda value: type(value) is list and len(value) == 2 and first(value[0]) and second(value[1])


_id, _hash, _name, _u32 = _bytes(ID_SIZE), _bytes(32), _text(MAX_NAME), _count(2**32 - 1)
_dots = _list(_bytes(DOT_SIZE))
_place = _pair(_degrees(90), _degrees(180))

_FACTS: dict[str, _Check] = {
    "date": is_date,
    "place": _place,
    "dimensions": _pair(_u32, _u32),
    "title": _text(MAX_VALUE),
    "description": _text(MAX_VALUE),
    "rating": _name,
    "favorite": _name,
    "keywords": _list(_name),
    "camera": _name,
    "codec": _name,
    "milliseconds": _count(MAX_FILE_SIZE),
    "motion": _pair(_count(MAX_FILE_SIZE), _count(MAX_FILE_SIZE)),
}

_FIELDS: dict[int, dict[str, _Check]] = {
    Code.MediaCreation: {
        "media": _id,
        "name": _name,
        "date": is_date,
        "size": _count(MAX_FILE_SIZE),
        "content": _hash,
        "modified": _optional(is_date),
        "gps": _optional(_place),
        "aae": _optional(_id),
        "live_video": _optional(_id),
        "thumbnail": _optional(_pair(_hash, _u32)),
        "dimensions": _optional(_pair(_u32, _u32)),
    },
    Code.MediaRename: {"media": _id, "name": _optional(_name)},
    Code.MediaPropsUpdate: {"media": _id, "key": _name, "value": _text(MAX_VALUE)},
    Code.MediaTrashSet: {"media": _id, "trashed": lambda value: type(value) is bool},
    Code.MediaDeletion: {"media": _list(_id)},
    Code.ApplePhotosResourceOriginAdded: {
        "media": _id,
        "asset": _name,
        "modified": _optional(is_date),
        "resource": _name,
        "file_name": _name,
    },
    Code.ApplePhotosCollectionLinkAdded: {
        "album": _id,
        "collection": _name,
        "type": lambda value: value in ("album", "folder"),
    },
    Code.AlbumCreation: {"album": _id, "name": _name, "parent": _optional(_id)},
    Code.AlbumMediaAdd: {"album": _id, "media": _id},
    Code.AlbumMediaRemove: {"album": _id, "media": _id, "observed": _dots},
    Code.AlbumDeletion: {"album": _id},
    Code.AlbumRename: {"album": _id, "name": _optional(_name)},
    Code.AlbumReparent: {"album": _id, "parent": _optional(_id)},
    Code.AlbumThumbnailSet: {"album": _id, "media": _optional(_id)},
    Code.GroupCreation: {"group": _id, "album": _id},
    Code.GroupMediaAdd: {"group": _id, "media": _id},
    Code.GroupMediaRemove: {"group": _id, "media": _id, "observed": _dots},
    Code.GroupDeletion: {"group": _id},
    Code.MediaDateSet: {"media": _id, "date": _optional(is_date)},
    Code.MediaPlaceSet: {"media": _id, "place": _optional(lambda value: value == [] or _place(value))},
    Code.MediaKeywordSet: {"media": _id, "keyword": _name, "present": lambda value: type(value) is bool},
    Code.MediaFactFound: {"media": _id, "fact": _name, "value": lambda value: True},  # See `_FACTS`.
    Code.MediaThumbnailAdded: {"media": _id, "thumbnail": _pair(_hash, _u32)},
}


def body(code: Code, *fields: Any) -> Body:
    return [code.value, *fields]


def is_known(candidate: Any) -> bool:
    """False for a code, a field or a fact of a later release."""
    if type(candidate) is not list or not candidate or type(candidate[0]) is not int:
        return True
    if candidate[0] == Code.MediaFactFound and len(candidate) > 2 and _name(fact := candidate[2]):
        return fact in _FACTS and len(candidate) <= 4
    return candidate[0] in _FIELDS and len(candidate) <= len(_FIELDS[candidate[0]]) + 1


def is_well_formed(candidate: Any) -> bool:
    if type(candidate) is not list or not candidate or type(candidate[0]) is not int:
        return False
    fields = _FIELDS.get(candidate[0])
    if fields is None or len(candidate) != len(fields) + 1:
        return False
    if not all(check(value) for check, value in zip(fields.values(), candidate[1:], strict=True)):
        return False
    return candidate[0] != Code.MediaFactFound or (
        candidate[2] in _FACTS and _FACTS[candidate[2]](candidate[3])
    )


def describe(candidate: Any) -> tuple[str, dict[str, Any]]:
    if not is_well_formed(candidate):
        return "Malformed", {}
    code, *values = candidate
    return Code(code).name, {
        key: _shown(key, value) for key, value in zip(_FIELDS[code], values, strict=True)
    }


def _shown(key: str, value: Any) -> Any:
    if isinstance(value, bytes):
        return format_dot(value) if key == "observed" else value.hex()
    if isinstance(value, list):
        return Date(*value).iso() if key in ("date", "modified") else [_shown(key, part) for part in value]
    return value
