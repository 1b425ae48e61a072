"""Searches through the index, against reading every record."""

import math
import random
import sys
from collections import Counter

import pytest

from ramet.crdt.errors import RametError
from ramet.crdt.format.logs.ops import Append
from ramet.crdt.state import MAIN_TOPIC
from ramet.daemon.logs.otlp.protobuf import Request, bytes_field, cut, parse, records_of
from ramet.daemon.logs.otlp.values import any_value, key_values
from ramet.daemon.logs.reading import builders, index
from ramet.daemon.logs.reading.columns import Columns, unpacked
from ramet.daemon.logs.reading.filters import Filter
from ramet.daemon.logs.reading.query import Reader, Search
from ramet.daemon.logs.reading.records import plain_records, severity_from
from ramet.daemon.logs.store.batches import read_whole, unread_batches
from ramet.storage.remotes.coverage import Coverage
from tests.daemon.logs.devices import founder, joiner, request
from tests.rig import link, settle

VALUES = [None, 0, 17, -170, 17.0, 1.5, math.inf, True, "", "17", "true", "x", "Boß", "k\n\0", b"17\xff"]
TEXTS = ["17", "1", "1.", "true", "OSS", "k", "j", "\n", "x17", "inf", "event"]
MEANINGS = {"17": ["17", 17, 17.0], "true": ["true", True], "Boß": ["Boß"], "": [""], "1.5": [1.5]}


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(index, "PART_RECORDS", 40)


def random_value(draw, depth=0):
    match draw.randrange(10) if depth < 2 else None:
        case 0:
            return [random_value(draw, depth + 1) for _ in range(draw.randrange(3))]
        case 1 | 2:
            return random_pairs(draw, depth + 1)
        case 3:
            return draw.randrange(1000)
    return draw.choice(VALUES)


def random_pairs(draw, depth=0):
    return {key: random_value(draw, depth) for key in draw.sample(["j", "k", "k.j", ""], draw.randrange(4))}


def random_request(draw):
    message = Request()
    for _ in range(draw.choice([1, 3, 12])):
        group = message.resource_logs.add()
        if service := draw.choice(["a", "ab", None]):
            group.resource.attributes.extend(key_values({"service.name": service} | random_pairs(draw)))
        for _ in range(draw.randrange(3)):
            records = group.scope_logs.add(scope={"name": draw.choice("pq")}).log_records
            for _ in range(draw.randrange(4)):
                record = records.add()
                if draw.random() < 0.1:
                    continue
                record.time_unix_nano, record.observed_time_unix_nano = draw.choices([0, 5, 7], k=2)
                record.severity_number = draw.choice([0, 0, 9, 17, 300, -1])
                record.severity_text = draw.choice(["", "ERROR", "odd"])
                record.trace_id = draw.choice([b"", b"\xab" * 16, b"\x0a" + b"\xab" * 15])
                record.event_name = draw.choice(["", "", "Event"])
                record.body.CopyFrom(any_value(random_value(draw)))
                record.attributes.extend(key_values(random_pairs(draw)))
                if draw.random() < 0.02:
                    record.body.MergeFromString(b"\xf8\x07\x01")  # A field of a later OTLP.
    return message


def texts_in(value):
    match value.WhichOneof("value"):
        case "array_value":
            return [text for item in value.array_value.values for text in texts_in(item)]
        case "kvlist_value":
            return [text for pair in value.kvlist_value.values for text in (pair.key, *texts_in(pair.value))]
        case "bytes_value":
            return [value.bytes_value.decode(errors="replace")]
        case None:
            return []
        case kind:
            return [str(getattr(value, kind))]


def leaves(key, value):
    if isinstance(value, dict):
        return [leaf for name, member in value.items() for leaf in leaves(f"{key}.{name}", member)]
    if isinstance(value, list):
        return [leaf for item in value for leaf in leaves(key, item)]
    return [(key, repr(value))]


