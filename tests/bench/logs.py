"""Logs through the OTLP receiver, on real daemons: `python -m tests.bench.logs [rates] [note] [mesh]`.

One client posts batches of 512 records and waits for each answer, as the SDK does. The SQLite rows run the
same receiver in front of a database in WAL mode with synchronous=FULL, which neither encrypts nor signs.
"""

import contextlib
import http.client
import itertools
import multiprocessing
import os
import random
import sqlite3
import statistics
import sys
import tempfile
import time
from pathlib import Path

import trio

from ramet.daemon.cli.terminal import table
from ramet.daemon.logs.admission import Outcome
from ramet.daemon.logs.intake import Intake
from ramet.daemon.logs.otlp import UID_KEY, Request, parse, records_of
from ramet.daemon.logs.receiver import Receiver
from ramet.daemon.logs.values import key_values
from tests.e2e.harness import Cluster, eventually

BATCH = 512
MEASURED = 400
FORK = multiprocessing.get_context("fork")


def batch(rng, uids):
    request = Request()
    resource = request.resource_logs.add()
    resource.resource.attributes.extend(key_values({"service.name": "shop", "host.name": "a"}))
    records = resource.scope_logs.add().log_records
    for _ in range(BATCH):
        attributes = {"http.route": rng.choice(["/cart", "/pay", "/search"]), "user.id": rng.randrange(10**6)}
        records.add(
            time_unix_nano=time.time_ns(),
            severity_number=9,
            severity_text="INFO",
            body={"string_value": f"order {rng.randrange(10**8)} was handled in {rng.random() * 90:.2f} ms"},
            trace_id=rng.randbytes(16),
            span_id=rng.randbytes(8),
            attributes=key_values(
                attributes | ({UID_KEY: "@" * 12 + rng.randbytes(7).hex()} if uids else {})
            ),
        )
    return request.SerializeToString()


def batches(uids=False):
    rng = random.Random(0)
    for body in itertools.cycle([batch(rng, uids) for _ in range(16)]):
        yield body.replace(b"@" * 12, os.urandom(6).hex().encode()) if uids else body


def post(address, bodies, count):
    """Seconds taken."""
    with contextlib.closing(http.client.HTTPConnection(address)) as connection:
        start = time.monotonic()
        for body in itertools.islice(bodies, count):
            connection.request("POST", "/v1/logs", body, {"Content-Type": "application/x-protobuf"})
            response = connection.getresponse()
            assert (response.status, response.read()) == (200, b"")
        return time.monotonic() - start


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_mib(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


def measure(name, pid, address, bodies):
    post(address, bodies, 4)
    cpu = cpu_seconds(pid)
    records, seconds = MEASURED * BATCH, post(address, bodies, MEASURED)
    cpu = cpu_seconds(pid) - cpu
    return name, f"{records / seconds:,.0f}", f"{cpu / records * 1e6:.1f}", f"{memory_mib(pid):.0f}"


class SqliteStore:
    def __init__(self, path, per_record):
        self.per_record = per_record
        self.database = sqlite3.connect(path)
        self.database.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE logs(data)"
        )

    def write(self, chunks):
        rows = [(chunk.payload,) for chunk in chunks]
        if self.per_record:
            rows = [(record.SerializeToString(),) for (row,) in rows for record in records_of(parse(row))]
        with self.database:
            self.database.executemany("INSERT INTO logs VALUES (?)", rows)
        return [Outcome(len(chunk.ids)) for chunk in chunks]


async def serve_sqlite(path, per_record, addresses):
    receiver = Receiver(Intake(SqliteStore(path, per_record)), "127.0.0.1:0")
    addresses.put(receiver.address)
    await receiver.run()


@contextlib.contextmanager
def child(target, *arguments):
    process = FORK.Process(target=target, args=arguments)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def init(device, name, records):
    options = {"otlp": "127.0.0.1:0", "max_records": records}
    return device.call("logs.init", space=name, options=options)["otlp"]


def rates(cluster):
    yield "receiver writing to", "records/s", "CPU us/record", "MiB resident"
    for uids, label in ((False, "ramet"), (True, "ramet, with uids")):
        (device,) = cluster.start(f"rates{uids:d}")
        pid, address, bodies = device.process.pid, init(device, "app", 1_000_000), batches(uids)
        yield measure(f"{label}, empty", pid, address, bodies)
        post(address, bodies, 1_000_000 // BATCH - MEASURED + 1)
        yield measure(f"{label}, 1,000,000 held", pid, address, bodies)
        if not uids:
            device.call("logs.set", options={"max_records": 10_000})
            yield measure(f"{label}, 10,000 held", pid, address, bodies)
        device.call("logs.clear")
        device.stop()
    for per_record, label in ((True, "a row per record"), (False, "a row per batch")):
        addresses = FORK.SimpleQueue()
        with child(
            trio.run, serve_sqlite, cluster.root / f"{per_record}.db", per_record, addresses
        ) as server:
            yield *measure(f"SQLite, {label}", server.pid, addresses.get(), batches())[:3], ""


def note(cluster):
    a, b = cluster.pair({"note.md": "- start\n"})
    address = init(a, "app", 10_000)

    def row(label):
        delays, before, began = [], a.call("logs.health")["accepted"], time.monotonic()
        for _ in range(60):
            text = a.read("note.md") + f"- {os.urandom(4).hex()}\n"
            start = time.monotonic()
            a.write("note.md", text)
            while b.read("note.md") != text:
                time.sleep(0.001)
            delays.append((time.monotonic() - start) * 1000)
            time.sleep(0.03)
        rate = (a.call("logs.health")["accepted"] - before) / (time.monotonic() - began)
        return label, f"{statistics.median(delays):.0f}", f"{sorted(delays)[-3]:.0f}", f"{rate:,.0f}"

    def flooded(label):
        before = a.call("logs.health")["accepted"]
        with child(post, address, batches(), None):
            eventually(lambda: a.call("logs.health")["accepted"] > before)
            return row(label)

    yield "a saved line reaches the peer's disk", "median ms", "95% ms", "records/s"
    yield row("no records")
    yield flooded("flood at the sender")
    b.join(a, "app")
    yield flooded("flood that also syncs to the peer")
    a.stop()
    b.stop()


def mesh(cluster):
    """Each device is fed 100 times its budget of 10,240 records, and one restarts in every round."""
    devices = first, *others = cluster.start("x", "y", "z")
    init(first, "app", 20 * BATCH)
    for device in others:
        device.join(first)
        device.call("logs.set", options={"otlp": "127.0.0.1:0", "max_records": 20 * BATCH})
    yield "three devices, budgets fed", "MiB resident", "KiB on disk", "files", "lost"
    bodies = batches()
    for turn in range(1, 21):
        for device in devices:
            post(device.call("logs.health")["otlp"], bodies, 100)
        for device in devices:
            device.wait()
        if turn % 4 == 0:
            time.sleep(1.5)  # Frames are freed in rounds.
            sizes = [path.stat().st_size for path in first.home.state_dir.rglob("*") if path.is_file()]
            lost = first.call("logs.health")["lost"]
            yield 5 * turn, f"{memory_mib(first.process.pid):.0f}", sum(sizes) >> 10, len(sizes), lost
        # The first stays up, so that a restart cannot hide growth of its memory.
        (others[turn % 2].kill if turn % 3 else others[turn % 2].stop)()
        others[turn % 2].start()
        eventually(lambda: all(peer["connected"] for device in devices for peer in device.space()["peers"]))


def main():
    for part in (rates, note, mesh):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as root, Cluster(root) as cluster:
                print(*table(part(cluster)), sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
