"""Real daemons on separate hosts: discovery, and links that fail in the ways that real ones do."""

import collections
import contextlib
import shutil
import socket
import subprocess
import time

import pytest
from zeroconf import DNSIncoming, DNSText

from ramet.daemon.peers.transport.certificate import key_in
from ramet.daemon.peers.transport.tls import dialler_context
from tests.e2e.harness import eventually

SERVICE = "_ramet._tcp"


def pair_by_code_alone(lan, a, b):
    a.write("note.md", "one\n")
    b.json("join", a.json("share", a.folder, "--name", "diary")["code"], b.folder)
    assert lan.converge() == {"note.md": b"one\n"}


@pytest.mark.parametrize("restarted", [False, True])
def test_two_hosts_pair_by_mdns_and_find_each_other_after_both_have_moved(lan, restarted):
    lan.mdns = True
    a, b = lan.start("a", "b")
    pair_by_code_alone(lan, a, b)
    if restarted:  # They meet at their old addresses, so mDNS does not start until they part.
        for device in a, b:
            device.stop()
        for launch in a.launch(), b.launch():
            launch.ready()
        lan.converge()
        time.sleep(1.5)
    lan.move(a.host, "192.0.2.101")
    lan.move(b.host, "192.0.2.102")
    b.write("note.md", "two\n")
    eventually(lambda: a.read("note.md") == "two\n")


@pytest.mark.parametrize("options", [[], ["--listen", "127.0.0.1:0"]], ids=["everywhere", "loopback"])
def test_two_homes_on_one_host_pair_by_mdns(lan, options):
    lan.mdns = True
    host = lan.new_host()
    a, b = lan.device("a", host), lan.device("b", host)
    for launch in (a.launch(*options), b.launch(*options)):
        launch.ready()
    before = host.bytes_sent()
    pair_by_code_alone(lan, a, b)
    if options:
        with lan.new_host().entered(), socket.socket(type=socket.SOCK_DGRAM) as outside:
            assert host.bytes_sent() == before
            question = b"\x06_ramet\x04_tcp\x05local\0\0\x0c\0\x01"
            outside.sendto(b"\0\1\0\0\0\1\0\0\0\0\0\0" + question, (host.address, 5353))
            outside.settimeout(0.5)
            with pytest.raises(TimeoutError):
                outside.recv(2000)


@pytest.mark.skipif(
    not all(map(shutil.which, ["avahi-daemon", "avahi-browse", "dbus-daemon"])),
    reason="needs Avahi and D-Bus",
)
def test_avahi_sees_the_service_and_no_names(lan):
    lan.mdns = True
    (device,) = lan.start("laptop")
    device.share("diary")
    device.client.invite()
    script = f"""
        mount -t tmpfs none /run && mkdir /run/dbus || exit
        dbus-daemon --system && avahi-daemon -D --no-chroot || exit
        until avahi-browse --parsable --resolve --terminate {SERVICE} | grep '^=.*;IPv4;'; do sleep 0.1; done
    """
    # Their own /run and process ids: nothing of the machine's is touched, and they end with the script.
    with lan.new_host().entered():
        private = ["unshare", "--mount", "--pid", "--kill-child", "--mount-proc", "sh", "-c", script]
        done = subprocess.run(private, capture_output=True, text=True, timeout=90)
    assert f";{device.host.address};{device.port};" in done.stdout, done.stderr
    assert "laptop" not in done.stdout and "diary" not in done.stdout


class Eavesdropper:
    """A host of the test's own network that keeps every mDNS packet."""

    def __init__(self, lan):
        self.host = lan.new_host()
        with self.host.entered():
            self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.bind(("", 5353))
        group = socket.inet_aton("224.0.0.251") + socket.inet_aton(self.host.address)
        self.socket.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group)
        self.socket.setblocking(False)
        self.packets = collections.defaultdict(list)

    def records_from(self, address):
        with contextlib.suppress(BlockingIOError):
            while True:
                data, (sender, _) = self.socket.recvfrom(9000)
                self.packets[sender].append(data)
        return [record for data in self.packets[address] for record in DNSIncoming(data).answers()]

    def texts_from(self, address):
        return [record for record in self.records_from(address) if isinstance(record, DNSText)]

    def certificate_of(self, device):
        with self.host.entered():
            plain = socket.create_connection((device.host.address, device.port))
        with plain, dialler_context().wrap_socket(plain) as secured:
            return secured.getpeercert(binary_form=True)


def test_nothing_that_a_stranger_hears_or_is_shown_is_the_same_on_the_next_network(lan):
    lan.mdns = True
    a, b = lan.start("a", "b")
    a.host.ip("address add 198.51.100.7/32 dev lo")
    a.write("note.md", "one\n")
    a.share()
    b.join(a)
    b.stop()
    stranger, traits = Eavesdropper(lan), []
    with stranger.socket:
        for address in "192.0.2.101", "192.0.2.102":
            lan.move(a.host, address)
            eventually(lambda address=address: stranger.texts_from(address))
            records = stranger.records_from(address)
            text = b"".join(record.text for record in stranger.texts_from(address))
            names = {getattr(each, key, "") for each in records for key in ("name", "alias", "server")}
            pieces = {text[at : at + 8] for at in range(len(text) - 7)}
            traits.append(pieces | names - {"", f"{SERVICE}.local."} | {key_in(stranger.certificate_of(a))})
            assert {each.port for each in records if hasattr(each, "port")} == {0}
            assert {each.address for each in records if hasattr(each, "address")} == {bytes(4)}
    assert not traits[0] & traits[1]


def test_members_find_each_other_though_each_has_turned_the_key_alone(lan):
    lan.mdns = True
    a, b, c, d = lan.start(*"abcd")
    a.write("note.md", "one\n")
    a.share()
    for device in b, c, d:
        device.join(a)
    lan.converge()
    c.stop(), d.stop()
    with lan.partitioned([a], [b]):
        a.call("device.remove", device="c"), b.call("device.remove", device="d")
        b.stop()
        lan.move(a.host, "192.0.2.101"), lan.move(b.host, "192.0.2.102")
    b.start().write("note.md", "two\n")
    eventually(lambda: a.read("note.md") == "two\n")


def test_sync_returns_after_a_silent_cut_and_a_move_when_only_one_side_can_dial(lan):
    a, b = lan.start("a", "b")
    no_dialling_in = "tcp flags & (syn | ack) == syn drop"
    b.host.filter(no_dialling_in)
    a.write("note.md", "one\n")
    a.share()
    b.join(a)
    b.host.filter("iifname eth0 drop")
    a.write("note.md", "two\n")
    eventually(lambda: not any(device.space()["peers"][0]["connected"] for device in (a, b)))
    lan.move(b.host, "192.0.2.102")
    b.host.filter(no_dialling_in)
    assert lan.converge() == {"note.md": b"two\n"}
