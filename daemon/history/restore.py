"""Bringing back an earlier state of a file or folder, by ordinary edits."""

from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import trio

from ramet.crdt.notes.content import Content, Form
from ramet.crdt.notes.draft import Draft
from ramet.crdt.notes.entry import ROOT_VERSION, Version, is_recovered
from ramet.crdt.notes.state import NotesState
from ramet.daemon.engine.space import Space
from ramet.daemon.history.past import whole_content
from ramet.daemon.history.plan import Step, newer_than, steps_for
from ramet.daemon.history.wish import Wish
from ramet.storage.blobs import BlobRef

T = TypeVar("T")

_FILES_PER_COMMIT = 100


class Report(NamedTuple):
    done: list[tuple[str, bytes, bytes | None]]
    """What was done, to which path, and from which."""
    kept: list[bytes]
    unavailable: list[bytes]


class Restorer:
    def __init__(self, space: Space, wish: Wish, path: bytes) -> None:
        self._space = space
        self._wish = wish
        self._path = path
        self._folders: dict[bytes, Version] = {b"": ROOT_VERSION}
        self._report = Report([], [], [])

    @property
    def _state(self) -> NotesState:
        state: NotesState = self._space.kind.state
        return state

    async def run(self, *, dry_run: bool, delete_newer: bool) -> Report:
        state, report = self._state, self._report
        steps = steps_for(state, self._wish.entries)
        is_folder = self._wish.entries[self._path].is_folder
        newer = newer_than(state, self._path, steps) if is_folder else []
        folders = [step for step in steps if step.past.is_folder and step.path]
        files = [step for step in steps if not step.past.is_folder]
        regrouped = any(step.moves for step in folders)
        report.done.extend(self._described(step) for step in folders if step.moves or not step.present)
        if not dry_run:
            with self._space.commit() as mint:
                self._restore_folders(Draft(state, mint), folders)
        files = [step for step in files if step.moves or step.rewrites or regrouped]
        for batch in _batches(files):
            ready = await self._with_contents(batch, fetch=not dry_run)
            report.done.extend(self._described(step) for step, _ in ready if step.moves or step.rewrites)
            if not dry_run:
                with self._space.commit() as mint:
                    draft = Draft(self._state, mint)
                    for step, content in ready:
                        self._restore_file(draft, step, content)
        if not delete_newer:
            report.kept.extend(entry.path for entry in reversed(newer) if not entry.is_folder)
            return report
        report.done.extend(("delete", entry.path, None) for entry in newer)
        for entries in () if dry_run else _batches(newer):
            with self._space.commit() as mint:
                draft = Draft(self._state, mint)
                for entry in entries:
                    draft.delete(entry.version)
            await trio.lowlevel.checkpoint()
        return report

    @staticmethod
    def _described(step: Step) -> tuple[str, bytes, bytes | None]:
        path = step.path + b"/" * step.past.is_folder
        if step.present is None:
            return "create", path, None
        return "revert" if step.rewrites else "move", path, step.present.path if step.moves else None

    async def _with_contents(self, steps: list[Step], *, fetch: bool) -> list[tuple[Step, Content | None]]:
        """Leaves out, and reports, the files whose bytes are no longer to be had."""
        ready: list[tuple[Step, Content | None]] = []
        for step in steps:
            await trio.lowlevel.checkpoint()
            content = whole_content(self._wish.source, step.past.version) if step.rewrites else None
            if step.rewrites and not (content and await self._has_bytes(content, fetch)):
                self._report.unavailable.append(step.path)
            else:
                ready.append((step, content))
        return ready

    async def _has_bytes(self, content: Content, fetch: bool) -> bool:
        if content.form != Form.BLOB:
            return True
        ref = BlobRef(content.hash, content.size)
        if source := self._space.kind.blob_source(ref):
            source.close()
            return True
        return await self._space.downloads.fetch(ref) if fetch else bool(self._space.linked())

    def _restore_folders(self, draft: Draft, steps: list[Step]) -> None:
        for step in steps:
            if step.present and step.moves and step.present.path in self._wish.entries:
                # Out of the way, or it would be taken for the folder that belongs where it is.
                draft.move(step.present.version, ROOT_VERSION, step.present.version.hex()[-32:].encode())
        for step in steps:
            parent, name = self._parent(draft, step.path)
            if step.present is None:
                self._folders[step.path] = draft.create_folder(parent, name)
            elif is_recovered(step.present.version):
                self._folders[step.path] = step.present.version
            else:
                self._folders[step.path] = draft.move(step.present.version, parent, name)

    def _restore_file(self, draft: Draft, step: Step, content: Content | None) -> None:
        parent, name = self._parent(draft, step.path)
        if step.present is None:
            assert content is not None
            draft.create(parent, name, content)
            return
        version = step.present.version
        if not is_recovered(version) and (step.moves or content is None or step.path != self._path):
            draft.move(version, parent, name)
        if content is not None:
            # With a new time, so that editors and backups notice the change.
            draft.save(version, name, content._replace(mtime_ns=int(self._space.clock.wall() * 1e9)))

    def _parent(self, draft: Draft, path: bytes) -> tuple[Version, bytes]:
        above, _, name = path.rpartition(b"/")
        if above not in self._folders:
            shown = self._state.entry(above)
            is_there = shown is not None and shown.is_folder
            self._folders[above] = (
                shown.version if shown and is_there else draft.create_folder(*self._parent(draft, above))
            )
        return self._folders[above], name


def _batches(items: list[T]) -> Iterator[list[T]]:
    return (items[start : start + _FILES_PER_COMMIT] for start in range(0, len(items), _FILES_PER_COMMIT))
