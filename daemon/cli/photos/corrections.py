"""`photos date`, `shift`, `place`, `title`, `describe`, `rate`, `favorite` and `keyword`."""

import re
from typing import Any

from ramet.daemon.cli.common.numbers import SECONDS_IN
from ramet.daemon.cli.common.verb import Output, Parser, UsageError
from ramet.daemon.cli.photos.call import Call, action
from ramet.daemon.control.text import count

_AMOUNT = re.compile(r"([-+]?)((?:\d{1,12}[dhms])+)", re.ASCII)


def configure(parser: Parser) -> None:
    action(parser, "date", "TIME ID...", date)
    action(parser, "shift", "AMOUNT ID...", shift)
    action(parser, "place", "LAT,LON ID...", place)
    action(parser, "title", "TEXT ID...", title)
    action(parser, "describe", "TEXT ID...", describe)
    action(parser, "rate", "STARS ID...", rate)
    action(parser, "favorite", "ID...", favorite).add_argument(
        "--off", action="store_true", help="take the mark away"
    )
    keywords = parser.action("keyword", None, "Add and remove keywords.")
    action(keywords, "add", "WORD ID...", add_keyword)
    action(keywords, "remove", "WORD ID...", remove_keyword)


def _edit(call: Call, first_id: int = 1, **changes: Any) -> Output:
    result = call.photos.edit(space=call.space, ids=call.words[first_id:], **changes)
    return Output(result, [f"Changed {count(result['edited'], 'item')}."])


def date(call: Call) -> Output:
    """Correct the date, as in 2019-07-14T15:30 or with +02:00 after it.

    `original` goes back to the date that was imported.
    """
    return _edit(call, **({"reset": ["date"]} if call.words[0] == "original" else {"date": call.words[0]}))


def shift(call: Call) -> Output:
    """Move dates by an amount such as +2h, -1d12h or 90s, for a camera whose clock was wrong."""
    if not (match := _AMOUNT.fullmatch(call.words[0])):
        raise UsageError(f"{call.words[0]!r} is not an amount of time; write it as +2h, -1d12h, 45m or 90s")
    seconds = sum(int(number) * SECONDS_IN[unit] for number, unit in re.findall(r"(\d+)(\w)", match[2]))
    return _edit(call, shift=-seconds if match[1] == "-" else seconds)


def place(call: Call) -> Output:
    """Correct the place, in degrees, as in 38.72,-9.14.

    `none` removes it, and `original` goes back to the place that was imported. The file keeps its own tags.
    """
    word = call.words[0]
    if word == "original":
        return _edit(call, reset=["place"])
    try:
        numbers = [] if word == "none" else [float(part) for part in word.split(",")]
    except ValueError:
        raise UsageError(f"{word!r} is not a place; write it as 38.72,-9.14, `none` or `original`") from None
    return _edit(call, place=numbers)


def title(call: Call) -> Output:
    """Set the title. An empty TEXT clears it."""
    return _edit(call, title=call.words[0])


def describe(call: Call) -> Output:
    """Set the description. An empty TEXT clears it."""
    return _edit(call, description=call.words[0])


def rate(call: Call) -> Output:
    """Give 1 to 5 stars. 0 takes them away, and -1 means rejected."""
    if not re.fullmatch("-1|[0-5]", call.words[0]):
        raise UsageError(f"{call.words[0]!r} is not a rating; give 0 to 5, or -1 for rejected")
    return _edit(call, rating=int(call.words[0]))


def favorite(call: Call) -> Output:
    """Mark items as favourites."""
    return _edit(call, 0, favorite=not call.args.off)


def add_keyword(call: Call) -> Output:
    """Add a keyword to items."""
    return _edit(call, add_keywords=call.words[:1])


def remove_keyword(call: Call) -> Output:
    """Take a keyword from items."""
    return _edit(call, remove_keywords=call.words[:1])
