"""The state of a notes space.

Memory holds the directories and a few views of each file. Everything else about a file is worked out from its
own topic when it is needed, so no op is ever too late to apply, on a snapshot or not.
"""

import hashlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from ramet.crdt.clock import Dot
from ramet.crdt.format.notes import snapshot
from ramet.crdt.format.notes.content import Content, ContentHash, Form
from ramet.crdt.format.notes.entry import (
    FILE,
    FOLDER,
    IMPLIED_FOLDER,
    KEY_SIZE,
    Version,
    dots_of,
    is_recovered,
    key_of,
)
from ramet.crdt.format.notes.known import is_known
from ramet.crdt.format.notes.ops import FOLDED, FileOp, Save, parse
from ramet.crdt.format.notes.purges import Purges
from ramet.crdt.format.notes.shown_files import ShownFiles
from ramet.crdt.format.notes.tree.folders import DISMISS, Folders
from ramet.crdt.format.notes.tree.view import IS_PLAIN, View
from ramet.crdt.format.notes.versions.file_log import FileLog
from ramet.crdt.format.notes.versions.log_cache import LogCache
from ramet.crdt.format.notes.versions.merge import Outcome, content_of, outcomes, text_of
from ramet.crdt.format.notes.versions.recent_patches import RecentPatches
from ramet.crdt.format.notes.versions.recent_texts import RecentTexts
from ramet.crdt.format.notes.versions.resolve import first_view, is_plain, plain_view_after
from ramet.crdt.format.notes.versions.short_logs import ShortLogs
from ramet.crdt.format.page import RULE_SETS, Page, sole_text
from ramet.crdt.plain import MISSHAPEN
from ramet.crdt.state import MAIN_TOPIC, Op, ReadTopic

_MOVES_AT_ONCE = 256


