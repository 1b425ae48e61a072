"""Merging JSON objects by key.

There is no base to compare with, as compaction may have dropped it. Each save lists instead the keys that
it changed. A list of objects with distinct `id`s, such as a canvas's cards, is treated as an object.
"""

import hashlib
import json
import re
from typing import Any, Final, NamedTuple, TypeAlias

MAX_JSON_DEPTH: Final = 100
_MARK_SIZE = 8
ABSENT: Final = object()
_encode = json.JSONEncoder(ensure_ascii=False).encode

Touched: TypeAlias = frozenset[bytes] | None
"""The marks of the changed keys and of all that enclose them. None stands for every key."""


class Merged(NamedTuple):
    value: Any
    clashed: bool
    """True if the losing side had a value that the result lacks."""


def parse(data: bytes) -> Any:
    """None unless `data` is a JSON object or list that can be written back with nothing lost.

    A number is kept as the bytes that it was written with.
    """
    try:
        value = json.loads(
            data.decode(),
            object_pairs_hook=_object,
            parse_int=str.encode,
            parse_float=str.encode,
            parse_constant=str.encode,
        )
    except (ValueError, RecursionError):
        return None
    return value if type(value) in (dict, list) and _is_shallow(value) else None


def union(lists: list[bytes | None]) -> Touched:
    marks: set[bytes] = set()
    for joined in lists:
        if joined is None:
            return None
        marks.update(joined[start : start + _MARK_SIZE] for start in range(0, len(joined), _MARK_SIZE))
    return frozenset(marks)


class Merger:
    """Merges two values by key, given the keys that each side changed."""

    def __init__(self, by_winner: Touched, by_loser: Touched) -> None:
        self.by_winner = by_winner
        self.by_loser = by_loser

    def merge(self, winner: Any, loser: Any, mark: bytes = b"") -> Merged:
        if winner == loser or (self.by_loser is not None and mark not in self.by_loser and mark):
            return Merged(winner, False)
        if self.by_winner is not None and mark not in self.by_winner and mark:
            return Merged(loser, False)
        if winner is ABSENT or loser is ABSENT:
            return Merged(loser if winner is ABSENT else winner, False)
        if type(winner) is not type(loser):
            return Merged(winner, True)
        if type(winner) is list:
            return self.merge_lists(winner, loser, mark)
        return self.merge_members(winner, loser, mark) if type(winner) is dict else Merged(winner, True)

    def merge_members(self, ours: dict[str, Any], theirs: dict[str, Any], mark: bytes) -> Merged:
        members, clashed = {}, False
        for key in ours | theirs:
            value, other = ours.get(key, ABSENT), theirs.get(key, ABSENT)
            if value != other:
                value, lost = self.merge_member(key, value, other, mark)
                clashed |= lost
            if value is not ABSENT:
                members[key] = value
        return Merged(members, clashed)

    def merge_member(self, key: str, winner: Any, loser: Any, mark: bytes) -> Merged:
        return self.merge(winner, loser, mark_of(mark, key))

    def merge_lists(self, winner: list[Any], loser: list[Any], mark: bytes) -> Merged:
        ours, theirs = members_of(winner), members_of(loser)
        if ours is None or theirs is None:
            return Merged(winner, True)
        members, clashed = self.merge_members(ours, theirs, mark)
        return Merged(list(members.values()), clashed)


def render(value: Any, like: bytes) -> bytes:
    """`value` with the indentation, line ending and final newline of the text `like`."""
    layout = re.match(rb"\s*[{\[](\r?\n)([ \t]*)", like)
    newline, indent = (layout[1].decode(), layout[2].decode()) if layout else ("", "")
    return _text(value, newline, indent).encode(errors="backslashreplace") + like[len(like.rstrip()) :]


def _text(value: Any, newline: str, indent: str) -> str:
    if type(value) is bytes:
        return value.decode()
    if not value or type(value) not in (dict, list):
        return _encode(value)
    inner = newline + indent
    if type(value) is list:
        return f"[{inner}{f',{inner}'.join(_text(item, inner, indent) for item in value)}{newline}]"
    colon = ": " if newline else ":"
    items = (_text(key, "", "") + colon + _text(item, inner, indent) for key, item in value.items())
    return f"{{{inner}{f',{inner}'.join(items)}{newline}}}"


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) != len(pairs):
        raise ValueError("a key appears twice")
    return members


def _is_shallow(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_JSON_DEPTH):
        items = (item for outer in level for item in (outer.values() if type(outer) is dict else outer))
        level = [item for item in items if type(item) in (dict, list)]
        if not level:
            return True
    return False


def members_of(value: Any) -> dict[str, Any] | None:
    if type(value) is dict:
        return value
    if type(value) is list and all(type(item) is dict and type(item.get("id")) is str for item in value):
        members = {item["id"]: item for item in value}
        return members if len(members) == len(value) else None
    return None


def mark_of(outer: bytes, key: str) -> bytes:
    return hashlib.sha256(outer + key.encode(errors="surrogatepass")).digest()[:_MARK_SIZE]
