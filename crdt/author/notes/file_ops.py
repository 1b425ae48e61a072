"""The ops that one commit adds to files' own topics."""

import re
from collections.abc import Sequence
from typing import Any

from ramet.crdt.author.notes.forms import MAX_TEXT_SIZE
from ramet.crdt.author.notes.naming import RefusedError
from ramet.crdt.author.page.diff import first_payload
from ramet.crdt.clock import Dot
from ramet.crdt.format.notes import ops
from ramet.crdt.format.notes.content import Content, Form, Handling
from ramet.crdt.format.notes.entry import FILE, Version, dots_of, is_recovered, key_of
from ramet.crdt.format.notes.ops import Save
from ramet.crdt.format.notes.privacy import Closings
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.format.notes.tree.view import IS_PLAIN, View
from ramet.crdt.format.notes.versions.file_log import FileLog
from ramet.crdt.format.notes.versions.merge import (
    Outcome,
    content_of,
    json_losers,
    outcomes,
)
from ramet.crdt.format.notes.versions.selection import Location, groups, locations
from ramet.crdt.format.page import first_text, has_writing
from ramet.crdt.state import FIRST_RULES, Mint, Op

_NOT_SPACE = re.compile(rb"\S")


class FileOps:
    """Mints the ops in files' own topics for one `Draft`. `Saver` works out those of an edit.

    It remembers what it minted, so a later call in the same commit builds on an earlier one. It acts on
    exactly the version that it is given: other files on the same path are the draft's concern.
    """

    def __init__(self, state: NotesState, mint: Mint) -> None:
        self._state = state
        self._mint_op = mint
        self._minted: dict[bytes, list[Op]] = {}
        self._moved: set[Version] = set()

    def has_touched(self, topic: bytes) -> bool:
        return topic in self._minted

    def has_moved(self, version: Version) -> bool:
        return version in self._moved

    def log_of(self, version: Version) -> FileLog:
        """The file's ops, with those of this commit."""
        topic = key_of(version)
        if topic in self._minted:
            log = FileLog(self._state.read_topic(topic) + self._minted[topic])
        else:
            log = self._state.logs.get(topic)
        if not log.knows(dots_of(version)):
            raise RefusedError("this device lacks the history of that file; connect it to a peer that has it")
        return log

    def log_and_outcome(self, version: Version) -> tuple[FileLog, Outcome | None]:
        log = self.log_of(version)
        return log, outcome_in(log, version)

    def places_of(self, version: Version) -> Sequence[Location | View]:
        """Where each head of a version is now."""
        views = () if self.has_touched(topic := key_of(version)) else self._state.views.get(topic, ())
        if views and views[0].flags & IS_PLAIN and views[0].version == version:
            return views
        log = self.log_of(version)
        found = locations(log)
        return [found[log.lineage(head)] for head in dots_of(version)]

    def content(self, version: Version) -> Content:
        log, outcome = self.log_and_outcome(version)
        if outcome is None:
            raise RefusedError("that version is older than the history that is kept; choose a newer one")
        return content_of(log, outcome, self._state.content_hash)

    def create(self, topic: bytes, folder: Dot, name: bytes, content: Content) -> Version:
        flags, data = whole_op(content)
        data = first_payload(data, name) if content.form == Form.PAGE else data
        flags |= ops.MODE_CHANGED * content.executable | content.closed << ops.CLOSED_SHIFT
        body = [ops.CREATE, [folder, name], flags, content.hash, content.size, _time(content), data, None]
        return FILE + topic + self._mint(topic, body, self._rules_for(content))

    def set_aside(self, base: Version, content: Content) -> Version:
        flags, data = whole_op(content)
        return self.mint_save(base, flags | ops.ASIDE | ops.COPY, content, data, None)

    def set_losers_aside(self, base: Version, log: FileLog, outcome: Outcome, but: bytes = b"") -> None:
        """Copy each JSON version that lost a value, so it stays recovered once the merge is replaced."""
        if outcome.form != Form.JSON:
            return
        covered = log.edited_aside.union(*(op.parents for op in log.deletes if op.kind == ops.DISCARD))
        for save in json_losers(log, outcome):
            if save.dot not in covered and save.hash != but:
                self.set_aside(base, content_of(log, Outcome([save], [save.dot]), self._state.content_hash))

    def keep_in_history(self, base: Version, content: Content) -> None:
        """Make `content` a version that `restore` can bring back, and show it nowhere."""
        is_known = any(
            save.hash == content.hash and not save.flags & ops.FOLDED
            for save in self.log_of(base).saves.values()
        )
        if not (is_known or whole_op(content)[0] & ops.BLANK):
            self._mint(key_of(base), [ops.DISCARD, b"".join(dots_of(self.set_aside(base, content)))])

    def move(self, version: Version, folder: Dot | None, name: bytes | None) -> None:
        self._moved.add(version)
        if folder is not None or name is not None:
            self._mint(key_of(version), [ops.MOVE, b"".join(dots_of(version)), folder, name])

    def closings(self, version: Version) -> Closings:
        """The privacy ops in force for the file that a version is part of."""
        log = self.log_of(version)
        lineages = set(map(log.lineage, dots_of(version)))
        shown_with = (group.lineages.keys() for group in groups(log, self._state.folders.places))
        return log.closings(lineages.union(*(each for each in shown_with if each & lineages)))

    def set_privacy(self, version: Version, closed: int, replaces: bytes) -> None:
        self._mint(key_of(version), [ops.SET_PRIVACY, b"".join(dots_of(version)), closed, replaces])

    def delete(self, version: Version, kind: int) -> None:
        heads = dots_of(version)
        body: list[Any] = [kind, b"".join(heads)]
        if len(heads) > 1:
            log, outcome = self.log_and_outcome(version)
            if outcome is not None:
                self.set_losers_aside(version, log, outcome)
        if kind == ops.DELETE_WITH_FOLDER:
            body.append(self.places_of(version)[0].folder)
        self._moved.add(version)
        self._mint(key_of(version), body)

    def mint_save(
        self, base: Version, flags: int, content: Content, data: Any, detail: bytes | None
    ) -> Version:
        flags |= ops.ASIDE * is_recovered(base)
        save = Save(
            b"", dots_of(base), b"", b"", flags, content.hash, content.size, _time(content), data, detail
        )
        return base[:1] + key_of(base) + self._mint(key_of(base), save.body(), self._rules_for(content))

    def _rules_for(self, content: Content) -> int:
        """Only pages need the newest, so a device that is not upgraded yet still takes all else."""
        return self._state.newest_rules if content.form == Form.PAGE else FIRST_RULES

    def _mint(self, topic: bytes, body: list[Any], rules: int = FIRST_RULES) -> Dot:
        dot = self._mint_op(topic, body, rules)
        self._minted.setdefault(topic, []).append(Op(dot, topic, body, rules=rules))
        return dot


def outcome_in(log: FileLog, version: Version) -> Outcome | None:
    return next(iter(outcomes(log, dots_of(version), by_key=not is_recovered(version))), None)


def whole_op(content: Content) -> tuple[int, Any]:
    """The flags and data of an op that carries all of `content`."""
    form, data = content.form, content.data or b""
    flags = int(form) | ops.EXECUTABLE * content.executable
    flags |= ops.VIEW_STATE * (content.handling == Handling.VIEW_STATE)
    flags |= ops.BY_ITEM * (form == Form.JSON and content.size <= MAX_TEXT_SIZE)
    if form == Form.BLOB:
        return flags, None
    if form == Form.PAGE:
        return flags | ops.BLANK * (not has_writing(data)), first_text(data)
    return flags | ops.BLANK * (not _NOT_SPACE.search(data)), data


def _time(content: Content) -> int:
    return max(-ops.MAX_TIME, min(content.mtime_ns, ops.MAX_TIME - 1))
