"""Matches new files with vanished ones, to find renames. It needs no events, only the disk."""

import contextlib
import os
from collections.abc import Callable, Generator

from ramet.crdt.author.notes.forms import IGNORE_FILE
from ramet.crdt.format.notes.entry import dots_of, key_of
from ramet.daemon.notes.content.reader import content_hash
from ramet.daemon.notes.disk.exact_folder import ExactFolder
from ramet.daemon.notes.disk.folder import Stat, name_of, parent_of
from ramet.daemon.notes.ignore.defaults import looks_temporary
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import Record, parked_path
from ramet.daemon.notes.scan.by_words import ByWords, Moves, shared_names
from ramet.daemon.notes.scan.doubted_deletions import DoubtedDeletions
from ramet.daemon.notes.scan.held_changes import HeldChanges
from ramet.daemon.notes.scan.likeness import READ_LIMIT
from ramet.daemon.notes.scan.scanner import Scanner
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.reads import Reads

_NEAREST_OF = 32


def _take_nearest(candidates: list[Record], path: bytes) -> Record:
    """Of files with the same bytes, the one whose path is most like `path`. Only the last few are tried."""
    last = range(len(candidates))[: -_NEAREST_OF - 1 : -1]
    return candidates.pop(max(last, key=lambda index: shared_names(candidates[index].path, path)))


