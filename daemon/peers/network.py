"""What the rest of the daemon sees of other devices, and the wiring between this package's parts."""

from __future__ import annotations

import contextlib
import os
from typing import TYPE_CHECKING, Any, NamedTuple

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.engine.signal import Signal
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.spaces import LocalDevice, Spaces
from ramet.daemon.peers.blobs.download import Downloaders
from ramet.daemon.peers.discovery.address_book import REACHED, AddressBook
from ramet.daemon.peers.discovery.local_network import Discovery
from ramet.daemon.peers.links.address_exchange import AddressExchange
from ramet.daemon.peers.links.connections import Connections, contained
from ramet.daemon.peers.links.dialler import Dialler
from ramet.daemon.peers.links.session import Session
from ramet.daemon.peers.pairing.inviting import Inviting
from ramet.daemon.peers.transport import interfaces
from ramet.daemon.peers.transport.addresses import Address, MeetingPoint, is_loopback
from ramet.daemon.peers.transport.connection import ChannelEndedError
from ramet.daemon.peers.transport.listener import Listener
from ramet.daemon.peers.transport.local_end import LocalEnd
from ramet.protocol import requests
from ramet.protocol.pairing_code import Code
from ramet.protocol.streams import LARGE_MESSAGE
from ramet.storage.crypto.keys import SECRET_SIZE, Identity, tag_of
from ramet.storage.files.disk import RealDisk
from ramet.storage.files.private import PrivateFiles

if TYPE_CHECKING:
    from ramet.daemon.peers.internet.reach import Reach
    from ramet.daemon.peers.pairing.joining import Joining

_BEFORE_DISCOVERY = 1
"""Seconds to try the remembered addresses before mDNS is started. They usually suffice."""


