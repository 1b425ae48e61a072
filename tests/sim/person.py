"""What someone does in the folder of one device by hand. Each deed is told to the oracle."""

import contextlib

from ramet.daemon.notes.disk.folder import is_within, name_of
from tests.sim.edits import any_folder, any_path, edited, first_text
from tests.sim.saves import before_saving
from tests.sim.words import words_of


class Actor:
    """A person or program on one device."""

    def __init__(self, world, host, words, witness):
        self._world, self._rng = world, world.rng
        self._host = host
        self._words = words
        self._witness = witness

    @property
    def _folder(self):
        return self._host.folder


class Person(Actor):
    def _files(self):
        return [path for path, data in self._folder.files().items() if data is not None]

    def act(self):
        """Do anything usual."""
        paths, pages = self._folder.files(), [path for path in self._files() if not path.endswith(b".bin")]
        choices = [(self._create, 3)]
        choices += [(lambda: self._edit(self._rng.choice(pages)), 9)] * bool(pages)
        choices += [(self._move, 2), (self._delete, 1)] * bool(paths)
        with contextlib.suppress(OSError):  # such as a folder where a file was meant to go
            self._rng.choices(*zip(*choices, strict=True))[0]()

    def tinker(self):
        """Do something rarer."""
        rare = [self._copy, self._touch, self._append, self._carry_a_line] * bool(self._files())
        with contextlib.suppress(OSError):
            self._rng.choice([*rare, self._set_a_key])()

    def edit(self, path):
        """Or make it."""
        with contextlib.suppress(OSError):
            if self._folder.peek(path) is None:
                self._overwrite(path, first_text(self._rng, path, self._words.new))
            else:
                self._edit(path)

    def start_journal(self, path):
        with contextlib.suppress(OSError):
            self._overwrite(path, b"# Today\n\n## Plan\n- %s\n" % self._words.new())

    def _save(self, path, seen, data, atomic=None):
        save = before_saving(self._folder, path, seen, data)
        atomic = self._rng.random() < 0.5 if atomic is None else atomic
        self._folder.save(path, data, atomic)
        self._witness.saved("renames over" if atomic else "writes", save)

    def _overwrite(self, path, data):
        """As `cp` and `>` do. They are meant to replace the file, but their user has not looked at it."""
        replaced = self._folder.peek(path)
        self._save(path, None, data)
        self._words.may_be_lost("overwritten on purpose", words_of(replaced) - words_of(data))

    def _create(self):
        self._overwrite(path := any_path(self._rng), first_text(self._rng, path, self._words.new))

    def _edit(self, path):
        seen = self._folder.read(path)
        self._save(path, seen, edited(self._rng, path, seen, self._words.new))

    def _move(self):
        rng, folder, before = self._rng, self._folder, self._folder.files()
        old = rng.choice(list(before))
        if before[old] is None:
            new = any_folder(rng) + rng.choice([b"a", b"b", b"d"])
        else:
            new = rng.choice([any_path(rng), any_folder(rng) + name_of(old)])
        occupant = folder.spelled(new)
        if is_within(old, occupant) and (old != occupant or old == new):
            return
        moved, replaced = _beneath(before, old), _beneath(before, occupant) if occupant != old else {}
        saves = [before_saving(folder, new + path[len(old) :], None, data) for path, data in moved.items()]
        folder.move(old, new)
        for save in saves:
            if replaced.get(save.path) is not None and save.data is not None:
                self._witness.moved_over(save)
                del replaced[save.path]
        self._witness.deleted(replaced)
        self._witness.moved(old, folder.spelled(new), moved)

    def _delete(self):
        before = self._folder.files()
        self._folder.delete(path := self._rng.choice(list(before)))
        self._world.note(self._host.name, "deletes", path)
        self._witness.deleted(_beneath(before, path))

    def _copy(self):
        target = self._rng.choice([any_path(self._rng), self._rng.choice(self._files())])
        self._overwrite(target, self._folder.read(self._rng.choice(self._files())))

    def _touch(self):
        data = self._folder.read(path := self._rng.choice(self._files()))
        self._save(path, data, data)

    def _append(self):
        """To any kind of file, and perhaps with a byte that makes a page no longer one."""
        data = self._folder.peek(path := self._rng.choice(self._files()))
        self._save(path, data, data + self._rng.choice([b"\n", b"\n\xff "]) + self._words.new(), atomic=False)

    def _carry_a_line(self):
        source, target = self._rng.choices(self._files(), k=2)
        lines = (seen := self._folder.read(source)).split(b"\n")
        line = lines.pop(self._rng.randrange(len(lines)))
        owed = self._words.owed & words_of(line)
        self._save(source, seen, b"\n".join(lines))
        seen = self._folder.read(target)
        self._save(target, seen, seen + b"\n" + line)
        self._words.owed |= owed
        self._words.rely_on(self._host, owed)

    def _set_a_key(self):
        seen = self._folder.read(b"app.json")
        self._save(b"app.json", seen, edited(self._rng, b"app.json", seen or b"{}", self._words.new))


def _beneath(files, top):
    return {path: data for path, data in files.items() if is_within(path, top)}
