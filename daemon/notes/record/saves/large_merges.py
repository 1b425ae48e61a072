"""Merges a large text file with its recovered rival in a job, and saves the result over both."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ramet.crdt.author.notes.forms import MAX_INLINE_SIZE, MAX_LARGE_TEXT_SIZE
from ramet.crdt.format.notes.content import Content, Form
from ramet.crdt.format.notes.entry import FILE, Entry, Version, dots_of, is_recovered, key_of, make_version
from ramet.crdt.format.notes.ops import EXECUTABLE, Save
from ramet.daemon.notes.content.reader import content_hash, store_version
from ramet.daemon.notes.disk.folder import Folder, name_of, read_file
from ramet.daemon.notes.disk.jobs import Failure, Jobs
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.storage.blobs.content import BlobRef
from ramet.storage.blobs.store import BlobStore


class _Rivals(NamedTuple):
    base: Save
    shown: Entry
    recovered: Entry


class LargeMerges:
    """Tries each pair of rival versions once in a run, when both are in the folder.

    Only a device that has their base can merge them. Any that do get the same bytes, which count once.
    If none can, or the changes overlap, the rival stays under `Recovered/`.
    """

    def __init__(
        self, blobs: BlobStore, jobs: Jobs, ledger: Ledger, log: LogView, stored: Callable[[bytes], None]
    ) -> None:
        self._blobs = blobs
        self._jobs = jobs
        self._ledger = ledger
        self._log = log
        self._stored = stored
        self._tried: dict[Version, Version] = {}
        """For a recovered version, the shown one that it was last tried with."""
        self.is_working = False

    def step(self, is_busy: Callable[[], bool]) -> None:
        state = self._log.state
        if self.is_working or state.unsettled or not state.projection.flagged or is_busy():
            return
        for path, view in state.projection.flagged.items():
            is_large = MAX_INLINE_SIZE < view.size <= MAX_LARGE_TEXT_SIZE
            if is_large and is_recovered(view.version) and (rivals := self._untried(path)):
                self.is_working = True
                self._jobs.start(partial(self._merge, rivals), partial(self._save, rivals))
                return

    def _untried(self, path: bytes) -> _Rivals | None:
        state = self._log.state
        if not (recovered := state.entry(path)) or self._log.awaits_upgrade(key_of(recovered.version)):
            return None
        # Where the rival is hidden behind another file with its bytes, the entry is that file's.
        rival = FILE + key_of(recovered.version)
        shown = next(
            (each for each in state.entries_of(recovered.version) if each.version.startswith(rival)), None
        )
        if not shown or self._tried.get(recovered.version) == shown.version:
            return None
        if not (self._is_in_place(shown) and self._is_in_place(recovered)):
            return None
        from ramet.crdt.author.notes.large_text import common_base  # Few runs need it.

        self._tried[recovered.version] = shown.version
        log = state.logs.get(key_of(shown.version))
        base = common_base(log, dots_of(shown.version), dots_of(recovered.version))
        return _Rivals(base, shown, recovered) if base and base.size <= MAX_LARGE_TEXT_SIZE else None

    def _is_in_place(self, entry: Entry) -> bool:
        record, now = self._ledger.get(entry.path), self._log.state.entry(entry.path)
        return bool(record and now and record.version == now.version == entry.version)

    def _merge(self, rivals: _Rivals, folder: Folder) -> BlobRef | None:
        from ramet.crdt.author.notes.large_text import merge_large

        texts = []
        for entry in (rivals.recovered, rivals.shown):
            _, data = read_file(folder, entry.path, entry.size)
            if data is None or content_hash(data) != entry.hash:
                return None
            texts.append(data)
        base = self._text_of(rivals.base, texts)
        if (merged := merge_large(name_of(rivals.shown.path), base, *texts)) is None:
            return None
        ref = store_version(
            self._blobs, lambda at, size: merged[at : at + size], len(merged), rivals.shown.path
        )
        self._blobs.sync()  # Before any op refers to it.
        return ref

    def _text_of(self, base: Save, sides: list[bytes]) -> bytes:
        """A side that only grew still begins with it. Raises FileNotFoundError if this device lacks it."""
        for text in (base.data, *(side[: base.size] for side in sides)):
            if type(text) is bytes and content_hash(text) == base.hash:
                return text
        return self._blobs.read(BlobRef(base.hash, base.size))

    def _save(self, rivals: _Rivals, merged: BlobRef | Failure | None) -> None:
        self.is_working = False
        base, shown, recovered = rivals
        if not isinstance(merged, BlobRef):
            return
        if not (self._is_in_place(shown) and self._is_in_place(recovered)):
            del self._tried[recovered.version]
            return
        is_run_bit_kept = shown.executable == bool(base.flags & EXECUTABLE)
        executable = recovered.executable if is_run_bit_kept else shown.executable
        mtime_ns = max(shown.mtime_ns, recovered.mtime_ns)
        heads = sorted({*dots_of(shown.version), *dots_of(recovered.version)})
        content = Content(Form.BLOB, merged.id, merged.size, mtime_ns, executable, None)
        with self._log.recording() as draft:
            draft.save(make_version(FILE, key_of(shown.version), heads), name_of(shown.path), content)
        self._stored(merged.id)
