"""Shows a heading's planning keywords, its drawers and their keys once, where devices added them apart."""

from collections.abc import Callable

from ramet.crdt.format.page.render.rows import Apart, Row
from ramet.crdt.format.page.syntax.org import DRAWER, DRAWER_KEY, planning_entries
from ramet.crdt.format.page.syntax.stamps import is_later_stamp
from ramet.crdt.format.page.syntax.text import body_of, indent_of


def settle_attached(rows: list[Row], apart: Apart, rank: Callable[[int], int], is_org: bool) -> list[Row]:
    """Org reads only one planning line. Logseq's Markdown has one for each keyword."""
    return _one_of_each_key(_one_of_each_drawer(rows, apart), apart, rank, is_org)


def _one_of_each_drawer(rows: list[Row], apart: Apart) -> list[Row]:
    groups: list[list[Row]] = []
    closed: dict[bytes, list[Row]] = {}
    name = b""
    for row in rows:
        drawer = DRAWER.match(body_of(row.text))
        if not name:
            groups.append([])
            name = drawer[1].upper() if drawer and drawer[1].upper() != b"END" else b""
        groups[-1].append(row)
        if name and drawer and drawer[1].upper() == b"END":
            first = closed.setdefault(name, groups[-1])
            if first is not groups[-1] and apart(first[0].line, groups[-1][0].line):
                first[-1:-1] = [each._replace(settled=True) for each in groups.pop()[1:-1]]
            name = b""
    return [row for group in groups for row in group]


def _one_of_each_key(rows: list[Row], apart: Apart, rank: Callable[[int], int], is_org: bool) -> list[Row]:
    result: list[Row] = []
    holders: dict[bytes, tuple[int, int]] = {}
    """For each key, the index of its row in `result`, and the line of its value."""
    for row in rows:
        entries = _entries(row)
        key = b"planning" if is_org and planning_entries(body_of(row.text)) else next(iter(entries), None)
        if key is None or key not in holders or not apart(holders[key][1], row.line):
            if key is not None:
                holders[key] = len(result), row.line
            result.append(row)
            continue
        index, line = holders[key]
        is_newer = rank(row.line) >= rank(line)
        result[index] = _joined(result[index], row, is_newer)
        holders[key] = index, row.line if is_newer else line
    return result


def _entries(row: Row) -> dict[bytes, bytes]:
    body = body_of(row.text)
    if found := DRAWER_KEY.match(body):
        return {} if found[1].endswith(b"+:") else {found[1].upper(): body}
    return {entry[1]: entry[0] for entry in planning_entries(body)}


def _joined(first: Row, second: Row, second_is_newer: bool) -> Row:
    entries, lost = _entries(first), first.lost + second.lost
    for key, text in _entries(second).items():
        held = entries.setdefault(key, text)
        older, newer = (held, text) if second_is_newer else (text, held)
        is_later = is_later_stamp(older, newer)
        entries[key] = older if is_later is False else newer
        if is_later is None and older.split() != newer.split():
            lost += (older,)
    return first._replace(text=indent_of(first.text) + b" ".join(entries.values()), lost=lost, settled=True)
