"""An in-memory `Folder` that can lose power, fill up, go away, and call a hook before every call.

    folder = FakeFolder()
    kind.open_folder = lambda path: folder
    folder.on_change = kind.engine.hint     # stands in for inotify
    folder.save(b"a/note.md", b"text")      # what a person does: save, append, move, delete, files
    folder.crash(random.Random(seed))       # power loss

As on a journalling file system, changes to names become durable in order, and any sync commits them all.
The bytes of a file that was not synced come back old, new or not at all.
"""

import errno
import os
import stat

from ramet.daemon.notes.disk.abilities import Abilities
from ramet.daemon.notes.disk.folder import OWN_FOLDER, Stat, parent_of
from ramet.daemon.platform.access import Access


def _error(code):
    return OSError(code, os.strerror(code))


class _Inode:
    def __init__(self, number, mode, now):
        self.number = number
        self.mode = mode
        self.born = self.mtime = self.ctime = now
        self.data = b""
        self.durable = (b"", now, now)
        self.children = {} if stat.S_ISDIR(mode) else None
        self.writers = 0


class FakeFile:
    def __init__(self, folder, inode, path, writer):
        self._folder = folder
        self._inode = inode
        self._path = path
        self._writer = writer
        inode.writers += writer

    def stat(self):
        self._folder.call("fstat", self._path)
        return self._folder.stat_of(self._inode)

    def read(self, offset, length):
        self._folder.call("read", self._path)
        return self._inode.data[offset : offset + length]

    def write(self, offset, data):
        self._folder.call("write", self._path)
        old = self._inode.data
        if self._folder.full and offset + len(data) > len(old):
            raise _error(errno.ENOSPC)
        self._folder.put(self._inode, old[:offset].ljust(offset, b"\0") + data + old[offset + len(data) :])

    def start_sync(self):
        pass

    def set_mode(self, mode):
        self._folder.call("set_mode", self._path)
        self._folder.put_mode(self._inode, mode)

    def acl(self):
        return None

    def access(self):
        return Access(self.stat().mode)

    def set_access(self, access):
        self.set_mode(access.mode)

    def set_mtime(self, mtime_ns):
        self._folder.call("set_mtime", self._path)
        self._inode.mtime, self._inode.ctime = mtime_ns, self._folder.now()

    def generation(self):
        return self._inode.born * self._folder.has_generations

    def has_writers(self):
        return self._inode.writers > 0

    def close(self):
        self._inode.writers -= self._writer
        self._folder.changed(self._path if self._writer else OWN_FOLDER)


