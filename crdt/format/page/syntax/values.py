"""Lines that give a key a value: YAML's or TOML's in front matter, and Logseq's `key:: value` anywhere."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Final, NamedTuple, TypeAlias

from ramet.crdt.format.page.syntax.shape import PROPERTY, digest_of
from ramet.crdt.format.page.syntax.text import COLON, SPACE

COLLAPSED: Final = b"collapsed:: true"
"""Logseq's note that a block is folded. It is layout, though it has a row of its own."""

Dialect: TypeAlias = int
"""Where a line stands, which decides how it may write a key."""
BODY, YAML, TOML = range(3)

_MAX_HEADER_LINES = 1000
_TOML_KEY = re.compile(rb"""((?:[\w.-]|"[^"]*"|'[^']*')++)[ \t]*=[ \t]*""")
_YAML_KEY = re.compile(
    rb"""((?:"[^"]*"|'[^']*'|(?!- |#)[^\s"'](?:[^:]++|:(?=[^\s\xfd\xfe]))*):)(?:[ \t]+|$|(?=[\xfd\xfe]))"""
)
_ITEM = re.compile(rb"""(?:"[^"]*"|'[^']*'|\[\[.*?\]\]|[^,\s])(?:"[^"]*"|\[\[.*?\]\]|[^,])*""")
_SPACED_ITEM = re.compile(rb"\S+")
_SPACED = re.compile(rb"(?:- )?tags?:(?!:)[^,\[\"']*|.*::#[^\s,\[]+(?: +#[^\s,\[]+)*", re.I)
_LIST_KEYS = frozenset(b"tag tags alias aliases cssclass cssclasses categories keywords".split())
_MAX_LIST_SIZE = 4000
_NOTHING = (b'""', b"''", b"~", b"null", b"Null", b"NULL")
_BREAKS_LIST = re.compile(rb"""[#|>{]|[^"']*\s#|[^"'\[][^"']*[\[\]{}]""")
_HASH_TAGS = re.compile(rb"#[^\s,]+(?:,? +#[^\s,]+)*")
_NUMBER = re.compile(rb"[-+]?\d+(?:\.\d+)?")


class Field(NamedTuple):
    key: bytes
    """The key, with its one or two colons, or with ` =`."""
    value: bytes
    offset: int
    """Where the value starts in the line."""

    @property
    def bracketed(self) -> bool:
        return self.value.startswith(b"[") and self.value.endswith(b"]") and not self.key.endswith(b"::")

    @property
    def unclosed(self) -> bool:
        """Whether the value opens a list that goes on below, or that a comment follows."""
        opens = self.value.startswith(b"[") and not self.value.startswith(b"[[")
        return opens and not self.value.endswith(b"]") and not self.key.endswith(b"::")

    @property
    def spaced(self) -> bool:
        """Whether the value is a list of tags with only spaces between them."""
        return (
            b" " in self.value
            and len(self.value) <= _MAX_LIST_SIZE
            and bool(_SPACED.fullmatch(self.key + self.value))
        )

    @property
    def is_list(self) -> bool:
        if len(self.value) > _MAX_LIST_SIZE:
            return False
        if _names_list(self.key):
            return True
        if self.key.endswith(b"::"):
            items = self.items()
            return len(items) > 1 and all(item.startswith((b"[[", b"#")) for item, _ in items)
        return self.bracketed and not self.value.startswith(b"[[") and b"{" not in self.value

    @property
    def is_tuple(self) -> bool:
        """Whether the value looks like a list, but is numbers whose places matter."""
        return self.is_list and are_tuple(self.key, [item for item, _ in self.items()])

    def items(self) -> list[tuple[bytes, int]]:
        """The value's list items, each with its offset in the line."""
        if len(self.value) > _MAX_LIST_SIZE:
            return [(self.value, self.offset)]
        edge = int(self.bracketed and not self.value.startswith(b"[["))
        found = (_SPACED_ITEM if self.spaced else _ITEM).finditer(self.value, edge, len(self.value) - edge)
        return [(item[0].rstrip(SPACE), self.offset + item.start()) for item in found]


