"""Turning a file's new content into the op of a save."""

import contextlib
import enum
from collections.abc import Callable
from typing import Any, TypeAlias

from ramet.crdt.author.notes.file_ops import FileOps, outcome_in, whole_op
from ramet.crdt.author.notes.forms import MAX_TEXT_SIZE, is_page, is_text, may_be_large_text, syntax_of
from ramet.crdt.author.page.diff import NoStepsError, diff
from ramet.crdt.author.page.hint import rows_of
from ramet.crdt.clock import Dot
from ramet.crdt.format.notes import ops
from ramet.crdt.format.notes.content import Content, Form, Handling
from ramet.crdt.format.notes.entry import Version, dots_of, is_recovered, key_of, make_version
from ramet.crdt.format.notes.ops import Save
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.format.notes.versions.file_log import ABOVE_ALL_DOTS, FileLog
from ramet.crdt.format.notes.versions.merge import (
    Outcome,
    content_of,
    is_executable,
    text_of,
)
from ramet.crdt.format.notes.versions.short_logs import ShortLog
from ramet.crdt.format.page import Page, PageOp

ReadBlob: TypeAlias = Callable[[bytes, int], bytes | None]
"""The bytes with a hash and a size, if this device has them."""


class Rank(enum.Enum):
    """How bytes of unknown origin fare against a version, where both cannot stand."""

    BY_TIME = enum.auto()
    LOWER = enum.auto()
    DEFAULTS = enum.auto()
    """Lower, and nobody chose them, so only the history keeps them."""


