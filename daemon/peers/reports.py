"""What `status` says of the internet setting, and of how each peer is reached."""

from typing import Any

from ramet.daemon.engine.space import Space
from ramet.daemon.peers.links.session import Session
from ramet.daemon.peers.network import Network
from ramet.daemon.peers.transport.addresses import MAX_ADDRESSES, is_loopback
from ramet.daemon.peers.transport.interfaces import is_nearby


def internet_status(network: Network) -> dict[str, Any]:
    if network.internet is None:
        return {"on": False, "relay": None, "online": False, "problem": None}
    tunnels = network.internet.tunnels
    return {"on": True, "relay": tunnels.relay, "online": tunnels.online, "problem": tunnels.problem}


def peer_details(network: Network, space: Space) -> dict[str, dict[str, str | None]]:
    """By each member's name: the release that it last reported, and how it is connected."""
    details = {}
    for card in space.trust.members():
        linked = (session for session in network.sessions(card.key) if space in session.linked())
        details[space.trust.name_of(card.key)] = {
            "release": network.book.releases.get(card.key),
            "connection": next(map(_connection, linked), None),
        }
    return details


def _connection(session: Session) -> str:
    if session.tunnel:
        return "relayed" if session.tunnel.relayed else "direct"
    host, claimed = session.address.host, [address.host for address in session.claimed]
    is_behind_nat = 0 < len(claimed) < MAX_ADDRESSES and host not in claimed
    return "local" if is_loopback(host) or (not is_behind_nat and is_nearby(host)) else "direct"