def passes(plain, record, since, until, severity, trace, text, service, where):
    values = [record.body, *(pair.value for pair in record.attributes)]
    texts = [record.event_name, *(text for value in values for text in texts_in(value))]
    pairs = [*plain["attributes"].items(), *plain["resource"].items()]
    facts = [leaf for pair in pairs for leaf in leaves(*pair)]
    return (
        since <= plain["time"] < (until or math.inf)
        and (not severity or severity_from(record.severity_number, record.severity_text) >= severity)
        and plain["trace_id"].startswith(trace)
        and (not text or any(text.casefold() in each.casefold() for each in texts))
        and (not service or plain["resource"].get("service.name") == service)
        and all(any((key, repr(each)) in facts for each in MEANINGS[value]) for key, value in where.items())
    )


def every_record(device):
    for batch in unread_batches(device.store, Coverage()):
        stored = read_whole(device.store, batch)
        message, name = parse(stored.payload), device.space.trust.name_of(batch.writer)
        both = zip(plain_records(message, name, stored.written), records_of(message), strict=True)
        yield from list(both)[device.store.window_of(batch).dropped_from(batch) :]


def search(device, wanted, name=None):
    return Search(device.store, device.space.kind.index, wanted, name)


async def shown(device, wanted, name=None, last=None):
    records = []

    async def emit(page):
        records.extend(page)

    await Reader(search(device, wanted, name), False, emit).run(last, False)
    return records


async def bodies(device, text):
    return [record["body"] for record in await shown(device, Filter(text=text.encode()))]


def index_files(device):
    return [name for name in device.space.disk.names() if name.startswith("index-")]


async def test_a_search_agrees_with_reading_every_record():
    draw, matches = random.Random(3), 0
    a = founder(max_records=150, max_foreign_records=110)
    b = joiner(a)
    for _ in range(16):
        for device in draw.choices([a, b], k=8):
            device.store.write(list(filter(None, cut(random_request(draw).SerializeToString()))))
            settle(a, b, patience=1)
        if draw.random() < 0.2:
            a.restart()
            link(a, b)
        if draw.random() < 0.7:
            await a.space.kind.index.update()
        held = list(every_record(a))
        for _ in range(12):
            asked = (
                draw.choice([0, 0, 0, 6, 8]),
                draw.choice([None, None, None, 7]),
                draw.choice([0, 0, 0, 9, 17]),
                draw.choice(["", "", "", "", "a", "0aa"]),
                draw.choice([None] * 8 + TEXTS),
                draw.choice([None, None, None, "a"]),
                {
                    key: draw.choice([*MEANINGS])
                    for key in draw.sample(["k", "k.j"], draw.choice([0, 0, 1, 2]))
                },
            )
            name, last = draw.choice([None, None, "b"]), draw.randrange(40)
            expected = [
                plain
                for plain, record in held
                if passes(plain, record, *asked) and name in (None, plain["device"])
            ]
            wanted = Filter.of(*asked)
            assert await shown(a, wanted, name) == expected, asked
            assert await shown(a, wanted, name, last) == expected[::-1][:last][::-1], asked
            counts = await search(a, wanted, name).count()
            assert {(each["service"], each["level"]): each["records"] for each in counts} == Counter(
                (each["resource"].get("service.name", ""), each["level"]) for each in expected
            )
            matches += len(expected)
    assert matches > 2000 and index_files(a)


async def test_the_index_is_sealed_and_leaves_with_its_records():
    a = founder(max_records=100)
    for turn in range(20):
        a.export([f"secret {turn}"] * 50)
        a.store.release()
        await a.space.kind.index.update()
        assert 0 < len(index_files(a)) <= 2
    assert not any(b"secret" in data or b"service.name" in data for data in a.disk.contents())
    a.store.clear()
    await a.space.kind.index.update()
    assert index_files(a) == []


async def test_a_file_that_is_mostly_dropped_is_built_again_from_the_rest():
    a = founder()
    for word in ["secret", "secret", "secret", "kept"]:
        a.export([word] * 10)
    await a.space.kind.index.update()
    a.export(["kept"] * 30)
    a.store.configure({"max_records": 40})
    await a.space.kind.index.update()
    (name,) = index_files(a)
    assert unpacked(Columns(*a.space.private.read(name)).bodies) == b"kept\xff" * 40


