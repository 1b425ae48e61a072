"""A remote in a directory: a USB disk, or a share that is mounted."""

import contextlib
import errno
import os
from collections.abc import Iterator, Mapping, Sequence

from ramet.storage.errors import DamagedError
from ramet.storage.files.disk import Disk, RealDisk, SyncFileSystem
from ramet.storage.remotes.backend import LEFTOVER, MAX_OBJECT_SIZE, MEMBERS, OPERATIONS, SHARD, RemoteError

_CORRUPT = getattr(errno, "EUCLEAN", errno.EIO)  # Only Linux has a code for a damaged file system.
_BAD_OBJECT = {errno.EIO, errno.EISDIR, errno.EACCES, errno.EBADMSG, _CORRUPT}


class DirectoryBackend:
    """A `Backend` that keeps each object in a file. A file gets its final name only once it is durable."""

    parallelism = 1
    poll_interval = 60.0
    retry_interval = 5.0

    def __init__(self, root: Disk, path: str) -> None:
        self._root = root
        self._path = path
        self._unsynced: set[str] = set()
        """Folders whose names have changed. After a failure, a listing would show more than is durable."""

    def create(self) -> None:
        with self._explained():
            self._root.sub(MEMBERS)
            self._root.sub(OPERATIONS)

    def list(self, folder: str) -> list[str]:
        with self._explained():
            self._sync_folders()
            if folder not in self._root.names():
                return []
            disk, names = self._root.sub(folder), []
            for name in disk.names():
                if SHARD.fullmatch(name):
                    names += [f"{folder}/{name}/{inner}" for inner in disk.sub(name).names()]
                else:
                    names.append(f"{folder}/{name}")
            return names

    def get(self, name: str) -> bytes | None:
        with self._explained():
            try:
                if self._root.size(name) > MAX_OBJECT_SIZE:
                    raise DamagedError("it is larger than any that ramet writes")
                return self._root.read(name)
            except FileNotFoundError:
                self._require_mounted()
                return None
            except OSError as error:
                if error.errno in _BAD_OBJECT:
                    raise DamagedError(f"it cannot be read: {error.strerror}") from None
                raise

    def put(self, objects: Mapping[str, bytes]) -> None:
        with self._explained():
            self._require_mounted()
            folders = {each: self._made(each) for each in dict.fromkeys(map(os.path.dirname, objects))}
            staged: dict[str, tuple[Disk, str, str]] = {}
            try:
                for name, data in objects.items():
                    folder, leaf = os.path.split(name)
                    disk, temporary = folders[folder], os.urandom(8).hex() + LEFTOVER
                    staged[f"{folder}/{temporary}"] = disk, temporary, leaf
                    disk.write(temporary, data)
                self._root.sync_many(staged)
                for disk, temporary, leaf in staged.values():
                    disk.rename(temporary, leaf)
            except OSError:
                for disk, temporary, _ in staged.values():
                    with contextlib.suppress(OSError):
                        disk.remove(temporary)
                raise
            self._unsynced.update(folders, (folder.partition("/")[0] for folder in folders))
            self._sync_folders()

    def delete(self, names: Sequence[str]) -> None:
        with self._explained():
            for name in names:
                self._root.remove(name)
                self._unsynced.add(os.path.dirname(name))
            self._sync_folders()

    def _made(self, folder: str) -> Disk:
        top, _, shard = folder.partition("/")
        disk = self._root.sub(top)
        return disk.sub(shard, sync=False) if shard else disk

    def _sync_folders(self) -> None:
        if folders := sorted(self._unsynced):
            self._root.sync_many(folders)
            self._unsynced.difference_update(folders)

    def _require_mounted(self) -> None:
        if {MEMBERS, OPERATIONS}.isdisjoint(self._root.names()):
            raise RemoteError(f"{self._path} holds no remote; mount or plug in its disk")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise RemoteError(f"{self._path} is not there; mount or plug in its disk") from None
        except OSError as error:
            raise RemoteError(f"{self._path} cannot be used: {error.strerror}; check its disk") from None


def open_directory(path: str, sync_file_system: SyncFileSystem | None = None) -> DirectoryBackend:
    return DirectoryBackend(RealDisk(path, sync_file_system), path)


def make_directory(path: str, fstab: str = "/etc/fstab") -> None:
    """Make the last part of `path` if need be, but never on the disk that lies under an empty mount point."""
    real = os.path.realpath(path)
    with contextlib.suppress(OSError), open(fstab, errors="surrogateescape") as table:
        entries = [line.split() for line in table if not line.lstrip().startswith("#")]
        for point in (entry[1].replace("\\040", " ").rstrip("/") for entry in entries if len(entry) > 1):
            if point and f"{real}/".startswith(f"{point}/") and not os.path.ismount(point):
                raise RemoteError(f"nothing is mounted on {point}; mount its disk, then add the remote")
    parent, name = os.path.split(real)
    try:
        RealDisk(parent).sub(name)
    except OSError as error:
        raise RemoteError(f"{path} cannot be made: {error.strerror}; is its disk mounted?") from None
