"""Stop syncing a space on this device. Its files are kept, and other devices carry on.

Example:
  ramet leave notes
"""

import argparse
from pathlib import Path

from ramet.daemon.cli.common.verb import Output, Parser
from ramet.daemon.client import Client
from ramet.daemon.control.text import quoted


def configure(parser: Parser) -> None:
    parser.add_space()
    parser.add_argument("--force", action="store_true", help="even if only a remote has some of its files")


def run(args: argparse.Namespace) -> Output:
    client = Client()
    left = client.leave(space=args.space, force=args.force)
    lines = [f"This device no longer syncs {left['space']}."]
    if left["kept"] and Path(left["kept"]).is_relative_to(client.home.state_dir):
        back = f"mv {quoted(left['kept'])} {quoted(client.home.state_dir / 'spaces')}"
        lines += [
            f"Its data stays, encrypted, in {left['kept']}.",
            "To read it, join or recover the space again. If this was the only copy, undo this with:",
            f"  {back} && ramet stop",
            "It is back when the daemon next starts.",
        ]
    elif left["kept"]:
        lines[0] += f" Its files stay in {left['kept']}."
    return Output(left, lines)
