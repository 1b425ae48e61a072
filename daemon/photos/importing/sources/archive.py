"""Zip files. No name in one is ever used as a path, and no size that it states is believed."""

import os
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from ramet.daemon.photos.importing.sources.source_file import RefusedError
from ramet.storage.blobs.content import CHUNK_SIZE

# Photos hardly shrink. Members that shrank more than this share one allowance, which stops a bomb.
_MAX_RATIO = 100
_ALLOWANCE = 256 << 20
_FAULTS = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    OSError,
    ValueError,
    OverflowError,
    RuntimeError,
)
_UTF8_NAME, _ENCRYPTED = 0x800, 0x1


class Member(NamedTuple):
    archive: zipfile.ZipFile
    info: zipfile.ZipInfo
    refusal: str

    @property
    def size(self) -> int:
        """As stated. No more is ever unpacked."""
        return self.info.file_size

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.info.external_attr >> 16)

    @property
    def modified(self) -> float:
        try:
            return datetime(*self.info.date_time).timestamp()
        except ValueError:
            return 0.0

    def parts(self) -> list[str]:
        """The folders and the name. Many programs write UTF-8 without saying so."""
        name = self.info.filename
        if not self.info.flag_bits & _UTF8_NAME:
            decoded = name.encode("cp437", "replace").decode(errors="replace")
            name = name if "\ufffd" in decoded else decoded
        parts = name.replace("\\", "/").split("/")
        return [part[-255:] for part in parts if part.strip() not in ("", ".", "..")]

    def chunks(self, size: int = CHUNK_SIZE) -> Iterator[bytes]:
        """Raises RefusedError, at the latest after the last chunk, unless the checksum and size are right."""
        if self.refusal:
            raise RefusedError(self.refusal)
        try:
            with self.archive.open(self.info) as file:
                unpacked = 0
                while chunk := file.read(size):
                    unpacked += len(chunk)
                    yield chunk
            if unpacked != self.size:
                raise EOFError("it is shorter than stated")
        except _FAULTS as error:
            raise RefusedError(f"its zip file is damaged ({str(error)[:200]}); download it again") from None


def members(path: str) -> list[Member]:
    """The files in it. The zip file stays open for as long as any of them is kept. Raises RefusedError."""
    if not os.path.isfile(path):
        raise RefusedError("it is not a regular file")
    try:
        archive, size = zipfile.ZipFile(path), os.path.getsize(path)
    except _FAULTS as error:
        raise RefusedError(
            f"it cannot be read as a zip file ({str(error)[:200]}); download it again"
        ) from None
    files = [info for info in archive.infolist() if not info.filename.endswith("/")]
    if sum(info.compress_size for info in files) > size:
        raise RefusedError("its files claim more room than it has; download it again")
    found, allowance = [], _ALLOWANCE
    for info in files:
        refusal = ""
        if info.flag_bits & _ENCRYPTED or info.compress_type not in (
            zipfile.ZIP_STORED,
            zipfile.ZIP_DEFLATED,
        ):
            refusal = "it is encrypted, or packed in a rare way; unpack it yourself, and import the folder"
        elif info.file_size > _MAX_RATIO * info.compress_size:
            if info.file_size > allowance:
                refusal = f"it would grow over {_MAX_RATIO} times; if you trust it, unpack it yourself"
            else:
                allowance -= info.file_size
        found.append(Member(archive, info, refusal))
    return found
