"""How a page's bytes are cut into lines and joined again."""

from typing import Final, NamedTuple

MAX_PAGE_LINES: Final = 200_000

# A line that ends unlike the rest of its page carries one of these bytes, which UTF-8 never uses.
ENDS_CRLF: Final = b"\xfd"
ENDS_LF: Final = b"\xfe"
INDENT_BYTES: Final = b" \t"
SPACE: Final = b" \t\r\xfd\xfe"
IDEOGRAPH: Final = rb"(?:[\xe3-\xe9]|\xef(?=[\xbc\xbd]))[\x80-\xbf]{2}"
"""Chinese and Japanese put no spaces between words, so each character counts as one."""

# Python finds a number in bytes six times as fast as it finds bytes, which tells in a test of every row.
BAR, BRACKET, COLON, DOLLAR, QUOTE = b"|[:$>"

_BOM = b"\xef\xbb\xbf"
_NOT_WRITING = b"-*+ \t\n\r\f\v\xfd\xfe"


class Style(NamedTuple):
    """Flags of the whole page. They are kept apart so that changing one conflicts with no line's edit."""

    crlf: bool = False
    unterminated: bool = False
    bom: bool = False


def has_writing(data: bytes) -> bool:
    """False for what editors put in a new note: nothing, white space or bare bullets."""
    return data.removeprefix(_BOM).lstrip(_NOT_WRITING) != b""


def split(data: bytes, current: Style = Style()) -> tuple[list[bytes], Style]:  # noqa: B008
    """Lines without their ends. What `data` does not show of the style stays as in `current`."""
    bom = data.startswith(_BOM)
    if bom:
        data = data[len(_BOM) :]
    crlf = 2 * data.count(b"\r\n") > data.count(b"\n") if b"\r" in data else False
    lines = _cut(data, crlf)
    style = Style(
        crlf if len(lines) > 1 else current.crlf, bool(lines[-1]) if data else current.unterminated, bom
    )
    if not lines[-1]:
        lines.pop()
    return lines, style


def with_other_ends(lines: list[bytes], style: Style) -> tuple[list[bytes], Style]:
    """The same text, with the other line end as the usual one."""
    other = _cut(join(lines, style._replace(bom=False)), not style.crlf)
    return other[: len(lines)], style._replace(crlf=not style.crlf)


def _cut(data: bytes, crlf: bool) -> list[bytes]:
    if crlf:
        return data.replace(b"\r\n", b"\xff").replace(b"\n", ENDS_LF + b"\xff").split(b"\xff")
    return (data.replace(b"\r\n", ENDS_CRLF + b"\n") if b"\r" in data else data).split(b"\n")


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
    """Decode a line for people, dropping the bytes that mark an unusual line end."""
    return text.decode(errors="ignore")
