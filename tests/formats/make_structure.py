"""Makes `structure.cbor.xz`: ops of rule set 2 that were made apart, each set with what it shows.

Once that rule set is released, never run this again.
"""

from random import Random
from unittest import mock

import pytest

from tests.crdt.format.page.devices import Device, merges
from tests.crdt.format.page.test_properties import play
from tests.crdt.structure.test_cases import CASES
from tests.crdt.structure.test_owners import ORPHANS
from tests.crdt.structure.typist import StructureTypist
from tests.formats import merges as corpus
from tests.formats.test_structure import FILE

KINDS = "layout", "owners", "values", "editors"


def main():
    devices = {
        f"{name} {order}": device
        for name, case in CASES.items()
        for order, device in enumerate(merges(case["base"], case["a"], case["b"], name=name.encode()))
    }
    devices |= {f"seed {seed}": Device(*play(Random(seed), (2,), StructureTypist)[0]) for seed in range(100)}
    devices |= dict(_examples())
    devices["an orphan, saved again"] = merges(*ORPHANS[1][:3])[0].save("  - n\n- q too\n")
    held = {
        name: [[dot, b"", *op[1:]] for dot, op in sorted(each.ops.items())] for name, each in devices.items()
    }
    corpus.write(
        FILE.parent,
        [["page", name, ops, corpus.outcome("page", [ops])] for name, ops in held.items()],
        FILE.name,
    )


def _examples():
    """The merges of two devices in the tests of structure."""
    found = []

    def noting(*texts, **options):
        devices = merges(*texts, **options)
        if len(devices) == 2 and "\r" not in devices[0].text:
            found.append((f"example {len(found)}", devices[0]))
        return devices

    with mock.patch("tests.crdt.structure.outcomes.merges", noting):
        pytest.main(["-q", *(f"tests/crdt/structure/test_{name}.py" for name in KINDS)])
    return found


if __name__ == "__main__":
    main()
