"""Python. A statement belongs to its block, a clause to the one before it, a decorator to what follows."""

import re

from ramet.crdt.format.notes.text.syntax.outline import (
    TOP,
    Outline,
    family,
    indentation,
)

_LONG = rb'"""[^"\\]*(?:(?:\\[\s\S]|"(?!""))[^"\\]*)*(?:""")?'
_SHORT = rb'"[^"\\\n]*(?:\\[\s\S][^"\\\n]*)*"?'
_STRINGS = b"|".join((_LONG, _LONG.replace(b'"', b"'"), _SHORT, _SHORT.replace(b'"', b"'"), rb"\\\n"))
_WORD = re.compile(rb"\s*(?:async +)?(@|\w*)")
_KEY = rb"""\s*(?:(?:async +)?(?:def|class) +)?((?<=[fs] )\w+|[\w.]+(?= ?=[^=])|(?:"[^"]*"|'[^']*')(?=:))"""
_NAMED = re.compile(rb"\s*(?:\w+ ?=[^=]|\*\*)")
_FOLLOWS = {
    b"elif": (b"if", b"elif"),
    b"else": (b"if", b"elif", b"for", b"while", b"except"),
    b"except": (b"try", b"except"),
    b"finally": (b"try", b"except", b"else"),
}
_NEEDS_NEXT = {b"try": (b"except", b"finally"), b"@": (b"@", b"def", b"class")}


def read(outline: Outline) -> None:
    outline.limit(b"\"'#\\()[]{}", work_of_a_line=10)
    outline.mask(_STRINGS, rb"#.*")
    rows = outline.nest(b"()[]{}")
    _check_blocks(outline, rows)
    _check_clauses(outline, rows)
    outline.check_commas()
    for before, row in outline.seams():
        is_named = _NAMED.match(outline.code[before]) and outline.owners[before] == outline.owners[row]
        if is_named and not _NAMED.match(line := outline.code[row]) and line.lstrip()[:1] != b")":
            outline.odd("a plain argument follows a named one", before, row)
    outline.check_keys(_KEY)


def _check_blocks(outline: Outline, rows: list[int]) -> None:
    """A colon, and only that, is followed by a deeper line."""
    starts, depth, opens = set(rows), 0, False
    for row, line in enumerate(outline.code):
        if row in starts:
            depth, before = indentation(line), depth
            if opens != (depth > before):
                outline.odd("the indentation does not fit the line above", row)
        opens = line.endswith(b":") if line else opens
    if opens:
        outline.odd("the last block is empty")


def _check_clauses(outline: Outline, rows: list[int]) -> None:
    indents = [(line := outline.code[row])[: indentation(line)] for row in rows]
    words = [match[1] for row in rows if (match := _WORD.match(outline.code[row]))]
    parents, siblings = family(list(map(len, indents)))
    next_of = dict(zip(siblings, range(len(rows)), strict=True))
    for index, (row, word, parent, sibling) in enumerate(zip(rows, words, parents, siblings, strict=True)):
        outline.owners[row] = TOP if parent == TOP else rows[parent]
        if sibling != TOP and indents[sibling] != indents[index]:
            outline.odd("a block has two indentations", row)
        if word in _FOLLOWS:
            if sibling == TOP or words[sibling] not in _FOLLOWS[word]:
                outline.odd("a clause continues nothing", row)
            else:  # It belongs to the first clause, so that two devices can each add one.
                first = rows[sibling]
                outline.owners[row] = outline.owners[first] if words[sibling] in _FOLLOWS else first
        elif word in _NEEDS_NEXT:
            if index not in next_of or words[next_of[index]] not in _NEEDS_NEXT[word]:
                outline.odd("a statement is unfinished", row)
            elif word == b"@":
                outline.owners[row] = rows[next_of[index]]
