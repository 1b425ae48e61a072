"""Reads and sets owners, modes, ACLs and extended attributes."""

import contextlib
import errno
import os
import re
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ramet.daemon.platform.acl import acl_with_mode, mode_of_acl

_ACL, _DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"
_UNSUPPORTED = (errno.ENOSYS, errno.EOPNOTSUPP)
_ABOUT_CONTENT = ("security.capability", "security.ima", "security.evm")
"""These attributes certify a file's content, so they must not be copied to a file with other content."""
_RESTRICTING = ("system.", "security.")
"""Attributes with these prefixes may keep users out, so a file that loses one is made private."""


class Access(NamedTuple):
    """All that says who may use a file, with its other extended attributes."""

    mode: int
    owner: int = -1
    group: int = -1
    """Like `owner`, -1 if any will do."""
    attributes: Mapping[str, bytes] = {}


def set_mode(fd: int, mode: int) -> None:
    """May do nothing: FAT has no modes, and only a file's owner may set one. Check if it matters."""
    try:
        os.chmod(fd, stat.S_IMODE(mode))
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.EACCES, *_UNSUPPORTED):
            raise


def acl_of(path: bytes, name: str = _ACL) -> bytes | None:
    try:
        return os.getxattr(path, name, follow_symlinks=False)
    except OSError as error:
        if error.errno not in (errno.ENODATA, errno.ENOENT, *_UNSUPPORTED):
            raise
        return None


def acl_of_open(fd: int) -> bytes | None:
    return os.getxattr(fd, _ACL) if _ACL in _names(fd) else None


def usual_access(folder: bytes, umask: int) -> Access:
    """What a file made in `folder` would get. The kernel does not apply that to a file that is moved in."""
    found = os.lstat(folder)
    group = found.st_gid if found.st_mode & stat.S_ISGID else -1
    if acl := acl_of(folder, _DEFAULT_ACL):
        return Access(mode_of_acl(acl), group=group, attributes={_ACL: acl})
    return Access(0o777 & ~umask, group=group)


def read_access(fd: int) -> Access:
    found = os.fstat(fd)
    attributes = {name: os.getxattr(fd, name) for name in _names(fd) if name not in _ABOUT_CONTENT}
    return Access(found.st_mode, found.st_uid, found.st_gid, attributes)


def set_access(fd: int, access: Access) -> None:
    """The mode and the ACL are set last, so that nobody can open the file before the rest is in place."""
    found, mode, attributes = os.fstat(fd), access.mode, dict(access.attributes)
    acl = attributes.pop(_ACL, None)
    if found.st_mode & 0o277 != 0o200:  # A download that was made ready for another path.
        set_mode(fd, 0o600)
    for name in _names(fd):
        if name == _ACL or name.startswith("user."):
            os.removexattr(fd, name)
    if access.group not in (-1, found.st_gid) and not _chown(fd, -1, access.group):
        # The file stays in the wrong group, which must gain nothing. The right group now counts as "others".
        mode &= ~(stat.S_ISGID | 0o077) | (0 if acl else mode >> 3 & 0o7)
    for name, value in attributes.items():
        if not _set(fd, name, value) and name.startswith(_RESTRICTING):
            mode &= ~0o077
    if access.owner not in (-1, found.st_uid) and not _chown(fd, access.owner, -1):
        mode &= ~stat.S_ISUID
    if acl and not _set(fd, _ACL, acl_with_mode(acl, mode)):
        mode &= ~0o077
    set_mode(fd, mode)


def read_umask() -> int:
    """Read from /proc, because umask(2) would change it for an instant in every thread."""
    found = re.search(rb"Umask:\s*(\d+)", Path("/proc/self/status").read_bytes())
    return int(found[1], 8) if found else 0o077


def _names(fd: int) -> list[str]:
    try:
        return os.listxattr(fd)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        return []


def _chown(fd: int, owner: int, group: int) -> bool:
    with contextlib.suppress(OSError):
        os.chown(fd, owner, group)
        return True
    return False


def _set(fd: int, name: str, value: bytes) -> bool:
    try:
        os.setxattr(fd, name, value)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO):
            raise
        with contextlib.suppress(OSError):  # A label that may not be set is often there already.
            return os.getxattr(fd, name) == value
        return False
    return True
