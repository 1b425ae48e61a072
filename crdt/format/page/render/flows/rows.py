"""The rows of the text below a fork.

A version that two ops ended apart is a fork. Each live version below a fork starts as a piece. Going back
through the versions, the rows of a Flow join into one piece, and the pieces that meet at a fork merge.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain

from ramet.crdt.format.page.lines import Flow, Lines
from ramet.crdt.format.page.ops.payload import SAME_LAYOUT, SOLE_VALUE
from ramet.crdt.format.page.render.flows.forks import Forks
from ramet.crdt.format.page.render.flows.pieces import Piece, beside, in_sequence, merged, with_rows_at
from ramet.crdt.format.page.render.rows import Listing, Row
from ramet.crdt.format.page.render.splice import Spans, compose, spans_of
from ramet.crdt.format.page.syntax.text import body_of


def flowed_rows(
    lines: Lines, slots: list[int], forks: Forks, bodies: Mapping[int, bytes]
) -> dict[int, list[Row]]:
    """The rows that lines show in place of their own. `bodies` replaces the texts of some versions."""
    if not forks.versions:
        return {}
    places = {line: index for index, line in enumerate(slots)}
    shown: dict[int, list[Row]] = {}
    for piece in _Walk(lines, forks, bodies).pieces():
        members = sorted(
            {lines.line_of(head) for head in piece.heads} & places.keys(), key=places.__getitem__
        )
        heads = {head for line in members for head in lines.heads(line)}
        # A line that also has a head from elsewhere, as after fusing, is merged line by line.
        if piece.is_merge and members and heads.issubset(piece.heads):
            shown |= _spread(lines, piece, members)
    return shown


class _Walk:
    """Traces pieces back from the live versions to the forks, newest version first."""

    def __init__(self, lines: Lines, forks: Forks, bodies: Mapping[int, bytes]) -> None:
        self._lines, self._bodies = lines, bodies
        self._forks, self._below, self._added = forks
        self._holders: dict[int, list[Piece]] = {}
        """For each version, the pieces that come from it."""
        self._pieces: dict[Piece, None] = {}

    def pieces(self) -> list[Piece]:
        lines = self._lines
        for version in sorted(self._below, reverse=True):
            if version in lines.heads(line := lines.line_of(version)):
                self._replace([], self._piece_of(line, version))
            self._merge_at(version)
            if flow := lines.flows.get(version):
                if version == flow.lowest:
                    self._join_rows(flow)
            else:
                self._trace_edit(version)
        return list(self._pieces)

    def _piece_of(self, line: int, head: int) -> Piece:
        return Piece.of_row(self._lines.indent(line), self._lines.body(head), head, self._bodies.get(head))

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
            result = rest or replace(result, is_kept=True, is_merge=True)
        if result is not holders[0]:
            self._replace(holders, result)

    def _with_added(self, piece: Piece, version: int) -> Piece:
        lines, spans = self._lines, piece.origins[version]
        heads = [(line, lines.heads(line)[0]) for line in self._added.get(version, ())]
        rows = [
            self._piece_of(line, head)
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
        if max(len(frame.rows()), len(other.rows())) > 1:
            # Both wordings take all the other changes, so that only the rows which differ show twice.
            one, rival = (merged(frame, other, roots, prefer=side) for side in (0, 1))
            if one and rival and all(rows := _differing(one.rows(), rival.rows())):
                return replace(one, rivals=(*one.rivals, rows))
        first, second = (later, earlier) if len(later.heads) > 1 == len(earlier.heads) else (earlier, later)
        return beside(first, second)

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


def _differing(one: list[bytes], other: list[bytes]) -> tuple[list[bytes], list[bytes]]:
    """What is left of both without their equal ends, but at least a row of each."""
    spare = min(len(one), len(other)) - 1
    head = next((at for at in range(spare) if one[at] != other[at]), max(spare, 0))
    tail = next((at for at in range(spare - head) if one[~at] != other[~at]), max(spare - head, 0))
    return one[head : len(one) - tail], other[head : len(other) - tail]


def _spread(lines: Lines, piece: Piece, members: list[int]) -> dict[int, list[Row]]:
    """Give the piece's rows to its lines in order. The last line also shows those that are left over."""
    texts, first = piece.rows(), members[0]
    if len(members) == 1 and len(texts) == 1 and all(len(rival) == 1 for _, rival in piece.rivals):
        # Wordings of a single line show, and settle if they are a key's, as those of any other line do.
        texts += (rival[0] for _, rival in piece.rivals)
        rows = [
            Row(lines.indent(first) + body_of(text), first, True, (), len(texts) > 1, True) for text in texts
        ]
        listed = Listing("kept", first, (texts[0],)) if piece.is_kept and len(rows) == 1 else None
        return {first: [rows[0]._replace(lost=piece.lost, listed=listed), *rows[1:]]}
    listings = _with_rivals(texts, piece, first)
    shown: dict[int, list[Row]] = {line: [] for line in members}
    for index, text in enumerate(texts):
        line = members[min(index, len(members) - 1)]
        row = Row(text, line if index < len(members) else 0, True, (), True, True, listings.get(index))
        shown[line].append(row)
    if texts:
        shown[first][0] = shown[first][0]._replace(text=lines.indent(first) + body_of(texts[0]))
    return shown


def _with_rivals(texts: list[bytes], piece: Piece, line: int) -> dict[int, Listing]:
    """Put each rival wording after the rows that it overlaps, or last. Returns what to list, by row."""
    after: dict[range, list[list[bytes]]] = {}
    end = range(len(texts), len(texts))
    for own, rival in piece.rivals:
        start = next(
            (at for at, text in enumerate(texts) if [text] == own[:1] and texts[at : at + len(own)] == own),
            -1,
        )
        rows = range(start, start + len(own)) if start >= 0 else end
        crosses = any(each != rows and each.start < rows.stop and rows.start < each.stop for each in after)
        after.setdefault(end if crosses else rows, []).append(rival)
    listings, added = {}, 0
    for rows, rivals in sorted(after.items(), key=lambda each: each[0].start):
        wordings = [texts[rows.start + added : rows.stop + added], *rivals]
        listings[rows.start + added] = Listing(
            "overlap", line, tuple(b"\n".join(each) for each in wordings if each)
        )
        texts[rows.stop + added : rows.stop + added] = chain(*rivals)
        added += sum(map(len, rivals))
    if piece.lost or (piece.is_kept and not listings):
        whole = Listing("value" if piece.lost else "kept", line, (b"\n".join(texts),), piece.lost)
        listings[0] = listings[0]._replace(lost=piece.lost) if 0 in listings else whole
    return listings
