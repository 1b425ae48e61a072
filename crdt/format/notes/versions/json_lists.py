"""Merging the lists in JSON by item, for saves with the flag `BY_ITEM`."""

import json
from collections import Counter
from typing import Any, Final

from ramet.crdt.format.notes.text.time_stamps import later_stamp
from ramet.crdt.format.notes.versions.json_merge import Merged, Merger, Touched, mark_of

WHOLE_ITEM: Final = "\0="
"""Starts the key of an item that only its whole value identifies."""
ORDER: Final = "\0order"
"""The key that a save marks when it reorders a list."""
_NAMING_KEYS = ("id", "uuid", "ctime", "name", "key", "path")
_WHOLE_LISTS = ("modifiers", "args", "command")
"""A hotkey or a command line is one value."""
_HALF_MARK = 4
_canonical = json.JSONEncoder(sort_keys=True, default=bytes.decode).encode


def items_of(value: Any) -> dict[str, Any] | None:
    """A list of strings and objects, by key. Any other list, such as a pair of numbers, is one value."""
    if type(value) is not list or not all(type(item) in (str, dict) for item in value):
        return None
    items, counts = {}, Counter[str]()
    for item in value:
        key = _key_of(item)
        items[f"{key}\0{counts[key]}" if key in counts else key] = item
        counts[key] += 1
    return items if len(items) == len(value) else None


def _key_of(item: Any) -> str:
    if type(item) is str:
        return WHOLE_ITEM + item
    if type(item.get("id")) is str:
        return str(item["id"])
    name = next((name for name in _NAMING_KEYS if name in item), None)
    return WHOLE_ITEM + _canonical(item) if name is None else f"\0{name}{_canonical(item[name])}"


def replacement_mark(outer: bytes, key: str) -> bytes:
    """Says that a save took this item out of a list and put another in. Its first half names the list."""
    return mark_of(outer, ORDER)[-_HALF_MARK:] + mark_of(outer, key)[:_HALF_MARK]


class ItemMerger(Merger):
    def __init__(self, by_winner: Touched, by_loser: Touched) -> None:
        super().__init__(by_winner, by_loser)
        self._by_both = {mark[:_HALF_MARK] for mark in (by_winner or set()) & (by_loser or set())}

    def merge_member(self, key: str, winner: Any, loser: Any, mark: bytes) -> Merged:
        merged = super().merge_member(key, winner, loser, mark)
        if key in _WHOLE_LISTS and type(winner) is list and merged.value not in (winner, loser):
            return Merged(winner, True)
        if merged.clashed and type(winner) is type(loser) in (str, bytes):
            ours, theirs = (_canonical({key: value})[1:].encode() for value in (winner, loser))
            if later := later_stamp(ours, theirs):
                return Merged(winner if later == ours else loser, False)
        return merged

    def merge_lists(self, winner: list[Any], loser: list[Any], mark: bytes) -> Merged:
        ours, theirs = items_of(winner), items_of(loser)
        if ours is None or theirs is None:
            return Merged(winner, True)
        items, clashed = self.merge_members(ours, theirs, mark)
        both_replaced_one = replacement_mark(mark, "")[:_HALF_MARK] in self._by_both
        if both_replaced_one and items.keys() - ours.keys() and items.keys() - theirs.keys():
            return Merged(winner, True)  # Their two new items may be two wordings of it.
        order = mark_of(mark, ORDER)
        if order in (self.by_loser or ()) and order not in (self.by_winner or ()):
            ours, theirs = theirs, ours
        return Merged([items[key] for key in _interleaved(ours, theirs) if key in items], clashed)


def _interleaved(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    """The keys of `first`, with each other key after the one that it follows in `second`."""
    after: dict[str | None, list[str]] = {None: []}
    above = None
    for key in second:
        if key in first:
            above = key
        else:
            after.setdefault(above, []).append(key)
    return after[None] + [each for key in first for each in (key, *after.get(key, ()))]


def with_linked_cards(merged: Any, sides: list[Any]) -> Any:
    """In a canvas, bring back a card that one side deleted while another drew an edge to it."""
    cards, edges = _listed(merged, "nodes"), _listed(merged, "edges")
    ends = (edge.get(end) for edge in edges.values() for end in ("fromNode", "toNode"))
    if not (missing := {end for end in ends if type(end) is str and end not in cards}):
        return merged
    known = {key: card for side in sides[::-1] for key, card in _listed(side, "nodes").items()}
    found = [card for key, card in known.items() if key in missing]
    return merged | {"nodes": merged["nodes"] + found} if type(merged.get("nodes")) is list else merged


def _listed(canvas: Any, key: str) -> dict[str, dict[str, Any]]:
    items = canvas.get(key) if type(canvas) is dict else None
    found = (item for item in items if type(item) is dict) if type(items) is list else ()
    return {item["id"]: item for item in found if type(item.get("id")) is str}
