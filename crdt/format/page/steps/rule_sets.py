"""The merge rules, by the number that ops carry.

A rule set never changes once it is released. A better merge gets the next number. Each op is done by the rule
set that it was written under, so old pages keep their bytes, and a page may hold ops of several rule sets.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.ops.payload import Parsed
from ramet.crdt.format.page.steps.replay import replay
from ramet.crdt.state import FIRST_RULES

RuleSet: TypeAlias = Callable[[Lines, bytes, Parsed], None]
"""Does the steps of the op with that tag. It writes only through `Lines.undo_log`, so undo is exact."""

RULE_SETS: dict[int, RuleSet] = {FIRST_RULES: replay, 2: partial(replay, by_structure=True)}
