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
import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from ramet.crdt.errors import RametError
from ramet.daemon.cli.common.verb import Output, Parser, UsageError, absolute
from ramet.daemon.cli.notes.diffs import add_diff_options, diff_lines, text_lines
from ramet.daemon.client import Client
from ramet.daemon.control.text import lined_up, size
from ramet.daemon.notes.history.when import format_times

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.notes import History, Version, VersionColumns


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
    rows, is_bare = _Rows(), not (args.json or args.diff or args.words or args.version is not None)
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
        columns=is_bare,
        on_event=lambda event: newest.extend(event) if isinstance(event, list) else rows.add(event),
    )
    found["versions"][:0] = newest
    if args.json and not args.text:
        return Output(found)
    if not args.text:
        lines = list(rows.lines(found["folder"]) if is_bare else _with_diffs(found))
        lines += _remarks(found, args, bool(lines))
        return Output(found, lines)
    text = found["versions"][0]["text"]
    if text is None:
        raise RametError(
            "that version has no text to show; `ramet restore PATH --version ID` brings a file back"
        )
    return Output(found, text_lines(text))


class _Rows:
    """Formats versions as they arrive, while the daemon prepares the next. The widths wait for the last."""

    def __init__(self) -> None:
        self._columns: list[list[str]] = [[] for _ in range(6)]
        self._remarked: list[tuple[int, str | None, bool]] = []
        self._size = functools.cache(lambda amount: "" if amount is None else size(amount))

    def add(self, some: VersionColumns) -> None:
        ids, times, devices, actions, sizes, paths = self._columns
        if any(some["now"]) or not all(some["kept"]):
            rows = zip(itertools.count(len(ids)), some["now"], some["kept"])
            self._remarked += (row for row in rows if row[1] or not row[2])
        ids += some["id"]
        times += format_times(some["time"])
        devices += some["device"]
        actions += some["action"]
        sizes += map(self._size, some["size"])
        paths += some["path"]

    def lines(self, is_folder: bool) -> Iterator[str]:
        paths = self._columns[-1]
        for row, now, kept in self._remarked:
            paths[row] += f"  (now {now})" * bool(now and is_folder) + "  (no longer kept)" * (not kept)
        return lined_up(self._columns)


def _with_diffs(found: History) -> Iterator[str]:
    versions, rows = found["versions"], _Rows()
    keys = "id", "time", "device", "action", "path", "now", "size", "kept"
    rows.add(cast("VersionColumns", {key: [version.get(key) for version in versions] for key in keys}))
    for version, row in zip(versions, rows.lines(found["folder"]), strict=True):
        yield row
        if "diff" in version:
            yield from diff_lines(version)


def _remarks(found: History, args: argparse.Namespace, has_any: bool) -> Iterator[str]:
    if found["more"]:
        yield "There is more; raise --limit, or give 0 for all."
    if has_any:
        if args.deleted:
            yield "`ramet restore PATH --version ID` brings one back."
    elif args.name or args.search:
        yield "Nothing in the history matches."
    else:
        yield (
            "Nothing that was deleted can be restored." if args.deleted else "Nothing has been recorded yet."
        )