class Renames:
    def __init__(
        self,
        now: Callable[[], float],
        folder: ExactFolder,
        ledger: Ledger,
        log: LogView,
        held_changes: HeldChanges,
        scanner: Scanner,
        reads: Reads,
    ) -> None:
        self._now = now
        self._folder = folder
        self._ledger = ledger
        self._log = log
        self._held_changes = held_changes
        self._scanner = scanner
        self._by_words = ByWords(folder, ledger, log, scanner, reads)
        self._doubted = DoubtedDeletions(log, held_changes, scanner, reads, self._by_words)

    def find(self) -> Generator[None, None, Moves]:
        """Yields between pieces of work. The ledger and the scanner's lists must not change meanwhile."""
        moves = yield from self._find_moves()
        if self._ledger.facts.get("rewound") is not None and self._scanner.files:
            from ramet.daemon.notes.scan.restored_files import identify

            # If it is the state that was restored, a file that is merely like an old one may be new.
            is_older, files = self._ledger.is_ahead_of_folder, self._scanner.files
            files = files if is_older else {path: found for path, found in files.items() if path not in moves}
            moves |= yield from identify(self._log.state, self._folder, files, by_words=is_older)
        for path in moves:
            self._scanner.deferred.pop(path, None)
        return moves

    def _find_moves(self) -> Generator[None, None, Moves]:
        ledger, files = self._ledger, self._scanner.files
        self._await_open_files()
        deleted = self._held_changes.deleted()
        linked = {r.path: r for path in self._scanner.links for r in ledger.subtree(path) if r.stat.is_file}
        if self._scanner.replaced or ((deleted or linked) and files):
            self._recall_deferred()
        replaced: Moves = {}
        for path in list(self._scanner.replaced):
            if path in files and (record := ledger.get(path)):
                if self._identity_of(record) != self._identity_at(path):
                    replaced[path] = record
                if not self._folder.abilities.stable_inodes:
                    yield
        self._scanner.replaced.clear()
        if not deleted and not linked:
            self._by_words.forget()
            if not replaced or len(files) == 1:
                return {}
        new = [path for path in files if path not in ledger and self._ledger.has_folder_above(path)]
        if not new and not replaced:
            return {}
        gone: dict[bytes, Record] = {}
        for record in filter(None, map(ledger.get, deleted)):
            if record.stat.is_file:
                gone[record.path] = record
            yield
        gone |= linked
        by_identity = {}
        for record in (*gone.values(), *replaced.values()):
            by_identity[self._identity_of(record)] = record
            yield
        moves: Moves = {}
        for path in (*new, *replaced):
            origin = by_identity.get(identity := self._identity_at(path))
            if origin and self._is_same_file(origin, path, files[path]):
                moves[path] = by_identity.pop(identity)
                gone.pop(origin.path, None)
                yield
        self._match_parked([path for path in new if path not in moves and b" (" in path], gone, moves)
        if gone and self._folder.abilities.folds:
            self._match_spellings([path for path in new if path not in moves], gone, moves)
        yield from self._match_bytes([path for path in new if path not in moves], gone, moves)
        gone = {path: record for path, record in gone.items() if path not in linked}
        yield from self._by_words.match([path for path in new if path not in moves], gone, moves)
        yield from self._doubted.mark([each for path, each in replaced.items() if path not in moves], gone)
        # A rule that a peer adds meanwhile must not follow the file to another name.
        moves = {path: origin for path, origin in moves.items() if IGNORE_FILE not in (path, origin.path)}
        leaving = {origin.path for origin in moves.values()}
        chosen: Moves = {}
        for path, origin in moves.items():
            if not (
                self._is_part_of_a_save(origin, path, moves, leaving)
                or self._has_later_own_saves(origin, path)
            ):
                chosen[path] = origin
            yield
        return chosen

    def _await_open_files(self) -> None:
        """Defer a moved file while its old name is being written: that save shows if it is a backup."""
        ledger, scanner = self._ledger, self._scanner
        dues = {
            record.stat.inode: due for path, due in scanner.writing.items() if (record := ledger.get(path))
        }
        for path, found in scanner.files.items() if dues else ():
            if found.inode in dues and path not in scanner.overdue and ledger.get(path) is None:
                scanner.deferred[path] = dues[found.inode]

    def _recall_deferred(self) -> None:
        """Consider deferred files too: a missing file may have moved there, or two names be swapped."""
        scanner = self._scanner
        for path in scanner.deferred:
            with contextlib.suppress(OSError):
                if (found := self._folder.stat(path)) and found.is_file:
                    scanner.files[path] = found
                    scanner.replaced[path] = None

    def _identity_of(self, record: Record) -> tuple[int, bytes]:
        return record.stat.inode, record.hash if self._is_told_by_bytes(record.stat) else b""

    def _identity_at(self, path: bytes) -> tuple[int, bytes]:
        found = self._scanner.files[path]
        if not self._is_told_by_bytes(found):
            return found.inode, b""
        return found.inode, content_hash(self._by_words.read(path) or b"")

    def _is_told_by_bytes(self, found: Stat) -> bool:
        """Without stable inodes the number stands for size and time, which many files may share."""
        return not self._folder.abilities.stable_inodes and found.size <= READ_LIMIT

    def _is_same_file(self, record: Record, path: bytes, found: Stat) -> bool:
        """An equal inode number is not enough, since the very next file may get a freed one."""
        if record.generation:
            return record.generation == self._folder.generation(path)
        return (record.stat.size, record.stat.mtime_ns) == (found.size, found.mtime_ns)

    def _match_parked(self, new: list[bytes], gone: Moves, moves: Moves) -> None:
        """We gave it that name ourselves, and a crash came before the ledger had noted that."""
        parked = {parked_path(record): path for path, record in gone.items() if record.unsure} if new else {}
        for path in filter(parked.__contains__, new):
            moves[path] = gone.pop(parked[path])

    def _match_spellings(self, new: list[bytes], gone: Moves, moves: Moves) -> None:
        """An editor that deletes a file to save it may make it again under its own spelling of the name."""
        folded = self._folder.abilities.folded
        spellings = {folded(path): path for path in gone}
        for path in new:
            if old := spellings.pop(folded(path), None):
                moves[path] = gone.pop(old)

    def _match_bytes(self, new: list[bytes], gone: Moves, moves: Moves) -> Generator[None, None, None]:
        """For files that were copied and then deleted. A large one is not read: at worst it is an edit."""
        sizes = {record.stat.size for record in gone.values()} - {0}
        alike: dict[tuple[object, ...], list[Record]] = {}
        for _, record in sorted(gone.items(), reverse=True):
            mark = record.hash if record.stat.size <= READ_LIMIT else record.stat.size
            for key in ((mark, name_of(record.path)), (mark, record.stat.mtime_ns), (record.hash, None)):
                alike.setdefault(key, []).append(record)
        for path in sorted(new):
            found = self._scanner.files[path]
            if found.size not in sizes:
                continue
            data = self._by_words.read(path)
            mark = found.size if data is None else content_hash(data)
            for detail in (name_of(path), found.mtime_ns, None):
                candidates = alike.get((mark, detail), [])
                while candidates and path not in moves:
                    if origin := gone.pop(_take_nearest(candidates, path).path, None):
                        moves[path] = origin
            yield

    def _has_later_own_saves(self, origin: Record, path: bytes) -> bool:
        """Whether this device saved later versions and, in a power cut, forgot from which file it took them.

        It may have been a new one under the old name, and then following this one would lose its text.
        """
        if not (origin.unsure and self._log.state.knows(origin.version)) or path == parked_path(origin):
            return False
        if any(entry.path == path for entry in self._log.state.entries_of(origin.version)):
            return False
        log = self._log.state.logs.get(key_of(origin.version))
        later = log.saves.keys() - log.ancestry(dots_of(origin.version)).keys()
        return self._log.has_own_op(later)

    def _is_part_of_a_save(self, origin: Record, path: bytes, moves: Moves, leaving: set[bytes]) -> bool:
        """Editors rename a temporary file over the note, or the note to a backup before they rewrite it."""
        occupant = self._ledger.get(path)
        if (
            occupant
            and path not in leaving
            and (looks_temporary(name_of(origin.path)) or self._by_words.is_edit_of(occupant))
        ):
            return True
        old_name, name = name_of(origin.path), name_of(path)
        like_backup = looks_temporary(name) or os.path.splitext(name)[1] != os.path.splitext(old_name)[1]
        if origin.path in self._scanner.files and origin.path not in moves:
            return like_backup or self._is_rewritten_after_backup(origin, path)
        change = self._held_changes.waiting.get(origin.path)
        # Moving onto another file deletes that one, unless it turns up elsewhere.
        may_go_on = path not in leaving if occupant else like_backup and origin.path not in moves
        if may_go_on and change and change.due > self._now():
            self._scanner.deferred[path] = change.due
            return True
        return False

    def _is_rewritten_after_backup(self, record: Record, copy: bytes) -> bool:
        """Whether `copy` is an editor's backup, and not a note that was renamed and then begun anew."""
        stem = os.path.splitext(name_of(record.path))[0]
        if parent_of(copy) == parent_of(record.path) and stem in name_of(copy):
            kept_its_size = 4 * self._scanner.files[record.path].size >= 3 * record.stat.size
            return kept_its_size and self._by_words.is_edit_of(record)
        data = self._by_words.read(record.path)
        return data is not None and content_hash(data) == record.hash
