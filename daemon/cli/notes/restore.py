"""Bring back an earlier state of a file or folder. It is an ordinary edit: it syncs, and can be undone.

With no time, what was deleted comes back, a file goes back one version, and a held mass change is undone.

Examples:
  ramet restore deleted.md
  ramet restore todo.md --at "2 hours ago"
  ramet restore todo.md --undo 1f2e3d4c
  ramet restore ~/notes/work --at "2026-03-01 14:00" --dry-run
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ramet.daemon.cli.common.verb import Output, Parser, absolute
from ramet.daemon.client import Client
from ramet.daemon.control.text import count, table
from ramet.daemon.notes.history.when import parse_time

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.notes import Restored


def configure(parser: Parser) -> None:
    parser.add_argument("path", metavar="PATH", type=absolute, help="a file or folder; it may be deleted")
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--at", metavar="TIME", help='as of "2026-03-01 14:00", "2 hours ago", "yesterday 18:30"'
    )
    which.add_argument("--version", metavar="ID", help="as of a version that `ramet history` lists")
    which.add_argument("--undo", metavar="ID", help="take back only this change, and keep the later ones")
    parser.add_argument("--dry-run", action="store_true", help="only list what would change")
    parser.add_argument(
        "--delete-newer",
        action="store_true",
        help="also delete what a folder has gained since, and replace a newer file of the same name",
    )


def run(args: argparse.Namespace) -> Output:
    at = None if args.at is None else parse_time(args.at, time.time())
    result = Client().restore(
        path=args.path,
        at=at,
        version=args.version,
        undo=args.undo,
        dry_run=args.dry_run,
        delete_newer=args.delete_newer,
    )
    return Output(result, _lines(result), code=int(bool(result["unavailable"])))


def _lines(result: Restored) -> Iterator[str]:
    changes = result["changes"]
    yield from table(
        (change["action"], change["path"] + (f"  (from {change['from']})" if change["from"] else ""))
        for change in changes
    )
    if result["dry_run"] and changes:
        yield f"This would make {count(len(changes), 'change')}. Leave out --dry-run to go ahead."
    else:
        yield f"Made {count(len(changes), 'change')}." if changes else "There is nothing to change."
    if kept := result["kept"]:
        yield f"Left in place: {count(len(kept), 'newer file')}, such as {kept[0]}. See --delete-newer."
    for path in result["unavailable"]:
        yield f"Not restored: {path}. That version is not kept here or on a connected device."
