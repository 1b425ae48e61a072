"""Shows what is in a moved or deleted folder at its new paths, a few files at a time."""

from collections.abc import Mapping

from ramet.crdt.clock import Dot
from ramet.crdt.format.notes.tree.folders import Folders, Place
from ramet.crdt.format.notes.tree.projection import Projection, wanted_by
from ramet.crdt.format.notes.tree.view import IN_SEVERAL_FOLDERS, View
from ramet.crdt.state import MAIN_TOPIC


class FolderMoves:
    """Owns the list of what the projection still shows at a folder's former place.

    The projection is wrong while any is `pending`. It comes out the same in whatever order they are followed.
    """

    def __init__(
        self,
        folders: Folders,
        projection: Projection,
        views: Mapping[bytes, tuple[View, ...]],
        dirty: dict[bytes, None],
    ) -> None:
        self._folders = folders
        self._projection = projection
        self._views = views
        self._dirty = dirty
        self.pending: dict[Dot, dict[bytes, Place | None]] = {}
        """For each folder, the place under which each topic is shown. MAIN_TOPIC is the folder itself."""

    def add(self, node: Dot, before: Place | None, topics: Mapping[bytes, None]) -> None:
        shown_at: dict[bytes, Place | None] = dict.fromkeys(topics, before)
        shown_at[MAIN_TOPIC] = before
        self.pending[node] = shown_at | self.pending[node] if node in self.pending else shown_at

    def follow(self, most: int) -> None:
        while self.pending and most > 0:
            node, shown_at = self.pending.popitem()
            while shown_at and most > 0:
                self._follow(node, *shown_at.popitem())
                most -= 1
            if shown_at:
                self.pending[node] = shown_at

    def follow_file(self, topic: bytes) -> None:
        """Call before a topic's views change."""
        for view in self._views[topic]:
            if topic in (shown_at := self.pending.get(view.folder, {})):
                self._follow(view.folder, topic, shown_at.pop(topic))

    def _follow(self, node: Dot, topic: bytes, before: Place | None) -> None:
        projection, after = self._projection, self._folders.places.get(node)
        if topic == MAIN_TOPIC:
            if before and not before.deleted:
                projection.remove_folder(before.path, node)
            if after and not after.deleted:
                projection.add_folder(after.path, node)
            return
        for view in self._views[topic]:
            if view.folder == node:
                if wanted := wanted_by(view, before):
                    projection.remove_file(*wanted)
                if wanted := wanted_by(view, after):
                    projection.add_file(*wanted)
                if view.flags & IN_SEVERAL_FOLDERS:
                    self._dirty[topic] = None
