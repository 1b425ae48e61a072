"""Logs spaces on the rig, and requests to feed them."""

from ramet.daemon.logs.otlp.protobuf import UID_KEY, Request, cut, parse, records_of
from ramet.daemon.logs.otlp.values import any_value, key_values
from ramet.daemon.logs.store.batches import read_whole, unread_batches
from ramet.storage.remotes.coverage import Coverage
from tests.rig import Device


def request(bodies, uids=False, service="test"):
    message = Request()
    resource = message.resource_logs.add()
    resource.resource.attributes.extend(key_values({"service.name": service}))
    records = resource.scope_logs.add().log_records
    for body in bodies:
        records.add(body=any_value(body), attributes=key_values({UID_KEY: str(body)} if uids else {}))
    return message


def bodies_in(payload):
    return [getattr(record.body, record.body.WhichOneof("value")) for record in records_of(parse(payload))]


class LogDevice(Device):
    def __init__(self, name, **options):
        super().__init__(name, step=lambda device: device.store.release(), **options)

    @property
    def store(self):
        return self.space.kind.store

    @property
    def health(self):
        return self.space.kind.health()

    def export(self, bodies, uids=False):
        chunks = filter(None, cut(request(bodies, uids).SerializeToString()))
        outcomes = [self.store.write([chunk])[0] for chunk in chunks]
        return tuple(map(sum, zip(*outcomes, strict=True)))[:3]

    def shown(self):
        return [
            body
            for batch in unread_batches(self.store, Coverage())
            if (stored := read_whole(self.store, batch))
            for body in bodies_in(stored.payload)[self.store.window_of(batch).dropped_from(batch) :]
        ]

    def counts(self, *names):
        health = self.health
        return tuple(health[name] for name in names)


def founder(name="a", **settings):
    return LogDevice(name).found("logs", settings)


def joiner(inviter, name="b", **settings):
    return LogDevice(name, clock=inviter.clock).join(inviter, settings)
