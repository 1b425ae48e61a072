"""Move the folder of a notes space, also to another disk. It stays the same space, and nothing is sent again.

If you have moved the folder already, give its new path. Examples:
  ramet move notes ~/Documents/notes
  mv ~/notes /mnt/data/notes && ramet move notes /mnt/data/notes
"""

import argparse

from ramet.daemon.cli.common.progress import ProgressBar
from ramet.daemon.cli.common.verb import Output, Parser, absolute
from ramet.daemon.client import Client
from ramet.daemon.client.wording import moved_folder


def configure(parser: Parser) -> None:
    parser.add_space()
    parser.add_argument("dir", metavar="DIR", type=absolute, help="new, empty, or where the folder is now")
    parser.add_argument(
        "--merge",
        action="store_true",
        help="use DIR though it lacks .ramet/; merge its files, and delete none",
    )


def run(args: argparse.Namespace) -> Output:
    with ProgressBar() as bar:
        bar.show({"what": "moving"})
        result = Client().move(space=args.space, path=args.dir, merge=args.merge)
    lines = [moved_folder(result), *(f"problem: {problem}" for problem in result["problems"])]
    return Output(result, lines, int(bool(result["left_behind"])))
