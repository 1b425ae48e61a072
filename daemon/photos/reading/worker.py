"""The child process that reads files. It is sent open files on standard input, which is a socket."""

import dataclasses
import os
import socket
import warnings
from typing import BinaryIO

import msgpack

from ramet.daemon.photos import formats
from ramet.daemon.photos.reading.boxes import Box
from ramet.daemon.photos.reading.facts import Facts
from ramet.daemon.photos.reading.picture import read_picture, read_raw
from ramet.daemon.platform.machine import limit_this_process

_MAX_MEMORY = 1 << 30
_SIGNATURE_SIZE = 12


def read_file(file: BinaryIO, name: str, side: int) -> Facts:
    facts = Facts()
    try:
        whole = Box.whole(file)
        facts.cut_short = whole.is_cut_short() if whole else file.seek(0, os.SEEK_END) < _SIGNATURE_SIZE
        if formats.is_raw(name):
            read_raw(file, side, facts)
        elif not formats.is_video(name):
            read_picture(file, side, facts)
        else:
            from ramet.daemon.photos.reading.video import read_video  # FFmpeg takes a while to load.

            read_video(file, side, facts)
    except Exception as error:  # Decoders raise anything at bad input, and the file is imported anyway.
        facts.cut_short |= "truncated" in str(error).lower()
    if facts.motion and not facts.motion[0]:  # XMP stated it, and it was not found.
        facts.motion = None
    if facts.dimensions and max(facts.dimensions) >= 2**32:
        facts.dimensions = None
    return facts


def main() -> None:
    warnings.simplefilter("ignore")
    limit_this_process(_MAX_MEMORY)
    daemon = socket.socket(fileno=0)
    daemon.sendall(b"\0")
    while True:
        request, fds, _, _ = socket.recv_fds(daemon, 4096, 1)
        if not request:
            os._exit(0)
        with open(fds[0], "rb") as file:
            facts = read_file(file, *msgpack.unpackb(request))
        daemon.sendall(msgpack.packb([getattr(facts, field.name) for field in dataclasses.fields(facts)]))


if __name__ == "__main__":
    main()