class Network:
    """Builds the parts of this package, runs their tasks, and passes events between them.

    It owns the list of devices to dial, and keeps it and the links in line with each space's members.
    No part imports it: each is given what it uses.
    """

    def __init__(self, device: LocalDevice, spaces: Spaces, listen: tuple[str, int], mdns: bool) -> None:
        self.device = device
        self.spaces = spaces
        self.uses_mdns = mdns
        self.key = device.identity.public_key
        self.local = local = LocalEnd(self.key, Address(*listen))
        self.sought: dict[bytes, bool] = {}
        """The keys to dial, and whether each is likely to bring a link."""
        self.downloaders: dict[bytes, Downloaders] = {}
        self.book = AddressBook(PrivateFiles(RealDisk(device.state_dir), device.identity))
        self.inviting = Inviting(device.identity, spaces, self._new_temporary_identity)
        self.connections = Connections(device, spaces, local, self.book, self.inviting, self.sought, self)
        self.sessions = self.connections.sessions
        self.dialler = Dialler(local, self.sought, self._places_of, self.sessions, self.connections.dial)
        self._exchange = AddressExchange(
            local, self.book, self.sessions, self.dialler.look_again, self._release_learnt
        )
        self.discovery = Discovery(
            device.identity, spaces, self.inviting.tag, self.may_run_first_release, self.dialler.look_again
        )
        self.internet: Reach | None = None
        """None while the setting is off."""
        self._link_failures: dict[tuple[bytes, bytes], str] = {}
        self._may_miss_someone = Signal()
        self._listener: Listener | None = None
        self._told_of_removal: set[bytes] = set()
        self._nursery: trio.Nursery | None = None

    @property
    def port(self) -> int:
        return self.local.bound.port

    @property
    def is_greeting(self) -> bool:
        """Whether some device is in the middle of a handshake or of pairing."""
        return self._listener is not None and self._listener.has_strangers

    async def run(self, *, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        chosen_here = not self.local.bound.port
        with interfaces.listen(self.local.bound, self.book.port) as listening:
            self.local.bound = Address(*listening.getsockname()[:2])
            self.local.addresses = interfaces.own_addresses(self.local.bound)
            if chosen_here:
                self.book.set_port(self.port)
                self.book.save()
            async with trio.open_nursery() as nursery:
                self._nursery = nursery
                self.spaces_changed()
                self._listener = Listener(listening, self.connections.answer)
                nursery.start_soon(self._listener.run)
                nursery.start_soon(self.connections.keep_alive)
                nursery.start_soon(self.dialler.run)
                nursery.start_soon(self._watch_interfaces)
                if self.uses_mdns:
                    nursery.start_soon(self.discovery.run, self.local.bound)
                    nursery.start_soon(self._discover_once_needed)
                task_status.started()
                try:
                    await trio.sleep_forever()
                finally:
                    self._nursery = None

    def set_internet(self, on: bool, relay: str | None) -> None:
        """Takes effect at once. Without `relay`, iroh's public relays are used."""
        if self.internet and on and self.internet.tunnels.relay == relay:
            return
        if self.internet:
            self.internet.stop()
            for session in self.sessions():
                if session.tunnel:
                    session.close()
            self.internet = self.local.open_tunnel = None
        if on and self._nursery and self._listener:
            from ramet.daemon.peers.internet.reach import Reach
            from ramet.daemon.peers.internet.tunnels import Tunnels

            tunnels = Tunnels(
                relay, self._listener.accept_tunnel, self.dialler.retry_now, self.spaces.changed.fire
            )
            self.internet = Reach(self.device.identity, self.spaces, self.inviting.open_codes, tunnels)
            self.local.open_tunnel = tunnels.dial
            self._nursery.start_soon(self.internet.run)
        self.dialler.start_over()
        self.spaces.changed.fire()

    def spaces_changed(self) -> None:
        """Links that are no longer allowed are down when this returns."""
        if self._nursery is None:
            return
        spaces = self.spaces
        for space_id, downloaders in list(self.downloaders.items()):
            if spaces.get(space_id) is not downloaders.space:
                self.downloaders.pop(space_id).scope.cancel()
                self.inviting.withdraw(space_id)
        before = dict(self.sought)
        self.sought.clear()  # In place, since the dialler and the connections read it.
        for space in spaces.values():
            if space.id not in self.downloaders:
                self.downloaders[space.id] = Downloaders(space)
                self._nursery.start_soon(self._follow, space, self.downloaders[space.id])
            trust = space.trust
            for key in trust.roster.cards:
                if key != self.key and trust.is_member(key) and trust.is_member(self.key):
                    self.sought[key] = True
                elif key not in self._told_of_removal:
                    # It may be a clone of this device, need news of its removal, or have readmitted us.
                    self.sought.setdefault(key, False)
        for session in self.sessions():
            session.refresh()
        for key, likely in self.sought.items():
            if likely and not before.get(key):
                self._told_of_removal.discard(key)
                self.dialler.retry_now(key)
        if before and not spaces.opening:
            self.book.forget_all_but(self.sought.keys() | self._told_of_removal)
        if self.internet:
            self.internet.reconsider()
        self.dialler.look_again()
        self.discovery.reconsider()
        self._may_miss_someone.fire()

    def addresses_of(self, key: bytes) -> list[Address]:
        return list(dict.fromkeys(self.book.of(key) + self.discovery.addresses_of(tag_of(key))))

    def _places_of(self, key: bytes) -> list[Address | MeetingPoint]:
        return [*self.addresses_of(key), *(self.internet.points_of(key) if self.internet else ())]

    def may_run_first_release(self) -> set[bytes]:
        """The tags of members that may know this device from 0.1.0, and were seen on no later release."""
        trusts = [space.trust for space in self.spaces.values() if self.book.ran_first_release]
        cards = (card for trust in trusts if trust.is_member(self.key) for card in trust.members())
        keys = {card.key for card in cards if not card.paper} - {self.key, *self.book.releases}
        return set(map(tag_of, keys))

    def _new_temporary_identity(self) -> Identity:
        """A fresh key to show in TLS, or the real one while a member may still run release 0.1.0.

        That release hangs up on any key but the one that it dialled, before it can be told to upgrade.
        """
        return self.device.identity if self.may_run_first_release() else Identity(os.urandom(SECRET_SIZE))

    def invite(self, space: Space, receive_only: bool = False) -> str:
        code = self.inviting.invite(space, receive_only)
        self.discovery.wanted.set()
        self.discovery.reconsider()
        if self.internet:
            self.internet.reconsider()
        return code

    def joining(self, code: Code, options: dict[str, Any]) -> Joining:
        from ramet.daemon.peers.pairing.joining import Joining

        return Joining(self.device, self.spaces, self.local, self.inviting, self._joined, code, options)

    async def ask(self, space: Space, device_key: bytes, question: Any) -> Any:
        """The peer's `Kind.answer`. Waits for as long as the link lasts; raises RametError without one."""
        from ramet.daemon.peers.links.questions import put_question

        for session in self.sessions(device_key):
            if space in session.linked():
                channel = session.open(requests.ASK, space, requests.RECORDS, LARGE_MESSAGE)
                with session.within(space), channel, contextlib.suppress(ChannelEndedError):
                    return await put_question(channel, question)
        name = space.trust.name_of(device_key)
        raise RametError(f"{name} is not connected; try again when `ramet status` shows that it is")

    def peers_of(self, space: Space) -> SpacePeers:
        return SpacePeers(self, space)

    def status(self) -> dict[str, Any]:
        return {
            "listen": str(self.local.bound),
            "port": self.port,
            "addresses": list(map(str, self.local.addresses)),
        }

    def problems(self, space: Space) -> list[str]:
        trust, problems = space.trust, []
        for card in trust.members() if trust.is_member(self.key) else ():
            name = trust.name_of(card.key)
            mismatch = self.connections.mismatches.get(card.key)
            if mismatch and card.key not in self.book.releases:
                problems.append(mismatch.advice(name))
            elif cause := self._link_failures.get((space.id, card.key)):
                problems.append(f"not syncing with {name}: {cause}")
        problems += dict.fromkeys(
            f"cannot read all that {trust.name_of(link.tag)} sends: {link.too_new}"
            for link in space.gossip.links.values()
            if link.too_new
        )
        return problems + self.discovery.problems

    # The `SessionOwner` protocol.

    def downloaders_of(self, space: Space) -> Downloaders:
        return self.downloaders[space.id]

    def addresses_received(self, session: Session, space: Space, message: bytes) -> None:
        self._exchange.hear(session, space, message)

    def link_failed(self, space: Space, key: bytes, cause: str) -> None:
        if self._link_failures.get((space.id, key)) != cause:
            self._link_failures[space.id, key] = cause
            space.gossiped.fire()

    def linked(self, session: Session, space: Space) -> None:
        self._link_failures.pop((space.id, session.peer.key), None)
        self._exchange.introduce(session, space)
        if self.internet:
            self.internet.met.add(session.peer.key)

    def session_quiet(self) -> None:
        self.dialler.look_again()

    def session_ended(self, session: Session, lasted: float) -> None:
        key = session.peer.key
        if session.removal_delivered and self.sought.get(key) is False and key != self.key:
            self._told_of_removal.add(key)
            del self.sought[key]
        self.book.save()
        # Redial at once, unless the session was so short that redialling could loop.
        if session.has_linked and lasted > 1 and self.sought.get(key):
            self.dialler.retry_now(key)
        self.dialler.look_again()
        self._may_miss_someone.fire()

    def _joined(self, inviter_key: bytes, address: Address | MeetingPoint) -> None:
        if isinstance(address, Address):
            self.book.add(inviter_key, REACHED, [address])
            self.book.save()
        self.dialler.retry_now(inviter_key)

    def _release_learnt(self) -> None:
        self.spaces.changed.fire()
        self.discovery.reconsider()

    async def _discover_once_needed(self) -> None:
        """Start mDNS unless every member is connected by TCP, in which case nobody needs to be found."""
        while not self.discovery.wanted.is_set():
            seen = self._may_miss_someone.count
            await trio.sleep(_BEFORE_DISCOVERY)
            others = [key for key, likely in self.sought.items() if likely]
            by_tcp = {each.peer.key for each in self.sessions() if each.linked() and not each.tunnel}
            if others and by_tcp.issuperset(others):
                await self._may_miss_someone.wait_past(seen)
            else:
                self.discovery.wanted.set()

    async def _follow(self, space: Space, downloaders: Downloaders) -> None:
        statements = 0
        with downloaders.scope:
            while True:
                seen = space.changed.count
                with contained():
                    if statements != (statements := len(space.trust.statements())):
                        self.spaces_changed()
                    downloaders.fill()
                await space.changed.wait_past(seen)

    async def _watch_interfaces(self) -> None:
        with contained():
            await interfaces.watch_interfaces(self._interfaces_changed)

    def _interfaces_changed(self) -> None:
        self.discovery.renew()
        hosts, addresses = interfaces.own_hosts(), interfaces.own_addresses(self.local.bound)
        # iroh may find a new path by itself, but a new dial is quicker than finding out that it has not.
        has_moved = self.internet and self.internet.has_moved()
        for session in self.sessions():
            if (
                has_moved
                if session.tunnel
                else not (session.own_host in hosts or is_loopback(session.own_host))
            ):
                session.close()
        if addresses != self.local.addresses:
            self.local.addresses = addresses
            self._exchange.moved(self.sessions())
            self.dialler.start_over()
        self.dialler.retry_now()


class SpacePeers(NamedTuple):
    """The engine's `Peers`."""

    network: Network
    space: Space

    @property
    def is_greeting(self) -> bool:
        return self.network.is_greeting

    async def ask(self, device_key: bytes, question: Any) -> Any:
        return await self.network.ask(self.space, device_key, question)
