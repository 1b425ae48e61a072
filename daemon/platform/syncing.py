"""Faster ways to get written bytes onto the disk."""

import contextlib
import errno
from ctypes import c_int64

from ramet.daemon.platform import libc
from ramet.daemon.platform.files import file_system_type

# Where syncfs(2) is known to reach the disk. On FUSE, for one, it reports success and does nothing.
_HONOUR_SYNCFS = {
    0xEF53: "ext4",
    0x58465342: "xfs",
    0x9123683E: "btrfs",
    0xF2F52010: "f2fs",
    0x01021994: "tmpfs",
    0x794C7630: "overlay",
}
_SYNC_FILE_RANGE_WRITE = 2


def sync_file_system(fd: int) -> bool:
    """Make all writes to the file system of `fd` durable. False if that cannot be relied on here."""
    if file_system_type(fd) not in _HONOUR_SYNCFS:
        return False
    try:
        libc.call("syncfs", fd)
    except OSError as error:
        if error.errno not in (errno.EPERM, *libc.UNSUPPORTED):
            raise
        return False
    return True


def start_write_back(fd: int, offset: int = 0, length: int = 0) -> None:
    """A hint to begin writing these bytes now, or all, so that a later sync has less to wait for."""
    with contextlib.suppress(OSError):  # The sync reports any fault.
        libc.call("sync_file_range", fd, c_int64(offset), c_int64(length), _SYNC_FILE_RANGE_WRITE)
