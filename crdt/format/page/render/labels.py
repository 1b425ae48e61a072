"""Keeps each reference with its footnote, when devices added or renumbered notes apart.

A label means what it meant on the page of a newest op that had the reference. Each note gets one label of its
own, and every reference is rewritten to that before texts are merged.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, filterfalse
from typing import NamedTuple, TypeAlias

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.ops.payload import LABEL_WAS
from ramet.crdt.format.page.syntax.footnotes import LABEL, defined_label, label_name
from ramet.crdt.format.page.syntax.shape import fenced_blocks

_CODE_SPAN = re.compile(rb"(?<!`)`[^`]+`(?!`)")
_BRACKETED = re.compile(rb"\[[\w-]{1,60}\](?!\()")
_NUMBERED = re.compile(rb"\[(?:\^|fn:)?\d+\]")
_SPARE = b"123456789abcdefghijklmnopqrstuvwxyz"

_Renamings: TypeAlias = list[tuple[Change, str]]
"""The ops that gave a note a new label, each with the name of the label before it."""


class Relabelled(NamedTuple):
    bodies: dict[int, bytes]
    """New bodies for some live versions, until the next op writes them down."""
    astray: set[int]
    """The lines with a reference that now leads to a note which its author did not mean."""


@dataclass(eq=False)
class _Note:
    line: int
    labels: dict[int, bytes]
    """For each of its live versions, the label that it has there."""
    renamings: _Renamings
    label: bytes = b""
    """The label that it shows."""


def relabelled(lines: Lines, slots: list[int], rows: list[bytes], unsettled: list[Change]) -> Relabelled:
    """`unsettled` are the ops that some newest op has not seen."""
    result = Relabelled({}, set())
    written = chain.from_iterable(change.versions for change in unsettled if change.by_structure)
    if not any((lines.rows[lines.line_of(version)] or b"").startswith(b"[") for version in written):
        return result
    tips = lines.history.tips()
    marked = _lines_with_labels(lines, slots, rows)
    notes = list(_notes(lines, marked, set(unsettled)))
    used = {
        label for line in marked for head in lines.heads(line) for label in LABEL.findall(lines.body(head))
    }
    _choose_labels(lines, notes, tips, used)
    meanings = {tip: _meanings(lines, notes, tip) for tip in tips}
    owners = {head: note for note in notes for head in note.labels}
    renumbered = {note.label for note in notes if note.renamings}
    for line in marked:
        heads = [head for head in lines.heads(line) if lines.writers[head].by_structure]
        labels = {}
        for head in heads:
            views = [meaning for tip, meaning in meanings.items() if tip.saw(lines.writers[head])]
            labels[head] = _new_labels(lines.body(head), owners.get(head), views)
            if len(views) < len(tips) and len(heads) == 1 and _is_astray(lines.body(head), views, renumbered):
                result.astray.add(line)
        for head in heads:
            # If two devices put one label in the same place, both their references stand there.
            body = lines.body(head)
            same = [each for each in heads if lines.body(each) == body]
            if head in owners or (renumbered and any(each in lines.flows for each in same)):
                same = [head]
            if (text := _with_labels(body, [labels[each] for each in same])) != body:
                result.bodies[head] = text
    result.astray.update(_left_with_old_names(lines, marked, notes, result.bodies))
    return result


def _left_with_old_names(
    lines: Lines, marked: list[int], notes: list[_Note], bodies: dict[int, bytes]
) -> Iterator[int]:
    """The lines that cite a renamed link as `[map]`, `[map][]` or `[Map]`, which cannot be rewritten."""
    renamed = {
        label.lower(): lines.writers[head]
        for note in notes
        for head, label in note.labels.items()
        if label != note.label and not note.renamings and label[1:2].isalpha() and b":" not in label
    }
    for line in marked if renamed else ():
        for head in lines.heads(line):
            body = _CODE_SPAN.sub(b"", bodies.get(head) or lines.body(head))
            authors = filter(None, map(renamed.get, _BRACKETED.findall(body.lower())))
            if not defined_label(body) and any(map(lines.writers[head].saw, authors)):
                yield line


def _lines_with_labels(lines: Lines, slots: list[int], rows: list[bytes]) -> list[int]:
    """The lines that may have one. In code, `a[1]` is none."""
    fences = [at for at, row in enumerate(rows) if b"```" in row or b"~~~" in row or b"#+" in row]
    blocks = fenced_blocks([lines.newest_shape(slots[at]) for at in fences])
    code = {at for block in blocks for at in range(fences[block.start], fences[block[-1]])}
    return [
        line
        for at, line in enumerate(slots)
        if (b"[" in rows[at] or lines.contested.get(line)) and at not in code
    ]


def _notes(lines: Lines, marked: list[int], unsettled: set[Change]) -> Iterator[_Note]:
    renamings: dict[int, _Renamings] = {}
    for change, line, key in lines.sets:
        if key.startswith(LABEL_WAS) and change.by_structure:
            renamings.setdefault(lines.line_of(line), []).append((change, key.removeprefix(LABEL_WAS)))
    for line in marked:
        heads = () if lines.indent(line) else sorted(lines.heads(line))
        labels = {head: label for head in heads if (label := defined_label(lines.body(head)))}
        # Notes that were added apart fuse while one is still empty. They stay two notes.
        is_one = all(lines.writers[head].saw(lines.writers[line]) for head in labels)
        # So does a note that got two names, which then overlap. Only a number is layout.
        names = list(filterfalse(_NUMBERED.fullmatch, _last_given(lines, labels, renamings.get(line, []))))
        texts: dict[bytes, dict[int, bytes]] = {}
        for head, label in labels.items():
            name = label if label in names else b"".join(names[-1:])
            texts.setdefault(name if is_one else lines.body(head), {})[head] = label
        recent = [each for each in renamings.get(line, ()) if each[0] in unsettled]
        yield from (_Note(line, each, recent) for each in texts.values())


def _last_given(lines: Lines, labels: dict[int, bytes], renamings: _Renamings) -> list[bytes]:
    """The labels of the heads that saw a renaming which no other has replaced, the newest last."""
    last: list[Change] = []
    for change, _ in renamings:
        last = [*filterfalse(change.saw, last), change]
    # Of the heads that saw the same renamings, a later one has only written down what a merge chose.
    given: dict[frozenset[Change], bytes] = {}
    for head, label in labels.items():
        if seen := frozenset(filter(lines.writers[head].saw, last)):
            given.pop(seen, None)
            given[seen] = label
    return list(given.values())


def _choose_labels(lines: Lines, notes: list[_Note], tips: list[Change], used: set[bytes]) -> None:
    """A new name holds, or else the last new number.

    Of notes that got one label apart, all but the first get an unused one.
    """
    claims, are_renumbered = {}, any(note.renamings for note in notes)
    for note in notes:
        given = _last_given(lines, note.labels, note.renamings)
        note.label = [*note.labels.values(), *given, *filterfalse(_NUMBERED.fullmatch, given)][-1]
        head = min(head for head, label in note.labels.items() if label == note.label)
        delete = lines.deleted.get(note.line) if are_renumbered else None
        claims[note] = delete is not None and delete.concurrent(lines.writers[head]), head
    first: dict[bytes, int] = {}
    for note in sorted(notes, key=claims.__getitem__):
        head = claims[note][1]
        rival = first.setdefault(note.label, head)
        writers = lines.writers[head], lines.writers[rival]
        # A label that one person defined twice stays as it is.
        is_clash = not any(all(map(tip.saw, writers)) for tip in tips) and lines.body(head) != lines.body(
            rival
        )
        if is_clash and all(writer.by_structure for writer in writers):
            note.label = next(
                filterfalse(used.__contains__, _alternatives(note.label, are_renumbered)), note.label
            )
            used.add(note.label)


def _meanings(lines: Lines, notes: list[_Note], tip: Change) -> dict[str, bytes]:
    """The label that each note shows, by the name of the one that it had on the page of `tip`."""
    own: dict[str, bytes] = {}
    earlier: dict[str, bytes] = {}
    for note in notes:
        held = [label for head, label in note.labels.items() if tip.saw(lines.writers[head])]
        missed = [(change, name) for change, name in note.renamings if not tip.saw(change)]
        seen = [change for change, _ in note.renamings if tip.saw(change)]
        if held:
            if note.label != held[-1] or label_name(held[-1]) not in own:
                own[label_name(held[-1])] = note.label
        elif missed:
            # If both devices renumbered the note, the other's Set does not tell what this one called it.
            if all(all(map(change.saw, seen)) for change, _ in missed):
                earlier[missed[0][1]] = note.label
        elif (known := lines.known_version(tip, note.line)) and not _is_deleted(lines, known, tip):
            earlier.setdefault(label_name(note.labels[max(note.labels)]), note.label)
    return earlier | own


def _is_deleted(lines: Lines, version: int, tip: Change) -> bool:
    return version not in lines.ended or any(map(tip.saw, lines.ended[version]))


def _new_labels(body: bytes, note: _Note | None, views: list[dict[str, bytes]]) -> list[bytes]:
    """One for each label in the body. It stays if it is still right on any page that had it."""
    own = {defined_label(body): note.label} if note else {}
    labels, prose = [], _CODE_SPAN.sub(lambda code: b" " * len(code[0]), body)
    for found in LABEL.finditer(body):
        label = found[0]
        meant = [own.get(label) or view.get(label_name(label), label) for view in views]
        labels.append(label if label in meant or not prose.startswith(label, found.start()) else meant[0])
    return labels


def _is_astray(body: bytes, views: list[dict[str, bytes]], renumbered: set[bytes]) -> bool:
    """Whether a reference has lost its note, and another note has taken the label."""
    references = LABEL.findall(body, len(defined_label(body) or b""))
    return any(
        each in renumbered and not any(label_name(each) in view for view in views) for each in references
    )


def _with_labels(body: bytes, choices: list[list[bytes]]) -> bytes:
    places = zip(*choices, strict=True)
    return LABEL.sub(lambda old: b"".join(sorted(dict.fromkeys(next(places)), key=old[0].__ne__)), body)


def _alternatives(label: bytes, may_grow: bool) -> Iterator[bytes]:
    if number := re.search(rb"\d{1,9}(?=\]$)", label):
        for each in range(int(number[0]) + 1, 10 ** (len(number[0]) + may_grow)):
            yield b"%b%0*d]" % (label[: number.start()], len(number[0]), each)
    if label[-2] < 0x80:
        yield from (b"%b%c]" % (label[:-2], each) for each in _SPARE)
