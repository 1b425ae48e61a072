"""One phone's requests to a notes space."""

import contextlib
from collections.abc import Iterator
from http import HTTPStatus
from os.path import splitext
from pathlib import Path
from typing import cast

import trio

from ramet.crdt.author.notes.draft import Draft
from ramet.crdt.author.notes.forms import IGNORE_FILE, needs_bytes
from ramet.crdt.author.notes.naming import RefusedError
from ramet.crdt.errors import RametError
from ramet.crdt.format.notes.content import Content, Form
from ramet.crdt.format.notes.entry import Entry, is_folder, is_recovered, key_of
from ramet.crdt.format.notes.names import readable
from ramet.daemon.control.refusal import refusal
from ramet.daemon.control.shapes.phones import DoorItem
from ramet.daemon.engine.signal import Signal
from ramet.daemon.engine.space import Space
from ramet.daemon.notes.disk.folder import is_within, name_of
from ramet.daemon.notes.ignore.defaults import looks_temporary
from ramet.daemon.notes.kind import NotesKind
from ramet.daemon.notes.tracking.log_reading import build
from ramet.daemon.phones.notes.conflict_copies import original_of
from ramet.daemon.phones.notes.copies import Copy, backdated, time_shown, true_time
from ramet.daemon.phones.notes.deletes import Delete, Deletes
from ramet.daemon.phones.notes.files import Files
from ramet.daemon.phones.notes.uploads import Uploads, content_of_bytes, content_of_file
from ramet.daemon.phones.notes.view import View
from ramet.daemon.phones.table import PathTable
from ramet.storage.blobs.content import BlobRef

_PATIENCE = 5.0
"""The folder may be busy for long, and a request does not depend on it."""


