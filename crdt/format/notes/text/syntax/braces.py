"""CSS, BibTeX, and JSON that has comments or another extension. A line belongs to its opening bracket."""

import re

from ramet.crdt.format.notes.text.syntax.outline import (
    BLOCK_COMMENT,
    DOUBLE_QUOTED,
    SINGLE_QUOTED,
    TOP,
    Outline,
)

_ENTRY = re.compile(rb"(?m)^@(?!comment|preamble)[a-z]+ ?\{\s*([^\s,=}]+)")


def read_json(outline: Outline) -> None:
    outline.limit(b'"/[]{}')
    outline.mask(DOUBLE_QUOTED, rb"//.*|" + BLOCK_COMMENT)
    if len(outline.nest(b"[]{}")) != 1:
        outline.odd("it is not one value")
    outline.check_commas()
    for before, row in outline.seams():
        if outline.code[before][-1:] in b",:" and outline.code[row].lstrip()[:1] in b"]}":
            outline.odd("a comma has nothing after it", before)
    outline.check_keys(rb'\s*("[^"]*")\s*:')


def read_css(outline: Outline) -> None:
    outline.limit(b"\"'/(){}")
    outline.mask(DOUBLE_QUOTED + b"|" + SINGLE_QUOTED, BLOCK_COMMENT)
    outline.nest(b"(){}")
    for before, row in outline.seams():
        if outline.code[before][-1:] not in b";{}(," and outline.code[row].lstrip()[:1] not in b"{})":
            outline.odd("a semicolon is missing", before, row)
    outline.check_keys(rb"\s*([\w-]+)\s*:[^{]*$")


def read_bib(outline: Outline) -> None:
    outline.limit(b"@{}")
    outline.code = [b"" if line.lstrip()[:1] == b"%" else line.rstrip().lower() for line in outline.lines]
    outline.nest(b"{}")
    outline.check_commas()
    outline.check_keys(rb"\s*([\w-]+)\s*=")
    outline.check_repeats((TOP, key) for key in _ENTRY.findall(outline.text.lower()))
