"""Which rows are the items of one list."""

import re
from typing import Final

from ramet.crdt.format.page.syntax.text import SPACE, indent_of

NUMBERED: Final = re.compile(rb"^([ \t>]*)(\d{1,3})(?=[.)] )")
ITEM: Final = re.compile(rb"([ \t>]*)([-*+]|\d{1,3}[.)])(?= )")


def list_items(rows: list[bytes], index: int, kind: re.Pattern[bytes]) -> list[int]:
    """The rows that start the items of this one's list. Only blank and deeper rows lie between them."""
    own = kind.match(rows[index])
    items = [index] if own else []
    for step, stop in ((-1, -1), (1, len(rows))) if own else ():
        for at in range(index + step, stop, step):
            if own and (found := kind.match(rows[at])) and found[1] == own[1]:
                items.append(at)
            elif rows[at].strip(SPACE) and len(indent_of(rows[at])) <= len(indent_of(rows[index])):
                break
    return sorted(items)
