"""The steps of a device that joins with its own copy of a page. They remove nothing."""

from itertools import groupby

from ramet.crdt.author.page.collapse import match_by_structure
from ramet.crdt.author.page.compare import only_removes
from ramet.crdt.author.page.parts import match
from ramet.crdt.author.page.slide import NEW
from ramet.crdt.author.page.structure.flows import contents_of
from ramet.crdt.author.page.syntax import front_matter
from ramet.crdt.author.page.syntax.choice import Syntax
from ramet.crdt.format.page.ops.payload import EDIT, INSERT, NEW_LAYOUT, PLAIN, RIVAL, Step
from ramet.crdt.format.page.page import Page
from ramet.crdt.format.page.syntax.text import body_of, has_writing


def additions(page: Page, new: list[bytes], syntax: Syntax) -> list[Step]:
    """A new line is inserted, and a reworded one becomes a Rival step.

    A Rival step adds a second version to a line and ends none.
    """
    lines, view = page.lines, page.view
    source, same = match(view.rows, new).source, _rewrapped_only(view.rows, new, syntax)
    for j, i in same.items():
        source[j] = i
    for j, row in enumerate(source):
        # A row that a merge added has no line of its own to be a rival of.
        if row != NEW and j not in same and not view.slots[row] and not only_removes(view.rows[row], new[j]):
            source[j] = NEW
    steps: list[Step] = []
    # Text above the front matter would turn that into text too.
    anchor = view.slots[header - 1] if (header := front_matter.size_of(view.rows)) else 0
    for added, group in groupby(range(len(new)), lambda j: source[j] == NEW):
        if added:
            text = b"\n".join(new[j] for j in group)
            if has_writing(text):
                steps.append([INSERT, lines.refs([anchor] if anchor else []), text, PLAIN, 0])
            continue
        for j in group:
            anchor, body = view.slots[source[j]] or anchor, body_of(new[j])
            if (
                j not in same
                and not only_removes(view.rows[source[j]], body)
                and body not in map(lines.body, lines.versions(anchor))
            ):
                steps.append([RIVAL, lines.refs([anchor]), body])
    return steps and _shown_owners(page) + steps


def _shown_owners(page: Page) -> list[Step]:
    """Edits that keep each deleted bullet which shows only for a line under it, in case they are parted."""
    lines, view = page.lines, page.view
    merged = {line for each in view.merged_rows for line in each.lines}
    steps: list[Step] = []
    for line in sorted(view.orphans.owners.intersection(view.slots) - merged):
        heads = lines.heads(line)
        named = [field for head in heads for field in lines.refs([head])]
        steps.append([EDIT, named, lines.body(heads[0]), *([] for _ in heads)])
    return steps


def _rewrapped_only(old: list[bytes], new: list[bytes], syntax: Syntax) -> dict[int, int]:
    """The rows of each paragraph that the page has in another wrapping, each with its last row there."""
    same: dict[int, int] = {}
    for olds, news, kind, _ in match_by_structure(old, new, syntax)[1]:
        was, now = contents_of(old[olds.start : olds.stop]), contents_of(new[news.start : news.stop])
        if kind == NEW_LAYOUT and only_removes(b"".join(was), b"".join(now)):
            same |= dict.fromkeys(news, olds[-1])
    return same
