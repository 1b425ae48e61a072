"""Objects as files in the folders of a server, whatever its protocol."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Protocol, TypeVar

from ramet.storage.errors import DamagedError
from ramet.storage.remotes.backend import (
    LEFTOVER,
    MAX_OBJECT_SIZE,
    MEMBERS,
    OPERATIONS,
    SHARD,
    RemoteError,
)
from ramet.storage.remotes.connections import Failure, retrying

T = TypeVar("T")
_AT_ONCE = 8


class FileServer(Protocol):
    """Each call is one try, and raises `Failure`. Paths are relative to the remote's folder."""

    def names(self, folder: str) -> list[str] | None:
        """What is directly in it, or None if it is not there."""

    def make_folder(self, folder: str) -> None:
        """It may be there already. Its parent must be."""

    def read(self, path: str, limit: int) -> bytes | None:
        """Cut one byte over `limit`. None if it is not there."""

    def write(self, path: str, content: bytes) -> None:
        """As durably as the server allows."""

    def rename(self, source: str, target: str) -> None:
        """Replaces the target."""

    def remove(self, path: str) -> None:
        """It may be gone already."""

    def sync_folder(self, folder: str) -> None:
        """Make the names in it durable, if the server can."""


class ServerBackend:
    """A `Backend` laid out as a directory's is. A file gets its final name only once it is whole."""

    parallelism = _AT_ONCE
    poll_interval = 300.0
    retry_interval = 300.0

    def __init__(self, url: str, server: FileServer) -> None:
        self._url = url
        self._server = server
        self._made: set[str] = set()
        """The folders that are known to be there."""

    def create(self) -> None:
        for folder in ("", MEMBERS, OPERATIONS):
            self._call(self._server.make_folder, folder)
        for folder in ("", ".."):
            self._call(self._server.sync_folder, folder)

    def list(self, folder: str) -> list[str]:
        names = self._paths_in(folder)
        shards = [name for name in names if SHARD.fullmatch(os.path.basename(name))]
        return [*set(names).difference(shards), *_gathered(self._paths_in, shards)]

    def get(self, name: str) -> bytes | None:
        content = self._call(self._server.read, name, MAX_OBJECT_SIZE)
        if content is None:
            self._require_remote()
        elif len(content) > MAX_OBJECT_SIZE:
            raise DamagedError("it is larger than any that ramet writes")
        return content

    def put(self, objects: Mapping[str, bytes]) -> None:
        for name, content in objects.items():
            self._call(self._put, name, content)
        self._sync_folders_of(objects)

    def delete(self, names: Sequence[str]) -> None:
        for name in names:
            self._call(self._server.remove, name)
        self._sync_folders_of(names)

    def _put(self, name: str, content: bytes) -> None:
        """Retried as a whole: a rename that is repeated with its source gone may delete the target."""
        folder = os.path.dirname(name)
        temporary = f"{folder}/{os.urandom(8).hex()}{LEFTOVER}"
        self._make(folder)
        try:
            self._server.write(temporary, content)
            self._server.rename(temporary, name)
        except Failure:
            self._made.clear()  # Someone may have deleted the folder.
            raise

    def _paths_in(self, folder: str) -> Sequence[str]:
        names = self._call(self._server.names, folder)
        return [f"{folder}/{name}" for name in names or ()]

    def _make(self, folder: str) -> None:
        if folder in self._made:
            return
        if parent := os.path.dirname(folder):
            self._make(parent)
        else:
            self._require_remote()
        self._call(self._server.make_folder, folder)
        self._call(self._server.sync_folder, parent)
        self._made.add(folder)

    def _sync_folders_of(self, names: Iterable[str]) -> None:
        for folder in set(map(os.path.dirname, names)):
            self._call(self._server.sync_folder, folder)

    def _require_remote(self) -> None:
        names = self._call(self._server.names, "")
        if {MEMBERS, OPERATIONS}.isdisjoint(names or ()):
            raise RemoteError(f"{self._url} holds no remote; check that the server has its disk")

    def _call(self, call: Callable[..., T], *arguments: object) -> T:
        try:
            return retrying(partial(call, *arguments))
        except Failure as failure:
            raise RemoteError(f"{self._url} {failure}") from None


def _gathered(call: Callable[[str], Sequence[str]], items: Sequence[str]) -> list[str]:
    """Call for several items at once. An executor's threads would keep a stalled daemon from exiting."""
    found: list[str] = []
    failures: list[Exception] = []

    def work(share: Sequence[str]) -> None:
        try:
            for item in share:
                found.extend(() if failures else call(item))
        except Exception as error:
            failures.append(error)

    shares = filter(None, (items[start::_AT_ONCE] for start in range(_AT_ONCE)))
    threads = [threading.Thread(target=work, args=(share,), daemon=True) for share in shares]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if failures:
        raise failures[0]
    return found
