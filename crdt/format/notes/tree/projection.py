"""Which entry each path shows. It mints no ops, and the order of the calls does not affect the result.

Directories on one path are one directory, and take precedence over files. Files that want one path get it in
order of rank, and the rest try it with a suffix. Those with the same bytes are shown once.
"""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

from ramet.crdt.clock import Dot
from ramet.crdt.format.notes.entry import (
    FOLDER,
    IMPLIED_FOLDER,
    RECOVERED_FILE,
    ROOT_VERSION,
    Entry,
    Version,
    key_of,
    make_version,
)
from ramet.crdt.format.notes.names import RECOVERED, join, with_suffix
from ramet.crdt.format.notes.privacy import closed_by
from ramet.crdt.format.notes.tree.folders import Folders, Place
from ramet.crdt.format.notes.tree.view import (
    CLOSED,
    HAS_DROPPED,
    IF_FOLDER_DELETED,
    IF_FOLDER_LIVES,
    TO_REVIEW,
    View,
)
from ramet.crdt.tree import ROOT


class _Claim(NamedTuple):
    """A file's attempt to get a path: attempt 0 is the wanted path, and later ones add a suffix.

    Claims compare by rank, and the lowest gets the path.
    """

    attempt: int
    tag: bytes
    placed: Dot
    view: View
    wanted: bytes

    @classmethod
    def first(cls, view: View, wanted: bytes) -> "_Claim":
        return cls(0, view.version[:1], view.placed, view, wanted)

    @property
    def path(self) -> bytes:
        if not self.attempt:
            return self.wanted
        return with_suffix(self.wanted, b"%b%b%d" % (key_of(self.view.version), self.placed, self.attempt))

    def next(self) -> "_Claim":
        return self._replace(attempt=self.attempt + 1)


def wanted_by(view: View, place: Place | None) -> tuple[bytes, View] | None:
    """The path that a view asks for and the view as shown there, or None if it is not shown."""
    if place is None or not view.flags & (IF_FOLDER_DELETED if place.deleted else IF_FOLDER_LIVES):
        return None
    path = join(place.path, view.name)
    if place.deleted or view.version.startswith(RECOVERED_FILE):
        return join(RECOVERED, path), view._replace(version=RECOVERED_FILE + view.version[1:])
    return path, view


