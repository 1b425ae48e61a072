"""Real daemons behind NATs, and an iroh relay: an internet of network namespaces that leads nowhere else.

    def test_an_edit_arrives(world):
        a, b = world.device("a", world.site()), world.device("b", world.site(SYMMETRIC))

Needs what `namespaces` does, and `iroh-relay` on PATH or named by RAMET_TEST_RELAY.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

from tests.e2e import namespaces
from tests.e2e.harness import Cluster, eventually
from tests.e2e.namespaces import HostedDevice, Namespace

RELAY_PROGRAM = os.environ.get("RAMET_TEST_RELAY") or shutil.which("iroh-relay")
RELAY_HOST = "198.51.100.1"
RELAY = f"http://{RELAY_HOST}:3340"

# How a site's router translates, and what it refuses to send. None lets in what was not asked for.
CLOSED = "masquerade", ""
SYMMETRIC = "masquerade fully-random", ""
NO_UDP = "masquerade", "meta l4proto udp drop"

_ROUTER = """
table ip router {{
    chain translate {{ type nat hook postrouting priority 100; oifname wan {}; }}
    chain input {{ type filter hook input priority 0; iifname wan drop; }}
    chain forward {{
        type filter hook forward priority 0
        {}
        iifname wan ct state != {{ established, related }} drop
    }}
}}
"""
# Every default route ends here. Private addresses are those of peers, dialled in case they are near.
_STRAYS = """
table ip strays {
    set seen { type ipv4_addr; flags dynamic; }
    chain arriving {
        type filter hook prerouting priority 0
        ip daddr != { 198.51.100.0/24, 192.168.0.0/16, 127.0.0.1, 224.0.0.0/4 } add @seen { ip daddr } drop
    }
}
"""


def unavailable():
    if not RELAY_PROGRAM:
        return "needs iroh-relay on PATH or in RAMET_TEST_RELAY (cargo install iroh-relay --features server)"
    return namespaces.unavailable()


def helpers_of(device):
    tasks = Path(f"/proc/{device.process.pid}/task").iterdir()
    return [int(pid) for task in tasks for pid in (task / "children").read_text().split()]


def connections_of(device):
    return [peer["connection"] for peer in device.space()["peers"]]


class World(Cluster):
    def __init__(self, root):
        super().__init__(root)
        self.relay = None
        self._namespaces = []
        self._plugs = 1
        self.open = self._network(RELAY_HOST)
        """The internet itself. A device plugged in here has a public address."""
        self.open.run("nft", "-f", "-", input=_STRAYS)

    def __exit__(self, *details):
        super().__exit__(*details)
        self.stop_relay()
        for namespace in self._namespaces:
            namespace.close()

    def start_relay(self, config=None):
        options, port = (["--config-path", config], ":443") if config else (["--dev"], ":3340")
        with self.open.entered():
            self.relay = subprocess.Popen([RELAY_PROGRAM, *options], stdout=subprocess.DEVNULL)
        eventually(lambda: port in self.open.run("ss", "-tlnH"))

    def stop_relay(self):
        if self.relay:
            self.relay.kill()
            self.relay.wait()

    def site(self, nat=CLOSED):
        """A local network behind a router."""
        router = self._network(f"192.168.{len(self._namespaces)}.1")
        self._plug(router, "wan", self.open)
        with router.entered():
            Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
        router.run("nft", "-f", "-", input=_ROUTER.format(*nat))
        return router

    def device(self, name, site, settings=f'relay = "{RELAY}"', mdns=False):
        self._namespaces.append(host := Namespace())
        self._plug(host, "eth0", site)
        self.devices.append(device := HostedDevice(self.root, name, host, mdns))
        with device.home.config_file.open("a") as config:
            print(settings, file=config)
        return device

    def move(self, device, site):
        device.host.ip("link delete eth0")
        self._plug(device.host, "eth0", site)

    def pair_by_code(self, a, b):
        for launch in [device.launch() for device in (a, b) if not device.process]:
            launch.ready()
        a.write("note.md", "one\n")
        b.json("join", a.json("share", a.folder)["code"], b.folder)

    def strays(self):
        """The addresses outside this world that anything was sent to."""
        return re.findall(r"\d+\.\d+\.\d+\.\d+", self.open.run("nft", "list", "set", "ip", "strays", "seen"))

    def _network(self, gateway):
        self._namespaces.append(network := Namespace())
        network.gateway = gateway
        network.ip(
            "link add bridge type bridge mcast_snooping 0",
            f"address add {gateway}/24 dev bridge",
            "link set bridge addrgenmode none",
            "link set bridge up",
        )
        return network

    def _plug(self, host, interface, network):
        self._plugs += 1
        port, host.address = f"port{self._plugs}", f"{network.gateway.removesuffix('1')}{self._plugs}"
        network.ip(
            f"link add {port} type veth peer name {interface} netns {host.path}",
            f"link set {port} master bridge up",
        )
        host.ip(
            f"link set {interface} addrgenmode none",
            f"address add {host.address}/24 dev {interface}",
            f"link set {interface} up",
            f"route add default via {network.gateway}",
        )
