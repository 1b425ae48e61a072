"""A space's membership on this device. Statements are durable before they take effect."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Self

from ramet.crdt.clock import Writer, device_tag
from ramet.crdt.vector import Vector
from ramet.protocol.membership import Card
from ramet.protocol.membership.member import Member, ReceiveOnlyError, RemovedError, found
from ramet.protocol.membership.names import label_of
from ramet.protocol.membership.roster import Roster
from ramet.protocol.membership.statement import Heard, Removal, founding_in, parse
from ramet.protocol.membership.verdict import removals_in
from ramet.protocol.membership.vouchers import Held
from ramet.storage.crypto.keys import Identity, SpaceKey
from ramet.storage.errors import DamagedError
from ramet.storage.files.disk import Disk
from ramet.storage.files.private import PrivateFiles, parsing

__all__ = ["RemovedError", "Trust"]

# Two copies: damage can cut a journal short unnoticed, and a lost removal would let its target back in.
_JOURNALS = ("members", "members.copy")


class Trust:
    """Owns the membership statements and the keys that they give, in two copies on disk.

    A change that cannot be written is undone in memory too. After a change, call `Space.trust_changed`.
    """

    def __init__(self, disk: Disk, identity: Identity, founding: bytes | None) -> None:
        private = PrivateFiles(disk, identity)
        self._private = private
        self._journals = [private.journal(name) for name in _JOURNALS]
        copies = [journal.read() for journal in self._journals]
        stored = max(copies, key=len)
        if not stored and not founding:
            raise DamagedError("the file 'members' and its copy are damaged or missing")
        self._identity = identity
        self._loads = 0
        self._own_key = identity.public_key
        self._copies_agree = all(copy == stored for copy in copies)
        with parsing("members"):
            self._member = self._member_from(stored or ([founding] if founding else []))
        self._saved = len(stored)
        self.space_id = self._member.space_id
        self.space_name = self._member.founding.name
        self.kind = self._member.founding.kind

    @classmethod
    def found(cls, disk: Disk, identity: Identity, device_name: str, space_name: str, kind: str) -> Self:
        trust = cls(disk, identity, found(identity, device_name, space_name, kind).raw)
        with trust._saving() as member:
            member.sealing_key()
        return trust

    @classmethod
    def open(cls, disk: Disk, identity: Identity, statements: Iterable[bytes] = ()) -> Self:
        """`statements` are for joining. Without them, nothing is written."""
        statements = list(statements)
        if not statements:
            return cls(disk, identity, None)
        trust = cls(disk, identity, founding_in(statements).raw)
        trust.receive(statements)
        return trust

    @property
    def roster(self) -> Roster:
        """Do not keep it: a failed write replaces it."""
        return self._member.roster

    def statements(self) -> list[bytes]:
        """In the order that they were stored here. Callers must not change the list."""
        return self._member.log

    def digest(self) -> bytes:
        return self._member.roster.digest()

    def attach(self, held: Held, is_newcomer: bool) -> None:
        """From now on, storing a removal also vouches for the removed device's frames in `held`."""
        self._member.held, self._member.is_newcomer = held, is_newcomer

    def receive(self, statements: Iterable[bytes]) -> bool:
        """Whether any was stored."""
        before = self._saved
        with self._saving() as member:
            member.receive(statements)
        return self._saved != before

    def adopt_keys(self, statements: Iterable[bytes]) -> bool:
        """Returns whether the refused ones among `statements` had a new key."""
        before = self._saved
        with self._saving() as member:
            member.adopt_keys(statements)
        return self._saved != before

    def settle(self) -> bool:
        """Sign whatever is still owed, as after an upgrade or a first sync. Returns whether anything was."""
        before = self._saved
        with self._saving() as member:
            member.settle()
        return self._saved != before

    def admit(self, card: Card, receive_only: bool = False) -> None:
        """Admit or readmit a device, and give it every key. Does nothing for a member."""
        with self._saving() as member:
            member.admit(card, receive_only)

    def invite(self, card: Card, receive_only: bool, expires: int, remote: str) -> None:
        with self._saving() as member:
            member.invite(card, receive_only, expires, remote)

    def change_role(self, key: bytes, receive_only: bool) -> None:
        with self._saving() as member:
            member.change_role(key, receive_only)

    def remove(self, key: bytes) -> None:
        with self._saving() as member:
            member.remove(key)

    def members(self) -> list[Card]:
        return [self.roster.cards[key] for key in self.roster.members]

    def is_member(self, key: bytes) -> bool:
        return key in self._member.roster.members

    @property
    def receives_only(self) -> bool:
        return self._member.roster.receives_only(self._own_key)

    def refuse_if_receive_only(self) -> None:
        if self.receives_only:
            raise ReceiveOnlyError(self.space_name)

    def uncounted(self, tops: Vector) -> Vector:
        """For each writer whose frames up to `tops` do not all count, the last one that does."""
        if not self.roster.vouches_by_hash:
            return {}
        return {
            writer: self.last_vouched(writer) for writer, top in tops.items() if not self.signer(writer, top)
        }

    def unknown_authors(self) -> list[str]:
        """The names of the members that wrote statements which only a later release understands."""
        return sorted(map(self.name_of, self.roster.unknown_authors))

    def name_of(self, writer_or_key: bytes) -> str:
        """Devices that share a name get the start of their id after it."""
        roster = self.roster
        tag = device_tag(writer_or_key)
        key = writer_or_key if writer_or_key in roster.cards else roster.keys_by_tag.get(tag)
        return tag.hex() if key is None else label_of(roster, key)

    def sealing_key(self) -> SpaceKey:
        """Mints one if need be, which adds a statement. Raises RemovedError if this device is out."""
        key = self._member.keyring.sealing
        if key is not None and self.is_member(self._own_key):
            return key
        with self._saving() as member:
            return member.sealing_key()

    def safe_key(self) -> SpaceKey | None:
        """A key that no former member has, if this device holds one. It never mints a key."""
        return self._member.keyring.sealing

    def key(self, key_id: bytes) -> SpaceKey | None:
        return self._member.keyring.keys.get(key_id)

    def keys(self) -> list[SpaceKey]:
        return list(self._member.keyring.keys.values())

    def author(self, writer: Writer) -> bytes | None:
        return self._member.roster.keys_by_tag.get(device_tag(writer))

    def signer(self, writer: Writer, seq: int) -> bytes | None:
        """The key that must have signed this frame, or None if no frame of that number counts so far."""
        key = self.author(writer)
        return key if self._member.roster.may_write(key) or seq <= self.last_vouched(writer) else None

    def last_vouched(self, writer: Writer) -> int:
        roster = self.roster
        return (roster.numbered_frames if self._member.goes_by_numbers else roster.last_marks).get(writer, 0)

    def needs_proof(self, writer: Writer) -> bool:
        return device_tag(writer) not in self._member.roster.writing_tags and not self._member.goes_by_numbers

    def is_marked(self, writer: Writer, seq: int, hashed: bytes) -> bool:
        return self.roster.is_marked(writer, seq, hashed)

    def next_mark(self, writer: Writer, seq: int) -> int | None:
        return self.roster.next_mark(writer, seq)

    @property
    def rulings(self) -> object:
        return self._loads, self.roster.rulings

    def fork_advice(self) -> str | None:
        """None unless a former member gave this device other frames than its remover has."""
        if not self._member.forked:
            return None
        names, here = sorted(set(map(self.name_of, self._member.forked))), self.name_of(self._own_key)
        return (
            f"{', '.join(names)} gave {here} another history than the other devices have; "
            f"run `ramet leave` on {here} and join again, which keeps its files"
        )

    def rivals(self) -> list[str]:
        """The names of the receive-only members that take this device for the limited one."""
        return sorted(map(self.name_of, self._member.rivals()))

    def has_phrase(self) -> bool:
        return any(map(self.roster.is_phrase, self.roster.members))

    def credentials(self, key: bytes | None = None) -> list[bytes]:
        """The chain of admissions that leads to `key` or this device, for one that has not heard of it."""
        roster, chain = self.roster, {}
        seat = roster.members.get(key or self._own_key)
        while seat is not None and seat in roster.admissions and seat not in chain:
            chain[seat] = roster.admissions[seat].raw
            seat = roster.admissions[seat].author
        return list(reversed(chain.values()))

    def owes_notice(self, key: bytes) -> bool:
        """Whether that device or this one was removed, so that they get no link and only swap `notices`."""
        return key in self.roster.cards and not (self.is_member(key) and self.is_member(self._own_key))

    def notices(self, key: bytes) -> list[bytes]:
        """A former member is told why it is out. A member is told whom this device had removed."""
        roster = self.roster
        if self.is_member(key):
            removals = removals_in(roster.statements.values())
            return [each.raw for each, _ in removals if each.author.key == self._own_key]
        admitters = {each.author.key for seat, each in roster.admissions.items() if seat.key == key}
        return self.credentials() + [
            each.raw
            for each in roster.statements.values()
            if (isinstance(each.body, Removal) and (each.body.seat.key in admitters | {key}))
            or (isinstance(each.body, Heard) and each.body.seat.key == key)
        ]

    def unsound_copies(self) -> list[str]:
        return [name for name in _JOURNALS if self._private.journal(name).read() != self._member.log]

    def rewrite(self) -> None:
        self._copies_agree = False
        self._write(self._member.log)

    def _member_from(self, stored: list[bytes]) -> Member:
        self._loads += 1
        return Member(self._identity, [parse(raw, trusted=True) for raw in stored])

    @contextmanager
    def _saving(self) -> Iterator[Member]:
        log = self._member.log
        before = len(log)
        try:
            yield self._member
            if len(log) > self._saved:
                self._write(log)
        except BaseException:
            if len(log) > before:
                failed, self._member = self._member, self._member_from(log[:before])
                self._member.held, self._member.is_newcomer = failed.held, failed.is_newcomer
            raise

    def _write(self, log: list[bytes]) -> None:
        agree, self._copies_agree = self._copies_agree, False
        for journal in self._journals:
            if agree:
                journal.append(log[self._saved :], sync=True)
            else:
                journal.rewrite(log)
        self._copies_agree, self._saved = True, len(log)
