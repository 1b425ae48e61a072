"""Programs that outlast one deed: editors, an indexer, writers that keep a file open, and git."""

import contextlib
import functools

from ramet.daemon.notes.disk.folder import OWN_FOLDER, is_within, parent_of
from tests.sim.edits import any_path, edited, first_text
from tests.sim.person import Actor
from tests.sim.saves import before_saving
from tests.sim.words import words_of


class _Program(Actor):
    def _pages(self):
        files = self._folder.files()
        return [path for path, data in files.items() if data is not None and not path.endswith(b".bin")]


class Editor(_Program):
    """Has one buffer. `text` is what it last loaded or saved, and None for a file that it has yet to make."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._reloads = self._rng.random() < 0.4
        self._checks_before_saving = self._rng.random() < 0.2
        self._way = self._rng.choice(["in place", "in place", "by rename", "anew", "with a backup", "slowly"])
        self.path = self._text = self._half_saved = None
        self._is_reloading = False

    def open(self, path=None):
        pages = self._pages() if self._rng.random() < 0.85 else None
        self.path = path or (self._rng.choice(pages) if pages else any_path(self._rng))
        self._load()

    def _load(self):
        self._text = self._folder.read(self.path)
        self._world.note(self._host.name, "loads", self.path, self._text)
        self._witness.loaded(self.path)

    def notice(self):
        if self._reloads and self.path and not self._is_reloading and self._is_behind():
            self._is_reloading = True
            self._world.after(self._rng.choice([0.01, 1]), self._reload)

    def _is_behind(self):
        return not self._half_saved and self._folder.peek(self.path) not in (None, self._text)

    def _reload(self):
        self._is_reloading = False
        if self.path and self._is_behind():
            self._load()

    def type_and_save(self):
        if self.path is None:
            self.open()
        path, seen, new = self.path, self._text, self._words.new
        data = first_text(self._rng, path, new) if seen is None else edited(self._rng, path, seen, new)
        replaced = self._folder.read(path) if self._checks_before_saving else self._folder.peek(path)
        save = before_saving(self._folder, path, seen, data, is_anew=self._way == "anew")
        with contextlib.suppress(OSError):
            self._write(path, replaced, data)
            self._text = data
            self._witness.buffer_saved(f"saves {self._way}", save)

    def _write(self, path, replaced, data):
        folder = self._folder
        if self._way == "slowly":
            folder.write_held(inode := folder.hold(path), b"")
            self._half_saved = half_saved = inode, data, inode.atime
            self._world.after(
                self._rng.choice([0.01, 2]), lambda: self._half_saved is half_saved and self.finish_saving()
            )
            return
        if self._way == "anew" and replaced is not None:
            folder.delete(path)
        if backs_up := self._way == "with a backup" and replaced is not None:
            self._words.may_be_lost(
                "in a backup that its editor made anew", words_of(folder.peek(path + b"~"))
            )
            folder.move(path, path + b"~")
        folder.save(path, data, atomic=self._way == "by rename")
        if backs_up:
            folder.delete(path + b"~")

    def finish_saving(self):
        if self._half_saved:
            (inode, data, accessed), self._half_saved = self._half_saved, None
            self._world.note(self._host.name, "ends its save")
            if inode.atime != accessed:
                self._witness.blurred_reads("read in the middle of a save")
            self._folder.write_held(inode, data)
            self._folder.let_go(inode)

    def die(self):
        self.path = self._half_saved = None


class Indexer(_Program):
    """Reads every file, at once or some time after each change."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._delay = self._rng.choice([None, None, None, 0.01, 2])
        self._indexed = None

    def notice(self):
        if self._delay and self._indexed is not self._folder.files():
            self._indexed = self._folder.files()
            self._world.after(self._delay, self.read_all)

    def read_all(self):
        for path in self._folder.files():
            self._folder.read(path)


class Appender(_Program):
    """Keeps a file open, as a logger does, and writes to that whatever becomes of its name."""

    _inode = path = None

    def write(self):
        folder = self._folder
        if self._inode is None:
            with contextlib.suppress(OSError):
                self.path = self._rng.choice(self._pages() or [b"log.md"])
                self._inode = folder.hold(self.path)
                self._is_unlinked_by_a_person = False
        if self._inode is None:
            return
        before, path = self._inode.data, folder.path_of(self._inode)
        data = before + b"\n" * (before[-1:] not in b"\n") + b"- %s\n" % (word := self._words.new())
        is_aside = not path or is_within(path, OWN_FOLDER)
        save = None if is_aside else before_saving(self._folder, path, before, data)
        folder.write_held(self._inode, data)
        if save:
            self._witness.saved("appends to the open", save)
        else:
            self._witness.appended_aside(path, before, data)
        if self._is_unlinked_by_a_person:
            self._words.may_be_lost("written to a file that a person had removed", [word])
        elif not folder.traits.abilities.leases and is_aside:
            self._words.may_be_lost("written to a replaced file, where there are no leases", [word])
        if self._rng.random() < 0.25:
            self.close()

    @contextlib.contextmanager
    def beside_a_person(self):
        had_a_name = self._inode and self._folder.path_of(self._inode)
        yield
        if had_a_name and self._inode and not self._folder.path_of(self._inode):
            self._is_unlinked_by_a_person = True

    def close(self):
        if self._inode:
            self._world.note(self._host.name, "closes its open file")
            self._folder.let_go(self._inode)
        self._inode = None

    def die(self):
        self._inode = None


class Git(_Program):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._commits = []
        self._head = {}

    def run(self):
        commands = [self._commit] + [self._switch, self._switch, self._reset] * bool(self._commits)
        self._rng.choice(commands)()
        folder = self._folder
        tracked = [path for path, data in self._head.items() if folder.peek(path) == data]
        folder.git_index = {(folder.inode_at(path).mtime, len(self._head[path])) for path in tracked}

    def _commit(self):
        files = self._folder.files()
        self._head = {path: self._folder.read(path) for path, data in files.items() if data is not None}
        self._commits.append(self._head)
        self._world.note(self._host.name, "commits")
        self._witness.blurred_reads("committed before the daemon looked, so git may have written it")

    def _switch(self):
        """To another branch, once all is committed."""
        target = self._rng.choice(self._commits)
        self._commit()
        self._check_out(target, functools.partial(self._witness.saved, "checks out"))

    def _reset(self):
        self._check_out(self._head, self._witness.discarded)

    def _check_out(self, target, tell):
        folder, before = self._folder, self._folder.files()
        gone = {
            path: before[path] for path in self._head if path not in target and before.get(path) is not None
        }
        for path in list(gone):
            self._world.note(self._host.name, "checks out no", path)
            folder.delete(path)
            while (path := parent_of(path)) and not folder.inode_at(path).children:
                folder.delete(path)
                gone[path] = None
        self._witness.deleted(gone)
        for path, data in target.items():
            if (replaced := folder.peek(path)) != data:
                save = before_saving(self._folder, path, replaced, data)
                with contextlib.suppress(OSError):
                    if replaced is not None:
                        folder.delete(path)
                    folder.save(path, data)
                    tell(save)
        self._head = target
