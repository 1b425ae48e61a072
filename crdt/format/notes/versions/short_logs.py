"""A page's latest versions, read from a checkpoint and the few ops after it. All of this is only a cache.

A version's page depends on its ancestors alone, so no late op outdates a checkpoint. What a short log does
not hold exactly, such as an older version or a merge, is left to the whole `FileLog`.
"""

from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

from ramet.crdt.clock import Dot
from ramet.crdt.format.notes.content import ContentHash, Form
from ramet.crdt.format.notes.entry import Version, dots_of, key_of
from ramet.crdt.format.notes.ops import CONTINUES, RESTATES, FileOp, Save, parse
from ramet.crdt.format.notes.versions.file_log import FileLog
from ramet.crdt.format.notes.versions.log_cache import MAX_CACHED_FILES, LogCache
from ramet.crdt.format.notes.versions.resolve import is_plain
from ramet.crdt.format.page.checkpoint import (
    Checkpoint,
    ShortPage,
    checkpoint_of,
    ops_since_merge,
    ops_to_keep,
)
from ramet.crdt.state import Op

LEAST_GAIN = 3
"""A checkpoint is made or moved on only if that spares this many ops."""
_PREFIX = 4


class Start(NamedTuple):
    """What a short log keeps of all that came before it."""

    dot: Dot
    hashes: bytes
    """The first bytes of each older version's hash."""
    page: Checkpoint


ReadRecent: TypeAlias = Callable[[bytes], tuple[Start, list[Op]] | None]
"""A topic's stored start, and its ops from that one on, in dot order."""


class ShortLog(FileLog):
    """The version at a checkpoint, as if it were the first, and the plain edits that follow from it."""

    def __init__(self, start: Start, ops: Iterable[FileOp | None]) -> None:
        super().__init__()
        self.start = start
        self._is_exact: dict[Dot, bool] = {}
        for op in filter(None, ops):
            self.add(op)

    def add(self, op: FileOp) -> None:
        if not (isinstance(op, Save) and op.form == Form.PAGE and is_plain(op)):
            return
        if op.dot == self.start.dot:
            super().add(op._replace(parents=(), flags=op.flags & ~(CONTINUES | RESTATES), data=None))
        elif op.flags & CONTINUES and len(op.parents) == 1 and op.parents[0] in self.saves:
            super().add(op)

    def empty_page(self) -> ShortPage:
        return ShortPage(self.start.page)

    def holds(self, dot: Dot, content_hash: ContentHash) -> bool:
        """Whether the version's page is the same here as in the whole log."""
        if dot not in self.saves:
            return False
        if dot not in self._is_exact:
            page = self.page([save := self.saves[dot]])
            assert isinstance(page, ShortPage)
            self._is_exact[dot] = page.is_exact and content_hash(page.render()) == save.hash
        return self._is_exact[dot]

    def may_have_had(self, content_hash: bytes) -> bool:
        """False only if no ancestor of a version here had these bytes."""
        return content_hash in self.hashes or content_hash[:_PREFIX] in self.start.hashes


class ShortLogs(LogCache):
    """The short logs of the pages last worked on. They come from `read_recent` and `shorten`."""

    def __init__(self, content_hash: ContentHash) -> None:
        super().__init__(lambda topic: [])
        self._content_hash = content_hash
        self.read_recent: ReadRecent = lambda topic: None
        self.edited: deque[bytes] = deque(maxlen=MAX_CACHED_FILES)
        """The topics of the pages last built for an edit, which are those worth a checkpoint."""

    def note_edit(self, topic: bytes) -> None:
        if topic in self.edited:
            self.edited.remove(topic)
        self.edited.append(topic)

    def _read(self, topic: bytes) -> FileLog | None:
        found = self.read_recent(topic)
        return found and ShortLog(found[0], map(parse, found[1]))

    def knowing(self, version: Version) -> ShortLog | None:
        """The short log that has a version, though perhaps not its page."""
        log, heads = self.find(key_of(version)), dots_of(version)
        return log if isinstance(log, ShortLog) and len(heads) == 1 and heads[0] in log.saves else None

    def holding(self, version: Version) -> ShortLog | None:
        """The short log that gives a version's page exactly."""
        log = self.knowing(version)
        return log if log and log.holds(dots_of(version)[0], self._content_hash) else None

    def shorten(self, version: Version, log: FileLog, keep: Iterable[Dot]) -> Start | None:
        """Start a short log for a version with one head, if that gains enough.

        It still has those of `keep` that follow the last merge. `log` must hold the version, and have
        built its page or its parent's, so that this is quick.
        """
        topic, (head,) = key_of(version), dots_of(version)
        if len(log.saves) <= LEAST_GAIN + 1 or log.saves[head].form != Form.PAGE:
            return None
        page, oldest = log.page([log.saves[head]]), min(keep, default=head)
        most = ops_since_merge(page)
        kept = max(ops_to_keep(page), min(most, sum(op.dot > oldest for op in page.ops)))
        if len(page.ops) - kept < LEAST_GAIN or kept > most:
            return None
        dot = page.ops[-kept - 1].dot
        with page.without_last(kept):
            checkpoint = checkpoint_of(page)
        if checkpoint is None:
            return None
        hashes = log.start.hashes if isinstance(log, ShortLog) else b""
        hashes += b"".join(save.hash[:_PREFIX] for save in log.saves.values() if save.dot < dot)
        short = ShortLog(
            Start(dot, hashes, checkpoint), sorted(save for save in log.saves.values() if save.dot >= dot)
        )
        if not short.holds(head, self._content_hash):
            return None
        self.drop(topic)
        self.put(topic, short)
        return short.start
