"""The gate from the disk to the log: records how some bytes differ from what their writer had seen."""

import enum
from typing import Protocol

from ramet.crdt.author.notes import recognise
from ramet.crdt.author.notes.draft import Draft
from ramet.crdt.author.notes.forms import IGNORE_FILE, is_settings
from ramet.crdt.author.notes.naming import RefusedError
from ramet.crdt.author.notes.saver import Rank
from ramet.crdt.author.page.compare import only_removes
from ramet.crdt.format.notes.content import Content, Form
from ramet.crdt.format.notes.entry import FILE, Entry, Version, dots_of, is_recovered, key_of
from ramet.crdt.format.notes.ops import COPY
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.format.notes.versions.file_log import ABOVE_ALL_DOTS
from ramet.daemon.notes.content.reader import Reading, with_text
from ramet.daemon.notes.disk.folder import name_of
from ramet.daemon.notes.ledger.records import NO_FILE, Record
from ramet.daemon.notes.record.basis import past_arrivals
from ramet.daemon.notes.record.basis.basis import Basis, OneOfSeveral, Unknown
from ramet.daemon.notes.scan.likeness import resemble
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.problems import PURGED


class Finding(enum.Enum):
    """How a file that was here before the history compares with it."""

    SAME = "identical"
    OLDER = "out of date here, now updated"
    MERGED = "differed, now merged"
    NEW = "only here, now shared"


class Generations(Protocol):
    def generation(self, path: bytes) -> int: ...


class ParentVersions(Protocol):
    def parent_version(self, draft: Draft, path: bytes) -> Version: ...


