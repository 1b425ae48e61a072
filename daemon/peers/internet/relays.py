"""In the helper: which relays to use, whether they can be reached, and iroh endpoints on them."""

import asyncio
import os
from urllib.parse import urlsplit

import iroh

ALPN = b"ramet"
_PROBE_SECONDS = 4


class UnreachableError(Exception):
    pass


async def find(relay: str | None) -> str | None:
    """The URL to give iroh, or None for the public relays. Raises UnreachableError unless one answers.

    iroh asks public name servers when the system's fail. So it is started only once the relay has answered,
    and is given an address in place of a name, unless a certificate needs the name.
    """
    if relay is None:
        probes = [
            asyncio.create_task(_probe(url)) for url in iroh.RelayMode.default_mode().relay_map().urls()
        ]
        try:
            for probe in asyncio.as_completed(probes):
                try:
                    await probe
                    return None
                except UnreachableError as error:
                    cause = error
        finally:
            for probe in probes:
                probe.cancel()
        raise UnreachableError(f"cannot reach iroh's public relays: {cause}")
    try:
        address = await _probe(relay)
    except UnreachableError as error:
        raise UnreachableError(f"cannot reach the relay {relay}: {error}") from None
    parts = urlsplit(relay)
    return relay if parts.scheme == "https" else parts._replace(netloc=address).geturl()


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
    try:
        async with asyncio.timeout(_PROBE_SECONDS):
            _, writer = await asyncio.open_connection(parts.hostname, port, happy_eyeballs_delay=0.25)
    except OSError as error:
        known = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise UnreachableError(known or "no answer") from None
    host = (writer.get_extra_info("peername") or [parts.hostname])[0]
    writer.close()
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
