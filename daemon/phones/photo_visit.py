"""One phone's requests to a photo library, for which the door is an inbox."""

import contextlib
import hashlib
import os
import shutil
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple, NoReturn, cast

import trio

from ramet.crdt.format.notes.names import readable
from ramet.daemon.control.refusal import refusal
from ramet.daemon.control.shapes.phones import DoorItem
from ramet.daemon.engine.space import Space
from ramet.daemon.notes.disk.folder import is_within, name_of, parent_of
from ramet.daemon.notes.ignore.defaults import looks_temporary
from ramet.daemon.phones.table import PathTable
from ramet.daemon.phones.visit import as_spelled, folder_item
from ramet.daemon.photos import formats
from ramet.daemon.photos.importing.report import Report
from ramet.daemon.photos.importing.sources.shots import find_shots
from ramet.daemon.photos.kind import PhotosKind
from ramet.storage.files.disk import RealDisk

_TIME_FOR_COMPANIONS = 60.0
"""An imported file is kept so long, since the other half of a Live Photo comes by itself."""
_KEPT_FILES = 16
_TIME_FOR_RENAME = 86400.0
_LITTER = b".nomedia", b".DS_Store", b"Thumbs.db", b"desktop.ini"
"""These are listed and not kept. To refuse one could stop an app's whole upload."""


class Sent(NamedTuple):
    size: int | None
    """None for a folder."""
    time: int
    waits: bool = False
    """It is durable but not in the library: it has a temporary name, or needs its photo."""


