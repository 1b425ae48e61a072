"""Real daemons on separate hosts: network namespaces joined by a bridge that leads nowhere else.

    def test_a_partition_heals(lan):             # a Cluster whose devices each have a `host`
        a, b = lan.pair({"note.md": "one\\n"})
        with lan.partitioned([a], [b]):
            a.write("note.md", "two\\n")
        lan.converge()

Needs root, `ip` and `nft`. Namespaces are held only by descriptors and processes, so a crash leaves none.
"""

import contextlib
import ctypes
import functools
import os
import re
import shutil
import subprocess

from tests.e2e.harness import Cluster, Device

_CLONE_NEWNET = 0x40000000
_OWN = "/proc/thread-self/ns/net"
_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextlib.contextmanager
def _coming_back():
    home = os.open(_OWN, os.O_RDONLY)
    try:
        yield
    finally:
        _libc.setns(home, _CLONE_NEWNET)
        os.close(home)


class Namespace:
    """A host with only loopback."""

    def __init__(self):
        with _coming_back():
            _checked(_libc.unshare(_CLONE_NEWNET))
            self._fd = os.open(_OWN, os.O_RDONLY)
        self.path = f"/proc/{os.getpid()}/fd/{self._fd}"
        self.ip("link set lo up")

    @contextlib.contextmanager
    def entered(self):
        """Sockets and processes that this thread makes inside belong to the namespace."""
        with _coming_back():
            _checked(_libc.setns(self._fd, _CLONE_NEWNET))
            yield

    def run(self, *words, input=None):
        with self.entered():
            done = subprocess.run(words, input=input, capture_output=True, text=True)
        assert done.returncode == 0, f"{words}: {done.stderr}"
        return done.stdout

    def ip(self, *commands):
        self.run("ip", "-batch", "-", input="\n".join(commands))

    def filter(self, *rules):
        """Replace the nftables rules for incoming packets."""
        chain = "\n".join(["type filter hook input priority 0", *rules])
        self.run(
            "nft", "-f", "-", input=f"flush ruleset\ntable inet test {{\nchain input {{\n{chain}\n}}\n}}\n"
        )

    def limit_rate(self, rate):
        """Of what `eth0` sends, as in "40mbit"."""
        self.run("tc", *f"qdisc replace dev eth0 root tbf rate {rate} burst 64k latency 50ms".split())

    def bytes_sent(self):
        """On `eth0`, with every header."""
        with self.entered(), open("/proc/thread-self/net/dev") as table:
            return next(int(line.split(":")[1].split()[8]) for line in table if "eth0:" in line)

    def tcp_payload(self):
        """Bytes in both directions of each open connection, each counted once though TCP may resend it."""
        rows = self.run("ss", "-tinHO", "state", "established").splitlines()
        return [sum(map(int, re.findall(r"bytes_(?:acked|received):(\d+)", row))) for row in rows]

    def close(self):
        os.close(self._fd)


@functools.cache
def unavailable():
    """Why namespaces cannot be used here, or None."""
    if missing := [program for program in ("ip", "ss", "nft") if not shutil.which(program)]:
        return f"needs {' and '.join(missing)}"
    try:
        with Lan("/nonexistent") as lan:
            lan.new_host().filter("numgen random mod 100 < 1 drop")
    except (OSError, AssertionError) as error:
        return f"needs network namespaces, which need root ({error})"
    return None


class HostedDevice(Device):
    """Listens on every interface of its `host`, whose `address` it is reached at."""

    def __init__(self, root, name, host, mdns):
        super().__init__(root, name)
        self.host = host
        self.home.config_file.write_text(f'name = "{name}"\nmdns = {str(mdns).lower()}\n')

    def start(self, *options):
        return super().start(*options).locate()

    def locate(self):
        self.port = self.client.status()["port"]
        self.address = f"{self.host.address}:{self.port}"
        return self

    def launch(self, *options):
        with self.host.entered():
            return super().launch(*options)

    def run(self, *words, **options):
        with self.host.entered():
            return super().run(*words, **options)


class Lan(Cluster):
    def __init__(self, root, mdns=False):
        super().__init__(root)
        self.mdns = mdns
        self.hosts = []
        self._loss = []
        self._switch = Namespace()
        self._switch.ip("link add bridge type bridge mcast_snooping 0", "link set bridge up")

    def __exit__(self, *details):
        super().__exit__(*details)
        for namespace in (*self.hosts, self._switch):
            namespace.close()

    def new_host(self):
        self.hosts.append(host := Namespace())
        port, host.address = f"port{len(self.hosts)}", f"192.0.2.{len(self.hosts)}"
        self._switch.ip(
            f"link add {port} type veth peer name eth0 netns {host.path}", f"link set {port} master bridge up"
        )
        host.ip(
            "link set eth0 addrgenmode none", f"address add {host.address}/24 dev eth0", "link set eth0 up"
        )
        return host

    def device(self, name, host=None):
        self.devices.append(HostedDevice(self.root, name, host or self.new_host(), self.mdns))
        return self.devices[-1]

    def start(self, *names):
        return [device.locate() for device in super().start(*names)]

    def move(self, host, address):
        host.ip(f"address del {host.address}/24 dev eth0", f"address add {address}/24 dev eth0")
        host.address = address

    def lose(self, percent):
        """From now on, every host drops this share of the packets that reach it."""
        self._loss = [f"iifname eth0 numgen random mod 100 < {percent} drop"] if percent else []
        for host in self.hosts:
            host.filter(*self._loss)

    @contextlib.contextmanager
    def partitioned(self, *groups):
        """Inside, packets between the groups of devices vanish without a sign."""
        for group in groups:
            friends = ", ".join(device.host.address for device in group)
            for device in group:
                device.host.filter(f"iifname eth0 ip saddr != {{ {friends} }} drop", *self._loss)
        yield
        for host in self.hosts:
            host.filter(*self._loss)
