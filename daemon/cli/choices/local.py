"""On a receive-only device: list what was changed here, and revert or keep it. Until then it is left alone.

To send the changes instead, run `ramet device read-write` on another device. Examples:
  ramet local list notes
  ramet local revert notes ~/notes/plan.md
  ramet local keep notes ~/notes/scratch
"""

from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING, Any

from ramet.daemon.cli.choices.operands import space_and_rest
from ramet.daemon.cli.common.verb import Output, Parser, absolute
from ramet.daemon.client import Client
from ramet.daemon.control.text import count, table

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.choices import LocalChange


def configure(parser: Parser) -> None:
    parser.action("list", list_changes).add_space()
    for action in parser.action("revert", revert), parser.action("keep", keep):
        action.add_space()
        action.add_argument("paths", metavar="PATH", nargs="*", help="files or folders; by default, all")


def list_changes(args: argparse.Namespace) -> Output:
    """Show the files that were added, changed or deleted here."""
    result = Client().local.list(space=args.space)
    if not result["receive_only"]:
        return Output(
            result, [f"This device is not receive-only in {result['space']}, so it sends its changes."]
        )
    advice = "`ramet local revert` puts the space's versions back, and `ramet local keep` keeps yours."
    return Output(result, [*_rows(result["changes"]), advice] if result["changes"] else ["No local changes."])


def revert(args: argparse.Namespace) -> Output:
    """Put the space's versions back. Your own are moved to a folder in .ramet/reverted/."""
    client = Client()
    result = client.local.revert(**_chosen(client, args))
    lines = [*_rows(result["changes"]), f"Reverted {count(len(result['changes']), 'change')}."]
    if result["set_aside"]:
        lines.append(f"Your versions are in {result['set_aside']}.")
    return Output(result, lines)


def keep(args: argparse.Namespace) -> Output:
    """Keep the changes on this device, by ignoring those paths here. They then get no more updates."""
    client = Client()
    result = client.local.keep(**_chosen(client, args))
    lines = [*_rows(result["changes"]), f"Kept {count(len(result['changes']), 'change')}."]
    if result["rules"]:
        lines.append("This device now ignores those paths; `ramet ignore list` shows the rules.")
    return Output(result, lines)


def _chosen(client: Client, args: argparse.Namespace) -> dict[str, Any]:
    """A relative path is from the working directory if it then leads into the folder, or else within that."""
    space, paths = space_and_rest(client, args.space, args.paths)
    folders = {each["name"]: each["path"] for each in client.status()["spaces"] if "path" in each}
    for name, folder in folders.items():
        if (
            paths
            and space in (None, name)
            and f"{os.path.realpath(absolute(paths[0]))}/".startswith(f"{folder}/")
        ):
            return {"space": name, "paths": list(map(absolute, paths))}
    return {"space": space, "paths": paths or None}


def _rows(changes: list[LocalChange]) -> list[str]:
    return list(table((each["change"], each["path"]) for each in changes))
