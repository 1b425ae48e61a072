"""Writes Flow steps, which say where content went when its layout changed."""

from collections.abc import Iterable
from itertools import accumulate, chain

from ramet.crdt.author.page.syntax.footnotes import relabelled
from ramet.crdt.author.page.syntax.tables import Columns
from ramet.crdt.author.page.words import Labels, hunks_between
from ramet.crdt.format.page.lines import Hunks
from ramet.crdt.format.page.ops.payload import FLOW, NEW_LAYOUT, OWN_TAG, SAME_LAYOUT, Refs, Step
from ramet.crdt.format.page.render.splice import Spans, compose, spans_of
from ramet.crdt.format.page.syntax.layout import (
    MAX_LAID_OUT,
    Laid,
    cells_of,
    content_of,
    is_delimiter_row,
    laid_out,
    may_have_layout,
)
from ramet.crdt.format.page.syntax.tables import lead_of
from ramet.crdt.format.page.syntax.text import body_of


def contents_of(rows: Iterable[bytes]) -> list[bytes]:
    return [content_of(body_of(row)) + b" " for row in rows]


def kept_spans(old: bytes, new: bytes, labels: Labels) -> Spans:
    """What one content kept of another. Each ends in a space."""
    if old == new:  # As for most cells of a table.
        return [(0, 0, len(old))] if old else []
    return _kept_by(hunks_between(old[:-1], new[:-1], labels), old)


def _kept_by(hunks: Hunks, old: bytes) -> Spans:
    return compose([(0, 0, len(old))], spans_of(hunks)) or []


def flow_of_edit(
    olds: Refs,
    old_bodies: list[bytes],
    hunks: list[Hunks],
    index: int,
    body: bytes,
    columns: Columns | None,
    renumbered: dict[bytes, bytes],
    labels: Labels,
) -> Step | None:
    """The Flow for the Edit that writes the op's text `index` with these `hunks`, if its rows have layout.

    A change of only the spaces at the end is one of layout. So is giving notes the `renumbered` labels.
    """
    if old_bodies.count(body) == len(old_bodies):
        return None
    if columns and not body.startswith(b"|") and is_delimiter_row(body):
        columns = None  # It has nothing to keep, and a merge gives it as many cells as the header.
    only_layout, has_layout = True, bool(columns) or may_have_layout(body)
    for old in old_bodies:
        only_layout = only_layout and relabelled(old, renumbered).rstrip(b" \t") == body.rstrip(b" \t")
        has_layout = has_layout or may_have_layout(old)
    if not has_layout and not (only_layout and len(body) <= MAX_LAID_OUT):
        return None
    laid = list(map(laid_out, (body, *old_bodies)))
    if len({lead.count(b">") for _, lead, _ in laid}) > 1:
        # Quoting a row is no layout, though content cannot show it. So it must not merge with a rewrap.
        return written_anew(olds, index, body)
    layouts = {(lead, *marks.values()) for _, lead, marks in laid}
    kind = NEW_LAYOUT if only_layout or columns or len(layouts) > 1 else SAME_LAYOUT
    content, *old_contents = (each.content + b" " for each in laid)
    if kind == SAME_LAYOUT and len(hunks) == 1 and (shifted := _past_layout(hunks[0], body, laid[0])):
        return _step(olds, [index], kind, [content], [_kept_by(shifted, old_contents[0])])
    return _step(
        olds, [index], kind, [content], [_kept_of_row(old, content, columns, labels) for old in old_contents]
    )


def _past_layout(hunks: Hunks, body: bytes, laid: Laid) -> Hunks:
    """The same hunks for the content, if all the layout comes before the first. It spares a second diff."""
    if not hunks or laid.content.startswith(b"|"):
        return None
    kept = hunks[0] - len(body) + len(laid.content)
    return [kept, *hunks[1:]] if kept > max(laid.marks, default=0) else None


def written_anew(olds: Refs, index: int, body: bytes) -> Step:
    """The Flow for an Edit that keeps nothing of its parents' content."""
    return _step(olds, [index], SAME_LAYOUT, contents_of([body]), [[] for _ in olds[::3]])


