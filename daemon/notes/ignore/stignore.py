"""The syntax of Syncthing's `.stignore`. What it cannot read exactly, it refuses."""

import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ramet.crdt.format.notes.names import readable
from ramet.daemon.notes.ignore.globs import ANY_CHARACTER, ANY_FOLDERS, Either, Globs, OneOf, Star, Token
from ramet.daemon.notes.ignore.text import LOCAL_FILE, RulesError, lines_of

_DEEPEST = 32
"""Of includes within includes, and of braces within braces."""
_PREFIX = re.compile(r"!|\(\?[id]\)")
_ESCAPE = re.compile(r"#escape\s*=\s*(\S)")
_BRACKET = re.compile(r"\[(!?+)(?:(.)-(.)|(?!.-)((?:\\.|[^]\\])+))]")
_WINDOWS_SEPARATOR = re.compile(r"\\(?=[\w.])")


class Rule(NamedTuple):
    tokens: tuple[Token, ...]
    is_exception: bool
    any_case: bool


class SyncthingRules:
    def __init__(self, rules: tuple[Rule, ...]) -> None:
        self.rules = rules
        groups: dict[tuple[bool, bool], list[tuple[int, tuple[Token, ...]]]] = {}
        for number, rule in enumerate(rules):
            groups.setdefault((rule.is_exception, rule.any_case), []).append((number, rule.tokens))
        self._groups = [(*kind, group[0][0], Globs(group)) for kind, group in groups.items()]

    def ignores(self, path: bytes, wholly: bool = False) -> bool:
        """By the first rule that matches. `wholly`: and no exception can match anything beneath it."""
        spellings = _spellings(path)
        found = [n for _, any_case, _, globs in self._groups for n in globs.matching(spellings[any_case])]
        if not found or self.rules[first := min(found)].is_exception:
            return False
        return not wholly or not any(
            is_exception and earliest < first and globs.may_match_beneath(spellings[any_case])
            for is_exception, any_case, earliest, globs in self._groups
        )

    def are_alike_beneath(self, one: bytes, other: bytes) -> bool:
        return all(
            globs.match_alike_beneath(_spellings(one)[any_case], _spellings(other)[any_case])
            for _, any_case, _, globs in self._groups
        )


def _spellings(path: bytes) -> tuple[str, str]:
    exact = unicodedata.normalize("NFC", path.decode(errors="surrogateescape"))
    return exact, _lower(exact)


def parse(data: bytes, read: Callable[[bytes], bytes | None]) -> tuple[Rule, ...]:
    """`read` gives an included file by its path from the folder, or None if it is missing."""
    return tuple(_Parser(read).rules_in(LOCAL_FILE, data, 0))


class _Parser:
    def __init__(self, read: Callable[[bytes], bytes | None]) -> None:
        self._read = read
        self._files = {LOCAL_FILE}
        self._lines: set[str] = set()

    def rules_in(self, path: bytes, data: bytes, depth: int) -> Iterator[Rule]:
        escape, may_set_escape = "\\", True
        for number, raw in enumerate(lines_of(data), 1):
            try:
                line = "" if raw.lstrip().startswith(b"//") else raw.decode().strip()
                if line.startswith("#escape"):
                    if not (may_set_escape and (chosen := _ESCAPE.fullmatch(line))):
                        raise ValueError("#escape= takes one character, once, before any pattern")
                    escape, may_set_escape = chosen[1], False
                elif line and not line.startswith("//") and line not in self._lines:
                    self._lines.add(line)
                    line = line.replace(escape, "\\").replace("\\\\", "\\" + escape)
                    if line.startswith("#include"):
                        yield from self._include(path, line.partition(" ")[2].strip(), depth + 1)
                    else:
                        may_set_escape = False
                        yield from _rules_of(unicodedata.normalize("NFC", line))
            except ValueError as error:
                why = "it is not UTF-8" if isinstance(error, UnicodeError) else str(error)
                raise RulesError(f"{readable(path)}, line {number}", why) from None

    def _include(self, within: bytes, name: str, depth: int) -> Iterator[Rule]:
        if not name:
            raise ValueError("#include needs a space and then a file")
        path = posixpath.normpath(posixpath.join(posixpath.dirname(within), name.encode().lstrip(b"/")))
        if path in self._files or depth > _DEEPEST:
            raise ValueError(f"{name} is included more than once, or within too many others")
        self._files.add(path)
        if (data := self._read(path)) is None:
            raise ValueError(f"the included file {name} is missing")
        return self.rules_in(path, data, depth)


def _rules_of(line: str) -> Iterator[Rule]:
    prefixes = set()
    while (prefix := _PREFIX.match(line)) and prefix[0] not in prefixes:
        prefixes.add(prefix[0])
        line = line[prefix.end() :]
    if not line:
        raise ValueError("a pattern must follow the prefix")
    is_exception, any_case = "!" in prefixes, "(?i)" in prefixes
    line = _lower(line) if any_case else line
    readings = {line: None}
    if not is_exception:  # If it was written on Windows, `a\b` meant `a/b`.
        readings[_WINDOWS_SEPARATOR.sub("/", line)] = None
    for text in readings:
        endings = ("",) if text.endswith("/**") else ("**",) if text.endswith("/") else ("", "/**")
        for pattern in (text + ending for ending in endings):
            if pattern.startswith("/"):
                tokens = _tokens(pattern[1:])
            else:
                tokens = (ANY_FOLDERS, *_tokens(pattern.removeprefix("**/")))
            yield Rule(tokens, is_exception, any_case)


def _tokens(pattern: str) -> tuple[Token, ...]:
    groups: list[list[list[Token]]] = [[[]]]  # The choices of each open brace, after the pattern itself.
    at = 0
    while at < len(pattern):
        char, tokens, size = pattern[at], groups[-1][-1], 1
        if char == "\\":
            tokens += pattern[at + 1 : at + (size := 2)]
        elif char == "*":
            size += pattern.startswith("**", at)
            tokens.append(Star.ACROSS_FOLDERS if size == 2 else Star.IN_NAME)
        elif char == "[":
            if not (bracket := _BRACKET.match(pattern, at)):
                raise ValueError("brackets must hold one range, as in [a-z], or one list, as in [abc]")
            tokens.append(_one_of(*bracket.groups()))
            size = len(bracket[0])
        elif char == "{":
            if len(groups) > _DEEPEST:
                raise ValueError("braces lie within too many others")
            groups.append([[]])
        elif char == "," and len(groups) > 1:
            groups[-1].append([])
        elif char == "}" and len(groups) > 1:
            either = Either(tuple(map(tuple, groups.pop())))
            groups[-1][-1].append(either)
        else:
            tokens.append(ANY_CHARACTER if char == "?" else char)
        at += size
    if len(groups) > 1:
        raise ValueError("a { is not closed")
    return tuple(groups[0][0])


def _one_of(negation: str, low: str, high: str, listed: str | None) -> OneOf:
    if listed:
        return OneOf(tuple((char, char) for char in re.findall(r"\\?(.)", listed)), bool(negation))
    if low > high:
        raise ValueError(f"the range [{low}-{high}] runs backwards")
    return OneOf(((low, high),), bool(negation))


def _lower(text: str) -> str:
    """Letter by letter, as Syncthing does: `str.lower` spells a Greek sigma by its neighbours."""
    return text.lower() if text.isascii() else "".join(char.lower()[0] for char in text)
