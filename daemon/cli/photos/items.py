"""`photos ls`, `months`, `show`, `rename`, `set`, `trash`, `restore`, `delete` and `empty-trash`."""

from __future__ import annotations

import itertools
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ramet.crdt.errors import RametError
from ramet.daemon.cli.common.numbers import parse_count
from ramet.daemon.cli.common.questions import answers_yes
from ramet.daemon.cli.common.verb import Output, Parser
from ramet.daemon.cli.photos.call import Call, action
from ramet.daemon.client.wording import emptied_trash
from ramet.daemon.control.text import count, size, table, tell

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.photos import EmptiedTrash, Item, ItemDetails, Items


_PAGE = 1000
SHORT_ID = 12
_VIEWS = ("album", "group", "trash", "orphans")
_FILTERS = ("search", "since", "until", "kind", "camera", "rating", "favorite", "place")


def configure(parser: Parser) -> None:
    listing = action(parser, "ls", "", ls)
    _add_filters(listing)
    _add_filters(action(parser, "months", "", months))
    listing.add_argument("--limit", metavar="N", type=parse_count, help="only the newest N")
    action(parser, "show", "ID", show)
    action(parser, "rename", "ID [NAME]", rename)
    action(parser, "set", "ID KEY [VALUE]", set_property)
    action(parser, "trash", "ID...", trash)
    action(parser, "restore", "ID...", restore)
    action(parser, "delete", "ID...", delete)
    action(parser, "empty-trash", "", empty_trash).add_argument(
        "--yes", action="store_true", help="do not ask"
    )


def _add_filters(parser: Parser) -> None:
    add = parser.add_argument
    add("--album", metavar="PATH", help="one album")
    add("--group", metavar="ID", help="one group")
    add("--trash", action="store_true", help="what is in the trash")
    add("--orphans", action="store_true", help="what is in no album or group")
    add("--search", metavar="TEXT", help="every word, in names, titles, descriptions, keywords or albums")
    add("--since", metavar="DATE", help="from this year, month, day or time on, as 2019-07")
    add("--until", metavar="DATE", help="up to the end of this year, month, day or time")
    add("--kind", choices=("photo", "video", "live", "raw"), help="only this kind")
    add("--camera", metavar="TEXT", help="words of the camera's make or model")
    add("--rating", metavar="N", type=int, help="at least N stars; 0 for none, -1 for rejected")
    add("--favorite", action="store_true", help="only favourites")
    add("--place", metavar="LAT,LON[,KM]", help="within KM of there, by default 10; or `any` or `none`")


def _view(call: Call) -> dict[str, Any]:
    return {name: getattr(call.args, name) for name in (*_VIEWS, *_FILTERS)}


def months(call: Call) -> Output:
    """Count the items of each month, newest first."""
    found = call.photos.list(space=call.space, limit=0, months=True, **_view(call))["months"]
    return Output(found, table((month["month"], f"{month['count']:,}") for month in found))


def ls(call: Call) -> Output:
    """List items, newest first."""
    args, view = call.args, _view(call)
    first = call.photos.list(
        space=call.space, limit=_PAGE if args.limit is None else min(args.limit, _PAGE), **view
    )
    if first["preview"]:
        tell("This is another device's view, while the history arrives.")

    items = itertools.islice(_items_from(first, call, view), args.limit)
    return Output(items, map(_line, items))


def _items_from(page: Items, call: Call, view: dict[str, Any]) -> Iterator[Item]:
    yield from page["items"]
    while page["next"]:
        page = call.photos.list(space=call.space, limit=_PAGE, after=page["next"], **view)
        yield from page["items"]


def _line(item: Item) -> str:
    return f"{item['id'][:SHORT_ID]}  {item['date'][:19].replace('T', ' ')}  {item['name']}"


def show(call: Call) -> Output:
    """Show all that is known of an item."""
    return _details(call.photos.show(space=call.space, id=call.words[0]))


def _details(item: ItemDetails) -> Output:
    rows = [
        ("id", item["id"]),
        ("name", item["name"]),
        ("first name", item["original_name"] != item["name"] and item["original_name"]),
        ("date", item["date"]),
        ("size", size(item["size"]) + (f", {item['width']} x {item['height']}" if item["width"] else "")),
        ("place", item["gps"] and "{:.6f}, {:.6f}".format(*item["gps"])),
        ("camera", item["camera"]),
        ("video", item["codec"] and f"{item['codec']}, {item['duration'] or 0:.1f} s"),
        ("live", item["live"] and "yes"),
        ("original", "on this device" if item["held"] else "elsewhere"),
        ("in the trash", item["trashed"] and "yes"),
        *(("album", path) for path in item["albums"]),
        *(("group", group[:SHORT_ID]) for group in item["groups"]),
        *(("companion", companion["name"]) for companion in item["companions"]),
        *(("Apple asset", origin["asset"]) for origin in item["origins"]),
        *(("property", f"{key} = {value}") for key, value in item["properties"].items()),
    ]
    return Output(item, table(row for row in rows if row[1]))


def rename(call: Call) -> Output:
    """Name an item. With no NAME, it goes back to its file's name."""
    return _details(call.photos.rename(space=call.space, id=call.words[0], name=call.word(1)))


def set_property(call: Call) -> Output:
    """Set a property, such as a title. With no VALUE, clear it."""
    return _details(
        call.photos.set(space=call.space, id=call.words[0], key=call.words[1], value=call.word(2) or "")
    )


def trash(call: Call) -> Output:
    """Move items to the trash. They keep their bytes and their albums."""
    result = call.photos.trash(space=call.space, ids=call.words)
    return Output(result, [f"Moved {count(result['trashed'], 'item')} to the trash."])


def restore(call: Call) -> Output:
    """Take items out of the trash."""
    result = call.photos.restore(space=call.space, ids=call.words)
    return Output(result, [f"Restored {count(result['restored'], 'item')}."])


def delete(call: Call) -> Output:
    """Delete items that are in the trash: for good, on every device and remote."""
    result = call.photos.delete(space=call.space, ids=call.words)
    lines = [f"Deleted {count(result['deleted'], 'item')}."]
    if left := result["companions_left"]:
        lines.append(f"`ramet photos empty-trash` also takes the {count(left, 'companion')} left behind.")
    return Output(result, lines)


def empty_trash(call: Call) -> Output:
    """Delete all that is in the trash, and the companions that nothing else uses: for good.

    Typed at a terminal, it lists the items, asks, and deletes only those. In a script it does not ask.
    """
    asks = _was_typed() and not (call.args.yes or call.args.json)
    result = _empty_after_asking(call) if asks else call.photos.empty_trash(space=call.space)
    return Output(result, [emptied_trash(result)])


def _empty_after_asking(call: Call) -> EmptiedTrash:
    items = list(
        _items_from(call.photos.list(space=call.space, limit=_PAGE, trash=True), call, {"trash": True})
    )
    for item in items:
        tell(_line(item))
    if items:
        tell(f"Delete {count(len(items), 'item')} for good, on every device? [y/N]")
        if not answers_yes():
            raise RametError("nothing was deleted")
    return call.photos.empty_trash(space=call.space, ids=[item["id"] for item in items], leftovers=True)


def _was_typed() -> bool:
    """A shell gives a command that a person types its own process group. One in a script gets none."""
    return sys.stdin.isatty() and sys.stderr.isatty() and os.getpgrp() == os.getpid()
