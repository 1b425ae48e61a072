"""Making the ops of a file's own topic, for one commit."""

import contextlib
import enum
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ramet.crdt.author.notes.forms import MAX_TEXT_SIZE, is_page, is_text, may_be_large_text, syntax_of
from ramet.crdt.author.notes.naming import RefusedError
from ramet.crdt.author.page.diff import NoStepsError, diff, first_payload
from ramet.crdt.author.page.hint import rows_of
from ramet.crdt.clock import Dot
from ramet.crdt.format.notes import ops
from ramet.crdt.format.notes.content import Content, Form, Handling
from ramet.crdt.format.notes.entry import FILE, Version, dots_of, is_recovered, key_of, make_version
from ramet.crdt.format.notes.ops import Save
from ramet.crdt.format.notes.privacy import Closings
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.format.notes.tree.view import IS_PLAIN, View
from ramet.crdt.format.notes.versions.file_log import ABOVE_ALL_DOTS, FileLog
from ramet.crdt.format.notes.versions.merge import (
    Outcome,
    content_of,
    is_executable,
    json_losers,
    outcomes,
    text_of,
)
from ramet.crdt.format.notes.versions.selection import Location, groups, locations
from ramet.crdt.format.notes.versions.short_logs import ShortLog
from ramet.crdt.format.page import Page, PageOp, first_text, has_writing
from ramet.crdt.state import FIRST_RULES, Mint, Op

_NOT_SPACE = re.compile(rb"\S")

ReadBlob: TypeAlias = Callable[[bytes, int], bytes | None]
"""The bytes with a hash and a size, if this device has them."""


class Rank(enum.Enum):
    """How bytes of unknown origin fare against a version, where both cannot stand."""

    BY_TIME = enum.auto()
    LOWER = enum.auto()
    DEFAULTS = enum.auto()
    """Lower, and nobody chose them, so only the history keeps them."""