class FakeFolder:
    open_file = FakeFile

    def __init__(self):
        self._time = 1_700_000_000 * 10**9 - 1000
        self._inodes = 0
        self._root = _Inode(0, stat.S_IFDIR | 0o755, self.now())
        self._undo = []  # For each change to names that is not durable: [(directory, name, former inode)].
        self._unsynced = {}
        self._boots = 0
        self.hook = None
        """Called with (name of the call, path) before every call that ramet makes. It may raise."""
        self.on_change = None
        """Called with each path that changed."""
        self.full = False
        self.room = 1 << 40
        self.mounted = True
        self.has_generations = True
        self.umask = 0o022
        self.fixed_mode = None
        """As on FAT, the permissions that everything made from now on has for good."""

    # What people and accidents do.

    def save(self, path, data, atomic=False):
        """Write a file in place, or by renaming a new one over it. Folders are made as needed."""
        self.make_folders(parent_of(path))
        directory, name = self._locate(path)
        if name in directory.children and directory.children[name].children is not None:
            raise _error(errno.EISDIR)
        if atomic or name not in directory.children:
            self._link((directory, name, self._new(stat.S_IFREG | 0o666)))
        self.put(directory.children[name], data)
        self.changed(path)

    def append(self, path, data):
        self.save(path, self._find(path).data + data)

    def chmod(self, path, mode):
        self.put_mode(self._find(path), mode)
        self.changed(path)

    def remount(self, fixed_mode):
        self.fixed_mode = fixed_mode
        for _, inode in self._walk(self._root, b""):
            inode.mode = stat.S_IFMT(inode.mode) | fixed_mode

    def mode(self, path):
        return stat.S_IMODE(self._find(path).mode)

    def make_folders(self, path):
        if path:
            self.make_folders(parent_of(path))
            directory, name = self._locate(path)
            if name not in directory.children:
                self._link((directory, name, self._new(stat.S_IFDIR | 0o777)))
                self.changed(path)

    def move(self, old, new):
        self._find(old)
        if new.startswith(old + b"/"):
            raise _error(errno.EINVAL)
        self.make_folders(parent_of(new))
        self._move(old, new)

    def delete(self, path):
        """A file, or a folder with all that it holds."""
        self._find(path)
        self._link((*self._locate(path), None))
        self.changed(path)

    def files(self):
        """Every path outside `.ramet`: bytes for a file, None for a folder."""
        found = self._walk(self._root, b"")
        return {
            path: inode.data if inode.children is None else None
            for path, inode in found
            if path.partition(b"/")[0] != OWN_FOLDER
        }

    def crash(self, random):
        for _ in range(random.randint(0, len(self._undo))):
            for directory, name, former in reversed(self._undo.pop()):
                self._set(directory, name, former)
        for inode in self._unsynced:
            now = (inode.data, inode.mtime, inode.ctime)
            inode.data, inode.mtime, inode.ctime = random.choice([inode.durable, now, (b"", *now[1:])])
        self._commit(list(self._unsynced))
        for _, inode in self._walk(self._root, b""):
            inode.writers = 0
        self._boots += 1

    # The interface.

    def release(self):
        pass

    def for_another_thread(self):
        return self

    def probe(self):
        return Abilities(keeps_modes=self.fixed_mode is None)

    def boot_id(self):
        return b"%d" % self._boots

    def free_space(self):
        return 0 if self.full else self.room

    def stat(self, path):
        self.call("stat", path)
        try:
            return self.stat_of(self._find(path))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def generation(self, path):
        try:
            return self._find(path).born * self.has_generations
        except OSError:
            return 0

    def last_read_ns(self, path):
        return None

    def acl(self, path):
        return None

    def usual_access(self, path):
        return Access(0o777 & ~self.umask)

    def set_folder_mode(self, path, mode):
        self.call("set_folder_mode", path)
        self.chmod(path, mode)

    def names(self, path):
        self.call("names", path)
        children = self._find(path).children
        if children is None:
            raise _error(errno.ENOTDIR)
        return list(children)

    def open(self, path):
        self.call("open", path)
        return self._open(path, writer=False)

    def open_to_write(self, path):
        self.call("open_to_write", path)
        directory, name = self._locate(path)
        if name not in directory.children:
            self._add(directory, name, stat.S_IFREG | 0o600)
        return self._open(path, writer=True)

    def make_folder(self, path, mode):
        self.call("make_folder", path)
        self._add(*self._locate(path), stat.S_IFDIR | mode)
        self.changed(path)

    def rename(self, old, new):
        self.call("rename", new)
        self._rename(old, new)

    def _rename(self, old, new):
        self._find(old)
        directory, name = self._locate(new)
        if name in directory.children:
            raise _error(errno.EEXIST)
        if new.startswith(old + b"/"):
            raise _error(errno.EINVAL)
        self._move(old, new)

    def replace(self, path, new, aside):
        self.call("replace", path)
        self._find(path)
        self._move(new, aside)
        present, arriving = self._find(path), self._find(aside)
        self._link((*self._locate(path), arriving), (*self._locate(aside), present))
        present.ctime = arriving.ctime = self.now()
        self.changed(path)

    def remove(self, path):
        self.call("remove", path)
        if self._find(path).children is not None:
            raise _error(errno.EISDIR)
        self.delete(path)

    def remove_folder(self, path):
        self.call("remove_folder", path)
        children = self._find(path).children
        if children != {}:
            raise _error(errno.ENOTDIR if children is None else errno.ENOTEMPTY)
        self.delete(path)

    def sync(self, paths):
        self.call("sync", b"")
        inodes = []
        for path in paths:
            try:
                inodes.append(self._find(path))
            except (FileNotFoundError, NotADirectoryError):
                continue
        self._commit(inodes)

    # Shared with FakeFile.

    def call(self, name, path):
        if self.hook:
            self.hook(name, path)
        if not self.mounted:
            raise _error(errno.ENOENT)

    def now(self):
        self._time += 1000
        return self._time

    def stat_of(self, inode):
        return Stat(inode.mode, inode.number, len(inode.data), inode.mtime, inode.ctime)

    def put(self, inode, data):
        inode.data = data
        inode.mtime = inode.ctime = self.now()
        self._unsynced[inode] = None

    def put_mode(self, inode, mode):
        if self.fixed_mode is None:
            inode.mode, inode.ctime = stat.S_IFMT(inode.mode) | stat.S_IMODE(mode), self.now()

    def changed(self, path):
        if self.on_change and path.partition(b"/")[0] != OWN_FOLDER:
            self.on_change(path)

    def _new(self, mode):
        mode = mode & ~self.umask if self.fixed_mode is None else stat.S_IFMT(mode) | self.fixed_mode
        return _Inode(self._free_number(), mode, self.now())

    def _free_number(self):
        self._inodes += 1
        return self._inodes

    def _add(self, directory, name, mode):
        if name in directory.children:
            raise _error(errno.EEXIST)
        if self.full:
            raise _error(errno.ENOSPC)
        self._link((directory, name, self._new(mode)))

    def _open(self, path, writer):
        inode = self._find(path)
        if inode.children is not None:
            raise _error(errno.EISDIR)
        return self.open_file(self, inode, path, writer)

    def _move(self, old, new):
        inode = self._find(old)
        self._link((*self._locate(old), None), (*self._locate(new), inode))
        inode.ctime = self.now()
        self.changed(old)
        self.changed(new)

    def _link(self, *changes):
        self._undo.append([(each, name, self._set(each, name, inode)) for each, name, inode in changes])

    def _set(self, directory, name, inode):
        former = directory.children.pop(name, None)
        if inode is not None:
            directory.children[name] = inode
        return former

    def _commit(self, inodes):
        self._undo.clear()
        for inode in inodes:
            inode.durable = (inode.data, inode.mtime, inode.ctime)
            self._unsynced.pop(inode, None)

    def _locate(self, path):
        folder, _, name = path.rpartition(b"/")
        directory = self._find(folder)
        if directory.children is None:
            raise _error(errno.ENOTDIR)
        if len(name) > 255:
            raise _error(errno.ENAMETOOLONG)
        return directory, name

    def _find(self, path):
        if not path:
            return self._root
        directory, name = self._locate(path)
        if name not in directory.children:
            raise _error(errno.ENOENT)
        return directory.children[name]

    def _walk(self, directory, prefix):
        for name, inode in sorted(directory.children.items()):
            yield prefix + name, inode
            if inode.children is not None:
                yield from self._walk(inode, prefix + name + b"/")
