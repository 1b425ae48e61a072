"""A `FakeFolder` on a file system that a seed draws, with a clock, inotify's events and evidence of reads."""

import copy
import errno
import itertools
import os
from collections import deque
from typing import NamedTuple

from ramet.daemon.notes.disk.abilities import NAME_TRAITS, Abilities
from ramet.daemon.notes.disk.folder import OWN_FOLDER, is_within, name_of, parent_of
from ramet.daemon.platform.watching import Change
from tests.sim.folder import FakeFile, FakeFolder

_QUESTION_MARK = tuple(trait for trait in NAME_TRAITS if trait.applies(b"x?x"))


class Traits(NamedTuple):
    abilities: Abilities = Abilities()
    access_times: bool = True
    watches_reads: bool = True
    """False as when inotify's limits are used up, or 512 other files have arrived since."""
    reuses_inodes: bool = True
    generations: bool = True

    def __str__(self):
        usual = Traits()._asdict() | Abilities()._asdict()
        traits = self._asdict() | self.abilities._asdict() | {"abilities": Abilities()}
        odd = [
            f"{name}={bool(value) if name == 'refused' else value}"
            for name, value in traits.items()
            if value != usual[name]
        ]
        return ", ".join(odd) or "ext4"


def draw_traits(rng):
    """Half of the mounts are as ext4 is. On the others, each trait may differ."""
    rate = rng.choice([0, 0, 0, 0.2, 0.4, 0.8])

    def odd():
        return rng.random() < rate

    abilities = Abilities(
        folds_case=odd(),
        folds_form=odd(),
        refused=_QUESTION_MARK * odd(),
        keeps_modes=not odd(),
        time_grain_ns=rng.choice([10**7, 2 * 10**9]) if odd() else 1,
        exchanges=not odd(),
        leases=not odd(),
        stable_inodes=not odd(),
    )
    return Traits(abilities, not odd(), not odd(), not odd(), abilities.stable_inodes and not odd())


class _File(FakeFile):
    def read(self, offset, length):
        data = super().read(offset, length)
        self._folder.note_read(self._inode, moves_access_time=False)
        return data

    def set_mtime(self, mtime_ns):
        super().set_mtime(self._folder.rounded(mtime_ns))
        self._inode.atime = self._inode.mtime

    def has_writers(self):
        return super().has_writers() if self._folder.traits.abilities.leases else None


class _ReadWatcher:
    def __init__(self, folder):
        self._folder = folder
        self.unread = {}
        self.first_reads = {}
        self.read_at = {}
        """As `first_reads`, but by file and not by key, and only until the file is written."""

    def watch_first_read(self, path, key, read_ns=0):
        self.unread = {file: each for file, each in self.unread.items() if each != key}
        file, self.first_reads[key] = self._folder.inode_at(path), read_ns
        if read_ns:
            self.read_at[file] = read_ns
        else:
            self.unread[file] = key

    def unwatch_if_unread(self, key):
        file = next((file for file, each in self.unread.items() if each == key), None)
        if file is None or self._folder.path_of(file) is None:  # A watch ends by itself with its file.
            return False
        del self.unread[file], self.first_reads[key]
        return True

    def first_read_ns(self, key):
        return self.first_reads.get(key)


