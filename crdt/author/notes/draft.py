"""Turning changes to the folder into ops.

Every call is given the versions that its caller saw, and acts on those, whatever peers have done since.
"""

from collections.abc import Iterable
from typing import Any

from ramet.crdt.author.notes.file_ops import FileOps
from ramet.crdt.author.notes.naming import MAX_FILES, RefusedError, check_name, unused_key
from ramet.crdt.author.notes.returns import deleted_version
from ramet.crdt.author.notes.saver import Rank, ReadBlob, Saver
from ramet.crdt.clock import Dot, writer_of
from ramet.crdt.format.notes import ops
from ramet.crdt.format.notes.content import Content, Form
from ramet.crdt.format.notes.entry import (
    FILE,
    FOLDER,
    IMPLIED_FOLDER,
    ROOT_VERSION,
    Version,
    dots_of,
    is_folder,
    is_recovered,
    key_of,
    make_version,
)
from ramet.crdt.format.notes.names import MAX_DEPTH, join, readable
from ramet.crdt.format.notes.privacy import closed_by
from ramet.crdt.format.notes.purges import PURGE, PURGE_DONE
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.format.notes.tree.folders import (
    CREATE_FOLDER,
    DELETE_FOLDER,
    DISMISS,
    MOVE_FOLDER,
    SET_PRIVACY,
)
from ramet.crdt.format.notes.tree.view import WAS_MOVED
from ramet.crdt.state import MAIN_TOPIC, Mint
from ramet.crdt.tree import ROOT