class Saver:
    """Works out how new content differs from a version, in the form in which that kind of file merges.

    `FileOps` mints the ops, and knows those that the commit already has.
    """

    def __init__(self, state: NotesState, files: FileOps, read_blob: ReadBlob | None = None) -> None:
        self._state = state
        self._files = files
        self._read_blob = read_blob
        self.ready_edits: dict[tuple[Version, bytes], Any] = {}
        """Page payloads that were worked out ahead, by their base and the hash that they give."""

    def save(
        self,
        base: Version,
        name: bytes,
        content: Content,
        drops: bool = False,
        returns: bool = False,
        revives: bool = False,
    ) -> Version:
        """A save that `returns` takes back the deletes of `base`."""
        flags = ops.RETURNS * returns | ops.DROPS * (drops and content.form != Form.BLOB)
        flags |= ops.BY_ITEM * may_be_large_text(content) | ops.REVIVES * revives
        if content.form == Form.PAGE and not returns:
            self._state.short_logs.note_edit(key_of(base))
            if short := self._short_log(base):
                with contextlib.suppress(NoStepsError):
                    return self._save_in(short, base, name, content, flags)
        base = base if returns else self._save_as_page(self._save_agreed_bytes(base), name, content)
        return self._save_in(self._files.log_of(base), base, name, content, flags)

    def _short_log(self, base: Version) -> FileLog | None:
        """For an edit of the latest version. Any other is followed by a merge, which needs the whole log."""
        short = None if self._files.has_touched(key_of(base)) else self._state.short_logs.holding(base)
        return short if short and tuple(short.heads) == dots_of(base) else None

    def _save_in(self, log: FileLog, base: Version, name: bytes, content: Content, flags: int) -> Version:
        """Raises NoStepsError, with nothing minted, if the edit needs more than a short log has."""
        outcome = outcome_in(log, base)
        whole_flags, data = whole_op(content)
        flags |= whole_flags
        if flags & ops.DROPS and content.form == Form.PAGE:
            flags &= ~ops.BLANK  # Or a delete made apart would take what is listed along.
        detail = None
        resumed: list[Dot] = []
        if outcome is not None:
            first = outcome.members[0]
            mode_changed = is_executable(log, outcome) != content.executable
            unchanged = first.hash == content.hash and first.mtime_ns == content.mtime_ns and not mode_changed
            is_whole = log.has_whole_page(outcome.heads) and not self._state.lacks_text(base)
            if unchanged and len(outcome.heads) == 1 and is_whole and not flags & ops.RETURNS:
                return base
            flags |= ops.MODE_CHANGED * mode_changed
            if content.form == outcome.form == Form.PAGE and is_whole:
                page = log.page(outcome.members)
                try:
                    ready = self.ready_edits.get((base, content.hash))
                    data = ready or diff(page, content.data or b"", name=name)
                    if data and not page.can_take(data):
                        raise NoStepsError
                except NoStepsError:
                    if isinstance(log, ShortLog):
                        raise
                    # The whole text may bring back what a peer deleted, so review must list the note.
                    self._files.set_aside(base, self._files.content(base))
                else:
                    flags |= ops.CONTINUES | ops.UNSETTLED * _is_unsettled(page, outcome)
                    detail = rows_of(page, data) if data and len(outcome.heads) == 1 else None
            elif content.form == Form.PAGE and not is_recovered(base) and (last := _last_pages(log, outcome)):
                with contextlib.suppress(NoStepsError):
                    data = diff(log.page(last), content.data or b"", name=name)
                    flags, resumed = flags | ops.CONTINUES, [save.dot for save in last]
            elif content.form in (Form.JSON, Form.INLINE):
                flags, detail = self._changes(log, outcome, name, content, flags)
            self._files.set_losers_aside(base, log, outcome, but=content.hash)
        if resumed:
            base = make_version(base[:1], key_of(base), {*dots_of(base), *resumed})
        return self._files.mint_save(base, flags, content, data, detail)

    def add(self, base: Version, name: bytes, content: Content, rank: Rank = Rank.BY_TIME) -> Version:
        """Save `content` without removing anything that `base` holds.

        Where both cannot stand, `rank` decides, and the other is set aside. The history has the exact bytes.
        """
        log, outcome = self._files.log_and_outcome(base)
        if outcome is None:
            return self.save(base, name, content)
        if content.form == outcome.form == Form.PAGE:
            payload = diff(log.page(outcome.members), content.data or b"", additive=True)
            version = base if payload is None else self.edit_page(base, payload, content.mtime_ns, adds=True)
            if self._files.content(version).hash != content.hash:
                self._files.keep_in_history(base, content)
            return version
        held = self._files.content(base)
        if held.hash == content.hash or whole_op(content)[0] & ops.BLANK:
            return base
        wins = rank is Rank.BY_TIME and content.mtime_ns >= held.mtime_ns
        newer, older = (content, held) if wins else (held, content)
        result, lost = self._merged_contents(newer, older)
        is_shown = lost and rank is not Rank.DEFAULTS
        if is_shown:
            self._files.set_aside(base, older._replace(handling=content.handling))
        if result.hash != content.hash and (wins or not is_shown):
            self._files.keep_in_history(base, content)
        return base if result == held else self.save(base, name, result._replace(handling=content.handling))

    def edit_page(self, base: Version, payload: Any, mtime_ns: int, adds: bool = False) -> Version:
        log, outcome = self._files.log_and_outcome(base)
        assert outcome is not None and outcome.form == Form.PAGE
        # The op states what it results in, so it is tried out before it is minted.
        page, trial = log.page(outcome.members), PageOp(ABOVE_ALL_DOTS, payload, self._state.newest_rules)
        rows = rows_of(page, payload) if len(outcome.heads) == 1 else None
        before = page.do_op(trial)
        try:
            text, unsettled = page.render(), bool(page.conflicts())
        finally:
            page.undo_op(trial, before)
        content = Content(
            Form.PAGE, self._state.content_hash(text), len(text), mtime_ns, is_executable(log, outcome), text
        )
        flags = whole_op(content)[0] | ops.CONTINUES | ops.UNSETTLED * unsettled
        # A value that it adds may lose at once. The text is then as before, and a delete would take it along.
        flags |= ops.DROPS * (adds and unsettled)
        return self._files.mint_save(base, flags, content, payload, rows)

    def _text(self, log: FileLog, outcome: Outcome) -> bytes | None:
        first = outcome.members[0]
        if first.form == Form.BLOB and self._read_blob:
            return self._read_blob(first.hash, first.size)
        return text_of(log, outcome)

    def _changes(
        self, log: FileLog, outcome: Outcome, name: bytes, content: Content, flags: int
    ) -> tuple[int, bytes | None]:
        """The flags and detail with which JSON or other text can merge."""
        from ramet.crdt.author.notes import json_keys
        from ramet.crdt.author.notes.text_lines import detail_of, lines_shown
        from ramet.crdt.format.notes.versions import json_merge

        data = content.data or b""
        if content.form == Form.JSON and (value := json_merge.parse(data)) is not None:
            before = json_merge.parse(text_of(log, outcome) or b"")
            return flags, json_keys.touched_by(before, value, bool(flags & ops.BY_ITEM), name)
        if content.handling != Handling.MERGED or not is_text(name, data):
            return flags, None
        text = self._text(log, outcome) if outcome.members[0].size <= MAX_TEXT_SIZE else None
        detail = detail_of(lines_shown(log, outcome, text), data, syntax_of(name, data))
        # JSON that has comments merges by line too.
        return (flags & ~ops.FORM_BITS | Form.INLINE | ops.BY_ITEM if detail else flags), detail

    def _save_as_page(self, base: Version, name: bytes, content: Content) -> Version:
        """Before the first edit of a page that was carried whole, save its old bytes as a page.

        Every device makes the same op, so edits made apart then have lines in common.
        """
        if content.form != Form.PAGE or self._state.logs.get(key_of(base)).has_only_pages:
            return base
        log, outcome = self._files.log_and_outcome(base)
        if not outcome or outcome.form == Form.PAGE:
            return base
        if (text := self._text(log, outcome)) is None or not is_page(name, text):
            return base
        self._files.set_losers_aside(base, log, outcome)
        old = self._files.content(base)._replace(form=Form.PAGE, data=text)
        flags, data = whole_op(old)
        return self._files.mint_save(base, flags | ops.RESTATES, old, data, None)

    def _save_agreed_bytes(self, base: Version) -> Version:
        """If all heads have the same bytes but merge to other bytes, first save the agreed ones.

        This is an op of its own so that every device makes the same one. If it were mixed with an edit, two
        devices might each remove a different copy of a doubled line.
        """
        if len(dots_of(base)) < 2:
            return base
        log, outcome = self._files.log_and_outcome(base)
        if not (
            outcome and outcome.agreed and outcome.form == Form.PAGE and log.has_whole_page(outcome.heads)
        ):
            return base
        content = content_of(log, outcome, self._state.content_hash)
        if content.hash != outcome.members[0].hash:
            return base  # Compaction dropped some of its lines, which this op would delete.
        try:
            payload = diff(log.page(outcome.members), content.data or b"")
        except NoStepsError:
            return base
        if payload is None:
            return base
        return self._files.mint_save(base, whole_op(content)[0] | ops.CONTINUES, content, payload, None)

    def _merged_contents(self, newer: Content, older: Content) -> tuple[Content, bool]:
        """Merge two JSON files, or else take the newer. Also says if some of the older is lost."""
        from ramet.crdt.format.notes.versions import json_merge

        values = [json_merge.parse(c.data or b"") if c.form == Form.JSON else None for c in (newer, older)]
        if None in values:
            return newer, not whole_op(older)[0] & ops.BLANK
        value, clashed = json_merge.Merger(None, None).merge(values[0], values[1])
        if value == values[0]:
            return newer, clashed
        data = json_merge.render(value, newer.data or b"")
        return newer._replace(hash=self._state.content_hash(data), size=len(data), data=data), clashed


def _is_unsettled(page: Page, outcome: Outcome) -> bool:
    """Whether the page has conflicts. It looks at the page before the save, so it can lag by a save."""
    may_conflict = len(outcome.members) > 1 or outcome.members[0].flags & ops.UNSETTLED
    return bool(may_conflict and page.has_conflicts())


def _last_pages(log: FileLog, outcome: Outcome) -> list[Save]:
    """What the file last was as a page, as before a bad byte. Edits made apart share lines with that."""
    if any(log.saves[dot].form == Form.PAGE for dot in outcome.heads):
        return []
    pages = [save for save in log.replaced_by(outcome.heads).values() if save.form == Form.PAGE]
    if not pages or (last := max(pages)).flags & ops.ASIDE:
        return []
    return [last] if log.has_whole_page([last.dot]) and log.page([last]).complete else []
