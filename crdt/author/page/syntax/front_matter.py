"""Front matter: a key owns what is nested under it. A tuple is one value, and so is a map in a list."""

from collections.abc import Iterator

from ramet.crdt.format.page.ops.payload import SOLE_VALUE, VALUE
from ramet.crdt.format.page.syntax.text import SPACE, body_of
from ramet.crdt.format.page.syntax.values import (
    TOML,
    YAML,
    are_tuple,
    field_of,
    header_size,
    item_name,
    toml_header_size,
)


def size_of(rows: list[bytes]) -> int:
    return header_size(rows) or toml_header_size(rows)


def is_toml_key(rows: list[bytes], header: int, index: int) -> bool:
    """Whether the row gives a key of the TOML table that is above it."""
    return index < header and rows[0][:1] == b"+" and field_of(body_of(rows[index]), TOML) is not None


def enclosing_rows(rows: list[bytes], header: int, index: int) -> Iterator[int]:
    """Its two rules, and the keys that a row of the front matter is under."""
    yield from (0, header - 1)
    yield from (at for at in _parents(rows, index) if not _is_item(rows[at]))


def holds_next_row(rows: list[bytes], index: int) -> bool:
    """Whether the row is a key, and the next is under it."""
    return not _is_item(rows[index]) and _depth(rows[index + 1]) > _depth(rows[index])


def starts_map(row: bytes) -> bool:
    """Whether the row starts an item of a list of maps."""
    return _is_item(row) and field_of(body_of(row)[2:], YAML) is not None


def value_around(rows: list[bytes], header: int, index: int) -> tuple[range, int] | None:
    """The rows of the outermost value that the row is part of, and the kind of Flow that replaces it."""
    for at in reversed([index, *_parents(rows, index)]):
        stop, depth = at + 1, _depth(rows[at])
        while stop < header - 1 and _depth(rows[stop]) > depth:
            stop += 1
        if starts_map(rows[at]):
            return range(at, stop), VALUE
        if (
            len(nested := rows[at + 1 : stop]) > 1
            and all(map(_is_item, nested))
            and (field := field_of(body_of(rows[at]), YAML))
            and are_tuple(field.key, [body_of(row)[2:] for row in nested])
        ):
            return range(at, stop), SOLE_VALUE
    return None


def may_hold_items(row: bytes) -> bool:
    return _is_item(row) or bool((field := field_of(body_of(row), YAML)) and field.is_list)


def items_by_row(rows: list[bytes]) -> dict[int, tuple[bytes, set[str]]]:
    """For each row of a key or of its list: that key, and the names of the row's items.

    It leaves out a key whose items it cannot tell, as when a comment follows the brackets.
    """
    found: dict[int, tuple[bytes, set[str]]] = {}
    key = b""
    for at in range(1, header_size(rows) - 1):
        if key and _is_item(rows[at]) and not starts_map(rows[at]):
            found[at] = key, {item_name(key, body_of(rows[at])[2:])}
        elif rows[at].strip(SPACE):
            field = field_of(body_of(rows[at]), YAML)
            goes_on = _depth(rows[at + 1]) > _depth(rows[at])
            key = field.key if field and (goes_on or not field.unclosed) else b""
            if field and key:
                found[at] = key, {item_name(key, item) for item, _ in field.items() if field.is_list}
    return found


def _is_item(row: bytes) -> bool:
    return body_of(row).startswith(b"- ")


def _depth(row: bytes) -> int:
    """An item may have the indentation of its key."""
    body = body_of(row)
    return 2 * (len(row) - len(body)) + body.startswith(b"- ")


def _parents(rows: list[bytes], index: int) -> Iterator[int]:
    depth = _depth(rows[index])
    while depth and (index := index - 1) > 0:
        if _depth(rows[index]) < depth and rows[index].strip(SPACE):
            depth = _depth(rows[index])
            yield index
