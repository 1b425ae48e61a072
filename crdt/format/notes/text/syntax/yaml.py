"""YAML. A line belongs to the key or dash above it. Siblings are of one kind, and no key is repeated."""

import re
from typing import NamedTuple

from ramet.crdt.format.notes.text.syntax.outline import CONTINUED, TOP, Outline, family, indentation

# A quote starts a string only at the start of a value.
_STRINGS = rb"""(?<![^\s\[{,])(?:"[^"\\]*(?:\\[\s\S][^"\\]*)*"?|'[^']*(?:''[^']*)*'?)"""
_DASHES = re.compile(rb" *(?:-(?: +|$))*")
_KEY = re.compile(rb""""[^"]*"(?= *:)|'[^']*'(?= *:)|[^\s"'\[{#].*?(?=:(?:\s|$))""")
_BLOCK_TEXT = re.compile(rb"(?<!\S)[|>][-+0-9]{0,2} *(?:#|$)")
_ANCHOR = re.compile(rb"(?<![^\s\[{,])([&*])([\w-]+)")
_DASH, _PAIR, _SCALAR, _DOCUMENT = range(4)


class _Node(NamedTuple):
    row: int
    depth: int
    """Twice the column. A dash has one more, since a list may stand in the column of its key."""
    kind: int
    takes_children: bool
    key: bytes = b""


def read(outline: Outline) -> None:
    outline.limit(b"\"'#-&*[]{}", work_of_a_line=10)
    _mask_block_text(outline)
    outline.mask(_STRINGS, rb"(?<!\S)#.*")
    nodes = [node for row in outline.nest(b"[]{}") for node in _nodes_of(outline, row)]
    parents, siblings = family([node.depth for node in nodes])
    for node, parent, sibling in zip(nodes, parents, siblings, strict=True):
        if parent != TOP and (above := nodes[parent]).row != node.row:
            outline.owners[node.row] = above.row
            if not above.takes_children:
                outline.odd("a value has lines below it", above.row, node.row - 1, node.row)
        if sibling != TOP and node.kind != _DOCUMENT:
            before = nodes[sibling]
            if (before.depth, before.kind) != (node.depth, node.kind) or node.kind == _SCALAR:
                outline.odd("siblings differ", before.row, node.row - 1, node.row)
    outline.check_repeats((parent, node.key) for node, parent in zip(nodes, parents, strict=True) if node.key)
    outline.check_commas()
    anchors = set()
    for sign, name in _ANCHOR.findall(b"\n".join(outline.code)):
        if (name in anchors) != (sign == b"*"):
            outline.oddities["an anchor is missing or repeated", name] = 1
        if sign == b"&":
            anchors.add(name)


def _mask_block_text(outline: Outline) -> None:
    """The text under `|` or `>` may hold anything, so it counts as a string."""
    outline.code = list(outline.lines)
    column, first = None, 0
    for row, line in enumerate(outline.lines):
        if column is not None and (not line.strip() or indentation(line) > column):
            outline.code[row] = CONTINUED if line.strip() else b""
            first = first or (indentation(line) if line.strip() else 0)
            if line.strip() and indentation(line) < first:
                outline.odd("a block of text has two indentations", row)
        elif (b"|" in line or b">" in line) and _BLOCK_TEXT.search(line) and line.lstrip()[:1] != b"#":
            start = _content_start(line)
            column, first = start if _KEY.match(line, start) else line.rfind(b"-", 0, start), 0
        else:
            column = None


def _content_start(line: bytes) -> int:
    return match.end() if (match := _DASHES.match(line)) else 0


def _nodes_of(outline: Outline, row: int) -> list[_Node]:
    line, code = outline.lines[row], outline.code[row]
    if code[:4] in (b"---", b"--- "):
        return [_Node(row, -1, _DOCUMENT, True)]
    start = _content_start(code)
    nodes = [
        _Node(row, 2 * at + 1, _DASH, True) for at in range(indentation(code), start) if code[at] == ord("-")
    ]
    if key := _KEY.match(line, start):
        is_open = all(word[:1] in b"&!" for word in code.partition(b": ")[2].split())
        nodes.append(_Node(row, 2 * start, _PAIR, is_open, key[0].strip(b"\"' ")))
    elif code[start:] and code[start:][:1] not in b"&!":
        nodes.append(_Node(row, 2 * start, _SCALAR, False))
    return nodes
