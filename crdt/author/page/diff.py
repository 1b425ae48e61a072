"""The op that turns a page into the text that was saved."""

from collections.abc import Sequence
from itertools import chain, islice

from ramet.crdt.author.page.collapse import match_by_structure
from ramet.crdt.author.page.compacted import match_compacted, rows_as_saved
from ramet.crdt.author.page.joining import additions
from ramet.crdt.author.page.match import Match
from ramet.crdt.author.page.parts import match
from ramet.crdt.author.page.pasted import pasted_lines
from ramet.crdt.author.page.slide import NEW
from ramet.crdt.author.page.steps.plan import Plan
from ramet.crdt.author.page.steps.script import Script
from ramet.crdt.author.page.structure.regions import Region
from ramet.crdt.author.page.syntax.choice import MARKDOWN, ORG, Syntax, syntax_of
from ramet.crdt.errors import RametError
from ramet.crdt.format.page.ops.payload import (
    INSERT,
    PLAIN,
    STYLE,
    SYNTAX,
    Payload,
    Step,
    first_text,
    whole_text,
)
from ramet.crdt.format.page.page import Page
from ramet.crdt.format.page.syntax.text import (
    Style,
    has_writing,
    join,
    split,
    with_other_ends,
)

# Past this, the steps would outweigh the text, so the page is written anew.
_MAX_STEPS = 100_000


class NoStepsError(RametError):
    """No steps were found that give the saved text. No page is known to cause this."""


def diff(page: Page, data: bytes, additive: bool = False, name: bytes = b"") -> Payload | None:
    """The op after which the page renders `data`, or None if it does already.

    With `additive`, the op only brings in what the page lacks, and the page may then hold more. The file's
    `name` tells its syntax.
    """
    new, style = _split_like(page, data)
    old = page.view.rows
    page.view.rows = rows_as_saved(page, new)
    try:
        if new == page.view.rows and style == page.style:
            return None
        if not any(map(has_writing, old)) and (has_writing(data) or (new and not old)):
            return page.op(_syntax_steps(name) + page.delete_all() + whole_text(new, style))
        syntax = syntax_of(name)
        if additive:
            rows, steps = page.view.rows, additions(page, new, syntax)
            if steps and not all(merged.lasts for merged in page.view.merged_rows):
                steps = steps_for(page, rows, match(rows, rows), {}) + steps
            return page.op(steps)
        may_look_alike = abs(len(new) - len(old)) <= 1 and not (new and new[-1] and old and old[-1])
        if may_look_alike and join(page.view.rows, page.style) == data:
            return None
        if page.complete:
            found, regions = match_by_structure(page.view.rows, new, syntax)
        else:
            found, regions = match_compacted(page, new, syntax), []
        if not style.unterminated and page.style.unterminated:
            found = _with_run_on_line_as_new(page.view.rows, new, found)
        revived = pasted_lines(page.lines, new, found)
        for j in chain.from_iterable(region.news for region in regions) if revived else ():
            revived.pop(j, None)
        return page.op(_style_steps(page, style) + steps_for(page, new, found, revived, syntax, regions))
    finally:
        page.view.rows = old


def _split_like(page: Page, data: bytes) -> tuple[list[bytes], Style]:
    """Of the ways to cut `data` into rows, the one that changes the fewest of the page's."""
    ways = [split(data, style := page.style)]
    if ways[0][1].crlf != style.crlf:  # As when a script appends many lines with LF to a note with CRLF.
        ways.append(with_other_ends(*ways[0]))
        ways.sort(key=lambda way: -sum(map(set(rows_as_saved(page, way[0])).__contains__, way[0])))
    rows, found = ways[0]
    # A merge can leave an empty last row with no line end, which the file does not show.
    if rows and style.unterminated and not found.unterminated and rows_as_saved(page, [b""])[-1:] == [b""]:
        return [*rows, b""], found._replace(unterminated=True)
    return rows, found


def first_payload(data: bytes, name: bytes) -> Payload:
    """The payload of a page's first save. That is just its bytes, unless they are to be read as Org."""
    steps = _syntax_steps(name)
    return [[], *steps, *whole_text(*split(data))] if steps and has_writing(data) else first_text(data)


def _syntax_steps(name: bytes) -> list[Step]:
    return [[SYNTAX, ORG.number]] if syntax_of(name) is ORG else []


def steps_for(
    page: Page,
    new: list[bytes],
    found: Match,
    revived: dict[int, int],
    syntax: Syntax = MARKDOWN,
    regions: Sequence[Region] = (),
) -> list[Step]:
    """The steps that make the rows `new`. `revived` gives deleted lines for some of them."""
    view = page.view
    # Plain edits of a page without merges always give the saved text. Other steps are tried out first.
    is_sure = not (view.has_merges or found.moved or revived)
    for exhaustive in False, True:
        plan = Plan(view, new, found, revived, exhaustive, regions)
        steps = list(islice(Script(page.lines, plan, syntax).steps(), _MAX_STEPS))
        if len(steps) == _MAX_STEPS:
            return _rewrite(page, new)
        if is_sure or _rows_after(page, steps, new) == new:
            return steps
    raise NoStepsError("that change cannot be recorded line by line")


def _with_run_on_line_as_new(old: list[bytes], new: list[bytes], found: Match) -> Match:
    """Treat as new a last line without a newline that `>>` has run on.

    As an edit, it would stand apart from the lines appended after it if a peer did the same.
    """
    last = len(old) - 1
    if not 0 <= last < len(new) or found.source[last] != last or new[:last] != old[:last]:
        return found
    if not (new[last].startswith(old[last]) and new[last][len(old[last]) :][:1].strip()):
        return found
    return found._replace(source=[*found.source[:last], NEW, *found.source[last + 1 :]])


def _rewrite(page: Page, new: list[bytes]) -> list[Step]:
    return page.delete_all() + ([[INSERT, [], b"\n".join(new), PLAIN, 0]] if new else [])


def _rows_after(page: Page, steps: list[Step], new: list[bytes]) -> list[bytes]:
    with page.trying(steps):
        return rows_as_saved(page, new)


def _style_steps(page: Page, style: Style) -> list[Step]:
    return [[STYLE, index, value] for index, value in enumerate(style) if value != page.lines.style[index]]
