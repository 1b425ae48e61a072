"""Which way a line of a note runs."""

import re
from unicodedata import bidirectional

# A browser goes by the first letter, which in a note is often markup: `- [x] `, `TODO `, `title:: `.
_MARKUP = re.compile(
    r"[\W\d_]*(?:(?<=\[)[xX]\]|(?<=\[!)[a-z]+\]|(?:TODO|DOING|DONE|LATER|NOW|WAITING)\b|[a-z-]+::? )?"
)
_SAMPLE = 300


def direction(line: str) -> str:
    """`rtl` if its first letter after any markup is Hebrew or Arabic, or most of its letters are."""
    markup = _MARKUP.match(line := line[:_SAMPLE])
    classes = map(bidirectional, line[markup.end() if markup else 0 :].strip() or line)
    leftward = [each != "L" for each in classes if each in ("L", "R", "AL")]
    return "rtl" if leftward and (leftward[0] or 2 * sum(leftward) > len(leftward)) else "ltr"


def split_json(text: str) -> list[str]:
    """JSON in parts, with each string in one of its own, so that each can run its own way."""
    return re.split(r'("(?:[^"\\]|\\.)*")', text)
