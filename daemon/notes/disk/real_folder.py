"""`Folder` on a real disk. Every path is walked from the root, one directory at a time, refusing links."""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Collection
from pathlib import Path

from ramet.daemon.notes.disk.abilities import Abilities
from ramet.daemon.notes.disk.folder import OWN_FOLDER, Stat, parent_of
from ramet.daemon.notes.disk.probe import assume, probe
from ramet.daemon.platform import files, machine
from ramet.daemon.platform.access import (
    Access,
    acl_of,
    acl_of_open,
    read_access,
    read_umask,
    set_access,
    set_mode,
    usual_access,
)
from ramet.daemon.platform.descriptors import open_directory, path_of
from ramet.daemon.platform.syncing import start_write_back, sync_file_system
from ramet.storage.files.disk import sync_together, write_all

# Without O_NONBLOCK, opening a FIFO waits for a writer.
_SAFELY = os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_OPEN_FOLDERS = 64
_LARGE_WRITE = 256 << 10
_LONGEST_TIME = 2**62


def _stat(found: os.stat_result, abilities: Abilities) -> Stat:
    inode = found.st_ino
    if not abilities.stable_inodes:
        # After a remount, that number may be another file's. Size and time outlast a rename and a remount.
        inode = 0 if stat.S_ISDIR(found.st_mode) else hash((found.st_size, found.st_mtime_ns))
    return Stat(found.st_mode, inode, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


class RealFile:
    def __init__(self, fd: int, abilities: Abilities) -> None:
        self._fd = fd
        self._abilities = abilities
        if not stat.S_ISREG(os.fstat(fd).st_mode):
            os.close(fd)
            raise OSError(errno.EINVAL, "Not a regular file")

    def stat(self) -> Stat:
        return _stat(os.fstat(self._fd), self._abilities)

    def read(self, offset: int, length: int) -> bytes:
        return os.pread(self._fd, length, offset)

    def write(self, offset: int, data: bytes) -> None:
        write_all(self._fd, data, offset)
        if len(data) >= _LARGE_WRITE:
            # The disk then works during a download, and not only after it.
            start_write_back(self._fd, offset, len(data))

    def start_sync(self) -> None:
        start_write_back(self._fd)

    def set_mode(self, mode: int) -> None:
        set_mode(self._fd, mode)

    def acl(self) -> bytes | None:
        return acl_of_open(self._fd)

    def access(self) -> Access:
        return read_access(self._fd)

    def set_access(self, access: Access) -> None:
        set_access(self._fd, access)

    def set_mtime(self, mtime_ns: int) -> None:
        mtime_ns = max(-_LONGEST_TIME, min(mtime_ns, _LONGEST_TIME))
        with contextlib.suppress(PermissionError):  # Only a file's owner may.
            os.utime(self._fd, ns=(mtime_ns, mtime_ns))

    def generation(self) -> int:
        return files.inode_generation(self._fd)

    def has_writers(self) -> bool | None:
        return files.has_writers(self._fd) if self._abilities.leases else None

    def close(self) -> None:
        os.close(self._fd)


class RealFolder:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._device = 0
        self._abilities = Abilities()
        self._probed_mount: object = None
        self._open: dict[bytes, int] = {}  # Handles by path. The parents of each are in here too.
        self._usual: dict[bytes, Access] = {}
        self._umask = 0o077

    def release(self) -> None:
        self._usual.clear()
        while self._open:
            os.close(self._open.popitem()[1])

    def for_another_thread(self) -> "RealFolder":
        other = RealFolder(self._root)
        other._abilities = self._abilities
        return other

    def probe(self) -> Abilities:
        own = self._walk(OWN_FOLDER)
        system = os.fstatvfs(own)
        mount = self._device, system.f_fsid, system.f_flag, system.f_blocks
        if mount != self._probed_mount:
            try:
                self._abilities, self._probed_mount = probe(own), mount
            except OSError:
                self._abilities, self._probed_mount = assume(own), None
        return self._abilities

    def boot_id(self) -> bytes:
        return machine.boot_id()

    def free_space(self) -> int:
        return shutil.disk_usage(self._root).free

    def stat(self, path: bytes) -> Stat | None:
        try:
            folder, name = self._locate(path)
            found = os.stat(name, dir_fd=folder, follow_symlinks=False)
        except (FileNotFoundError, NotADirectoryError):
            if not self._open:
                raise
            return None
        if found.st_dev != self._device and stat.S_ISDIR(found.st_mode):
            return _stat(found, self._abilities)._replace(mode=0)
        return _stat(found, self._abilities)

    def generation(self, path: bytes) -> int:
        try:
            fd = self._open_file(path, os.O_RDONLY)
        except OSError:
            return 0
        generation = files.inode_generation(fd)
        os.close(fd)
        return generation

    def last_read_ns(self, path: bytes) -> int | None:
        folder, name = self._locate(path)
        if not files.records_access_times(folder):
            return None
        return os.stat(name, dir_fd=folder, follow_symlinks=False).st_atime_ns

    def acl(self, path: bytes) -> bytes | None:
        return acl_of(self._full_path(path))

    def usual_access(self, path: bytes) -> Access:
        if path not in self._usual:
            if not self._usual:
                self._umask = read_umask()
            self._usual[path] = usual_access(self._full_path(path), self._umask)
        return self._usual[path]

    def set_folder_mode(self, path: bytes, mode: int) -> None:
        fd = self._open_file(path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            set_mode(fd, mode)
        finally:
            os.close(fd)

    def names(self, path: bytes) -> list[bytes]:
        fd = self._open_file(path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            return list(map(os.fsencode, os.listdir(fd)))
        finally:
            os.close(fd)

    def open(self, path: bytes) -> RealFile:
        try:
            return RealFile(self._open_file(path, os.O_RDONLY | files.KEEP_ACCESS_TIME), self._abilities)
        except PermissionError:  # Only a file's owner may ask for that.
            return RealFile(self._open_file(path, os.O_RDONLY), self._abilities)

    def open_to_write(self, path: bytes) -> RealFile:
        return RealFile(self._open_file(path, os.O_RDWR | os.O_CREAT), self._abilities)

    def make_folder(self, path: bytes, mode: int) -> None:
        folder, name = self._locate(path)
        os.mkdir(name, mode, dir_fd=folder)

    def rename(self, old: bytes, new: bytes) -> None:
        try:
            files.rename_without_replacing(*self._locate(old), *self._locate(new, tidy=False))
        except FileNotFoundError:
            # Some FUSE drivers refuse a name so. It would be taken for a race, and retried at once.
            if self._abilities.refused and self.stat(old) and self.stat(parent_of(new)):
                raise OSError(errno.EINVAL, "the file system refuses the name") from None
            raise
        self._forget(old)

    def replace(self, path: bytes, new: bytes, aside: bytes) -> None:
        if self._abilities.exchanges and self._exchange(path, new, aside):
            return
        # NFS and many FUSE file systems cannot exchange. There the path is empty for an instant.
        self.rename(path, aside)
        try:
            self.rename(new, path)
        except FileExistsError:
            self.remove(new)  # Someone saved in that instant. Their file wins, as it would after an exchange.
        except OSError:
            self.rename(aside, path)
            raise

    def remove(self, path: bytes) -> None:
        folder, name = self._locate(path)
        os.unlink(name, dir_fd=folder)

    def remove_folder(self, path: bytes) -> None:
        folder, name = self._locate(path)
        os.rmdir(name, dir_fd=folder)
        self._forget(path)

    def sync(self, paths: Collection[bytes]) -> None:
        if len(paths) == 1:  # As for a single save, which should not wait to open the root.
            self._sync_one(*paths)
            return
        fd = self._open_file(b"", os.O_RDONLY)
        try:
            sync_together(fd, paths, self._sync_one, sync_file_system)
        finally:
            os.close(fd)

    def _exchange(self, path: bytes, new: bytes, aside: bytes) -> bool:
        self.rename(new, aside)
        try:
            if files.exchange(*self._locate(aside), *self._locate(path, tidy=False)):
                return True
        except OSError:
            self.rename(aside, new)
            raise
        self.rename(aside, new)
        return False

    def _sync_one(self, path: bytes) -> None:
        try:
            found = self.stat(path)
            if not found or not (found.is_file or found.is_folder):
                return
            fd = self._open_file(path, os.O_RDONLY)
        except OSError as error:
            if self._open and error.errno in (errno.ENOENT, errno.ELOOP):
                return  # It has gone, or a link has taken the place of a folder above it.
            raise
        try:
            os.fsync(fd)
        finally:
            os.close(fd)

    def _open_file(self, path: bytes, flags: int) -> int:
        folder, name = self._locate(path)
        return os.open(name, flags | _SAFELY, 0o600, dir_fd=folder)

    def _full_path(self, path: bytes) -> bytes:
        """A full path through the open parent directory, for calls that take no `dir_fd`."""
        folder, name = self._locate(path)
        return path_of(folder).encode() + b"/" + name

    def _locate(self, path: bytes, tidy: bool = True) -> tuple[int, bytes]:
        """The directory that holds `path`, and the name in it. `tidy` may close directories found earlier."""
        folder, _, name = path.rpartition(b"/")
        fd = self._open.get(folder)
        if fd is None:
            if tidy and len(self._open) > _OPEN_FOLDERS:
                self._keep_only_root()
            fd = self._walk(folder)
        return fd, name or b"."

    def _walk(self, path: bytes) -> int:
        if not self._open:
            self._open[b""] = open_directory(self._root)
            self._device = os.fstat(self._open[b""]).st_dev
        missing = []
        while path not in self._open:
            missing.append(path)
            path = parent_of(path)
        fd = self._open[path]
        for path in reversed(missing):
            name = path.rpartition(b"/")[2]
            try:
                fd = self._open[path] = open_directory(name, within=fd)
            except NotADirectoryError:
                if stat.S_ISREG(os.stat(name, dir_fd=fd, follow_symlinks=False).st_mode):
                    raise
                raise OSError(errno.ELOOP, "A link or special file is in the way") from None
        return fd

    def _forget(self, path: bytes) -> None:
        if path in self._open:
            self._keep_only_root()

    def _keep_only_root(self) -> None:
        while len(self._open) > 1:
            os.close(self._open.popitem()[1])
