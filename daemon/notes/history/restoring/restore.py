"""Bringing back an earlier state of a file or folder, by ordinary edits."""

from typing import NamedTuple

from ramet.crdt.author.notes.draft import Draft
from ramet.crdt.author.notes.forms import IGNORE_FILE
from ramet.crdt.errors import RametError
from ramet.crdt.format.notes.content import Content
from ramet.crdt.format.notes.entry import FILE, ROOT_VERSION, Entry, Version, dots_of, is_recovered, key_of
from ramet.crdt.format.notes.names import readable
from ramet.crdt.format.notes.privacy import closed_by
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.format.notes.versions.file_log import ABOVE_ALL_DOTS
from ramet.crdt.format.notes.versions.log_cache import MAX_CACHED_FILES
from ramet.crdt.state import Op
from ramet.daemon.engine.pace import breathe, slice_is_over
from ramet.daemon.engine.space import Space
from ramet.daemon.notes.history.restoring.newer_files import spare_newer_files
from ramet.daemon.notes.history.restoring.plan import Step, newer_than, steps_for
from ramet.daemon.notes.history.restoring.restore_target import RestoreTarget
from ramet.daemon.notes.history.restoring.trial import Trial
from ramet.daemon.notes.kind import NotesKind
from ramet.daemon.notes.tracking.log_reading import build, state_of, whole_content
from ramet.storage.blobs.content import BlobRef

_SAVES_PER_COMMIT = 256
_OTHERS_PER_COMMIT = 16
"""Their ops are made inside the commit, so their histories must all stay cached."""
_BYTES_PER_COMMIT = 2_000_000


class Report(NamedTuple):
    done: list[tuple[str, bytes, bytes | None]]
    """What was done, to which path, and from which."""
    kept: list[bytes]
    unavailable: list[bytes]


