"""A stand-in for a later release: a trial rule set, and devices that do or do not know it.

`python -m tests.later_release run` is its daemon: all ops have the trial rules, and `tasks` is a kind.
"""

import runpy
import sys
import types
from unittest import mock

from ramet.crdt.format.logs.state import LogState
from ramet.crdt.format.page import RULE_SETS
from ramet.crdt.format.page.ops.payload import DISTINCT, INSERT, PLAIN
from ramet.crdt.format.page.steps.replay import replay
from ramet.crdt.format.photos.state import PhotosState
from ramet.daemon.host import kinds
from ramet.daemon.logs.kind import LogsKind
from ramet.daemon.notes.kind import NotesKind
from ramet.protocol import handshake
from ramet.storage.replica import draft

TRIAL = max(RULE_SETS) + 1


def _replay_without_fusing(lines, tag, op):
    """A line that two devices both added stays double, where the released rules make it one."""
    steps = [[*s[:3], DISTINCT, s[4]] if s[0] == INSERT and s[3] == PLAIN else s for s in op.steps]
    with mock.patch("ramet.crdt.format.page.steps.replay.fuse_equal_runs", lambda *arguments: None):
        replay(lines, tag, op._replace(steps=steps), by_structure=True)


def trial_rules():
    return mock.patch.dict(RULE_SETS, {TRIAL: _replay_without_fusing})


class NotesOfRelease(NotesKind):
    """It knows the rule sets up to `newest_rules`, and writes pages under that one."""

    def __init__(self, space, newest_rules):
        super().__init__(space)
        self.newest_rules = newest_rules

    def new_state(self, read_topic):
        state = super().new_state(read_topic)
        state.newest_rules = self.newest_rules
        return state


def _run_as_later_release():
    trial_rules().start()
    handshake.VERSION += 1
    PhotosState.understands = LogState.understands = lambda state, op: True
    encode = draft.encode_op
    draft.encode_op = lambda topic, body, rules: encode(topic, body, TRIAL)
    kinds._KINDS["tasks"] = "TasksKind"
    sys.modules["ramet.daemon.tasks.kind"] = types.SimpleNamespace(TasksKind=LogsKind)
    runpy.run_module("ramet.daemon.cli", run_name="__main__")


if __name__ == "__main__":
    _run_as_later_release()
