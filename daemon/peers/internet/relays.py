"""In the helper: which relays to use, whether they can be reached, and iroh endpoints on them."""

import asyncio
import contextlib
import os
import socket
from urllib.parse import urlsplit

import iroh

from ramet.daemon.control.address import format_address
from ramet.daemon.platform.network.private_hosts import PrivateHosts

ALPN = b"ramet"
_PROBE_SECONDS = 4
_MAX_ADDRESSES = 12
_NO_IPV4 = "255.255.255.255"
"""The system refuses to send anything there."""


class UnreachableError(Exception):
    pass


class Relays:
    """The one relay that was named, or else iroh's public ones. Make it before any thread starts.

    iroh asks public name servers when the system's fail. So the system looks up a named relay, and iroh is
    handed the answer: in the URL, or in a private /etc/hosts if a certificate needs the name.
    """

    def __init__(self, url: str | None) -> None:
        self._url = url
        self.hosts: PrivateHosts | None = None
        if url and url.startswith("https:"):
            with contextlib.suppress(OSError):
                self.hosts = PrivateHosts()

    def __str__(self) -> str:
        return f"the relay {self._url}" if self._url else "iroh's public relays"

    async def find(self) -> str | None:
        """The URL to give iroh, or None for the public relays. Raises UnreachableError unless one answers."""
        try:
            return await (self._find_named(self._url) if self._url else _find_public())
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise UnreachableError(f"cannot reach {self}: {cause or 'no answer'}") from None

    async def _find_named(self, url: str) -> str:
        parts, address = urlsplit(url), await _probe(url)
        if parts.scheme == "http":
            return parts._replace(netloc=address).geturl()
        if self.hosts and parts.hostname:
            self.hosts.set(parts.hostname.rstrip("."), await _in_both_families(parts.hostname))
        return url


async def _find_public() -> None:
    probes = [asyncio.create_task(_probe(url)) for url in iroh.RelayMode.default_mode().relay_map().urls()]
    try:
        for probe in asyncio.as_completed(probes):
            try:
                await probe
                return
            except OSError as error:
                cause = error
        raise cause
    finally:
        for probe in probes:
            probe.cancel()


async def _in_both_families(name: str) -> list[str]:
    """Its addresses. iroh would ask name servers for a family that has none, so one is filled in."""
    async with asyncio.timeout(_PROBE_SECONDS):
        found = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
    addresses = [str(each[4][0]) for each in found[:_MAX_ADDRESSES]]
    ipv4 = [each for each in addresses if ":" not in each] or [_NO_IPV4]
    return ipv4 + ([each for each in addresses if ":" in each] or [f"::ffff:{ipv4[0]}"])


async def bind(url: str | None, secret: str | None = None) -> iroh.Endpoint:
    """An endpoint that listens under `secret`, or one with a random key that only dials."""
    options = iroh.EndpointOptions(
        preset=iroh.preset_minimal() if url else iroh.preset_n0(),
        secret_key=bytes.fromhex(secret) if secret else None,
        alpns=[ALPN] if secret else None,
    )
    if url and urlsplit(url).scheme == "https":
        options.relay_mode = iroh.RelayMode.custom_from_urls([url])
    elif url:
        # Without a certificate a relay cannot tell an endpoint its address, and asking would delay the start.
        relays = iroh.RelayMap.empty()
        relays.insert(iroh.RelayConfig(url=url, quic_port=None))
        options.relay_mode = iroh.RelayMode.custom(relays)
    return await iroh.Endpoint.bind(options)


def address_of(secret: str, url: str | None) -> iroh.EndpointAddr:
    return iroh.EndpointAddr(iroh.SecretKey.from_bytes(bytes.fromhex(secret)).public(), url, [])


async def _probe(url: str) -> str:
    """The HOST:PORT at which it answered."""
    parts = urlsplit(url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    async with asyncio.timeout(_PROBE_SECONDS):
        _, writer = await asyncio.open_connection(parts.hostname, port, happy_eyeballs_delay=0.25)
    host = (writer.get_extra_info("peername") or [parts.hostname])[0]
    writer.close()
    return format_address(host, port)
