"""The cases of cases.toml, and generated ones over real notes."""

import tomllib
from pathlib import Path

import pytest

from tests.crdt.format.page.devices import merges
from tests.crdt.structure.generate import KINDS, generate

CASES = tomllib.loads(Path(__file__).with_name("cases.toml").read_text())


@pytest.mark.parametrize("name", CASES)
def test_each_case_holds_in_both_orders_of_arrival_and_of_clock(name):
    case = CASES[name]
    for device in merges(case["base"], case["a"], case["b"], name=name.encode()):
        text, order = device.text, case.get("order", [])
        assert text in case.get("right", [text])
        assert sorted(order, key=text.index) == order
        assert not [part for part in case.get("never", []) if part in text]
        assert all(text.count(part) == 1 for part in order + case.get("once", []))
        assert case.get("listed") in (None, bool(device.page.conflicts()))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("devices", "count"), [(2, 16), (3, 4)])
def test_edits_of_different_items_give_the_right_structure_with_nothing_listed(kind, devices, count):
    assert [seed for seed in range(count) if generate(kind, devices, seed).by_ramet() != (True, True)] == []
