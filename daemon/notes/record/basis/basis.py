"""What the writer of some bytes had seen. Evidence of reads decides first, and likeness of text after it."""

import os
import re
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeAlias

from ramet.crdt.author.notes.forms import IGNORE_FILE, is_text
from ramet.crdt.format.notes.content import Content, Form, Handling
from ramet.crdt.format.notes.entry import RECOVERED_FILE, Version, is_recovered, key_of, make_version
from ramet.crdt.format.notes.ops import DISCARD
from ramet.daemon.notes.content.reader import Reading, begins_with
from ramet.daemon.notes.disk.exact_folder import ExactFolder
from ramet.daemon.notes.disk.folder import name_of
from ramet.daemon.notes.ledger.records import NO_FILE, Record
from ramet.daemon.notes.record.basis import past_arrivals
from ramet.daemon.notes.record.basis.buffers import (
    LIFE_OF_A_BUFFER_NS,
    LIFE_OF_AN_UNSAVED_BUFFER_NS,
    Buffers,
    has_lately_had_another_file,
)
from ramet.daemon.notes.record.basis.git_index import is_from_git
from ramet.daemon.notes.rules.shared_rules import may_be_unaware
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.reads import Reads, Seen, could_be_noticed, time_on_disk_ns

READING_TIME_NS = 10 * 10**9
"""A person needs about this long to see a line arrive and to change it."""
_MAX_COMPARED_BY_KEY = 256 << 10
"""Larger JSON is compared by line, which is quicker."""
_MAX_COMPARED_WITH_AN_APPEND = 64 << 10
"""Beyond so many bytes of earlier versions, only the first and the last are read."""
_NAME_BY_EDITOR = rb"(?i)\d{4}|\d[-_. ]\d|untitled|today"
"""Two devices come up with such a name by themselves, and fill the note from one template of any size."""


class Sure(NamedTuple):
    """The save may delete what this version had."""

    version: Version


class OneOfSeveral(NamedTuple):
    """The save may delete what the likeliest version had."""

    version: Version
    drops_writing: bool = False
    """It takes back a peer's writing that its writer may never have seen, so `review` must list it."""
    revives_lines: bool = False
    """It brings back lines that a peer deleted, which `review` lists too."""


class Unknown(NamedTuple):
    """The save may delete nothing of any version."""

    near: Version | None = None
    is_default: bool = False
    """An editor wrote these settings by itself."""
    own_copy: bytes = b""
    """The hash of a text that this disk held. Lines of that may go, and `review` lists them."""


Basis: TypeAlias = Sure | OneOfSeveral | Unknown


def listed(basis: Basis) -> Basis:
    """The same guess, with `review` listing what the save removes."""
    return basis if isinstance(basis, Unknown) else OneOfSeveral(*basis)._replace(drops_writing=True)


