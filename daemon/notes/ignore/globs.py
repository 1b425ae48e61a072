"""Matches a path against many glob patterns at once. It never backtracks, so no pattern can make it hang."""

import enum
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

_STEPS_KEPT = 4096


class Star(enum.Enum):
    IN_NAME = enum.auto()
    ACROSS_FOLDERS = enum.auto()


class OneOf(NamedTuple):
    """One character in any of the ranges, or in none of them."""

    ranges: tuple[tuple[str, str], ...]
    negated: bool = False

    def has(self, char: str) -> bool:
        return any(low <= char <= high for low, high in self.ranges) != self.negated


class Either(NamedTuple):
    choices: tuple[tuple["Token", ...], ...]


Token: TypeAlias = str | Star | OneOf | Either
"""A `str` is one character that stands for itself."""

ANY_CHARACTER = OneOf((("/", "/"),), negated=True)
ANY_FOLDERS = Either(((), (Star.ACROSS_FOLDERS, "/")))


class _Node:
    __slots__ = ("after", "ends", "free", "sets", "star")

    def __init__(self, star: Star | None = None) -> None:
        self.star = star
        self.after: dict[Token, _Node] = {}
        self.sets: tuple[OneOf, ...] = ()
        self.free: tuple[_Node, ...] = ()
        """Reached from here without taking a character."""
        self.ends: tuple[int, ...] = ()


class Globs:
    """An automaton in which patterns that begin alike share their nodes."""

    def __init__(self, patterns: Iterable[tuple[int, Iterable[Token]]]) -> None:
        """Each pattern comes with the number by which to report it."""
        root = _Node()
        for number, tokens in patterns:
            _extend(root, tokens).ends += (number,)
        self._start = _with_free([root])
        self._step = lru_cache(_STEPS_KEPT)(_step)

    def matching(self, path: str) -> list[int]:
        return [number for node in self._nodes_after(path) for number in node.ends]

    def may_match_beneath(self, folder: str) -> bool:
        return bool(self._nodes_after(folder + "/"))

    def match_alike_beneath(self, one: str, other: str) -> bool:
        return self._nodes_after(one + "/") == self._nodes_after(other + "/")

    def _nodes_after(self, text: str) -> frozenset[_Node]:
        nodes, step = self._start, self._step
        for char in text:
            nodes = step(nodes, char)
        return nodes


def _extend(node: _Node, tokens: Iterable[Token]) -> _Node:
    for token in tokens:
        if token not in node.after:
            new = node.after[token] = _Node(token if isinstance(token, Star) else None)
            if isinstance(token, Star):
                node.free += (new,)
            elif isinstance(token, OneOf):
                node.sets += (token,)
            elif isinstance(token, Either):
                for choice in token.choices:
                    _extend(node, choice).free += (new,)
        node = node.after[token]
    return node


def _step(nodes: frozenset[_Node], char: str) -> frozenset[_Node]:
    reached = []
    for node in nodes:
        if node.star is Star.ACROSS_FOLDERS or (node.star and char != "/"):
            reached.append(node)
        if char in node.after:
            reached.append(node.after[char])
        reached += (node.after[each] for each in node.sets if each.has(char))
    return _with_free(reached)


def _with_free(nodes: list[_Node]) -> frozenset[_Node]:
    found = set()
    while nodes:
        if (node := nodes.pop()) not in found:
            found.add(node)
            nodes += node.free
    return frozenset(found)