class Projection:
    """Owns the entry at each path, and keeps it up to date as files and folders come and go.

    Each path shows at most one entry. A file that loses a path gets a suffix, and is hidden only behind a
    file with the same bytes. Callers must remove a file with the same path and view that they added.
    """

    def __init__(self, tree: Folders) -> None:
        self.files: dict[bytes, View] = {}
        self.folders: dict[bytes, Version] = {}
        self.flagged: dict[bytes, View] = {}
        """The files that may hold something to review."""
        self.total = 0
        """The sum of the entries' hashes."""
        self.changed: dict[bytes, None] | None = None
        """The paths that changed since the owner last reset it, or None if nobody is asking."""
        self._tree = tree
        self._nodes: dict[bytes, list[Dot]] = {}
        self._recovered_beneath: dict[bytes, int] = {}
        self._claimants: dict[bytes, list[View]] = {}
        """For the few contested paths, every file that wants the path."""
        self._suffixed: dict[bytes, _Claim] = {}
        self._refused_claims: dict[bytes, list[_Claim]] = {}
        """For each path, the claims that lost it. The best gets it when it is freed."""

    def entry(self, path: bytes) -> Entry | None:
        if view := self.files.get(path):
            return (
                view.at(path)._replace(closed=self.closed(path)) if path in self._claimants else view.at(path)
            )
        version = self.folders.get(path) if path else ROOT_VERSION
        return Entry(path, version, closed=self.closed(path)) if version else None

    def shows(self, path: bytes, version: Version, content_hash: bytes, closed: int) -> bool:
        if view := self.files.get(path):
            return view.version == version and view.hash == content_hash and self.closed(path) == closed
        return self.folders.get(path) == version and not content_hash and self.closed(path) == closed

    def closed(self, path: bytes) -> int:
        """Who may not read what is at `path`. A file is as private as each duplicate hidden behind it."""
        if view := self.files.get(path):
            closed = view.closed
            for claimant in self._claimants.get(path, ()):
                closed |= claimant.closed * (claimant.hash == view.hash)
            return closed
        closed = closed_by(self._tree.privacy.of(self._nodes.get(path, ()) if path else [ROOT]))
        if path in self._recovered_beneath and path != RECOVERED:
            closed |= self._tree.ever_closed(path[len(RECOVERED) + 1 :])
        return closed

    def note_privacy(self, path: bytes) -> None:
        """Report `path` as changed, because the privacy of a folder there may have changed."""
        if self.changed is not None:
            self.changed.update(dict.fromkeys((path, join(RECOVERED, path)) if path else [path]))

    def path_of(self, wanted: bytes, view: View) -> bytes:
        """The path at which a view is shown, or at which the duplicate that hides it is."""
        if wanted not in self._claimants:
            return wanted
        claim = next(claim for claim in self._claims(wanted) if claim.view.hash == view.hash)
        while self.files.get(claim.path) != claim.view:
            claim = claim.next()
        return claim.path

    def claimants(self, wanted: bytes) -> list[View]:
        """The views that want a path, or none if it is not contested."""
        return sorted(self._claimants.get(wanted, ()))

    def wanting(self, path: bytes) -> list[View]:
        """Like `claimants`, but with the file at a path that is not contested."""
        if path in self._claimants:
            return self.claimants(path)
        return [self.files[path]] if path in self.files else []

    def all_wanting(self, paths: list[bytes]) -> object:
        """A value that changes whenever `wanting` does for one of the paths."""
        return [*map(self.files.get, paths), *map(self._claimants.get, paths)]

    def add_folder(self, path: bytes, node: Dot) -> None:
        self._nodes.setdefault(path, []).append(node)
        self._show_folder(path)

    def remove_folder(self, path: bytes, node: Dot) -> None:
        self._nodes[path].remove(node)
        if not self._nodes[path]:
            del self._nodes[path]
        self._show_folder(path)

    def add_file(self, wanted: bytes, view: View) -> None:
        if view.version.startswith(RECOVERED_FILE):
            self._count_recovered(wanted, 1)
        if wanted in self.files or wanted in self.folders or wanted in self._claimants:
            self._change_claimants(wanted, [*self._contest(wanted), view])
        else:
            self._put(wanted, view)

    def remove_file(self, wanted: bytes, view: View) -> None:
        if wanted in self._claimants:
            claimants = list(self._claimants[wanted])
            claimants.remove(view)
            self._change_claimants(wanted, claimants)
        else:
            self._take(wanted)
            self._refill(wanted)
        if view.version.startswith(RECOVERED_FILE):
            self._count_recovered(wanted, -1)

    def _count_recovered(self, path: bytes, step: int) -> None:
        while path := path.rpartition(b"/")[0]:
            if count := self._recovered_beneath.pop(path, 0) + step:
                self._recovered_beneath[path] = count
            if count in (0, step) and self.changed is not None:
                self.changed[path] = None  # Its privacy depends on whether it holds any.
            self._show_folder(path)

    def _show_folder(self, path: bytes) -> None:
        version = None
        if nodes := self._nodes.get(path):
            version = make_version(FOLDER, self._tree.keys[min(nodes)], nodes)
        elif path in self._recovered_beneath:
            version = IMPLIED_FOLDER + path
        if version == (before := self.folders.get(path)):
            return
        if before is not None:
            self._note(path, self.folders.pop(path), -1)
        if version is None:
            self._refill(path)
            return
        self.folders[path] = version
        self._note(path, version, 1)
        if path in self.files:
            self._contest(path)
            self._seek(self._take(path))

    def _contest(self, wanted: bytes) -> list[View]:
        """Add the path's holder to its claimants, since it may now have to give way. Returns them all."""
        if wanted not in self._claimants and wanted in self.files and wanted not in self._suffixed:
            self._claimants[wanted] = [self.files[wanted]]
        return self._claimants.get(wanted, [])

    def _claims(self, wanted: bytes) -> Iterator[_Claim]:
        hashes = set()
        for claim in sorted(_Claim.first(view, wanted) for view in self._claimants.get(wanted, ())):
            if claim.view.hash not in hashes:
                hashes.add(claim.view.hash)
                yield claim

    def _change_claimants(self, wanted: bytes, claimants: list[View]) -> None:
        before = dict.fromkeys(self._claims(wanted))
        self._claimants[wanted] = claimants
        after = dict.fromkeys(self._claims(wanted))
        for claim in before:
            if claim not in after:
                self._refill(self._withdraw(claim))
        for claim in after:
            if claim not in before:
                self._seek(claim)
        if not claimants:
            del self._claimants[wanted]
        if self.changed is not None:
            self.changed[wanted] = None  # A hidden duplicate can change the shown file's privacy.

    def _seek(self, claim: _Claim) -> None:
        """Find a claim a path. A file that it displaces goes on to its own next attempt."""
        while True:
            path = claim.path
            if path not in self.folders:
                if path not in self.files:
                    self._grant(path, claim)
                    return
                if claim < self._holder(path):
                    displaced = self._take(path)
                    self._grant(path, claim)
                    claim = displaced
            self._refused_claims.setdefault(path, []).append(claim)
            claim = claim.next()

    def _withdraw(self, claim: _Claim) -> bytes:
        """Undo `claim` and its later attempts. Returns the path that this frees."""
        while claim in (waiting := self._refused_claims.get(path := claim.path, [])):
            waiting.remove(claim)
            if not waiting:
                del self._refused_claims[path]
            claim = claim.next()
        self._take(path)
        return path

    def _refill(self, path: bytes) -> None:
        """Give a freed path to the best claim that lost it, and then do the same for the path that frees."""
        while waiting := self._refused_claims.get(path):
            claim = min(waiting)
            freed = self._withdraw(claim)
            self._grant(path, claim)
            path = freed

    def _holder(self, path: bytes) -> _Claim:
        return self._suffixed.get(path) or _Claim.first(self.files[path], path)

    def _grant(self, path: bytes, claim: _Claim) -> None:
        if claim.attempt:
            self._suffixed[path] = claim
        self._put(path, claim.view)

    def _put(self, path: bytes, view: View) -> None:
        self.files[path] = view
        if view.flags & (TO_REVIEW | HAS_DROPPED) or view.version.startswith(RECOVERED_FILE):
            self.flagged[path] = view
        self._note(path, _fingerprint(view), 1)

    def _take(self, path: bytes) -> _Claim:
        claim = self._holder(path)
        self._suffixed.pop(path, None)
        self.flagged.pop(path, None)
        self._note(path, _fingerprint(self.files.pop(path)), -1)
        return claim

    def _note(self, path: bytes, fingerprint: bytes, sign: int) -> None:
        self.total += sign * int.from_bytes(hashlib.sha256(b"%b\0%b" % (path, fingerprint)).digest())
        if self.changed is not None:
            self.changed[path] = None


def _fingerprint(view: View) -> bytes:
    return b"%b%b%d,%d" % (view.version, view.hash, view.mtime_ns, view.flags & (3 | CLOSED))