class NotesState(ShownFiles):
    """Takes in ops, keeps what is shown up to date with them, and reads any version of a file.

    The same ops give the same entries and digest, in any order. It never mints an op or touches the disk.
    """

    def __init__(self, read_topic: ReadTopic, content_hash: ContentHash) -> None:
        super().__init__(LogCache(self.read_topic), content_hash)
        self._read_log = read_topic
        self.newest_rules = max(RULE_SETS)
        """The rule set that new page ops are written under."""
        self.short_logs = ShortLogs(content_hash)
        self.recent_patches = RecentPatches()
        self.recent_texts = RecentTexts()
        self.retained_blobs: dict[bytes, int] = {}
        """The size of each blob that a version refers to, current or not, until it is folded."""
        self.dismissed: set[bytes] = set()
        self.purges = Purges()
        self.holds_purged_ops = False
        """True while the log has ops of a purged file, until a base leaves them out."""
        self._main_ops = bytearray()
        self._folders_when_folded = Folders()

    def read_topic(self, topic: bytes) -> list[Op]:
        return [] if topic in self.purges.topics else self._read_log(topic)

    # Taking in ops

    def understands(self, op: Op) -> bool:
        return op.rules <= self.newest_rules and is_known(op)

    def apply(self, ops: Sequence[Op]) -> None:
        if main := [(op.dot, op.body) for op in ops if op.topic == MAIN_TOPIC]:
            self._main_ops += snapshot.pack_ops(main)
            self._apply_main(main)
        latest: dict[bytes, View] = {}
        for op in ops:
            if op.topic in self.purges.topics:
                self.holds_purged_ops = True
            elif len(op.topic) == KEY_SIZE and (parsed := parse(op)):
                self.logs.add(op.topic, parsed)
                self.short_logs.add(op.topic, parsed)
                self._apply_to_file(op.topic, parsed, latest)
        for topic, view in latest.items():
            self.set_views(topic, (view,))

    def forget_recent(self) -> None:
        """Drop what was kept of new ops for writing their files."""
        self.recent_patches.clear()
        self.recent_texts.clear()

    def trim_caches(self) -> None:
        self.logs.trim()
        self.short_logs.trim()

    # Versions, past ones too

    def knows(self, version: Version) -> bool:
        if version.startswith(IMPLIED_FOLDER):
            return True
        if version.startswith(FOLDER):
            return all(node in self.folders.keys for node in dots_of(version))
        topic = key_of(version)
        if any(view.version[1:] == version[1:] for view in self._views.get(topic, ())):
            return True
        if self.recent_patches.starts_at(heads := dots_of(version)) or self.short_logs.knowing(version):
            return True
        return self.logs.get(topic).knows(heads)

    def sole_version(self, topic: bytes) -> Version | None:
        """The version that all of a file's others lead to, unless any was deleted, set aside or folded."""
        views = self.views.get(topic)
        return views[0].version if views and views[0].flags & IS_PLAIN else None

    def was_once(self, version: Version, content_hash: bytes) -> bool:
        """Whether any version of the same file had these bytes."""
        topic = key_of(version)
        short = self.short_logs.knowing(version) if version == self.sole_version(topic) else None
        return (not short or short.may_have_had(content_hash)) and content_hash in self.logs.get(topic).hashes

    def read(self, version: Version) -> bytes | None:
        """None for a blob, and for a version that is unknown or whose content was folded away."""
        if (text := self._first_text(version)) is not None:
            return text
        log, outcome = self.outcome(version, self._short_log(version))
        return text_of(log, outcome) if outcome else None

    def content(self, version: Version) -> Content | None:
        log, outcome = self.outcome(version, self._short_log(version))
        return content_of(log, outcome, self.content_hash) if outcome else None

    def page(self, version: Version) -> Page | None:
        """The page of a version, or None if it is no page. It is cached: read it at once, never change it."""
        log, outcome = self.outcome(version)
        return log.page(outcome.members) if outcome and outcome.form == Form.PAGE else None

    def outcome(self, version: Version, log: FileLog | None = None) -> tuple[FileLog, Outcome | None]:
        """What a version is made of, in `log` or else the whole log. None if that log lacks it."""
        log, heads = log or self.logs.get(key_of(version)), dots_of(version)
        found = outcomes(log, heads, by_key=not is_recovered(version)) if log.knows(heads) else []
        return log, found[0] if found else None

    def lacks_lines(self, version: Version) -> bool:
        """Whether a version is a page of which compaction dropped some lines."""
        return not self._short_log(version) and bool((page := self.page(version)) and not page.complete)

    def lacks_text(self, version: Version) -> bool:
        """Whether a version edits a page whose text compaction dropped. Saving it again restores that."""
        topic, heads = key_of(version), dots_of(version)
        if self.sole_version(topic):
            return False
        shown = [view for _, view in self.wanted(topic) if view.version[1:] == version[1:]]
        if shown and len(heads) == 1:
            return self.logs.get(topic).saves[heads[0]].hash != shown[0].hash
        return bool(self._heads_shown_with_gaps(version)) and self.lacks_lines(version)

    def fills_gaps(self, version: Version) -> bool:
        """Whether a version is a whole merge, of which only a part is shown, and that part lacks lines.

        That happens when a peer replaces the other part by a file that is no page. Saving it again mends it.
        """
        heads = dots_of(version)
        shown = self._heads_shown_with_gaps(version) if len(heads) > 1 else set()
        return bool(shown) and not shown.issuperset(heads) and not self.lacks_lines(version)

    def _heads_shown_with_gaps(self, version: Version) -> set[Dot]:
        """The heads of each shown page that lacks lines, and has a head in common with `version`."""
        shown = (view.version for _, view in self.wanted(key_of(version)))
        related = (each for each in shown if not set(dots_of(each)).isdisjoint(dots_of(version)))
        return {dot for each in related if self.lacks_lines(each) for dot in dots_of(each)}

    # The rest of `State`

    def digest(self) -> bytes:
        total = self.projection.total % (1 << 256)
        closings = sorted(dot for of_node in self.folders.privacy.closings.values() for dot in of_node)
        return hashlib.sha256(b"".join((total.to_bytes(32), *sorted(self.dismissed), *closings))).digest()

    def dump(self) -> bytes:
        return b"".join(self.dump_in_pieces())

    def dump_in_pieces(self) -> Iterator[bytes]:
        return snapshot.packing(bytes(self._main_ops), self.views.copy(), self.retained_blobs.copy())

    def load(self, data: bytes) -> None:
        try:
            main_ops, views, self.retained_blobs = snapshot.unpack(data)
            self._main_ops += main_ops
            self._apply_main(snapshot.unpack_ops(main_ops))
            self._moves.follow(sys.maxsize)
            for topic, of_topic in views.items():
                self.set_views(topic, of_topic)
        except MISSHAPEN as error:
            raise ValueError(f"not a snapshot of notes: {error}") from error

    def fold(self, topic: bytes, old: list[Op], recent: list[Op]) -> list[Op]:
        """Call it for the main topic first: which files are dead depends on the folders of that time."""
        from ramet.crdt.format.notes.versions.fold import fold_file

        if topic == MAIN_TOPIC:
            self._folders_when_folded = Folders()
            self._folders_when_folded.apply((op.dot, op.body) for op in old)
            return old
        return fold_file(old, recent, self._folders_when_folded.places, self.folders.places)

    def describe(self, op: Op) -> tuple[str, dict[str, Any]]:
        from ramet.crdt.format.notes.describe import describe_op

        name, fields = describe_op(op)
        paths = [path for path, _ in self.wanted(op.topic)] or [
            view.name for view in self.views.get(op.topic, ())
        ]
        return name, ({"file": paths[0].decode(errors="backslashreplace")} if paths else {}) | fields

    def _first_text(self, version: Version) -> bytes | None:
        """The text of a file that has one op, as nearly all do in a first sync, without a `FileLog`."""
        topic = key_of(version)
        views = self._views.get(topic)
        if not views or version != FILE + topic + views[0].placed:
            return None
        if topic in self.logs and len(self.logs.get(topic).saves) > 1:
            return None
        ops = self.read_topic(topic)
        if ops and ops[0].dot == views[0].placed and type(save := parse(ops[0])) is Save and is_plain(save):
            return sole_text(save.data)
        if topic not in self.logs:
            self.logs.put(topic, FileLog(ops))  # The caller needs it next, and would read every op again.
        return None

    def _short_log(self, version: Version) -> FileLog | None:
        is_quicker = (topic := key_of(version)) in self.short_logs or topic not in self.logs
        return self.short_logs.holding(version) if is_quicker else None

    def _apply_main(self, ops: list[tuple[Dot, Any]]) -> None:
        for dot, body in ops:
            for topic in self.purges.take(dot, body):
                self._forget(topic)
            match body:
                case [int(kind), bytes(item)] if kind == DISMISS:
                    self.dismissed.add(item)
        projection, closed_before = self._projection, dict(self.folders.privacy.closings)
        moved = self.folders.apply(ops)
        closings = self.folders.privacy.closings
        for node in closed_before.keys() | closings.keys():
            if node in moved or closed_before.get(node) != closings.get(node):
                for place in filter(None, (moved.get(node), self.folders.places.get(node))):
                    projection.note_privacy(place.path)
        for node, before in moved.items():
            self._moves.add(node, before, self._topics_in.get(node, {}))
        self._moves.follow(_MOVES_AT_ONCE)

    def _forget(self, topic: bytes) -> None:
        """The topic stays known, with no views, so that a new file of that name gets another."""
        self.holds_purged_ops = self.holds_purged_ops or bool(self._read_log(topic))
        self._dirty.pop(topic, None)
        self.logs.drop(topic)
        self.short_logs.drop(topic)
        self.forget_recent()
        self.set_views(topic, ())

    def _apply_to_file(self, topic: bytes, op: FileOp, latest: dict[bytes, View]) -> None:
        if isinstance(op, Save) and op.form == Form.BLOB and not op.flags & FOLDED:
            self.retained_blobs[op.hash] = op.size
        views = (latest[topic],) if topic in latest else self._views.get(topic)
        if topic in self._dirty:
            return
        if views is None and isinstance(op, Save) and is_plain(op) and not op.parents:
            latest[topic] = first_view(topic, op)
            self.recent_texts.add(latest[topic].version, sole_text(op.data))
        elif views and (view := plain_view_after(views[0], op)):
            latest[topic] = view
            if isinstance(op, Save):
                self.recent_patches.add(op)
        else:
            self._dirty[topic] = None
