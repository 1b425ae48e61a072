"""Sync a folder of notes, and print the command for the other device. Starts the daemon if none runs.

For a folder that is shared already, it prints a new code. Examples:
  ramet share ~/notes
  ramet share ~/Documents/vault --name work
"""

import argparse

from ramet.daemon.cli.common.connect import running_client
from ramet.daemon.cli.common.verb import Output, Parser, absolute
from ramet.daemon.cli.spaces.invite import invitation
from ramet.daemon.client.sharing import name_after, shared_as


def configure(parser: Parser) -> None:
    parser.add_argument("dir", metavar="DIR", type=absolute)
    parser.add_argument("--name", metavar="SPACE", help="the space's name (default: the folder's)")


def run(args: argparse.Namespace) -> Output:
    client = running_client()
    if name := shared_as(client.status(), args.dir, args.name):
        return invitation(client, name, f"{args.dir} is already shared as {name}.")
    name = args.name or name_after(args.dir)
    name = client.create(kind="notes", name=name, options={"path": args.dir})["space"]
    return invitation(client, name, f"Sharing {args.dir} as {name}.")
