"""What a line shows when it has several live versions."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias, cast

from ramet.crdt.format.page.lines import FOLDED_MARK, Lines
from ramet.crdt.format.page.ops.payload import ORG
from ramet.crdt.format.page.render.splice import (
    UNCHANGED,
    Side,
    Spans,
    compose,
    kept_by_relabelling,
    spans_of,
    splice,
)
from ramet.crdt.format.page.syntax.layout import without_layout
from ramet.crdt.format.page.syntax.shape import digest_of, is_wordless, shape_of, split_status
from ramet.crdt.format.page.syntax.stamps import is_later_stamp, without_upkeep
from ramet.crdt.format.page.syntax.values import BODY, Dialect, Field, as_lists, bare, field_of, inline_list
from ramet.crdt.format.page.syntax.words import whole_words

_PROSE_WORDS = 5
_NOT_BEGUN = (b"", b"[ ]", b"TODO", b"LATER")

_Origins: TypeAlias = dict[int, Spans | None]
"""Versions that a text comes from, and what it kept of each."""


class Reading(NamedTuple):
    """One row that a line shows: a live version, or several that merged."""

    body: bytes
    origins: _Origins
    lost: tuple[bytes, ...] = ()
    """Texts whose task status the merge dropped. Review lists them."""


def line_readings(lines: Lines, line: int, dialect: Dialect, bodies: Mapping[int, bytes]) -> list[Reading]:
    """The `readings` of a line's heads, cached if there are several."""
    heads = lines.heads(line)
    if len(heads) == 1 or any(head in bodies for head in heads):
        return readings(lines, heads, dialect, bodies)
    # An op that is redone has a new Change, so an undo cannot leave a stale entry that still fits.
    key = heads, [lines.writers[head] for head in heads], dialect
    if line not in lines.merges or lines.merges[line][0] != key:
        lines.merges[line] = key, readings(lines, heads, dialect)
    return cast("list[Reading]", lines.merges[line][1])


def readings(
    lines: Lines, heads: Iterable[int], dialect: Dialect, bodies: Mapping[int, bytes] | None = None
) -> list[Reading]:
    """Merge versions as far as they can be merged. More than one result means an overlap.

    `bodies` replaces the texts of some versions.
    """
    results: list[Reading] = []
    for head in heads:
        reading = Reading(lines.body(head), {head: UNCHANGED})
        if bodies and head in bodies:
            reading = Reading(bodies[head], {head: kept_by_relabelling(reading.body, bodies[head])})
        for index, earlier in enumerate(results):
            if merged := _merge(lines, earlier, reading, dialect):
                results[index] = merged._replace(lost=earlier.lost + merged.lost)
                break
        else:
            results.append(reading)
    return results


def _merge(lines: Lines, one: Reading, other: Reading, dialect: Dialect) -> Reading | None:
    """Merge two texts of a line, or return None if they overlap. `other` is the later."""
    if one.body == other.body:
        return Reading(one.body, other.origins | one.origins)
    (past, other_past), base = _pasts(lines, one.origins, other.origins)
    digests = [_digest(lines, one, past), _digest(lines, other, other_past)]
    if base in digests:
        return _alone(other if base == digests[0] else one)
    # One side made the same change, and then went further.
    if digests[0] in other_past or digests[1] in past:
        return _alone(other if digests[0] in other_past else one)
    if one.body.startswith(FOLDED_MARK) or other.body.startswith(FOLDED_MARK):
        return None
    by_structure = any(lines.writers[head].by_structure for head in (*one.origins, *other.origins))
    is_org = any(lines.writers[head].syntax == ORG for head in (*one.origins, *other.origins))
    typed = (without_upkeep(without_layout(each.body), is_org) for each in (one, other))
    if by_structure and len(set(typed)) == 1:
        return _alone(other)
    if by_structure and (is_later := is_later_stamp(one.body, other.body)) is not None:
        return _alone(other if is_later else one)
    shared = next((digest for digest in past if digest in other_past), None)
    if shared is None:
        return _merge_unrelated(one, other, dialect)
    spans, other_spans = past[shared], other_past[shared]
    if spans is None or other_spans is None:
        return None
    sides = Side(one.body, spans), Side(other.body, other_spans)
    fields = field_of(one.body, dialect), field_of(other.body, dialect)
    if fields[0] and fields[1] and fields[0].key == fields[1].key:
        both = fields[0], fields[1]
        quoted = [
            _only_quotes(side, field, rival)
            for side, field, rival in zip(sides, both, both[::-1], strict=True)
        ]
        if by_structure and dialect != BODY and sum(quoted) == 1:
            return _alone(other if quoted[0] else one)
        if by_structure and fields[0].is_tuple and fields[1].is_tuple and not all(map(_only_adds, sides)):
            return None
        if by_structure and any(field.unclosed for field in both):
            return None
        if fields[0].value and fields[1].value and (fields[0].is_list or fields[1].is_list):
            if not (lists := as_lists(both) if by_structure else list(both)):
                return None
            return Reading(_merge_lists(lists, sides), dict.fromkeys(one.origins | other.origins))
        if fields[0].value != fields[1].value and not _both_prose(fields[0].value, fields[1].value):
            return None
    spliced = splice(*sides, by_structure)
    if spliced is None:
        return None
    origins = {
        version: compose(kept, onward)
        for reading, onward in zip((one, other), spliced.spans, strict=True)
        for version, kept in reading.origins.items()
    }
    return Reading(spliced.text, origins, () if spliced.outvoted is None else (sides[spliced.outvoted].text,))


