"""Chooses a page's syntax by its name."""

from collections.abc import Callable
from typing import Final, NamedTuple

from ramet.crdt.author.page.syntax import markdown, org
from ramet.crdt.format.page.ops import payload


class Syntax(NamedTuple):
    """The questions about a row that Markdown and Org answer differently."""

    number: int
    """What a Syntax step calls it."""
    depth: Callable[[bytes], int]
    """A row is under the nearest row above it that has less."""
    is_owner: Callable[[bytes], bool]
    starts_prose: Callable[[bytes], bool]
    continues_prose: Callable[[bytes, bytes], bool]
    is_attached: Callable[[bytes], bool] = markdown.is_attached


MARKDOWN: Final = Syntax(
    payload.MARKDOWN, markdown.depth, markdown.is_owner, markdown.starts_prose, markdown.continues_prose
)
ORG: Final = Syntax(payload.ORG, org.depth, org.is_owner, org.starts_prose, org.continues_prose)


def syntax_of(name: bytes) -> Syntax:
    return ORG if name.lower().endswith(b".org") else MARKDOWN
