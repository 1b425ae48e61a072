"""Makes a reference follow its footnote, if another device gave that note a new label meanwhile."""

import re
from itertools import chain
from typing import TypeAlias

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.ops.payload import LABEL_WAS
from ramet.crdt.format.page.syntax.footnotes import LABEL, defined_label, label_name

Steps: TypeAlias = list[tuple[Change, str]]
"""The ops that gave a note a new label, each with the name of the label before it."""


def follow_notes(lines: Lines, slots: list[int], bodies: dict[int, bytes]) -> set[int]:
    """Put new bodies for some live versions into `bodies`. Returns the lines that cannot follow."""
    notes = _renamings(lines, bodies)
    astray: set[int] = set()
    for head in chain.from_iterable(map(lines.heads, slots)) if notes else ():
        body, line = lines.body(head), lines.line_of(head)
        if b"[" not in body or not lines.writers[head].by_structure:
            continue
        labels = _new_labels(notes, lines.writers[head])
        # Where hunks or spans will be merged, no byte may shift.
        is_fixed = len(lines.heads(line)) > 1 or head in lines.flows or head in bodies
        text = bodies.get(head, body)
        for found in reversed(_references(body)) if labels else ():
            if (new := labels.get(label_name(found[0]), found[0])) == found[0]:
                continue
            if (is_fixed and len(new) != len(found[0])) or not text.startswith(found[0], found.start()):
                astray.add(line)
            else:
                text = bodies[head] = text[: found.start()] + new + text[found.end() :]
    return astray


def _references(body: bytes) -> list[re.Match[bytes]]:
    return list(LABEL.finditer(body, len(defined_label(body) or b"")))


def outdated_notes(lines: Lines) -> set[int]:
    """The versions of notes that still have a label which a peer has changed."""
    return {
        head
        for line, steps in _steps(lines).items()
        for head in lines.heads(line)
        if not any(lines.writers[head].saw(change) for change, _ in steps)
    }


def _steps(lines: Lines) -> dict[int, Steps]:
    if not lines.sets or len(tags := lines.history.heads()) < 2:
        return {}
    newest = [lines.history.by_tag[tag] for tag in tags]
    steps: dict[int, Steps] = {}
    for change, line, key in lines.sets:
        if key.startswith(LABEL_WAS) and change.by_structure and not all(op.saw(change) for op in newest):
            steps.setdefault(lines.line_of(line), []).append((change, key.removeprefix(LABEL_WAS)))
    return steps


def _renamings(lines: Lines, bodies: dict[int, bytes]) -> list[tuple[bytes, Steps]]:
    return [
        (label, each)
        for line, each in _steps(lines).items()
        for head in [head for head in lines.heads(line) if lines.writers[head].saw(each[-1][0])][-1:]
        if (label := defined_label(bodies.get(head) or lines.body(head)))
    ]


def _new_labels(notes: list[tuple[bytes, Steps]], writer: Change) -> dict[str, bytes]:
    """The labels that have changed apart from `writer`, by the names under which it knew them."""
    labels = {}
    for label, steps in notes:
        missed = [(change, name) for change, name in steps if not writer.saw(change)]
        seen = [change for change, _ in steps if writer.saw(change)]
        # If both devices renumbered the note, the other's Set does not tell what this one called it.
        if missed and all(change.concurrent(writer) and all(map(change.saw, seen)) for change, _ in missed):
            labels[missed[0][1]] = label
    return labels
