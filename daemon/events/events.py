"""This device's hooks and its switch for notifications, and the tasks that serve them."""

import contextlib
import logging
from collections.abc import Awaitable, Callable, Collection
from functools import partial

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.control.messages import explain
from ramet.daemon.control.shapes.events import Event
from ramet.daemon.control.text import quoted
from ramet.daemon.events.hooks import Hook, run_hook
from ramet.daemon.events.listener import Listener, Sources
from ramet.daemon.events.notifications import NOTIFIED, keep_notifying
from ramet.daemon.platform.services.desktop import session_bus
from ramet.storage.errors import DamagedError
from ramet.storage.files.private import parsing

logger = logging.getLogger(__name__)

_DESKTOP = "desktop"
_AFTER_A_BUG = 60


class Events:
    """Owns the settings for hooks and notifications, and a task for each that is in use.

    The settings are sealed in the state directory, which no shared folder may overlap. So no synced file
    can set a hook, as it could if they were in a `config.toml` among someone's shared dotfiles.
    """

    def __init__(self, sources: Sources, file: str, nursery: trio.Nursery) -> None:
        self._sources = sources
        self._file = file
        self._nursery = nursery
        self._running: dict[str, tuple[Listener, trio.CancelScope]] = {}
        self._damage: list[str] = []
        self._failures: dict[str, dict[str, str]] = {}
        """By hook and event: why its last run failed."""
        self.hooks: dict[str, Hook] = {}
        self.notifies = True
        try:
            with parsing(file):
                self.notifies, hooks = sources.files.read(file) or (True, [])
                self.hooks = {each[0]: Hook(*each) for each in hooks}
        except (DamagedError, OSError) as error:
            self._damage = [f"no hook runs: {explain(error)}; add them again with `ramet hook add`"]
        for hook in self.hooks.values():
            self._start_hook(hook)
        self._follow_switch()

    def problems(self) -> list[str]:
        return self._damage + [problem for name in self.hooks for problem in self.problems_of(name)]

    def problems_of(self, name: str) -> list[str]:
        return [
            f"the hook {name} failed on {event}: {cause}; mend it, then run `ramet hook test {quoted(name)}`"
            for event, cause in self._failures.get(name, {}).items()
        ]

    def add(self, hook: Hook) -> None:
        """Replaces one of the same name."""
        self._save(self.notifies, self.hooks | {hook.name: hook})
        self._stop_hook(hook.name)
        self._start_hook(hook)

    def remove(self, name: str) -> None:
        self._save(self.notifies, {other: hook for other, hook in self.hooks.items() if other != name})
        self._stop_hook(name)

    def set_notifies(self, on: bool) -> None:
        self._save(on, self.hooks)
        self._follow_switch()

    async def run(self, hook: Hook, event: Event) -> None:
        """A failure is raised, and is a problem until the hook next succeeds on that event."""
        failures = self._failures.setdefault(hook.name, {})
        try:
            await run_hook(hook, event, self._sources.spaces.values())
        except RametError as error:
            failures[event["event"]] = str(error)
            raise
        failures.pop(event["event"], None)

    def _save(self, notifies: bool, hooks: dict[str, Hook]) -> None:
        self._sources.files.write(self._file, [notifies, list(hooks.values())])
        self.notifies, self.hooks, self._damage = notifies, hooks, []

    def _follow_switch(self) -> None:
        if not self.notifies:
            self._stop(_DESKTOP)
        elif session_bus() and _DESKTOP not in self._running:
            self._start(_DESKTOP, NOTIFIED, None, keep_notifying)

    def _start_hook(self, hook: Hook) -> None:
        self._start(f"hook-{hook.name}", hook.events, hook.space, partial(self._keep_running, hook))

    def _stop_hook(self, name: str) -> None:
        self._stop(f"hook-{name}")
        self._failures.pop(name, None)

    async def _keep_running(self, hook: Hook, listener: Listener) -> None:
        while True:
            async with listener.next_event() as event:
                with contextlib.suppress(RametError):
                    await self.run(hook, event)

    def _start(
        self,
        name: str,
        events: Collection[str],
        space: bytes | None,
        serve: Callable[[Listener], Awaitable[None]],
    ) -> None:
        # The listener is made here and not in the task, so that it misses no arrival.
        running = listener, scope = Listener(self._sources, name, events, space), trio.CancelScope()
        self._running[name] = running

        async def task() -> None:
            try:
                with scope:
                    while True:
                        try:
                            await serve(listener)
                        except Exception:  # Sync must go on, whatever happens here.
                            logger.exception("telling of an event failed")
                            await trio.sleep(_AFTER_A_BUG)
            finally:
                if self._running.get(name) is running:  # The daemon is stopping.
                    listener.close()

        self._nursery.start_soon(task)

    def _stop(self, name: str) -> None:
        if running := self._running.pop(name, None):
            running[0].close(forget=True)
            running[1].cancel()
