"""Devices that hold one page each, and trade its ops as CBOR."""

from contextlib import nullcontext
from itertools import count, permutations
from unittest import mock

import cbor2

from ramet.crdt.author.page.diff import diff, first_payload
from ramet.crdt.clock import make_dot
from ramet.crdt.format.page import RULE_SETS, Page, PageOp, fold

_ticks = count(1)


def writing_under(rules):
    """Rule set 1 cannot outdent by a Move, and its authors never tried to."""
    as_then = mock.patch("ramet.crdt.author.page.collapse.regrafted", lambda *_: ())
    return as_then if rules == 1 else nullcontext()


class Device:
    rules = max(RULE_SETS)
    name = b"note.md"

    def __init__(self, *others):
        self.ops = {}
        self.page = Page()
        self.pull(*others)

    @property
    def text(self):
        return self.page.render().decode()

    def mint(self, payload, clock=None):
        """`clock` is used if it is above all that this device has seen."""
        if payload is not None:
            floor = max((int.from_bytes(dot[:8]) for dot in self.ops), default=0) if clock is not None else 0
            tick = next(_ticks)
            dot = make_dot(tick if clock is None else max(clock, floor + 1), tick.to_bytes(16))
            self.ops[dot] = PageOp(dot, cbor2.loads(cbor2.dumps(payload)), self.rules)
            self.page.apply([self.ops[dot]])

    def save(self, text, clock=None):
        data = text.encode()
        with writing_under(self.rules):
            payload = diff(self.page, data, name=self.name) if self.ops else first_payload(data, self.name)
        self.mint(payload, clock)
        assert self.page.render() == data
        return self

    def pull(self, *others):
        for other in others:
            fresh = {dot: op for dot, op in other.ops.items() if dot not in self.ops}
            self.ops |= fresh
            self.page.apply(fresh.values())
        return self

    def folded(self):
        return fold(sorted(self.ops.values()), [])


def merges(base, *sides, name=Device.name):
    """One merged device for each order of the sides' clocks. A side is a text, or a list of saves.

    A base of None means that each side created the page. Checks that neither the order of arrival nor
    compaction changes the result, and that the result can be saved again.
    """
    results = []
    for order in permutations(sides):
        origin = Device() if base is None else Device().save(base)
        devices = [Device(origin) for _ in order]
        for device, saves in zip(devices, order, strict=True):
            device.name = name
            for text in [saves] if isinstance(saves, str) else saves:
                device.save(text)
        merged, reverse = Device(*devices), Device(*devices[::-1])
        assert merged.text == reverse.text
        assert merged.page.conflicts() == reverse.page.conflicts()
        assert Page(op for device in devices for op in device.folded()).render() == merged.page.render()
        assert diff(merged.page, merged.page.render()) is None
        results.append(merged)
    return results


def merged(base, *sides, name=Device.name):
    """The set of outcomes over the orders of the clocks."""
    return {device.text for device in merges(base, *sides, name=name)}
