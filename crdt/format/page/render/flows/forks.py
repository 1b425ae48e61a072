"""Finds the text that one op laid out anew, or replaced as one value, while another changed it."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import FOLDED_MARK, Lines
from ramet.crdt.format.page.ops.payload import SAME_LAYOUT
from ramet.crdt.format.page.steps.placing import unseen_mover

_MAX_ADDED = 200


class Forks(NamedTuple):
    versions: set[int]
    """The versions that ops ended apart, with a Flow that matters, and that no op has merged since."""
    below: set[int]
    """Those, and all that came in their place."""
    added: dict[int, list[int]]
    """For a version, the lines that a device put after it while another rewrapped it."""


def open_forks(lines: Lines) -> Forks:
    forks = Forks(set(), set(), dict(_added_within(lines)))
    for fork in dict.fromkeys([*lines.forks, *forks.added]) if lines.flows else ():
        rivals = [*lines.ended.get(fork, ()), *(lines.writers[line] for line in forks.added.get(fork, ()))]
        if found := _open_below(lines, fork, rivals):
            forks.versions.add(fork)
            forks.below.update(found)
    return forks


def parted_rewraps(lines: Lines) -> Iterator[int]:
    """A line of each rewrapped paragraph of which a peer moved only some rows. Those now hold other words."""
    for flow in lines.rewraps if lines.moved else ():
        change = lines.writers[flow.lowest]
        members = [lines.line_of(old) for old, _ in flow.olds]
        movers = {unseen_mover(lines, change, line) for line in members}
        if len(movers) > 1 and (apart := [mover for mover in movers if mover and mover.concurrent(change)]):
            writers = {line: lines.writers[head] for line in members for head in lines.heads(line)}
            if writers and not any(
                each.saw(change) and all(map(each.saw, apart)) for each in writers.values()
            ):
                yield next(iter(writers))


def _added_within(lines: Lines) -> Iterator[tuple[int, list[int]]]:
    """Lines that a device put between two rows which another rewrapped, by the version of the upper row."""
    newest = lines.concurrent_changes[-1].index if lines.concurrent_changes else -1
    for flow in lines.rewraps:
        change = lines.writers[flow.lowest]
        for old, _ in flow.olds[:-1] if change.index <= newest else ():
            if found := list(_added_after(lines, lines.line_of(old), change)):
                yield old, found


def _added_after(lines: Lines, line: int, change: Change) -> Iterator[int]:
    passed = {line}
    for slot in islice(lines.order.after(line), _MAX_ADDED):
        writer = lines.writers[slot]
        if not (writer is change or writer.concurrent(change)) or lines.origin(slot) not in passed:
            return
        passed.add(slot)
        ops = [lines.writers[head] for head in lines.heads(slot)]
        is_plain = len(ops) == 1 and writer.by_structure and slot not in lines.flows
        ops += (
            [lines.moved[slot].change]
            if slot in lines.moved and lines.moved[slot].change is not change
            else []
        )
        if is_plain and not any(op.saw(change) for op in ops):
            yield slot


def _open_below(lines: Lines, fork: int, rivals: list[Change]) -> set[int] | None:
    """The fork and the versions below it, if they have a Flow that matters and no op has merged them."""
    found, stack, matters = {fork}, [fork], False
    joined: set[int] = set()
    while stack:
        version = stack.pop()
        if not all(ender.by_structure for ender in lines.ended.get(version, ())):
            return None
        if version not in lines.ended and lines.body(version).startswith(FOLDED_MARK):
            return None
        flow = lines.flows.get(version) if version != fork else None
        siblings = [row for row, _ in flow.news] if flow and flow.lowest not in joined else []
        joined.update(siblings)
        for child in *lines.children.get(version, ()), *siblings:
            if child not in found:
                if all(map(lines.writers[child].saw, rivals)):
                    return None
                matters = matters or (child in lines.flows and lines.flows[child].kind != SAME_LAYOUT)
                found.add(child)
                stack.append(child)
    return found if matters else None
