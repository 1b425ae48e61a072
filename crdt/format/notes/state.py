"""The state of a notes space.

Memory holds the directories and a few views of each file. Everything else about a file is worked out from its
own topic when it is needed, so no op is ever too late to apply, on a snapshot or not.
"""

import hashlib
import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from ramet.crdt.clock import Dot
from ramet.crdt.format.notes import snapshot
from ramet.crdt.format.notes.content import Content, ContentHash, Form
from ramet.crdt.format.notes.entry import (
    FILE,
    FOLDER,
    IMPLIED_FOLDER,
    KEY_SIZE,
    Entry,
    Version,
    dots_of,
    is_folder,
    is_recovered,
    key_of,
)
from ramet.crdt.format.notes.known import is_known
from ramet.crdt.format.notes.ops import FOLDED, FileOp, Save, parse
from ramet.crdt.format.notes.purges import Purges
from ramet.crdt.format.notes.tree.folder_moves import FolderMoves
from ramet.crdt.format.notes.tree.folders import DISMISS, Folders
from ramet.crdt.format.notes.tree.projection import Projection, wanted_by
from ramet.crdt.format.notes.tree.view import IS_BLOB, IS_PLAIN, View
from ramet.crdt.format.notes.versions.file_log import FileLog
from ramet.crdt.format.notes.versions.log_cache import LogCache
from ramet.crdt.format.notes.versions.merge import Outcome, content_of, outcomes, text_of
from ramet.crdt.format.notes.versions.recent_patches import RecentPatches
from ramet.crdt.format.notes.versions.resolve import first_view, is_plain, plain_view_after, resolve
from ramet.crdt.format.notes.versions.short_logs import ShortLogs
from ramet.crdt.format.page import RULE_SETS, Page, sole_text
from ramet.crdt.plain import MISSHAPEN
from ramet.crdt.state import MAIN_TOPIC, Op, ReadTopic

_MOVES_FOR_A_MERGE = 32
"""Showing this many files at new paths takes about as long as merging one."""
_MOVES_AT_ONCE = 256


