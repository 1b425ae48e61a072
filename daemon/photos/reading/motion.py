"""Finds the video that Android phones put at the end of a motion photo."""

import os
import struct
from typing import BinaryIO

from ramet.daemon.photos.reading.boxes import Box
from ramet.daemon.photos.reading.facts import Facts

_SAMSUNG_NAME = b"MotionPhoto_Data"
_MAX_DIRECTORY = 1 << 16
_CODECS = {b"avc1": "h264", b"avc3": "h264", b"hvc1": "hevc", b"hev1": "hevc", b"av01": "av1"}


def read_motion(file: BinaryIO, facts: Facts) -> None:
    """Check the size that XMP stated: editors keep that, though they drop the video."""
    stated, facts.motion, end = facts.motion, None, file.seek(0, os.SEEK_END)
    for start, size in filter(None, (_samsung(file, end), stated and (end - stated[1], stated[1]))):
        if start > 0 and 8 < size <= end - start:
            file.seek(start)
            if 0 <= (at := file.read(64).find(b"ftyp", 4) - 4) < size:
                facts.motion = start + at, size - at
                facts.codec = _codec(Box(file, b"", start + at, start + size))
                return


def _codec(video: Box) -> str:
    """Read from the boxes, so that photos never need FFmpeg."""
    movie = video.find(b"moov")
    for track in movie.children() if movie else ():
        samples = track.find(b"mdia", b"minf", b"stbl", b"stsd") if track.type == b"trak" else None
        if samples and (codec := _CODECS.get(samples.read(16)[12:])):
            return codec
    return ""


def _samsung(file: BinaryIO, end: int) -> tuple[int, int] | None:
    """The file ends with a directory of named blocks, each given by its distance back from the directory."""
    file.seek(max(0, end - 8))
    tail = file.read(8)
    length = int.from_bytes(tail[:4], "little")
    if tail[4:] != b"SEFT" or not 12 <= length <= min(end - 8, _MAX_DIRECTORY):
        return None
    directory = file.seek(end - 8 - length)
    entries = file.read(length)[12:]
    for distance, size in struct.iter_unpack("<4xII", entries[: len(entries) // 12 * 12]):
        head = 8 + len(_SAMSUNG_NAME)
        start = file.seek(max(0, directory - distance))
        if file.read(head)[8:] == _SAMSUNG_NAME and size > 2 * head:
            return start + head, size - head
    return None
