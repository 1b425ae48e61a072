"""Space keys: which this device holds, who else has been given them, and which one is safe to seal under."""

import os
from collections.abc import Iterable, Iterator

from ramet.protocol.membership.roster import Roster
from ramet.protocol.membership.statement import Grant, Seat, Statement
from ramet.storage.crypto.keys import KEY_ID_SIZE, SECRET_SIZE, Identity, SpaceKey, derive, tag_of
from ramet.storage.crypto.wrapping import unwrap, wrap

MAX_ADOPTED = 32
"""A removed device can offer any number of keys, and each that is adopted adds a statement for good."""


def _space_key(secret: bytes) -> SpaceKey:
    return SpaceKey(derive(secret, "key id")[:KEY_ID_SIZE], secret)


class Keyring:
    """Owns the space keys that were granted to this device, and works out which grants it owes others.

    `sealing` is never a key that a removed device may hold.
    """

    def __init__(self, identity: Identity, space_id: bytes, roster: Roster) -> None:
        self._identity = identity
        self._info = b"ramet space key\0" + space_id
        self._roster = roster
        self._rulings = 0
        self.keys: dict[bytes, SpaceKey] = {}
        self.update(())

    def update(self, added: Iterable[Statement]) -> None:
        """Call after adding statements to the roster."""
        roster = self._roster
        if self._rulings != roster.rulings:
            self._rulings, added = roster.rulings, roster.statements.values()
            self._given: dict[bytes, set[bytes]] = {}
            self._mints: dict[bytes, list[tuple[Seat, list[Seat]]]] = {}
            self._safe: set[bytes] = set()
        for statement in added:
            if isinstance(statement.body, Grant):
                self._note(statement.author, statement.body)
        self.sealing = self.keys.get(min(self._safe & self.keys.keys(), default=b""))
        """A key that no device that is out can have been given, if there is one."""

    def mint(self) -> Grant:
        key = _space_key(os.urandom(SECRET_SIZE))
        return Grant(key.id, self._wraps(key, self._roster.members), sorted(self._roster.out))

    def owed(self) -> Iterator[Grant]:
        """What members lack, of the keys that this device holds."""
        members = self._roster.members
        for key in self.keys.values():
            given = self._given.get(key.id, set())
            if given >= self._roster.member_tags or not self._may_pass_on(key.id):
                continue
            yield Grant(key.id, self._wraps(key, [m for m in members if tag_of(m) not in given]), None)

    def adoption_of(self, refused: Grant) -> Grant | None:
        """A grant by which the members keep a key that a device minted when it was no member.

        It excludes nobody though someone is out, so nothing is ever sealed under that key.
        """
        roster = self._roster
        if refused.excluded is None or not roster.out or not roster.seats.isdisjoint(refused.excluded):
            return None
        adopted = sum(not excluded for mints in self._mints.values() for _, excluded in mints)
        key = self._new_key_in(refused) if adopted <= MAX_ADOPTED else None
        return Grant(key.id, self._wraps(key, roster.members), []) if key else None

    def _new_key_in(self, grant: Grant) -> SpaceKey | None:
        if self._identity.tag not in grant.wraps or grant.key_id in self.keys:
            return None
        secret = unwrap(grant.wraps[self._identity.tag], self._identity, self._info)
        return key if secret is not None and (key := _space_key(secret)).id == grant.key_id else None

    def _may_pass_on(self, key_id: bytes) -> bool:
        """Whether a key may be granted to others: not while its maker knows of a removal that has yet to
        arrive here.
        """
        roster = self._roster
        return key_id in self._mints and all(
            minter.key == self._identity.public_key
            or minter not in roster.seats
            or roster.seats.isdisjoint(excluded)
            for minter, excluded in self._mints[key_id]
        )

    def _note(self, author: Seat, grant: Grant) -> None:
        roster = self._roster
        if key := self._new_key_in(grant):
            self.keys[key.id] = key
        if grant.excluded is not None:
            self._mints.setdefault(grant.key_id, []).append((author, grant.excluded))
        # A device that is out may have wrapped rubbish, or minted a key in order to keep reading.
        if author in roster.seats:
            self._given.setdefault(grant.key_id, set()).update(grant.wraps)
            if grant.excluded is not None and self._excludes_all_out(grant.excluded):
                self._safe.add(grant.key_id)

    def _excludes_all_out(self, excluded: list[Seat]) -> bool:
        # A seat that is in but excluded will not be given the key, and could not read what it seals.
        return self._roster.out.issubset(excluded) and self._roster.seats.isdisjoint(excluded)

    def _wraps(self, key: SpaceKey, members: Iterable[bytes]) -> dict[bytes, bytes]:
        cards = self._roster.cards
        return {tag_of(each): wrap(key.secret, cards[each].exchange_key, self._info) for each in members}
