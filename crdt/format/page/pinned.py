"""The lines of a merged page that a checkpoint pins: it shows their rows, but takes no op that names them.

Once an op has seen all the others, a line with one live version shows as its own text, with the few
exceptions that are found here. Each is pinned along with the rows around it, so nothing can come near it.
"""

from collections.abc import Iterator

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.page import Page
from ramet.crdt.format.page.render.flows.forks import open_forks
from ramet.crdt.format.page.render.zones import may_be_in_zone, may_be_key
from ramet.crdt.format.page.syntax.values import COLLAPSED, header_size, toml_header_size
from ramet.crdt.rga import HEAD


def pinned_lines(page: Page) -> set[int] | None:
    """None if the merge is still open, or if what it shows can depend on rows that are far away."""
    lines, view = page.lines, page.view
    if len(lines.history.tips()) > 1 or view.orphans.owners or open_forks(lines).added:
        return None
    shown = lines.order.holding(lines.rows)
    if any(_was_folded_during_a_delete(lines, line) for line in shown):
        return None
    special = {line for line in shown if _is_special(lines, line)} | view.entangled
    special.update(view.slots[each.line - 1] for each in page.conflicts() if each.line)
    pinned = {0}  # The slot of a row that has no line of its own.
    for line in special.intersection(shown):
        if line not in pinned or not may_be_in_zone(lines.rows[line] or b""):
            sides = lines.order.before(line), lines.order.after(line)
            pinned.update([line], *(_up_to_edge(lines, side) for side in sides))
    header = list(header_lines(lines))
    if any(line in pinned or was_written_apart(lines, line) for line in header):
        pinned.update(header)
    # Should a new merge rule reach further than this file knows, the page gets no checkpoint.
    plain = [(line, lines.rows[line]) for line in shown if line not in pinned]
    is_known = plain == [pair for pair in zip(view.slots, view.rows, strict=True) if pair[0] not in pinned]
    is_known &= all(each.lasts and pinned.issuperset(each.lines) for each in view.merged_rows)
    return pinned if plain and is_known else None


def header_lines(lines: Lines) -> Iterator[int]:
    """The front matter. If no rule closes it yet, that is all lines."""
    shown = _shown(lines, lines.order.after(HEAD))
    first = next(shown, 0)

    def closes(line: int) -> bool:
        rules = [lines.rows[first] or b"", lines.rows[line] or b""]
        return bool(header_size(rules) or toml_header_size(rules))

    if closes(first):
        yield first
        for line in shown:
            yield line
            if closes(line):
                return


def was_written_apart(lines: Lines, line: int) -> bool:
    """Of any two lines that were written apart from each other, this holds for at least one."""
    return not all(lines.writers[head].alone for head in lines.heads(line))


def has_merged_rewrap(lines: Lines) -> bool:
    """If so, a Move may yet bring a peer's line into the paragraph, and so into its merge."""
    return any(_has_rival(lines, lines.writers[flow.lowest]) for flow in lines.rewraps)


def _has_rival(lines: Lines, change: Change) -> bool:
    return not change.alone or any(map(change.concurrent, lines.concurrent_changes))


def _is_special(lines: Lines, line: int) -> bool:
    """Whether the line has several versions, outlived a delete, or may share its key with a peer's line."""
    head, *others = lines.heads(line)
    writer, delete = lines.writers[head], lines.deleted.get(line)
    if others or (delete and not writer.saw(delete)):
        return True
    return not writer.alone and may_be_key(lines.rows[line] or b"")


def _was_folded_during_a_delete(lines: Lines, line: int) -> bool:
    """Such a line goes with the deleted bullet, which may be any number of rows above it."""
    if not (lines.rows[line] or b"").endswith(COLLAPSED):
        return False
    writer = lines.writers[lines.heads(line)[0]]
    return _has_rival(lines, writer) and any(writer.concurrent(change) for change, _ in lines.deletions)


def _up_to_edge(lines: Lines, slots: Iterator[int]) -> Iterator[int]:
    """The lines up to and including the first that no merge of keys can reach across."""
    for line in _shown(lines, slots):
        yield line
        if not may_be_in_zone(lines.rows[line] or b""):
            return


def _shown(lines: Lines, slots: Iterator[int]) -> Iterator[int]:
    return (slot for slot in slots if lines.rows[slot] is not None)
