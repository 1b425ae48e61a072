"""Return once all that is on disk now is durably recorded, and durably held by the peers.

The peers are all that are connected, and at least one. While none is, the remotes stand in.
Examples:
  ramet wait && systemctl suspend
  ramet wait notes --peer desktop --timeout 30
  ramet wait --local
  ramet wait ~/notes/todo.md
"""

import argparse

from ramet.daemon.cli.common.numbers import seconds
from ramet.daemon.cli.common.places import add_places, space_and_paths
from ramet.daemon.cli.common.verb import Output, Parser, UsageError
from ramet.daemon.client import Client
from ramet.daemon.control.text import tell


def configure(parser: Parser) -> None:
    add_places(parser)
    parser.add_argument("--local", action="store_true", help="wait only until it is recorded here")
    parser.add_argument("--peer", metavar="DEVICE", help="wait for this device, even if it is away")
    parser.add_argument("--timeout", metavar="S", type=seconds, help="fail after this many seconds")


def run(args: argparse.Namespace) -> Output:
    if args.local and args.peer:
        raise UsageError("--local waits for no peer; leave out --local or --peer")
    client = Client()
    name, paths = space_and_paths(client, args.places)
    result = client.wait(space=name, paths=paths, local=args.local, peer=args.peer, timeout=args.timeout)
    # Success does not cover what is left out on purpose, such as a held mass change or a link. Name it.
    for space in client.status()["spaces"]:
        for problem in space["problems"] if space["name"] in result["spaces"] else ():
            tell(f"{space['name']}: {problem}")
    return Output(result)
