import json
import traceback
from datetime import datetime

import pytest

from ramet.daemon.logs.otlp.severity import level_of
from ramet.daemon.logs.parsing.text_lines import severity_in
from ramet.daemon.logs.pipe import MAX_LINE, LineParser, split_lines
from ramet.daemon.logs.reading.records import plain_records

NOON = 1_772_366_400 * 10**9  # 2026-03-01 12:00 UTC
JAVA = """12:00:01.5 [main] WARN  shop.Cart - could not pay
java.lang.IllegalStateException: closed
\tat shop.Cart.pay(Cart.java:12) ~[shop.jar:1.0]
\tSuppressed: java.io.IOException: gone
\t\tat java.base/java.io.File.open(Native Method)
Caused by: java.net.SocketException: reset
\tat shop.Net.send(Net.java:3)
\t... 2 more"""


def parsed(mode, text, service=None, severity=0, block=1 << 17):
    data, parser = text.encode(), LineParser(mode, service, severity)
    blocks = (data[at : at + block] for at in range(0, len(data), block))
    requests = [*map(parser.add, split_lines(blocks)), parser.flush()]
    return [record for each in requests for record in plain_records(each, "", 0)]


@pytest.mark.parametrize(
    ("fields", "time", "level"),
    [
        (
            {"time": "2026-03-01T13:00:00.123456789+01:00", "level": "WARN", "msg": "hi"},
            NOON + 123456789,
            "warn",
        ),
        ({"time": NOON // 10**6 + 5, "level": 30, "msg": "hi"}, NOON + 5 * 10**6, "info"),
        ({"ts": NOON / 10**9 + 0.1, "level": "dpanic", "msg": "hi"}, NOON + 10**8, "error"),
        ({"@timestamp": "2026-03-01T12:00:00Z", "log.level": "debug", "message": "hi"}, NOON, "debug"),
        ({"Timestamp": str(NOON), "Level": "Information", "Message": "hi"}, NOON, "info"),
        ({"timestamp": "2026-03-01 12:00:00 UTC", "level": "critical", "event": "hi"}, NOON, "fatal"),
        (
            {"asctime": "2026-03-01 12:00:00,250", "levelname": "ERROR", "message": "hi"},
            int(datetime(2026, 3, 1, 12).timestamp()) * 10**9 + 250 * 10**6,
            "error",
        ),
        ({"__REALTIME_TIMESTAMP": str(NOON // 1000), "PRIORITY": "3", "MESSAGE": [104, 105]}, NOON, "error"),
    ],
)
def test_the_usual_spellings_are_read(fields, time, level):
    (record,) = parsed("json", json.dumps(fields | {"user": {"id": 7}}))
    assert (record["time"], record["level"], record["body"]) == (time, level, "hi")
    assert record["attributes"] == {"user": {"id": 7}}


ISO = "2026-03-01T12:00:00Z"
DOCKER = {"stream": "stderr", "time": ISO}
LOGGERS = {
    "ECS": (
        {"@timestamp": ISO, "log": {"level": "warn", "logger": "a"}, "message": "hi"},
        {"log": {"logger": "a"}},
    ),
    "Bunyan": ({"v": 0, "level": 40, "time": ISO, "msg": "hi"}, {"v": 0}),
    "zap": ({"level": "warn", "ts": "2026-03-01T13:00:00.000+0100", "msg": "hi"}, {}),
    "logrus": ({"level": "warning", "time": ISO, "msg": "hi"}, {}),
    "slog": ({"time": ISO, "level": "ERROR-2", "msg": "hi"}, {}),
    "Serilog": ({"Timestamp": ISO, "Level": "Warning", "MessageTemplate": "hi"}, {}),
    "tracing": ({"timestamp": ISO, "level": "WARN", "fields": {"message": "hi"}}, {}),
    "Log4j": (
        {"instant": {"epochSecond": NOON // 10**9, "nanoOfSecond": 0}, "level": "WARN", "message": "hi"},
        {},
    ),
    "loguru": (
        {"record": {"level": {"name": "WARNING", "no": 30}, "message": "hi", "time": {"repr": ISO}}},
        {"record": {"level": {"no": 30}}},
    ),
    "Google Cloud": (
        {"timestamp": {"seconds": NOON // 10**9, "nanos": 0}, "severity": "WARNING", "textPayload": "hi"},
        {},
    ),
    "Docker": ({"log": '{"level":40,"msg":"hi","n":1}\n'} | DOCKER, {"n": 1, "stream": "stderr"}),
}


@pytest.mark.parametrize("logger", LOGGERS)
def test_the_usual_loggers_give_time_level_and_message(logger):
    fields, attributes = LOGGERS[logger]
    (record,) = parsed("json", json.dumps(fields))
    assert (record["time"], record["level"], record["body"]) == (NOON, "warn", "hi")
    assert record["attributes"] == attributes


@pytest.mark.parametrize(
    ("fields", "level", "body"),
    [
        ({"log": "ERROR no \ud800\r\n"} | DOCKER, "error", "ERROR no \\ud800"),
        ({"log": '{"stream":"mine"}\n'} | DOCKER, "", '{"stream":"mine"}'),
        ({"@t": ISO, "@mt": "hi"}, "info", "hi"),
        ({"log": {"level": "warn"}}, "warn", None),
    ],
)
def test_a_level_or_a_message_that_is_left_out(fields, level, body):
    (record,) = parsed("json", json.dumps(fields))
    assert (record["level"], record["body"]) == (level, body)


def test_nested_ids_and_services_are_read():
    fields = {
        "service": {"name": "shop"},
        "trace": f"projects/p/traces/{'ab' * 16}",
        "span": {"id": "cd" * 8},
    }
    (record,) = parsed("json", json.dumps(fields))
    assert (record["trace_id"], record["span_id"]) == ("ab" * 16, "cd" * 8)
    assert (record["resource"], record["attributes"]) == ({"service.name": "shop"}, {})


@pytest.mark.parametrize(
    "time", ["01/02/2026", 12.5, True, None, "2026-13-01T00:00:00", "0001-01-01T00:00:00Z"]
)
def test_a_field_that_is_not_understood_stays_an_attribute(time):
    fields = {"time": time, "level": "loud", "trace_id": "abc", "service": {"name": 5}}
    (record,) = parsed("json", json.dumps(fields), severity=9)
    assert (record["attributes"], record["time_unix_nano"], record["level"]) == (fields, 0, "info")


def test_services_keep_the_order_and_other_lines_stay_text():
    kept = [
        "plain",
        "",
        "[1]",
        "{}",
        '{"a":1,"a":2}',
        '{"cut":',
        "[" * 9999,
        f'{{"a":[{"1.0," * 100_000}1]}}',
    ]
    first = json.dumps({"msg": "one", "service": "shop", "traceId": "AB" * 16})
    records = parsed("json", "\n".join([first, *kept, first]))
    assert [each["body"] for each in records] == ["one", *kept, "one"]
    assert [each["resource"].get("service.name") for each in records] == ["shop", *[None] * len(kept), "shop"]
    assert records[0]["trace_id"] == "ab" * 16
    (named,) = parsed("json", first, service="mine")
    assert (named["resource"], named["attributes"]) == ({"service.name": "mine"}, {"service": "shop"})


@pytest.mark.parametrize(
    ("line", "level"),
    [
        ("WARNING:root:disk ERROR ahead", "warn"),
        ("2026-03-01 12:00:00,1 - shop - \x1b[31mERROR\x1b[0m - no", "error"),
        ("2026/03/01 12:00:00 [crit] 7#7: open() failed", "fatal"),
        ('time=1 level=info msg="ERROR"', "info"),
        ("main.c:3:1: warning: unused", "warn"),
        ("error[E0308]: mismatched types", "error"),
        ("E0301 12:00:00.1 7 main.go:1] no", "error"),
        ("[2026-03-01 12:00:00] app.ERROR: no", "error"),
        ("no error was found in /var/ERROR/INFO.txt with DEBUG=1", ""),
    ],
)
def test_a_level_is_found_only_where_it_is_written_as_one(line, level):
    assert level_of(severity_in(line.encode())) == level


@pytest.mark.parametrize("block", [1, 1 << 17])
def test_a_traceback_is_one_record(block):
    try:
        try:
            json.loads("{")
        except ValueError as error:
            raise KeyError("cart") from error
    except KeyError:
        python = traceback.format_exc().rstrip()
    expected = [
        ("WARNING low on memory", "warn"),
        (python, "error"),
        (python, "error"),
        ("", ""),
        (f"CRITICAL:shop:failed\n{python}", "fatal"),
        (JAVA, "warn"),
        ("  indented", ""),
        ("  at noon", ""),
        ('Exception in thread "main" java.lang.Error\n\tat A.main(A.java:1)', "error"),
    ]
    records = parsed("text", "\n".join(body for body, _ in expected), block=block)
    assert [(each["body"], each["level"]) for each in records] == expected


def test_an_endless_traceback_is_cut_between_lines():
    text = "java.lang.StackOverflowError" + f"\n\tat {'a' * 500}(A.java:1)" * 2500
    bodies = [each["body"] for each in parsed("text", text)]
    assert ("\n".join(bodies), len(bodies)) == (text, 3)
    assert max(map(len, bodies)) <= MAX_LINE


def test_an_exception_group_ends_with_its_frame_and_keeps_its_chain():
    group, later = ExceptionGroup("tasks", [ValueError("a")]), KeyError("k")
    for error in (group, later):
        with pytest.raises(type(error)):
            raise error
    later.__context__ = group
    for error in (group, later):
        text = "".join(traceback.format_exception(error))
        records = parsed("text", text + "INFO:     GET /\n")
        expected = [("error", text.rstrip()), ("info", "INFO:     GET /")]
        assert [(each["level"], each["body"]) for each in records] == expected


@pytest.mark.parametrize(
    ("text", "levels"),
    [
        ("The job starts\n  at 10:30\n", ["", ""]),
        ("java.sql.SQLException: no table INFO\n\tat a.B.c(B.java:1)\n", ["error"]),
    ],
)
def test_what_only_looks_like_a_frame_or_a_level_is_not_one(text, levels):
    assert [each["level"] for each in parsed("text", text)] == levels


def test_json_that_a_record_would_change_stays_text():
    def nested(depth):
        return '{"x":' + "[" * depth + '"word"' + "]" * depth + "}"

    for line in ('{"x":1e999}', *map(nested, (25, *range(800, 1000, 10)))):
        assert [each["body"] for each in parsed("json", line)] == [line]
    assert parsed("json", nested(24))[0]["attributes"] == json.loads(nested(24))
