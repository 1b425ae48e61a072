"""Faster ways to get written bytes onto the disk."""

import errno
import os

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


def start_write_back(fd: int, offset: int, length: int) -> None:
    """A hint to begin writing these bytes now, so that a later sync has less to wait for."""
    os.posix_fadvise(fd, offset, length, os.POSIX_FADV_DONTNEED)
