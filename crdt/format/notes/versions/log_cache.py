"""The files most recently worked on, with their ops parsed and their pages built."""

from ramet.crdt.format.notes.ops import FileOp
from ramet.crdt.format.notes.versions.file_log import FileLog
from ramet.crdt.state import ReadTopic

MAX_CACHED_FILES = 32
MAX_CACHED_BYTES = 6 << 20
# This many stay whatever their size, so that switching between two long notes rebuilds neither.
_ALWAYS_KEPT = 2


class LogCache:
    """Keeps the most recently used `FileLog`s, within a count and a size. Any other is read again."""

    def __init__(self, read_topic: ReadTopic) -> None:
        self._read_topic = read_topic
        self._logs: dict[bytes, FileLog] = {}

    def __len__(self) -> int:
        return len(self._logs)

    def __contains__(self, topic: bytes) -> bool:
        return topic in self._logs

    def get(self, topic: bytes) -> FileLog:
        log = self._logs.pop(topic, None)
        if log is None:
            self.put(topic, log := FileLog(self._read_topic(topic)))
        else:
            self._logs[topic] = log
        return log

    def put(self, topic: bytes, log: FileLog) -> None:
        """Cache a log, which must have all of the topic's ops."""
        if not log.saves or topic in self._logs:
            return
        # A file with one version is seldom read twice, so it replaces the last such file and evicts no other.
        if (
            len(log.saves) == 1
            and self._logs
            and len(self._logs[last := next(reversed(self._logs))].saves) == 1
        ):
            del self._logs[last]
        else:
            self._trim()
        self._logs[topic] = log

    def add(self, topic: bytes, op: FileOp) -> None:
        if log := self._logs.get(topic):
            log.add(op)
            if not log.complete:
                del self._logs[topic]

    def drop(self, topic: bytes) -> None:
        self._logs.pop(topic, None)

    def _trim(self) -> None:
        weight = 0
        for count, topic in enumerate(reversed(list(self._logs)), start=2):
            weight += self._logs[topic].weight
            if count > _ALWAYS_KEPT:
                self._logs[topic].forget_results()  # They are not part of the weight.
            if count > MAX_CACHED_FILES or (weight > MAX_CACHED_BYTES and count > _ALWAYS_KEPT):
                del self._logs[topic]