async def test_a_count_after_a_start_reads_no_frame(monkeypatch):
    a = founder()
    a.export(["old"] * 3)
    a.restart()
    a.export(["new"] * 50)
    await a.space.kind.index.update()
    a.restart()
    monkeypatch.delattr(index, "read_whole")
    assert await search(a, Filter(text=b"old")).count() == [{"service": "test", "level": "", "records": 3}]


@pytest.mark.parametrize("child", ["works", "cannot start", "ends", "is of another version"])
async def test_a_backlog_is_indexed_in_a_child_process_or_else_here(monkeypatch, child):
    commands = {
        "cannot start": ["/"],
        "ends": [sys.executable, "-S", "-c", ""],
        "is of another version": [*builders._COMMAND[:-1], "0"],
    }
    monkeypatch.setattr(index, "_BACKLOG_RECORDS", 100)
    monkeypatch.setattr(builders, "_COMMAND", commands.get(child, builders._COMMAND))
    built_here, build = [], builders.build_columns
    monkeypatch.setattr(builders, "build_columns", lambda batches: built_here.append(1) or build(batches))
    a = founder()
    for word in "xyz":
        a.export([word] * 50)
    await a.space.kind.index.update()
    assert len(index_files(a)) == 3
    assert [await bodies(a, word) for word in "xyz"] == [[word] * 50 for word in "xyz"]
    assert len(built_here) == (0 if child == "works" else 3)


async def test_columns_whose_records_are_cleared_while_they_are_built_are_not_stored(monkeypatch):
    async def build_and_clear(batches):
        columns = await builders.build_here(batches)
        a.store.clear()
        return columns

    a = founder()
    a.export(["secret"] * 50)
    monkeypatch.setattr(index, "build_here", build_and_clear)
    await a.space.kind.index.update()
    assert index_files(a) == []


async def test_a_map_with_a_long_key_does_not_swell_the_index():
    a, message = founder(), request(["x"])
    members = dict.fromkeys(map(str, range(1000)), 1)
    attributes = {"k" * 20_000: members, "k" * 254: {"a": 1, "ab": 1}}
    next(records_of(message)).attributes.extend(key_values(attributes))
    a.store.write(list(filter(None, cut(message.SerializeToString()))))
    (part,) = a.space.kind.index.parts(Coverage())
    assert len(unpacked((await a.space.kind.index.columns(part)).pair_facts)) < message.ByteSize()
    assert await shown(a, Filter.of(*[None] * 6, {"k" * 254 + ".a": 1}))
    with pytest.raises(RametError, match="at most 256 bytes"):
        Filter.of(*[None] * 6, {"k" * 254 + ".ab": 1})


async def test_a_damaged_or_missing_index_is_built_again():
    a = founder()
    for word in "xyz":
        a.export([word] * 50)
    await a.space.kind.index.update()
    damaged, missing, empty = names = index_files(a)
    a.space.disk.write(damaged, b"rot", 40)
    a.space.disk.remove(missing)
    a.space.disk.remove(empty)
    a.space.disk.write(empty, b"")
    a.space.disk.write(damaged + ".tmp", b"torn")
    assert [await bodies(a, word) for word in "xyz"] == [[word] * 50 for word in "xyz"]
    await a.space.kind.index.update()
    assert index_files(a) == names and a.space.private.read(damaged)


@pytest.mark.parametrize(
    "payload",
    [
        b"\xff",
        request(["good but miscounted"] * 2).SerializeToString(),
        bytes_field(1, bytes_field(2, bytes_field(2, bytes_field(5, bytes_field(1, b"good\xff\xff"))))),
    ],
)
async def test_a_malformed_batch_is_skipped_and_shifts_no_other(payload):
    a = founder()
    a.export(["good 1", "other"])
    with a.space.commit() as mint:
        mint(MAIN_TOPIC, Append(1, payload, b"", 3).body())
    a.export(["other", "good 2"])
    assert await bodies(a, "good") == ["good 1", "good 2"]
    assert await bodies(a, "") == ["good 1", "other", "other", "good 2"]
