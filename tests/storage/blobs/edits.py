"""A large file, and ways in which programs change one."""

import random

from ramet.storage.blobs.content import CHUNK_SIZE as MIB

ORIGINAL = random.Random(0).randbytes(8 * MIB + 321)
_NEW = random.Random(1).randbytes(2 * MIB + 7)

# Each with the number of bytes that are new.
EDITS = {
    "overwrite": (lambda data: data[: 3 * MIB - 4] + b"8 bytes!" + data[3 * MIB + 4 :], 8),
    "append": (lambda data: data + b"more", 4),
    "insert": (lambda data: data[:5000] + b"inserted" + data[5000:], 8),
    "large insert": (lambda data: data[: MIB + 9] + _NEW + data[MIB + 9 :], len(_NEW)),
    "cut, and append": (lambda data: data[:77] + data[5 * MIB :] + b"more", 4),
    "truncate": (lambda data: data[: 2 * MIB + 5], 0),
    "swap halves": (lambda data: data[4 * MIB + 11 :] + data[: 4 * MIB + 11], 0),
}


def reader(data):
    return lambda offset, length: data[offset : offset + length]
