import os
import subprocess
import sys
from pathlib import Path

import pytest

from ramet.crdt.format.page.checkpoint import ShortPage
from tests.sim.crowd import gather
from tests.sim.scenario import FAULTS, LONG_NOTES, simulate

SEEDS = range(400)
ONCE_FAILED = {
    "an old buffer whose bytes a clone has kept for the history": 36777137,
    "an old buffer of a deleted note, where case is ignored and a new note has another spelling": 36796558,
    "a restore, a full disk and a kill": 1129978,
    "a save that coarse times hide, and a purge": 1125758,
    "a save in the tick of a commit": 1094644,
    "a merge that is in doubt after a kill": 1039983,
    "a replaced file that a power cut left": 1030064,
    "a folder whose old and new names are both taken": 1148894,
    "a folder that is moved onto one with files of the same size and time": 1155930,
    "an old buffer of a version that compaction cut": 1141498,
    "an old buffer that seems to append a line which came and went": 1193658,
    "a new buffer of a template whose front matter a peer broke": 1202393,
    "a buffer of a joiner's blank copy": 1226580,
    "a bullet that was moved into front matter": 1037422,
    "an old buffer of a version that is now a recovered copy": 1321869,
    "a recovered copy that is moved over its rival after a power cut": 10078307,
    "a new buffer of a template, over a note that a peer moved there": 1289361,
    "an old buffer of a note that was renamed to `.json`": 1346145,
    "a listed save whose parents a compaction cut meanwhile": 10211795,
    "a restored state, and a merged note that has moved twice since": 10219779,
    "a buffer of a note whose folder was moved, and made again": 10280632,
    "half a commit on a full disk, and a replay": 10321165,
    "a listed save that empties a note which a peer deletes": 10477363,
    "a backup that has an older copy of a replaced file": 10744648,
    "a reset to lines that had just come back, beside an unread one": 10919535,
    "an append that follows one to a replaced file, after a compaction": 11193275,
    "a new buffer, over a bullet in front matter and another program's save": 11124796,
    "a writer that outlasts its note's deletion and a restart": 20093764,
    "a large rival whose winner is hidden behind another file": 20169779,
    "an unread deletion, and a buffer whose version compaction cut": 20257311,
    "a save on a version whose lines only a later release's ops still have": 20534694,
    "a line pasted into a note that a damaged log forgot": 20640799,
    "a line that is pasted back where a peer had just cut it": 20758438,
    "an old buffer that is saved over a new note and moved at once": 20857671,
    "a file under its temporary name after a kill, on a device with a clone": 21041467,
    "a template's empty bullet beside a deleted one that a peer gave a child": 21120759,
    "a new buffer over an unread note that damage made the log forget": 21337024,
    "an old buffer that takes one word out of a comment in JSON": 21442739,
    "a file that is being written as the first scan after a power cut ends": 21536341,
    "a save under the spelling of a file that has just been deleted": 21870435,
    "an old buffer whose template only a peer's version still had": 21717208,
    "a first line that was deleted in a later wording, and typed again in its first": 21607375,
    "two saves that both write the merged rows of a key": 21987743,
    "a write of ours before a power cut, beside an append to the replaced file": 23012269,
    "an append that follows one to a replaced file, and a restart": 24646168,
    "an old buffer over an arrival whose lines compaction cut": 24675980,
    "a new text over a note, beside an append to the replaced file": 24880297,
    "an edit of a deleted line that its author then gave a child": 24945892,
    "a backup of a merge of two notes that have since parted": 25021018,
    "an old buffer of a note that a restore had removed": 25519488,
    "an old buffer of a note that was recorded anew after damage": 26154452,
    "an old buffer of two equal versions that compaction cut": 26320779,
    "a recovered copy that two compactions cut, and that is supplied again": 26725130,
    "an edited line of code between two that were deleted": 27348859,
    "an old buffer of JSON over a version that compaction dropped": 27406335,
    "a writer that outlasts its note, whose path another has taken": 27663808,
    "an append to a version that compaction cut": 28232674,
    "a joiner's file that waits for an upgrade, and a power cut": 28301830,
    "a line that a clone adds and deletes before it meets a peer": 28448475,
    "a writer that outlasts a compaction and a power cut": 28692260,
    "a save that keeps only a line which compaction cut": 29013819,
    "an old buffer after more arrivals than are remembered": 29279391,
    "a new buffer of a template, over a note whose front matter a peer took apart": 29488683,
    "an old buffer that gives a text which a peer's delete saw": 31071490,
    "a replaced file of one of two notes that began under one name": 31321534,
    "a short edit before a kill, of lines that a peer has deleted since": 31493977,
    "a write of ours before a kill, which is much like a note that was deleted since": 32086895,
    "a restore by size and time, of a backup from the marker's own tick": 32125271,
    "a new file in the instant for which a replaced one's path is empty": 32243925,
    "a file in doubt after damage, which waits since it may be a copy": 32433146,
    "an old buffer over a note that took its path, in a folder that then moves": 32745877,
    "a restored state, and a merge of two notes that have since parted": 32942494,
    "a backup of a merge that is one save behind another": 33047276,
    "a template's buffer from before the join, over a word in front matter": 33327342,
    "an append that follows one to a replaced file, on a version that damage took": 36091390,
    "a note that is saved and moved onto one from which a peer has cut the same line": 34815888,
    "a replay to compare states, which meets damage": 35797505,
    "an old buffer that equals a recovered copy which this disk cannot hold": 35616213,
    "a value in a file in doubt, which loses at once while a peer deletes the note": 35562085,
    "an old buffer whose lines were recorded again after damage": 35481074,
    "a backup from a turn that a power cut took": 35211536,
    "a restored folder with the inode number of another": 36642742,
}
"""Faults that take too many coincidences to stage by hand."""


@pytest.mark.parametrize("seeds", [SEEDS[start : start + 200] for start in SEEDS[::200]], ids=str)
def test_devices_converge_and_every_acknowledged_word_survives(seeds):
    happened = set()
    for seed in seeds:
        print("seed", seed)
        happened |= simulate(seed).happened
    assert happened >= {*FAULTS, "restore state", "restore folder", "restore both", "restore files"}


def test_the_same_holds_for_notes_that_are_saved_from_checkpoints(monkeypatch):
    saves, can_take = [], ShortPage.can_take
    monkeypatch.setattr(ShortPage, "can_take", lambda page, op: saves.append(op) or can_take(page, op))
    for seed in range(20):
        print("seed", seed)
        simulate(seed, [*FAULTS, LONG_NOTES])
    assert len(saves) > 20


@pytest.mark.parametrize("fault", ONCE_FAILED)
def test_a_run_that_once_failed_passes(fault):
    simulate(ONCE_FAILED[fault])


def test_a_seed_replays_exactly_also_in_another_process():
    program = "from tests.sim.scenario import simulate; print([simulate(s).world.trace for s in range(8)])"
    elsewhere = subprocess.run(
        [sys.executable, "-c", program],
        env={**os.environ, "PYTHONHASHSEED": "1"},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    traces = [simulate(seed).world.trace for seed in range(8)]
    assert elsewhere.stdout.strip() == str(traces) and len(set(traces)) == 8


def test_a_crowd_converges_and_each_device_gets_each_frame_once():
    assert gather(devices=30, peers_each=8, edits=2).frames_per_edit == 29
