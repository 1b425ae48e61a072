"""Gives a footnote another label if two devices chose the same one, so that each reference finds its note."""

import re
from collections.abc import Iterator
from itertools import chain

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.render.renumbered import outdated_notes
from ramet.crdt.format.page.syntax.footnotes import LABEL, defined_label

_SPARE = b"123456789abcdefghijklmnopqrstuvwxyz"


def relabelled(lines: Lines, slots: list[int], rows: list[bytes]) -> dict[int, bytes]:
    """New bodies for some live versions, until the next op writes them down.

    A new label is as long as the old, so that hunks still fit.
    """
    written = (
        version for change in lines.concurrent_changes if change.by_structure for version in change.versions
    )
    if len(lines.history.heads()) < 2 or not any(
        (lines.rows[lines.line_of(version)] or b"").startswith(b"[") for version in written
    ):
        return {}
    notes: dict[bytes, list[int]] = {}
    outdated = outdated_notes(lines)
    for line in [line for line, row in zip(slots, rows, strict=True) if row[:1] == b"["]:
        for head in set(lines.heads(line)) - outdated:
            if lines.writers[head].by_structure and (label := defined_label(lines.body(head))):
                notes.setdefault(label, []).append(head)
    shared = {label: sorted(heads) for label, heads in notes.items() if len(heads) > 1}
    if not shared:
        return {}
    mentions: dict[bytes, list[int]] = {}
    for head in chain.from_iterable(map(lines.heads, slots)):
        for label in dict.fromkeys(LABEL.findall(lines.body(head))):
            mentions.setdefault(label, []).append(head)
    bodies: dict[int, bytes] = {}
    for label, heads in shared.items():
        for note, users in _clashing(lines, heads, mentions[label]):
            if fresh := next((each for each in _alternatives(label) if each not in mentions), None):
                mentions[fresh] = []
                for head in note, *users:
                    body = bodies.get(head, lines.body(head))
                    # If both devices put the label in the same place, both references stand there.
                    same = [
                        each
                        for each in lines.heads(lines.line_of(head))
                        if bodies.get(each, lines.body(each)) == body
                    ]
                    both = not set(same).issubset(users) and head != note
                    bodies.update(
                        dict.fromkeys(same if both else [head], body.replace(label, label * both + fresh))
                    )
    return bodies


def _clashing(lines: Lines, notes: list[int], mentions: list[int]) -> Iterator[tuple[int, list[int]]]:
    """Each note that was written apart from the first, with the versions that refer to it alone."""
    first, *others = notes[: len(_SPARE)]
    writers = lines.writers
    users = [head for head in mentions if head not in notes]
    seen = {lines.body(first)}

    def only_for(note: Change, rival: Change) -> list[int]:
        return [
            user for user in users if writers[user].concurrent(rival) and not writers[user].concurrent(note)
        ]

    for note in others:
        if lines.body(note) in seen or not writers[note].concurrent(writers[first]):
            continue
        seen.add(lines.body(note))
        own = only_for(writers[note], writers[first])
        # Two heads of a line that an op gave to both authors are edits of one note.
        if lines.line_of(note) != lines.line_of(first) or (own and not _was_shared(lines, note, first)):
            yield note, own
            users = [user for user in users if user not in own]


def _was_shared(lines: Lines, one: int, other: int) -> bool:
    return lines.writers[one].saw(origin := lines.writers[lines.line_of(one)]) and lines.writers[other].saw(
        origin
    )


def _alternatives(label: bytes) -> Iterator[bytes]:
    if number := re.search(rb"\d{1,9}(?=\]$)", label):
        for each in range(int(number[0]) + 1, 10 ** len(number[0])):
            yield b"%b%0*d]" % (label[: number.start()], len(number[0]), each)
    if label[-2] < 0x80:
        yield from (b"%b%c]" % (label[:-2], each) for each in _SPARE)
