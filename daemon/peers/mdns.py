"""The calls into zeroconf, which runs its own event loop in its own thread."""

import asyncio
import socket
from collections.abc import Callable

from zeroconf import (
    BadTypeInNameException,
    DNSQuestionType,
    InterfaceChoice,
    IPVersion,
    ServiceStateChange,
    Zeroconf,
)
from zeroconf.asyncio import AsyncServiceBrowser, AsyncServiceInfo

from ramet.daemon.peers.addresses import MAX_ADDRESSES, Address, is_loopback
from ramet.daemon.peers.interfaces import own_addresses

SERVICE_TYPE = "_ramet._tcp.local."
_LOOKUP_MILLISECONDS = 3000
_MAX_LOOKUPS = 64
# Several homes on one machine share port 5353, and a unicast reply would reach only one of them.
_MULTICAST_REPLY = DNSQuestionType.QM


class Responder:
    """Announces this run under a random name, and reports others. Its methods block: call them in a thread.

    `report(name, device tag, addresses)` is called from zeroconf's thread; no addresses means gone.
    """

    def __init__(
        self, tag: bytes, instance: bytes, bound: Address, report: Callable[[str, bytes, list[Address]], None]
    ) -> None:
        self._tag = tag
        self._label = f"ramet-{instance.hex()}"
        self._bound = bound
        self._report = report
        self._browser: AsyncServiceBrowser | None = None
        self._lookups: dict[str, asyncio.Task[None]] = {}
        interfaces: InterfaceChoice | list[str] = InterfaceChoice.All
        if is_loopback(bound.host):
            interfaces = ["127.0.0.1"]
        elif ":" not in bound.host and bound.host != "0.0.0.0":
            interfaces = [bound.host]
        self._zeroconf = Zeroconf(interfaces, ip_version=IPVersion.V4Only)

    def announce(self) -> None:
        """At first, and whenever the interfaces have changed."""
        assert self._zeroconf.loop is not None
        asyncio.run_coroutine_threadsafe(self._announce(), self._zeroconf.loop).result()

    def close(self) -> None:
        self._zeroconf.close()

    async def _announce(self) -> None:
        zeroconf = self._zeroconf
        await zeroconf.async_wait_for_start()
        if is_loopback(self._bound.host):
            # zeroconf listens on every interface, and would answer a query sent straight to this machine.
            for reader in zeroconf.engine.readers:
                reader.sock.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        await zeroconf.async_update_interfaces()
        # A new browser asks at once, where an old one has backed off to minutes.
        if self._browser:
            await self._browser.async_cancel()
        self._browser = AsyncServiceBrowser(
            zeroconf, SERVICE_TYPE, handlers=[self._on_change], question_type=_MULTICAST_REPLY
        )
        addresses = own_addresses(self._bound)[:MAX_ADDRESSES]
        service = AsyncServiceInfo(
            SERVICE_TYPE,
            f"{self._label}.{SERVICE_TYPE}",
            port=self._bound.port,
            properties={"device": self._tag.hex()},
            server=f"{self._label}.local.",
            parsed_addresses=[address.host for address in addresses],
        )
        # The name is random, so no probing for a clash: an update announces at once.
        await zeroconf.async_update_service(service)

    def _on_change(self, name: str, state_change: ServiceStateChange, **_: object) -> None:
        if name.startswith(self._label):
            return
        if earlier := self._lookups.pop(name, None):
            earlier.cancel()
        if state_change is ServiceStateChange.Removed:
            self._report(name, b"", [])
            return
        self._lookups = {name: task for name, task in self._lookups.items() if not task.done()}
        if len(self._lookups) < _MAX_LOOKUPS:
            self._lookups[name] = asyncio.create_task(self._look_up(name))

    async def _look_up(self, name: str) -> None:
        try:
            service = AsyncServiceInfo(SERVICE_TYPE, name)
            await service.async_request(self._zeroconf, _LOOKUP_MILLISECONDS, _MULTICAST_REPLY)
            tag = bytes.fromhex(service.decoded_properties.get("device") or "")
        except (BadTypeInNameException, ValueError):
            return
        if tag and service.port:
            hosts = service.parsed_addresses()[:MAX_ADDRESSES]
            self._report(name, tag, [Address(host, service.port) for host in hosts])
