"""Shows each key once where devices changed front matter or a block's properties concurrently."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ramet.crdt.format.page.render.rows import Apart, Row
from ramet.crdt.format.page.syntax.stamps import is_later_stamp
from ramet.crdt.format.page.syntax.text import SPACE, body_of, indent_of
from ramet.crdt.format.page.syntax.values import (
    BODY,
    TOML,
    YAML,
    Dialect,
    Field,
    are_tuple,
    as_lists,
    bare,
    field_of,
    inline_list,
)

_MAX_NESTING = 16


class _Entry(NamedTuple):
    """A row with its key and value, if it has them, and the rows nested under that key."""

    row: Row
    field: Field | None
    nested: list[Row]


def settle(
    rows: list[Row], dialect: Dialect, apart: Apart, rank: Callable[[int], int], nesting: int = 0
) -> list[Row]:
    """Merge the rows that give one key concurrent values. Of two lines, the higher `rank` is newer."""
    groups: list[list[_Entry]] = []
    by_key: dict[bytes, list[_Entry]] = {}
    earlier_items: dict[bytes, list[_Entry]] = {}
    for entry in _entries(rows, dialect):
        if dialect == YAML and body_of(entry.row.text).startswith(b"- "):
            earlier_items.update(by_key)
            by_key.clear()
        elif dialect == TOML and body_of(entry.row.text).startswith(b"["):
            by_key.clear()
        group = by_key.get(entry.field.key) if entry.field else None
        # Rule set 1 takes the keys of all the maps in a list as those of one map.
        if entry.field and not group and (found := earlier_items.get(entry.field.key)):
            group = None if entry.row.by_structure or found[-1].row.by_structure else found
        if group and apart(group[-1].row.line, entry.row.line):
            group.append(entry)
        else:
            groups.append([entry])
            if entry.field:
                by_key[entry.field.key] = groups[-1]
    result = []
    for group in groups:
        row, nested = group[0].row, group[0].nested
        if len(group) > 1 or (row.contested and group[0].field and _are_items(nested)):
            row, nested = _settle_key(group, apart, rank)
        elif row.contested and _is_orphaned(group[0], apart):
            row, nested = (
                row._replace(lost=(*row.lost, b"\n".join(each.text for each in nested)), settled=True),
                [],
            )
        if nested and nesting < _MAX_NESTING and not _are_items(nested):
            nested = settle(nested, dialect, apart, rank, nesting + 1)
        if dialect == YAML and row.by_structure and (rivals := _map_and_list(row, nested, apart, rank)):
            nested, older = rivals
            lost = b"\n".join([body_of(row.text), *(each.text for each in older)])
            row = row._replace(lost=(*row.lost, lost), settled=True)
        result += [row, *nested]
    return result


def _is_orphaned(entry: _Entry, apart: Apart) -> bool:
    """Whether lines were added under a key while another device gave it a value that cannot hold any."""
    if not entry.field or not entry.field.value or _opens_string(entry.field):
        return False
    was_text = any((field := field_of(each, YAML)) and _opens_string(field) for each in entry.row.wordings)
    added = (body_of(row.text) for row in entry.nested if apart(entry.row.line, row.line))
    return any((was_text and body) or field_of(body, YAML) for body in added)


def _map_and_list(
    key: Row, nested: list[Row], apart: Apart, rank: Callable[[int], int]
) -> tuple[list[Row], list[Row]] | None:
    """The newer rows and the older, if one device put keys under a key and another put items there."""
    if not nested or not key.text.rstrip(SPACE).endswith(b":"):
        return None
    parts: tuple[list[Row], list[Row]] = [], []
    indent, is_item, holds_items = indent_of(nested[0].text), False, False
    for row in nested:
        if indent_of(row.text) == indent and (body := row.text.strip(SPACE)):
            if field := field_of(body, YAML):
                is_item, holds_items = False, not field.value or field.value.startswith((b"#", b"&", b"!"))
            elif body.startswith(b"- "):
                is_item = not holds_items
        parts[is_item].append(row)
    if not any(field_of(body_of(row.text), YAML) for row in parts[0]) or not parts[1]:
        return None
    keys, items = (max((row.line for row in part), key=lambda line: line and rank(line)) for part in parts)
    if not (keys and items and apart(keys, items)):
        return None
    return parts if rank(keys) > rank(items) else (parts[1], parts[0])


def _entries(rows: list[Row], dialect: Dialect) -> Iterator[_Entry]:
    entry = None
    for row in rows:
        if entry and entry.field and dialect != BODY and _nests(row.text, indent_of(entry.row.text), dialect):
            entry.nested.append(row)
            continue
        if entry:
            yield entry
        entry = _Entry(row, field_of(body_of(row.text), dialect), [])
    if entry:
        yield entry


def _nests(text: bytes, indent: bytes, dialect: Dialect) -> bool:
    """A YAML item may be level with its key, and so may the end of a TOML array."""
    level = indent + (b"]" if dialect == TOML else b"- ")
    return not text.strip(SPACE) or len(indent_of(text)) > len(indent) or text.startswith(level)


def _are_items(rows: list[Row]) -> bool:
    """A list of plain values, as opposed to a map, a long string or a list of maps."""
    bodies = [body for row in rows if (body := row.text.strip(SPACE))]
    return bool(bodies) and all(body.startswith(b"- ") and not field_of(body[2:], YAML) for body in bodies)


def _settle_key(group: list[_Entry], apart: Apart, rank: Callable[[int], int]) -> tuple[Row, list[Row]]:
    """Merge the entries of one key into one row and the rows nested under it."""
    first = group[0].row
    fields = [entry.field for entry in group if entry.field]
    holders = [entry for entry in group if any(row.text.strip(SPACE) for row in entry.nested)]
    blanks = [row for entry in group if entry not in holders for row in entry.nested]
    lost = tuple(text for entry in group for text in entry.row.lost)
    nested: list[Row] = []
    by_structure = any(entry.row.by_structure for entry in group)
    are_whole = all(map(_is_tuple, group)) or any(field.unclosed for field in fields)
    are_lists = not (by_structure and len(group) > 1 and are_whole)
    are_forced = False
    if by_structure and are_lists:
        lists = as_lists(fields, [body_of(row.text)[2:] for entry in holders for row in entry.nested])
        # If every entry has a value, none could win and hold the items.
        are_lists = bool(lists or (holders and all(field.value for field in fields)))
        fields, are_forced = lists or fields, not lists
    if by_structure and not holders and (stamp := _latest_stamp(group, rank)):
        body = stamp
    elif (
        by_structure
        and len(group) == 1
        and _is_tuple(group[0])
        and (rivals := _rival_tuples(group[0], apart, rank))
    ):
        body, (nested, older) = body_of(first.text), rivals
        lost += (b"\n".join([body, *(row.text for row in older)]),)
    elif (
        are_lists
        and holders
        and all(_are_items(entry.nested) for entry in holders)
        and not any(map(_opens_string, fields))
    ):
        body, nested = fields[0].key, _block_list(fields, holders, apart)
        lost += tuple(body_of(entry.row.text) for entry in group if are_forced)
        if len(group) == 1 and group[0].field and not group[0].field.value and nested == group[0].nested:
            return first, nested
    elif are_lists and not holders and any(field.is_list for field in fields):
        body = inline_list(fields, [item for field in fields for item, _ in field.items()])
    else:
        winner = _winner(group, bool(holders), rank)
        body = body_of(winner.row.text)
        # Versions of one line share what is nested under it, so the last of them holds it for all.
        kept_holders = [entry for entry in holders if entry.row.line == winner.row.line]
        if winner.field and not winner.field.value and not any(_are_items(entry.nested) for entry in holders):
            kept_holders = [
                entry for entry in holders if entry in kept_holders or (entry.field and not entry.field.value)
            ]
        nested = [
            row
            for entry in kept_holders
            for row in _indented(entry.nested, indent_of(kept_holders[0].nested[0].text))
        ]
        for entry in group:
            dropped = (
                [row.text for row in entry.nested] if entry in holders and entry not in kept_holders else []
            )
            if dropped or (
                entry.field and winner.field and entry.field.value not in (b"", winner.field.value)
            ):
                lost += (b"\n".join([body_of(entry.row.text), *dropped]),)
    row = first._replace(text=indent_of(first.text) + body, lost=lost, settled=True)
    return row, [below._replace(settled=True) for below in nested + blanks]


def _is_tuple(entry: _Entry) -> bool:
    if entry.field is None or entry.field.value:
        return entry.field is not None and entry.field.is_tuple
    return are_tuple(
        entry.field.key, [body_of(row.text)[2:] for row in entry.nested if row.text.strip(SPACE)]
    )


def _rival_tuples(
    entry: _Entry, apart: Apart, rank: Callable[[int], int]
) -> tuple[list[Row], list[Row]] | None:
    """The newer numbers and the older, if two devices each put all of a tuple under one key."""
    newest = max((row.line for row in entry.nested), key=rank, default=0)
    older = [row for row in entry.nested if row.line != newest and apart(row.line, newest)]
    newer = [row for row in entry.nested if row.line == newest or not apart(row.line, newest)]
    is_whole = len(newer) == len(older) > 1 and all(apart(row.line, older[0].line) for row in newer)
    return (newer, older) if is_whole else None


def _latest_stamp(group: list[_Entry], rank: Callable[[int], int]) -> bytes | None:
    latest, *others = (body_of(each.row.text) for each in sorted(group, key=lambda each: rank(each.row.line)))
    were_added = len({each.row.line for each in group}) == len(group)
    for body in others:
        if (is_later := is_later_stamp(latest, body, were_added)) is None:
            return None
        latest = body if is_later else latest
    return latest if others else None


def _opens_string(field: Field) -> bool:
    return field.value.startswith((b"|", b">"))


def _winner(group: list[_Entry], nests: bool, rank: Callable[[int], int]) -> _Entry:
    """The newest entry with a value. If there are nested rows, the newest key that can hold them."""

    def preference(entry: _Entry) -> tuple[bool, bool, int]:
        field = entry.field
        fits = field is not None and (
            (not field.value or _opens_string(field)) if nests else bool(field.value)
        )
        shared = [row for other in group if other.row.line == entry.row.line for row in other.nested]
        is_open = field is not None and field.unclosed and b"]" not in field.value
        goes_on = is_open and entry.row.by_structure and bool(shared) and not _are_items(shared)
        return goes_on, fits and (bool(shared) or not nests), rank(entry.row.line)

    return max(reversed(group), key=preference)


def _indented(rows: list[Row], indent: bytes) -> list[Row]:
    own = indent_of(rows[0].text)
    return [
        row._replace(text=indent + row.text[len(own) :]) if row.text.startswith(own) and row.text else row
        for row in rows
    ]


def _block_list(fields: list[Field], holders: list[_Entry], apart: Apart) -> list[Row]:
    rows = [row for entry in holders for row in entry.nested]
    indent = next(indent_of(row.text) for row in rows if row.text.strip(SPACE))
    items, blanks = [], []
    holding: dict[bytes, int] = {}
    for row in rows:
        item = bare(body_of(row.text)[2:])
        if not row.text.strip(SPACE):
            blanks.append(row)
        elif item not in holding or not apart(holding[item], row.line):
            holding[item] = row.line
            items.append(row._replace(text=indent + body_of(row.text)))
    for field in fields:
        for item in [item for item, _ in field.items()] if field.is_list else [field.value]:
            if item and bare(item) not in holding:
                holding[bare(item)] = 0
                items.append(Row(indent + b"- " + item, 0, False))
    return items + blanks
