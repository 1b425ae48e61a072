"""The least that a Python program must do to push a folder and to recover it, as durably as ramet does.

It keeps no history, ledger or signature, watches nothing, and knows no links, names or permissions.
"""

import hashlib
import os
import subprocess

import cbor2
import zstandard
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from ramet.daemon.remotes.batches import batches

CIPHER = AESGCM(os.urandom(32))


def sync(path):
    subprocess.run(["sync", "-f", path], check=True)


def push(folder, remote):
    def files():
        for directory, _, names in os.walk(folder):
            for name in names:
                with open(f"{directory}/{name}", "rb", buffering=0) as file:
                    content, mtime = file.read(), os.fstat(file.fileno()).st_mtime_ns
                path = f"{directory}/{name}"[len(folder) + 1 :]
                yield path, mtime, hashlib.sha256(content).digest(), content

    os.makedirs(remote, exist_ok=True)
    for number, batch in enumerate(batches(files(), lambda file: len(file[-1]), 1 << 20, 1000)):
        nonce = os.urandom(12)
        with open(f"{remote}/{number}", "wb") as file:
            file.write(nonce + CIPHER.encrypt(nonce, zstandard.compress(cbor2.dumps(batch), 1), None))
    sync(remote)


def recover(remote, folder):
    staged = []
    os.makedirs(folder)
    for name in os.listdir(remote):
        with open(f"{remote}/{name}", "rb") as file:
            plain = CIPHER.decrypt(file.read(12), file.read(), None)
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
