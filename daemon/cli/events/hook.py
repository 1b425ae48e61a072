"""Run a command of yours when changes arrive, a mass change is held, a merge needs review or a problem lasts.

No shell reads the command. It gets the event as JSON on standard input, and $RAMET_EVENT, $RAMET_SPACE and
$RAMET_FOLDER. Put `--` before it. Examples:
  ramet hook add mail --on hold,problem -- mail -s ramet me@example.org
  ramet hook add index --on arrived --space notes --null -- xargs -0 -r recollindex -i
  ramet hook add commit --on arrived -- sh -c 'cd "$RAMET_FOLDER" && git add -A && git commit -qm sync'
  ramet hook test mail
"""

from __future__ import annotations

import argparse
import os
import shutil
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ramet.daemon.cli.common.numbers import seconds
from ramet.daemon.cli.common.verb import Output, Parser
from ramet.daemon.client import Client
from ramet.daemon.client.wording import hook_command, hook_occasion

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.events import Hooks


def configure(parser: Parser) -> None:
    adding = parser.action("add", add)
    parser.action("list", list_hooks)
    for action in adding, parser.action("remove", remove), parser.action("test", test):
        action.add_argument("name", metavar="NAME")
    adding.add_argument("command", metavar="COMMAND", nargs="+")
    events = "arrived, hold, review or problem; several with commas"
    adding.add_argument("--on", metavar="EVENTS", action="append", required=True, help=events)
    adding.add_argument("--space", help="default: all spaces")
    adding.add_argument("--null", action="store_true", help="give it paths, each ended by a NUL, not JSON")
    adding.add_argument("--timeout", metavar="S", type=seconds, default=60, help="stop it then (default: 60)")


def add(args: argparse.Namespace) -> Output:
    """Add a hook on this device, or replace the one of that name."""
    program, *arguments = args.command
    # The daemon has another working directory, and perhaps another PATH.
    program = os.path.abspath(found) if (found := shutil.which(program)) else program
    result = Client().hook.add(
        name=args.name,
        events=[event.strip() for each in args.on for event in each.split(",")],
        command=[program, *arguments],
        null=args.null,
        timeout=args.timeout,
        space=args.space,
    )
    return Output(result, _describe(result))


def list_hooks(args: argparse.Namespace) -> Output:
    """Show this device's hooks, and why any failed."""
    result = Client().hook.list()
    return Output(result, _describe(result))


def remove(args: argparse.Namespace) -> Output:
    """Remove a hook, and end it if it is running."""
    return Output(Client().hook.remove(name=args.name), [f"Removed {args.name}."])


def test(args: argparse.Namespace) -> Output:
    """Run a hook once for each of its events, with no paths. Exits 1 if it fails."""
    return Output(Client().hook.test(name=args.name), [f"The hook {args.name} ran, and succeeded."])


def _describe(result: Hooks) -> Iterator[str]:
    for hook in result["hooks"]:
        yield f"{hook['name']}, {hook_occasion(hook)}: {hook_command(hook)}"
        yield from (f"  problem: {problem}" for problem in hook["problems"])
    if not result["hooks"]:
        yield "This device has no hooks; `ramet hook --help` has examples."
