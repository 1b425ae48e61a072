"""Two devices on a made-up vault that has been in use, and a git repository with the same saves."""

import contextlib
import re
import subprocess

from ramet.crdt.author.notes.draft import Draft
from ramet.crdt.format.notes.content import Content, Form
from ramet.daemon.engine.clock import SystemClock
from ramet.daemon.engine.space import Space
from ramet.daemon.host.kinds import make_kind
from ramet.daemon.notes.content.reader import content_hash
from ramet.storage.files.disk import RealDisk
from ramet.storage.files.identity import load_identity
from tests.bench.notes import files_in
from tests.bench.vault import Writer, make_vault
from tests.e2e.harness import Cluster, eventually

USUAL, LARGE, LONG = "usual.md", "large.md", "long.md"
_ROUNDS = 6


class _UnsyncedDisk(RealDisk):
    def sync(self, name):
        """Making the history is not what is timed."""


class UsedVault:
    """`large.md` has 300 KB, `long.md` a fortieth of the saves, and one note in thirty is up for review."""

    def __init__(self, root, files, saves):
        root.mkdir(parents=True, exist_ok=True)
        self.root, self.files, self.saves = root, files, saves
        self.cluster = Cluster(root)
        self.a, self.b = map(self.cluster.device, "ab")
        self.repository = root / "git"
        kept = root / "addresses"  # which the two remember of each other
        if not kept.exists():
            kept.write_text(f"{self.a.address} {self.b.address}")
        for device, address in zip((self.a, self.b), kept.read_text().split(), strict=True):
            device.home.config_file.write_text(
                device.home.config_file.read_text().replace(device.address, address)
            )
            device.address = address

    def steps(self):
        """Each takes up where the last left off, also in a later run."""
        rounds = [lambda number=number: self._save_round(number) for number in range(_ROUNDS)]
        exports = [lambda number=number: self._export_round(number) for number in range(_ROUNDS)]
        for number, step in enumerate([self._pair, *rounds, self._clash, *exports, self._pack]):
            if not (done := self.root / f"step {number}").exists():
                step()
                done.touch()
                yield number

    @contextlib.contextmanager
    def running(self):
        self.b.start()
        self.a.start()
        try:
            self.settle()
            yield
        finally:
            for device in self.cluster.running():
                device.stop()

    def settle(self):
        eventually(
            lambda: all(peer["in_sync"] for each in (self.a, self.b) for peer in each.space()["peers"])
        )

    def git(self, *words, **options):
        return subprocess.run(
            ["git", "-C", self.repository, *words], check=True, capture_output=True, **options
        )

    def _pair(self):
        make_vault(self.a.folder, self.files)
        for name, size in (USUAL, 3000), (LARGE, 300_000), (LONG, 1000):
            self.a.write(name, Writer(size).note(size))
        subprocess.run(["cp", "-r", self.a.folder, self.root / "first"], check=True)
        self.a.start().share()
        self.b.start().join(self.a)
        self.settle()
        for device in self.cluster.running():
            device.stop()

    def notes(self):
        return [path for path in map(str, files_in(self.root / "first")) if path.endswith(".md")]

    def _sittings(self, round_number):
        """Each note with the texts that it is saved with in one round."""
        notes = self.notes()
        long_saves = self.saves // 40
        for number, path in enumerate(notes):
            saves = range(long_saves) if path == LONG else range(number, self.saves - long_saves, len(notes))
            start, stop = (len(saves) * each // _ROUNDS for each in (round_number, round_number + 1))
            lines = [b"\nentry %d\n" % save for save in saves[:stop]]
            first = (self.root / "first" / path).read_bytes()
            yield path, (first + b"".join(lines[: save + 1]) for save in range(start, stop))

    def open_space(self):
        """That of the first device, which must not be running."""
        state_dir = self.a.home.state_dir
        (directory,) = (state_dir / "spaces").iterdir()
        return Space(
            _UnsyncedDisk(directory), load_identity(RealDisk(state_dir)), SystemClock(), 1e9, make_kind
        )

    def _save_round(self, number):
        space = self.open_space()
        state = space.replica.state
        for path, texts in self._sittings(number):
            entry = state.entry(path.encode())
            version = entry.version
            for text in texts:
                content = Content(Form.PAGE, content_hash(text), len(text), entry.mtime_ns, False, text)
                with space.commit() as mint:
                    version = Draft(state, mint).save(version, b"note.md", content)
        space.replica.save_snapshot()
        with self.running():
            pass

    def _clash(self):
        for device in self.a, self.b:
            device.start()
            for path in {*self.notes()[::30], LARGE, LONG}:
                device.write(path, re.sub(r"entry (?=\d+\n$)", f"{device.name} ", device.read(path)))
            device.wait(local=True)
            device.stop()
        with self.running():
            pass

    def _export_round(self, number):
        def commit(files):
            yield b"commit refs/heads/main\ncommitter a <a@example.com> now\ndata 4\nsave\n"
            yield from parents
            parents.clear()
            for path, text in files:
                yield b"M 644 inline %b\ndata %d\n%b\n" % (path.encode(), len(text), text)

        subprocess.run(["git", "init", "-q", self.repository], check=True)
        parents = [b"from refs/heads/main^0\n"] if number else []
        command = ["git", "-C", self.repository, "fast-import", "--quiet", "--date-format=now"]
        with subprocess.Popen(command, stdin=subprocess.PIPE) as git:
            if not number:
                first = self.root / "first"
                git.stdin.writelines(commit((str(p), (first / p).read_bytes()) for p in files_in(first)))
            for path, texts in self._sittings(number):
                for text in texts:
                    git.stdin.writelines(commit([(path, text)]))
        assert git.returncode == 0

    def _pack(self):
        """Git at its best: with the index that lets `git log PATH` skip most commits."""
        self.git("checkout", "--force", "main")
        self.git("commit-graph", "write", "--reachable", "--changed-paths")
