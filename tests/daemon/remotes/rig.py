"""Devices that meet only through a remote, with no event loop: a sync is a coroutine to step by hand."""

import types
from collections import Counter

from ramet.daemon.engine.stored.founding import enter_space
from ramet.daemon.remotes.recover import read_statements
from ramet.daemon.remotes.remote import Remote
from ramet.daemon.remotes.verify import verify
from ramet.protocol.membership import card_of
from ramet.protocol.membership.paper import admit_by_phrase
from ramet.storage.blobs.content import BlobRef
from ramet.storage.remotes.directory import DirectoryBackend
from tests.rig import TEST_KINDS, CausalKind, Device
from tests.sim.disk import FakeDisk


@types.coroutine
def _turn():
    yield


class SteppedThreads:
    """Yields before and after each blocking call."""

    async def finish(self, call):
        await _turn()
        return call()

    async def beside(self, call, other):
        result = await other()
        return await self.finish(call), result

    async def pause(self):
        await _turn()

    async def rebuilt(self, space):
        if space.replica.needs_rebuild:
            await _turn()
            space.rebuild()

    async def each(self, call, items, at_once):
        results = []
        for item in items:
            await _turn()
            results.append(call(item))
        await _turn()
        return results


def run(coroutine):
    try:
        while True:
            coroutine.send(None)
    except StopIteration as stop:
        return stop.value


class TreeDisk(FakeDisk):
    """Takes paths where a real directory does."""

    def _place(self, path):
        *folders, name = path.split("/")
        disk = self
        for folder in folders:
            disk = disk.subs.get(folder) or FakeDisk()
        return disk, name

    def _file(self, path):
        return FakeDisk._file(*self._place(path))

    def remove(self, path):
        FakeDisk.remove(*self._place(path))

    def flip(self, path, offset):
        disk, name = self._place(path)
        FakeDisk.flip(disk, name, offset)


class Place(DirectoryBackend):
    """The real directory backend on a disk in memory, counting its calls."""

    def __init__(self):
        self.disk = TreeDisk()
        self.calls = Counter()
        super().__init__(self.disk, "/place")

    def list(self, folder):
        self.calls["list"] += 1
        return super().list(folder)

    def get(self, name):
        self.calls["get"] += 1
        return super().get(name)

    def put(self, objects):
        self.calls["put"] += 1
        super().put(objects)

    def delete(self, names):
        self.calls["delete"] += 1
        super().delete(names)

    def op_files(self):
        return [name for name in self.list("operations") if ".op" in name and "LOCK" not in name]

    def backup(self):
        folders = ("members", "operations", "blobs")
        return {name: self.get(name) for folder in folders for name in self.list(folder)}

    def restore(self, backup):
        self.delete(list(self.backup()))
        self.put(backup)


class BlobKind(CausalKind):
    """A topic that starts with `blob` holds a blob's reference, and whether it is deleted for good."""

    def _refs(self, dead):
        bodies = (body for topic, (_, body) in self.state.values.items() if topic.startswith(b"blob"))
        return [BlobRef(*body[:3]) for body in bodies if body and body[3] == dead]

    def live_blobs(self):
        return self._refs(dead=False)

    def dead_blobs(self):
        return self._refs(dead=True)

    def wanted_blobs(self):
        return [ref for ref in self.live_blobs() if not self.space.blobs.has(ref)]


class Syncer(Device):
    def __init__(self, name, place, kind="causal", **options):
        super().__init__(name, make_kind=BlobKind if kind == "causal" else TEST_KINDS[kind], **options)
        self.place = place
        self.kind = kind

    def start(self):
        super().start()
        self.remote = Remote(self.space, "/place", self.place, SteppedThreads())
        return self

    def sync(self):
        run(self.remote.sync(eager=True))
        return self

    def verify(self, repair=False):
        return run(verify(self.remote, repair))

    def put(self, name, content):
        ref = self.space.blobs.put_bytes(content)
        self.space.blobs.sync()
        self.write(b"blob" + name, [*ref, False])
        return ref

    def recover(self, phrase):
        statements = run(read_statements("/place", self.place, SteppedThreads(), phrase))
        statements = admit_by_phrase(statements, phrase, card_of(self.identity, self.name))
        enter_space(self.disk, self.identity, statements, "space", {})
        return self.start().sync()


def sharing(names="ab", kind="causal", place=None, **options):
    """Members of one space, each of which has synced once."""
    place = place or Place()
    first, *others = devices = [Syncer(name, place, kind, **options) for name in names]
    first.found(kind)
    run(first.remote.attach())
    for device in others:
        device.join(first)
        device.space.caught_up()
    return [device.sync() for device in devices]
