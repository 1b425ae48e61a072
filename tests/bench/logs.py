"""Logs through the OTLP receiver, on real daemons: python -m tests.bench.logs [PART [SIZE...]].

One client posts batches of 512 records and waits for each answer, as the SDK does. The SQLite rows run the
same receiver in front of a database in WAL mode with synchronous=FULL, which neither encrypts nor signs.
"""

import contextlib
import http.client
import http.server
import itertools
import json
import logging
import os
import random
import sqlite3
import statistics
import time
from functools import partial
from pathlib import Path

import trio
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor

from ramet.daemon.logs.exporter import RametLogRecordExporter
from ramet.daemon.logs.handler import RametHandler
from ramet.daemon.logs.otlp.json_encoding import to_json
from ramet.daemon.logs.otlp.protobuf import UID_KEY, Request, parse, records_of
from ramet.daemon.logs.otlp.values import key_values
from ramet.daemon.logs.pipe import request_of
from ramet.daemon.logs.receiving.gate import Gate
from ramet.daemon.logs.receiving.receiver import Receiver
from ramet.daemon.logs.settings import Settings
from ramet.daemon.logs.store.admission import Outcome
from ramet.daemon.logs.store.intake import Intake
from tests.bench import log_samples
from tests.bench.bystander import COLUMNS, FORK, Bystander, run_parts, timed
from tests.e2e.harness import eventually

BATCH = 512
MEASURED = 400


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


def post(address, bodies, count, encoding="x-protobuf"):
    """Seconds taken."""
    with contextlib.closing(http.client.HTTPConnection(address)) as connection:
        start = time.monotonic()
        for body in itertools.islice(bodies, count):
            connection.request("POST", "/v1/logs", body, {"Content-Type": f"application/{encoding}"})
            response = connection.getresponse()
            assert (response.status, response.read().strip(b"{}")) == (200, b"")
        return time.monotonic() - start


def cpu_seconds(pid, children=False):
    """A child counts once it has ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11 : 15 if children else 13])) / os.sysconf("SC_CLK_TCK")


def memory_mib(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


def measure(name, pid, address, bodies):
    post(address, bodies, 4)
    cpu = cpu_seconds(pid)
    records, seconds = MEASURED * BATCH, post(address, bodies, MEASURED)
    cpu = cpu_seconds(pid) - cpu
    return name, f"{records / seconds:,.0f}", f"{cpu / records * 1e6:.1f}", f"{memory_mib(pid):.0f}"


class SqliteStore:
    gone = aged = 0
    settings = Settings()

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
    receiver = Receiver(Gate(Intake(SqliteStore(path, per_record))), "127.0.0.1:0", "otlp")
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


def rates(cluster, held):
    yield "receiver writing to", "records/s", "CPU us/record", "MiB resident"
    for uids, label in ((False, "ramet"), (True, "ramet, with uids")):
        (device,) = cluster.start(f"rates{uids:d}")
        pid, address, bodies = device.process.pid, init(device, "app", held), batches(uids)
        yield measure(f"{label}, empty", pid, address, bodies)
        post(address, bodies, max(0, held // BATCH - MEASURED + 1))
        yield measure(f"{label}, {held:,} held", pid, address, bodies)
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


def note(cluster, held):
    a, b = cluster.pair({"note.md": "- start\n"})
    address = init(a, "app", held)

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


def mesh(cluster, budget):
    """Each device is fed 100 times its budget, and one restarts in every round."""
    devices = first, *others = cluster.start("x", "y", "z")
    init(first, "app", budget)
    for device in others:
        device.join(first)
        device.call("logs.set", options={"otlp": "127.0.0.1:0", "max_records": budget})
    yield "three devices, budgets fed", "MiB resident", "KiB on disk", "files", "lost"
    bodies = batches()
    for turn in range(1, 21):
        for device in devices:
            post(device.call("logs.health")["otlp"], bodies, 5 * budget // BATCH)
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


class Sink(http.server.BaseHTTPRequestHandler):
    """An OTLP backend that takes anything."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