class Saves:
    """Adds to a draft the difference between a file's bytes and their basis.

    All bytes that the folder or a phone gives as a save pass through `record`, and the basis alone says what
    they may delete. It returns the new record, and leaves putting that in the ledger to the caller.
    """

    def __init__(self, folder: Generations, log: LogView, parents: ParentVersions) -> None:
        self._folder = folder
        self._log = log
        self._parents = parents

    def record(
        self, draft: Draft, path: bytes, former: Record | None, reading: Reading, basis: Basis
    ) -> tuple[Record, Finding | None]:
        """`former` is what the file held before. Only a file of unknown origin has a finding."""
        if former:
            saved = self._record_change(draft, former, reading, basis)
            if (former.earlier or former.past_arrivals) and saved.hash != former.hash:
                saved = saved._replace(past_arrivals=past_arrivals.after_save(former, reading.content))
            return saved._replace(tail=former.tail) if former.tail else saved, None
        if isinstance(basis, Unknown):
            return self._record_unsure(draft, path, basis, reading)
        return self._record_new(draft, path, reading), None

    def is_last_copy(self, record: Record) -> bool:
        """Whether the log has only those lines of the file that were edited, so `record` saves it whole.

        That happens to a page that was edited here while the other devices compacted it, and deleted
        it or made it another kind of file.
        """
        state = self._log.state
        if record.unsure:
            return False
        held = state.lacks_text(record.version) and state.content(record.version)
        return held.size < record.stat.size if held else state.fills_gaps(record.version)

    def _record_new(self, draft: Draft, path: bytes, reading: Reading) -> Record:
        entry = self._log.state.entry(path)
        if entry and entry.hash == reading.content.hash:
            return self._same_as(entry, reading)
        parent, content = self._parents.parent_version(draft, path), reading.content
        version = draft.bring_back(parent, path, content) or draft.create(parent, name_of(path), content)
        closed = reading.content.closed
        return self._ledger_record(path, version, reading)._replace(closed=closed, shut=closed)

    def _record_change(self, draft: Draft, record: Record, reading: Reading, basis: Basis) -> Record:
        content, path, name = reading.content, record.path, name_of(record.path)
        if content.executable == record.stat.executable:  # Some file systems show one mode for all.
            reading = reading._replace(content=(content := content._replace(executable=record.executable)))
        if content.hash == record.hash:
            if content.form == Form.PAGE and self.is_last_copy(record):
                record = record._replace(version=draft.save(record.version, name, content))
            return self._record_attributes(draft, record, reading)
        if self._log.is_purged(record):
            raise RefusedError(PURGED)
        if self._log.awaits_upgrade(key_of(record.version)) and self._log.state.lacks_text(record.version):
            raise RefusedError("only a later release can read some of its history; upgrade this device")
        if isinstance(basis, Unknown):
            if basis.own_copy:
                self._record_deleted_lines(draft, record, basis.own_copy, content)
            return self._record_unsure(draft, path, basis, reading)[0]
        guess = OneOfSeveral(*basis)
        drops, revives = guess.drops_writing, guess.revives_lines
        if basis.version == record.version:
            version = draft.save(basis.version, name, content, drops=drops, revives=revives)
            return self._ledger_record(path, version, reading)
        if basis.version == NO_FILE:
            version = draft.create(self._parents.parent_version(draft, path), name, content)
        else:
            version = draft.save_stale(basis.version, record.version, name, content, drops, revives)
        return self._ledger_record(path, version, reading)._replace(came_back=True)

    def _record_deleted_lines(self, draft: Draft, record: Record, own_copy: bytes, content: Content) -> None:
        """Delete from the note the lines that `content` has lost since the disk held `own_copy`."""
        state = self._log.state
        copy, note = recognise.match(state, record.path, own_copy), state.content(record.version)
        is_whole = not state.lacks_lines(record.version)
        if not (copy and note and is_whole and note.form == content.form == Form.PAGE):
            return
        gone = set((state.read(copy) or b"").splitlines()).difference((content.data or b"").splitlines())
        rows = (note.data or b"").splitlines(keepends=True)
        text = b"".join(row for row in rows if not row.strip() or row.rstrip(b"\r\n") not in gone)
        if text != note.data:
            draft.save(record.version, name_of(record.path), with_text(content, text), drops=True)

    def _record_unsure(
        self, draft: Draft, path: bytes, basis: Unknown, reading: Reading
    ) -> tuple[Record, Finding]:
        """For bytes that may be any version, edited or not. Nothing is deleted."""
        state, content, former = self._log.state, reading.content, basis.near
        known = former if former and state.knows(former) else None
        entries = state.entries_of(known) if known else []
        entry = _likeliest_entry(state, path, content, entries, bool(known) and basis.is_same_file)
        if entry and entry.hash == content.hash:
            return self._same_as(entry, reading)._replace(path=path), Finding.SAME
        if path == IGNORE_FILE:  # As a second file, whose rules are then united with the first's.
            return self._record_new(draft, path, reading), Finding.MERGED if entry else Finding.NEW
        version = recognise.match(state, entry.path if entry else path, content.hash)
        is_only_file = entry and len(state.wanted(key_of(entry.version))) < 2  # `closest` then finds a merge.
        if not version and content.form == Form.PAGE and (former or not is_only_file):
            version = recognise.match_merge(state, recognise.topics_at(state, path), content.data or b"")
        if version and _keep_in_history(state, draft, version, content):
            # A save on top of a copy that is only in the history would add all of it as a new page.
            saves = state.logs.get(key_of(version)).saves
            is_copy = any(saves[dot].flags & COPY for dot in dots_of(version))
            return self._ledger_record(path, version, reading)._replace(unsure=is_copy), Finding.OLDER
        near = entry.version if entry and not entry.is_folder else former
        if near and former and entries and is_recovered(near) and not is_recovered(former):
            near = FILE + near[1:]  # Its writer has not seen it under `Recovered/`, so this settles nothing.
        near = near or self._renamed_since(path, content.data)
        is_ahead = former and not known  # Damage has taken its version from the log.
        if not near or not state.knows(near) or (is_ahead and key_of(near) != key_of(former or b"")):
            return self._record_new(draft, path, reading), Finding.NEW
        if content.size == 0 or (content.data and (state.read(near) or b"").startswith(content.data)):
            # A power loss leaves a file that was never synced empty or cut short.
            draft.keep_in_history(near, content)
            return self._ledger_record(path, near, reading)._replace(unsure=True), Finding.OLDER
        if content.form == Form.PAGE and content.data is not None:
            current, near = near, recognise.closest(state, near, content.data, known)
            if recognise.has_last_copy_of_lines(state, near, current, content.data):
                draft.set_aside(current, content)
        rank = Rank.BY_TIME if former or not is_settings(path) else Rank.LOWER
        rank = Rank.DEFAULTS if basis.is_default else rank
        version = draft.save(near, name_of(path), content, additive=True, rank=rank)
        has_more = draft.content(version).hash != content.hash
        return self._ledger_record(path, version, reading)._replace(unsure=has_more), Finding.MERGED

    def withhold(self, path: bytes, topic: bytes, reading: Reading) -> Record:
        """Give bytes of a purged file a version that no purge knows, so that they stay on this disk only."""
        return self._ledger_record(path, FILE + topic + ABOVE_ALL_DOTS, reading)

    def is_unplaceable(self, path: bytes, content_hash: bytes) -> bool:
        """Whether a file of unknown origin may be a version that only ops of a later release tell of.

        To record it could bring back, on every device, a note that was deleted or renamed.
        """
        if not self._log.has_unknown_ops or recognise.match(self._log.state, path, content_hash):
            return False
        entry = self._log.state.entry(path)
        return entry is None or self._log.awaits_upgrade(key_of(entry.version))

    def _renamed_since(self, path: bytes, data: bytes | None) -> Version | None:
        """A page that began at `path`, has another name by now, and was once much like `data`."""
        state = self._log.state
        for topic in recognise.topics_at(state, path) if data else ():
            for _, view in state.wanted(topic):
                is_page = view.version.startswith(FILE) and state.page(view.version)
                if is_page and resemble(recognise.closest_text(state, view.version, data or b""), data):
                    return view.version
        return None

    def _record_attributes(self, draft: Draft, record: Record, reading: Reading) -> Record:
        content = reading.content
        touched = content.mtime_ns not in (record.stat.mtime_ns, record.mtime_ns)
        changed = touched or content.executable != record.executable
        if changed and not record.unsure and self._log.state.knows(record.version):
            if not touched:
                content = content._replace(mtime_ns=record.mtime_ns)
            version = draft.save(record.version, name_of(record.path), content)
            record = record._replace(
                version=version, mtime_ns=content.mtime_ns, executable=content.executable
            )
        if record.earlier and (touched or reading.stat.inode != record.stat.inode):
            record = record._replace(was_touched=True)
        generation = self._folder.generation(record.path)
        return record._replace(stat=reading.stat, generation=generation, manifest=reading.manifest)

    def _same_as(self, entry: Entry, reading: Reading) -> Record:
        record = self._ledger_record(entry.path, entry.version, reading)
        return record._replace(mtime_ns=entry.mtime_ns)

    def _ledger_record(self, path: bytes, version: Version, reading: Reading) -> Record:
        found, content, manifest, generation = reading
        generation = self._folder.generation(path) if generation is None else generation
        return Record(
            path, version, found, generation, content.hash, content.mtime_ns, content.executable, manifest
        )


