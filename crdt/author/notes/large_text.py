"""Merges text that is too large for every device to merge while it applies ops. The result is a new save."""

from collections.abc import Iterable
from typing import Any

from ramet.crdt.author.notes.forms import JSON_ENDINGS, MAX_LARGE_TEXT_SIZE, is_text, syntax_of
from ramet.crdt.author.notes.json_keys import touched_by
from ramet.crdt.author.notes.text_lines import traced
from ramet.crdt.clock import Dot
from ramet.crdt.format.notes.ops import ASIDE, BY_ITEM, Save
from ramet.crdt.format.notes.text.lines import ROW_BITS, all_new, split
from ramet.crdt.format.notes.text.merge import Side, merge
from ramet.crdt.format.notes.versions import json_lists, json_merge
from ramet.crdt.format.notes.versions.file_log import FileLog

MAX_LARGE_TEXT_LINES = 200_000
_STAMPS_EACH = (MAX_LARGE_TEXT_LINES >> ROW_BITS) + 1
"""A long text has more rows than one stamp can number, so its ids run on into the next stamps."""


def common_base(log: FileLog, ours: Iterable[Dot], theirs: Iterable[Dot]) -> Save | None:
    """The one version at which two sides parted. None if there are several, or a side may not merge."""
    if any(log.saves[dot].flags & (BY_ITEM | ASIDE) != BY_ITEM for dot in (*ours, *theirs)):
        return None

    def name(save: Save) -> tuple[bytes, tuple[Dot, ...]]:
        """Two devices may each have saved the same merge."""
        return save.hash, save.parents

    our_past, their_past = log.ancestry(ours).values(), log.ancestry(theirs).values()
    names = set(map(name, our_past)) & set(map(name, their_past))
    shared = [save for save in (*our_past, *their_past) if name(save) in names]
    replaced = {name(log.saves[dot]) for save in shared for dot in save.parents}
    last = {save.hash: save for save in shared if name(save) not in replaced}
    return last.popitem()[1] if len(last) == 1 else None


def merge_large(name: bytes, base: bytes, earlier: bytes, later: bytes) -> bytes | None:
    """By the rules for smaller text, but in as much time as it takes. None for an overlap."""
    if name.lower().endswith(JSON_ENDINGS):
        values = [json_merge.parse(data) for data in (base, earlier, later)]
        if None not in values:
            merged = _by_item(name, *values)
            return None if merged is None else json_merge.render(merged, later)
    return _by_line(name, base, earlier, later)


def _by_item(name: bytes, base: Any, earlier: Any, later: Any) -> Any:
    marks = [touched_by(base, side, True, name) for side in (later, earlier)]
    merged, clashed = json_lists.ItemMerger(*(json_merge.union([each]) for each in marks)).merge(
        later, earlier
    )
    return None if clashed else json_lists.with_linked_cards(merged, [later, earlier])


def _by_line(name: bytes, base: bytes, earlier: bytes, later: bytes) -> bytes | None:
    def seen(version: int) -> dict[int, Dot]:
        first = version * _STAMPS_EACH
        return dict.fromkeys(range(first, first + _STAMPS_EACH), bytes([version]))

    texts = []
    for data in (base, earlier, later):
        if not is_text(name, data, MAX_LARGE_TEXT_SIZE) or not (lines := split(data, MAX_LARGE_TEXT_LINES)):
            return None
        texts.append(lines)
    old = all_new(texts[0], 0)
    ours, theirs = (Side(traced(old, texts[n], n * _STAMPS_EACH), seen(0) | seen(n)) for n in (2, 1))
    merged = merge(ours, theirs, syntax_of(name, later), is_bounded=False)
    return merged and merged.lines.text()
