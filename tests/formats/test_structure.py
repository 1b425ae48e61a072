"""Ops of rule set 2 still give the bytes and the conflicts that they gave when they were written."""

from pathlib import Path

import pytest

from ramet.crdt.format.page import describe, is_known
from tests.formats import merges
from tests.formats.test_merges import one_by_one_from_the_newest

FILE = Path(__file__).with_name("structure.cbor.xz")


@pytest.mark.parametrize(
    "arrival", [lambda ops: [ops], one_by_one_from_the_newest], ids=["whole", "backwards"]
)
def test_ops_of_rule_set_2_keep_their_meaning(arrival):
    for kind, name, ops, outcome in merges.read(FILE.parent, FILE.name):
        assert merges.outcome(kind, arrival(ops)) == outcome, name


def test_the_corpus_has_every_new_step_and_key():
    payloads = [op[2] for _, _, ops, _ in merges.read(FILE.parent, FILE.name) for op in ops]
    assert all(map(is_known, payloads))
    steps = [step for payload in payloads for step in describe(payload)]
    assert {"flow", "syntax"} <= {step["step"] for step in steps}
    assert {step["key"].partition(":")[0].rstrip("0123456789 ") for step in steps if "key" in step} == {
        *(
            "dissolved",
            "orphaned",
            "label was",
            "stars",
            "numbered from",
            "column added",
            "column removed",
            "indent was",
            "level is",
            "level was",
            "quote was",
        )
    }


@pytest.mark.parametrize("step", [[10], [9, 3], [8, [], [], 4, []], [0, [], b"", 4, 0]])
def test_the_next_step_syntax_kind_and_mode_wait_for_an_upgrade(step):
    assert not is_known([[], step])
