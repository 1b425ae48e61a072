"""Leave files out on this device: they are neither fetched nor sent. No file is deleted, here or elsewhere.

A RULE has the syntax of .gitignore; quote one with a `*`. For all devices, use .rametignore. Examples:
  ramet ignore add notes video/
  ramet ignore add notes '*.mov' '*.mp4'
  ramet ignore remove notes video/     # the files arrive
"""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from ramet.daemon.cli.choices.operands import space_and_rest
from ramet.daemon.cli.common.verb import Output, Parser
from ramet.daemon.client import Client
from ramet.daemon.control.text import count, size

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.choices import DeviceRules


def configure(parser: Parser) -> None:
    parser.action("list", list_rules).add_space()
    for action in parser.action("add", add), parser.action("remove", remove):
        action.add_space()
        action.add_argument("rules", metavar="RULE", nargs="+")


def list_rules(args: argparse.Namespace) -> Output:
    """Show this device's rules, and how much they leave out."""
    return _report(Client().ignore.list(space=args.space))


def add(args: argparse.Namespace) -> Output:
    """Stop fetching and sending what the rules cover. Copies that are here stay as they are."""
    client = Client()
    space, rules = space_and_rest(client, args.space, args.rules)
    advice = "Copies that are here stay. Deleting them frees their room, and deletes them nowhere else."
    return _report(client.ignore.add(space=space, rules=rules), advice)


def remove(args: argparse.Namespace) -> Output:
    """Sync again what the rules covered. Missing files arrive, and those that differ are merged."""
    client = Client()
    space, rules = space_and_rest(client, args.space, args.rules)
    return _report(client.ignore.remove(space=space, rules=rules))


def _report(result: DeviceRules, *after: str) -> Output:
    if not result["rules"]:
        return Output(result, [f"This device has no rules of its own for {result['space']}."])
    amount = f"{count(result['files'], 'file')} ({size(result['bytes'])})"
    heading = f"This device leaves out {amount} of {result['space']}, by these rules:"
    return Output(result, [heading, *(f"  {rule}" for rule in result["rules"]), *after])
