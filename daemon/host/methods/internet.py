"""The control method that applies the internet settings."""

from typing import Any

from ramet.daemon.control.home import Home
from ramet.daemon.host.config import load_config
from ramet.daemon.peers.network import Network


async def apply_internet(home: Home, network: Network) -> dict[str, Any]:
    config = load_config(home.config_file)
    network.set_internet(config.uses_internet, config.relay)
    if network.internet:
        await network.internet.wait_settled()
    return network.internet_status()


METHODS = {"internet": apply_internet}
