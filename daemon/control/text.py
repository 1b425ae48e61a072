"""Text for people: made safe, counted and lined up."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence

# Controls (but for tab), line separators, overrides of direction, and bytes that were not UTF-8.
# It is compiled on first use, because that would slow the start of every command.
_UNSAFE = "[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


def safe(text: str) -> str:
    """Escape what a terminal would act on, such as line ends. Doing it twice changes nothing."""
    return text if text.isprintable() else re.sub(_UNSAFE, _escape, text)


def all_safe(texts: list[str]) -> list[str]:
    """`safe` for each, with one check for the usual case that none needs it."""
    return texts if "".join(texts).isprintable() else list(map(safe, texts))


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else ascii(match[0])[1:-1]


def quoted(word: str | os.PathLike[str]) -> str:
    """One word of a command that is printed for the user to paste into a shell."""
    import shlex  # Imported here, so that a command which prints none does not load it.

    text = os.fspath(word)
    if safe(text) == text:
        return shlex.quote(text)
    # What `safe` would escape must be an escape that the shell reads too.
    escapes = ("".join(f"\\x{byte:02x}" for byte in os.fsencode(each)) for each in text)
    kept = (c if safe(c) == c and c not in "\\'" else escape for c, escape in zip(text, escapes, strict=True))
    return f"$'{''.join(kept)}'"


def tell(text: str) -> None:
    """Print a remark or progress to standard error, so that standard output holds only the result."""
    print(safe(text), file=sys.stderr, flush=True)


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def first_few(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def size(amount: float) -> str:
    for unit in ("bytes", "KiB", "MiB", "GiB"):
        if abs(amount) < 1024:
            return f"{amount:.{0 if unit == 'bytes' else 1}f} {unit}"
        amount /= 1024
    return f"{amount:.1f} TiB"


def table(rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Rows of equal length, in columns."""
    return lined_up(list(map(str, column)) for column in zip(*rows, strict=True))


def lined_up(columns: Iterable[list[str]]) -> Iterator[str]:
    """The rows of columns of equal length."""
    cells = list(map(all_safe, columns))
    layout = "".join(f"%-{max(map(len, column), default=0)}s  " for column in cells[:-1]) + "%s"
    return map(str.rstrip, map(layout.__mod__, zip(*cells, strict=True)))