def are_tuple(key: bytes, items: Sequence[bytes]) -> bool:
    return len(items) > 1 and not _names_list(key) and all(_NUMBER.fullmatch(bare(item)) for item in items)


def as_lists(fields: Sequence[Field], below: Sequence[bytes] = ()) -> list[Field] | None:
    """Values of one key, to be joined with each other and the items `below` it. None if that changes one."""
    if fields[0].key.endswith(b"::"):
        return list(fields)
    fields = [field._replace(value=b"") if field.value in _NOTHING else field for field in fields]
    lists = [[bare(item) for item, _ in field.items()] for field in fields if field.is_list]
    listed = {b"", *map(bare, below), *chain(*lists)}
    if any(not field.is_list and (bare(field.value) not in listed or field.items()[1:]) for field in fields):
        return None  # A single value is no item, unless the list has it too.
    if not _names_list(fields[0].key) and any(len(set(items)) < len(items) for items in lists):
        return None  # A series, whose repeats count.
    are_hash_tags = not below and all(_HASH_TAGS.fullmatch(field.value) for field in fields)
    if are_hash_tags and any(field.items()[1:] for field in fields):  # Single ones would get brackets.
        return fields
    # A comment would swallow the items after it, and a bracket or `|` would break the list.
    return None if any(_BREAKS_LIST.match(item) for field in fields for item, _ in field.items()) else fields


def _names_list(key: bytes) -> bool:
    return key.removeprefix(b"- ").removesuffix(b" =").rstrip(b":").lower() in _LIST_KEYS


def field_of(body: bytes, dialect: Dialect) -> Field | None:
    if dialect == TOML:
        found = _TOML_KEY.match(body)
        return Field(found[1] + b" =", body[found.end() :].rstrip(SPACE), found.end()) if found else None
    found = (COLON in body and PROPERTY.match(body)) or (_YAML_KEY.match(body) if dialect == YAML else None)
    return Field(found[1], body[found.end() :].rstrip(SPACE), found.end()) if found else None


def header_size(rows: Sequence[bytes]) -> int:
    """How many of the first lines are YAML front matter, with both its rules."""
    return _size_between(rows, (b"---", b"..."))


def toml_header_size(rows: Sequence[bytes]) -> int:
    return _size_between(rows, (b"+++",))


def _size_between(rows: Sequence[bytes], rules: tuple[bytes, ...]) -> int:
    if not rows or rows[0].rstrip(SPACE) != rules[0]:
        return 0
    for index in range(1, min(len(rows), _MAX_HEADER_LINES)):
        if rows[index].rstrip(SPACE) in rules:
            return index + 1
    return 0


def bare(item: bytes) -> bytes:
    """An item without its quotes and spaces, for comparing."""
    return item.strip(b"\"'" + SPACE)


def item_name(key: bytes, item: bytes) -> str:
    """A checksum that is the same in each form of a list."""
    return digest_of(key + b"\n" + bare(item)).hex()


def inline_list(fields: Sequence[Field], items: Sequence[bytes]) -> bytes:
    """One line that holds each of `items` once, in the form that `fields` use."""
    key = fields[0].key
    unique: dict[bytes, bytes] = {}
    for item in items:
        unique.setdefault(bare(item), item)
    spaced = any(field.spaced for field in fields) and not any(
        b"," in field.value or field.bracketed for field in fields
    )
    value = (b" " if spaced else b", ").join(unique.values())
    if not key.endswith(b"::") and (
        any(field.bracketed for field in fields) or _needs_brackets(fields, len(unique))
    ):
        value = b"[" + value + b"]"
    return key + b" " + value if value else key


def _needs_brackets(fields: Sequence[Field], count: int) -> bool:
    """True if single values became a list. Someone who wrote `tags: a, b` keeps that style."""
    return count > 1 and all(len(field.items()) < 2 for field in fields)
