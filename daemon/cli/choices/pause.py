"""Stop sending and receiving, in one space or in all, until `ramet resume`. It outlasts a restart.

Your edits are still recorded here, and merge when you resume. Examples:
  ramet pause
  ramet pause notes
"""

import argparse

from ramet.daemon.cli.common.verb import Output, Parser
from ramet.daemon.client import Client


def configure(parser: Parser) -> None:
    parser.add_argument("space", metavar="SPACE", nargs="?", help="by default, all")


def run(args: argparse.Namespace) -> Output:
    result = Client().pause(space=args.space)
    names = ", ".join(result["spaces"])
    return Output(result, [f"Paused {names}. Your edits are recorded here, and sent after `ramet resume`."])
