"""Data that belongs to this device alone, sealed under a key derived from its secret."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from typing import Any

import cbor2

from ramet.crdt.plain import MISSHAPEN
from ramet.storage.crypto.keys import Identity, Sealer, derive
from ramet.storage.errors import DamagedError
from ramet.storage.files.disk import Disk, replace_file, write_anew
from ramet.storage.files.records import pack_record, record_at


@contextlib.contextmanager
def parsing(name: str) -> Iterator[None]:
    """Turns a value of the wrong shape, read from a state file, into DamagedError."""
    try:
        yield
    except MISSHAPEN as error:
        raise DamagedError(f"the state file {name!r} is malformed: {error}") from error


class PrivateFiles:
    """Named CBOR values. Each is bound to its name, so files cannot be swapped."""

    def __init__(self, disk: Disk, identity: Identity) -> None:
        self._disk = disk
        self._sealer = Sealer(derive(identity.secret, "private files"))

    def read(self, name: str) -> Any:
        """The value, or None if there is none. Raises DamagedError."""
        try:
            plain = self._sealer.open(self._disk.read(name), os.fsencode(name))
        except FileNotFoundError:
            return None
        except DamagedError:
            raise DamagedError(f"the state file {name!r} is damaged, or belongs to another device") from None
        with parsing(name):
            return cbor2.loads(plain)

    def write(self, name: str, value: Any, *, durably: bool = True) -> None:
        """Replace the value atomically. If not `durably`, a crash may leave it missing or damaged."""
        sealed = self._sealer.seal(cbor2.dumps(value), os.fsencode(name))
        if durably:
            replace_file(self._disk, name, sealed)
        else:
            write_anew(self._disk, name, sealed, sync=False)

    def remove(self, name: str) -> None:
        self._disk.remove(name)
        self._disk.sync_names()

    def journal(self, name: str) -> "Journal":
        return Journal(self._disk, name, self._sealer)


class Journal:
    """A list that grows by appends. After a crash it holds a prefix of them, with every synced one.

    Call `read` or `rewrite` before the first `append`.
    """

    def __init__(self, disk: Disk, name: str, sealer: Sealer) -> None:
        self._disk = disk
        self._name = name
        self._sealer = sealer
        self._name_is_durable = False
        # Each record is bound to the one before, so leftovers beyond a torn tail never rejoin the list.
        self._link = os.fsencode(name)
        self.size = 0

    def read(self) -> list[Any]:
        self._link, self.size = os.fsencode(self._name), 0
        try:
            data = self._disk.read(self._name)
        except FileNotFoundError:
            return []
        values: list[Any] = []
        while (record := record_at(data, self.size)) is not None:
            try:
                plain = self._sealer.open(record.payload, self._link)
            except DamagedError:
                break
            with parsing(self._name):
                values += cbor2.loads(plain)
            self._link, self.size = record.payload[-16:], record.end
        return values

    def append(self, values: Iterable[Any], sync: bool) -> None:
        record = self._record(values, self._link)
        self._disk.write(self._name, record, self.size)
        if sync:
            self._disk.sync(self._name)
            if not self._name_is_durable:
                self._disk.sync_names()
                self._name_is_durable = True
        self._link, self.size = record[-16:], self.size + len(record)

    def rewrite(self, values: Iterable[Any]) -> None:
        """Replace the whole list, atomically and durably."""
        record = self._record(values, os.fsencode(self._name))
        try:
            replace_file(self._disk, self._name, record)
        except OSError:
            self.read()  # After an error, the new file may or may not be in place.
            raise
        self._link, self.size, self._name_is_durable = record[-16:], len(record), True

    def _record(self, values: Iterable[Any], link: bytes) -> bytes:
        return pack_record(self._sealer.seal(cbor2.dumps(list(values)), link))