class Mount(FakeFolder):
    open_file = _File

    def __init__(self, traits):
        self.traits = traits
        self.clock = lambda: 1_800_000_000
        self._ticks = 0
        self._generations = itertools.count(1)
        self.about_to_arrive = {}
        """The path that is empty for an instant where there is no exchange, with its next bytes."""
        super().__init__()
        self.has_generations = traits.generations
        self.fixed_mode = None if traits.abilities.keeps_modes else 0o777
        self.hints = deque()
        """The events that the daemon has yet to read."""
        self.watcher = None
        self.git_index = set()
        """The modification times and sizes of the files that git has in its index."""
        self._is_watched = False
        self._held = []
        self._files = None

    # What programs do.

    def inode_at(self, path):
        """None if there is no such file or folder."""
        try:
            return self._find(path)
        except OSError:
            return None

    def path_of(self, inode):
        return next((path for path, each in self._walk(self._root, b"") if each is inode), None)

    def spelled(self, path):
        """As a listing has it."""
        inode = self.inode_at(path) if path and self.traits.abilities.folds else None
        return self.path_of(inode) if inode else path

    def peek(self, path):
        """The bytes of a file or None, with no trace of a read."""
        inode = self.inode_at(path)
        return inode.data if inode and inode.children is None else None

    def read(self, path):
        if (data := self.peek(path)) is not None:
            self.note_read(self._find(path), moves_access_time=True)
        return data

    def save(self, path, data, atomic=False):
        if atomic:
            super().save(path, data, atomic)
        else:
            inode = self.hold(path)
            self.put(inode, data)
            self.let_go(inode, name_of(path))

    def hold(self, path):
        """Open a file for writing, and make it if need be."""
        if self.peek(path) is None:
            super().save(path, b"")
        self._held.append(inode := self._find(path))
        inode.writers += 1
        return inode

    def write_held(self, inode, data):
        self.put(inode, data)
        self._hint(self.path_of(inode), Change.WRITING)

    def let_go(self, inode, name=None):
        """The event has the name as the program spelled it."""
        self._held.remove(inode)
        inode.writers -= 1
        if path := self.path_of(inode):
            self._hint(path.removesuffix(name_of(path)) + (name or name_of(path)), Change.WRITTEN)

    def set_time(self, path, mtime_ns):
        inode = self._find(path)
        inode.mtime = inode.atime = self.rounded(mtime_ns)

    def files(self):
        if self._files is None:
            self._files = super().files()
        return self._files

    def backups(self):
        """Those of an editor, which are ignored."""
        return {path: data for path, data in self.files().items() if path.endswith(b"~")}

    def image(self):
        """A copy of the whole disk, with the same inode numbers."""

        def copied(inode):
            inode = copy.copy(inode)
            inode.writers, inode.durable = 0, (inode.data, inode.mtime, inode.ctime)
            if inode.children is not None:
                inode.children = {name: copied(child) for name, child in inode.children.items()}
            return inode

        other = Mount(self.traits)
        other._root, other._inodes, other._boots = copied(self._root), self._inodes, self._boots
        other._ticks, other._generations = self._ticks, self._generations
        return other

    def put_back(self, image, anew):
        """As `rsync -a --delete` does, or with `anew` as `rm -r` and `cp -a` do."""
        wanted = dict(image._walk(image._root, b""))
        for path, inode in reversed(list(self._walk(self._root, b""))):
            if anew or path not in wanted or (inode.children is None) != (wanted[path].children is None):
                self.delete(path)
        for path, inode in wanted.items():
            present = self.inode_at(path)
            if inode.children is not None:
                self.make_folders(path)
            elif not present or (present.data, present.mtime) != (inode.data, inode.mtime):
                self.save(path, inode.data, atomic=True)
                self.set_time(path, inode.mtime)
            if self._find(path).mode != inode.mode:
                self.chmod(path, inode.mode)

    def crash(self, random):
        super().crash(random)
        self._held, self._files = [], None

    # The daemon's side.

    def watch(self):
        self._is_watched = True
        self.watcher = _ReadWatcher(self) if self.traits.watches_reads else None
        return self.watcher

    def unwatch(self):
        self._is_watched, self.watcher = False, None
        self.hints.clear()

    def probe(self):
        return self.traits.abilities

    def last_read_ns(self, path):
        return self._find(path).atime if self.traits.access_times else None

    def replace(self, path, new, aside):
        if self.traits.abilities.exchanges:
            super().replace(path, new, aside)
            return
        self.rename(path, aside)
        directory, _ = self._locate(path)
        self.about_to_arrive = {path: self.peek(new)}
        try:
            self.call("rename", path)
            if folder := self.path_of(directory):  # The real call has it open, and so follows a move.
                path = folder + b"/" + name_of(path)
            self._rename(new, path)
        except FileExistsError:
            self.remove(new)
        except OSError:
            self.rename(aside, path)
            raise
        finally:
            self.about_to_arrive = {}

    # The file system.

    def rounded(self, time_ns):
        return time_ns - time_ns % self.traits.abilities.time_grain_ns

    def exact_time(self):
        self._ticks += 1000
        return int(self.clock() * 10**6) * 1000 + self._ticks

    def now(self):
        return self.rounded(self.exact_time())

    def stat_of(self, inode):
        found = super().stat_of(inode)
        if self.traits.abilities.stable_inodes:
            return found
        return found._replace(inode=0 if found.is_folder else hash((found.size, found.mtime_ns)))

    def note_read(self, inode, moves_access_time):
        """As under `relatime`. inotify reports the daemon's own reads too, but none of an empty file."""
        if moves_access_time and inode.atime <= max(inode.mtime, inode.ctime):
            inode.atime = self.now()
        if self.watcher and inode.data and inode in self.watcher.unread:
            watcher = self.watcher
            watcher.first_reads[watcher.unread.pop(inode)] = watcher.read_at[inode] = self.exact_time()

    def put(self, inode, data):
        super().put(inode, data)
        self._files = None
        if self.watcher:
            self.watcher.unread.pop(inode, None)
            self.watcher.read_at.pop(inode, None)

    def changed(self, path):
        if self._is_watched and not is_within(path, OWN_FOLDER):
            self._hint(self.spelled(path), Change.OTHER)

    def _hint(self, path, change):
        if self._is_watched and path is not None and not is_within(path, OWN_FOLDER):
            self.hints.append((path, change))

    def delete(self, path):
        super().delete(self.spelled(path))

    def _move(self, old, new):
        old = self.spelled(old)
        if is_within(self.spelled(parent_of(new)), old):
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        if self.inode_at(new) is not self._find(old):
            super()._move(old, new)
            return
        directory, name = self._locate(old)  # Only the spelling changes.
        self._link((directory, name, None), (directory, name_of(new), self._find(old)))
        self._hint(old, Change.OTHER)
        self.changed(new)

    def _new(self, mode):
        inode = super()._new(mode)
        inode.atime, inode.born = inode.mtime, next(self._generations)
        return inode

    def _free_number(self):
        if not self.traits.reuses_inodes:
            return super()._free_number()
        used, inodes = set(), [self._root, *self._held]
        for inode in inodes:
            used.add(inode.number)
            if inode.children:
                inodes += inode.children.values()
        return next(number for number in itertools.count(1) if number not in used)

    def _link(self, *changes):
        if any(inode and self.traits.abilities.refusal(name) for _, name, inode in changes):
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        super()._link(*changes)
        self._files = None

    def _locate(self, path):
        directory, name = super()._locate(path)
        if name not in directory.children and (abilities := self.traits.abilities).folds:
            folded = abilities.folded(name)
            name = next((each for each in directory.children if abilities.folded(each) == folded), name)
        return directory, name
