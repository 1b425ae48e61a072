"""Stop syncing a space on this device. Its files are kept, and other devices carry on.

Example:
  ramet leave notes
"""

import argparse

from ramet.daemon.cli.frame import Output, Parser
from ramet.daemon.client import Client


def configure(parser: Parser) -> None:
    parser.add_argument("space", metavar="SPACE")


def run(args: argparse.Namespace) -> Output:
    left = Client().leave(space=args.space)
    kept = f" Its files stay in {left['kept']}." if left["kept"] else ""
    return Output(left, [f"This device no longer syncs {left['space']}.{kept}"])
