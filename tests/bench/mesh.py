"""Real daemons on separate hosts, under partitions and packet loss: `python -m tests.bench.mesh [DEVICES]`.

Needs root. Bytes per edit are Ethernet bytes from all hosts together.
"""

import contextlib
import os
import ssl
import sys
import tempfile
import time
from pathlib import Path

from ramet.daemon.peers.transport import tls
from ramet.storage.crypto.keys import Identity
from tests.e2e import namespaces
from tests.e2e.harness import eventually

LOSS = 5


def timed(work):
    start = time.monotonic()
    work()
    return time.monotonic() - start


def fully_linked(devices):
    for device in devices:
        peers = device.space()["peers"]
        assert len(peers) == len(devices) - 1 and all(peer["in_sync"] for peer in peers), peers
    return True


def form(lan, count):
    """Each device joins through the one before it, so most must learn of each other by gossip."""
    devices = lan.start(*(f"d{number}" for number in range(count)))
    devices[0].write("shared.md", "".join(f"- {device.name}\n" for device in devices))
    devices[0].share()
    for inviter, joiner in zip(devices, devices[1:], strict=False):
        joiner.call(
            "pair",
            code=inviter.client.invite()["code"],
            at=inviter.address,
            options={"path": str(joiner.folder)},
        )
    lan.converge()
    eventually(lambda: fully_linked(devices))
    return devices


def everywhere(devices, path, text):
    eventually(lambda: all(device.read(path) == text for device in devices))


def spread_edits(lan, devices, edits):
    """Median seconds until an edit is on every disk, and median bytes, which leaves out the keep-alives."""

    def sent():
        return sum(host.bytes_sent() for host in lan.hosts)

    times, sizes = [], []
    for number in range(edits):
        author = devices[number % len(devices)]
        text = author.read("shared.md") + f"- edit {os.urandom(8).hex()}\n"
        before = sent()
        author.write("shared.md", text)
        times.append(timed(lambda: everywhere(devices, "shared.md", text)))  # noqa: B023
        eventually(lambda: fully_linked(devices))
        sizes.append(sent() - before)
    return sorted(times)[edits // 2], sorted(sizes)[edits // 2]


def heal(lan, devices, groups, until_noticed):
    """Everyone edits one note while apart. Returns the seconds from healing until all have every edit."""
    sides = [devices[start::groups] for start in range(groups)]
    lines = [f"- {device.name} wrote {os.urandom(4).hex()}\n" for device in devices]

    def linked_only_within(side):
        return all(sum(peer["connected"] for peer in each.space()["peers"]) < len(side) for each in side)

    with lan.partitioned(*sides):
        for device, line in zip(devices, lines, strict=True):
            with open(device.folder / "shared.md", "a") as note:
                note.write(line)
            device.wait(local=True)
        if until_noticed:
            eventually(lambda: all(map(linked_only_within, sides)))
    seconds = timed(lan.converge)
    assert all(devices[0].read("shared.md").count(line) == 1 for line in lines), devices[0].read("shared.md")
    return seconds


def tls_handshake_bytes():
    pipes = ssl.MemoryBIO(), ssl.MemoryBIO()
    dialler = tls.dialler_context().wrap_bio(*pipes)
    listener = tls.listener_context(Identity(bytes(32))).wrap_bio(*reversed(pipes), server_side=True)
    total = 0
    for end, outgoing in ((dialler, pipes[1]), (listener, pipes[0]), (dialler, pipes[1])):
        with contextlib.suppress(ssl.SSLWantReadError):
            end.do_handshake()
        total += outgoing.pending
    return total


def reconnect(lan, devices):
    """The most TCP payload that one connection takes beyond the TLS handshake, with nothing to say."""
    device = devices[-1]
    device.restart()
    eventually(lambda: fully_linked(devices))
    return max(device.host.tcp_payload()) - tls_handshake_bytes()


def idle_share(devices, seconds):
    """The largest share of a core that one daemon takes."""

    def used(device):
        tasks = f"/proc/{device.process.pid}/task"
        return sum(int(Path(tasks, task, "schedstat").read_text().split()[0]) for task in os.listdir(tasks))

    before = list(map(used, devices))
    time.sleep(seconds)
    return max(used(device) - start for device, start in zip(devices, before, strict=True)) / seconds / 1e9


def main(count=20):
    if reason := namespaces.unavailable():
        sys.exit(reason)
    with tempfile.TemporaryDirectory() as root, namespaces.Lan(root) as lan:

        def report(what, figure):
            print(f"{what:<58}{figure}", flush=True)

        report(
            f"Start {count} daemons, pair them, link all to all", f"{timed(lambda: form(lan, count)):.1f} s"
        )
        devices = lan.devices
        for loss in (0, LOSS):
            lan.lose(loss)
            seconds, size = spread_edits(lan, devices, 10)
            report(f"One edit until it is on every disk, {loss}% loss, median", f"{seconds:.2f} s")
            report("  bytes on the wire, median", f"{size:,.0f} ({size / (count - 1):,.0f} a receiver)")
        for groups in (2, 4):
            seconds = heal(lan, devices, min(groups, count), until_noticed=True)
            report(f"Converge after a split in {groups} with edits by all, {LOSS}% loss", f"{seconds:.1f} s")
        lan.lose(0)
        eventually(lambda: fully_linked(devices))
        report("Reconnect with nothing to say, beyond TLS, worst link", f"{reconnect(lan, devices):,} bytes")
        time.sleep(25)  # Until the heaps are trimmed and the caches dropped.
        report("Idle, busiest daemon", f"{idle_share(devices, 15):.3%} of a core")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
