"""The control methods for pairing."""

import contextlib
from typing import Any

from ramet.crdt.errors import RametError
from ramet.daemon.control.address import parse_address
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.peers.network import Network
from ramet.daemon.peers.transport.addresses import Address
from ramet.protocol.pairing import LIFETIME
from ramet.protocol.pairing_code import Code


async def invite(
    spaces: Spaces, network: Network, *, space: str | None = None, receive_only: bool = False
) -> dict[str, Any]:
    """`addresses` are where this device listens, for `--at`."""
    found = spaces.find(space)
    addresses = [str(address) for address in network.local.addresses]
    code = network.invite(found, receive_only)
    if network.internet:
        await network.internet.wait_settled()
    return {"space": found.name, "code": code, "seconds": LIFETIME, "addresses": addresses}


async def pair(
    network: Network,
    *,
    code: str,
    at: str | None = None,
    options: dict[str, Any] | None = None,
    dry_run: bool = False,
) -> dict[str, Any]:
    """Returns once this device is a member. The first sync follows."""
    joining = network.joining(Code.parse(code), options or {})
    joining.is_dry_run = dry_run
    if at is not None:
        space = await joining.at(Address(*parse_address(at)))
    elif network.uses_mdns or network.internet:
        with network.internet.tunnels.in_use() if network.internet else contextlib.nullcontext():
            space = await joining.search(network.discovery if network.uses_mdns else None, network.internet)
    else:
        raise RametError(
            "mDNS is off on this device; give the other device's address with --at HOST:PORT, "
            "or run `ramet internet on` on both"
        )
    return space if isinstance(space, dict) else {"space": space.name, "kind": space.kind_name}


METHODS = {"invite": invite, "pair": pair}
