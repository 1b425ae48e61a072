"""The operands of a verb that takes either a space or paths."""

import os

from ramet.daemon.cli.common.verb import Parser
from ramet.daemon.client import Client


def add_places(parser: Parser) -> None:
    parser.add_argument(
        "places", metavar="SPACE | PATH", nargs="*", help="a space, or files and folders of notes"
    )


def space_and_paths(client: Client, words: list[str]) -> tuple[str | None, list[str] | None]:
    """A single word is a space if one has that name, or if nothing suggests that it is a path."""
    if len(words) == 1 and "/" not in (word := words[0]):
        may_be_path = "." in word or os.path.lexists(os.path.expanduser(word))
        if not may_be_path or any(space["name"] == word for space in client.status()["spaces"]):
            return word, None
    return None, [os.path.abspath(os.path.expanduser(word)) for word in words] or None
