"""The control method that applies the internet settings."""

from typing import Any

from ramet.daemon.control.home import Home
from ramet.daemon.host.config import load_config
from ramet.daemon.peers.network import Network
from ramet.daemon.peers.reports import internet_status


async def apply_internet(home: Home, network: Network) -> dict[str, Any]:
    config = load_config(home.config_file)
    network.set_internet(config.uses_internet, config.relay)
    if network.internet:
        await network.internet.wait_settled()
    return internet_status(network)


METHODS = {"internet": apply_internet}
