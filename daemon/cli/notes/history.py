"""List the versions of a file, or the changes in a folder, newest first. Follows renames.

Examples:
  ramet history todo.md
  ramet history todo.md --diff --limit 3
  ramet history todo.md --version 1f2e3d4c
  ramet history ~/notes --limit 200
  ramet history ~/notes --deleted
  ramet history ~/notes --name budget --search "rent is" --words
"""

from __future__ import annotations

import argparse
import functools
import gc
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ramet.crdt.errors import RametError
from ramet.daemon.cli.common.verb import Output, Parser, UsageError, absolute
from ramet.daemon.cli.notes.diffs import add_diff_options, diff_lines, text_lines
from ramet.daemon.client import Client
from ramet.daemon.control.text import size, table
from ramet.daemon.notes.history.when import format_time

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.notes import History, Version


def configure(parser: Parser) -> None:
    parser.add_argument("path", metavar="PATH", type=absolute, help="a file or folder; it may be deleted")
    add_diff_options(parser, "what each version changed")
    parser.add_argument("--deleted", action="store_true", help="list what is deleted and can be restored")
    parser.add_argument("--name", metavar="PART", help="only files whose path has or had this in it")
    parser.add_argument("--search", metavar="TEXT", help="only changes that added or removed this text")
    parser.add_argument("--version", metavar="ID", help="show only this version, with what it changed")
    parser.add_argument("--text", action="store_true", help="with --version, print its text instead")
    parser.add_argument(
        "--limit", metavar="N", type=int, help="how many to list; 0 for all (50; with --deleted, all)"
    )


def run(args: argparse.Namespace) -> Output:
    if args.text and not args.version:
        raise UsageError("--text needs --version ID; `ramet history PATH` shows the ids")
    limit = (0 if args.deleted else 50) if args.limit is None else args.limit
    gc.disable()  # A long list is many objects and no cycles.
    newest: list[Version] = []
    found = Client().history(
        path=args.path,
        limit=limit or None,
        diff=args.diff,
        words=args.words,
        name=args.name,
        search=args.search,
        deleted=args.deleted,
        version=args.version,
        stream=True,
        on_event=newest.extend,
    )
    found["versions"][:0] = newest
    if not args.text:
        return Output(found, () if args.json else [*_lines(found), *_remarks(found, args)])
    text = found["versions"][0]["text"]
    if text is None:
        raise RametError(
            "that version has no text to show; `ramet restore PATH --version ID` brings a file back"
        )
    return Output(found, text_lines(text))


def _lines(found: History) -> Iterator[str]:
    versions, size_of = found["versions"], functools.cache(size)
    rows = (
        (
            version["id"],
            format_time(version["time"]),
            version["device"],
            version["action"],
            "" if version["size"] is None else size_of(version["size"]),
            version["path"]
            + (f"  (now {version['now']})" if "now" in version and found["folder"] else "")
            + ("" if version["kept"] else "  (no longer kept)"),
        )
        for version in versions
    )
    for version, row in zip(versions, table(rows), strict=True):
        yield row
        if "diff" in version:
            yield from diff_lines(version)


def _remarks(found: History, args: argparse.Namespace) -> Iterator[str]:
    if found["more"]:
        yield "There is more; raise --limit, or give 0 for all."
    if found["versions"]:
        if args.deleted:
            yield "`ramet restore PATH --version ID` brings one back."
    elif args.name or args.search:
        yield "Nothing in the history matches."
    else:
        yield (
            "Nothing that was deleted can be restored." if args.deleted else "Nothing has been recorded yet."
        )
