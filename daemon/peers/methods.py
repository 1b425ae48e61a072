"""The control methods for pairing."""

from typing import Any

from ramet.crdt.errors import RametError
from ramet.daemon.config import parse_address
from ramet.daemon.host import Daemon
from ramet.daemon.peers.addresses import Address
from ramet.daemon.peers.joining import Joining
from ramet.protocol.pairing import LIFETIME
from ramet.protocol.pairing_code import Code


async def invite(daemon: Daemon, *, space: str | None = None) -> dict[str, Any]:
    """`addresses` are where this device listens, for `--at`."""
    found, network = daemon.find(space), daemon.network
    addresses = [str(address) for address in network.addresses]
    return {"space": found.name, "code": network.invite(found), "seconds": LIFETIME, "addresses": addresses}


async def pair(
    daemon: Daemon, *, code: str, at: str | None = None, options: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Returns once this device is a member. The first sync follows."""
    joining = Joining(daemon, Code.parse(code), options or {})
    if at is not None:
        space = await joining.at(Address(*parse_address(at)))
    elif daemon.config.mdns:
        space = await joining.nearby()
    else:
        raise RametError("mDNS is off on this device; give the other device's address with --at HOST:PORT")
    return {"space": space.name, "kind": space.kind_name}


METHODS = {"invite": invite, "pair": pair}
