"""Matches a save with an old version of a page, some of whose text compaction has dropped."""

from ramet.crdt.author.page.match import Match
from ramet.crdt.author.page.parts import match
from ramet.crdt.author.page.slide import NEW
from ramet.crdt.author.page.syntax.choice import Syntax
from ramet.crdt.format.page.lines import FOLDED_MARK
from ramet.crdt.format.page.page import Page
from ramet.crdt.format.page.syntax.shape import digest_of, is_wordless, shape_of
from ramet.crdt.format.page.syntax.text import ENDS_CRLF, ENDS_LF, body_of, indent_of


def rows_as_saved(page: Page, new: list[bytes]) -> list[bytes]:
    """The page's rows, with each folded text restored if the saved file still holds it."""
    return page.view.rows if page.complete else restored_rows(page, by_checksum(new))


def by_checksum(rows: list[bytes]) -> dict[bytes, bytes]:
    """The body of each row, by what would stand for it once it was folded."""
    bare = {body_of(row).rstrip(ENDS_CRLF + ENDS_LF) for row in rows}
    bodies = (body + end for body in bare for end in (b"", ENDS_CRLF, ENDS_LF))
    return {FOLDED_MARK + digest_of(body).hex().encode(): body for body in bodies}


def restored_rows(page: Page, known: dict[bytes, bytes]) -> list[bytes]:
    return [
        indent_of(row) + known.get(body_of(row), body_of(row)) if FOLDED_MARK in row else row
        for row in page.view.rows
    ]


def match_compacted(page: Page, new: list[bytes], syntax: Syntax) -> Match:
    """A folded wording merges with no other, so a line that the file had as one row may now show as several.

    Such a line is matched as one row.
    """
    view, saved = page.view, set(new)
    rows = dict(enumerate(view.rows))
    for merged in view.merged_rows:
        held = [rows[i] for i in merged.rows if rows[i] in saved]
        if len(merged.lines) == 1 and len(held) < 2 <= len(merged.rows) and view.slots[merged.rows.start]:
            rows[merged.rows.start] = held[0] if held else rows[merged.rows.start]
            for i in merged.rows[1:]:
                del rows[i]
    found, olds = match(list(rows.values()), new, syntax), [*rows, NEW]
    whole = Match([olds[i] for i in found.source], found.moved, 0, 0, found.slide_offsets)
    return _with_folded_lines_edited(page, new, whole)


def _with_folded_lines_edited(page: Page, new: list[bytes], found: Match) -> Match:
    """Treat a row that was added in the place of a folded line as an edit of that line.

    The text was folded because a peer deleted or changed the line. Review lists an edit that meets such a
    change, but not an insert. Wordless lines are left out, as in any match, since the `---` of front matter
    can show only one version.
    """
    rows, source, moved, kept = page.view.rows, list(found.source), set(found.moved), set(found.source)
    folded_rows = {
        at
        for at, line in enumerate(page.view.slots)
        if line and FOLDED_MARK in rows[at] and not is_wordless(page.lines.newest_shape(line))
    }
    at = 0
    for j, body in enumerate(map(body_of, new)):
        if source[j] != NEW and j not in moved:
            at = source[j] + 1
        elif (source[j] == NEW or body_of(rows[source[j]]) != body) and not is_wordless(shape_of(body)):
            while at < len(rows) and at not in kept and at not in folded_rows:
                at += 1
            if at in folded_rows and at not in kept:
                source[j], at = at, at + 1
                moved.discard(j)
    return found._replace(source=source, moved=moved)
