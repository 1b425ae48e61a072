"""The rows of text that one op laid out anew, or replaced as one value, while another changed it.

A version that two ops ended apart is a fork. Each live version below a fork starts as a piece. Going back
through the versions, the rows of a Flow join into one piece, and the pieces that meet at a fork merge.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import FOLDED_MARK, Flow, Lines
from ramet.crdt.format.page.ops.payload import SAME_LAYOUT, SOLE_VALUE
from ramet.crdt.format.page.render.pieces import Piece, in_sequence, merged, with_rows_at
from ramet.crdt.format.page.render.rows import Row
from ramet.crdt.format.page.render.splice import Spans, compose, spans_of
from ramet.crdt.format.page.steps.placing import unseen_mover
from ramet.crdt.format.page.syntax.text import body_of

_MAX_ADDED = 200


def flowed_rows(lines: Lines, slots: list[int], bodies: Mapping[int, bytes]) -> dict[int, list[Row]]:
    """The rows that lines show in place of their own. `bodies` replaces the texts of some versions."""
    forks, below = set[int](), set[int]()
    added = dict(_added_within(lines))
    for fork in dict.fromkeys([*lines.forks, *added]) if lines.flows else ():
        rivals = [*lines.ended.get(fork, ()), *(lines.writers[line] for line in added.get(fork, ()))]
        if found := _open_below(lines, fork, rivals):
            forks.add(fork)
            below |= found
    if not forks:
        return {}
    places = {line: index for index, line in enumerate(slots)}
    shown: dict[int, list[Row]] = {}
    for piece in _Walk(lines, forks, below, added, bodies).pieces():
        members = sorted(
            {lines.line_of(head) for head in piece.heads} & places.keys(), key=places.__getitem__
        )
        heads = {head for line in members for head in lines.heads(line)}
        # A line that also has a head from elsewhere, as after fusing, is merged line by line.
        if piece.is_merge and members and heads.issubset(piece.heads):
            shown |= _spread(lines, piece, members)
    return shown


def parted_rewraps(lines: Lines) -> Iterator[int]:
    """A line of each rewrapped paragraph of which a peer moved only some rows. Those now hold other words."""
    for flow in lines.rewraps if lines.moved else ():
        change = lines.writers[flow.lowest]
        members = [lines.line_of(old) for old, _ in flow.olds]
        movers = {unseen_mover(lines, change, line) for line in members}
        if len(movers) > 1 and (apart := [mover for mover in movers if mover and mover.concurrent(change)]):
            writers = {line: lines.writers[head] for line in members for head in lines.heads(line)}
            if writers and not any(
                each.saw(change) and all(map(each.saw, apart)) for each in writers.values()
            ):
                yield next(iter(writers))


def _added_within(lines: Lines) -> Iterator[tuple[int, list[int]]]:
    """Lines that a device put between two rows which another rewrapped, by the version of the upper row."""
    newest = lines.concurrent_changes[-1].index if lines.concurrent_changes else -1
    for flow in lines.rewraps:
        change = lines.writers[flow.lowest]
        for old, _ in flow.olds[:-1] if change.index <= newest else ():
            found = []
            for slot in islice(lines.order.after(lines.line_of(old)), _MAX_ADDED):
                writer = lines.writers[slot]
                if writer is not change and not writer.concurrent(change):
                    break
                is_rewrapped = slot in lines.continuing or slot in lines.flows
                if (
                    writer is not change
                    and writer.by_structure
                    and len(lines.heads(slot)) == 1
                    and not is_rewrapped
                ):
                    found.append(slot)
            if found:
                yield old, found


def _open_below(lines: Lines, fork: int, rivals: list[Change]) -> set[int] | None:
    """The fork and the versions below it, if they have a Flow that matters and no op has merged them."""
    found, stack, matters = {fork}, [fork], False
    joined: set[int] = set()
    while stack:
        version = stack.pop()
        if not all(ender.by_structure for ender in lines.ended.get(version, ())):
            return None
        if version not in lines.ended and lines.body(version).startswith(FOLDED_MARK):
            return None
        flow = lines.flows.get(version) if version != fork else None
        siblings = [row for row, _ in flow.news] if flow and flow.lowest not in joined else []
        joined.update(siblings)
        for child in *lines.children.get(version, ()), *siblings:
            if child not in found:
                if all(map(lines.writers[child].saw, rivals)):
                    return None
                matters = matters or (child in lines.flows and lines.flows[child].kind != SAME_LAYOUT)
                found.add(child)
                stack.append(child)
    return found if matters else None


class _Walk:
    """Traces pieces back from the live versions to the forks, newest version first."""

    def __init__(
        self,
        lines: Lines,
        forks: set[int],
        below: set[int],
        added: dict[int, list[int]],
        bodies: Mapping[int, bytes],
    ) -> None:
        self._lines, self._forks, self._below, self._bodies = lines, forks, below, bodies
        self._added = added
        self._holders: dict[int, list[Piece]] = {}
        """For each version, the pieces that come from it."""
        self._pieces: dict[Piece, None] = {}

    def pieces(self) -> list[Piece]:
        lines = self._lines
        for version in sorted(self._below, reverse=True):
            if version in lines.heads(line := lines.line_of(version)):
                body = self._bodies.get(version) or lines.body(version)
                self._replace([], Piece.of_row(lines.indent(line), body, version))
            self._merge_at(version)
            if flow := lines.flows.get(version):
                if version == flow.lowest:
                    self._join_rows(flow)
            else:
                self._trace_edit(version)
        return list(self._pieces)

    def _replace(self, old: list[Piece], new: Piece) -> None:
        for piece in old:
            del self._pieces[piece]
            for version in piece.origins:
                self._holders[version].remove(piece)
        self._pieces[new] = None
        for version in new.origins:
            self._holders.setdefault(version, []).append(new)

    def _merge_at(self, version: int) -> None:
        holders = sorted(self._holders.get(version, ()), key=lambda piece: max(piece.heads))
        if not holders:
            return
        result, holders_heads = holders[0], [head for piece in holders for head in piece.heads]
        for other in holders[1:]:
            result = self._merge(result, other)
        if version in self._forks:
            result = self._with_added(result, version)
        writers = {self._lines.writers[head] for head in holders_heads} if version in self._forks else ()
        # An op that ended the version, and of which nothing lives on, has deleted it.
        if writers and any(
            not any(each.saw(op) for each in writers) for op in self._lines.ended.get(version, ())
        ):
            rest = (
                None
                if result.insists or not any(result.origins.values())
                else merged(result, Piece(b"", b"", {}, {version: []}), [version])
            )
            result = rest or replace(result, listed=result.listed or "kept", is_merge=True)
        if result is not holders[0]:
            self._replace(holders, result)

    def _with_added(self, piece: Piece, version: int) -> Piece:
        lines, spans = self._lines, piece.origins[version]
        heads = [(line, lines.heads(line)[0]) for line in self._added.get(version, ())]
        rows = [
            Piece.of_row(lines.indent(line), self._bodies.get(head) or lines.body(head), head)
            for line, head in heads
            if head not in self._below and head not in piece.heads
        ]
        offset = piece.content.find(b" ", spans[-1][1] + spans[-1][2] - 1) + 1 if spans else 0
        return with_rows_at(piece, offset, in_sequence(rows)) if rows and offset else piece

    def _merge(self, earlier: Piece, later: Piece) -> Piece:
        writers = self._lines.writers
        roots = [version for version in earlier.origins if version in later.origins]
        # After an earlier merge, several ops' rows stand for the same words. Take the fullest set.
        counts = Counter(writers[root] for root in roots)
        roots.sort(key=lambda root: (-counts[writers[root]], -root))
        frame, other = (later, earlier) if later.laid_by > earlier.laid_by else (earlier, later)
        if result := merged(frame, other, roots):
            return result
        if earlier.one_wins and later.one_wins:
            lost = (*earlier.lost, *later.lost, b"\n".join(earlier.rows()))
            return replace(later, heads=earlier.heads + later.heads, lost=lost, is_merge=True)
        both = [later, earlier] if len(later.heads) > 1 == len(earlier.heads) else [earlier, later]
        return replace(in_sequence(both), listed="overlap", is_merge=True)

    def _trace_edit(self, version: int) -> None:
        parents = self._lines.parents.get(version, ())
        if not self._below.isdisjoint(parent for parent, _ in parents):
            for piece in list(self._holders.get(version, ())):
                piece.insists |= all(hunks == [] for _, hunks in parents)
                kept = self._release(piece, version)
                for parent, hunks in parents:
                    self._hold(piece, parent, compose(spans_of(hunks), kept) or [])

    def _join_rows(self, flow: Flow) -> None:
        if self._below.isdisjoint(old for old, _ in flow.olds):
            return
        pieces = list(dict.fromkeys(piece for row, _ in flow.news for piece in self._holders.get(row, ())))
        if not pieces:
            return
        whole = pieces[0]
        if len(pieces) > 1:
            self._replace(pieces, whole := in_sequence(pieces))
        kept: Spans = []
        start = 0
        for row, size in flow.news:
            if row in whole.origins:
                kept += compose([(start, 0, size)], self._release(whole, row)) or []
            start += size
        for old, spans in flow.olds:
            self._hold(whole, old, compose(spans, kept) or [])
        if flow.kind != SAME_LAYOUT:
            change = self._lines.writers[flow.lowest]
            whole.laid_by = max(whole.laid_by, change.index)
            whole.columns = whole.columns or (change if change.columns else None)
            whole.one_wins |= flow.kind == SOLE_VALUE

    def _release(self, piece: Piece, version: int) -> Spans:
        self._holders[version].remove(piece)
        return piece.origins.pop(version)

    def _hold(self, piece: Piece, version: int, spans: Spans) -> None:
        if version not in piece.origins:
            self._holders.setdefault(version, []).append(piece)
        piece.origins[version] = max(piece.origins.get(version, []), spans, key=_size)


def _size(spans: Spans) -> int:
    return sum(size for _, _, size in spans)


def _spread(lines: Lines, piece: Piece, members: list[int]) -> dict[int, list[Row]]:
    """Give the piece's rows to its lines in order. The last line also shows those that are left over."""
    texts, first = piece.rows(), members[0]
    if texts:
        texts[0] = lines.indent(first) + body_of(texts[0])
    is_overlap_of_one_line = piece.listed == "overlap" and len(members) == 1
    shown: dict[int, list[Row]] = {line: [] for line in members}
    for index, text in enumerate(texts):
        line = members[min(index, len(members) - 1)]
        own = line if index < len(members) or is_overlap_of_one_line else 0
        shown[line].append(Row(text, own, True, settled=len(texts) + len(members) > 2, by_structure=True))
    if texts:
        listed = (piece.listed, tuple(map(body_of, texts))) if piece.listed else None
        shown[first][0] = shown[first][0]._replace(
            lost=piece.lost, listed=None if is_overlap_of_one_line else listed
        )
    return shown
