"""Saves, bulk and moves through iroh, in namespaces: `python -m tests.bench.internet [binding|sync|moves]`.

Needs what tests/e2e/peers/nats.py does.
"""

import asyncio
import contextlib
import os
import statistics
import sys
import tempfile
import time
from types import SimpleNamespace

import iroh

from ramet.daemon.platform.network.rust_buffers import speed_up_binding
from tests.bench.transport import MIB, cpu_seconds, fill, note_delay, peak_mib
from tests.e2e.harness import eventually
from tests.e2e.namespaces import Namespace
from tests.e2e.peers.nats import SYMMETRIC, World, connections_of, helpers_of

FILES, FILE_SIZE = 64, 4 * MIB
IDLE_SECONDS = 10


async def mib_per_cpu_second(chunk, total):
    """Two endpoints in this process, so the time is that of sending and receiving together."""
    options = iroh.EndpointOptions(
        preset=iroh.preset_minimal(),
        relay_mode=iroh.RelayMode.disabled(),
        alpns=[b"x"],
        bind_addr="127.0.0.1:0",
    )
    one, other = await iroh.Endpoint.bind(options), await iroh.Endpoint.bind(options)

    async def receive():
        connection = await (await (await other.accept_next()).accept()).connect()
        stream, size = await connection.accept_uni(), 0
        while data := await stream.read(chunk):
            size += len(data)
        return size

    receiving = asyncio.create_task(receive())
    connection = await one.connect(iroh.EndpointAddr(other.id(), None, other.bound_sockets()[:1]), b"x")
    stream, data, start = await connection.open_uni(), os.urandom(chunk), time.process_time()
    for _ in range(total // chunk):
        await stream.write_all(data)
    await stream.finish()
    assert await receiving == total
    spent = time.process_time() - start
    await asyncio.gather(one.close(), other.close())
    return total / MIB / spent


def binding():
    with Namespace().entered():
        for label, total in ("as shipped", 16 * MIB), ("with one copy", 128 * MIB):
            for chunk in 16 << 10, 256 << 10, 4 * MIB:
                rate = asyncio.run(mib_per_cpu_second(chunk, total))
                print(
                    f"binding {label}, {chunk >> 10} KiB at a time: {rate:.0f} MiB per CPU second", flush=True
                )
            speed_up_binding(iroh.iroh_ffi)


@contextlib.contextmanager
def paired(way):
    with tempfile.TemporaryDirectory() as root, World(root) as world:
        world.start_relay()
        home = world.site()
        a = world.device("a", world.open if way == "direct" else home)
        b = world.device("b", world.site() if way == "relayed" else home)
        if way == "direct":
            a.host.filter("iifname eth0 tcp flags syn / syn,ack drop")
        world.pair_by_code(a, b)
        eventually(lambda: connections_of(a) == connections_of(b) == [way])
        yield world, home, a, b


def sync():
    for way in "local", "direct", "relayed":
        with paired(way) as (_, _, a, b):
            print(way, measure_sync(a, b), sep=": ", flush=True)


def measure_sync(a, b):
    helpers = [SimpleNamespace(process=SimpleNamespace(pid=helpers_of(each)[0])) for each in (a, b)]
    saves = []
    for number in range(21):
        time.sleep(0.15)
        saves.append(note_delay(a, b, f"one\n{number}\n"))
    before = cpu_seconds(helpers[0])
    time.sleep(IDLE_SECONDS)
    idle, idle_mib = (cpu_seconds(helpers[0]) - before) / IDLE_SECONDS, max(map(peak_mib, helpers))
    a.json("pause")
    fill(a.folder, FILES, FILE_SIZE)
    a.wait(local=True)
    os.sync()
    start, before, delays = time.monotonic(), list(map(cpu_seconds, helpers)), []
    a.client.resume()
    while len(list(b.folder.glob("*.bin"))) < FILES:
        delays.append(note_delay(a, b, f"one\nedit {len(delays)}\n"))
        time.sleep(0.05)
    rate = FILES * FILE_SIZE / MIB / (time.monotonic() - start)
    cpu = " + ".join(f"{cpu_seconds(each) - was:.1f}" for each, was in zip(helpers, before, strict=True))
    return (
        f"save {statistics.median(saves) * 1000:.1f} ms; bulk {rate:.0f} MiB/s, helpers' CPU {cpu} s, "
        f"a save meanwhile {statistics.median(delays) * 1000:.0f} ms; "
        f"helper {idle_mib:.0f} MiB, peak {max(map(peak_mib, helpers)):.0f}, idle {idle:.1%} of a core"
    )


def moves():
    """Seconds from each event until an edit has gone across, while a large file is on its way."""
    with paired("local") as (world, home, a, b):
        cafe, hotel = world.site(), world.site(SYMMETRIC)
        a.host.limit_rate("40mbit")
        fill(a.folder, 1, 400 * MIB)
        a.wait(local=True)

        def restart_relay(pause):
            world.stop_relay()
            time.sleep(pause)
            world.start_relay()

        events = {
            "leaves home": lambda: world.move(b, cafe),
            "moves on": lambda: world.move(b, hotel),
            "relay restarts": lambda: restart_relay(0),
            "relay is back after 20 s": lambda: restart_relay(20),
            "returns": lambda: world.move(b, home),
        }
        for name, event in [*events.items()] * 2:
            time.sleep(2)
            event()
            delay = note_delay(b, a, f"one\n{name}\n")
            print(f"{name}: {delay:.1f} s, {connections_of(a)[0]}", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["binding", "sync", "moves"]:
        {"binding": binding, "sync": sync, "moves": moves}[part]()
