"""The user's folder, behind an interface small enough for a simulator to replace.

Paths are bytes, relative to the folder, and never followed through a symbolic link. Failures are OSError.
"""

import stat
from collections.abc import Collection
from contextlib import closing
from typing import NamedTuple, Protocol

from ramet.daemon.notes.disk.abilities import Abilities
from ramet.daemon.platform.access import Access

OWN_FOLDER = b".ramet"
"""Holds the marker and temporary files: all that ramet puts in the folder."""


class Stat(NamedTuple):
    mode: int
    inode: int
    """Only a hint. Without stable inodes, a file's stands for its size and time, and a folder's is 0."""
    size: int
    mtime_ns: int
    ctime_ns: int

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def executable(self) -> bool:
        return bool(self.mode & stat.S_IXUSR)

    @property
    def is_backdated(self) -> bool:
        """Its bytes are older than its last change, as after a move or a copy that keeps times."""
        return self.ctime_ns - self.mtime_ns > 10**8

    def same_but_for_ctime(self, other: "Stat") -> bool:
        """Compare all that a rename leaves unchanged."""
        return self[:4] == other[:4]


class File(Protocol):
    """An open regular file. It outlives `Folder.release`, and may be handed to another thread."""

    def stat(self) -> Stat: ...

    def read(self, offset: int, length: int) -> bytes: ...

    def write(self, offset: int, data: bytes) -> None: ...

    def start_sync(self) -> None:
        """Makes nothing durable, but has the disk begin, so that `Folder.sync` has less to wait for."""

    def set_mode(self, mode: int) -> None: ...

    def acl(self) -> bytes | None:
        """As `Folder.acl`."""

    def access(self) -> Access: ...

    def set_access(self, access: Access) -> None:
        """The file must still be private. If the system refuses a part, it ends less open, never more."""

    def set_mtime(self, mtime_ns: int) -> None: ...

    def generation(self) -> int:
        """As `Folder.generation`."""

    def has_writers(self) -> bool | None:
        """Whether another program has it open for writing. None if that cannot be told."""

    def close(self) -> None: ...


class Folder(Protocol):
    """The only way in which the notes engine touches the user's files.

    It never follows a link, and never overwrites a file by a rename. Between two calls of `release` it stays
    on one directory, even if that is moved. Use it from one thread at a time.
    """

    def release(self) -> None:
        """Let go of the directory, so that it can be unmounted. The next call finds it by its path again."""

    def for_another_thread(self) -> "Folder":
        """The same folder, with directory handles of its own."""

    def probe(self) -> Abilities:
        """What the file system can do. Needs `.ramet`, and writes there only once for each mount."""

    def boot_id(self) -> bytes:
        """Changes whenever writes that were not synced may have been forgotten."""

    def free_space(self) -> int: ...

    def stat(self, path: bytes) -> Stat | None:
        """None if surely absent. A mount point is neither a file nor a folder."""

    def generation(self, path: bytes) -> int:
        """Tells apart the files that have had one inode number. 0 if unknown."""

    def last_read_ns(self, path: bytes) -> int | None:
        """The access time, which `set_mtime` also sets and `open` leaves alone. None if it is not kept."""

    def acl(self, path: bytes) -> bytes | None:
        """For `platform.acl` to read. None if the file has no ACL beyond its mode."""

    def usual_access(self, path: bytes) -> Access:
        """What the umask or the default ACL give to things made in this folder, with the `x` bits."""

    def set_folder_mode(self, path: bytes, mode: int) -> None: ...

    def names(self, path: bytes) -> list[bytes]: ...

    def open(self, path: bytes) -> File:
        """For reading. Anything but a regular file is an error."""

    def open_to_write(self, path: bytes) -> File:
        """Made if it is missing, for its owner alone. It is never shortened."""

    def make_folder(self, path: bytes, mode: int) -> None:
        """The umask or the default ACL restrict it further."""

    def rename(self, old: bytes, new: bytes) -> None:
        """Raises FileExistsError rather than replace anything."""

    def replace(self, path: bytes, new: bytes, aside: bytes) -> None:
        """Put the file `new` at `path`, and what was there at `aside`. A crash leaves either there."""

    def remove(self, path: bytes) -> None: ...

    def remove_folder(self, path: bytes) -> None:
        """Only an empty one."""

    def sync(self, paths: Collection[bytes]) -> None:
        """Make durable the bytes of those that are files, and the names in those that are folders."""


def parent_of(path: bytes) -> bytes:
    return path.rpartition(b"/")[0]


def name_of(path: bytes) -> bytes:
    return path.rpartition(b"/")[2]


def is_within(path: bytes, folder: bytes) -> bool:
    return not folder or path == folder or path.startswith(folder + b"/")


def read_file(folder: Folder, path: bytes, limit: int) -> tuple[Stat, bytes | None]:
    """The file's state, and its bytes unless there are more than `limit` or they changed meanwhile."""
    with closing(folder.open(path)) as file:
        return read_open_file(file, limit)


def read_open_file(file: File, limit: int) -> tuple[Stat, bytes | None]:
    before = file.stat()
    if before.size > limit:
        return before, None
    data = file.read(0, before.size)
    return before, data if len(data) == before.size and file.stat() == before else None
