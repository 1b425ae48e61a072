"""One file's ops, as a graph of versions."""

from bisect import insort
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from hashlib import blake2b
from operator import attrgetter
from typing import Any, TypeVar, cast

from ramet.crdt.clock import DOT_SIZE, WRITER_SIZE, Dot, clock_of, make_dot
from ramet.crdt.format.notes.content import Form
from ramet.crdt.format.notes.ops import (
    ASIDE,
    CONTINUES,
    COPY,
    DISCARD,
    FOLDED,
    RESTATES,
    RETURNS,
    Delete,
    FileOp,
    Move,
    Save,
    SetPrivacy,
    parse,
)
from ramet.crdt.format.notes.privacy import Closings
from ramet.crdt.format.page import Page, PageOp
from ramet.crdt.state import Op

ABOVE_ALL_DOTS = b"\xff" * DOT_SIZE
"""A dot above every real one, for trying out an op before it is minted."""

# Two pages are cached: usually the merged one, and the version that is on disk.
_PAGES_KEPT = 2
_FEW_OPS = 2
_RESULTS_KEPT = 16
# A parsed op, and a built page, in rough bytes of memory for each op and for each byte of text.
_OP_WEIGHT = 700
_PAGE_WEIGHT = 12

_Result = TypeVar("_Result")


