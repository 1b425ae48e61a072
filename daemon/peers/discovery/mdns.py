"""The calls into zeroconf, which runs its own event loop in its own thread."""

import asyncio
from collections.abc import Callable, Coroutine

from zeroconf import (
    BadTypeInNameException,
    DNSQuestionType,
    InterfaceChoice,
    IPVersion,
    ServiceStateChange,
    Zeroconf,
)
from zeroconf.asyncio import AsyncServiceBrowser, AsyncServiceInfo

from ramet.daemon.peers.discovery.announcement import LIFETIME, Record
from ramet.daemon.peers.transport.addresses import MAX_ADDRESSES, Address, is_loopback
from ramet.daemon.platform.network.sockets import restrict_to_loopback

SERVICE_TYPE = "_ramet._tcp.local."
_LOOKUP_MILLISECONDS = 3000
_MAX_LOOKUPS = 64
_NOWHERE = Address("0.0.0.0", 0)
"""Announced in place of the real addresses and port, which would let a stranger recognise the device."""
# Several homes on one machine share port 5353, and a unicast reply would reach only one of them.
_MULTICAST_REPLY = DNSQuestionType.QM


class Responder:
    """Announces one record, and reports others. Its methods block: call them in a thread.

    `report` is called from zeroconf's thread. A record with neither slots nor a tag is gone.
    """

    def __init__(self, bound: Address, report: Callable[[Record], None]) -> None:
        self._bound = bound
        self._report = report
        self._service: AsyncServiceInfo | None = None
        self._browser: AsyncServiceBrowser | None = None
        self._tasks: dict[str, asyncio.Task[None]] = {}
        interfaces: InterfaceChoice | list[str] = InterfaceChoice.All
        if is_loopback(bound.host):
            interfaces = ["127.0.0.1"]
        elif ":" not in bound.host and bound.host != "0.0.0.0":
            interfaces = [bound.host]
        self._zeroconf = Zeroconf(interfaces, ip_version=IPVersion.V4Only)

    def announce(self, record: Record) -> None:
        self._run(self._announce(record))

    def close(self, *, silently: bool = False) -> None:
        """Close `silently` on a new network, where a goodbye would reveal the name used on the last one."""
        self._run(self._stop(silently))
        self._zeroconf.close()

    def _run(self, work: Coroutine[None, None, None]) -> None:
        assert self._zeroconf.loop is not None
        asyncio.run_coroutine_threadsafe(work, self._zeroconf.loop).result()

    async def _stop(self, silently: bool) -> None:
        if self._browser:
            await self._browser.async_cancel()
        for task in self._tasks.values():
            task.cancel()
        if silently and self._service:
            self._zeroconf.registry.async_remove(self._service)

    async def _announce(self, record: Record) -> None:
        zeroconf = self._zeroconf
        await zeroconf.async_wait_for_start()
        if is_loopback(self._bound.host):
            # zeroconf listens on every interface, and would answer a query sent straight to this machine.
            for reader in zeroconf.engine.readers:
                restrict_to_loopback(reader.sock)
        addresses = record.addresses or [_NOWHERE]
        properties: dict[str, str | bytes] = {str(place): slot for place, slot in enumerate(record.slots)}
        if record.tag:
            properties["device"] = record.tag.hex()
        self._service = AsyncServiceInfo(
            SERVICE_TYPE,
            f"{record.name}.{SERVICE_TYPE}",
            port=addresses[0].port,
            properties=properties,
            server=f"{record.name}.local.",
            parsed_addresses=[address.host for address in addresses],
            other_ttl=2 * LIFETIME,
        )
        self._browser = AsyncServiceBrowser(
            zeroconf, SERVICE_TYPE, handlers=[self._on_change], question_type=_MULTICAST_REPLY
        )
        # The name is random, so no probing for a clash: an update announces at once.
        self._tasks[""] = asyncio.ensure_future(await zeroconf.async_update_service(self._service))

    def _on_change(self, name: str, state_change: ServiceStateChange, **_: object) -> None:
        if self._service and name == self._service.name:
            return
        if earlier := self._tasks.pop(name, None):
            earlier.cancel()
        if state_change is ServiceStateChange.Removed:
            self._report(Record(name.partition(".")[0], [], None, []))
            return
        self._tasks = {name: task for name, task in self._tasks.items() if not task.done()}
        if len(self._tasks) < _MAX_LOOKUPS:
            self._tasks[name] = asyncio.create_task(self._look_up(name))

    async def _look_up(self, name: str) -> None:
        try:
            service = AsyncServiceInfo(SERVICE_TYPE, name)
            await service.async_request(self._zeroconf, _LOOKUP_MILLISECONDS, _MULTICAST_REPLY)
            properties = service.properties
            tag = bytes.fromhex((properties.get(b"device") or b"").decode()) or None
        except (BadTypeInNameException, ValueError):
            return
        slots = [slot for key, slot in properties.items() if key.isdigit() and slot]
        hosts = service.parsed_addresses()[:MAX_ADDRESSES]
        addresses = [Address(host, service.port) for host in hosts if service.port]
        self._report(Record(name.partition(".")[0], slots, tag, addresses))