def _alone(reading: Reading) -> Reading:
    return Reading(reading.body, reading.origins)


def _digest(lines: Lines, reading: Reading, past: Iterable[bytes]) -> bytes:
    if len(reading.origins) == 1 and reading.body == lines.body(min(reading.origins)):
        return next(iter(past))  # The walk began with it, and a long line is slow to hash again.
    return (
        lines.digest(min(reading.origins))
        if reading.body.startswith(FOLDED_MARK)
        else digest_of(reading.body)
    )


def _pasts(lines: Lines, *origins: _Origins) -> tuple[list[dict[bytes, Spans | None]], bytes | None]:
    """Walk both sides' versions back to their common base.

    Returns, for each side, what it kept of each version on the way, by digest and newest first. Also returns
    the base's digest, or None if there is no base.
    """
    frontiers = [dict(side) for side in origins]
    pasts: list[dict[bytes, Spans | None]] = [{}, {}]
    while frontiers[0] or frontiers[1]:
        version = max(*frontiers[0], *frontiers[1], 0)
        digest = lines.digest(version)
        common = version in frontiers[0] and version in frontiers[1]
        for frontier, past in zip(frontiers, pasts, strict=True):
            if version in frontier:
                kept = frontier.pop(version)
                past.setdefault(digest, kept)
                for parent, hunks in lines.parents.get(version, ()):
                    if frontier.get(parent) is None:
                        frontier[parent] = compose(spans_of(hunks), kept)
        # Two devices that each wrote down the same merge have that as their base.
        is_merge = len(lines.parents.get(version, ())) > 1 and lines.writers[version].by_structure
        if common or (is_merge and digest in pasts[0] and digest in pasts[1]):
            return pasts, digest
    return pasts, None


def _merge_unrelated(one: Reading, other: Reading, dialect: Dialect) -> Reading | None:
    """Merge texts with no common ancestor, if one is empty, or only has another status or more words."""
    for bare_bullet, filled in (one, other), (other, one):
        if is_wordless(shape_of(bare_bullet.body)) and not is_wordless(shape_of(filled.body)):
            return _alone(filled)
    (status, text), (other_status, other_text) = split_status(one.body), split_status(other.body)
    if text == other_text:
        if other_status in _NOT_BEGUN:
            return _alone(one if status else other)
        return Reading(other.body, other.origins, () if status in _NOT_BEGUN else (one.body,))
    shorter, longer = sorted((one, other), key=lambda reading: len(reading.body))
    field = field_of(shorter.body, dialect)
    remaining = iter(whole_words(longer.body))
    if not (field and field.value) and all(word in remaining for word in whole_words(shorter.body)):
        return _alone(longer)
    return None


def _only_quotes(side: Side, field: Field, rival: Field) -> bool:
    """Whether the side only put quotes around a value or took them off, as editors do."""
    is_quoted, is_rival_quoted = (each.value[:1] in (b'"', b"'") for each in (field, rival))
    start, size = field.offset, len(bare(field.value))
    if is_quoted:
        kept = [(0, 0, start), (start, start + 1, size), (start + size, start + size + 2)]
    else:
        kept = [(0, 0, start), (start + 1, start, size), (start + size + 2, start + size)]
    return (is_quoted or is_rival_quoted) and [*side.spans[:-1], side.spans[-1][:2]] == kept


def _only_adds(side: Side) -> bool:
    return side.spans[-1][0] == sum(size for _, _, size in side.spans[:-1])


def _both_prose(one: bytes, other: bytes) -> bool:
    """Whether both values are long enough to merge by word. A blend of names or dates would be false."""
    quotes = {value[:1] if value[:1] in b"\"'" else b"" for value in (one, other)}
    return len(quotes) == 1 and min(len(one.split()), len(other.split())) >= _PROSE_WORDS


def _merge_lists(fields: list[Field], sides: tuple[Side, Side]) -> bytes:
    items = []
    for field, side, opposite in zip(fields, sides, fields[::-1], strict=True):
        theirs = {bare(item) for item, _ in opposite.items()}
        for item, offset in field.items():
            inherited = any(new <= offset and offset + len(item) <= new + size for _, new, size in side.spans)
            if not inherited or bare(item) in theirs:
                items.append(item)
    return inline_list(fields, items)