def purged_topic(state: NotesState, path: bytes, content: Content) -> bytes | None:
    """The purged file that one of unknown origin, as from a backup, may be a copy of."""
    created = recognise.created_at(state, path) if state.purges.topics else []
    purged = next((topic for topic in created if topic in state.purges.topics), None)
    if not purged or recognise.match(state, path, content.hash):
        return None
    others = recognise.topics_at(state, path) if content.form == Form.PAGE else []
    return None if recognise.match_merge(state, others, content.data or b"") else purged


def _likeliest_entry(
    state: NotesState, path: bytes, content: Content, own: list[Entry], is_same_file: bool
) -> Entry | None:
    """The bytes' `own` file, unless they may be another's and the one at `path` fits them better."""
    entry, first = state.entry(path), next(iter(own), None)
    if entry in own or not (first or is_same_file):
        return entry
    if is_same_file or not (entry and first):
        return first
    # A restored ledger may know only the file that had the path before.
    return entry if _fit(state, entry, content) > _fit(state, first, content) else first


def _fit(state: NotesState, entry: Entry, content: Content) -> tuple[bool, bool]:
    """Whether the file ever had these bytes, and whether it is much like them."""
    if entry.is_folder:
        return False, False
    topic = key_of(entry.version)
    had_them = content.hash == entry.hash or content.hash in state.logs.get(topic).hashes
    if not had_them and content.form == Form.PAGE:
        had_them = bool(recognise.match_merge(state, [topic], content.data or b""))
    return had_them, resemble(state.read(entry.version), content.data)


def _keep_in_history(state: NotesState, draft: Draft, version: Version, content: Content) -> bool:
    """Make sure that replacing the file loses nothing. False if it must count as new instead.

    Compaction leaves the hash of a version whose content it dropped, so the file may be the last copy.
    """
    held = state.content(version)
    if held and held.hash == content.hash:
        return True
    live = [entry for entry in state.entries_of(version) if entry.version.startswith(FILE)]
    if not live:
        return False
    text = state.read(live[0].version) if content.form == Form.PAGE else None
    if text is None or not only_removes(text, content.data or b""):
        draft.set_aside(live[0].version, content)
    else:
        draft.keep_in_history(live[0].version, content)
    return True
