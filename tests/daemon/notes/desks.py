"""Devices with the real notes engine in one process, on a fake clock.

`Desk` works on a real folder with real inotify, and `FakeDesk` on a folder that can lose power.
"""

import os
import shutil
from pathlib import Path

from ramet.daemon.notes.kind import NotesKind
from ramet.daemon.platform.watching import Watcher
from tests import rig
from tests.e2e.harness import read_folder
from tests.sim.folder import FakeFolder


class _Engines(rig.Device):
    def __init__(self, name, clock):
        super().__init__(name, clock=clock, step=type(self).work)

    @property
    def engine(self):
        return self.space.kind.engine

    @property
    def problems(self):
        return self.space.kind.problems()

    def work(self):
        if self.engine.deadline() > self.clock.monotonic():
            return False
        was_stuck = self.engine.fault
        self.engine.step()
        self.engine.run_jobs()
        return not (was_stuck and self.engine.fault)

    def stop(self):
        self.space.close()
        self.kill()

    def kill(self):
        for other in list(self.peers.values()):
            rig.unlink(self, other)

    def run(self, seconds=0.0):
        """Work alone until nothing is left to do, and go on for some fake time."""
        end = self.clock.monotonic() + seconds
        for _ in range(10_000):
            if not self.work():
                if self.clock.monotonic() >= end:
                    return
                self.clock.advance(min(self.engine.deadline(), end) - self.clock.monotonic() + 1e-6)
        raise AssertionError("the engine never falls quiet")


class Desk(_Engines):
    def __init__(self, root, name, clock=None):
        super().__init__(name, clock)
        self.folder = Path(root, name)
        self.folder.mkdir(exist_ok=True)
        self.settings = {"path": str(self.folder)}
        self.watcher = None

    def start(self):
        super().start()
        self.unwatch()
        self.watcher = Watcher(os.fsencode(self.folder))
        self.engine.scanner.watch = self.watcher.watch
        self.engine.reads.watcher = self.watcher
        return self

    def unwatch(self):
        if self.watcher:
            self.watcher.close()

    def work(self):
        for path, change in self.watcher.read():
            self.engine.hint(path, change)
        return super().work()

    def write(self, path, content):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)

    def append(self, path, text):
        with open(self.folder / path, "a") as file:
            file.write(text)

    def replace(self, path, old, new):
        assert old in self.read(path)
        self.write(path, self.read(path).replace(old, new))

    def read(self, path):
        return (self.folder / path).read_bytes().decode()

    def move(self, old, new):
        (self.folder / new).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / old).rename(self.folder / new)

    def delete(self, path):
        target = self.folder / path
        shutil.rmtree(target) if target.is_dir() else target.unlink()

    def files(self):
        return read_folder(self.folder)

    def stamps(self):
        """Changes if any file is touched."""
        found = {path: (self.folder / path).stat() for path in self.files()}
        return {path: (each.st_ino, each.st_mtime_ns, each.st_ctime_ns) for path, each in found.items()}


class FakeDesk(_Engines):
    def __init__(self, name, clock=None):
        super().__init__(name, clock)
        self.folder = FakeFolder()
        self.settings = {"path": "/notes"}
        self.make_kind = self._make_kind

    def _make_kind(self, space):
        kind = NotesKind(space)
        kind.open_folder = lambda path: self.folder
        self.folder.on_change = kind.engine.hint
        return kind

    def files(self):
        return self.folder.files()


def connect(first, *others):
    """`first` shares its folder, and the others join. They are left apart."""
    first.found("notes", first.settings)
    for other in others:
        other.join(first, other.settings)
    return converge(first, *others)


def converge(*desks):
    """Let them meet in a chain and then part. Returns the files, which must be the same on all."""
    pairs = list(zip(desks, desks[1:], strict=False))
    for desk in desks:
        desk.engine.poke()
        desk.run(3)
    for pair in pairs:
        rig.link(*pair)
    rig.settle(*desks)
    for pair in pairs:
        rig.unlink(*pair)
    first, *others = desks
    for other in others:
        assert other.files() == first.files()
        assert other.space.digest() == first.space.digest()
    for desk in desks:
        assert not desk.engine.busy()
    return first.files()


def rest(*desks):
    """`converge`, and show that a restart then records nothing and touches nothing."""
    files = converge(*desks)
    before = [(dict(desk.space.replica.vector), desk.stamps()) for desk in desks]
    for desk in desks:
        assert desk.problems == []
        # The marker, the file that hides it from git, and at most one empty file for the next arrival.
        own = desk.folder / ".ramet"
        spare = [path.stat().st_size for path in own.glob("new *")]
        assert (len(os.listdir(own)), spare) in ((2, []), (3, [0]))
        desk.stop()
        assert len(os.listdir(own)) == 2
        desk.start()
    assert converge(*desks) == files
    assert [(desk.space.replica.vector, desk.stamps()) for desk in desks] == before
    return texts(files)


def texts(files):
    return {
        path: None if data is None else data.decode(errors="surrogateescape") for path, data in files.items()
    }
