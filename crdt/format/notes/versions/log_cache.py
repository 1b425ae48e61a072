"""The files most recently worked on, with their ops parsed and their pages built."""

from ramet.crdt.format.notes.ops import FileOp
from ramet.crdt.format.notes.versions.file_log import FileLog
from ramet.crdt.state import ReadTopic

MAX_CACHED_FILES = 32
MAX_CACHED_BYTES = 6 << 20
# This many stay whatever their size, so that switching between two long notes rebuilds neither.
_ALWAYS_KEPT = 2
# A log that only takes in ops, as when a peer types, would grow for ever.
_MOST_UNUSED_OPS = 1000


class LogCache:
    """Keeps the most recently used `FileLog`s, within a count and a size. Any other is read again."""

    def __init__(self, read_topic: ReadTopic) -> None:
        self._read_topic = read_topic
        self._logs: dict[bytes, FileLog] = {}
        self._unused_ops: dict[bytes, int] = {}
        self._may_be_too_full = False

    def __len__(self) -> int:
        return len(self._logs)

    def __contains__(self, topic: bytes) -> bool:
        return topic in self._logs

    def get(self, topic: bytes) -> FileLog:
        return self.find(topic) or FileLog()

    def find(self, topic: bytes) -> FileLog | None:
        if log := self._logs.pop(topic, None):
            self._logs[topic] = log
            self._unused_ops.pop(topic, None)
        elif log := self._read(topic):
            self.put(topic, log)
        return log

    def _read(self, topic: bytes) -> FileLog | None:
        return FileLog(self._read_topic(topic))

    def put(self, topic: bytes, log: FileLog) -> None:
        """Cache a log, which must have all of the topic's ops."""
        if not log.saves or topic in self._logs:
            return
        self.trim()
        # A file with one version is seldom read twice, so it replaces the last such file and evicts no other.
        if (
            len(log.saves) == 1
            and self._logs
            and len(self._logs[last := next(reversed(self._logs))].saves) == 1
        ):
            self.drop(last)
        else:
            self._may_be_too_full = True
        self._logs[topic] = log

    def add(self, topic: bytes, op: FileOp) -> None:
        if log := self._logs.get(topic):
            log.add(op)
            unused = self._unused_ops[topic] = self._unused_ops.get(topic, 0) + 1
            if not log.complete or unused > _MOST_UNUSED_OPS:
                self.drop(topic)

    def drop(self, topic: bytes) -> None:
        self._logs.pop(topic, None)
        self._unused_ops.pop(topic, None)

    def trim(self) -> None:
        """Drop what the last `put` left no room for. That takes time, so the save that caused it goes first.

        If nobody calls it, the next `put` does.
        """
        if not self._may_be_too_full:
            return
        weight, self._may_be_too_full = 0, False
        for count, topic in enumerate(reversed(list(self._logs)[:-1]), start=2):
            weight += self._logs[topic].weight
            if count > _ALWAYS_KEPT:
                self._logs[topic].forget_results()  # They are not part of the weight.
            if count >= MAX_CACHED_FILES or (weight > MAX_CACHED_BYTES and count > _ALWAYS_KEPT):
                self.drop(topic)
