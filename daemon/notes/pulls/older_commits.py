"""Takes back what a peer brought from a commit that this device's own pull has gone past."""

from bisect import bisect_left
from collections.abc import Iterator

from ramet.crdt.author.notes import recognise
from ramet.crdt.author.notes.draft import Draft
from ramet.crdt.format.notes import ops
from ramet.crdt.format.notes.content import Content
from ramet.crdt.format.notes.entry import FILE, ROOT_VERSION, Entry, Version, dots_of, is_recovered, key_of
from ramet.crdt.format.notes.privacy import closed_by
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.state import MAIN_TOPIC, Op
from ramet.daemon.notes.disk.folder import name_of, parent_of
from ramet.daemon.notes.pulls.apart import Branches
from ramet.daemon.notes.pulls.commits import Pull

_ONE_CHECKOUT_NS = 10**8


class OlderCommits:
    """Gives files the bytes and names of the present commit, where only git made them differ from it.

    A file that anyone edited by hand stays as it merged, so git has all that this takes away.
    """

    def __init__(self, state: NotesState, pull: Pull, branches: Branches) -> None:
        ours, theirs, _, self._contested = branches
        self._state = state
        self._pull = pull
        self._final = set(pull.final.values())
        self._in_git = pull.written | pull.replaced | pull.removed
        self._our_dots = {op.dot for op in ours}
        self._their_ops = list(_file_ops(theirs))
        built_on_ours = {topic for topic, op in self._their_ops if self._our_dots.intersection(op.parents)}
        self._their_topics = {op.topic for op in theirs} - built_on_ours
        self._is_aware = any(
            isinstance(op, ops.Save) and op.hash in self._in_git and topic in built_on_ours
            for topic, op in self._their_ops
        )
        self._has_pulled = any(
            not isinstance(op, ops.Save) or op.hash in pull.written for _, op in _file_ops(ours)
        ) or any(op.topic == MAIN_TOPIC for op in ours)
        self._our_versions = {
            op.hash: FILE + topic + op.dot for topic, op in _file_ops(ours) if isinstance(op, ops.Save)
        }

    def is_peer_behind(self) -> bool:
        """Not if it went back from our commit, or if its checkout also wrote bytes that our commits lack."""
        if self._is_aware or not self._has_pulled:
            return False
        if self._contested and self._contested.isdisjoint(self._pull.written):
            return (
                False  # Those were edits by hand, so they tell nothing of when the peer last had our pulls.
            )
        saves = [op for _, op in self._their_ops if isinstance(op, ops.Save)]
        times = sorted(save.mtime_ns for save in saves if save.hash in self._pull.written)
        return not any(
            bisect_left(times, save.mtime_ns - _ONE_CHECKOUT_NS)
            < bisect_left(times, save.mtime_ns + _ONE_CHECKOUT_NS)
            for save in saves
            if save.hash not in self._pull.written
        )

    def put_right(self, draft: Draft) -> list[bytes]:
        """Returns the paths that it vacates."""
        state, final = self._state, self._pull.final
        shown = {path: entry for path in sorted(final) if (entry := state.entry(path))}
        surplus = {
            key_of(entry.version): entry
            for path, entry in shown.items()
            if final[path] is None and self._is_from_git(entry, or_moved=True)
        }
        vacated = [entry.path for entry in surplus.values()]
        for path, wanted in sorted(final.items()):
            entry = shown.get(path)
            if wanted is None or (entry and (entry.hash == wanted or not self._is_from_git(entry))):
                continue
            version = self._our_versions.get(wanted) or recognise.match(state, path, wanted)
            content = version and state.content(version)
            if not version or not content or content.hash != wanted:
                continue
            if entry:
                draft.save(entry.version, name_of(path), content)
            else:
                self._put_back(draft, path, version, content, surplus.pop(key_of(version), None))
        for entry in surplus.values():
            draft.delete(entry.version)
        return vacated

    def tidy(self, draft: Draft, vacated: list[bytes]) -> None:
        """Call once `put_right` is applied. Removes spare copies of what git has, and emptied folders."""
        state = self._state
        for entry in filter(None, map(state.entry, sorted(state.projection.flagged))):
            if is_recovered(entry.version) and self._is_needless(entry):
                draft.delete(entry.version)
        for path, wanted in sorted(self._pull.final.items()):
            shown = state.entry(path)
            for view in state.projection.claimants(path) if shown and shown.hash == wanted else ():
                if view.hash != wanted and view.hash in self._in_git:
                    draft.withdraw(view.version)  # It wants the same name, so it shows under a suffix.
        occupied = {folder for path in state.projection.files for folder in _folders_above(path)}
        emptied = {folder for path in vacated for folder in _folders_above(path)} - occupied
        for path in set(state.projection.folders) - emptied:
            emptied -= set(_folders_above(path))
        for folder in filter(None, map(state.entry, sorted(emptied, reverse=True))):
            draft.delete(folder.version)

    def _put_back(
        self, draft: Draft, path: bytes, version: Version, content: Content, moved: Entry | None
    ) -> None:
        if not moved and not self._was_removed_by_git(version):
            return
        parent = ROOT_VERSION
        for folder in reversed(list(_folders_above(path))):
            if (shown := self._state.entry(folder)) and not shown.is_folder:
                return
            closed = self._state.folders.ever_closed(folder)
            parent = shown.version if shown else draft.create_folder(parent, name_of(folder), closed)
        if moved:
            draft.save(draft.move(moved.version, parent, name_of(path)), name_of(path), content)
        else:
            log = self._state.logs.get(key_of(version))
            closed = closed_by(log.closings(set(map(log.lineage, dots_of(version)))))
            draft.create(parent, name_of(path), content._replace(closed=closed))

    def _is_from_git(self, entry: Entry, or_moved: bool = False) -> bool:
        """Whether the peer had a part in it, and git wrote each version that it is merged from."""
        topic = key_of(entry.version)
        has_a_part = topic in self._their_topics or (or_moved and MAIN_TOPIC in self._their_topics)
        if entry.is_folder or not has_a_part:
            return False
        saves = self._state.logs.get(topic).saves
        return all(
            saves[dot].hash in (self._final if dot in self._our_dots else self._pull.written)
            for dot in dots_of(entry.version)
        )

    def _was_removed_by_git(self, version: Version) -> bool:
        topic = key_of(version)
        entries = self._state.entries_of(version)
        if names := [path for path, view in self._state.wanted(topic) if not is_recovered(view.version)]:
            return topic in self._their_topics and names[0] in self._pull.final  # Else a person renamed it.
        if entries and topic not in self._their_topics:
            return bool(self._pull.removed)  # It is new, and the peer's commit lacks its folder.
        saves = self._state.logs.get(topic).saves
        deletes = (op for each, op in self._their_ops if each == topic and isinstance(op, ops.Delete))
        return any(
            saves[dot].hash in self._pull.removed for op in deletes for dot in op.parents if dot in saves
        )

    def _is_needless(self, copy: Entry) -> bool:
        topic = key_of(copy.version)
        if topic not in self._their_topics and self._our_dots.isdisjoint(dots_of(copy.version)):
            return False  # It was there before.
        if copy.hash not in self._final:
            return copy.hash in self._pull.written
        paths = (path for path, wanted in self._pull.final.items() if wanted == copy.hash)
        return all((entry := self._state.entry(path)) and entry.hash == copy.hash for path in paths)


def _file_ops(of_space: list[Op]) -> Iterator[tuple[bytes, ops.FileOp]]:
    return ((op.topic, parsed) for op in of_space if op.topic != MAIN_TOPIC and (parsed := ops.parse(op)))


def _folders_above(path: bytes) -> Iterator[bytes]:
    while path := parent_of(path):
        yield path