class Draft:
    """Turns one commit's changes to files and folders into ops.

    It only mints ops: the state shows them once the commit is applied. A version that one call returns can be
    given to a later call. Delete or move away what holds a name before giving that name to something else.
    """

    def __init__(self, state: NotesState, mint: Mint, read_blob: ReadBlob | None = None) -> None:
        self._state = state
        self._mint = mint
        self._files = FileOps(state, mint)
        self._saver = Saver(state, self._files, read_blob)
        self._file_count = state.file_count
        self._new_folders: dict[tuple[Dot, bytes], Version] = {}
        self._new_keys: set[bytes] = set()
        self._depths: dict[Dot, int] = {}
        self._vacated: set[Dot] = set()

    def offer_edit(self, base: Version, content_hash: bytes, payload: Any) -> None:
        """Spare a save of these bytes over `base` its diff."""
        self._saver.ready_edits[base, content_hash] = payload

    def knows_folder(self, version: Version) -> bool:
        return self._state.knows(version) or all(node in self._depths for node in dots_of(version))

    def create_folder(self, parent: Version, name: bytes, closed: int = 0) -> Version:
        """Makes no op if the folder is there."""
        check_name(name)
        node, parent_key = self._node(parent)
        existing = self._new_folders.get((node, name)) or self._shown_folder(node, name)
        if existing and self._vacated.isdisjoint(dots_of(existing)):
            return existing
        depth = self._depth_inside(node, name)
        known = self._state.folders.with_key
        key = unused_key(FOLDER, parent_key, name, lambda key: key in known or key in self._new_keys)
        dot = self._mint(MAIN_TOPIC, [CREATE_FOLDER, key, node, name])
        self._new_keys.add(key)
        self._depths[dot] = depth
        version = self._new_folders[node, name] = make_version(FOLDER, key, [dot])
        self.change_privacy(version, closed)
        return version

    def create(self, parent: Version, name: bytes, content: Content, apart_from: bytes = b"") -> Version:
        """If a peer has made a file of that name there, the two merge as if they were made apart."""
        check_name(name)
        if self._file_count >= MAX_FILES:
            raise RefusedError(f"a space holds at most {MAX_FILES:,} files; share the rest as another space")
        node, parent_key = self._node(parent)
        views = self._state.views
        topic = self._unseen_topic(node, name)
        if topic is None or topic == apart_from:
            topic = unused_key(
                FILE, parent_key, name, lambda key: key in views or self._files.has_touched(key)
            )
        self._file_count += 1
        return self._files.create(topic, node, name, content)

    def bring_back(self, parent: Version, path: bytes, content: Content) -> Version | None:
        """If these very bytes were deleted at `path`, go on with that file, and with peers' edits to it."""
        deleted = deleted_version(self._state, path, content.hash)
        if deleted is None or self._files.has_touched(key_of(deleted)) or self._file_count >= MAX_FILES:
            return None
        self._file_count += 1
        version = self._saver.save(deleted, path.rpartition(b"/")[2], content, returns=True)
        if any(not self._is_in(where.folder, parent) for where in self._files.places_of(version)):
            self._files.move(version, self._node(parent)[0], None)
        if content.closed & ~closed_by(self._files.closings(version)):
            self.change_privacy(version, content.closed)
        return version

    def save(
        self,
        base: Version,
        name: bytes,
        content: Content,
        additive: bool = False,
        drops: bool = False,
        rank: Rank = Rank.BY_TIME,
        revives: bool = False,
    ) -> Version:
        """Returns the version that is exactly `content`.

        An additive save removes nothing that `base` holds, so its version may hold more than `content`.
        `drops` has `review` list the lines that a file loses by this save, and `revives` those it regains.
        """
        version = (
            self._saver.add(base, name, content, rank)
            if additive
            else self._saver.save(base, name, content, drops, revives=revives)
        )
        if version != base:
            self._delete_duplicates(base)
        return version

    def save_stale(
        self,
        earlier: Version,
        current: Version,
        name: bytes,
        content: Content,
        drops: bool = False,
        revives: bool = False,
    ) -> Version:
        """Save bytes that seem to come from an editor which loaded `earlier`, and not `current`.

        That is a guess, so it must neither join two files nor replace a version that is shown as another
        file.
        """
        topic = key_of(earlier)
        if topic == key_of(current):
            # A save on top of Creates that have since left would join the two files again.
            log = self._state.logs.get(topic)
            lineages = log.lineages(dots_of(current))
            heads = [dot for dot in dots_of(earlier) if log.lineage(dot) in lineages]
            drops |= not heads
            if not heads and Form.BLOB in (content.form, (held := self._files.content(current)).form):
                self._files.set_aside(current, held)  # It has no lines that `review` could list.
            earlier = make_version(earlier[:1], topic, heads) if heads else current
            others = {dots_of(view.version) for _, view in self._state.wanted(topic)} - {dots_of(current)}
            if dots_of(earlier) in others:  # It is a file of its own by now.
                self._files.set_aside(earlier, self._files.content(earlier))
        return self.save(earlier, name, content, drops=drops, revives=revives)

    def content(self, version: Version) -> Content:
        """Also of a version that this commit made."""
        return self._files.content(version)

    def set_aside(self, base: Version, content: Content) -> None:
        """Show `content` under `Recovered/`, and leave the file as it is."""
        self._files.set_aside(base, content)

    def keep_in_history(self, base: Version, content: Content) -> None:
        self._files.keep_in_history(base, content)

    def edit_page(self, base: Version, payload: Any, mtime_ns: int) -> Version:
        """Save a payload that was made on `NotesState.page(base)`."""
        self._delete_duplicates(base)
        return self._saver.edit_page(base, payload, mtime_ns)

    def move(self, version: Version, parent: Version, name: bytes) -> Version:
        """Recovered things beneath a folder do not go with it: move each of them afterwards."""
        check_name(name)
        if version.startswith(IMPLIED_FOLDER):
            return self.create_folder(parent, name, self._state.projection.closed(version[1:]))
        if is_folder(version):
            self._move_folder(version, parent, name)
        elif is_recovered(version):
            return self._reinstate(version, parent, name)
        else:
            self._move_file(version, parent, name)
        return version

    def delete(self, version: Version) -> None:
        if is_folder(version):
            self.delete_folder(version, ())
            return
        self._delete_duplicates(version)
        self._keep_suffixes(version)
        self.withdraw(version)

    def withdraw(self, version: Version) -> None:
        """Delete only this file. Unlike `delete`, leave other files that want its path as they are."""
        self._files.delete(version, ops.DISCARD if is_recovered(version) else ops.DELETE)

    def delete_with_folder(self, contents: Iterable[Version]) -> None:
        """These files stay until their folder is deleted, which may be in a later commit."""
        for inner in contents:
            if not is_folder(inner):
                for duplicate in (*self._duplicates(inner), inner):
                    self._files.delete(
                        duplicate, ops.DISCARD if is_recovered(duplicate) else ops.DELETE_WITH_FOLDER
                    )

    def delete_folder(self, version: Version, contents: Iterable[Version]) -> None:
        """`contents` is all that was seen beneath it. Anything else there will be shown as recovered."""
        self.delete_with_folder(contents)
        if version.startswith(FOLDER):
            folders, nodes = self._state.folders, dots_of(version)
            unmoved = (node for node in nodes if node not in folders.moved and node not in self._vacated)
            keys = sorted({folders.keys.get(node, key_of(version)) for node in unmoved})
            spared = sorted(
                node for key in keys for node in folders.with_key.get(key, ()) if node not in nodes
            )
            # A Create on the same path that the caller has not seen yet is not spared.
            spared = [node for node in spared if not any(self._same_place(node, other) for other in nodes)]
            self._mint(MAIN_TOPIC, [DELETE_FOLDER, b"".join(nodes), keys, b"".join(spared)])
            self._vacated.update(nodes)

    def change_privacy(self, version: Version, closing: int, opening: int = 0) -> None:
        """Close a file or folder to some and open it to others. For the rest it stays as it is."""
        if version.startswith(IMPLIED_FOLDER):  # It has the privacy of the folder that it stands for.
            if closing:
                self.change_privacy(self._create_implied(version), closing)
        elif version.startswith(FOLDER):
            if closing or opening:
                nodes, held = dots_of(version), self._state.folders.privacy.of(dots_of(version) or [ROOT])
                closed = (closed_by(held) | closing) & ~opening
                self._mint(MAIN_TOPIC, [SET_PRIVACY, b"".join(nodes), closed, b"".join(sorted(held))])
        else:
            if is_recovered(version) and len(self._state.wanted(key_of(version))) > 1:
                opening = 0  # That would also open the file that it is a copy of.
            for each in (version, *self._duplicates(version)) if closing or opening else ():
                held = self._files.closings(each)
                self._files.set_privacy(each, (closed_by(held) | closing) & ~opening, b"".join(sorted(held)))

    def dismiss(self, item: bytes) -> None:
        """Take an item off the list for review, on every device."""
        self._mint(MAIN_TOPIC, [DISMISS, item])

    def purge(self, topics: Iterable[bytes], seen: Iterable[Dot]) -> None:
        """`seen` are the dots of those topics' ops."""
        highest = {writer_of(dot): dot for dot in sorted(seen)}
        self._mint(MAIN_TOPIC, [PURGE, b"".join(sorted(topics)), b"".join(sorted(highest.values()))])

    def report_purged(self, purges: Iterable[Dot]) -> None:
        self._mint(MAIN_TOPIC, [PURGE_DONE, b"".join(sorted(purges))])

    def _node(self, folder: Version) -> tuple[Dot, bytes]:
        """The node and key that things put into a folder go under."""
        if folder.startswith(IMPLIED_FOLDER):
            folder = self._create_implied(folder)
        nodes = dots_of(folder) or (ROOT,)
        if len(nodes) > 1:
            places = self._state.folders.places
            return min(nodes, key=lambda node: node not in places or places[node].deleted), key_of(folder)
        return nodes[0], key_of(folder)

    def _create_implied(self, implied: Version) -> Version:
        """Create the folders on the path of an implied folder, so that ops can name it."""
        path, folder = b"", ROOT_VERSION
        for name in implied[1:].split(b"/"):
            path = join(path, name)
            folder = self.create_folder(folder, name, self._state.projection.closed(path))
        return folder

    def _shown_folder(self, parent: Dot, name: bytes) -> Version | None:
        place = self._state.folders.places.get(parent)
        if place is None or place.deleted:
            return None
        version = self._state.projection.folders.get(join(place.path, name))
        return version if version and version.startswith(FOLDER) else None

    def _depth_inside(self, parent: Dot, name: bytes) -> int:
        place = self._state.folders.places.get(parent)
        depth = self._depths.get(parent, place.depth if place else 0) + 1
        if depth > MAX_DEPTH:
            raise RefusedError(f"{readable(name)} is more than {MAX_DEPTH} folders deep; move it higher up")
        return depth

    def _same_place(self, one: Dot, other: Dot) -> bool:
        places = self._state.folders.places
        return places.get(one, one) == places.get(other, other)

    def _unseen_topic(self, parent: Dot, name: bytes) -> bytes | None:
        """The topic of a peer's file that was created with this name, which the caller has not seen."""
        place = self._state.folders.places.get(parent)
        view = (
            self._state.projection.files.get(join(place.path, name)) if place and not place.deleted else None
        )
        if view is None or is_recovered(view.version) or view.flags & WAS_MOVED or view.name != name:
            return None
        return None if self._files.has_touched(key_of(view.version)) else key_of(view.version)

    def _move_folder(self, version: Version, parent: Version, name: bytes) -> None:
        folders, nodes = self._state.folders, dots_of(version)
        target, _ = self._node(parent)
        self._depths.update(dict.fromkeys(nodes, self._depth_inside(target, name)))
        again = not self._vacated.isdisjoint(nodes)
        moves = again or any(not self._is_in(folders.parent(node), parent) for node in nodes)
        renames = again or any(folders.name(node) != name for node in nodes)
        if moves or renames:
            self._mint(
                MAIN_TOPIC,
                [MOVE_FOLDER, b"".join(nodes), target if moves else None, name if renames else None],
            )
            self._vacated.update(nodes)

    def _move_file(self, version: Version, parent: Version, name: bytes) -> None:
        before = self._files.places_of(version)
        target, _ = self._node(parent)
        moves = any(not self._is_in(where.folder, parent) for where in before)
        renames = any(where.name != name for where in before)
        if moves or renames:
            self._delete_duplicates(version)
            self._keep_suffixes(version)
        self._files.move(version, target if moves else None, name if renames else None)

    @staticmethod
    def _is_in(node: Dot | None, folder: Version) -> bool:
        return folder.startswith(FOLDER) and node in (dots_of(folder) or (ROOT,))

    def _reinstate(self, version: Version, parent: Version, name: bytes) -> Version:
        """Move a recovered file by creating a new file, since a delete can never be undone."""
        closed = closed_by(self._files.closings(version))
        content = self._files.content(version)._replace(closed=closed)
        # Apart from the file that it lost to, or it would lose again.
        created = self.create(parent, name, content, apart_from=key_of(version))
        self.delete(version)
        return created

    def _duplicates(self, version: Version) -> list[Version]:
        """Other files with the same path and bytes. They are hidden behind this one."""
        return [
            duplicate.version
            for path, view in self._state.wanted(key_of(version))
            if view.version == version
            for duplicate in self._state.projection.claimants(path)
            if duplicate.hash == view.hash and duplicate != view
        ]

    def _delete_duplicates(self, version: Version) -> None:
        for duplicate in self._duplicates(version):
            if closed := closed_by(self._files.closings(duplicate)):
                self._files.set_privacy(version, closed, b"")  # The file must stay as private.
            self.withdraw(duplicate)

    def _keep_suffixes(self, version: Version) -> None:
        """Rename the files that lost this file's path to the suffixed names that they show under.

        Otherwise one of them would take over the path when this file leaves it.
        """
        projection = self._state.projection
        for path, view in self._state.wanted(key_of(version)):
            for claimant in projection.claimants(path) if view.version == version else ():
                shown = projection.path_of(path, claimant)
                own = not is_recovered(claimant.version) and not self._files.has_moved(claimant.version)
                if own and shown != path and claimant.hash != view.hash:
                    self._files.move(claimant.version, None, shown.rpartition(b"/")[2])
