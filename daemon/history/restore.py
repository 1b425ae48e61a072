"""Bringing back an earlier state of a file or folder, by ordinary edits."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import trio

from ramet.crdt.notes.content import Content, Form
from ramet.crdt.notes.draft import Draft
from ramet.crdt.notes.entry import ROOT_VERSION, Entry, Version, is_recovered
from ramet.crdt.notes.state import NotesState
from ramet.daemon.engine.space import Space
from ramet.daemon.history.past import whole_content
from ramet.daemon.history.plan import Step, newer_than, steps_for
from ramet.daemon.history.wish import Wish
from ramet.storage.blobs import BlobRef

_FILES_PER_COMMIT = 100


class Report(NamedTuple):
    done: list[tuple[str, bytes, bytes | None]]
    """What was done, to which path, and from which."""
    kept: list[bytes]
    unavailable: list[bytes]


class Restorer:
    def __init__(self, space: Space, wish: Wish, path: bytes) -> None:
        self._space = space
        self._source, self._wanted = wish
        self._path = path
        self._folders: dict[bytes, Version] = {b"": ROOT_VERSION}

    @property
    def _state(self) -> NotesState:
        state: NotesState = self._space.kind.state
        return state

    async def run(self, *, dry_run: bool, delete_newer: bool) -> Report:
        steps = steps_for(self._state, self._wanted)
        newer = newer_than(self._state, self._path, steps) if self._wanted[self._path].is_folder else []
        unavailable = await self._unavailable(steps, fetch=not dry_run)
        steps = [step for step in steps if step.path not in unavailable]
        done = [_described(step) for step in steps if step.moves or step.rewrites]
        if delete_newer:
            done += (("delete", entry.path + b"/" * entry.is_folder, None) for entry in newer)
        if not dry_run:
            await self._carry_out(steps, newer if delete_newer else [])
        kept = [] if delete_newer else [entry.path for entry in reversed(newer) if not entry.is_folder]
        return Report(done, kept, list(unavailable))

    async def _unavailable(self, steps: list[Step], *, fetch: bool) -> dict[bytes, None]:
        missing: dict[bytes, None] = {}
        for step in steps:
            if step.rewrites and not step.past.is_folder:
                content = whole_content(self._source, step.past.version)
                if content is None or not await self._has_bytes(content, fetch):
                    missing[step.path] = None
                await trio.lowlevel.checkpoint()
        return missing

    async def _has_bytes(self, content: Content, fetch: bool) -> bool:
        if content.form != Form.BLOB:
            return True
        ref = BlobRef(content.hash, content.size)
        if source := self._space.kind.blob_source(ref):
            source.close()
            return True
        return await self._space.downloads.fetch(ref) if fetch else bool(self._space.linked())

    async def _carry_out(self, steps: list[Step], newer: list[Entry]) -> None:
        """Names are freed before they are given, so that nothing ends up with a suffix."""
        await self._delete([entry for entry in newer if not entry.is_folder])
        with self._draft() as draft:
            self._place_folders(draft, [step for step in steps if step.past.is_folder and step.path])
        # Planned again, as most files have come along with their folders.
        files = steps_for(self._state, {step.path: step.past for step in steps if not step.past.is_folder})
        with self._draft() as draft:
            for step in files:
                if step.present and step.moves and not is_recovered(step.present.version):
                    draft.move(step.present.version, *self._parent(draft, step.path))
        files = [step for step in files if step.rewrites]
        for start in range(0, len(files), _FILES_PER_COMMIT):
            with self._draft() as draft:
                for step in files[start : start + _FILES_PER_COMMIT]:
                    self._write(draft, step)
            await trio.lowlevel.checkpoint()
        unwanted = {
            node for entry in newer if entry.is_folder for node in self._state.entries_of(entry.version)
        }
        await self._delete(
            sorted((entry for entry in unwanted if entry.path not in self._wanted), reverse=True)
        )

    @contextlib.contextmanager
    def _draft(self) -> Iterator[Draft]:
        with self._space.commit() as mint:
            yield Draft(self._state, mint)

    async def _delete(self, entries: list[Entry]) -> None:
        for start in range(0, len(entries), _FILES_PER_COMMIT):
            with self._draft() as draft:
                for entry in entries[start : start + _FILES_PER_COMMIT]:
                    draft.delete(entry.version)
            await trio.lowlevel.checkpoint()

    def _place_folders(self, draft: Draft, steps: list[Step]) -> None:
        for step in steps:
            if step.present and step.moves:
                # Out of the way first, or it could be taken for a folder that belongs where it is now.
                draft.move(step.present.version, ROOT_VERSION, step.present.version.hex()[-32:].encode())
        for step in steps:
            parent, name = self._parent(draft, step.path)
            if step.present is None:
                self._folders[step.path] = draft.create_folder(parent, name)
            elif is_recovered(step.present.version):
                self._folders[step.path] = step.present.version
            else:
                self._folders[step.path] = draft.move(step.present.version, parent, name)

    def _write(self, draft: Draft, step: Step) -> None:
        content = self._source.content(step.past.version)
        assert content is not None
        if step.present is None:
            draft.create(*self._parent(draft, step.path), content)
        else:
            # With a new time, so that editors and backups notice the change.
            content = content._replace(mtime_ns=int(self._space.clock.wall() * 1e9))
            draft.save(step.present.version, step.path.rpartition(b"/")[2], content)

    def _parent(self, draft: Draft, path: bytes) -> tuple[Version, bytes]:
        above, _, name = path.rpartition(b"/")
        if above not in self._folders:
            shown = self._state.entry(above)
            if shown and shown.is_folder:
                self._folders[above] = shown.version
            else:
                self._folders[above] = draft.create_folder(*self._parent(draft, above))
        return self._folders[above], name


def _described(step: Step) -> tuple[str, bytes, bytes | None]:
    path = step.path + b"/" * step.past.is_folder
    if step.present is None:
        return "create", path, None
    return "revert" if step.rewrites else "move", path, step.present.path if step.moves else None
