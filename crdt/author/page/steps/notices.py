"""Set steps that let a merge fit a peer's rows to a list, table, quote, heading or note that changed."""

from collections.abc import Callable, Iterator
from functools import partial

from ramet.crdt.author.page.slide import NEW
from ramet.crdt.author.page.steps.plan import Plan
from ramet.crdt.author.page.syntax import tables
from ramet.crdt.author.page.syntax.choice import ORG, Syntax
from ramet.crdt.format.page.ops.payload import (
    BULLET_WAS,
    COLUMN_ADDED,
    COLUMN_REMOVED,
    INDENT_WAS,
    LABEL_WAS,
    LEVEL_IS,
    LEVEL_WAS,
    NUMBERED_FROM,
    QUOTE_WAS,
)
from ramet.crdt.format.page.syntax.footnotes import defined_label, label_name
from ramet.crdt.format.page.syntax.layout import column_name
from ramet.crdt.format.page.syntax.lists import ITEM, NUMBERED, list_items
from ramet.crdt.format.page.syntax.quotes import quote_depth, split_lead
from ramet.crdt.format.page.syntax.shape import BLANK_DEPTH
from ramet.crdt.format.page.syntax.text import BAR, QUOTE, has_writing, indent_of
from ramet.crdt.format.page.syntax.values import header_size

_NO_LEVEL = 1 << 30


def indents_in_header(plan: Plan) -> Iterator[tuple[int, str]]:
    """The keys for the rows of YAML front matter whose indentation changed."""
    old, new, size = plan.view.rows, plan.new, header_size(plan.new)
    for j in sorted(plan.changed):
        is_kept = j < size and plan.source[j] != NEW and has_writing(new[j])
        if j in plan.moved and j - 1 not in plan.moved:
            continue  # It may have another parent now.
        if is_kept and (was := indent_of(old[plan.source[j]])) != indent_of(new[j]):
            yield j, f"{INDENT_WAS}{len(was)}"


class Notices:
    """`keys` has each key to set with its row, and `columns` the kept columns for each row of a table."""

    def __init__(self, plan: Plan, syntax: Syntax) -> None:
        self._new, old = plan.new, plan.view.rows
        self._changed: dict[int, bytes | None] = {}
        self.keys: list[tuple[int, str]] = []
        for j in sorted(plan.changed):
            was = None if (i := plan.source[j]) == NEW else old[i]
            if was and syntax is not ORG and _is_requoted(was, plan.new[j]):
                self.keys.append((j, f"{QUOTE_WAS}{quote_depth(was)}"))
            if was != plan.new[j] and _may_matter(was, plan.new[j]):
                self._changed[j] = was
        self.columns: dict[int, tables.Columns] = {}
        self.labels: dict[bytes, bytes] = {}
        """The new label of each footnote that got one, by its old."""
        if self._changed:
            self.keys += *self._numbers(), *self._columns(), *self._bullets(syntax)
        for level in (partial(_heading_level, syntax), _quoted_level) if self._changed or plan.moved else ():
            self.keys += *self._levels(level), *self._moved_levels(plan, level)
        for j, was in self._changed.items():
            name = was and defined_label(was)
            if name and (label := defined_label(plan.new[j])) and name != label:
                self.labels[name] = label
                self.keys.append((j, LABEL_WAS + label_name(name)))

    def _moved_levels(self, plan: Plan, level: Callable[[bytes], int]) -> Iterator[tuple[int, str]]:
        top = _NO_LEVEL
        for j in sorted(plan.moved):
            top = top if j - 1 in plan.moved or not self._new[j - 1].strip() else _NO_LEVEL
            if (depth := level(self._new[j])) < _NO_LEVEL and depth <= top:
                top = depth
                yield j, f"{LEVEL_IS}{depth}"

    def _numbers(self) -> Iterator[tuple[int, str]]:
        done: set[int] = set()
        for j, was in self._changed.items():
            if j in done or (number := _number(self._new[j])) is None or number == _number(was or b""):
                continue
            done.update(items := list_items(self._new, j, NUMBERED))
            first = _number(self._new[items[0]]) or 0
            if all(_number(self._new[at]) == each for each, at in enumerate(items, first)):
                yield items[0], f"{NUMBERED_FROM}{first}"

    def _bullets(self, syntax: Syntax) -> Iterator[tuple[int, str]]:
        done: set[int] = set()
        for j, was in self._changed.items():
            if j in done or not (was and (old := _mark(was)) and (new := _mark(self._new[j]))):
                continue
            if old == new or syntax.depth(was) < BLANK_DEPTH:
                continue
            done.update(items := list_items(self._new, j, ITEM))
            if all(_mark(self._new[at]) == new and syntax.depth(self._new[at]) > BLANK_DEPTH for at in items):
                yield items[0], f"{BULLET_WAS}{old}"

    def _columns(self) -> Iterator[tuple[int, str]]:
        for j, was in self._changed.items():
            if not (was and tables.is_header(self._new, j) and tables.is_row(was)):
                continue
            olds, news = tables.texts_of(was), tables.texts_of(self._new[j])
            kept = tables.kept_columns(was, self._new[j])
            if len(olds) == len(news) == len(kept):
                continue
            for column in sorted({*range(len(olds))} - {old for old, _ in kept}):
                yield j, f"{COLUMN_REMOVED}{column}:{column_name(olds[column])}"
            for column in sorted({*range(len(news))} - {new for _, new in kept}):
                yield j, f"{COLUMN_ADDED}{column}:{column_name(news[column])}"
            while j < len(self._new) and tables.is_row(self._new[j]):
                self.columns[j] = kept
                j += 1

    def _levels(self, level: Callable[[bytes], int]) -> Iterator[tuple[int, str]]:
        above = _NO_LEVEL, 0, 0
        for j, was in self._changed.items():
            if was and (old := level(was)) < _NO_LEVEL and old != (new := level(self._new[j])) < _NO_LEVEL:
                # A row that only went along with its parent needs none.
                between = map(level, self._new[above[2] + 1 : j])
                if new <= above[0] or new - old != above[1] or any(each <= above[0] for each in between):
                    yield j, f"{LEVEL_WAS}{old}"
                    above = new, new - old, j
                above = *above[:2], j


def _heading_level(syntax: Syntax, row: bytes) -> int:
    return depth if (depth := syntax.depth(row)) < BLANK_DEPTH else _NO_LEVEL


def _quoted_level(row: bytes) -> int:
    """For an item in a quote, one more than the indentation after the quote marks."""
    item = QUOTE in row and ITEM.match(row)
    return 1 + len(split_lead(row)[1]) if item and QUOTE in item[1] else _NO_LEVEL


def _is_requoted(was: bytes, row: bytes) -> bool:
    return (
        (QUOTE in was or QUOTE in row) and quote_depth(was) != quote_depth(row) and bool(split_lead(row)[2])
    )


def _may_matter(was: bytes | None, row: bytes) -> bool:
    text = row.lstrip(b" \t>")
    if not text or text[0] in b"0123456789#*[" or BAR in row:
        return True
    return text[0] in b"-+" and was is not None and (was.lstrip(b" \t>")[:1] != text[:1] or QUOTE in was)


def _mark(row: bytes) -> int:
    """The last byte of an item's bullet or number, or 0."""
    return found[2][-1] if (found := ITEM.match(row)) else 0


def _number(row: bytes) -> int | None:
    return int(found[2]) if (found := NUMBERED.match(row)) else None
