"""This device's connections: one for each run of each peer, whoever dialled."""

from __future__ import annotations

import contextlib
import functools
import itertools
import logging
import math
import os
import ssl
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.control.messages import is_bug
from ramet.daemon.engine.space import Space
from ramet.daemon.peers import interfaces, tls
from ramet.daemon.peers.address_book import REACHED, AddressBook
from ramet.daemon.peers.addresses import Address, is_loopback
from ramet.daemon.peers.connection import ChannelEndedError
from ramet.daemon.peers.dialler import Dialler, Route
from ramet.daemon.peers.directory import Directory
from ramet.daemon.peers.discovery import Discovery
from ramet.daemon.peers.doorway import Doorway
from ramet.daemon.peers.download import Suppliers
from ramet.daemon.peers.inviting import Inviting
from ramet.daemon.peers.questions import put_question
from ramet.daemon.peers.session import Session
from ramet.protocol import requests
from ramet.protocol.handshake import INSTANCE_SIZE, PAIR, SYNC, Challenge, Endpoint, Greeting, VersionError
from ramet.protocol.streams import LARGE_MESSAGE
from ramet.storage.disk import RealDisk
from ramet.storage.keys import tag_of
from ramet.storage.private import PrivateFiles

if TYPE_CHECKING:
    from ramet.daemon.host import Daemon

BEAT = 3
HANDSHAKE_SECONDS = 6
_MAX_CLONES = 4

logger = logging.getLogger(__name__)


@contextlib.contextmanager
def _contained() -> Iterator[None]:
    """Whatever happens to one connection, the others carry on."""
    try:
        yield
    except* Exception as group:
        if is_bug(group):
            logger.error("a connection failed", exc_info=group)


