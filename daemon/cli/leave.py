"""Stop syncing a space on this device. A notes folder keeps its files, and other devices carry on.

What the space keeps in this device's state (history, photos, log records) is removed. Example:
  ramet leave notes
"""

import argparse

from ramet.daemon.cli.frame import Output, Parser
from ramet.daemon.client import Client


def configure(parser: Parser) -> None:
    parser.add_argument("space", metavar="SPACE")


def run(args: argparse.Namespace) -> Output:
    Client().leave(space=args.space)
    return Output({"space": args.space}, [f"This device no longer syncs {args.space}."])
