"""Diffs as the commands print them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ramet.daemon.cli.common.verb import Parser

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.notes import Compared

_BRACKETS = {"-": "[-{}-]", "+": "{{+{}+}}"}


def add_diff_options(parser: Parser, what: str) -> None:
    parser.add_argument("--diff", action="store_true", help=f"show {what}")
    parser.add_argument(
        "--words", action="store_true", help="the same, with [-old-] and {+new+} words marked"
    )


def text_lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n")


def diff_lines(compared: Compared) -> Iterator[str]:
    """Nothing, unless a diff was asked for."""
    if "diff" not in compared:
        return
    if not (diff := compared["diff"]):
        yield "(no text to compare)" if diff is None else "(the text is the same)"
    elif "words" in compared:
        for mark, *parts in compared["words"]:
            marked = (_BRACKETS[mark].format(part) if at % 2 else part for at, part in enumerate(parts))
            yield mark.strip("@") + "".join(marked)
    else:
        yield from text_lines(diff)
    yield ""
