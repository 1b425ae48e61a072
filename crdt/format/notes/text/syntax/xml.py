"""XML and SVG. Tags nest under one root, and a line belongs to the element or tag that it begins in."""

import re

from ramet.crdt.format.notes.text.syntax.outline import TOP, Outline

_TOKEN = re.compile(
    rb"<!--[\s\S]*?(?:-->|\Z)|<!\[CDATA\[[\s\S]*?(?:\]\]>|\Z)"
    rb"""|<(/?)([^\s<>/"']*)(?:[^<>"']+|"[^"<]*"?|'[^'<]*'?)*>?|[^<\s][^<]*"""
)
_ATTRIBUTE = re.compile(rb"""\s([\w:.-]+) ?= ?("[^"]*"?|'[^']*'?)|"[^"]*"?|'[^']*'?""")


def read(outline: Outline) -> None:
    outline.limit(b"<>=\"'", work_of_a_line=8)
    text, owners = outline.text, outline.owners
    stack: list[tuple[int, bytes]] = []
    ids, used, declared = list[bytes](), set[bytes](), {b"xml", b"xmlns"}
    row = position = roots = 0
    for match in _TOKEN.finditer(text):
        token, closes, name = match[0], match[1], match[2]
        owner = stack[-1][0] if stack else TOP
        start = row + text.count(b"\n", position, match.start())
        owners[row + 1 : start + 1] = [owner] * (start - row)
        row, position = start + token.count(b"\n"), match.end()
        owners[start + 1 : row + 1] = [start if token[:1] == b"<" else owner] * (row - start)
        if token[:1] != b"<":
            roots += not stack
        elif token[-1:] != b">" or (token[:4] == b"<!--" and b"--" in token[4:-3]):
            outline.odd("a tag or comment has no end")
        elif closes:
            if not stack or stack.pop()[1] != name:
                outline.odd("a tag closes nothing")
        elif name and name[:1] not in b"?!":
            roots += not stack
            attributes = [pair for pair in _ATTRIBUTE.findall(token) if pair[0]]
            names = [key for key, _ in attributes]
            if len(set(names)) < len(names):
                outline.odd("an attribute is repeated")
            ids += [value for key, value in attributes if key == b"id"]
            used.update(key.partition(b":")[0] for key in (name, *names) if b":" in key)
            declared.update(key[6:] for key in names if key.startswith(b"xmlns:"))
            if token[-2:] != b"/>":
                stack.append((start, name))
        elif token[:5] == b"<?xml" and match.start():
            outline.odd("the declaration is not at the start")
    outline.oddities["a tag stays open"] = len(stack)
    outline.oddities["it is not one element"] = abs(roots - 1)
    outline.oddities.update(("a prefix is not declared", prefix) for prefix in used - declared)
    outline.check_repeats((TOP, value) for value in ids)