class Restorer:
    def __init__(self, kind: NotesKind, target: RestoreTarget, path: bytes) -> None:
        self._space = kind.space
        self._drafting = kind.drafting
        self._minting = kind.minting
        self._awaits_upgrade = kind.engine.log.awaits_upgrade
        self._wanted = target
        self._path = path
        self._folders: dict[bytes, Version] = {b"": ROOT_VERSION}

    @property
    def _state(self) -> NotesState:
        return state_of(self._space)

    async def run(self, *, dry_run: bool, delete_newer: bool) -> Report:
        steps = await steps_for(self._state, self._wanted)
        spared: list[bytes] = []
        if not delete_newer:
            steps, spared = await spare_newer_files(self._space, steps)
        newer = newer_than(self._state, self._path, steps) if self._wanted[self._path].is_folder else []
        if not self._path and self._state.entry(IGNORE_FILE):
            # Earlier rules would let out what is private now, so they come back only when named.
            steps = [step for step in steps if step.path != IGNORE_FILE and not _moves_rules(step)]
            newer = [entry for entry in newer if entry.path != IGNORE_FILE]
        self._refuse_what_awaits_upgrade(steps, newer if delete_newer else [])
        unavailable = await self._unavailable(steps, fetch=not dry_run)
        steps = [step for step in steps if step.path not in unavailable]
        done = [_described(step) for step in steps if step.moves or step.rewrites]
        if delete_newer:
            done += (("delete", entry.path + b"/" * entry.is_folder, None) for entry in newer)
        if not dry_run:
            await self._carry_out(steps, newer if delete_newer else [])
        kept = [] if delete_newer else [entry.path for entry in reversed(newer) if not entry.is_folder]
        return Report(done, sorted({*kept, *spared}), list(unavailable))

    def _refuse_what_awaits_upgrade(self, steps: list[Step], to_delete: list[Entry]) -> None:
        """Check all steps before the first commit, so that a refusal leaves nothing half done."""
        changed = (step.present or step.past for step in steps if step.moves or step.rewrites)
        for entry in (*changed, *to_delete):
            if self._awaits_upgrade(key_of(entry.version)):
                raise RametError(
                    f"nothing was restored, as {readable(entry.path)} cannot be changed here for now: "
                    f"{self._space.upgrade_advice()}"
                )

    async def _unavailable(self, steps: list[Step], *, fetch: bool) -> dict[bytes, None]:
        missing: dict[bytes, None] = {}
        for step in steps:
            await breathe()
            if step.rewrites and not step.past.is_folder and not await self._has_bytes(step.past, fetch):
                missing[step.path] = None
        return missing

    async def _has_bytes(self, past: Entry, fetch: bool) -> bool:
        if self._space.replica.checkout.bases and await whole_content(self._space, past.version) is None:
            return False
        if not past.is_blob:
            return True
        ref = BlobRef(past.hash, past.size)
        if source := self._space.kind.blob_source(ref):
            source.close()
            return True
        return await self._space.downloads.fetch(ref) if fetch else bool(self._space.linked())

    async def _carry_out(self, steps: list[Step], newer: list[Entry]) -> None:
        """Names are freed before they are given, so that nothing ends up with a suffix."""
        await self._delete([entry for entry in newer if not entry.is_folder])
        with self._drafting() as draft:
            self._place_folders(draft, [step for step in steps if step.past.is_folder and step.path])
        # Planned again, as most files have come along with their folders.
        files = await steps_for(
            self._state, {step.path: step.past for step in steps if not step.past.is_folder}
        )
        with self._drafting() as draft:
            for step in files:
                if step.present and step.moves and not is_recovered(step.present.version):
                    draft.move(step.present.version, *self._parent(draft, step.path))
        await self._rewrite([step for step in files if step.rewrites])
        unwanted = {
            node for entry in newer if entry.is_folder for node in self._state.entries_of(entry.version)
        }
        await self._delete(
            sorted((entry for entry in unwanted if entry.path not in self._wanted), reverse=True)
        )

    async def _delete(self, entries: list[Entry]) -> None:
        waiting = entries[::-1]
        while waiting:
            await breathe()
            with self._drafting() as draft:
                draft.delete(waiting.pop().version)
                while waiting and not slice_is_over():
                    draft.delete(waiting.pop().version)

    async def _rewrite(self, steps: list[Step]) -> None:
        """Each commit is a sync to disk, so it takes many files."""
        saves: list[tuple[Op, Content]] = []
        others: list[tuple[Step, Content]] = []
        size = 0
        for step in steps:
            content = await whole_content(self._space, step.past.version)
            if content is None:
                raise RametError("the history was compacted meanwhile; run this again to see what is kept")
            if save := await self._lone_save(step, content):
                saves.append((save, content))
                if len(steps) > MAX_CACHED_FILES:  # It would go anyway, and take the logs in use with it.
                    self._state.logs.drop(save.topic)
            else:
                others.append((step, content))
            size += len(content.data or b"")
            is_full = len(saves) == _SAVES_PER_COMMIT or len(others) == _OTHERS_PER_COMMIT
            if is_full or size > _BYTES_PER_COMMIT or step is steps[-1]:
                self._commit(saves, others)
                saves, others, size = [], [], 0

    def _commit(self, saves: list[tuple[Op, Content]], others: list[tuple[Step, Content]]) -> None:
        with self._minting() as mint:
            draft = Draft(self._state, mint)
            for each in others:
                self._write(draft, *each)
            dots = [mint(save.topic, save.body, save.rules) for save, _ in saves]
        for dot, (save, content) in zip(dots, saves, strict=True):
            # A lone op may also be a change of privacy, but no version has its dot.
            self._state.recent_texts.add(FILE + save.topic + dot, content.data)

    async def _lone_save(self, step: Step, content: Content) -> Op | None:
        """The op for a step, if one will do. It is made now, while the file's page is cached."""
        if step.present is None:
            return None
        await build(self._space, step.present.version)
        self._write(Draft(self._state, (trial := Trial()).mint), step, content)
        return trial.ops[0] if len(trial.ops) == 1 else None

    def _place_folders(self, draft: Draft, steps: list[Step]) -> None:
        for step in steps:
            if step.present and step.moves:
                # Out of the way first, or it could be taken for a folder that belongs where it is now.
                draft.move(step.present.version, ROOT_VERSION, step.present.version.hex()[-32:].encode())
        for step in steps:
            parent, name = self._parent(draft, step.path)
            if step.present is None:
                self._folders[step.path] = draft.create_folder(parent, name, self._closed(step))
            elif is_recovered(step.present.version):
                self._folders[step.path] = step.present.version
            else:
                self._folders[step.path] = draft.move(step.present.version, parent, name)
                draft.change_privacy(step.present.version, step.past.closed & ~step.present.closed)

    def _write(self, draft: Draft, step: Step, content: Content) -> None:
        if step.present is None:
            draft.create(*self._parent(draft, step.path), content._replace(closed=self._closed(step)))
        else:
            version = save_content(self._space, draft, step.present, content)
            draft.change_privacy(version, self._closed(step) & ~step.present.closed)

    def _closed(self, step: Step) -> int:
        """What comes back is as private as it was then, and as it has been made since."""
        past, state = step.past, self._state
        if past.is_folder:
            return past.closed | closed_by(state.folders.privacy.of(dots_of(past.version)))
        log, heads = state.logs.get(key_of(past.version)), set(dots_of(past.version))
        lineages = set(map(log.lineage, heads))
        later = (dot for dot, save in log.saves.items() if heads.intersection(save.parents))
        then = log.closings(lineages, before=min(later, default=ABOVE_ALL_DOTS))
        return past.closed | closed_by(then) | closed_by(log.closings(lineages))

    def _parent(self, draft: Draft, path: bytes) -> tuple[Version, bytes]:
        above, _, name = path.rpartition(b"/")
        if above not in self._folders:
            shown = self._state.entry(above)
            if shown and shown.is_folder:
                self._folders[above] = shown.version
            else:
                closed = self._state.folders.ever_closed(above)
                self._folders[above] = draft.create_folder(*self._parent(draft, above), closed)
        return self._folders[above], name


def save_content(space: Space, draft: Draft, present: Entry, content: Content) -> Version:
    """An ordinary save on a known version. It has a new time, so that editors and backups notice it."""
    content = content._replace(mtime_ns=int(space.clock.wall() * 1e9))
    return draft.save(present.version, present.path.rpartition(b"/")[2], content)


def _moves_rules(step: Step) -> bool:
    return step.present is not None and step.present.path == IGNORE_FILE


def _described(step: Step) -> tuple[str, bytes, bytes | None]:
    path = step.path + b"/" * step.past.is_folder
    if step.present is None:
        return "create", path, None
    return "revert" if step.rewrites else "move", path, step.present.path if step.moves else None
