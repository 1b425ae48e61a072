"""What FFmpeg does not report of a video, or not of one that is cut short."""

import struct
from typing import BinaryIO

from ramet.crdt.format.photos.dates import Date
from ramet.daemon.photos.reading.boxes import Box
from ramet.daemon.photos.reading.facts import Facts, parse_date

_HEAD_SIZE = 1 << 20
_AVCHD_TAGS = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM"
_AVCHD_MAKERS = {0x0103: "Panasonic", 0x0108: "Sony", 0x1011: "Canon", 0x1104: "JVC"}
_ASF = bytes.fromhex("3026b2758e66cf11")
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_MATROSKA, _MATROSKA_DATE = bytes.fromhex("1a45dfa3"), bytes.fromhex("446188")
_MATROSKA_CLUSTER = bytes.fromhex("1f43b675")
_SECONDS_FROM_1601_TO_1970 = 11_644_473_600
_SECONDS_FROM_1970_TO_2001 = 978_307_200


def read_headers(file: BinaryIO, facts: Facts) -> None:
    if whole := Box.whole(file):
        facts.dimensions = (movie := whole.find(b"moov")) and _dimensions(movie)
        return
    file.seek(0)
    head, timestamp = file.read(_HEAD_SIZE), 0
    if head.startswith(_ASF):
        ticks = int.from_bytes(head.partition(_ASF_FILE_PROPERTIES)[2][32:40], "little")
        timestamp = ticks // 10**7 - _SECONDS_FROM_1601_TO_1970
    elif head.startswith(_MATROSKA):
        date = head[:8192].partition(_MATROSKA_CLUSTER)[0].partition(_MATROSKA_DATE)[2][:8]
        if nanoseconds := int.from_bytes(date, signed=True):
            timestamp = nanoseconds // 10**9 + _SECONDS_FROM_1970_TO_2001
    else:
        _read_avchd(_payload(head), facts)
    if 0 < timestamp < 1 << 32:
        facts.date, facts.is_utc = Date.utc(timestamp), True


def _payload(head: bytes) -> bytes:
    """A transport stream without the headers of its packets, which may fall in the middle of a tag."""
    for start, size in (0, 188), (4, 192):
        if head[start : start + 2 * size : size] == b"GG":
            packets = (head[at : at + 188] for at in range(start, len(head) - 187, size))
            return b"".join(each[5 + each[4] :] if each[3] & 0x20 else each[4:] for each in packets)
    return b""


def _read_avchd(stream: bytes, facts: Facts) -> None:
    """Camcorders put tags of five bytes into the H.264 stream. Dates are in binary-coded decimal."""
    block = stream.partition(_AVCHD_TAGS)[2][:2000].replace(b"\0\0\3", b"\0\0")
    entries = block[1 : 1 + 5 * int.from_bytes(block[:1])]
    tags = dict(struct.iter_unpack("B4s", entries[: len(entries) // 5 * 5]))
    facts.camera = _AVCHD_MAKERS.get(int.from_bytes(tags.get(0xE0, b"")[:2]), "")
    if 0x18 in tags and 0x19 in tags:
        zone, month, rest = tags[0x18][0], tags[0x18][1:].hex(), tags[0x19]
        offset = f"{'-' if zone & 0x20 else '+'}{zone >> 1 & 15:02}:{30 * (zone & 1):02}"
        clock = f"{month[:4]}:{month[4:]}:{rest[:1].hex()} {rest[1:].hex(':')}"
        facts.date = parse_date(clock, None if zone == 0xFF else offset)


def _dimensions(movie: Box) -> tuple[int, int] | None:
    """As displayed, which FFmpeg tells only with a decoded frame."""
    for track in movie.children():
        if track.type == b"trak" and (header := track.find(b"tkhd")):
            tail = header.read(200)[-44:]  # The 3x3 matrix, then width and height as 16.16.
            width, height = int.from_bytes(tail[36:38]), int.from_bytes(tail[40:42])
            if width and height:
                return (height, width) if tail[:4] == bytes(4) else (width, height)
    return None
