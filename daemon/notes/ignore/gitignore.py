"""The syntax of `.rametignore`, which is that of `.gitignore`. Like git, it matches byte by byte."""

import re
from itertools import takewhile
from typing import NamedTuple

from ramet.daemon.notes.ignore.globs import ANY_CHARACTER, ANY_FOLDERS, Globs, OneOf, Star, Token
from ramet.daemon.notes.ignore.text import lines_of

# Each pair of characters is a range.
_CLASSES = {
    "alnum": "09AZaz",
    "alpha": "AZaz",
    "blank": "  \t\t",
    "cntrl": "\0\x1f\x7f\x7f",
    "digit": "09",
    "graph": "!~",
    "lower": "az",
    "print": " ~",
    "punct": "!/:@[`{~",
    "space": "  \t\n\r\r",
    "upper": "AZ",
    "xdigit": "09AFaf",
}
_LONGEST_CLASS = 256
_CLASS = re.compile(r"\[:([^]]*):]")
_STARS = re.compile(r"\*+")
_WILDCARD = re.compile(r"[*?[\\]")


class Rule(NamedTuple):
    tokens: list[Token]
    is_exception: bool
    only_folders: bool

    def may_overlap(self, other: "Rule") -> bool:
        """False only if no path can match both, to judge by how their last names begin and end."""
        ours, theirs = self._last_name(), other._last_name()
        return _may_begin_alike(ours, theirs) and _may_begin_alike(ours[::-1], theirs[::-1])

    def _last_name(self) -> list[Token]:
        return list(takewhile(lambda token: token not in ("/", ANY_FOLDERS), reversed(self.tokens)))[::-1]


class GitRules:
    def __init__(self, text: bytes) -> None:
        rules = list(filter(None, map(parse_rule, lines_of(text))))
        self._globs = Globs(enumerate(rule.tokens for rule in rules))
        self._rules = [rule._replace(tokens=[]) for rule in rules]

    def ignores(self, path: bytes, is_folder: bool) -> bool | None:
        """By the last rule that matches the path itself. None if none does."""
        for number in sorted(self._globs.matching(path.decode("latin-1")), reverse=True):
            if is_folder or not self._rules[number].only_folders:
                return not self._rules[number].is_exception
        return None

    def are_alike_beneath(self, one: bytes, other: bytes) -> bool:
        return self._globs.match_alike_beneath(one.decode("latin-1"), other.decode("latin-1"))


def parse_rule(line: bytes) -> Rule | None:
    """None for a comment, and for a line that git lets match nothing."""
    text = line.decode("latin-1")
    bare = text.rstrip(" ")
    if (len(bare) - len(bare.rstrip("\\"))) % 2:
        bare = text[: len(bare) + 1]  # That space is escaped.
    pattern = bare.removeprefix("!").removesuffix("/")
    if not pattern or bare.startswith("#"):
        return None
    is_anchored = "/" in pattern
    try:
        tokens = _tokens(pattern.removeprefix("/"), is_anchored)
    except LookupError:  # An open bracket, a last backslash, or an unknown class.
        return None
    return Rule(tokens if is_anchored else [ANY_FOLDERS, *tokens], bare.startswith("!"), bare.endswith("/"))


def _tokens(pattern: str, is_anchored: bool) -> list[Token]:
    tokens: list[Token] = []
    first_wildcard = _WILDCARD.search(pattern)
    at = 0
    while at < len(pattern):
        token: Token
        if stars := _STARS.match(pattern, at):
            # Git compares the plain beginning apart, so what follows that counts as the start of a name.
            starts_name = pattern[at - 1] == "/" or (first_wildcard and at == first_wildcard.start())
            token, at = Star.IN_NAME, stars.end()
            if is_anchored and starts_name and len(stars[0]) > 1:
                if pattern.startswith("/", at):
                    token, at = ANY_FOLDERS, at + 1
                elif at == len(pattern) or pattern.startswith("\\/", at):
                    token = Star.ACROSS_FOLDERS
        elif pattern[at] == "[":
            token, at = _bracket(pattern, at + 1)
        elif pattern[at] == "?":
            token, at = ANY_CHARACTER, at + 1
        else:
            token, at = _character(pattern, at)
        tokens.append(token)
    return tokens


def _character(pattern: str, at: int) -> tuple[str, int]:
    at += pattern[at] == "\\"
    return pattern[at], at + 1


def _bracket(pattern: str, at: int) -> tuple[OneOf, int]:
    negated = pattern[at] in "!^"
    first = at = at + negated
    ranges: list[tuple[str, str]] = []
    low = None
    while at == first or pattern[at] != "]":
        if named := _CLASS.match(pattern, at, at + _LONGEST_CLASS):
            ends = _CLASSES[named[1]]
            ranges += zip(ends[::2], ends[1::2], strict=True)
            low, at = None, named.end()
        elif low and pattern[at] == "-" and pattern[at + 1] != "]":
            high, at = _character(pattern, at + 1)
            ranges.append((low, high))
            low = None
        else:
            low, at = _character(pattern, at)
            ranges.append((low, low))
    if negated:
        return OneOf((*ranges, ("/", "/")), negated=True), at + 1
    around_slash = [each for low, high in ranges for each in ((low, min(high, ".")), (max(low, "0"), high))]
    return OneOf(tuple(around_slash)), at + 1


def _may_begin_alike(ours: list[Token], theirs: list[Token]) -> bool:
    for one, other in zip(ours, theirs, strict=False):
        if not (isinstance(one, str) and isinstance(other, str)):
            break
        if one != other:
            return False
    return True
