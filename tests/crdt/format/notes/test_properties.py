"""Three devices that do anything to a few names, meet in part, restart and compact."""

import json
import random
import re
from unittest import mock

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ramet.crdt.format.notes.entry import (
    FILE,
    FOLDER,
    IMPLIED_FOLDER,
    RECOVERED_FILE,
    dots_of,
    is_recovered,
    key_of,
)
from ramet.crdt.format.notes.versions import resolve
from ramet.crdt.format.notes.versions.file_log import FileLog
from tests.crdt.format.notes.devices import Device, meet

NAMES = [b"a.md", b"b.md", b"a.json", b"a.bin", b"d", b"e", b"Recovered"]
ACTIONS = ["create"] * 4 + ["add"] * 4 + ["move"] * 3 + ["delete", "pull"] * 2
ACTIONS += ["mkdir", "copy", "remove", "garble", "rejoin", "stale", "restart", "fold"]
steps = st.lists(
    st.tuples(st.integers(0, 2), st.sampled_from(ACTIONS), *[st.integers(0, 59)] * 3),
    min_size=10,
    max_size=50,
)


def words(text):
    return set(re.findall(r"w\d+x", text))


class World:
    def __init__(self, skews):
        blobs = {}
        self.devices = [Device(name, ahead, blobs) for name, ahead in zip("abc", skews, strict=True)]
        self.mirrors = [{} for _ in self.devices]
        self.typed, self.erased = set(), set()
        self.held = {}
        self.never_folded = Device("d", blobs=blobs)
        for device in self.devices:
            device.state.drain_changes()

    def run(self, who, action, *picks):
        device = self.devices[who]
        state = device.state
        getattr(self, action)(device, *picks)
        self.never_folded.receive(device.ops)
        # Following only the reported changes must give the same picture as listing everything.
        for index, each in enumerate(self.devices):
            mirror = self.mirrors[index]
            if action == "fold" or (each is device and each.state is not state):
                each.state.drain_changes()
                mirror.clear()
                mirror.update((entry.path, entry) for entry in each.state.entries())
            for path in each.state.drain_changes():
                mirror[path] = each.state.entry(path)
            assert sorted(filter(None, mirror.values())) == sorted(each.state.entries())
        assert sorted(device.state.entries()) == sorted(device.replayed().entries())
        device.files()  # Checks each file's bytes against its hash.

    def _pick(self, device, pick, folders):
        entries = [e for e in sorted(device.state.entries()) if folders is None or e.is_folder == folders]
        entries += [device.entry("")] * (folders is True)
        return entries[pick % len(entries)] if entries else None

    def _free_path(self, device, folder, name):
        path = (self._pick(device, folder, True).path + b"/" + NAMES[name % len(NAMES)]).lstrip(b"/")
        return None if device.entry(path) else path

    def _text(self, device, entry):
        return device.bytes_of(entry).decode(errors="surrogateescape")

    def _write(self, device, path, text):
        data = text.encode(errors="surrogateescape")
        version = device.write(path, data)
        assert device.state.read(version) in (data, None)
        self.held.setdefault(device.writer, []).append((path, version, text))

    def _with_word(self, path, text, pick):
        word = f"w{len(self.typed)}x"
        self.typed.add(word)
        if path.endswith(b".json") and (not text or re.fullmatch(r"\{.*\}", text)):
            value = json.loads(text or "{}")
            self.erased |= words(value.get(f"k{pick % 3}", ""))
            return json.dumps(value | {f"k{pick % 3}": word})
        lines = text.splitlines(keepends=True) if text.endswith("\n") else [text + "\n"] * bool(text)
        lines.insert(pick % (len(lines) + 1), word + "\n")
        return "".join(lines)

    def create(self, device, folder, name, pick):
        if path := self._free_path(device, folder, name):
            self._write(
                device, path, self._with_word(path, "", pick) if pick % 4 else "same\n" * (pick % 8 // 4)
            )

    def copy(self, device, file, folder, name):
        if (entry := self._pick(device, file, False)) and (path := self._free_path(device, folder, name)):
            self._write(device, path, self._text(device, entry))

    def mkdir(self, device, folder, name, _):
        if path := self._free_path(device, folder, name):
            device.mkdir(path)

    def add(self, device, file, pick, _):
        if entry := self._pick(device, file, False):
            self._write(device, entry.path, self._with_word(entry.path, self._text(device, entry), pick))

    def rejoin(self, device, file, pick, age):
        """An additive save of some earlier version with a word more, as a joiner makes."""
        self.stale(device, file, pick, age, additive=True)

    def stale(self, device, file, pick, age, additive=False):
        """A save on a version that the disk held earlier, whatever has become of the file since."""
        if held := self.held.get(device.writer):
            path, version, text = held[-1 - age % len(held)]
            data = self._with_word(path, text, pick).encode(errors="surrogateescape")
            device.write(path, data, base=version, additive=additive)

    def remove(self, device, file, pick, _):
        if (entry := self._pick(device, file, False)) and (
            lines := self._text(device, entry).splitlines(True)
        ):
            self.erased |= words(lines.pop(pick % len(lines)))
            self._write(device, entry.path, "".join(lines))

    def garble(self, device, file, pick, _):
        """Make a file stop being text, or start again, or grow into a blob."""
        if entry := self._pick(device, file, False):
            text, mark = self._text(device, entry), ("\udcff" if pick % 2 else "\udcff\1" * 9_000) + "\n"
            self._write(
                device, entry.path, re.sub("[\udcff\1]+\n", "", text) if "\udcff" in text else mark + text
            )

    def move(self, device, source, folder, name):
        entry, path = self._pick(device, source, None), self._free_path(device, folder, name)
        if entry and path and not path.startswith(entry.path + b"/"):
            device.move(entry.path, path)

    def delete(self, device, pick, *_):
        if entry := self._pick(device, pick, None):
            for inner in (entry, *device.beneath(entry.path)):
                self.erased |= set() if inner.is_folder else words(self._text(device, inner))
            device.delete(entry.path)

    def pull(self, device, other, count, _):
        """Any of another device's ops up to a dot, which is all that those ops had seen."""
        ops = self.devices[other % 3].ops
        device.receive(ops[: len(ops) - count % 4 * (count % 2)])

    def restart(self, device, *_):
        device.restart()

    def fold(self, device, pick, *_):
        if ops := device.ops:
            before = sorted(device.state.entries()), device.files()
            base = device.folded(ops[pick % len(ops)].dot if pick % 2 else None)
            # Each dot's body may come from any base, as long as it is the same one everywhere.
            for each in self.devices:
                each.adopt(base)
            assert (sorted(device.state.entries()), device.files()) == before


@settings(max_examples=120, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.permutations([0, 20, 10_000]), steps)
def test_devices_converge_and_no_writing_is_lost(skews, steps):
    world = World(skews)
    for step in steps:
        world.run(*step)
    files = meet(*world.devices)
    shown = words("".join(files.values()))
    # Only a late op that revives what was deleted or replaced can tell that there was a base.
    unfolded, state = world.never_folded.state, world.devices[0].state
    for entry in unfolded.entries():
        log = unfolded.logs.get(key_of(entry.version))
        if (
            not (is_recovered(entry.version) or log.deletes)
            and len({s.form for s in log.saves.values()}) == 1
        ):
            assert state.read(entry.version) == unfolded.read(entry.version)
            assert entry.hash in [shown.hash for shown in state.entries_of(entry.version)]
    assert world.typed - world.erased <= shown <= world.typed


def test_the_steps_reach_every_kind_of_collision():
    seen = set()
    for seed in range(40):
        rng, world = random.Random(seed), World([0, 20, 10_000])
        for _ in range(40):
            world.run(rng.randrange(3), rng.choice(ACTIONS), *(rng.randrange(60) for _ in range(3)))
        meet(*world.devices)
        for entry in world.devices[0].state.entries():
            seen.add((entry.version[:1], len(dots_of(entry.version)) > 1 and not is_recovered(entry.version)))
            seen.update(["suffix"] * (b" (" in entry.path) + ["blob"] * entry.is_blob)
    merged = {(FILE, True), (FOLDER, True)}
    assert seen >= {*merged, (RECOVERED_FILE, False), (IMPLIED_FOLDER, False), "suffix", "blob"}


@settings(max_examples=60, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(steps)
def test_an_op_taken_in_alone_gives_what_all_of_the_files_ops_give(steps):
    world = World([0, 20, 10_000])
    for step in steps:
        world.run(*step)
    for state in (device.state for device in world.devices):
        for topic, views in state.views.items():
            with mock.patch.object(resolve, "plain_view_after", return_value=None):
                log = FileLog(state.read_topic(topic))
                assert views == resolve.resolve(topic, log, state.folders.places, state.content_hash)
