"""Finds the writing that an op would take away though its author was never shown it."""

from collections.abc import Iterator

from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.ops.payload import DELETE, EDIT, INDENT, MOVE, Payload, parse
from ramet.crdt.format.page.page import Page


def overridden(page: Page, payload: Payload, unseen: dict[bytes, Payload]) -> set[bytes]:
    """The tags of `unseen` ops that wrote a line which `payload` ends, or placed one that it deletes."""
    lines = page.lines
    deleted, edited = set(_named(lines, payload, DELETE)), set(_named(lines, payload, EDIT))
    versions = (version for line in edited for version in lines.versions(line))
    writers = {lines.writers[version].tag for version in versions if not _is_written_again(lines, version)}
    writers.update(lines.writers[version].tag for line in deleted for version in lines.versions(line))
    return {
        tag
        for tag, other in unseen.items()
        if tag in writers or (deleted and not deleted.isdisjoint(_named(lines, other, MOVE, INDENT)))
    }


def _is_written_again(lines: Lines, version: int) -> bool:
    """Whether an op wrote the text again unchanged, as it does to the owners of a line that it adds."""
    return version in lines.parents and all(hunks == [] for _, hunks in lines.parents[version])


def _named(lines: Lines, payload: Payload, *kinds: int) -> Iterator[int]:
    """The lines that show, among those that steps of these kinds act on."""
    parsed = parse(payload)
    for step in parsed.steps if parsed else ():
        # An edit with no hunks only writes a line again.
        if step[0] in kinds and not (step[0] == EDIT and all(hunks == [] for hunks in step[3:])):
            yield from filter(lines.heads, map(lines.line_of, lines.resolve(step[1], range(0)) or ()))
