"""A wake-up that cannot be missed."""

import trio


class Signal:
    """Counts firings. Firing needs no event loop, so the engine can do it under a simulator too."""

    def __init__(self, parent: "Signal | None" = None) -> None:
        self.count = 0
        self._parent = parent
        self._event: trio.Event | None = None

    def fire(self) -> None:
        self.count += 1
        if self._parent is not None:
            self._parent.fire()
        if self._event is not None:
            event, self._event = self._event, None
            event.set()

    async def wait_past(self, seen: int) -> int:
        """Return the count once it differs from `seen`. Read `count` before looking at what it guards."""
        if self.count != seen:
            await trio.lowlevel.checkpoint()
            return self.count
        if self._event is None:
            self._event = trio.Event()
        await self._event.wait()
        return self.count
