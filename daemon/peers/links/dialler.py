"""When to dial which address. A device's addresses are tried side by side, each with its own backoff."""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable, Mapping, Sequence

import trio

from ramet.daemon.engine.signal import Signal
from ramet.daemon.peers.links.session import Session
from ramet.daemon.peers.transport.addresses import Address, MeetingPoint
from ramet.daemon.peers.transport.local_end import LocalEnd

_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 5
_UNLIKELY_PAUSE = 60
"""Seconds between tries of an address that is unlikely to bring a new link."""
_LONGEST_RELAY_PAUSE = 120
"""Dialling through a relay is costly, and seldom needs repeating: a device that comes online dials too."""


class Route:
    """One address of one device. Whoever dials it notes here what it led to."""

    def __init__(self, key: bytes, address: Address | MeetingPoint) -> None:
        self.key = key
        self.address = address
        self.leads_to: bytes | None = None
        """The id of the daemon run that last answered at this address."""
        self.led_nowhere = False
        """Something answered, but it was another device, or had nothing to share."""
        self.busy = False
        self.attempt: trio.CancelScope | None = None
        """Cancels the attempt under way. None once its handshake is over."""
        self.last_try = -math.inf
        self.pause = 0.0


class Dialler:
    """Keeps trying every known address of every sought device, and owns the backoff of each.

    It only decides when to call `dial`, and never has two calls under way for one route.
    """

    def __init__(
        self,
        local: LocalEnd,
        sought: Mapping[bytes, bool],
        addresses_of: Callable[[bytes], Sequence[Address | MeetingPoint]],
        sessions_of: Callable[[bytes], list[Session]],
        dial: Callable[[Route], Awaitable[None]],
    ) -> None:
        """`sought` has the keys to dial, and whether each is likely to bring a link."""
        self._local = local
        self._sought = sought
        self._addresses_of = addresses_of
        self._sessions_of = sessions_of
        self._dial = dial
        self._routes: dict[tuple[bytes, Address | MeetingPoint], Route] = {}
        self._wake = Signal()

    def look_again(self) -> None:
        self._wake.fire()

    def retry_now(self, key: bytes | None = None) -> None:
        """Forget the backoff of one device, or of all."""
        for route in self._routes.values():
            if key in (None, route.key):
                route.pause, route.led_nowhere = 0, False
        self._wake.fire()

    def start_over(self) -> None:
        """Cancel the attempts under way and retry. After this device's addresses change, they could only time
        out.
        """
        for route in self._routes.values():
            if route.attempt:
                route.attempt.cancel()
        self.retry_now()

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            while True:
                seen, now, soonest = self._wake.count, trio.current_time(), math.inf
                for route, due in self._schedule():
                    if due <= now:
                        route.busy, route.last_try = True, now
                        nursery.start_soon(self._try, route)
                    else:
                        soonest = min(soonest, due)
                with trio.move_on_at(soonest):
                    await self._wake.wait_past(seen)

    def _schedule(self) -> list[tuple[Route, float]]:
        local, old = self._local, self._routes
        self._routes = {place: route for place, route in old.items() if route.busy}
        schedule = []
        for key, likely in self._sought.items():
            # A session through a tunnel is no reason to stop trying TCP, which then takes its place.
            every = self._sessions_of(key)
            sessions = [session for session in every if not session.tunnel]
            runs = {session.peer.id for session in sessions} | {local.id}
            taken = {address for session in sessions for address in session.claimed} | {*local.addresses}
            for address in self._addresses_of(key):
                route = self._routes[key, address] = old.get((key, address)) or Route(key, address)
                if isinstance(address, MeetingPoint):
                    if not route.busy and all(session.is_quiet for session in every):
                        schedule.append((route, route.last_try + route.pause))
                    continue
                if route.busy or route.leads_to in runs or address in taken:
                    continue
                # While a device is connected, its other addresses can only lead to a clone.
                unlikely = route.pause and (
                    route.led_nowhere or not likely or (sessions and not route.leads_to)
                )
                schedule.append((route, route.last_try + (_UNLIKELY_PAUSE if unlikely else route.pause)))
        return schedule

    async def _try(self, route: Route) -> None:
        longest = _LONGEST_PAUSE if isinstance(route.address, Address) else _LONGEST_RELAY_PAUSE
        route.pause = min(max(2 * route.pause, _FIRST_PAUSE), longest)
        try:
            await self._dial(route)
        finally:
            route.busy = False
            self._wake.fire()
