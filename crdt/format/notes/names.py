"""File names, which are bytes: which are safe, and how two files on one path are told apart."""

import hashlib
import re
from typing import Final

from ramet.crdt.format.notes.entry import KEY_SIZE

MAX_NAME_SIZE: Final = 255
MAX_DEPTH: Final = 200
RECOVERED: Final = b"Recovered"

# Compared in lower case, since a peer's folder may be on a file system that ignores case.
_RESERVED = frozenset({b"", b".", b"..", b".git", b".ramet"})
_LONGEST_EXTENSION = 32


def is_safe(name: object) -> bool:
    return (
        type(name) is bytes
        and len(name) <= MAX_NAME_SIZE
        and 0x2F not in name
        and 0 not in name
        and name.lower() not in _RESERVED
    )


def readable(path: bytes) -> str:
    return path.decode(errors="backslashreplace")


def join(folder: bytes, name: bytes) -> bytes:
    return folder + b"/" + name if folder else name


def derive_key(tag: bytes, parent_key: bytes, name: bytes, generation: int) -> bytes:
    """Equal on devices that create the same name in the same folder, so that they make one file."""
    return hashlib.sha256(b"%b%b%d/%b" % (tag, parent_key, generation, name)).digest()[:KEY_SIZE]


def with_suffix(path: bytes, seed: bytes) -> bytes:
    """`a/note.md` as `a/note (1f2e3d).md`, with the stem cut short if the name would be too long."""
    folder, _, name = path.rpartition(b"/")
    # From the first dot that leaves a short extension, so that `.excalidraw.md` and `.tar.gz` stay whole.
    dot = name.find(b".", max(1, len(name) - _LONGEST_EXTENSION))
    while dot > 0 and not name[dot + 1 :].replace(b".", b"").isalnum():
        dot = name.find(b".", dot + 1)
    stem, extension = (name[:dot], name[dot:]) if dot > 0 else (name, b"")
    suffix = b" (%b)" % hashlib.sha256(seed).hexdigest()[:6].encode()
    end = MAX_NAME_SIZE - len(suffix) - len(extension)
    for _ in range(3):
        if end < len(stem) and stem[end] & 0xC0 == 0x80:  # inside a UTF-8 character
            end -= 1
    return join(folder, stem[:end] + suffix + extension)


def without_suffix(path: bytes) -> bytes:
    return re.sub(rb" \([0-9a-f]{6}\)(?=[^/]*$)", b"", path)
