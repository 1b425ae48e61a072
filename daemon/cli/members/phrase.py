"""Make a recovery phrase and show it once. No device stores it.

With the phrase and a remote, `ramet recover` rebuilds the space after every device is gone. A phrase is
a member on paper: `ramet device list` shows it, and `ramet device remove` ends it. Examples:
  ramet phrase notes
  ramet phrase --all                # one phrase for all spaces, also those that you make later
  ramet phrase --all --existing     # the same with a phrase that you have, read from standard input
"""

import argparse
import getpass
import sys
from collections.abc import Iterator

from ramet.daemon.cli.common.verb import Output, Parser, UsageError
from ramet.daemon.client import Client

_LONGEST = 4096


def configure(parser: Parser) -> None:
    parser.add_space()
    parser.add_argument("--all", action="store_true", help="one phrase for all of this device's spaces")
    parser.add_argument("--existing", action="store_true", help="with --all: use the phrase of one of them")


def run(args: argparse.Namespace) -> Output:
    if args.all and args.space:
        raise UsageError("--all is for every space; leave out --all or the space")
    if args.all:
        return _for_all(read_phrase() if args.existing else None)
    if args.existing:
        raise UsageError("--existing extends a phrase to every space; add --all")
    result = Client().phrase(space=args.space)
    return Output(result, show_new_phrase(result["space"], result["phrase"]))


def _for_all(existing: str | None) -> Output:
    result = Client().phrase_for_all(existing=existing)
    spaces = ", ".join(result["spaces"])
    lines = (
        list(show_phrase(spaces, result["phrase"])) if result["phrase"] else [f"That phrase opens {spaces}."]
    )
    lines += [
        "It opens a remote once that has been synced: run `ramet remote sync` for each space.",
        "It will also open each space that you make, or give a remote, on this device.",
        "Earlier phrases still work, until you `ramet device remove` them.",
        *(f"problem: it does not open {space}: {cause}" for space, cause in result["skipped"].items()),
    ]
    return Output(result, lines, int(bool(result["skipped"])))


def show_new_phrase(space: str, phrase: str) -> Iterator[str]:
    yield from show_phrase(space, phrase)
    yield "It opens a remote once that has been synced: run `ramet remote sync`."


def show_phrase(space: str, phrase: str) -> Iterator[str]:
    yield f"The recovery phrase of {space}:"
    yield ""
    yield f"  {phrase}"
    yield ""
    yield "Write it down now: it is not stored, and is shown only this once."
    yield "Whoever has it and can reach a remote can read the whole space."


def read_phrase() -> str:
    """From standard input, never from the command line, where other users could see it."""
    if sys.stdin.isatty():
        return getpass.getpass("Recovery phrase (not shown): ")
    return sys.stdin.buffer.read(_LONGEST).decode(errors="replace")