class _SaveAfterArrival:
    """A text that was saved over a peer's change: which version it edits, and whether `review` lists it."""

    def __init__(self, log: LogView, record: Record, current: bytes, reading: Reading, seen: Seen) -> None:
        from ramet.daemon.notes.record.basis.stale_saves import Comparison
        from ramet.daemon.notes.record.basis.texts import is_json

        self._log, self._record, self._reading, self._seen = log, record, reading, seen
        self._age_ns = time_on_disk_ns(record.stat, reading.stat)
        self._unhurried = seen is Seen.AT_LEISURE or self._age_ns >= READING_TIME_NS
        data, buffers = reading.content.data or b"", Buffers(log)
        self._texts = texts = Comparison(
            data,
            current,
            record.earlier,
            buffers.text,
            unhurried=self._unhurried and seen is not Seen.NO,
            is_json=len(data) + len(current) <= _MAX_COMPARED_BY_KEY and is_json(reading.content),
            is_unread=seen is Seen.NO,
        )
        self._are_cut = buffers.are_cut
        self._may_be_compacted = record.earlier[0] in buffers.gone or (
            texts.removes_arrivals and buffers.are_cut
        )

    def basis(self, file: Path) -> Basis:
        record, is_page = self._record, self._reading.content.form == Form.PAGE
        stale = self._stale_version()
        if stale == NO_FILE and (record.came_with_join or not is_page):
            # Few buffers are older than the join, and programs write data whole. So this is likely no editor.
            return OneOfSeveral(record.version, drops_writing=True)
        if stale and self._seen is not Seen.NO and self._log.state.lacks_lines(stale):
            # Lines whose text is gone could be deleted there, but not listed.
            return OneOfSeveral(record.version, drops_writing=True)
        if stale is not None and not is_from_git(file, self._reading.stat):
            return self._as_edit_of(stale)
        revives = self._revives_lines() and not is_from_git(file, self._reading.stat)
        return OneOfSeveral(record.version, self._may_not_have_seen_it(), revives)

    def _stale_version(self) -> Version | None:
        """The earlier version that the save most likely edits. None if that is the one that arrived."""
        record, seen, texts = self._record, self._seen, self._texts
        if seen is Seen.NO:
            return texts.closest_without_the_arrival(are_exact=not (self._are_cut or record.own_copy))
        is_deleted_again = record.came_back and could_be_noticed(record.stat, self._reading.stat)
        if seen is Seen.AT_LEISURE or is_deleted_again or (seen is Seen.BRIEFLY and texts.only_removes):
            return None
        return texts.closer_than_the_arrival(may_be_new=seen is Seen.UNKNOWN and not self._unhurried)

    def _as_edit_of(self, stale: Version) -> Basis:
        """It is listed if the buffer may hold some other text, which lacks words of `stale`."""
        if (own_copy := self._record.own_copy) and stale in (NO_FILE, self._record.earlier[0]):
            return Unknown(stale, own_copy=own_copy)
        is_unread = self._seen is Seen.NO
        may_be_of_no_version = stale != NO_FILE and (
            self._may_be_of_another_file() or (not is_unread and self._new_buffer_loses_words())
        )
        # What the older version had may now stand in a recovered copy, which the save would replace.
        has_a_copy = len(self._log.state.wanted(key_of(self._record.version))) > 1
        drops = self._may_be_compacted or may_be_of_no_version or has_a_copy or self._may_be_older_than(stale)
        revives = stale != NO_FILE and self._revives_lines(stale)
        return Sure(stale) if is_unread and not (drops or revives) else OneOfSeveral(stale, drops, revives)

    def _revives_lines(self, basis: Version | None = None) -> bool:
        return self._reading.content.form != Form.JSON and self._texts.revives_lines(basis)

    def _may_be_older_than(self, stale: Version) -> bool:
        is_unproven = self._seen is Seen.UNKNOWN and self._oldest_in_a_buffer() not in (NO_FILE, stale)
        return is_unproven or bool(self._record.own_copy) or self._texts.may_be_older_than(stale)

    def _may_not_have_seen_it(self) -> bool:
        """For a save that counts as an edit of what arrived: whether to list what it removes."""
        oldest = self._oldest_in_a_buffer()
        return (
            bool(self._record.own_copy)
            or self._may_be_of_another_file()
            or (self._may_be_compacted and (self._age_ns < LIFE_OF_A_BUFFER_NS or self._seen is Seen.NO))
            or self._texts.may_drop_unseen_writing(self._may_be_a_new_buffer)
            or self._new_buffer_loses_words()
            or (self._seen in (Seen.NO, Seen.UNKNOWN) and bool(oldest) and self._texts.loses_words(oldest))
        )

    def _oldest_in_a_buffer(self) -> Version:
        """The first text that an editor may still hold. `NO_FILE` if there is none."""
        return self._record.first_text if self._age_ns < LIFE_OF_A_BUFFER_NS else NO_FILE

    def _may_be_of_another_file(self) -> bool:
        return has_lately_had_another_file(self._log, self._record, self._reading.stat.ctime_ns)

    @cached_property
    def _may_be_a_new_buffer(self) -> bool:
        """Whether its writer may have begun the note without knowing that a peer had."""
        return NO_FILE in self._record.earlier and (
            bool(re.search(_NAME_BY_EDITOR, name_of(self._record.path)))
            or not self._texts.keeps_most_writing()
        )

    def _new_buffer_loses_words(self) -> bool:
        may_be_open = self._age_ns < LIFE_OF_AN_UNSAVED_BUFFER_NS and not self._record.came_with_join
        return may_be_open and self._may_be_a_new_buffer and self._texts.loses_words()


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
        return (
            listed(basis)
            if past_arrivals.takes_one_back(self._log, record, basis.version, reading)
            else basis
        )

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
        if is_whole or (current := self._log.state.read(record.version)) is None:
            return self._without_texts(record, reading, source)
        return self._after_arrival(record, current, reading, source)

    def _without_texts(self, record: Record, reading: Reading, source: bytes) -> Basis:
        """If nothing read what arrived, the save is its rival: the two merge, or one is recovered."""
        if (
            record.was_touched
            or self._seen(record, reading, source) is not Seen.NO
            or begins_with(self._folder, source, reading, record)
            or is_from_git(self._root / os.fsdecode(source), reading.stat)
        ):
            return Sure(record.version)
        if (oldest := record.first_text) == NO_FILE:
            return Sure(record.version if record.came_with_join else NO_FILE)
        return Sure(oldest if self._log.state.knows(oldest) else NO_FILE)

    def _after_arrival(self, record: Record, current: bytes, reading: Reading, source: bytes) -> Basis:
        data = reading.content.data or b""
        if data.startswith(current) and (basis := self._of_an_append(record, current, data)):
            return basis
        seen = self._seen(record, reading, source)
        if seen is Seen.NO and record.was_touched:
            seen = Seen.UNKNOWN
        if seen is Seen.AT_LEISURE and reading.content.form == Form.JSON:
            seen = Seen.BRIEFLY  # A backup may have read it, and programs seldom reload settings.
        save = _SaveAfterArrival(self._log, record, current, reading, seen)
        return save.basis(self._root / os.fsdecode(source))

    def _is_recovered_copy(self, record: Record, content: Content) -> bool:
        """Whether its own copy was moved over it from `Recovered/`. That is a choice, and no old buffer."""
        state, topic = self._log.state, key_of(record.version)
        if state.sole_version(topic):
            return False
        if any(
            is_recovered(view.version) and view.hash == content.hash and not self._folder.stat(path)
            for path, view in state.wanted(topic)
        ):
            return True
        # That the copy has gone may be recorded first. A move keeps its time, which a save does not.
        log = state.logs.get(topic)
        discards = (op for op in log.deletes if op.kind == DISCARD and self._log.has_own_op([op.dot]))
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
        texts = found.values()
        added = filter(None, map(bytes.strip, data[len(current) :].splitlines()))
        if any(line in text for line in added for text in texts):
            from ramet.daemon.notes.record.basis.stale_saves import revived_lines

            if revived_lines(current, data, texts):
                return OneOfSeveral(record.version, revives_lines=True)
        return Sure(record.version)

    def _seen(self, record: Record, reading: Reading, source: bytes) -> Seen:
        return self._reads.before_save(source, record, reading.stat)
