"""The nested boxes of MP4, QuickTime, HEIF and CR3 files."""

from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO, NamedTuple

_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")
_MAX_BOXES = 100_000
_MAX_READ = 1 << 20


class Box(NamedTuple):
    file: BinaryIO
    type: bytes
    start: int
    """Of the content."""
    end: int

    @classmethod
    def whole(cls, file: BinaryIO) -> "Box | None":
        """The file as one box, if it is made of them."""
        file.seek(4)
        return cls(file, b"", 0, file.seek(0, 2)) if file.read(4) in _FIRST_BOXES else None

    def read(self, length: int = _MAX_READ) -> bytes:
        self.file.seek(self.start)
        return self.file.read(min(length, self.end - self.start))

    def skip(self, count: int) -> "Box":
        return self._replace(start=min(self.start + count, self.end))

    def children(self) -> Iterator["Box"]:
        return islice(self._children(), _MAX_BOXES)

    def _children(self) -> Iterator["Box"]:
        at = self.start
        while at + 8 <= self.end:
            self.file.seek(at)
            head = self.file.read(16)
            size, head_size = int.from_bytes(head[:4]), 8
            if size == 1:
                size, head_size = int.from_bytes(head[8:]), 16
            elif size == 0:
                size = self.end - at
            if size < head_size:
                return
            yield Box(self.file, head[4:8], at + head_size, at + size)
            at += size

    def find(self, *path: bytes) -> "Box | None":
        child = next((child for child in self.children() if child.type == path[0]), None)
        return child.find(*path[1:]) if child and path[1:] else child

    def is_cut_short(self) -> bool:
        """Only known boxes count, as phones append data of their own."""
        boxes = [box for box in self.children() if box.type in (b"moov", b"meta", b"mdat", b"moof")]
        types = {box.type for box in boxes}
        return any(box.end > self.end for box in boxes) or b"mdat" not in types or len(types) < 2