def _kept_of_row(old: bytes, new: bytes, columns: Columns | None, labels: Labels) -> Spans:
    """In a table, nothing is kept from one column into another."""
    if columns and old != new and (closed := (_closed(old), _closed(new))) != (old, new):
        into, out_of = _spans_in_closed(old), [(j, i, size) for i, j, size in _spans_in_closed(new)]
        bullet = min(len(lead_of(old)), len(lead_of(new)))
        kept = compose(compose(into, _kept_of_row(*closed, columns, labels)), out_of) or []
        return [(0, 0, bullet), *kept] if bullet else kept
    if old == new or not (old.startswith(b"|") and new.startswith(b"|")):
        return kept_spans(old, new, labels)
    olds, news = ([cell + b"|" for cell in cells_of(each)[:-1]] + cells_of(each)[-1:] for each in (old, new))
    if columns is None and len(olds) == len(news):
        columns = [(at, at) for at in range(len(olds) - 1)]
    if columns is None or any(i >= len(olds) - 1 or j >= len(news) - 1 for i, j in columns):
        return kept_spans(old, new, labels)
    old_at, new_at = (list(accumulate(map(len, cells), initial=1)) for cells in (olds, news))
    spans = [(0, 0, 1)]
    for i, j in *columns, (len(olds) - 1, len(news) - 1):
        for old_start, new_start, size in _kept_of_cell(olds[i], news[j], labels):
            start, last = (old_at[i] + old_start, new_at[j] + new_start), spans[-1]
            if start == (last[0] + last[2], last[1] + last[2]):
                spans[-1] = last[0], last[1], last[2] + size
            else:
                spans.append((*start, size))
    return spans


def _closed(content: bytes) -> bytes:
    """A row's content with both outer pipes, and no bullet."""
    text = content[len(lead_of(content)) :]
    return b"| " * (not text.startswith(b"|")) + text + b"| " * (not text.rstrip().endswith(b"|"))


def _spans_in_closed(content: bytes) -> Spans:
    start = len(lead_of(content))
    return [(start, 0 if content.startswith(b"|", start) else 2, len(content) - start)]


def _kept_of_cell(old: bytes, new: bytes, labels: Labels) -> Spans:
    """Between outer pipes, a cell's content is a space, its text and a space if it has text, and a pipe."""
    is_spaced = all(cell.startswith(b" ") and cell.endswith(b" |") for cell in (old, new))
    if old == new or not is_spaced:
        return kept_spans(old, new, labels)
    inner = kept_spans(old[1:-1], new[1:-1], labels) if min(len(old), len(new)) > 2 else []
    return [(0, 0, 1), *((i + 1, j + 1, size) for i, j, size in inner), (len(old) - 1, len(new) - 1, 1)]


def flow(
    olds: Refs,
    old_bodies: list[bytes],
    indexes: list[int],
    rows: list[bytes],
    kind: int,
    in_sequence: bool,
    kept: Spans | None,
    labels: Labels,
) -> Step:
    """`in_sequence` says that the old versions follow each other, and are not wordings of the same text.

    `kept` are then the `kept_spans` of all their content, if those are known.
    """
    contents, old_contents = contents_of(rows), contents_of(old_bodies)
    whole = b"".join(contents)
    spans: list[Spans]
    if kind > NEW_LAYOUT:
        spans = [[] for _ in old_bodies]
    elif in_sequence:
        kept = kept_spans(b"".join(old_contents), whole, labels) if kept is None else kept
        sizes = list(map(len, old_contents))
        starts = accumulate(sizes, initial=0)
        spans = [compose([(0, start, size)], kept) or [] for start, size in zip(starts, sizes, strict=False)]
    else:
        spans = [(kept_spans if len(rows) == 1 else _within)(old, whole, labels) for old in old_contents]
    return _step(olds, indexes, kind, contents, spans)


def _step(olds: Refs, indexes: list[int], kind: int, contents: list[bytes], spans: list[Spans]) -> Step:
    news: Refs = []
    for index in indexes:
        if news and news[-2] + news[-1] == index:
            news[-1] += 1
        else:
            news += OWN_TAG, index, 1
    flat = [[*chain(*each)] for each in spans]
    return [FLOW, olds, news, kind, list(map(len, contents)), *flat]


def _within(old: bytes, whole: bytes, labels: Labels) -> Spans:
    """What a paragraph kept of a row that stood somewhere in it."""
    words, size = old.split(b" "), len(old)
    # The row starts where most of its pairs of words say that it does.
    pairs = [b" ".join(words[at : at + 2]) for at in range(len(words) - 1)]
    starts = sorted(whole.find(pair) - old.find(pair) for pair in pairs if whole.count(pair) == 1)
    if (exact := whole.find(old)) >= 0 and (not starts or exact in starts):
        return [(0, exact, size)]
    if not starts:
        return []
    middle = starts[len(starts) // 2]
    start = whole.rfind(b" ", 0, max(middle - size // 3, 0)) + 1
    stop = whole.find(b" ", max(middle + size + size // 3, start)) + 1 or len(whole)
    *spans, (i, j, length) = kept_spans(old, whole[start:stop], labels) or [(0, 0, 0)]
    # The space that ends the row belongs after its last word, and not at the end of the stretch.
    spans += [(i, j, length)] if length > 1 else []
    if spans and spans[-1][0] + spans[-1][2] == size - 1:
        spans[-1] = (*spans[-1][:2], spans[-1][2] + 1)
    return [(i, start + j, length) for i, j, length in spans]
