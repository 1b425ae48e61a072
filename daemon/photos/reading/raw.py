"""Camera RAW files. They are not developed: their tags and their embedded JPEG previews are enough."""

import contextlib
import io
import re
from itertools import islice
from typing import BinaryIO

from PIL import Image

from ramet.daemon.photos.reading.boxes import Box
from ramet.daemon.photos.reading.exif import Tags, parse_tiff

_HEAD_SIZE = 32 << 20
_XMP_WITHIN = 1 << 20
_MAX_CANDIDATES = 64
_JPEG_START = re.compile(rb"\xff\xd8\xff[\xc4\xdb\xe0-\xef]")
_CANON_METADATA = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
# Olympus and Panasonic files are TIFF but for their magic number.
_TIFF_MAGIC = {b"II": b"II*\0", b"MM": b"MM\0*"}


def read_head(file: BinaryIO) -> bytes:
    file.seek(0)
    return file.read(_HEAD_SIZE)


def raw_tags(head: bytes) -> Tags | None:
    """None if only the preview has tags, as in Fujifilm's files."""
    if head[:2] in _TIFF_MAGIC:
        return Tags.of(parse_tiff(_TIFF_MAGIC[head[:2]] + head[4:]))
    if head.startswith(b"\0MRM") and (block := head.find(b"\0TTW", 0, 1024)) > 0:  # Minolta's wrapper
        return Tags.of(parse_tiff(head[block + 8 :]))
    whole = Box.whole(io.BytesIO(head))
    movie = whole and whole.find(b"moov")
    for box in movie.children() if movie else ():
        if box.type == b"uuid" and box.read(16) == _CANON_METADATA:
            parts = {part.type: part.read() for part in box.skip(16).children()}
            return Tags(*(parse_tiff(parts.get(name, b"")) for name in (b"CMT1", b"CMT2", b"CMT4")))
    return None


def xmp(head: bytes) -> bytes | None:
    start = head.find(b"<x:xmpmeta", 0, _XMP_WITHIN)
    return head[start : start + _XMP_WITHIN] if start >= 0 else None


def previews(head: bytes) -> list[bytes | memoryview]:
    """The embedded colour JPEGs, largest first, each with whatever follows it."""
    found = []
    for match in islice(_JPEG_START.finditer(head), _MAX_CANDIDATES):
        header = io.BytesIO(head[match.start() : match.start() + (1 << 19)])
        with contextlib.suppress(Exception), Image.open(header, formats=["JPEG"]) as image:
            if image.mode == "RGB":
                found.append((image.width * image.height, match.start()))
    return [memoryview(head)[start:] for _, start in sorted(found, reverse=True)]
