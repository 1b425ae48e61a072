"""What the actions share: an optional SPACE in front of their operands."""

import argparse
import math
import re
from collections.abc import Callable

from ramet.daemon.cli.common.verb import Output, Parser, UsageError
from ramet.daemon.client import Client


class Call:
    """One run of an action: its options, its `space`, the other operands as `words`, and the client."""

    def __init__(self, args: argparse.Namespace, usage: str, command: str) -> None:
        self.args = args
        self.words: list[str] = list(args.words)
        self._client = Client()
        self.photos = self._client.photos
        operands = usage.split()
        least = sum(not operand.startswith("[") for operand in operands)
        most = math.inf if "..." in usage else len(operands)
        self.space = self.words.pop(0) if len(self.words) > most or self._starts_with_space() else None
        if not least <= len(self.words) <= most:
            raise UsageError(f"the command is `{command} [SPACE] {usage}`; see `{command} --help`")

    def _starts_with_space(self) -> bool:
        spaces = self._client.status()["spaces"] if self.words else []
        return any(space["name"] == self.words[0] and space["kind"] == "photos" for space in spaces)

    def word(self, index: int) -> str | None:
        return self.words[index] if index < len(self.words) else None


def action(parent: Parser, name: str, usage: str, run: Callable[[Call], Output]) -> Parser:
    """`usage` names the operands, as in "ALBUM [ID...]"."""
    help = (run.__doc__ or "").replace("\n    ", "\n").strip()
    parser = parent.action(name, lambda args: run(Call(args, usage, parser.prog)), help)
    parser.usage = f"%(prog)s [SPACE] {usage}".rstrip() + " [options]"
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    # So that -2h and -33.9,151.2 are operands. Python 3.13 has this rule itself.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    return parser
