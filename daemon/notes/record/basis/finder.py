"""Finds the basis of a save. Evidence of reads decides first, and likeness of text after it."""

import os
from functools import partial
from pathlib import Path

from ramet.crdt.author.notes.forms import IGNORE_FILE, is_text
from ramet.crdt.clock import clock_of, make_dot, writer_of
from ramet.crdt.format.notes.content import Content, Form, Handling
from ramet.crdt.format.notes.entry import RECOVERED_FILE, is_recovered, key_of, make_version
from ramet.crdt.format.notes.ops import DISCARD, Delete
from ramet.daemon.notes.content.reader import Reading, begins_with
from ramet.daemon.notes.disk.exact_folder import ExactFolder
from ramet.daemon.notes.disk.folder import name_of
from ramet.daemon.notes.ledger.records import NO_FILE, Record
from ramet.daemon.notes.record.basis import past_arrivals
from ramet.daemon.notes.record.basis.basis import Basis, OneOfSeveral, Sure, Unknown, listed
from ramet.daemon.notes.record.basis.buffers import Buffers
from ramet.daemon.notes.record.basis.git_index import is_from_git
from ramet.daemon.notes.rules.shared_rules import may_be_unaware
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.reads import Reads, Seen

_MAX_COMPARED_WITH_AN_APPEND = 64 << 10
"""Beyond so many bytes of earlier versions, only the first and the last are read."""


def _discards_a_shown_copy(op: Delete) -> bool:
    """A copy that is kept only for the history is discarded by the very next op of its commit."""
    return op.kind == DISCARD and op.parents != (make_dot(clock_of(op.dot) - 1, writer_of(op.dot)),)


class BasisFinder:
    """It changes nothing. A save with no arrival before it costs no look at the disk or at any text."""

    def __init__(self, root: Path, folder: ExactFolder, log: LogView, reads: Reads) -> None:
        self._root = root
        self._folder = folder
        self._log = log
        self._reads = reads

    def basis_of(self, record: Record, reading: Reading, source: bytes) -> Basis:
        """`record` is what the file held before, and `source` is the path that was read."""
        basis = self._likeliest(record, reading, source)
        if isinstance(basis, Unknown) or not (
            record.past_arrivals or (record.earlier and isinstance(basis, OneOfSeveral))
        ):
            return basis
        takes_one_back = past_arrivals.takes_one_back(self._log, record, basis.version, reading)
        return listed(basis) if takes_one_back else basis

    def _likeliest(self, record: Record, reading: Reading, source: bytes) -> Basis:
        content = reading.content
        if record.unsure or not self._log.state.knows(record.version):
            return Unknown(record.version)
        if content.hash == record.hash:
            return Sure(record.version)
        if record.path == IGNORE_FILE:  # A rule that is dropped leaks files, and no listing undoes that.
            is_unread = self._seen(record, reading, source) is Seen.NO
            if may_be_unaware(self._log, record, reading, is_unread):
                return Unknown(record.version)
        if not record.earlier or content.handling == Handling.VIEW_STATE:
            return Sure(record.version)
        if self._is_recovered_copy(record, content):
            return Sure(record.version)
        is_whole = content.data is None or (
            content.form == Form.INLINE and not is_text(name_of(record.path), content.data)
        )
        if is_whole:
            return self._without_texts(record, reading, source)
        if (current := self._log.state.read(record.version)) is None:
            basis = self._without_texts(record, reading, source)
            is_compacted = basis.version == record.version and not self._log.state.content(record.version)
            # Without the text that was replaced, `review` could not list what the save removes.
            return Unknown(record.version) if is_compacted else basis
        return self._after_arrival(record, current, reading, source)

    def _without_texts(self, record: Record, reading: Reading, source: bytes) -> Sure:
        """If nothing read what arrived, the save is its rival: the two merge, or one is recovered."""
        if (
            record.was_touched
            or self._seen(record, reading, source) is not Seen.NO
            or begins_with(self._folder, source, reading, record)
            or self._is_from_git(reading, source)
        ):
            return Sure(record.version)
        if (oldest := record.first_text) == NO_FILE:
            return Sure(record.version if record.came_with_join else NO_FILE)
        return Sure(oldest if self._log.state.knows(oldest) else NO_FILE)

    def _after_arrival(self, record: Record, current: bytes, reading: Reading, source: bytes) -> Basis:
        data = reading.content.data or b""
        if len(current) < record.stat.size and begins_with(self._folder, source, reading, record):
            current = data[: record.stat.size]  # Compaction has dropped lines that the file still has.
        if data.startswith(current) and (basis := self._of_an_append(record, current, data)):
            return basis
        seen = self._seen(record, reading, source)
        if seen is Seen.NO and record.was_touched:
            seen = Seen.UNKNOWN
        if seen is Seen.AT_LEISURE and reading.content.form == Form.JSON:
            seen = Seen.BRIEFLY  # A backup may have read it, and programs seldom reload settings.
        from ramet.daemon.notes.record.basis.after_arrival import SaveAfterArrival  # Few saves get here.

        save = SaveAfterArrival(self._log, record, current, reading, seen)
        return save.basis(partial(self._is_from_git, reading, source))

    def _is_recovered_copy(self, record: Record, content: Content) -> bool:
        """Whether its own copy was moved over it from `Recovered/`. That is a choice, and no old buffer."""
        state, topic = self._log.state, key_of(record.version)
        if state.sole_version(topic):
            return False
        for path, view in state.wanted(topic):
            is_same = is_recovered(view.version) and view.hash == content.hash
            # One that is yet to be written here, or whose name this disk refuses, is missing too.
            if is_same and self._log.record_at(path) and not self._folder.stat(path):
                return True
        # That the copy has gone may be recorded first. A move keeps its time, which a save does not.
        log = state.logs.get(topic)
        discards = (op for op in log.deletes if _discards_a_shown_copy(op) and self._log.has_own_op([op.dot]))
        copies = filter(
            None, (state.content(make_version(RECOVERED_FILE, topic, op.parents)) for op in discards)
        )
        grain = self._folder.abilities.time_grain_ns
        return any(
            each.hash == content.hash and abs(each.mtime_ns - content.mtime_ns) < grain for each in copies
        )

    def _of_an_append(self, record: Record, current: bytes, data: bytes) -> Basis | None:
        """`>>` reads nothing. None if a peer cut the end off, since an old buffer then looks the same."""
        read, ends = Buffers(self._log).text, (record.earlier[0], record.earlier[-1])
        is_small = len(current) * len(record.earlier) <= _MAX_COMPARED_WITH_AN_APPEND
        found = {each: read(each) or b"" for each in (record.earlier if is_small else dict.fromkeys(ends))}
        if any(len(found[each]) > len(current) and found[each].startswith(current) for each in ends):
            return None
        if record.tail:  # Its writer goes on from the displaced copy, and may repeat lines of that.
            return Sure(record.version)
        texts = found.values()
        added = filter(None, map(bytes.strip, data[len(current) :].splitlines()))
        if any(line in text for line in added for text in texts):
            from ramet.daemon.notes.record.basis.stale_saves import revived_lines

            if revived_lines(current, data, texts):
                return OneOfSeveral(record.version, revives_lines=True)
        return Sure(record.version)

    def _seen(self, record: Record, reading: Reading, source: bytes) -> Seen:
        return self._reads.before_save(source, record, reading.stat)

    def _is_from_git(self, reading: Reading, source: bytes) -> bool:
        return is_from_git(self._root / os.fsdecode(source), reading.stat)
