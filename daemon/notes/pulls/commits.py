"""Asks git which bytes the folder's files had in the commits that a pull went past. It changes nothing."""

import contextlib
import os
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ramet.daemon.notes.record.basis.git_index import Repository
from ramet.storage.blobs.content import CHUNK_SIZE, digest

_MOST_MOVES, _MOST_COMMITS = 200, 5000
_PATIENCE = 60.0
_FILE_MODES = (b"100644", b"100755")


class Pull(NamedTuple):
    """Content hashes, from the commits after the one that was checked out before, up to the present one."""

    final: dict[bytes, bytes | None]
    """For each path that any of them changed, what the present commit has. None for no file."""
    written: set[bytes]
    replaced: set[bytes]
    removed: set[bytes]


def read_pull(repository: Repository, root: Path, since_ms: int) -> Pull | None:
    """None if no pull or checkout came since then, or git fails. Raises OSError if there is no git."""
    git = _Git(repository)
    with contextlib.suppress(subprocess.SubprocessError, ValueError):
        if ends := _ends_of_pull(git, since_ms // 1000):
            return _between(git, *ends, root.relative_to(repository.work_tree))
    return None


def _between(git: "_Git", before: str, head: str, folder: Path) -> Pull:
    commits = git.run("rev-list", f"--max-count={_MOST_COMMITS}", head, f"^{before}")
    prefix = b"".join(os.fsencode(part) + b"/" for part in folder.parts)
    options = "--stdin", "--no-commit-id", "--no-renames", "-r", "-m", "-z"
    fields = git.run("diff-tree", *options, given=commits).split(b"\0")
    paths, written, replaced, removed = (set[bytes]() for _ in range(4))
    for change, path in zip(fields[::2], fields[1::2], strict=False):
        old_mode, new_mode, old, new, _ = change[1:].split()
        if path.startswith(prefix):
            paths.add(path)
            if new_mode in _FILE_MODES:
                written.add(new)
            if old_mode in _FILE_MODES:
                (replaced if new_mode in _FILE_MODES else removed).add(old)
    present = {}
    for line in filter(None, git.run("ls-tree", "-r", "-z", "--full-tree", head).split(b"\0")):
        about, _, path = line.partition(b"\t")
        if path in paths and about.startswith(_FILE_MODES):
            present[path] = about.split()[2]
    hashes = git.content_hashes({*written, *replaced, *removed, *present.values()})
    final = {path[len(prefix) :]: hashes[present[path]] if path in present else None for path in paths}
    return Pull(final, *({hashes[blob] for blob in blobs} for blobs in (written, replaced, removed)))


def _ends_of_pull(git: "_Git", since: int) -> tuple[str, str] | None:
    options = "--no-show-signature", "--no-color", "--date=unix", "--format=%H %gd %gs"
    lines = git.run("log", "--walk-reflogs", f"--max-count={_MOST_MOVES}", *options).split(b"\n")
    moves = [line.decode(errors="replace").split(" ", 2) for line in lines if line]
    ends = None
    for (_, when, why), (before, _, _) in zip(moves, moves[1:], strict=False):
        if int(when.rpartition("{")[2].rstrip("}")) < since:
            break
        if not why.startswith("commit"):
            ends = before, moves[0][0]
    return ends


class _Git:
    def __init__(self, repository: Repository) -> None:
        # The repository is named, so that git never takes synced files for one. It may fetch nothing.
        self._command = ["git", f"--git-dir={repository.folder}", "-c", "core.fsmonitor=false"]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        self._environment = inherited | {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}

    def run(self, *words: str, given: bytes = b"") -> bytes:
        command, environment = [*self._command, *words], self._environment
        return subprocess.run(
            command, input=given, env=environment, capture_output=True, check=True, timeout=_PATIENCE
        ).stdout

    def content_hashes(self, blobs: Iterable[bytes]) -> dict[bytes, bytes]:
        """A blob that a partial clone lacks gets a hash that no file has."""
        command, pipe, hashes = [*self._command, "cat-file", "--batch"], subprocess.PIPE, {}
        with subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=self._environment
        ) as process:
            assert process.stdin and process.stdout
            for blob in blobs:
                process.stdin.write(blob + b"\n")
                process.stdin.flush()
                hashes[blob] = blob
                if len(header := process.stdout.readline().split()) == 3:
                    size = int(header[2])
                    lengths = (min(CHUNK_SIZE, size - offset) for offset in range(0, size, CHUNK_SIZE))
                    hashes[blob] = digest(b"".join(map(digest, map(process.stdout.read, lengths))))
                    process.stdout.read(1)
        return hashes
