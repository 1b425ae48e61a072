"""Where devices can be dialled, and how that is written on the wire."""

import ipaddress
from typing import Any, NamedTuple

from ramet.daemon.control.address import format_address
from ramet.protocol.wire import expect

MAX_ADDRESSES = 6
"""The most addresses that are taken for one device from one source."""


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return format_address(self.host, self.port)


class MeetingPoint(NamedTuple):
    """A place on a relay. Whoever knows the secret can listen or dial there, so it proves nothing."""

    secret: str

    def __str__(self) -> str:
        return "the relay"


def plain_host(host: str) -> str:
    """A socket that takes both families shows IPv4 peers as IPv6."""
    return host.removeprefix("::ffff:") if "." in host else host


def _ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_ip(host: str) -> bool:
    return _ip(host) is not None


def is_loopback(host: str) -> bool:
    return (ip := _ip(host)) is not None and ip.is_loopback


def means_something_to(peer: Address, host: str) -> bool:
    """Whether `host` is an IP address that names the same machine at both ends of a connection."""
    ip = _ip(host)
    if ip is None or ip.is_unspecified or ip.is_multicast or (ip.version == 6 and ip.is_link_local):
        return False
    return not is_loopback(plain_host(host)) or is_loopback(peer.host)


def encode_for(peer: Address, addresses: list[Address]) -> list[bytes]:
    usable = [each for each in addresses if means_something_to(peer, each.host)]
    return [ipaddress.ip_address(host).packed + port.to_bytes(2) for host, port in usable[:MAX_ADDRESSES]]


def decode_from(peer: Address, encoded: Any) -> list[Address]:
    """Skips entries that are neither IPv4 nor IPv6, since a later release may add other kinds."""
    known = [each for each in expect(encoded, list) if type(each) is bytes and len(each) in (6, 18)]
    addresses = [
        Address(str(ipaddress.ip_address(each[:-2])), int.from_bytes(each[-2:]))
        for each in known[:MAX_ADDRESSES]
    ]
    return [each for each in addresses if means_something_to(peer, each.host)]
