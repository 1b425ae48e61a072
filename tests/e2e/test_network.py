"""Real daemons on separate hosts: discovery, and links that fail in the ways that real ones do."""

import shutil
import socket
import subprocess
import time

import pytest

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
