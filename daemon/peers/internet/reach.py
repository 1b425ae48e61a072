"""What `Network` adds while the internet setting is on."""

import math
from collections.abc import Callable

import trio

from ramet.daemon.engine.signal import Signal
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.peers.internet.meeting_points import MemberPoints, for_code
from ramet.daemon.peers.internet.tunnels import Tunnels
from ramet.daemon.peers.transport.addresses import MeetingPoint
from ramet.daemon.peers.transport.interfaces import own_hosts
from ramet.protocol.pairing_code import Code
from ramet.storage.crypto.keys import Identity

MAX_CODES = 16
"""How many of the newest open codes can be used through a relay. Each takes a connection to it."""
_CODE_CHECK = 5
_SETTLING_SECONDS = 10


class Reach:
    """Keeps the meeting points at which this device listens in line with its members and open codes."""

    def __init__(
        self, identity: Identity, spaces: Spaces, open_codes: Callable[[], list[Code]], tunnels: Tunnels
    ) -> None:
        self.tunnels = tunnels
        self.met: set[bytes] = set()
        """The members that have linked with this run, and so know this device."""
        self._identity = identity
        self._spaces = spaces
        self._open_codes = open_codes
        self._hosts = set(own_hosts())
        self._scope = trio.CancelScope()
        self._wake = Signal()
        self.reconsider()

    def points_of(self, key: bytes) -> list[MeetingPoint]:
        points = self._members.of_pair.get(key), None if key in self.met else self._members.of_space.get(key)
        return list(filter(None, points))

    def reconsider(self) -> None:
        self._members = MemberPoints(self._identity, self._spaces)
        self._listen()
        self._wake.fire()

    def has_moved(self) -> bool:
        """Whether this device has lost an address since the last call."""
        before, self._hosts = self._hosts, set(own_hosts())
        return not before <= self._hosts

    def point_of(self, code: Code) -> MeetingPoint:
        return for_code(code)

    async def wait_settled(self) -> None:
        """Wait a few seconds at most, until it is known whether the relay can be reached."""
        tunnels = self.tunnels
        with trio.move_on_after(_SETTLING_SECONDS):
            while tunnels.is_needed and not tunnels.online and not tunnels.problem:
                await tunnels.changed.wait_past(tunnels.changed.count)

    def stop(self) -> None:
        self._scope.cancel()

    async def run(self) -> None:
        with self._scope:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self.tunnels.run)
                while True:
                    # Nothing tells when a code expires.
                    with trio.move_on_after(_CODE_CHECK if self._open_codes() else math.inf):
                        await self._wake.wait_past(self._wake.count)
                    self._listen()

    def _listen(self) -> None:
        self.tunnels.listen_at(self._members.own | set(map(for_code, self._open_codes()[-MAX_CODES:])))
