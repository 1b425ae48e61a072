"""This machine's side of the network: the listening socket, its addresses, and news of changes."""

import contextlib
import ipaddress
import socket
from collections.abc import Callable

from ramet.crdt.errors import RametError
from ramet.daemon.peers.transport.addresses import Address, is_loopback
from ramet.daemon.platform.network.netlink import watch_network


def listen(wanted: Address, last_port: int) -> socket.socket:
    """Port 0 means the last run's if it is free, since that is where other devices will look."""
    both = not wanted.host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in wanted.host else socket.AF_INET
    if last_port and not wanted.port:
        with contextlib.suppress(OSError):
            return socket.create_server((wanted.host, last_port), family=family, dualstack_ipv6=both)
    try:
        return socket.create_server(wanted, family=family, dualstack_ipv6=both)
    except OSError as error:
        cause = (error.strerror or "").partition(" (while")[0]
        raise RametError(
            f"cannot listen on {wanted}: {cause}; choose another address with --listen"
        ) from None


def own_hosts() -> list[str]:
    """Every interface's IP addresses, IPv4 first."""
    import ifaddr

    ips = [each.ip for adapter in ifaddr.get_adapters() for each in adapter.ips]
    return [ip for ip in ips if isinstance(ip, str)] + [ip[0] for ip in ips if not isinstance(ip, str)]


def is_nearby(host: str) -> bool:
    """Whether an IP address is on a network that this machine is plugged into."""
    import ifaddr

    ips = (each for adapter in ifaddr.get_adapters() for each in adapter.ips)
    own = ((each.ip if isinstance(each.ip, str) else each.ip[0], each.network_prefix) for each in ips)
    return any(ipaddress.ip_address(host) in ipaddress.ip_network(each, strict=False) for each in own)


def own_addresses(bound: Address) -> list[Address]:
    """Where a socket bound there can be reached: IPv4 first, and loopback only if there is nothing else."""
    if not ipaddress.ip_address(bound.host).is_unspecified:
        return [bound]
    hosts = [host for host in own_hosts() if ":" not in host or (":" in bound.host and host[:5] != "fe80:")]
    outward = [host for host in hosts if not is_loopback(host)]
    return [Address(host, bound.port) for host in outward or hosts]


async def watch_interfaces(on_change: Callable[[], None]) -> None:
    """Call `on_change` when addresses or link states change, but not for renewed leases or Wi-Fi scans."""
    hosts = None

    def on_news(links_changed: bool) -> None:
        nonlocal hosts
        if hosts != (hosts := own_hosts()) or links_changed:
            on_change()

    await watch_network(on_news)
