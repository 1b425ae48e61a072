import json
import math
import random

import pytest
import trio

from ramet.crdt.errors import RametError
from ramet.daemon.logs.otlp.protobuf import parse
from ramet.daemon.logs.otlp.values import key_values
from ramet.daemon.logs.reading import index
from tests.daemon.logs.devices import bodies_in, request
from tests.daemon.peers.hosts import until
from tests.rig import replay


async def test_filters_narrow_the_records(a):
    message = request(["Straße closed", {"key": ["Deep"]}, "third", "fourth"])
    records = message.resource_logs[0].scope_logs[0].log_records
    records[0].time_unix_nano, records[0].severity_number = 1000, 9
    records[1].observed_time_unix_nano, records[1].severity_number = 2000, 17
    records[2].time_unix_nano, records[2].severity_text, records[2].trace_id = 3000, "Warning", b"\xab" * 16
    records[3].attributes.extend(key_values({"user": 4711}))
    await a.export(message)
    everything = await a.bodies()
    for filters, positions in [
        ({"since": 2000}, [1, 2, 3]),
        ({"since": 1001, "until": 3000}, [1]),
        ({"severity": "WARN"}, [1, 2]),
        ({"severity": 17}, [1]),
        ({"trace": "ABAB"}, [2]),
        ({"trace": "aba"}, [2]),
        ({"text": "STRASSE"}, [0]),
        ({"text": "deep"}, [1]),
        ({"text": "4711"}, [3]),
        ({"device": "a", "severity": "info", "last": 2}, [1, 2]),
    ]:
        assert await a.bodies(**filters) == [everything[at] for at in positions], filters
    for filters in ({"severity": "loud"}, {"trace": "xyz"}, {"device": "nobody"}, {"last": -1}):
        with pytest.raises(RametError):
            await a.bodies(**filters)


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (-1.5e-30, "5E-3"),
        (True, "RUE"),
        ({"ids": [1, [947110]]}, "4711"),
        (math.nan, "nan"),
        (-math.inf, "-in"),
        (b"a\xffb", "a\ufffd"),
        (b"\xe2ok\xe2", "OK"),
        ("\u212a" * 200, "k"),
    ],
)
async def test_text_is_found_however_it_is_stored(a, body, text):
    await a.export(request([body]))
    assert (len(await a.bodies(text=text)), await a.bodies(text=text + "?")) == (1, [])


async def test_services_and_attributes_filter_and_count(a):
    message = request([])
    for service, rows in {
        "shop": [(9, {"user": 42, "ok": True}), (17, {"user": "42"}), (17, {"user": 420, "id": 42})],
        "shop2": [(0, {"http": {"status": 500}}), (13, {"user": 42.0, "service.name": "shop"})],
    }.items():
        group = message.resource_logs.add()
        group.resource.attributes.extend(key_values({"service.name": service, "zone": f"{service}-1"}))
        records = group.scope_logs.add().log_records
        for at, (severity, attributes) in enumerate(rows):
            record = records.add(severity_number=severity, attributes=key_values(attributes))
            record.body.string_value = f"{service}/{at}"
    await a.export(message)
    for filters, expected in [
        ({"service": "shop"}, "shop/0 shop/1 shop/2"),
        ({"service": "sho"}, ""),
        ({"where": {"user": "42"}}, "shop/0 shop/1 shop2/1"),
        ({"where": {"user": 42, "zone": "shop-1"}, "severity": "warn"}, "shop/1"),
        ({"where": {"ok": True}}, "shop/0"),
        ({"where": {"http.status": "500"}}, "shop2/0"),
        ({"where": {"zone": "shop2-1"}, "last": 1}, "shop2/1"),
    ]:
        assert await a.bodies(**filters) == expected.split(), filters
    counts = [tuple(each.values()) for each in (await a.call("count"))["counts"]]
    assert counts == [("shop", "info", 1), ("shop", "error", 2), ("shop2", "", 1), ("shop2", "warn", 1)]
    assert (await a.call("count", where={"user": 42}, service="shop"))["records"] == 2


async def test_levels_stay_with_their_records_when_only_some_have_one(a):
    draw = random.Random(2)
    numbers = draw.choices([0, 0, 9, 17, 21], k=200)
    message = request(range(200))
    for record, number in zip(message.resource_logs[0].scope_logs[0].log_records, numbers, strict=True):
        record.severity_number = number
    await a.export(message)
    assert await a.bodies(severity="error") == [at for at, number in enumerate(numbers) if number >= 17]
    counts = [each["records"] for each in (await a.call("count"))["counts"]]
    assert counts == [numbers.count(number) for number in (0, 9, 17, 21)]


async def test_text_is_found_in_any_case(a):
    draw = random.Random(1)
    stored = ["".join(draw.choices("aSsßẞſtﬆﬃfiİkK\u212aΣςΐЖж日.( ", k=8)) for _ in range(60)]  # noqa: RUF001
    await a.export(request(stored))
    for body in stored:
        text = body.casefold()[draw.randrange(8) :][: draw.randint(1, 6)]
        assert await a.bodies(text=text) == [each for each in stored if text in each.casefold()], text


async def test_last_counts_back_across_batches(a):
    for start in (0, 3, 6):
        await a.export(request(range(start, start + 3)))
    for last in range(11):
        assert await a.bodies(last=last) == list(range(9))[max(0, 9 - last) :]


async def test_every_value_is_valid_json_and_otlp_is_exact(a):
    message = request([None, True, 2**63 - 1, 1.0, math.inf, b"\xff", [], {"": "\0"}])
    await a.export(message)
    expected = [
        None,
        True,
        2**63 - 1,
        1.0,
        {"doubleValue": "Infinity"},
        {"bytesValue": "/w=="},
        [],
        {"": "\0"},
    ]
    assert json.dumps(await a.bodies(), allow_nan=False) == json.dumps(expected)
    assert list(map(parse, (await a.events("show", otlp=True))[1])) == [message]


async def test_following_sees_each_arrival_once_also_across_a_replay(a):
    seen = []

    async def emit(payload):
        seen.extend(bodies_in(payload))

    await a.export(request(["keep 0", "keep 1"]))
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: a.call("show", follow=True, last=1, text="keep", otlp=True, emit=emit))
        await until(lambda: seen)
        await a.export(request(["skip", "keep 2"]))
        await until(lambda: len(seen) > 1)
        replay(a.host.space)
        await a.export(request(["keep 3"]))
        await until(lambda: len(seen) > 2)
        nursery.cancel_scope.cancel()
    assert seen == ["keep 1", "keep 2", "keep 3"]


async def test_following_ends_when_the_space_is_left(a, nursery):
    async def emit(_):
        nursery.start_soon(a.host.daemon.spaces.leave, a.host.space)

    await a.export(request(["one"]))
    with pytest.raises(RametError, match="closed"):
        await a.call("show", follow=True, emit=emit)


async def test_the_daemon_indexes_by_itself_and_clear_takes_the_index_off_the_disk(a, monkeypatch):
    def files():
        return [name for name in a.host.space.disk.names() if name.startswith("index-")]

    monkeypatch.setattr(index, "PART_RECORDS", 2)
    await a.export(request(["one", "two"]))
    await until(files)
    await a.call("clear")
    assert files() == []