class PhotoVisit:
    """Owns the list of what one phone has sent, which is all that the phone is shown.

    Nothing that a phone does takes anything out of the library, and it can read nothing back.
    """

    def __init__(self, space: Space, phone_id: str, folder: Path) -> None:
        self._kind = cast("PhotosKind", space.kind)
        self._journal = f"phone-{phone_id}-sent"
        self._sent = PathTable(space.private.journal(self._journal), Sent)
        self._folder = folder
        self._now = space.clock.monotonic
        self._lock = trio.Lock()
        self._kept = {path: self._now() for path, sent in self._sent.items() if sent.waits}
        """The files in `folder`, with the time when each came."""
        waiting = set(map(self._file, self._kept))
        for left in folder.glob("*/*"):
            if left not in waiting:
                left.unlink()

    async def run(self) -> None:
        while True:
            await trio.sleep(_TIME_FOR_COMPANIONS)
            async with self._lock:
                with contextlib.suppress(OSError):
                    self._tidy()

    def forget(self) -> None:
        self._kind.space.private.remove(self._journal)
        shutil.rmtree(self._folder, ignore_errors=True)

    async def ready(self) -> None:
        self._kind.library.require_history()

    def resolve(self, path: bytes) -> bytes:
        return as_spelled(path, self._sent.__contains__)

    def items(self, path: bytes, depth: int, looks: bool, relists: bool) -> list[DoorItem]:
        if path and path not in self._sent:
            return []
        paths, level = [path], [path]
        for _ in range(depth):
            paths += (level := [inner for above in level for inner in self._sent.in_folder(above)])
        return list(map(self._item, paths))

    async def read(self, path: bytes, etag: str, offset: int, completes: bool) -> NoReturn:
        raise _only_takes()

    async def copy(self, path: bytes, to: bytes) -> NoReturn:
        raise _only_takes()

    async def put(self, path: bytes, file: Path, time: int | None) -> None:
        async with self._lock:
            await self._take(path, file, int(self._kind.space.clock.wall()) if time is None else time)

    async def make_folder(self, path: bytes) -> None:
        self._sent.update({path: Sent(None, 0)})

    async def delete(self, path: bytes) -> None:
        if not path:
            raise _only_takes()
        self._sent.update(dict.fromkeys(self._sent.within(path)))

    async def move(self, path: bytes, to: bytes) -> None:
        async with self._lock:
            sent = self._sent.get(path)
            if sent is None or is_within(to, path) or is_within(path, to):
                raise refusal(HTTPStatus.FORBIDDEN, f"{readable(path)} cannot be moved there")
            if sent.waits:
                await self._take(to, self._file(path), sent.time)
                await self.delete(path)
            else:
                await self.delete(to)
                self._sent.move(path, to)

    def set_time(self, path: bytes, time: int) -> None:
        if sent := self._sent.get(path):
            self._sent.update({path: sent._replace(time=time)})

    async def _take(self, path: bytes, file: Path, time: int) -> None:
        kept, size = self._file(path), file.stat().st_size
        if name_of(path) in _LITTER:
            self._sent.update({path: Sent(size, time)})
            return
        _check_name(path)
        kept.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.utime(file, (time, time))
        file.replace(kept)
        self._kept.pop(path, None)
        self._kept[path] = self._now()
        shot = [each for each in self._kept if _is_same_shot(each, path)]
        waits = not any(map(_is_original, shot))
        if waits:
            await trio.to_thread.run_sync(self._make_durable, kept)
            # A photo that came too long ago leaves the listing, so that it is sent again and they meet.
            sent_before = self._sent.in_folder(parent_of(path))
            self._sent.update(
                {each: None for each in sent_before if _is_same_shot(each, path) and _is_original(each)}
            )
        elif reason := (await self._import(shot)).failed.get(str(kept)):
            del self._kept[path]
            kept.unlink()
            raise refusal(HTTPStatus.UNPROCESSABLE_ENTITY, f"{readable(path)} was not imported: {reason}")
        taken = {} if waits else {each: self._sent[each] for each in shot if each in self._sent}
        self._sent.update(
            {each: sent._replace(waits=False) for each, sent in taken.items()}
            | {path: Sent(size, time, waits)}
        )
        self._tidy()

    async def _import(self, shot: list[bytes]) -> Report:
        report = Report()
        shots = find_shots([str(self._file(each)) for each in shot], report)
        await self._kind.importer.run(shots, report, from_inbox=True)
        return report

    def _make_durable(self, file: Path) -> None:
        RealDisk(file.parent).sync(file.name)
        for folder in file.parents[:4]:
            RealDisk(folder).sync_names()

    def _tidy(self) -> None:
        """A file that waited in vain leaves the listing too, so that the phone sends it again."""
        for age, (path, came) in enumerate(reversed(list(self._kept.items()))):
            waits = path in self._sent and self._sent[path].waits
            patience = _TIME_FOR_RENAME if waits else _TIME_FOR_COMPANIONS * (age < _KEPT_FILES)
            if self._now() >= came + patience:
                if waits:
                    self._sent.update({path: None})
                self._file(path).unlink(missing_ok=True)
                del self._kept[path]

    def _file(self, path: bytes) -> Path:
        return self._folder / hashlib.sha256(parent_of(path)).hexdigest()[:16] / os.fsdecode(name_of(path))

    def _item(self, path: bytes) -> DoorItem:
        if not path or (sent := self._sent[path]).size is None:
            return folder_item(path)
        etag = f"{sent.size:x}-{sent.time:x}"
        return {"path": path, "size": sent.size, "time": sent.time, "etag": etag, "basis": etag}


def _is_original(path: bytes) -> bool:
    return formats.is_media(name := os.fsdecode(path)) and not formats.is_adjustments(name)


def _stem(path: bytes) -> str | None:
    """What the files of one shot have in common. A sidecar of `a.jpg` may be `a.xmp` or `a.jpg.xmp`."""
    name = os.fsdecode(path).lower()
    if not (formats.is_media(name) or formats.is_sidecar(name)):
        return None
    stem = os.path.splitext(name)[0]
    return os.path.splitext(stem)[0] if formats.is_sidecar(name) and formats.is_media(stem) else stem


def _is_same_shot(one: bytes, other: bytes) -> bool:
    return _stem(one) is not None and _stem(one) == _stem(other)


def _check_name(path: bytes) -> None:
    """A temporary name often has the true one in it, as `IMG_1.jpg.part` does."""
    name = name_of(path)
    endings = os.fsdecode(name).split(".")[1:]
    is_media = any(formats.is_media(f"_.{ending}") for ending in endings)
    if not (is_media or looks_temporary(name) or formats.is_sidecar(os.fsdecode(name))):
        reason = (
            f"{readable(name)} is no photo, video or sidecar, by its name, and a library takes nothing else"
        )
        raise refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, reason)


def _only_takes() -> Exception:
    return refusal(HTTPStatus.FORBIDDEN, "the door of a photo library only takes uploads")
