"""The daemon: one device's spaces, network and control socket."""

import gc
import importlib
import signal
from typing import TYPE_CHECKING, Any

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.control.home import Home
from ramet.daemon.control.messages import explain
from ramet.daemon.control.server import serve_control
from ramet.daemon.engine.clock import SystemClock
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.spaces import LocalDevice
from ramet.daemon.engine.sync_status import problems_of, status_of, status_while_opening, warnings_of
from ramet.daemon.host.config import Config
from ramet.daemon.host.methods.table import find_method
from ramet.daemon.host.running_spaces import RunningSpaces
from ramet.daemon.host.state_format import migrate
from ramet.daemon.peers.network import Network
from ramet.daemon.peers.reports import internet_status, peer_details
from ramet.daemon.platform.services.desktop import session_bus
from ramet.daemon.release import RELEASE
from ramet.storage.files.disk import RealDisk
from ramet.storage.files.identity import load_identity
from ramet.storage.files.private import PrivateFiles
from ramet.storage.garbage_collector import collect_rarely, collector_paused

if TYPE_CHECKING:
    from ramet.daemon.events.events import Events
    from ramet.daemon.phones.phones import Phones

_ANSWERED_WHILE_OPENING = "status", "subscribe", "stop", "wait"
_FOR_FIRST_SPACE = (
    "ramet.daemon.notes.kind",
    "ramet.daemon.engine.stored.founding",
    "ramet.daemon.peers.methods",
    "ramet.daemon.peers.pairing.joining",
    "mnemonic",
    "spake2",
)


class Daemon:
    """Makes the parts and ties them together. No other part knows it: each is given only what it uses."""

    def __init__(self, home: Home, config: Config, nursery: trio.Nursery) -> None:
        state = RealDisk(home.state_dir)
        migrate(state)
        self.home = home
        self.nursery = nursery
        self.device = LocalDevice(config.name, load_identity(state), home.state_dir, SystemClock())
        self.spaces = RunningSpaces(self.device, config, nursery)
        self.network = Network(self.device, self.spaces, config.listen, config.mdns)
        self.parts = {
            "home": home,
            "device": self.device,
            "spaces": self.spaces,
            "network": self.network,
            "open_phones": self.open_phones,
            "open_events": self.open_events,
            "read_status": self.status,
            "stop_soon": self.stop_soon,
        }
        """What a control method may ask for."""
        self.spaces.start(self.network)
        self._events: Events | None = None
        if home.events_file.exists() or session_bus():
            self.open_events()
        self._phones: Phones | None = None
        if home.phones_file.exists():
            nursery.start_soon(self._start_phones)

    async def _start_phones(self) -> None:
        await self.spaces.wait_opened()
        try:
            self.open_phones()
        except (RametError, OSError) as error:
            self.spaces.problems.append(
                f"no phone can connect: {explain(error)}; remove {self.home.phones_file} and add them again"
            )

    def open_phones(self) -> "Phones":
        """Their code is loaded only once there is one."""
        from ramet.daemon.phones.phones import Phones

        self._phones = self._phones or Phones(self.device, self.home.phones_file, self.spaces, self.nursery)
        return self._phones

    def open_events(self) -> "Events":
        """Their code is loaded only on a desktop, or once there is a hook."""
        from ramet.daemon.events.events import Events
        from ramet.daemon.events.listener import Sources

        if self._events is None:
            files = PrivateFiles(RealDisk(self.home.state_dir), self.device.identity)
            sources = Sources(self.spaces, self.problems, files)
            self._events = Events(sources, self.home.events_file.name, self.nursery)
        return self._events

    async def serve_control(self, *, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        await serve_control(
            self.home, find_method, self.parts, wait_ready=self._wait_ready, task_status=task_status
        )

    async def _wait_ready(self, method: str) -> None:
        """An answer that left out a space which is still opening would be wrong."""
        if method not in _ANSWERED_WHILE_OPENING:
            await self.spaces.wait_opened()

    def stop(self) -> None:
        self.nursery.cancel_scope.cancel()

    def stop_soon(self) -> None:
        """Stop after a moment, in which the call that asked for it is answered."""

        async def stop_later() -> None:
            await trio.sleep(0.01)
            self.stop()

        self.nursery.start_soon(stop_later)

    def problems(self, space: Space | None) -> list[str]:
        """Those that `status` lists for a space, or for the device."""
        if space:
            return [*problems_of(space), *warnings_of(space), *self.network.problems(space)]
        of_hooks = self._events.problems() if self._events else []
        return [*self.spaces.problems, *filter(None, [internet_status(self.network)["problem"]]), *of_hooks]

    def status(self) -> dict[str, Any]:
        spaces = []
        for space in sorted(
            [*self.spaces.values(), *self.spaces.opening.values()], key=lambda space: space.name
        ):
            spaces.append(status_of(space) if space.id in self.spaces else status_while_opening(space))
            spaces[-1]["problems"] += self.network.problems(space)
            details = peer_details(self.network, space)
            for peer in spaces[-1]["peers"]:
                peer.update(details[peer["name"]])
        return {
            "device": self.device.name,
            "release": RELEASE,
            **self.network.status(),
            "internet": internet_status(self.network),
            "problems": self.problems(None),
            "spaces": spaces,
        }


async def _prepare_for_first_space() -> None:
    """Load the code for `share` and `join` ahead, since one is likely next and loading is its slow part."""
    for module in _FOR_FIRST_SPACE:
        await trio.lowlevel.checkpoint()
        importlib.import_module(module)


async def run_daemon(
    home: Home, config: Config, *, task_status: trio.TaskStatus[Daemon] = trio.TASK_STATUS_IGNORED
) -> None:
    with home.lock(), trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        async with trio.open_nursery() as nursery:
            with collector_paused():
                daemon = Daemon(home, config, nursery)
                gc.freeze()
            collect_rarely()
            await nursery.start(daemon.network.run)
            daemon.network.set_internet(config.uses_internet, config.relay)
            await nursery.start(daemon.serve_control)
            task_status.started(daemon)
            if not daemon.spaces and not daemon.spaces.opening:
                nursery.start_soon(_prepare_for_first_space)
            await anext(signals)
            daemon.stop()
