"""Send a held mass change to the other devices, or go on with a folder that has lost its marker.

To undo a held change instead, run `ramet restore` on the folder. Examples:
  ramet confirm notes --dry-run --diff
  ramet confirm notes
"""

import argparse

from ramet.daemon.cli.common.verb import Output, Parser, UsageError
from ramet.daemon.cli.notes.diffs import add_diff_options, diff_lines
from ramet.daemon.client import Client
from ramet.daemon.control.text import count


def configure(parser: Parser) -> None:
    parser.add_space()
    parser.add_argument(
        "--lost", action="store_true", help="instead, delete the files whose content no connected device has"
    )
    parser.add_argument("--dry-run", action="store_true", help="only list what is held")
    add_diff_options(parser, "what each held change does, with --dry-run")


def _list_held(args: argparse.Namespace) -> Output:
    held = Client().held(space=args.space, diff=args.diff, words=args.words)
    lines = [
        line
        for each in held["changes"]
        for line in (f"{each['change']:11}  {each['path']}", *diff_lines(each))
    ]
    summary = f"This would send {count(len(held['changes']), 'change')}. Leave out --dry-run to go ahead."
    return Output(held, [*lines, summary if lines else f"Nothing is held in {held['space']}."])


def run(args: argparse.Namespace) -> Output:
    if args.dry_run and args.lost:
        raise UsageError("--dry-run lists a held change; `ramet status` lists the files that --lost deletes")
    if args.dry_run:
        return _list_held(args)
    if args.diff or args.words:
        raise UsageError("--diff and --words need --dry-run")
    result = Client().confirm(space=args.space, lost=args.lost)
    if args.lost:
        return Output(
            result,
            [f"Gave up on {count(result['dropped'], 'file')}; `ramet history` lists earlier versions."],
        )
    if result["released"]:
        return Output(result, [f"Recorded {count(result['released'], 'held change')} in {result['space']}."])
    if result["adopted"]:
        return Output(result, [f"{result['space']} syncs again. Files that it lacked are written back."])
    return Output(result, [f"Nothing is held in {result['space']}."])
