"""The membership statements on a remote.

Each file holds all that its writer had, and opens with a space key or with any member's own key. That is how
a phrase, or a device that missed a key turn, gets in.
"""

import os
import re

import cbor2

from ramet.crdt.plain import load_plain
from ramet.daemon.engine.space import Space
from ramet.daemon.remotes.objects.store import ObjectStore, ReadResult
from ramet.protocol.membership.statement import id_of
from ramet.storage.crypto.keys import SpaceKey
from ramet.storage.errors import DamagedError
from ramet.storage.remotes.backend import MEMBERS
from ramet.storage.remotes.sealing import LockedError, seal

COPIES = 2
"""Without one of these files, nothing else on the remote can be recovered."""

_NAME = re.compile(MEMBERS + r"/[0-9a-f]{32}\.keys")
_LISTINGS = 4


async def read_member_files(store: ObjectStore, known: frozenset[str] = frozenset()) -> dict[str, ReadResult]:
    """Every file that is listed. Those that are `known` are not read, and come back empty."""
    for _ in range(_LISTINGS):
        names = list(filter(_NAME.fullmatch, await store.names(MEMBERS)))
        unknown = [name for name in names if name not in known]
        files: dict[str, ReadResult] = dict.fromkeys(names, b"")
        files.update(zip(unknown, await store.read(unknown), strict=True))
        # Files are replaced a set at a time, and a listing made meanwhile may miss both sets.
        if len(files) >= COPIES and None not in files.values():
            break
    return {name: content for name, content in files.items() if content is not None}


def statements_in(plain: bytes) -> list[bytes]:
    try:
        statements = load_plain(plain, max_depth=8)
    except cbor2.CBORError:
        statements = None
    if type(statements) is not list:
        raise DamagedError("its content is malformed")
    # Any further fields were added by a later release.
    return [raw for raw in statements if type(raw) is bytes]


class MemberFiles:
    """Keeps the membership statements of a space and of one remote in step.

    Seal objects only under the key that `publish` returns, so that every member can open them.
    """

    def __init__(self, space: Space, store: ObjectStore) -> None:
        self._space = space
        self._store = store
        self.held: dict[str, set[bytes]] = {}
        """The ids of the statements in each file that has been read."""
        self.damaged: dict[str, str] = {}
        self.locked: list[str] = []
        self._published = b""

    async def fetch(self, *, afresh: bool = False) -> None:
        files = await read_member_files(self._store, frozenset(() if afresh else self.held))
        held: dict[str, set[bytes]] = {}
        self.damaged, self.locked, self._published = {}, [], b""
        for name, content in files.items():
            if isinstance(content, LockedError):
                self.locked.append(name)
            elif not isinstance(content, bytes):
                self.damaged[name] = str(content)
            elif name in self.held and not afresh:
                held[name] = self.held[name]
            elif (ids := self._take(name, content)) is not None:
                held[name] = ids
        self.held = held

    def is_current(self) -> bool:
        trust = self._space.trust
        if self._published != trust.digest():
            counting = set(filter(trust.roster.counts, trust.roster.statements))
            if sum(ids >= counting for ids in self.held.values()) == COPIES == len(self.held):
                self._published = trust.digest()
        return self._published == trust.digest()

    async def publish(self) -> SpaceKey:
        """Returns the key to seal under, once every member can get it from the remote."""
        trust = self._space.trust
        while True:
            count = len(trust.statements())
            key = trust.sealing_key()
            if len(trust.statements()) != count:
                self._space.trust_changed()
            if self.is_current():
                return key
            await self._replace(key)

    async def _replace(self, key: SpaceKey) -> None:
        """Only a device that has just written deletes, and only what it had read, so a set always remains."""
        trust = self._space.trust
        ids, plain = set(trust.roster.statements), cbor2.dumps(trust.statements())
        readers = [card.exchange_key for card in trust.members()]
        names = [f"{MEMBERS}/{os.urandom(16).hex()}.keys" for _ in range(COPIES)]
        await self._store.put(
            await self._store.threads.finish(
                lambda: {name: seal(key, name, plain, readers) for name in names}
            )
        )
        await self._store.delete(list(self.held))
        self.held = dict.fromkeys(names, ids)

    def _take(self, name: str, plain: bytes) -> set[bytes] | None:
        try:
            statements = statements_in(plain)
            ids = set(map(id_of, statements))
            if self._space.id not in ids:
                self.locked.append(name)  # Another space that this device is a member of.
                return None
            self._space.receive_statements(statements)
            # A device that wrongly took itself for a member may have sealed files here under its own key.
            if self._space.trust.adopt_keys(statements):
                self._space.trust_changed()
        except DamagedError as error:
            self.damaged[name] = str(error)
            return None
        return ids