class FileLog:
    """Owns one topic's parsed ops, its graph of versions, and a small cache of built pages.

    An op must be added after its parents. One that is not is left out, and the log is then not `complete`.
    """

    def __init__(self, ops: Iterable[Op] = ()) -> None:
        """`ops` are in dot order."""
        self.saves: dict[Dot, Save] = {}
        self.hashes: set[bytes] = set()
        """Of every version's bytes."""
        self.creates: list[Save] = []
        self.moves: list[Move] = []
        self.deletes: list[Delete] = []
        self.privacy: list[SetPrivacy] = []
        self.heads: dict[Dot, None] = {}
        """Versions that nothing has replaced. A version set aside replaces only others like it."""
        self.edited_aside: set[Dot] = set()
        """Versions whose recovered copy was edited. The edit is shown in their place."""
        self.complete = True
        """False if an op was left out because it builds on one that is not here."""
        self.folded_pages = False
        self.has_only_pages = True
        self.weight = self._pages_weight = 0
        self.restated: dict[Dot, Dot] = {}
        """For a text that was carried whole, by its `_restated_name`, the lowest save that restates it."""
        self._remembered: dict[Hashable, Any] = {}
        self._returned: list[set[Dot]] = []
        self._create_of: dict[Dot, Dot] = {}
        self._joined_to: dict[Dot, Dot] = {}
        self._pages: list[tuple[frozenset[Dot], Page, int]] = []
        for op in ops:
            if parsed := parse(op):
                self.add(parsed)

    def add(self, op: FileOp) -> None:
        if not self.knows(op.parents):
            self.complete = False
            return
        if len(op.parents) > 1:
            first, *others = sorted({self.lineage(parent) for parent in op.parents})
            self._joined_to.update(dict.fromkeys(others, first))
        if isinstance(op, Move):
            self.moves.append(op)
        elif isinstance(op, Delete):
            if self._holds(op):
                self.deletes.append(op)
        elif isinstance(op, SetPrivacy):
            self.privacy.append(op)
        else:
            self._add_save(op)
            if op.flags & RETURNS:
                self._returned.append(set(op.parents))
                self.deletes = list(filter(self._holds, self.deletes))

    def _holds(self, delete: Delete) -> bool:
        return delete.kind == DISCARD or not any(heads.issuperset(delete.parents) for heads in self._returned)

    def knows(self, dots: Iterable[Dot]) -> bool:
        return all(dot in self.saves for dot in dots)

    def lineage(self, dot: Dot) -> Dot:
        """The lowest Create among the versions that ops link to this one."""
        create = self._create_of[dot]
        while create in self._joined_to:
            create = self._joined_to[create]
        return create

    def lineages(self, dots: Iterable[Dot]) -> set[Dot]:
        """The lineage of each of these versions that the log knows."""
        return {self.lineage(dot) for dot in dots if dot in self.saves}

    def closings(self, lineages: Container[Dot], before: Dot = ABOVE_ALL_DOTS) -> Closings:
        """The closings in force on some lineages, counting only privacy ops below the dot `before`."""
        changes = [op for op in self.privacy if op.dot < before]
        replaced = {dot for op in changes for dot in op.replaces}
        found: list[Save | SetPrivacy] = [*self.creates, *changes]
        return {
            op.dot: op.closed
            for op in found
            if op.closed and op.dot not in replaced and self.lineage((*op.parents, op.dot)[0]) in lineages
        }

    def ancestry(self, heads: Iterable[Dot], *, one_page: bool = False) -> dict[Dot, Save]:
        """`heads` and all that they build on, or only the versions that make up their page."""
        return self._reached(heads, self._page_parents if one_page else attrgetter("parents"))

    def replaced_by(self, heads: Iterable[Dot]) -> dict[Dot, Save]:
        """`heads` and every version that they replaced. The walk stops at a copy, which replaces none."""
        return self._reached(heads, lambda save: () if save.flags & COPY else save.parents)

    def has_whole_page(self, heads: Iterable[Dot]) -> bool:
        """False if the versions build on text that compaction dropped."""
        return not (
            self.folded_pages
            and any(save.flags & FOLDED for save in self.ancestry(heads, one_page=True).values())
        )

    def empty_page(self) -> Page:
        return Page()

    def page(self, saves: list[Save]) -> Page:
        """The page that these versions make. Use it at once: a later call may advance it."""
        if len(saves) > 1 or not self._pages or self._pages[0][0] != {saves[0].dot}:
            for _ in self.build(saves, len(self.saves)):
                pass
        return self._pages[0][1]

    def build(self, saves: list[Save], at_once: int) -> Iterator[None]:
        """Build the page of these versions into the cache, yielding after every `at_once` ops.

        One that is not cached costs time for each op in this log.
        """
        heads = frozenset(save.dot for save in saves)
        size = max(save.size for save in saves)
        options = []
        for index, (built, _, _) in enumerate(self._pages):
            if (missing := self._beyond(built, heads)) is not None:
                options.append((len(missing), index, missing))
                if len(missing) <= _FEW_OPS:
                    break  # The other page may be from long ago, and the way back to it is long.
        if options:
            _, index, missing = min(options)
            page = self._pages.pop(index)[1]
        else:
            page, missing = self.empty_page(), list(self.ancestry(heads, one_page=True))
        payloads = self.payloads(missing)
        for start in range(0, len(payloads), at_once):
            page.apply(payloads[start : start + at_once])
            yield
        self._pages = [(heads, page, size), *self._pages][:_PAGES_KEPT]
        before, self._pages_weight = self._pages_weight, _PAGE_WEIGHT * sum(each[2] for each in self._pages)
        self.weight += self._pages_weight - before

    def remembered(self, key: Hashable, work: Callable[[], _Result]) -> _Result:
        """Cache a parse or a merge until the next save, since showing a file asks for it several times."""
        if key not in self._remembered:
            if len(self._remembered) >= _RESULTS_KEPT:
                self._remembered.clear()
            self._remembered[key] = work()
        return cast("_Result", self._remembered[key])

    def forget_results(self) -> None:
        self._remembered.clear()

    def _add_save(self, save: Save) -> None:
        if self.saves.setdefault(save.dot, save) is not save:
            return
        self.heads[save.dot] = None
        self.hashes.add(save.hash)
        self._remembered.clear()
        self.weight += _OP_WEIGHT
        self.has_only_pages &= save.form == Form.PAGE
        self.folded_pages |= bool(save.flags & FOLDED) and save.form == Form.PAGE
        if not save.flags & (FOLDED | CONTINUES) and save.form != Form.BLOB:
            self.weight += save.size
        if (name := self._restated_name(save)) and save.dot < self.restated.get(name, ABOVE_ALL_DOTS):
            self.restated[name] = save.dot
            self._pages = []
        if not save.parents:
            self.creates.append(save)
        self._create_of[save.dot] = self._create_of[save.parents[0]] if save.parents else save.dot
        if save.flags & COPY:
            return
        for parent in save.parents:
            if save.flags & ASIDE and not self.saves[parent].flags & ASIDE:
                self.edited_aside.add(parent)
            else:
                self.heads.pop(parent, None)

    def _reached(self, heads: Iterable[Dot], parents_of: Callable[[Save], Iterable[Dot]]) -> dict[Dot, Save]:
        found: dict[Dot, Save] = {}
        stack = list(heads)
        while stack:
            if (dot := stack.pop()) not in found:
                save = found[dot] = self.saves[dot]
                stack += parents_of(save)
        return found

    def _restated_name(self, save: Save) -> Dot | None:
        """The dot that a save goes by in its page, if it restates a version or a merge of several."""
        if save.flags & (RESTATES | CONTINUES) != RESTATES or save.form != Form.PAGE or not save.parents:
            return None
        if len(save.parents) > 1:
            name = blake2b(b"".join([*sorted(save.parents), save.hash]), digest_size=WRITER_SIZE)
            return make_dot(clock_of(max(save.parents)), name.digest())
        parent = self.saves[save.parents[0]]
        return parent.dot if parent.form != Form.PAGE and parent.hash == save.hash else None

    def is_spare(self, save: Save) -> bool:
        """Whether a lower save restates the same text, and so gives this one its lines."""
        return self._lowest_restating(save) != save.dot

    def _lowest_restating(self, save: Save) -> Dot:
        return self.restated[name] if (name := self._restated_name(save)) else save.dot

    def _page_parents(self, save: Save) -> list[Dot]:
        if not save.flags & CONTINUES:
            return [self._lowest_restating(save)] if self.is_spare(save) else []
        return [parent for parent in save.parents if self.saves[parent].form == Form.PAGE]

    def _beyond(self, built: frozenset[Dot], heads: frozenset[Dot]) -> list[Dot] | None:
        """The ops that a page built for `built` lacks for `heads`, or None if it has ops that it must not.

        It walks back from both, newest first, only until they meet.
        """
        in_built, wanted = set(built), set(heads)
        queue = sorted(built | heads)
        missing = []
        while any((dot in in_built) != (dot in wanted) for dot in queue):
            dot = queue.pop()
            if dot not in wanted:
                return None
            parents = self._page_parents(self.saves[dot])
            for parent in parents:
                if parent not in wanted and parent not in in_built:
                    insort(queue, parent)
                wanted.add(parent)
            if dot in in_built:
                in_built.update(parents)
            else:
                missing.append(dot)
        return missing

    def payloads(self, dots: Iterable[Dot]) -> list[PageOp]:
        saves: Iterable[Save] = (self.saves[dot] for dot in sorted(dots))
        if self.restated:
            named = (
                save._replace(dot=self._restated_name(save) or save.dot)
                for save in saves
                if not self.is_spare(save)
            )
            saves = sorted(named)
        return [
            PageOp(
                save.dot,
                save.data,
                save.rules,
                [*self.ancestry(save.parents)] if save.dot in self.restated else (),
            )
            for save in saves
            if save.data is not None
        ]
