"""Check frames, snapshots, blobs, folders and clocks, and compare the state with connected peers.

It writes nothing without --repair, and exits with 1 if a problem remains. Examples:
  ramet doctor
  ramet doctor notes --repair
"""

import argparse

from ramet.daemon.cli.frame import Output, Parser
from ramet.daemon.cli.terminal import count
from ramet.daemon.client import Client


def configure(parser: Parser) -> None:
    parser.add_argument("space", metavar="SPACE", nargs="?", help="all of them if left out")
    parser.add_argument("--repair", action="store_true", help="rebuild, and fetch what is damaged again")


def run(args: argparse.Namespace) -> Output:
    result = Client().call("doctor", space=args.space, repair=args.repair)
    lines = [
        f"{each['space']}: checked {count(each['frames'], 'frame')} and {count(each['blobs'], 'blob')}; "
        f"the same state as {count(each['peers'], 'connected peer')}"
        for each in result["checked"]
    ]
    lines += [f"repaired: {each}" for each in result["repaired"]]
    lines += [f"problem: {each}" for each in result["problems"]] or ["No problems found."]
    return Output(result, lines, code=1 if result["problems"] else 0)
