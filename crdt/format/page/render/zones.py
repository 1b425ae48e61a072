"""Finds the rows that may need merging, so that the rest of a page costs nothing."""

from collections.abc import Callable, Collection, Iterator

from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.render.rows import is_by_structure
from ramet.crdt.format.page.syntax.org import is_attached
from ramet.crdt.format.page.syntax.shape import BULLET, HEADING, PROPERTY, shape_of
from ramet.crdt.format.page.syntax.text import body_of, indent_of
from ramet.crdt.format.page.syntax.values import BODY, TOML, YAML, Dialect, header_size, toml_header_size

_MAX_BLOCK = 100


def zones(
    lines: Lines, slots: list[int], rows: list[bytes], replaced: Collection[int]
) -> Iterator[tuple[range, Dialect]]:
    """Row ranges in order, each with the way that keys are written in it.

    They are the front matter, the properties and drawers that a concurrent op wrote to, each contested line,
    and each run of the lines in `replaced`.
    """
    done, dialect = header_size(rows), YAML
    if any(is_by_structure(lines, line) for line in slots[: toml_header_size(rows)]):
        done, dialect = toml_header_size(rows), TOML

    def contested_rule(index: int) -> list[tuple[range, Dialect]]:
        line = slots[index]
        is_special = line in replaced or (lines.contested.get(line) and is_by_structure(lines, line))
        return [(range(index, index + 1), BODY)] if is_special else []

    if done:
        yield from contested_rule(0)
        if done > 2:
            yield range(1, done - 1), dialect
        yield from contested_rule(done - 1)
    special = set(replaced)
    special.update(line for line, contested in lines.contested.items() if contested)
    for change in lines.concurrent_changes:
        for line in map(lines.line_of, change.versions):
            row = b"" if line in special else lines.rows[line] or b""
            if b":" in row and (b"::" in row or (change.by_structure and is_attached(body_of(row)))):
                special.add(line)
    for index in [index for index, line in enumerate(slots) if line in special] if special else ():
        if index >= done:
            zone = _zone_at(lines, slots, rows, index, done)
            stop = zone.stop
            while stop < len(rows) and slots[stop - 1] in replaced and slots[stop] in replaced:
                stop += 1
            yield range(zone.start, stop), BODY
            done = stop


def may_be_key(row: bytes) -> bool:
    return b"::" in row or is_attached(body_of(row))


def may_be_in_zone(row: bytes) -> bool:
    """False if no zone of another line can take the row in, outside front matter and `replaced`."""
    return _is_property(row, indent_of(row)) or is_attached(body_of(row)) or _continues_block(row)


def _zone_at(lines: Lines, slots: list[int], rows: list[bytes], index: int, done: int) -> range:
    def around(zone: range, belongs: Callable[[bytes], bool], most: int = len(rows)) -> range:
        start, stop = zone.start, zone.stop
        while start > max(done, index - most) and belongs(rows[start - 1]):
            start -= 1
        while stop < min(len(rows), index + most) and belongs(rows[stop]):
            stop += 1
        return range(start, stop)

    zone, indent = range(index, index + 1), indent_of(rows[index])
    is_property = _is_property(rows[index], indent)
    if is_property:
        zone = around(zone, lambda row: _is_property(row, indent))
    if not is_by_structure(lines, slots[index]):
        return zone
    if is_property and indent:
        return around(zone, _continues_block, _MAX_BLOCK)
    if is_property or is_attached(body_of(rows[index])):
        return around(zone, lambda row: is_attached(body_of(row)) or _is_property(row, indent_of(row)))
    return zone


def _is_property(row: bytes, indent: bytes) -> bool:
    body = body_of(row)
    return (
        b":" in body
        and indent_of(row) == indent
        and not body.startswith(b"- ")
        and PROPERTY.match(body) is not None
    )


def _continues_block(row: bytes) -> bool:
    return bool(indent_of(row)) and shape_of(body_of(row)).kind not in (BULLET, HEADING)
