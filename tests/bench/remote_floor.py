"""The least that a Python program must do to push a folder and to recover it, as durably as ramet does.

It keeps no history, ledger or signature, watches nothing, and knows no links, names or permissions.
"""

import hashlib
import os
import subprocess
from pathlib import Path

import cbor2
import zstandard
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ramet.daemon.remotes.batches import batches

CIPHER = AESGCM(bytes(32))


def sync(path):
    subprocess.run(["sync", "-f", path], check=True)


def sealed_batches(folder):
    def files():
        for directory, _, names in os.walk(folder):
            for name in names:
                with open(f"{directory}/{name}", "rb", buffering=0) as file:
                    content, mtime = file.read(), os.fstat(file.fileno()).st_mtime_ns
                path = f"{directory}/{name}"[len(folder) + 1 :]
                yield path, mtime, hashlib.sha256(content).digest(), content

    for batch in batches(files(), lambda file: len(file[-1]), 1 << 20, 1000):
        nonce = os.urandom(12)
        yield nonce + CIPHER.encrypt(nonce, zstandard.compress(cbor2.dumps(batch), 1), None)


def write_out(sealed, folder):
    staged = []
    os.makedirs(folder, exist_ok=True)
    for data in sealed:
        plain = CIPHER.decrypt(data[:12], memoryview(data)[12:], None)
        for path, mtime, digest, content in cbor2.loads(zstandard.decompress(plain)):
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
    sync(folder)


def push(folder, remote):
    os.makedirs(remote, exist_ok=True)
    for number, data in enumerate(sealed_batches(folder)):
        Path(remote, str(number)).write_bytes(data)
    sync(remote)


def recover(remote, folder):
    write_out(map(Path.read_bytes, Path(remote).iterdir()), folder)
