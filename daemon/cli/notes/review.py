"""List what merges could not settle. An item stays until it is settled, edited away or dismissed.

Examples:
  ramet review
  ramet review work/ --diff
  ramet review --keep 1f2e3d4c5b6a 2
  ramet review --edit 1f2e3d4c5b6a "rent is 175"
  ramet review --recovered 0b7c1d52e9a4 replace
  ramet review --dismiss 1f2e3d4c5b6a
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ramet.daemon.cli.common.places import add_places, space_and_paths
from ramet.daemon.cli.common.verb import Output, Parser, UsageError
from ramet.daemon.cli.notes.diffs import add_diff_options, diff_lines
from ramet.daemon.client import Client
from ramet.daemon.client.wording import REVIEW_KINDS, settled_item
from ramet.daemon.control.text import count

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.notes import ReviewItem


def configure(parser: Parser) -> None:
    add_places(parser)
    add_diff_options(parser, "how each recovered file differs from its original")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--keep", metavar=("ID", "N"), nargs=2, help="settle an item with its Nth wording")
    which.add_argument(
        "--edit", metavar=("ID", "TEXT"), nargs=2, help="settle it with your own; empty for none"
    )
    which.add_argument("--put-back", metavar="ID", help="put back all the lines that a save dropped")
    which.add_argument(
        "--recovered",
        metavar=("ID", "ACTION"),
        nargs=2,
        help="`keep` a recovered file as an ordinary one, `replace` its original with it, or `discard` it",
    )
    which.add_argument("--dismiss", metavar="ID", nargs="+", help="take items off the list, on every device")
    which.add_argument("--dismiss-all", action="store_true", help="take all off the list, and print them")


def run(args: argparse.Namespace) -> Output:
    client = Client()
    space, paths = space_and_paths(client, args.places)
    if choice := _choice(args):
        settled = client.review.settle(space=space, **choice)
        return Output(settled, [settled_item(settled["item"]["path"], settled["path"])])
    if args.dismiss or args.dismiss_all:
        result = client.review.dismiss(space=space, paths=paths, ids=args.dismiss)
        summary = f"Dismissed {count(len(result['dismissed']), 'item')}. No file was changed."
        return Output(result, [*_lines(result["items"]), summary])
    items = client.review(space=space, paths=paths, diff=args.diff, words=args.words)
    return Output(items, [*_lines(items), *_advice({item["kind"] for item in items})])


def _choice(args: argparse.Namespace) -> dict[str, Any]:
    if args.keep:
        item, number = args.keep
        if not (number.isdecimal() and len(number) < 10):
            raise UsageError(f"{number!r} is not the number of a wording; `ramet review` shows the numbers")
        return {"id": item, "keep": int(number)}
    if args.edit:
        return {"id": args.edit[0], "text": args.edit[1]}
    if args.recovered:
        return {"id": args.recovered[0], "action": args.recovered[1]}
    return {} if args.put_back is None else {"id": args.put_back, "action": "put-back"}


def _lines(items: list[ReviewItem]) -> Iterator[str]:
    several = len({item["space"] for item in items}) > 1
    for item in items:
        where = f"{item['space']}: " * several + item["path"] + (f":{item['line']}" if item["line"] else "")
        yield f"{item['id']}  {where}: {REVIEW_KINDS[item['kind']]}"
        wordings = [f"| {line}" for line in item["shown"]] + [f"lost: {line}" for line in item["lost"]]
        for number, wording in enumerate(wordings, 1):
            yield from f"{number:3} {wording}".replace("\n", "\n    | ").split("\n")
        yield from diff_lines(item)


def _advice(kinds: set[str]) -> Iterator[str]:
    if kinds - {"recovered"}:
        yield "Pick a wording with `ramet review --keep ID N`, or edit the note."
    if "dropped" in kinds:
        yield "`ramet review --put-back ID` puts back all the lines that a save removed."
    if "revived" in kinds:
        yield "`ramet review --edit ID ''` deletes again the lines that a save brought back."
    if "recovered" in kinds:
        yield "Compare a recovered file with --diff, then `ramet review --recovered ID keep|replace|discard`."
    yield "`ramet review --dismiss ID` leaves one as it is." if kinds else "There is nothing to review."
