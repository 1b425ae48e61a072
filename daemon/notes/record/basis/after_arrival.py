"""Judges a text that was saved over a peer's change."""

import re
from collections.abc import Callable
from functools import cached_property

from ramet.crdt.author.notes import recognise
from ramet.crdt.format.notes.content import Form
from ramet.crdt.format.notes.entry import Version, dots_of, key_of
from ramet.daemon.notes.content.reader import Reading
from ramet.daemon.notes.disk.folder import name_of
from ramet.daemon.notes.ledger.records import NO_FILE, Record
from ramet.daemon.notes.record.basis.basis import Basis, OneOfSeveral, Sure, Unknown
from ramet.daemon.notes.record.basis.buffers import (
    LIFE_OF_A_BUFFER_NS,
    LIFE_OF_AN_UNSAVED_BUFFER_NS,
    Buffers,
    has_lately_had_another_file,
)
from ramet.daemon.notes.record.basis.stale_saves import Comparison
from ramet.daemon.notes.record.basis.texts import is_json
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.reads import Seen, could_be_noticed, time_on_disk_ns

READING_TIME_NS = 10 * 10**9
"""A person needs about this long to see a line arrive and to change it."""
_MAX_COMPARED_BY_KEY = 256 << 10
"""Larger JSON is compared by line, which is quicker."""
_NAME_BY_EDITOR = rb"(?i)\d{4}|\d[-_. ]\d|untitled|today"
"""Two devices come up with such a name by themselves, and fill the note from one template of any size."""


class SaveAfterArrival:
    """A text that was saved over a peer's change: which version it edits, and whether `review` lists it."""

    def __init__(self, log: LogView, record: Record, current: bytes, reading: Reading, seen: Seen) -> None:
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
        self._is_new_here = NO_FILE in record.earlier
        self._is_an_append = bool(current) and data.startswith(current)
        self._are_cut = buffers.are_cut
        self._is_present_cut = log.state.lacks_lines(record.version)
        self._may_be_compacted = (
            record.earlier[0] in buffers.gone
            or (texts.removes_arrivals and buffers.are_cut)
            or self._is_present_cut
        )

    def basis(self, is_from_git: Callable[[], bool]) -> Basis:
        record, stale = self._record, self._stale_version()
        if stale is not None and self._cannot_build_on(stale):
            return OneOfSeveral(record.version, drops_writing=True)
        if stale == NO_FILE and self._may_precede_a_gap() and not is_from_git():
            data = self._reading.content.data or b""
            return OneOfSeveral(recognise.closest(self._log.state, record.version, data), drops_writing=True)
        if stale is not None and not is_from_git():
            return self._as_edit_of(stale)
        revives = self._revives_lines() and not is_from_git()
        return OneOfSeveral(record.version, self._may_not_have_seen_it(), revives)

    def _stale_version(self) -> Version | None:
        """The earlier version that the save most likely edits. None if that is the one that arrived."""
        record, seen, texts = self._record, self._seen, self._texts
        if seen is Seen.NO:
            return texts.closest_without_the_arrival(are_exact=not (self._are_cut or record.own_copy))
        is_deleted_again = record.came_back and could_be_noticed(record.stat, self._reading.stat)
        if seen is Seen.AT_LEISURE or is_deleted_again or (seen is Seen.BRIEFLY and texts.only_removes):
            return None
        if self._is_an_append:  # As an old buffer it would lose a line that was put back on purpose.
            return None
        may_be_new = seen is Seen.UNKNOWN and not (self._unhurried or self._is_present_cut)
        return texts.closer_than_the_arrival(may_be_new)

    def _may_precede_a_gap(self) -> bool:
        """Whether the buffer may have loaded this note before it left the disk, as in a restore."""
        version = self._record.version
        saves = self._log.state.logs.get(key_of(version)).replaced_by(dots_of(version))
        return self._log.has_own_op(saves) and self._texts.keeps_most_writing()

    def _cannot_build_on(self, stale: Version) -> bool:
        """Then the save replaces what arrived, and is listed."""
        if stale != NO_FILE:  # Lines whose text is gone could be deleted there, but not listed.
            return self._seen is not Seen.NO and self._log.state.lacks_lines(stale)
        # Few buffers are older than the join, and programs write data whole. So this is likely no editor.
        is_no_editor = self._record.came_with_join or self._reading.content.form != Form.PAGE
        return is_no_editor or self._record.was_followed_by_words  # Keeping both would undo a deletion.

    def _as_edit_of(self, stale: Version) -> Basis:
        """It is listed if the buffer may hold some other text, which lacks words of `stale`."""
        if (own_copy := self._record.own_copy) and stale in (NO_FILE, self._record.earlier[0]):
            return Unknown(stale, own_copy=own_copy)
        is_unread = self._seen is Seen.NO
        may_be_of_no_version = stale != NO_FILE and (
            (self._is_new_here and self._may_be_of_another_file())
            or (not is_unread and self._new_buffer_loses_words())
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
        # The file never had the exact text of a merged copy or of a displaced one, so few buffers do.
        is_unshown = bool(self._record.own_copy) or stale == self._record.tail != NO_FILE
        return is_unproven or is_unshown or self._texts.may_be_older_than(stale)

    def _may_not_have_seen_it(self) -> bool:
        """For a save that counts as an edit of what arrived: whether to list what it removes."""
        oldest = self._oldest_in_a_buffer()
        return (
            bool(self._record.own_copy)
            or (self._may_be_of_another_file() and (self._is_new_here or self._texts.loses_words()))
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
        return self._is_new_here and (
            bool(re.search(_NAME_BY_EDITOR, name_of(self._record.path)))
            or not self._texts.keeps_most_writing()
        )

    def _new_buffer_loses_words(self) -> bool:
        if self._age_ns >= LIFE_OF_AN_UNSAVED_BUFFER_NS or not self._may_be_a_new_buffer:
            return False
        # Few buffers are older than the join, so there it takes more to doubt a save.
        may_be_open = not self._record.came_with_join or self._texts.leaves_only_a_template()
        return may_be_open and self._texts.loses_words()
