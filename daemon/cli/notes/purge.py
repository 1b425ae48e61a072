"""Remove a file or folder, with all its versions, from every device and remote. It cannot be undone.

It lists what will go, and asks. To keep this device's copy, add the path to .rametignore first.
The exit status is 1 while any device has not finished. With no PATH, it only lists those devices.

Examples:
  ramet purge ~/notes/passwords.md
  ramet purge ~/notes/private --dry-run
  ramet purge
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ramet.crdt.errors import RametError
from ramet.daemon.cli.common.numbers import seconds
from ramet.daemon.cli.common.questions import answers_yes
from ramet.daemon.cli.common.verb import Output, Parser, absolute
from ramet.daemon.client import Client
from ramet.daemon.control.text import count, table, tell

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.notes import PendingPurge, Purged, PurgedFile


def configure(parser: Parser) -> None:
    parser.add_argument("path", metavar="PATH", nargs="?", type=absolute, help="it may be deleted already")
    parser.add_argument("--dry-run", action="store_true", help="only list what would go")
    parser.add_argument("--yes", action="store_true", help="do not ask")
    parser.add_argument(
        "--timeout", metavar="S", type=seconds, default=30.0, help="how long to wait for devices at work (30)"
    )


def run(args: argparse.Namespace) -> Output:
    client = Client()
    result: Mapping[str, Any] = {"space": None, "path": None, "purged": False, "files": [], "copies": []}
    if args.path is not None:
        listed = client.purge(path=args.path)
        if args.dry_run:
            return Output(listed, _listing(listed))
        for line in _listing(listed):
            tell(line)
        if not args.yes and not _is_confirmed():
            raise RametError("nothing was purged; answer yes, or give --yes")
        result = client.purge(path=args.path, token=listed["token"])
    pending = client.purge.pending(space=result["space"], timeout=args.timeout)
    return Output({**result, "pending": pending}, _outcome(result, pending), int(bool(pending)))


def _listing(result: Purged) -> Iterator[str]:
    def fate(file: PurgedFile) -> str:
        if file["deleted"]:
            return "deleted already"
        return "stays in this folder only, as it is ignored" if file["kept"] else "leaves this folder too"

    yield f"These go from every device and remote of {result['space']}, for good:"
    rows = ((file["path"], count(file["versions"], "version"), fate(file)) for file in result["files"])
    yield from (f"  {line}" for line in table(rows))
    if not all(file["deleted"] or file["kept"] for file in result["files"]):
        yield "To keep this device's copy, add the path to .rametignore first."
    if result["copies"]:
        yield "These have or had the same bytes, and stay in the history unless you purge them too:"
        yield from (f"  {line}" for line in table((path,) for path in result["copies"]))


def _is_confirmed() -> bool:
    print("Purge them? [y/N] ", end="", file=sys.stderr, flush=True)
    return answers_yes()


def _outcome(result: Mapping[str, Any], pending: list[PendingPurge]) -> Iterator[str]:
    if not pending:
        purged = f"Purged {count(len(result['files']), 'file')} from every device and remote."
        yield purged if result["purged"] else "No purge is outstanding."
        return
    yield "The purge is recorded, but these have not complied yet:"
    yield from (
        f"  {line}" for line in table((each["space"], each["device"], each["cause"]) for each in pending)
    )
    yield "`ramet purge` and `ramet status` list them until they have."