def doors(cluster, records):
    """The slower doors get a part of the records."""
    watch = Bystander(cluster)
    address, bodies = init(watch.device, "app", records), batches()
    yield f"{records:,} records in", *COLUMNS
    as_json = itertools.repeat(json.dumps(to_json(parse(next(bodies)))).encode())
    yield watch.row("OTLP", lambda: post(address, bodies, records // BATCH))
    yield watch.row("OTLP/JSON, a tenth", lambda: post(address, as_json, records // BATCH // 10, "json"))
    large = itertools.repeat(b"".join(itertools.islice(bodies, min(200, records // BATCH))))
    yield watch.row("OTLP, one request of up to 102,400", lambda: post(address, large, 1))
    lines = b"".join(b"compiled module %d of the build\n" % number for number in range(records))
    (cluster.root / "lines").write_bytes(lines)
    with (cluster.root / "lines").open() as file:
        yield watch.command("logs pipe", "logs", "pipe", stdin=file)
    provider = LoggerProvider()
    exporter = RametLogRecordExporter("app", home=watch.device.home)
    provider.add_log_record_processor(BatchLogRecordProcessor(exporter, max_queue_size=max(BATCH, records)))
    emit = provider.get_logger("shop").emit
    yield watch.row(
        "the SDK with ramet's exporter, a tenth",
        lambda: ([emit(body=f"order {n}") for n in range(records // 10)], provider.shutdown()),
    )


def handler(cluster, records):
    watch = Bystander(cluster)
    init(watch.device, "app", records)
    yield f"{records:,} records in", *COLUMNS

    def log(count, **options):
        logger = logging.Logger("shop")
        logger.addHandler(RametHandler("app", home=watch.device.home, **options))
        for n in range(count):
            logger.warning("order %d", n)
        logger.handlers[0].flush()

    for _ in range(5):
        yield watch.row("logging.Handler", partial(log, records))
    yield watch.row("logging.Handler, waiting for each", partial(log, records, wait_level=0))
    yield watch.command("logs show, of those", "logs", "show", "--last", records)


def filled(cluster, records):
    watch, bodies = Bystander(cluster), batches(uids=True)
    post(address := init(watch.device, "app", records), bodies, records // BATCH + 1)
    return watch, lambda: post(address, bodies, 1)


def reading(cluster, records):
    watch, post_one = filled(cluster, records)
    yield f"logs show, of {records:,} records", *COLUMNS
    filters = ["--last 20", "--text timeout", "--severity error", "--trace 0123456789", "--since 1s"]
    time.sleep(1)
    for options in (*filters, "", "--json", "--otlp"):
        yield watch.command(options or "all", "logs", "show", *options.split())
    with contextlib.closing(watch.device.client.events("logs.show", last=1, follow=True)) as events:
        next(events)
        time.sleep(0.2)
        yield watch.row("--follow, from a post to its first record", lambda: (post_one(), next(events)))


FILTERS = [
    "--text timeout",
    "--text 73519",
    "--trace 0123456789",
    "--where user=4242",
    "--where status=502 --where route=/pay",
    "--service billing --severity error",
    "--severity fatal",
    "--severity error",
    "--severity error --last 300",
    "--since 2026-01-01 --until 2026-01-02",
    "--count",
    "--count --service billing",
    "--count --where status=200",
    "--count --where status=200 --where route=/pay --severity info --service cart",
    "--count --where cache.tier=2",
    "--count --text GET",
    "--count --text 1",
]


def filters(cluster, records):
    """The daemon's CPU seconds for each, and the lines printed. The records repeat after 20,000."""
    columns = {}
    for source in log_samples.SOURCES:
        (device,) = cluster.start(source.__name__)
        address = init(device, "app", records)
        bodies = [request.SerializeToString() for request in source(20_000)]
        post(address, itertools.cycle(bodies), records * len(bodies) // 20_000 + 1)
        first = timed(partial(device.run, "logs", "show", "--text", "timeout"))
        time.sleep(1)  # The child process that builds the index has then ended.
        cpu = cpu_seconds(device.process.pid, children=True)
        cells = columns[source.__name__] = [f"{first:.2f}", f"{cpu:.1f}"]
        sizes = {path: path.stat().st_size / 2**20 for path in device.home.state_dir.rglob("*")}
        index = sum(size for path, size in sizes.items() if path.name.startswith("index-"))
        cells.append(f"{sum(sizes.values()) - index:.0f}; {index:.0f}")
        device.restart()
        pid = device.process.pid
        for options in FILTERS:
            before = cpu_seconds(pid)
            lines = device.run("logs", "show", *options.split()).stdout.count("\n")
            cells.append(f"{cpu_seconds(pid) - before:.2f} ({lines:,})")
        cells.append(f"{memory_mib(pid):.0f}")
        device.stop()
    yield f"CPU s (lines), of {records:,} records", *columns
    titles = ["first search, elapsed", "taking in and indexing", "MiB on disk: log; index"]
    titles += [*FILTERS, "MiB resident"]
    yield from zip(titles, *columns.values(), strict=True)


def keeping(cluster, records):
    watch, post_one = filled(cluster, records)
    device, snapshot = watch.device, cluster.root / "snapshot"
    yield f"{records:,} records with uids", *COLUMNS
    device.stop()
    yield "start, until it answers", f"{timed(device.start):.2f}", "", ""
    yield watch.row("then the first post", post_one)
    device.wait("notes")
    yield watch.command("logs health", "logs", "health")
    with http.server.HTTPServer(("127.0.0.1", 0), Sink) as sink, child(sink.serve_forever):
        yield watch.command("logs forward", "logs", "forward", f"http://127.0.0.1:{sink.server_port}")
    (other,) = cluster.start("other")
    code = device.client.invite(space="app")["code"]
    other.client.pair(code=code, at=device.address, options={"max_records": records})
    yield watch.row("a joiner takes them", lambda: eventually(lambda: other.space()["records"] == records))
    device.call("remote.add", space="app", name="disk", url=str(cluster.root / "remote"))
    yield watch.command("remote sync", "remote", "sync", "app")
    yield watch.command("logs snapshot", "logs", "snapshot", snapshot)
    yield watch.command("logs merge, with nothing new", "logs", "merge", snapshot)
    yield watch.command("logs set, to half the budget", "logs", "set", "--max-records", records // 2)
    yield watch.command("logs clear", "logs", "clear")


def full(cluster, mib):
    """The default budget, filled with short lines, and with as many batches as it allows."""
    (device,) = cluster.start("full")
    lines = "compiled module 123456 of the build\n" * ((mib << 20) // 48)
    one = request_of([b"x" * 200], "shop", 9).SerializeToString()

    def one_at_a_time():
        for _ in range(mib << 9):
            device.call("logs.export", request=one, token=os.urandom(8))

    fills = {"short lines": partial(device.run, "logs", "pipe", input=lines), "single records": one_at_a_time}
    yield "filled with", "records", "MiB held", "fill", "start", "last 20", "--text", "memory, MiB"
    for name, fill in fills.items():
        device.call("logs.init", space="app", options={"otlp": "off"})
        filling = timed(fill)
        device.stop()
        times = [filling, timed(device.start)]
        times += [timed(partial(device.run, "logs", "show", *w)) for w in (["-n", 20], ["--text", "timeout"])]
        own = device.call("logs.health")["own"]
        sizes = f"{own['records']:,}", f"{own['bytes'] >> 20}"
        yield name, *sizes, *(f"{each:.2f} s" for each in times), f"{memory_mib(device.process.pid):.0f}"
        device.call("leave", space="app")


if __name__ == "__main__":
    parts = {rates: [1_000_000], note: [10_000], mesh: [20 * BATCH], doors: [10_000, 1_000_000]}
    parts |= {handler: [10_000]}
    parts |= {filters: [1_000_000]}
    run_parts(__doc__, parts | {reading: [10_000, 200_000], keeping: [10_000, 1_000_000], full: [256]})
