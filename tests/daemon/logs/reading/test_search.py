import random
from collections import Counter

from ramet.daemon.logs.otlp.protobuf import Request
from ramet.daemon.logs.otlp.severity import level_of
from ramet.daemon.logs.otlp.values import any_value, key_values
from ramet.daemon.logs.reading.filters import Filter
from ramet.daemon.logs.reading.records import plain_records, severity_of
from ramet.daemon.logs.reading.search import Search, service_in

VALUES = [0, 1, 17, 170, 1.5, True, "x", "Box"]


def random_request(draw):
    """Each request has its own few oddities, so that the quick paths and their fallbacks all run."""
    numbers = draw.choice([[9, 17], [0, 9, 17], [0], [0, 9, 127], [0, 9, 126], [0, 17, 300, -1]])
    names = draw.choice([[""], [""], ["", "ERROR", "odd"]])
    times = draw.choice([[0], [5, 7], [0, 5, 7]])
    services = draw.choice([["a"], ["a", "b"], ["a", "b", None]])
    empty, request = draw.choice([0, 0, 0.2]), Request()
    for _ in range(draw.choice([0, 1, 3, 30])):
        group = request.resource_logs.add()
        if service := draw.choice(services):
            group.resource.attributes.extend(key_values({"service.name": service, "k": draw.choice(VALUES)}))
        for _ in range(draw.randrange(3)):
            records = group.scope_logs.add(scope={"name": draw.choice("pq")}).log_records
            for _ in range(draw.randrange(4)):
                if draw.random() < empty:
                    records.add()
                    continue
                records.add(
                    time_unix_nano=draw.choice(times),
                    severity_number=draw.choice(numbers),
                    severity_text=draw.choice(names),
                    body=any_value(draw.choice(VALUES)),
                    attributes=key_values({key: draw.choice(VALUES) for key in draw.sample("jkl", 2)}),
                )
    return request


def passes(record, severity, since, least, text, service, where):
    def has(key, value):
        return any(str(record[part].get(key)).lower() == value for part in ("attributes", "resource"))

    texts = [
        str(each).lower() for each in (record["body"], *record["attributes"].values()) if each is not None
    ]
    return (
        record["time"] >= since
        and (not least or severity >= least)
        and (not text or any(text in each for each in texts))
        and (not service or record["resource"].get("service.name") == service)
        and all(has(key, value) for key, value in where.items())
    )


def test_a_search_agrees_with_reading_every_record():
    draw, matches = random.Random(3), 0
    for _ in range(1700):
        request = random_request(draw)
        stored = [each for group in request.resource_logs for s in group.scope_logs for each in s.log_records]
        records = list(plain_records(request, "", 6))
        since, least, text, service, where = asked = (
            draw.choice([0, 0, 6, 7]),
            draw.choice([0, 0, 9, 17]),
            draw.choice([None, None, None, "17", "1.", "true", "box"]),
            draw.choice([None, None, "a"]),
            draw.choice([{}, {}, {"k": "17"}, {"k": "true", "j": "0"}]),
        )
        expected = [each for at, each in enumerate(records) if passes(each, severity_of(stored[at]), *asked)]
        wanted = Filter.of(since, None, least, None, text, service, where)
        search = Search(wanted, request.SerializeToString(), 6)
        assert list(plain_records(search.excerpt(search.positions()), "", 6)) == expected, asked
        services = (each["resource"].get("service.name", "") for each in expected)
        runs = Search(wanted, request.SerializeToString(), 6).severities_by_service(service_in)
        counts = Counter((name, level_of(severity)) for name, run in runs for severity in run)
        assert counts == Counter(zip(services, (each["level"] for each in expected), strict=True))
        matches += len(expected)
    assert matches > 3000
