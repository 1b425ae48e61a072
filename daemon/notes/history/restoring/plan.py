"""Working out the ordinary edits that bring back an earlier state of a file or folder."""

from typing import NamedTuple

from ramet.crdt.author.notes.recognise import topics_at
from ramet.crdt.format.notes.entry import Entry, dots_of, is_recovered, key_of
from ramet.crdt.format.notes.names import join
from ramet.crdt.format.notes.state import NotesState
from ramet.daemon.engine.pace import breathe
from ramet.daemon.notes.disk.folder import is_within


class Step(NamedTuple):
    path: bytes
    past: Entry
    """What is to be at the path."""
    present: Entry | None
    """What is moved there or written over. None if it is to be created."""

    @property
    def moves(self) -> bool:
        return self.present is not None and self.present.path != self.path

    @property
    def rewrites(self) -> bool:
        past, present = self.past, self.present
        if present is None or (past.hash, past.executable) != (present.hash, present.executable):
            return True
        return bool(self.path and past.closed & ~present.closed)


def successor(state: NotesState, past: Entry) -> Entry | None:
    """What a file or folder of an earlier state has become, unless it was deleted."""
    for entry in state.entries_of(past.version):
        if not is_recovered(entry.version) and (entry.is_folder or _are_related(state, entry, past)):
            return entry
    return None


def find_in_past(state: NotesState, past: NotesState, path: bytes) -> Entry | None:
    """What is at `path` now, wherever it was then. Otherwise what was at the path."""
    if present := state.entry(path):
        for then in past.entries_of(present.version):
            if then.is_folder or (not is_recovered(then.version) and _are_related(state, present, then)):
                return then
    if (entry := past.entry(path)) and (present is None or present.is_folder == entry.is_folder):
        return entry
    # Something deleted is known by the names that its folders have now, which may not be those of then.
    nodes = [node for node, place in state.folders.places.items() if place.path == path.rpartition(b"/")[0]]
    for place in filter(None, map(past.folders.places.get, nodes)):
        if not present and (entry := past.entry(join(place.path, path.rpartition(b"/")[2]))):
            return entry
    # A file that began at the path, and not whatever else wanted the place that it had then.
    began_here = (view for topic in topics_at(state, path) for _, view in past.wanted(topic))
    return None if present else next((e for view in began_here for e in past.entries_of(view.version)), None)


async def steps_for(state: NotesState, wanted: dict[bytes, Entry]) -> list[Step]:
    """A step for each path, folders first. Whatever took a deleted file's place is written over."""
    present: dict[bytes, Entry] = {}
    taken: set[bytes] = set()
    for by_identity in (True, False):
        for path, past in wanted.items():
            await breathe()
            entry = (
                successor(state, past)
                if by_identity and not is_recovered(past.version)
                else state.entry(path)
            )
            if (
                entry
                and path not in present
                and entry.path not in taken
                and entry.is_folder == past.is_folder
            ):
                present[path] = entry
                taken.add(entry.path)
    return [Step(path, wanted[path], present.get(path)) for path in sorted(wanted)]


def newer_than(state: NotesState, path: bytes, steps: list[Step]) -> list[Entry]:
    """What is in the folder now and has no part in the steps, deepest first."""
    used = {step.present.path for step in steps if step.present}
    shown = (*state.projection.folders, *state.projection.files)
    newer = sorted((each for each in shown if each not in used and is_within(each, path)), reverse=True)
    return list(filter(None, map(state.entry, newer)))


def _are_related(state: NotesState, one: Entry, other: Entry) -> bool:
    """Two files can share a topic, when notes that were created under one name were renamed apart."""
    topic = key_of(one.version)
    if one.version == other.version or len(state.views[topic]) == 1:
        return True
    log = state.logs.get(topic)
    return bool(log.lineages(dots_of(one.version)) & log.lineages(dots_of(other.version)))
