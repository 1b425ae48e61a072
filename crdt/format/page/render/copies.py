"""Text that one op only wrote in another form, while another removed it from the form that it had.

An item of `tags: [a, b]` and a row that a merge made have no line, so no Delete can name them. Sets do.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import combinations

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.ops.payload import COPIED, DROPPED
from ramet.crdt.format.page.render.rows import Row
from ramet.crdt.format.page.render.splice import UNCHANGED, Spans, compose, spans_of
from ramet.crdt.format.page.syntax.text import body_of, indent_of
from ramet.crdt.format.page.syntax.values import YAML, field_of, inline_list, item_name


class Copies:
    """Reads the Sets of the ops that some newest op has not seen."""

    def __init__(self, lines: Lines, unsettled: list[Change]) -> None:
        self._lines = lines
        self._droppers: dict[str, list[Change]] = {}
        self._copiers: dict[str, dict[Change, list[int]]] = {}
        changes = {change for change in unsettled if change.by_structure}
        for change, line, key in lines.sets if changes else ():
            if change in changes and key.startswith(DROPPED):
                self._droppers.setdefault(key.removeprefix(DROPPED), []).append(change)
            elif change in changes and key.startswith(COPIED):
                self._copiers.setdefault(key.removeprefix(COPIED), {}).setdefault(change, []).append(line)

    def needless_lines(self) -> Iterator[int]:
        """The lines that were written as copies of dropped text, and that nobody has changed since."""
        lines = self._lines
        for name in self._droppers:
            if not (copiers := self._copiers.get(name)):
                continue
            # Someone who lists the item again may be back at the old text, which then merges as no change.
            contested = (line for line, is_contested in lines.contested.items() if is_contested)
            holders = {lines.writers[head] for line in contested for head, _ in self._places(line, name)}
            droppers = [each for each in self._droppers[name] if not any(op.saw(each) for op in holders)]
            for line in {lines.line_of(line) for copies in copiers.values() for line in copies}:
                if (heads := lines.heads(line)) and all(
                    (head not in lines.parents or lines.body(head).startswith(b"- "))
                    and lines.writers[head] in copiers
                    and any(map(lines.writers[head].concurrent, droppers))
                    for head in heads
                ):
                    yield line

    def second_copies(self) -> Iterator[int]:
        """The lines that an op wrote for rows of a merge, which a lower op apart from it wrote there too."""
        lines, anchors = self._lines, cache(self._anchors)
        for copiers in self._copiers.values():
            for first, second in combinations(copiers, 2):
                if not first.concurrent(second):
                    continue
                written = Counter(map(anchors(first).get, copiers[first]))
                for line in copiers[second]:
                    anchor = anchors(second).get(line)
                    if anchor is not None and written[anchor] and lines.heads(line) == (line,):
                        written[anchor] -= 1
                        yield line

    def _anchors(self, change: Change) -> dict[int, int]:
        """For each line that the op inserted, the line that its run was put after."""
        lines, found, anchor = self._lines, {}, 0
        for version in change.versions:
            if version not in lines.parents:
                found[version] = anchor = lines.anchors.get(version, anchor)
        return found

    def without_dropped_items(self, row: Row) -> Row:
        """The row of front matter, less the dropped items of its inline list."""
        field = field_of(body_of(row.text), YAML) if self._droppers and row.line else None
        if not field or not field.is_list:
            return row
        items = [item for item, _ in field.items()]
        kept = [item for item in items if not self._is_dropped(row.line, item_name(field.key, item))]
        if kept == items:
            return row
        return row._replace(text=indent_of(row.text) + inline_list([field], kept), settled=True)

    def _is_dropped(self, line: int, name: str) -> bool:
        places = self._places(line, name) if name in self._droppers else []
        return bool(places) and any(
            all(self._is_inherited(*place, dropper, name) for place in places)
            for dropper in self._droppers[name]
        )

    def _places(self, line: int, name: str) -> list[tuple[int, range]]:
        """The line's heads that list the item inline, and where."""
        return [
            (head, range(offset, offset + len(item)))
            for head in self._lines.heads(line)
            if (field := field_of(self._lines.body(head), YAML))
            for item, offset in field.items()
            if item_name(field.key, item) == name
        ]

    def _is_inherited(self, version: int, place: range, dropper: Change, name: str) -> bool:
        """Whether ops apart from `dropper` only kept these bytes, from a copy or a version it saw."""
        lines, copiers = self._lines, self._copiers.get(name, {})
        if not lines.writers[version].concurrent(dropper):
            return False
        spans: Spans | None = UNCHANGED
        while not dropper.saw(lines.writers[version]) and lines.writers[version] not in copiers:
            if version not in lines.parents:
                return False
            version, hunks = lines.parents[version][0]
            spans = compose(spans_of(hunks), spans)
        return any(start <= place.start and place.stop <= start + size for _, start, size in spans or ())
