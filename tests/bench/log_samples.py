"""The traffic of a small shop, as each way in would store it: mixed services, levels and attributes."""

import json
import random
from datetime import UTC, datetime

from ramet.daemon.logs.otlp.protobuf import Request
from ramet.daemon.logs.otlp.severity import severity_number
from ramet.daemon.logs.otlp.values import any_value, key_values
from ramet.daemon.logs.pipe import LineParser, split_lines

SERVICES = {"gateway": 50, "cart": 25, "search": 15, "billing": 9, "mailer": 1}
LEVELS = {"debug": 150, "info": 700, "": 100, "warn": 45, "error": 5}
ROUTES = ["/", "/cart", "/cart/items", "/pay", "/search", "/account/orders", "/healthz"]
_BLOCK = 128 << 10
_TRACEBACK = """Traceback (most recent call last):
  File "/srv/shop/pay.py", line 88, in charge
    reply = bank.post(order)
ConnectionResetError: [Errno 104] Connection reset by peer
"""


def events(count):
    """Each is a time, a service, a level, a message, a trace id and attributes."""
    rng, now = random.Random(7), 1_772_366_400.0

    def pick(weights):
        return rng.choices(list(weights), list(weights.values()))[0]

    for _ in range(count):
        now += rng.expovariate(200)
        route, user = rng.choice(ROUTES), int(rng.paretovariate(0.3) * 1000) % 10**6
        status = pick({200: 90, 304: 5, 404: 4, 502: 1})
        took = round(rng.lognormvariate(3, 1), 3)
        message, attributes = rng.choice(
            [
                (f"GET {route} {status}", {"route": route, "status": status, "ms": took, "user": user}),
                (f"POST {route} {status}", {"route": route, "status": status, "size": rng.randrange(90_000)}),
                (f"cache miss for item:{rng.randrange(10**7)}", {"cache": {"tier": 2, "warm": False}}),
                (f"Zoë's order {rng.randbytes(6).hex()} moved to the next step", {"user": user}),
                ("connection returned to the pool", {}),
            ]
        )
        yield now, pick(SERVICES), pick(LEVELS), message, rng.randbytes(16), attributes


def otlp(count):
    """As a collector sends them: 512 to a request, grouped by service."""
    found = list(events(count))
    for start in range(0, count, 512):
        request, groups = Request(), {}
        for now, service, level, message, trace, attributes in found[start : start + 512]:
            if service not in groups:
                group = request.resource_logs.add()
                group.resource.attributes.extend(key_values({"service.name": service, "host.name": "web-1"}))
                groups[service] = group.scope_logs.add().log_records
            groups[service].add(
                time_unix_nano=int(now * 1e9),
                severity_number=severity_number(level or 0),
                severity_text=level.upper(),
                body=any_value(message),
                trace_id=trace,
                attributes=key_values(attributes),
            )
        yield request


def piped_json(count):
    lines = (
        json.dumps(
            {"ts": now, "service": service, "msg": message, "trace_id": trace.hex()}
            | ({"level": level} if level else {})
            | attributes
        )
        + "\n"
        for now, service, level, message, trace, attributes in events(count)
    )
    return _piped("json", None, lines)


def piped_text(count):
    lines = (
        f"{datetime.fromtimestamp(now, UTC):%F %T} {level.upper()} {service}: {message} {attributes or ''}\n"
        + _TRACEBACK * (level == "error")
        for now, service, level, message, _, attributes in events(count)
    )
    return _piped("text", "billing", lines)


def sdk(count):
    """As a quiet service's SDK sends them: 100 to a request, with many attributes, and a map among them."""
    found = list(events(count))
    code = {"code.file.path": "/srv/shop/pay.py", "code.function.name": "charge", "code.line.number": 88}
    for start in range(0, count, 100):
        request = Request()
        group = request.resource_logs.add()
        resource = {"service.name": found[start][1], "host.name": "web-1", "telemetry.sdk.language": "python"}
        group.resource.attributes.extend(key_values(resource))
        records = group.scope_logs.add().log_records
        for now, _, level, message, trace, attributes in found[start : start + 100]:
            client = {"client": {"address": "10.0.0.7", "port": int.from_bytes(trace[:2])}}
            records.add(
                observed_time_unix_nano=int(now * 1e9),
                severity_text=level.upper(),
                body=any_value(message),
                attributes=key_values(attributes | code | client),
            )
        yield request


SOURCES = otlp, sdk, piped_text, piped_json


def _piped(mode, service, lines):
    data = "".join(lines).encode()
    blocks = (data[at : at + _BLOCK] for at in range(0, len(data), _BLOCK))
    return map(LineParser(mode, service, 0).add, split_lines(blocks))