class Network:
    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon
        self.key = daemon.identity.public_key
        self._instance = os.urandom(INSTANCE_SIZE)
        self.id = self.key + self._instance
        self.bound = Address(*daemon.config.listen)
        self.addresses: list[Address] = []
        self.sought: dict[bytes, bool] = {}
        """The keys to dial, and whether each is likely to bring a link."""
        self.suppliers: dict[bytes, Suppliers] = {}
        self.book = AddressBook(PrivateFiles(RealDisk(daemon.home.state_dir), daemon.identity))
        self.dialler = Dialler(self)
        self.directory = Directory(self)
        self.inviting = Inviting(daemon)
        self.discovery = Discovery(daemon.identity.tag, self._instance, self.dialler.look_again)
        self._serials = itertools.count()
        self._sessions: dict[bytes, dict[bytes, Session]] = {}
        self._trouble: dict[tuple[bytes, bytes], str] = {}
        self._mismatches: dict[bytes, VersionError] = {}
        self._told: set[bytes] = set()
        self._nursery: trio.Nursery | None = None
        self._beating = False

    @property
    def port(self) -> int:
        return self.bound.port

    async def run(self, *, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        chosen_here = not self.bound.port
        with interfaces.listen(self.bound, self.book.port) as listening:
            self.bound = Address(*listening.getsockname()[:2])
            self.addresses = interfaces.own_addresses(self.bound)
            if chosen_here:
                self.book.set_port(self.port)
                self.book.save()
            async with trio.open_nursery() as nursery:
                self._nursery = nursery
                self.spaces_changed()
                nursery.start_soon(Doorway(listening, self._answer).run)
                nursery.start_soon(self.dialler.run)
                nursery.start_soon(interfaces.watch_interfaces, self._interfaces_changed)
                if self.daemon.config.mdns:
                    nursery.start_soon(self.discovery.run, self.bound)
                task_status.started()
                try:
                    await trio.sleep_forever()
                finally:
                    self._nursery = None

    def spaces_changed(self) -> None:
        """Links that are no longer allowed are down when this returns."""
        if self._nursery is None:
            return
        spaces = self.daemon.spaces
        for space_id, suppliers in list(self.suppliers.items()):
            if spaces.get(space_id) is not suppliers.space:
                self.suppliers.pop(space_id).scope.cancel()
                self.inviting.withdraw(space_id)
        before, self.sought = self.sought, {}
        for space in spaces.values():
            if space.id not in self.suppliers:
                self.suppliers[space.id] = Suppliers(space)
                self._nursery.start_soon(self._follow, space, self.suppliers[space.id])
            trust = space.trust
            for key in trust.roster.cards:
                if key != self.key and trust.is_member(key) and trust.is_member(self.key):
                    self.sought[key] = True
                elif key == self.key or (trust.was_member(key) and key not in self._told):
                    self.sought.setdefault(key, False)
        for session in self.sessions():
            session.refresh()
        for key, likely in self.sought.items():
            if likely and not before.get(key):
                self._told.discard(key)
                self.dialler.hurry(key)
        if before:
            self.book.forget_all_but(self.sought)
        self.dialler.look_again()

    def sessions(self, key: bytes | None = None) -> list[Session]:
        runs = self._sessions.values() if key is None else [self._sessions.get(key, {})]
        return [session for each in runs for session in each.values()]

    def connected(self, device_key: bytes) -> bool:
        return any(session.linked() for session in self.sessions(device_key))

    def addresses_of(self, key: bytes) -> list[Address]:
        tag = tag_of(key)
        return list(dict.fromkeys(self.book.of(key) + self.discovery.find(lambda found: found == tag)))

    def invite(self, space: Space) -> str:
        self.discovery.wanted.set()
        return self.inviting.invite(space)

    async def ask(self, space: Space, device_key: bytes, question: Any) -> Any:
        """The peer's `Kind.answer`. Waits for as long as the link lasts; raises RametError without one."""
        for session in self.sessions(device_key):
            if space in session.linked():
                channel = session.open(requests.ASK, space, requests.RECORDS, LARGE_MESSAGE)
                with session.within(space), channel, contextlib.suppress(ChannelEndedError):
                    return await put_question(channel, question)
        name = space.trust.name_of(device_key)
        raise RametError(f"{name} is not connected; try again when `ramet status` shows that it is")

    def status(self) -> dict[str, Any]:
        return {"listen": str(self.bound), "port": self.port, "addresses": list(map(str, self.addresses))}

    def problems(self, space: Space) -> list[str]:
        trust, problems = space.trust, []
        for card in trust.members() if trust.is_member(self.key) else ():
            name = trust.name_of(card.key)
            if mismatch := self._mismatches.get(card.key):
                problems.append(mismatch.advice(name))
            elif trouble := self._trouble.get((space.id, card.key)):
                problems.append(f"not syncing with {name}: {trouble}")
        return problems + self.discovery.problems

    def note_trouble(self, space: Space, key: bytes, trouble: str) -> None:
        if self._trouble.get((space.id, key)) != trouble:
            self._trouble[space.id, key] = trouble
            space.gossiped.fire()

    def linked(self, session: Session, space: Space) -> None:
        self._trouble.pop((space.id, session.peer.key), None)
        self.directory.introduce(session, space)
        if not self._beating and self._nursery:
            self._beating = True
            self._nursery.start_soon(self._beat)

    def new_endpoint(self) -> Endpoint:
        return Endpoint(self.key, self._instance, next(self._serials), self.port)

    @functools.cached_property
    def dialler_context(self) -> ssl.SSLContext:
        return tls.dialler_context()

    @functools.cached_property
    def _listener_context(self) -> ssl.SSLContext:
        return tls.listener_context(self.daemon.identity)

    async def dial(self, route: Route) -> None:
        """Returns when the attempt has failed, or the connection that it made has ended."""
        with _contained(), trio.move_on_after(HANDSHAKE_SECONDS) as scope:
            route.fruitless, route.attempt = False, scope
            with await tls.connect(route.address, self.dialler_context) as socket, self._noting_versions():
                await socket.handshake()
                route.fruitless = True
                if socket.peer_key() != route.key:
                    return
                route.fruitless = False
                greeting, me = Greeting(route.key, await socket.receive_message()), self.new_endpoint()
                hello = greeting.hello(self.daemon.identity, me, SYNC)
                try:
                    peer = greeting.listener()
                except VersionError:
                    await socket.send_message(hello)
                    raise
                route.leads_to = peer.id
                if peer.id == self.id:
                    return
                self.book.add(route.key, REACHED, [route.address])
                if peer.id in self._sessions.get(peer.key, {}):
                    return
                await socket.send_message(hello)
                scope.deadline, route.attempt = math.inf, None
                session = Session(self, socket, me, peer)
                try:
                    await self._run_session(session)
                finally:
                    route.fruitless = session.refused

    async def _answer(self, accepted: trio.socket.SocketType, welcome: Callable[[], object]) -> None:
        with _contained(), tls.TlsSocket(accepted, self._listener_context) as socket, self._noting_versions():
            with trio.move_on_after(HANDSHAKE_SECONDS) as scope:
                await socket.handshake()
                me = self.new_endpoint()
                challenge = Challenge(me)
                await socket.send_message(challenge.greeting)
                peer, intent = challenge.check(await socket.receive_message())
            if scope.cancelled_caught:
                return
            if intent == PAIR:
                await self.inviting.receive(socket, peer, welcome)
            else:
                await self._run_session(Session(self, socket, me, peer, welcome))

    async def _run_session(self, session: Session) -> None:
        key, peer_id = session.peer.key, session.peer.id
        runs = self._sessions.setdefault(key, {})
        if (rival := runs.get(peer_id)) and rival.rank > session.rank:
            return
        if rival or len(runs) >= _MAX_CLONES:
            runs.pop(peer_id if rival else next(iter(runs))).close()
        runs[peer_id] = session
        self._mismatches.pop(key, None)
        began = trio.current_time()
        try:
            await session.run()
        finally:
            if runs.get(peer_id) is session:
                del runs[peer_id]
                if not runs:
                    del self._sessions[key]
            if self.sought.get(key) is False and key != self.key and session.has_told:
                self._told.add(key)
                del self.sought[key]
            self.book.save()
            if session.has_linked and trio.current_time() - began > 1:
                self.dialler.hurry(key)
            self.dialler.look_again()

    @contextlib.contextmanager
    def _noting_versions(self) -> Iterator[None]:
        try:
            yield
        except VersionError as error:
            if self.sought.get(error.key) and error.key not in self._mismatches:
                logger.warning("%s", error)
            if self.sought.get(error.key):
                self._mismatches[error.key] = error
                self.daemon.changed.fire()

    async def _follow(self, space: Space, suppliers: Suppliers) -> None:
        statements = 0
        with suppliers.scope:
            while True:
                seen = space.changed.count
                with _contained():
                    if statements != (statements := len(space.trust.statements())):
                        self.spaces_changed()
                    suppliers.fill()
                await space.changed.wait_past(seen)

    async def _beat(self) -> None:
        while self._sessions:
            await trio.sleep(BEAT)
            for session in self.sessions():
                session.beat()
        self._beating = False

    def _interfaces_changed(self) -> None:
        self.discovery.interfaces_changed.fire()
        hosts, addresses = interfaces.own_hosts(), interfaces.own_addresses(self.bound)
        for session in self.sessions():
            if session.own_host not in hosts and not is_loopback(session.own_host):
                session.close()
        if addresses != self.addresses:
            self.addresses = addresses
            self.directory.moved()
            self.dialler.start_over()
        self.dialler.hurry()