class NotesState:
    """Owns what a notes space shows: its folders, and the files at each path.

    The same ops give the same entries and digest, in any order. `apply` may put off merging a file, but every
    method that tells what is shown finishes that work first. It never mints an op or touches the disk.
    """

    def __init__(self, read_topic: ReadTopic, content_hash: ContentHash) -> None:
        self._read_log = read_topic
        self.content_hash = content_hash
        self.newest_rules = max(RULE_SETS)
        """The rule set that new page ops are written under."""
        self.folders = Folders()
        self.logs = LogCache(self.read_topic)
        self.short_logs = ShortLogs(content_hash)
        self.recent_patches = RecentPatches()
        self.retained_blobs: dict[bytes, int] = {}
        """The size of each blob that a version refers to, current or not, until it is folded."""
        self.dismissed: set[bytes] = set()
        self.purges = Purges()
        self.holds_purged_ops = False
        """True while the log has ops of a purged file, until a base leaves them out."""
        self.not_plain: dict[bytes, dict[bytes, None]] = {}
        """By name, the topics that have been deleted or merged. A hint for finding a file that left."""
        self._views: dict[bytes, tuple[View, ...]] = {}
        self._topics_in: dict[Dot, dict[bytes, None]] = {}
        self._projection = Projection(self.folders)
        self._dirty: dict[bytes, None] = {}
        """The topics whose views are out of date, because an op needs the file's whole history."""
        self._moves = FolderMoves(self.folders, self._projection, self._views, self._dirty)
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

    @property
    def unsettled(self) -> bool:
        return bool(self._dirty or self._moves.pending)

    def settle(self, limit: int = 20) -> bool:
        """Bring up to `limit` files' views up to date. Returns True if more remain."""
        if self._moves.pending:
            self._moves.follow(limit * _MOVES_FOR_A_MERGE)
            return self.unsettled
        for _ in range(min(limit, len(self._dirty))):
            topic = next(reversed(self._dirty))
            self.set_views(
                topic, resolve(topic, self.logs.get(topic), self.folders.places, self.content_hash)
            )
            del self._dirty[topic]
        return bool(self._dirty)

    # What is shown. These settle every file first.

    @property
    def projection(self) -> Projection:
        while self._dirty or self._moves.pending:
            self.settle(sys.maxsize)
        return self._projection

    @property
    def views(self) -> dict[bytes, tuple[View, ...]]:
        """The views of each topic, including those of deleted files."""
        while self._dirty or self._moves.pending:
            self.settle(sys.maxsize)
        return self._views

    @property
    def file_count(self) -> int:
        return len(self.projection.files)

    def entry(self, path: bytes) -> Entry | None:
        return self.projection.entry(path)

    def entries(self) -> Iterator[Entry]:
        """Folders, then files, in no particular order."""
        projection = self.projection
        return filter(None, map(projection.entry, chain(projection.folders, projection.files)))

    def entries_of(self, version: Version) -> list[Entry]:
        """Where the file or folder of some version is shown now."""
        if version.startswith(IMPLIED_FOLDER):
            paths = {version[1:]}
        elif version.startswith(FOLDER):
            places = (self.folders.places.get(node) for node in dots_of(version) or [b""])
            paths = {place.path for place in places if place and not place.deleted}
        else:
            paths = {self._projection.path_of(*wanted) for wanted in self.wanted(key_of(version))}
        entries = (self.entry(path) for path in sorted(paths))
        return [entry for entry in entries if entry and entry.is_folder == is_folder(version)]

    def wanted(self, topic: bytes) -> list[tuple[bytes, View]]:
        """The paths that a topic's files ask for, before suffixes."""
        places = self.folders.places
        return [w for view in self.views.get(topic, ()) if (w := wanted_by(view, places.get(view.folder)))]

    def drain_changes(self, most: int = sys.maxsize) -> list[bytes]:
        """Paths whose entries may have changed since they were given. The first call starts the record."""
        projection = self.projection
        changed = projection.changed or {}
        taken = sorted(changed.popitem()[0] for _ in range(min(most, len(changed))))
        projection.changed = changed or {}  # An emptied table keeps its size.
        return taken

    def blobs(self) -> Iterator[tuple[bytes, int]]:
        """The hash and size of each file shown that is a blob."""
        return ((view.hash, view.size) for view in self.projection.files.values() if view.flags & IS_BLOB)

    def digest(self) -> bytes:
        total = self.projection.total % (1 << 256)
        closings = sorted(dot for of_node in self.folders.privacy.closings.values() for dot in of_node)
        return hashlib.sha256(b"".join((total.to_bytes(32), *sorted(self.dismissed), *closings))).digest()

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
        log, outcome = self._outcome(version, self._short_log(version))
        return text_of(log, outcome) if outcome else None

    def content(self, version: Version) -> Content | None:
        log, outcome = self._outcome(version, self._short_log(version))
        return content_of(log, outcome, self.content_hash) if outcome else None

    def page(self, version: Version) -> Page | None:
        """The page of a version, or None if it is no page. It is cached: read it at once, never change it."""
        log, outcome = self._outcome(version)
        return log.page(outcome.members) if outcome and outcome.form == Form.PAGE else None

    def lacks_lines(self, version: Version) -> bool:
        """Whether a version is a page of which compaction dropped some lines."""
        return not self._short_log(version) and bool((page := self.page(version)) and not page.complete)

    def lacks_text(self, version: Version) -> bool:
        """Whether a version edits a page whose text compaction dropped. Saving it again restores that."""
        topic, heads = key_of(version), dots_of(version)
        if self.sole_version(topic):
            return False
        shown = [view for _, view in self.wanted(topic) if view.version[1:] == version[1:]]
        if not shown or len(heads) > 1:
            return False
        return self.logs.get(topic).saves[heads[0]].hash != shown[0].hash

    # The rest of `State`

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

    def _outcome(self, version: Version, log: FileLog | None = None) -> tuple[FileLog, Outcome | None]:
        log, heads = log or self.logs.get(key_of(version)), dots_of(version)
        found = outcomes(log, heads, by_key=not is_recovered(version)) if log.knows(heads) else []
        return log, found[0] if found else None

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
        self.recent_patches.clear()
        self.set_views(topic, ())

    def _apply_to_file(self, topic: bytes, op: FileOp, latest: dict[bytes, View]) -> None:
        if isinstance(op, Save) and op.form == Form.BLOB and not op.flags & FOLDED:
            self.retained_blobs[op.hash] = op.size
        views = (latest[topic],) if topic in latest else self._views.get(topic)
        if topic in self._dirty:
            return
        if views is None and isinstance(op, Save) and is_plain(op) and not op.parents:
            latest[topic] = first_view(topic, op)
        elif views and (view := plain_view_after(views[0], op)):
            latest[topic] = view
            if isinstance(op, Save):
                self.recent_patches.add(op)
        else:
            self._dirty[topic] = None

    def set_views(self, topic: bytes, views: tuple[View, ...]) -> None:
        before = self._views.get(topic)
        if views == before:
            return
        places, projection = self.folders.places, self._projection
        if before and self._moves.pending:
            self._moves.follow_file(topic)
        for view in before or ():
            self._topics_in[view.folder].pop(topic, None)
            if wanted := wanted_by(view, places.get(view.folder)):
                projection.remove_file(*wanted)
        self._views[topic] = views
        for view in views:
            self._topics_in.setdefault(view.folder, {})[topic] = None
            if not view.flags & IS_PLAIN:
                self.not_plain.setdefault(view.name, {})[topic] = None
            if wanted := wanted_by(view, places.get(view.folder)):
                projection.add_file(*wanted)
