"""The internet setting, with real iroh. It runs only in namespaces that lead nowhere."""

import os
import random
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.e2e.harness import eventually
from tests.e2e.peers import nats
from tests.e2e.peers.certified_relay import certify
from tests.e2e.peers.nats import CLOSED, NO_UDP, RELAY, RELAY_HOST, SYMMETRIC, connections_of, helpers_of


@pytest.fixture
def world(tmp_path):
    if reason := nats.unavailable():
        pytest.skip(reason)
    with nats.World(tmp_path) as world:
        world.start_relay()
        yield world
        assert world.strays() == []
        assert not [device.log() for device in world.devices if "Traceback" in device.log()]


def exchange_edits(a, b, way):
    for writer, reader in (a, b), (b, a):
        writer.write(f"{writer.name}.md", text := os.urandom(8).hex())
        eventually(lambda: reader.read(f"{writer.name}.md") == text)  # noqa: B023
    eventually(lambda: connections_of(a) + connections_of(b) == [way, way])


@pytest.mark.parametrize("nat", [CLOSED, SYMMETRIC, NO_UDP], ids=["closed", "symmetric", "no-udp"])
def test_two_devices_behind_nats_pair_by_the_code_alone(world, nat):
    a, b = world.device("a", world.site(nat)), world.device("b", world.site(nat))
    world.pair_by_code(a, b)
    assert b.read("note.md") == "one\n"
    exchange_edits(a, b, "relayed")
    assert "relayed" in b.run("status").stdout


def test_iroh_goes_direct_where_only_udp_gets_in_and_stays_so_without_the_relay(world):
    a, b = world.device("a", world.open), world.device("b", world.site())
    a.host.filter("iifname eth0 tcp flags syn / syn,ack drop")
    world.pair_by_code(a, b)
    exchange_edits(a, b, "direct")
    world.stop_relay()
    eventually(lambda: a.client.status()["problems"])
    exchange_edits(a, b, "direct")


def test_a_hole_is_punched_between_two_nats_unless_one_is_symmetric(world, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "packages"), prepend=":")
    world.stop_relay()
    world.start_relay(certify(tmp_path / "packages", "relay.test", RELAY_HOST))
    a, b = (world.device(name, world.site(), 'relay = "https://relay.test"') for name in "ab")
    world.pair_by_code(a, b)
    exchange_edits(a, b, "direct")
    world.move(b, world.site(SYMMETRIC))
    exchange_edits(a, b, "relayed")


def test_sync_outlives_the_relay_the_helper_and_the_daemon(world):
    a, b = world.device("a", world.site()), world.device("b", world.site())
    world.pair_by_code(a, b)
    world.stop_relay()
    world.start_relay()
    exchange_edits(a, b, "relayed")
    world.stop_relay()
    eventually(lambda: f"cannot reach the relay {RELAY}" in a.run("status").stdout)
    world.start_relay()
    exchange_edits(a, b, "relayed")
    os.kill(*helpers_of(a), 9)
    exchange_edits(a, b, "relayed")
    (helper,) = helpers_of(b)
    b.restart()
    assert not Path(f"/proc/{helper}").exists()
    exchange_edits(a, b, "relayed")
    eventually(lambda: not a.client.status()["problems"])


def test_a_laptop_leaves_and_returns_during_a_transfer(world):
    home, cafe = world.site(), world.site(SYMMETRIC)
    a, b = world.device("a", home, "", mdns=True), world.device("b", home, "", mdns=True)
    world.pair_by_code(a, b)
    for device in a, b:
        assert device.json("internet", "on", "--relay", RELAY)["on"]
    exchange_edits(a, b, "local")
    a.host.limit_rate("40mbit")
    content = random.Random(1).randbytes(60 << 20)
    a.write("film.bin", content)
    for site, way in (cafe, "relayed"), (home, "local"):
        sent = a.host.bytes_sent()
        eventually(lambda: a.host.bytes_sent() > sent + (2 << 20))  # noqa: B023
        world.move(b, site)
        exchange_edits(a, b, way)
    a.host.limit_rate("10gbit")
    assert world.converge()["film.bin"] == content


def test_nothing_leaves_while_it_is_off_and_devices_that_parted_so_meet_once_it_is_on(world):
    home = world.site()
    a, b = world.device("a", home, "", mdns=True), world.device("b", home, "", mdns=True)
    world.pair_by_code(a, b)
    assert not helpers_of(a) and "ramet internet on" in a.run("invite").stdout
    home.run("nft", "add counter ip router out")
    home.run("nft", "insert rule ip router forward oifname wan ip daddr != 192.168.0.0/16 counter name out")
    world.move(b, world.site())
    eventually(lambda: "ramet internet on" in b.run("status").stdout)
    assert "packets 0 " in home.run("nft", "list counter ip router out")
    for device in a, b:
        device.json("internet", "on", "--relay", RELAY)
    exchange_edits(a, b, "relayed")
    assert "packets 0 " not in home.run("nft", "list counter ip router out")
    a.json("internet", "off")
    eventually(lambda: not helpers_of(a) and connections_of(b) == [None])


def test_the_world_notices_a_packet_that_is_meant_for_outside(tmp_path):
    if reason := nats.unavailable():
        pytest.skip(reason)
    with nats.World(tmp_path) as world:
        with world.device("a", world.site()).host.entered(), socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.sendto(b"", ("203.0.113.9", 9))
        assert eventually(world.strays) == ["203.0.113.9"]


def test_a_relay_out_of_reach_is_named_and_the_command_keeps_the_rest_of_the_settings(lan):
    (a,) = lan.start("a")
    a.home.config_file.write_text('# mine\nname = "a"\nmdns = false\ninternet = false  # for now\n')
    assert a.json("internet", "on", "--relay", "http://127.0.0.1:9")["problem"] is None
    assert not helpers_of(a)
    assert "--relay http://127.0.0.1:9` there" in a.run("share", a.folder).stdout
    eventually(
        lambda: "cannot reach the relay http://127.0.0.1:9: Connection refused" in a.run("status").stdout
    )
    assert a.run("internet").returncode == 1
    assert a.json("internet", "off") == {"on": False, "relay": None, "online": False, "problem": None}
    eventually(lambda: not helpers_of(a))
    text = a.home.config_file.read_text()
    assert "# mine\n" in text and "internet = false  # for now\n" in text
    assert tomllib.loads(text)["relay"] == "http://127.0.0.1:9"
    assert "a relay is a URL" in a.refusal("internet", "on", "--relay", "relay.example.org")


def test_the_daemon_imports_nothing_for_it():
    script = (
        "import sys, ramet.daemon.host.supervised, ramet.daemon.peers.pairing.joining; print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "ramet.daemon.peers.network" in modules
    assert not [name for name in modules if "iroh" in name or "internet" in name or "helper_process" in name]
