"""TOML. A key belongs to its table, and nothing is defined twice."""

import re
from typing import TypeAlias

from ramet.crdt.format.notes.text.syntax.outline import DOUBLE_QUOTED, TOP, Outline

_STRINGS = b"|".join(
    (
        rb'"""[^"\\]*(?:(?:\\[\s\S]|"(?!""))[^"\\]*)*(?:"{3,5})?',
        rb"'''[\s\S]*?(?:'{3,5}|\Z)",
        DOUBLE_QUOTED,
        rb"'[^'\n]*'?",
    )
)
_PART = re.compile(rb"""[\w-]+|"[^"]*"?|'[^']*'?|[=\]]""")
_NOTHING, _VALUE, _DOTTED, _IMPLIED, _TABLE, _ARRAY = range(6)

_Table: TypeAlias = dict[bytes, tuple[int, int, "_Table"]]
"""For each key: how it was defined, in which row, and what it holds."""


def read(outline: Outline) -> None:
    outline.limit(b"\"'#.[]{}", work_of_a_line=10)
    outline.mask(_STRINGS, rb"#.*")
    root: _Table = {}
    table, header = root, TOP
    for row in outline.nest(b"[]{}"):
        line = outline.lines[row].lstrip()
        if line[:1] == b"[":
            table, header = _define(outline, row, root, _ARRAY if line[:2] == b"[[" else _TABLE), row
        else:
            _define(outline, row, table, _VALUE)
            outline.owners[row] = header
    outline.check_commas()


def _define(outline: Outline, row: int, table: _Table, kind: int) -> _Table:
    *above, name = _path(outline.lines[row]) or [b""]
    for key in above:
        was, at, table = table.setdefault(key, (_DOTTED if kind == _VALUE else _IMPLIED, row, {}))
        if was == _VALUE or (kind == _VALUE and was != _DOTTED):
            outline.odd("a key is repeated", row)
        elif was == _ARRAY:
            outline.owners[row] = at
    was, _, inner = table.get(name, (_NOTHING, row, {}))
    if was != _NOTHING and (was, kind) not in ((_IMPLIED, _TABLE), (_ARRAY, _ARRAY)):
        outline.odd("a key is repeated", row)
    table[name] = kind, row, {} if kind == _ARRAY else inner
    return table[name][2]


def _path(line: bytes) -> list[bytes]:
    keys = []
    for part in _PART.finditer(line):
        if part[0] in (b"=", b"]"):
            break
        keys.append(part[0].strip(b"\"'"))
    return keys
