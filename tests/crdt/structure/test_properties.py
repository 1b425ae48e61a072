"""The laws of any page also hold for long random histories of structured edits."""

from random import Random

import pytest

from tests.crdt.format.page.devices import Device
from tests.crdt.format.page.test_properties import check_compaction, check_convergence, check_damage
from tests.crdt.structure.typist import StructureTypist


def test_a_needless_owner_still_shows_the_words_that_a_rewrap_put_in_its_row():
    check_convergence(Random(4001725), (Device.rules,), StructureTypist)


@pytest.mark.parametrize("check", [check_convergence, check_compaction, check_damage])
def test_structured_edits_converge_keep_their_words_fold_and_survive_damage(check):
    for seed in range(60):
        check(Random(seed), (Device.rules,), StructureTypist)
