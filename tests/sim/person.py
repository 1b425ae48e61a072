"""Someone who writes on every device, and keeps a list of the words that must survive."""

import contextlib
import json
import re
from collections import Counter

_WORD = re.compile(rb"w\d+x")
_FOLDERS = [b"", b"", b"a/", b"b/", b"a/c/"]
_NAMES = [b"journal.md", b"journal.md", b"todo.md", b"Untitled.md", b"n.txt", b"pic.bin"]


def _count_words(files):
    return Counter(word for data in files.values() if data for word in _WORD.findall(data))


def words_in(files):
    return set(_count_words(files))


class Person:
    def __init__(self, world):
        self._world = world
        self._rng = world.rng
        self.typed = set()
        self.owed = set()
        """Every word is typed once. It is owed until it is knowingly deleted or lost unacknowledged."""
        self.unacknowledged = {}

    def act(self, host, path=None):
        """Do anything usual, or start the page at `path` from a template."""
        before, rng = host.folder.files(), self._rng
        files = [path for path, data in before.items() if data is not None]
        pages = [path for path in files if not path.endswith(b".bin")]
        choices = [(self._create, 3)]
        choices += [(lambda f: self._edit(f, (path := rng.choice(pages)), before[path]), 9)] * bool(pages)
        choices += [(lambda f: self._move(f, rng.choice(list(before))), 2)] * bool(before)
        choices += [(lambda f: f.delete(rng.choice(list(before))), 1)] * bool(before)
        if path:
            choices = [(lambda f: f.save(path, b"# Today\n\n## Plan\n- %s\n" % self._word()), 1)]
        self._do(host, rng.choices(*zip(*choices, strict=True))[0])

    def tinker(self, host):
        """Do something rarer."""
        files = {path: data for path, data in host.folder.files().items() if data is not None}
        rare = [self._copy, self._touch, self._append, self._carry_a_line, self._set_a_key]
        action = self._rng.choice(rare if files else rare[-1:])
        self._do(host, lambda folder: action(folder, files))

    def _do(self, host, action):
        before = host.folder.files()
        with contextlib.suppress(OSError):  # such as a folder where a file was meant to go
            action(host.folder)
        after = host.folder.files()
        self._world.note("act", host.name, after)
        new = words_in(after) - self.typed - words_in(before)
        self.typed |= new
        # While a peer's move is half here a word stands twice, and either copy may be the one that stays.
        self.owed = (self.owed | new) - set(_count_words(before) - _count_words(after))
        self.unacknowledged.setdefault(host, set()).update(new)

    def acknowledge(self, host):
        self.unacknowledged.pop(host, None)

    def forgive_unacknowledged(self, host):
        self.owed -= self.unacknowledged.pop(host, set())

    def _word(self, more=0):
        return b"w%dx" % (len(self.typed) * 10 + more)

    def _path(self):
        return self._rng.choice(_FOLDERS) + self._rng.choice(_NAMES)

    def _create(self, folder):
        path = self._path()
        if path.endswith(b".bin"):
            data = b"\xff " + self._word() + bytes(self._rng.choice([10, 20_000]))
        else:
            data = self._rng.choice([b"", b"# Today\n\n- \n", b"---\ntags: [a]\n---\n"])
            data += self._rng.choice(
                [b"", b"- %s\n" % self._word(), b"%s\n\n%s" % (self._word(), self._word(1))]
            )
        folder.save(path, data, atomic=self._rng.random() < 0.5)

    def _move(self, folder, path):
        rng, name = self._rng, path.rpartition(b"/")[2]
        if b"." not in name:
            folder.move(path, rng.choice(_FOLDERS) + rng.choice([b"a", b"b", b"d"]))
        else:
            folder.move(path, rng.choice([self._path(), rng.choice(_FOLDERS) + name]))

    def _edit(self, folder, path, data):
        rng, lines = self._rng, data.split(b"\n")
        at = rng.randrange(len(lines))
        match rng.randrange(7):
            case 0 | 1:
                lines.insert(at + 1, b"%s- %s" % (b"  " * rng.randrange(3), self._word()))
            case 2 | 3:
                lines[at] += b" " + self._word()
            case 4:
                del lines[at]
            case 5:
                lines.insert(rng.randrange(len(lines)), rng.choice([b"", b"  "]) + lines.pop(at))
            case 6:
                lines[at] = _WORD.sub(self._word(), lines[at], count=1)
        folder.save(path, b"\n".join(lines), atomic=rng.random() < 0.5)

    def _copy(self, folder, files):
        target = self._rng.choice([self._path(), self._rng.choice(list(files))])
        folder.save(target, files[self._rng.choice(list(files))], atomic=self._rng.random() < 0.5)

    def _touch(self, folder, files):
        folder.save(path := self._rng.choice(list(files)), files[path])

    def _append(self, folder, files):
        """To any kind of file, and perhaps with a byte that makes a page no longer one."""
        folder.append(self._rng.choice(list(files)), self._rng.choice([b"\n", b"\n\xff "]) + self._word())

    def _carry_a_line(self, folder, files):
        source, target = self._rng.choices(list(files), k=2)
        lines = files[source].split(b"\n")
        line = lines.pop(self._rng.randrange(len(lines)))
        folder.save(source, b"\n".join(lines))
        folder.append(target, b"\n" + line)

    def _set_a_key(self, folder, files):
        try:
            value = json.loads(files[b"app.json"])
        except (KeyError, ValueError):
            value = {}
        folder.save(
            b"app.json", json.dumps(value | {self._rng.choice("abc"): self._word().decode()}).encode()
        )
