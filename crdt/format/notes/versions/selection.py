"""Which versions of a topic are shown, and where.

Versions that ops link together are a lineage. Renames and deletes act on lineages, so they carry only
the Creates that they saw. Lineages in one place are one file.
"""

from collections.abc import Mapping
from typing import NamedTuple

from ramet.crdt.clock import Dot
from ramet.crdt.format.notes.content import Form
from ramet.crdt.format.notes.entry import FILE, RECOVERED_FILE
from ramet.crdt.format.notes.ops import ASIDE, BLANK, DELETE, DISCARD, DROPS, UNSETTLED, Save
from ramet.crdt.format.notes.tree.folders import Place
from ramet.crdt.format.notes.versions.file_log import FileLog
from ramet.crdt.format.notes.versions.merge import Outcome, json_losers, outcomes


class Location(NamedTuple):
    placed: Dot
    folder: Dot
    name: bytes
    moved: bool


class Group(NamedTuple):
    """The lineages that make one file."""

    location: Location
    deleted: bool
    lineages: dict[Dot, Location]


def locations(log: FileLog) -> dict[Dot, Location]:
    """Each lineage's place. The folder and the name are separate registers, and the highest dot wins."""
    found = {
        create.dot: Location(create.dot, create.folder, create.name, False)
        for create in log.creates
        if log.lineage(create.dot) == create.dot
    }
    for move in sorted(log.moves):
        lineage = log.lineage(move.parents[0])
        _, folder, name, _ = found[lineage]
        found[lineage] = Location(
            move.dot, folder if move.folder is None else move.folder, move.name or name, True
        )
    return found


def groups(log: FileLog, places: Mapping[Dot, Place]) -> list[Group]:
    def spot(where: Location) -> object:
        return places.get(where.folder, where.folder), where.name

    located = locations(log)
    deleted = {log.lineage(delete.parents[0]) for delete in log.deletes if delete.kind == DELETE}
    # A delete holds against a Create of the same name that it did not see.
    emptied = {spot(located[lineage]) for lineage in deleted if not located[lineage].moved}
    found: dict[object, Group] = {}
    for lineage, where in sorted(located.items(), key=lambda item: item[1]):
        gone = lineage in deleted or (not where.moved and spot(where) in emptied)
        found.setdefault((spot(where), gone), Group(where, gone, {})).lineages[lineage] = where
    return [group for group in found.values() if not _is_left_behind(log, group, located)]


def select(log: FileLog, group: Group, *, folder_deleted: bool) -> list[tuple[bytes, Outcome]]:
    """The group's file and its recovered versions, each with its tag."""
    folders = {where.folder for where in group.lineages.values()}
    deletes = [
        delete
        for delete in log.deletes
        if log.lineage(delete.parents[0]) in group.lineages
        and (delete.folder is None or (folder_deleted and delete.folder in folders))
    ]
    covered = log.edited_aside.union(*(delete.parents for delete in deletes))
    heads = [dot for dot in log.heads if log.lineage(dot) in group.lineages]
    found: list[tuple[bytes, Outcome]] = []
    if not (group.deleted or folder_deleted):
        # Deleting the recovered copy of JSON that lost a value must not take its other keys out of the merge.
        saves = (log.saves[dot] for dot in heads if dot not in covered or log.saves[dot].form == Form.JSON)
        for winner in outcomes(log, (save.dot for save in saves if not save.flags & ASIDE))[:1]:
            found.append((FILE, winner))
            losers = (save for save in json_losers(log, winner) if save.dot not in covered)
            found += ((RECOVERED_FILE, Outcome([save], [save.dot])) for save in losers)
            heads = [dot for dot in heads if dot not in winner.heads]
    if unseen := [dot for dot in heads if dot not in covered]:
        seen = log.ancestry(dot for delete in deletes if delete.kind != DISCARD for dot in delete.parents)
        known = {save.hash for save in seen.values()}
        blank_counts = folder_deleted and group.location.moved and not known
        for outcome in outcomes(log, unseen, by_key=False):
            writing = [save for save in outcome.members if blank_counts or not save.flags & BLANK]
            is_new = outcome.aside or any(
                save.hash not in known or _drops_unseen(log, save, seen) for save in writing
            )
            if is_new and not outcome.is_view_state:
                found.append((RECOVERED_FILE, outcome))
    return found


def _drops_unseen(log: FileLog, head: Save, seen: Mapping[Dot, Save]) -> bool:
    """Whether a save behind `head` dropped writing that no delete saw, which `review` must still list."""
    saves = log.replaced_by([head.dot]).values()
    return any(
        save.flags & UNSETTLED or not all(parent in seen for parent in save.parents)
        for save in saves
        if save.flags & DROPS and save.dot not in seen
    )


def shown_heads(log: FileLog, places: Mapping[Dot, Place]) -> list[tuple[Dot, ...]]:
    """The heads of each file that is shown, or would be if its folder arrived."""
    found = []
    for group in groups(log, places):
        place = places.get(group.location.folder)
        found += select(log, group, folder_deleted=place is not None and place.deleted)
    return [tuple(outcome.heads) for _, outcome in found]


def _is_left_behind(log: FileLog, group: Group, located: dict[Dot, Location]) -> bool:
    """Whether the group is an unedited duplicate of a file that has been renamed.

    This happens when two devices create the same file, say from one git commit, and one renames it.
    """
    if not log.moves or group.deleted or any(where.moved for where in group.lineages.values()):
        return False
    heads = [log.saves[dot] for dot in log.heads if log.lineage(dot) in group.lineages]
    if any(save.parents or save.flags & BLANK for save in heads):
        return False
    carried = {save.hash for dot, save in log.saves.items() if located[log.lineage(dot)].moved}
    return all(save.hash in carried for save in heads)