class Saver:
    """Mints the ops in files' own topics for one `Draft`.

    It remembers what it minted, so a later call in the same commit builds on an earlier one. It acts on
    exactly the version that it is given: other files on the same path are the draft's concern.
    """

    def __init__(self, state: NotesState, mint: Mint, read_blob: ReadBlob | None = None) -> None:
        self._read_blob = read_blob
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

    def places_of(self, version: Version) -> Sequence[Location | View]:
        """Where each head of a version is now."""
        views = () if self.has_touched(topic := key_of(version)) else self._state.views.get(topic, ())
        if views and views[0].flags & IS_PLAIN and views[0].version == version:
            return views
        log = self.log_of(version)
        found = locations(log)
        return [found[log.lineage(head)] for head in dots_of(version)]

    def content(self, version: Version) -> Content:
        log, outcome = self._base(version)
        if outcome is None:
            raise RefusedError("that version is older than the history that is kept; choose a newer one")
        return content_of(log, outcome, self._state.content_hash)

    def create(self, topic: bytes, folder: Dot, name: bytes, content: Content) -> Version:
        flags, data = _whole(content)
        data = first_payload(data, name) if content.form == Form.PAGE else data
        flags |= ops.MODE_CHANGED * content.executable | content.closed << ops.CLOSED_SHIFT
        body = [ops.CREATE, [folder, name], flags, content.hash, content.size, _time(content), data, None]
        return FILE + topic + self._mint(topic, body, self._rules_for(content))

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
        return self._save_in(self.log_of(base), base, name, content, flags)

    def _short_log(self, base: Version) -> FileLog | None:
        """For an edit of the latest version. Any other is followed by a merge, which needs the whole log."""
        short = None if self.has_touched(key_of(base)) else self._state.short_logs.holding(base)
        return short if short and tuple(short.heads) == dots_of(base) else None

    def _save_in(self, log: FileLog, base: Version, name: bytes, content: Content, flags: int) -> Version:
        """Raises NoStepsError, with nothing minted, if the edit needs more than a short log has."""
        outcome = _outcome_in(log, base)
        whole_flags, data = _whole(content)
        flags |= whole_flags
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
                    data = diff(page, content.data or b"", name=name)
                    if data and not page.can_take(data):
                        raise NoStepsError
                except NoStepsError:
                    if isinstance(log, ShortLog):
                        raise
                    # The whole text may bring back what a peer deleted, so review must list the note.
                    self.set_aside(base, self.content(base))
                else:
                    flags |= ops.CONTINUES | ops.UNSETTLED * _is_unsettled(page, outcome)
                    detail = rows_of(page, data) if data and len(outcome.heads) == 1 else None
            elif content.form == Form.PAGE and not is_recovered(base) and (last := _last_pages(log, outcome)):
                with contextlib.suppress(NoStepsError):
                    data = diff(log.page(last), content.data or b"", name=name)
                    flags, resumed = flags | ops.CONTINUES, [save.dot for save in last]
            elif content.form in (Form.JSON, Form.INLINE):
                flags, detail = self._changes(log, outcome, name, content, flags)
            self._set_losers_aside(base, log, outcome)
        if resumed:
            base = make_version(base[:1], key_of(base), {*dots_of(base), *resumed})
        return self._mint_save(base, flags, content, data, detail)

    def add(self, base: Version, name: bytes, content: Content, rank: Rank = Rank.BY_TIME) -> Version:
        """Save `content` without removing anything that `base` holds.

        Where both cannot stand, `rank` decides, and the other is set aside. The history has the exact bytes.
        """
        log, outcome = self._base(base)
        if outcome is None:
            return self.save(base, name, content)
        if content.form == outcome.form == Form.PAGE:
            payload = diff(log.page(outcome.members), content.data or b"", additive=True)
            version = base if payload is None else self.edit_page(base, payload, content.mtime_ns)
            if self.content(version).hash != content.hash:
                self.keep_in_history(base, content)
            return version
        held = self.content(base)
        if held.hash == content.hash or _whole(content)[0] & ops.BLANK:
            return base
        wins = rank is Rank.BY_TIME and content.mtime_ns >= held.mtime_ns
        newer, older = (content, held) if wins else (held, content)
        result, lost = self._merged_contents(newer, older)
        is_shown = lost and rank is not Rank.DEFAULTS
        if is_shown:
            self.set_aside(base, older._replace(handling=content.handling))
        if result.hash != content.hash and (wins or not is_shown):
            self.keep_in_history(base, content)
        return base if result == held else self.save(base, name, result._replace(handling=content.handling))

    def edit_page(self, base: Version, payload: Any, mtime_ns: int) -> Version:
        log, outcome = self._base(base)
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
        flags = _whole(content)[0] | ops.CONTINUES | ops.UNSETTLED * unsettled
        return self._mint_save(base, flags, content, payload, rows)

    def set_aside(self, base: Version, content: Content) -> Version:
        flags, data = _whole(content)
        return self._mint_save(base, flags | ops.ASIDE | ops.COPY, content, data, None)

    def keep_in_history(self, base: Version, content: Content) -> None:
        """Make `content` a version that `restore` can bring back, and show it nowhere."""
        is_known = any(
            save.hash == content.hash and not save.flags & ops.FOLDED
            for save in self.log_of(base).saves.values()
        )
        if not (is_known or _whole(content)[0] & ops.BLANK):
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
            log, outcome = self._base(version)
            if outcome is not None:
                self._set_losers_aside(version, log, outcome)
        if kind == ops.DELETE_WITH_FOLDER:
            body.append(self.places_of(version)[0].folder)
        self._moved.add(version)
        self._mint(key_of(version), body)

    def _base(self, version: Version) -> tuple[FileLog, Outcome | None]:
        log = self.log_of(version)
        return log, _outcome_in(log, version)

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
        log, outcome = self._base(base)
        if not outcome or outcome.form == Form.PAGE or outcome.members[0].hash == content.hash:
            return base
        if (text := self._text(log, outcome)) is None or not is_page(name, text):
            return base
        old = self.content(base)._replace(form=Form.PAGE, data=text)
        flags, data = _whole(old)
        return self._mint_save(base, flags | ops.RESTATES, old, data, None)

    def _save_agreed_bytes(self, base: Version) -> Version:
        """If all heads have the same bytes but merge to other bytes, first save the agreed ones.

        This is an op of its own so that every device makes the same one. If it were mixed with an edit, two
        devices might each remove a different copy of a doubled line.
        """
        if len(dots_of(base)) < 2:
            return base
        log, outcome = self._base(base)
        if not (
            outcome and outcome.agreed and outcome.form == Form.PAGE and log.has_whole_page(outcome.heads)
        ):
            return base
        content = content_of(log, outcome, self._state.content_hash)
        try:
            payload = diff(log.page(outcome.members), content.data or b"")
        except NoStepsError:
            return base
        if payload is None:
            return base
        return self._mint_save(base, _whole(content)[0] | ops.CONTINUES, content, payload, None)

    def _merged_contents(self, newer: Content, older: Content) -> tuple[Content, bool]:
        """Merge two JSON files, or else take the newer. Also says if some of the older is lost."""
        from ramet.crdt.format.notes.versions import json_merge

        values = [json_merge.parse(c.data or b"") if c.form == Form.JSON else None for c in (newer, older)]
        if None in values:
            return newer, not _whole(older)[0] & ops.BLANK
        value, clashed = json_merge.Merger(None, None).merge(values[0], values[1])
        if value == values[0]:
            return newer, clashed
        data = json_merge.render(value, newer.data or b"")
        return newer._replace(hash=self._state.content_hash(data), size=len(data), data=data), clashed

    def _set_losers_aside(self, base: Version, log: FileLog, outcome: Outcome) -> None:
        """Copy each JSON version that lost a value, so it stays recovered once the merge is replaced."""
        if outcome.form != Form.JSON:
            return
        covered = log.edited_aside.union(*(op.parents for op in log.deletes if op.kind == ops.DISCARD))
        for save in json_losers(log, outcome):
            if save.dot not in covered:
                self.set_aside(base, content_of(log, Outcome([save], [save.dot]), self._state.content_hash))

    def _mint_save(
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


def _outcome_in(log: FileLog, version: Version) -> Outcome | None:
    return next(iter(outcomes(log, dots_of(version), by_key=not is_recovered(version))), None)


def _whole(content: Content) -> tuple[int, Any]:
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


def _is_unsettled(page: Page, outcome: Outcome) -> bool:
    """Whether the page has conflicts. It looks at the page before the save, so it can lag by a save."""
    may_conflict = len(outcome.members) > 1 or outcome.members[0].flags & ops.UNSETTLED
    return bool(may_conflict and page.conflicts())


def _last_pages(log: FileLog, outcome: Outcome) -> list[Save]:
    """What the file last was as a page, as before a bad byte. Edits made apart share lines with that."""
    if any(log.saves[dot].form == Form.PAGE for dot in outcome.heads):
        return []
    pages = [save for save in log.replaced_by(outcome.heads).values() if save.form == Form.PAGE]
    if not pages or (last := max(pages)).flags & ops.ASIDE:
        return []
    return [last] if log.has_whole_page([last.dot]) and log.page([last]).complete else []
