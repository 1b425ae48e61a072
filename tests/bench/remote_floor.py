"""The least that a Python program must do to push a folder and to recover it, as safely as ramet does.

Files go into compressed, sealed and signed frames, and those into a synced log. A ledger tells what has
changed. There is no history, merging, privacy, ignore rule or watching, and no link or odd name is handled.
"""

import hashlib
import os
import sys
from pathlib import Path

import cbor2
import zstandard

from ramet.daemon.platform.syncing import sync_file_system
from ramet.daemon.remotes.batches import batches
from ramet.storage.crypto.keys import SIGNATURE_SIZE, Identity, Sealer, verify

COMMAND = [sys.executable, "-c", "import argparse, json, msgpack, socket"]
"""Loads what any `ramet` command must, and does nothing."""
SEALER, AUTHOR = Sealer(bytes(32)), Identity(bytes(32))
_FRAME, _COMMIT, _OP_FILE = 32 << 10, 512 << 10, 4 << 20


def sync(path):
    fd = os.open(path, os.O_RDONLY)
    try:
        if not sync_file_system(fd):
            os.sync()
    finally:
        os.close(fd)


def write_durably(path, data):
    with open(path, "ab", buffering=0) as file:
        file.write(data)
        os.fdatasync(file)


def stamp(found):
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def size_of_files(files):
    return sum(len(file[-1]) for file in files)


def changed_files(folder, ledger):
    for directory, _, names in os.walk(folder):
        for name in names:
            found = os.stat(full := f"{directory}/{name}")
            if ledger.get(path := full[len(folder) + 1 :]) != stamp(found):
                with open(full, "rb", buffering=0) as file:
                    content = file.read(found.st_size)
                ledger[path] = stamp(found)
                yield path, found.st_mtime_ns, hashlib.sha256(content).digest(), content


def record(folder, ledger):
    """Commits of what has changed, each once it is durable."""
    compress = zstandard.ZstdCompressor(level=1).compress
    parts = batches(changed_files(folder, ledger), lambda file: len(file[-1]), _FRAME, sys.maxsize)
    for batch in batches(parts, size_of_files, _COMMIT, sys.maxsize):
        frames, chain = [], hashlib.sha256()
        for files in batch:
            chain.update(sealed := SEALER.seal(compress(cbor2.dumps(files)), b""))
            frames.append(sealed + AUTHOR.sign("frame", chain.digest()))
        write_durably(f"{folder}.log", commit := cbor2.dumps(frames))
        yield commit
    write_durably(f"{folder}.ledger", SEALER.seal(cbor2.dumps(ledger), b""))


def files_in(commit):
    """The last signature vouches for all of a commit's frames."""
    frames, decompress = cbor2.loads(commit), zstandard.ZstdDecompressor().decompress
    sealed = [frame[:-SIGNATURE_SIZE] for frame in frames]
    chain = hashlib.sha256(b"".join(sealed)).digest()
    assert verify(AUTHOR.public_key, "frame", chain, frames[-1][-SIGNATURE_SIZE:])
    return [file for each in sealed for file in cbor2.loads(decompress(SEALER.open(each, b"")))]


def write_out(commits, folder):
    """A file gets its name only once its bytes are durable."""
    staged, ledger = [], {}
    os.makedirs(folder, exist_ok=True)
    for commit in commits:
        files = files_in(commit)
        write_durably(f"{folder}.log", commit)
        for path, mtime, digest, content in files:
            assert hashlib.sha256(content).digest() == digest
            staged.append((f"{folder}/new {len(staged)}", f"{folder}/{path}"))
            with open(staged[-1][0], "wb", buffering=0) as file:
                file.write(content)
                os.utime(file.fileno(), ns=(mtime, mtime))
    sync(folder)
    for parent in {os.path.dirname(path) for _, path in staged}:
        os.makedirs(parent, exist_ok=True)
    for temporary, path in staged:
        os.rename(temporary, path)
        ledger[path] = stamp(os.stat(path))
    Path(f"{folder}.ledger").write_bytes(SEALER.seal(cbor2.dumps(ledger), b""))
    sync(folder)


def push(folder, ledger, remote):
    os.makedirs(remote, exist_ok=True)
    op_files = batches(record(folder, ledger), len, _OP_FILE, sys.maxsize)
    for number, commits in enumerate(op_files, len(os.listdir(remote))):
        Path(remote, f"{number:08}").write_bytes(SEALER.seal(cbor2.dumps(commits), b""))
    sync(remote)


def recover(remote, folder):
    op_files = (SEALER.open(path.read_bytes(), b"") for path in sorted(Path(remote).iterdir()))
    write_out((commit for each in op_files for commit in cbor2.loads(each)), folder)