class NotesVisit:
    """Owns what one phone holds of each file, and records its changes against that.

    An op is durable before the phone's basis moves, and both before the call returns. A crash between them
    leaves the older basis, on which nothing more can be deleted.
    """

    def __init__(self, space: Space, phone_id: str, name: str) -> None:
        self._kind = kind = cast("NotesKind", space.kind)
        self._name = name
        self._journals = f"phone-{phone_id}-copies", f"phone-{phone_id}-deletes"
        self._copies = PathTable(space.private.journal(self._journals[0]), Copy)
        waiting = PathTable(space.private.journal(self._journals[1]), Delete)
        self._deletes = Deletes(kind, name, waiting, self._copies)
        self._view = View(kind, self._copies, waiting)
        self._files = Files(kind, self._view)
        self._uploads = Uploads(kind.engine.log)
        self._uploaded = Signal()
        self._has_ended = False
        self.resolve, self.read = self._view.resolve, self._files.read
        kind.phone_deletes.append(self._deletes)

    async def run(self) -> None:
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._deletes.run)
                while True:
                    await self._uploaded.wait_past(self._uploaded.count)
                    while self._view.drop_old_uploads():
                        await trio.sleep(_PATIENCE)
        finally:
            self._has_ended = True

    def forget(self) -> None:
        with contextlib.suppress(RametError, OSError):  # The files then stay, which loses nothing.
            self._deletes.record_unless_held()
        self._kind.phone_deletes.remove(self._deletes)
        for name in self._journals:
            self._kind.space.private.remove(name)

    async def ready(self) -> None:
        engine, space = self._kind.engine, self._kind.space
        if engine.is_behind:
            await self._let_the_folder_follow()
        if space.joining or space.replica.needs_replay or not engine.steps:
            raise RametError(f"{space.name} is still fetching its history; try again later")
        if engine.fault or engine.rules.awaits_text:  # The ignore rules may be unknown.
            raise RametError(f"{space.name} is paused; see `ramet status` on its computer")

    def items(self, path: bytes, depth: int, looks: bool, relists: bool) -> list[DoorItem]:
        return self._view.items(path, depth, looks, relists)

    async def put(self, path: bytes, file: Path, time: int | None) -> None:
        self._check_open(path, is_folder=False)
        space = self._kind.space
        mtime_ns = true_time(time, space.clock.wall())
        target = path if self._view.entry(path) else self._view.conflict_copies.target_of(path)
        self._check_open(target, is_folder=False)
        content = await trio.to_thread.run_sync(content_of_file, space.blobs, name_of(target), file, mtime_ns)
        shown = await self._save(target, content, time)
        self._view.conflict_copies.note_upload(path, target, content, shown)
        if target != path:
            self._view.drop_upload(target)

    async def make_folder(self, path: bytes) -> None:
        self._check_open(path, is_folder=True)
        if path in self._deletes.waiting:
            self._deletes.record_unless_held()
        self._make_room(path, for_folder=True)
        with self._drafting() as draft:
            draft.create_folder(self._uploads.parent_version(draft, path), name_of(path))
        self._deletes.take_back(path)
        self._view.note_absence(self._copies.in_folder(path))
        await self._let_the_folder_follow()

    async def delete(self, path: bytes) -> None:
        is_only_shown = self._view.conflict_copies.drop(path) or self._view.upload(path)
        if self._view.entry(path) or not is_only_shown:
            self._deletes.add(self._removable(path))
        self._view.drop_upload(path)

    async def move(self, path: bytes, to: bytes) -> None:
        entry, copy = self._view.existing(path), self._copies.get(path)
        self._check_open(to, entry.is_folder)
        if is_within(to, path) or is_within(path, to) or IGNORE_FILE in (path, to):
            raise refusal(HTTPStatus.FORBIDDEN, f"{readable(path)} cannot be moved there")
        is_unseen = not (entry.is_folder or (copy and copy.hash == entry.hash))
        if is_unseen and original_of(to) == path and not self._kind.state.entry(to):
            content = await self._content_at(entry, path)
            self._view.conflict_copies.note_move(to, content, time_shown(entry, copy))
            return
        if (target := self._view.entry(to)) and target.is_folder:
            await self.delete(to)
        replaces = to in self._copies or self._kind.state.entry(to)
        if (
            copy
            and self._is_only_an_upload(entry, copy)
            and (replaces or splitext(path)[1] != splitext(to)[1])
        ):
            # An upload by a temporary name. Only now is it known what it is a version of.
            await self._save(to, await self._content_at(entry, to), copy.time, instead_of=entry)
            return
        moved = self._all_at(path)
        if self._view.entry(to):
            await self.delete(to)
        self._deletes.clear_the_way(path)
        self._deletes.clear_the_way(to)
        self._rename(moved, to)
        await self._let_the_folder_follow()

    async def copy(self, path: bytes, to: bytes) -> None:
        self._check_open(to, is_folder=False)
        await self._save(to, await self._content_at(self._view.existing(path), to), None)

    def set_time(self, path: bytes, time: int) -> None:
        if copy := self._copies.get(path):
            self._copies.update({path: copy._replace(time=time)})

    async def _save(
        self, path: bytes, content: Content, time: int | None, instead_of: Entry | None = None
    ) -> int:
        """Returns the time that the phone is shown for it."""
        kind = self._kind
        if (known := self._copies.get(path)) and known.version and kind.state.knows(known.version):
            await build(kind.space, known.version)
        self._make_room(path, for_folder=False)
        entry, copy = kind.state.entry(path), self._copies.get(path)
        if path == IGNORE_FILE and not (entry and entry.hash == content.hash):
            raise _guards_the_rules()
        if copy and not entry and key_of(copy.version) in kind.state.purges.topics:
            # The name is free again once the phone stops trying.
            self._copies.update({path: copy._replace(missed=0)})
            reason = f"{readable(path)} was purged; delete or rename it on the phone"
            raise refusal(HTTPStatus.FORBIDDEN, reason)
        if content.form == Form.BLOB and not kind.space.blobs.has(BlobRef(content.hash, content.size)):
            raise RametError(f"{readable(path)} was tidied away before it was recorded; send it again")
        if not (entry or copy) and (renamed := self._deleted_with(content.hash, path)):
            # Some apps rename by a delete and an upload.
            self._rename([renamed], path)
            self._deletes.take_back(renamed.path)
            copy = self._copies.get(path)
        with self._drafting() as draft:
            record = self._uploads.record(draft, path, copy, content)
            if instead_of:
                draft.delete(instead_of.version)
        held = kind.state.content(record.version) if record.unsure else content
        version = record.version if held and held.hash == content.hash else b""
        if time is None:
            time = self._time_for_upload(copy, content)
        changes = {path: Copy(version, content.hash, content.size, time, is_upload=True)}
        self._copies.update(changes | dict.fromkeys([instead_of.path] if instead_of else []))
        self._deletes.take_back(path)
        if content.form == Form.BLOB:
            kind.space.announce_blobs()
        await self._let_the_folder_follow()
        self._view.note_upload(path, content)
        self._uploaded.fire()
        return time

    def _is_only_an_upload(self, entry: Entry, copy: Copy) -> bool:
        """As opposed to a file with a history, which a move must keep."""
        if not copy.is_upload or copy.hash != entry.hash:
            return False
        is_new = len(self._kind.state.logs.get(key_of(entry.version)).saves) == 1
        return is_new or looks_temporary(name_of(entry.path))

    def _time_for_upload(self, copy: Copy | None, content: Content) -> int:
        """An app that sends the same bytes again goes by the times alone, and would never fetch the merge."""
        now = int(self._kind.space.clock.wall())
        is_repeated = copy and copy.is_upload and copy.hash == content.hash
        return max(now if is_repeated else backdated(now), copy.time + 1 if copy else 0)

    async def _content_at(self, entry: Entry, to: bytes) -> Content:
        """A file's bytes, in the form that they take under another name."""
        if not needs_bytes(name_of(to), entry.size) and entry.is_blob:
            await self._files.store(entry)
            return Content(Form.BLOB, entry.hash, entry.size, entry.mtime_ns, False, None)
        data, blobs = await self._files.whole(entry), self._kind.space.blobs
        return await trio.to_thread.run_sync(content_of_bytes, blobs, name_of(to), data, entry.mtime_ns)

    def _deleted_with(self, content_hash: bytes, to: bytes) -> Entry | None:
        for path in self._deletes.waiting:
            copy = self._copies.get(path)
            if copy and copy.size and copy.hash == content_hash and splitext(path)[1] == splitext(to)[1]:
                return self._kind.state.entry(path)
        return None

    def _rename(self, entries: list[Entry], to: bytes) -> None:
        """The first entry goes to `to`, with the others beneath it and with any edit that is unseen."""
        top = entries[0]
        changes: dict[bytes, Copy | None] = {}
        with self._drafting() as draft:
            for entry in entries:
                path, version = to + entry.path[len(top.path) :], entry.version
                if entry is top or is_recovered(version):
                    version = draft.move(version, self._uploads.parent_version(draft, path), name_of(path))
                copy = self._copies.get(entry.path)
                if copy and version != entry.version:  # A recovered file moves by becoming a new one.
                    copy = copy._replace(version=version if copy.hash == entry.hash else b"", earlier=b"")
                changes |= {entry.path: None, path: copy}
        self._copies.update(changes)
        if not top.is_folder and (content := self._view.upload(top.path)):
            self._view.note_upload(to, content)

    def _all_at(self, path: bytes) -> list[Entry]:
        """Refuses a folder that holds something ignored, which a move or a recovery could bring to light."""
        entry = self._view.existing(path)
        inner = self._view.beneath(path) if entry.is_folder else []
        entries = [self._view.entry(each) for each in inner if each not in self._deletes.waiting]
        if not path or None in entries:
            raise refusal(HTTPStatus.FORBIDDEN, f"{readable(path) or 'the space'} stays where it is")
        return [entry, *filter(None, entries)]

    def _removable(self, path: bytes) -> list[Entry]:
        if path == IGNORE_FILE:
            raise _guards_the_rules()
        entries = self._all_at(path)
        for entry in entries:
            if is_recovered(entry.version) and not self._deletes.as_seen(entry).was_seen:
                reason = f"{readable(entry.path)} has writing that this phone never fetched"
                raise refusal(HTTPStatus.FORBIDDEN, reason)
        return entries

    def _check_open(self, path: bytes, is_folder: bool) -> None:
        if not path or self._view.is_ignored(path, is_folder):
            raise refusal(HTTPStatus.FORBIDDEN, f"{readable(path)} is ignored, so it does not sync")

    def _make_room(self, path: bytes, for_folder: bool) -> None:
        """A file cannot take the place of a folder that is still there, or the other way round."""
        waiting = self._deletes.waiting.get(path)
        if waiting and is_folder(waiting.version) != for_folder:
            self._deletes.clear_the_way(path)
        if (entry := self._kind.state.entry(path)) and entry.is_folder != for_folder:
            raise refusal(HTTPStatus.CONFLICT, f"something else has the name {readable(path)}")

    @contextlib.contextmanager
    def _drafting(self) -> Iterator[Draft]:
        if self._has_ended:  # The phone was removed, or the space closed, while a request was under way.
            raise RametError("nothing was changed, since the door was closing")
        try:
            with self._kind.drafting(self._name) as draft:
                yield draft
        except RefusedError as error:
            raise refusal(HTTPStatus.FORBIDDEN, str(error)) from None

    async def _let_the_folder_follow(self) -> None:
        with trio.move_on_after(_PATIENCE), contextlib.suppress(RametError):
            await self._kind.catch_up()


def _guards_the_rules() -> RametError:
    return refusal(HTTPStatus.FORBIDDEN, ".rametignore says what a phone may reach, so it cannot change it")
