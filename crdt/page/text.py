"""Which files are pages, and how their bytes are cut into lines and joined again."""

import re
from collections import Counter
from typing import Final, NamedTuple

MAX_PAGE_SIZE: Final = 8 << 20
MAX_PAGE_LINES: Final = 200_000

# A line that ends unlike the rest of its page carries one of these bytes, which UTF-8 never uses.
ENDS_CRLF: Final = b"\xfd"
ENDS_LF: Final = b"\xfe"
INDENT_BYTES: Final = b" \t"

_BOM = b"\xef\xbb\xbf"
_SUFFIXES = (b".md", b".markdown", b".txt", b".org")
_DRAWING = re.compile(rb"(?:\xef\xbb\xbf)?---\r?\n(?:(?!---).*\n){0,200}?excalidraw-plugin:")
_WRITING = re.compile(rb"[^-*+\s\xfd\xfe]")


class Style(NamedTuple):
    """What belongs to the whole page, so that changing it collides with no edit of a line."""

    crlf: bool = False
    unterminated: bool = False
    bom: bool = False


def is_page_name(name: bytes) -> bool:
    name = name.lower()
    return name.endswith(_SUFFIXES) and not name.endswith(b".excalidraw.md")


def is_page(name: bytes, data: bytes) -> bool:
    """Whether the file merges by line. A drawing saved as Markdown would not open after that."""
    if not is_page_name(name) or len(data) > MAX_PAGE_SIZE or b"\0" in data or _DRAWING.match(data):
        return False
    if len(data) >= MAX_PAGE_LINES and data.count(b"\n") >= MAX_PAGE_LINES:
        return False
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def has_writing(data: bytes) -> bool:
    """False for what editors put in a new note: nothing, white space or bare bullets."""
    return _WRITING.search(data, len(_BOM) if data.startswith(_BOM) else 0) is not None


def split(data: bytes, current: Style = Style()) -> tuple[list[bytes], Style]:  # noqa: B008
    """Lines without their ends. What `data` does not show of the style stays as in `current`."""
    bom = data.startswith(_BOM)
    if bom:
        data = data[len(_BOM) :]
    crlf = 2 * data.count(b"\r\n") > data.count(b"\n") if b"\r" in data else False
    if crlf:
        lines = data.replace(b"\r\n", b"\xff").replace(b"\n", ENDS_LF + b"\xff").split(b"\xff")
    else:
        lines = (data.replace(b"\r\n", ENDS_CRLF + b"\n") if b"\r" in data else data).split(b"\n")
    style = Style(
        crlf if len(lines) > 1 else current.crlf, bool(lines[-1]) if data else current.unterminated, bom
    )
    if not lines[-1]:
        lines.pop()
    return lines, style


def join(lines: list[bytes], style: Style) -> bytes:
    end = b"\r\n" if style.crlf else b"\n"
    data = end.join(lines if style.unterminated else [*lines, b""])
    for mark, own_end in (ENDS_CRLF, b"\r\n"), (ENDS_LF, b"\n"):
        if mark in data:
            data = data.replace(mark + end, own_end).replace(mark, b"")
    return _BOM + data if style.bom else data


def body_of(line: bytes) -> bytes:
    return line.lstrip(INDENT_BYTES)


def indent_of(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(INDENT_BYTES))]


def readable(text: bytes) -> str:
    """Without the marks of odd line ends."""
    return text.decode(errors="ignore")


def distance(one: bytes, other: bytes) -> int:
    """The bytes in lines that only one of two texts has. It ignores their order and their ends."""
    counts = Counter(one.splitlines())
    counts.subtract(Counter(other.splitlines()))
    return sum(abs(count) * (len(line) + 1) for line, count in counts.items())


def only_removes(old: bytes, new: bytes) -> bool:
    """Whether `new` is `old` less some words."""
    remaining = iter(old.split())
    return all(word in remaining for word in new.split())
