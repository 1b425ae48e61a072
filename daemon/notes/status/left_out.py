"""Which of this device's attachments each peer ignores. Such a peer has the op, and is still no copy."""

import contextlib
import functools
from collections.abc import Iterator

import trio

from ramet.crdt.clock import clock_of, device_tag, wall_ms_of, writer_of
from ramet.crdt.errors import RametError
from ramet.crdt.format.notes.entry import dots_of, key_of
from ramet.crdt.format.notes.tree.view import IS_BLOB, View
from ramet.daemon.engine.kind import LeftOutFile, Peers
from ramet.daemon.engine.pace import breathe
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.sync.links import KEY_SIZE
from ramet.daemon.notes.ignore import Ignore
from ramet.daemon.notes.tracking.log_reading import state_of
from ramet.storage.errors import DamagedError
from ramet.storage.files.private import parsing

QUESTION = "left out"
_FILE = "left-out"
_PREFIX = 8
_PAUSE = 10.0
_PATIENCE = 60.0


async def answer(space: Space, ignore: Ignore) -> bytes | None:
    """The start of the hash of each attachment that only this device ignores. None if it has no such rule."""
    if not ignore.has_local_rules:
        return None
    ignored, kept = set[bytes](), set[bytes]()
    for path, view in _attachments(space):
        await breathe()
        (ignored if ignore.covers_locally(path, is_folder=False) else kept).add(view.hash[:_PREFIX])
    return b"".join(ignored - kept)


class LeftOut:
    """Owns each peer's last answer, and a sealed copy of it, since the peer may then be away for days.

    It serves reports and `wait` alone. Nothing is sent, kept or deleted because of it.
    """

    def __init__(self, space: Space) -> None:
        self._space = space
        self._peers: Peers | None = None

    @functools.cached_property
    def by_device(self) -> dict[bytes, list[LeftOutFile]]:
        """Only the devices that have rules of their own."""
        with contextlib.suppress(DamagedError, OSError), parsing(_FILE):
            stored = self._space.private.read(_FILE) or {}
            return {key: [LeftOutFile(*each) for each in files] for key, files in stored.items()}
        return {}

    async def follow_peers(self, peers: Peers) -> None:
        """Asks a peer when it connects or its rules may have changed. One with rules, after any news."""
        space, self._peers = self._space, peers
        asked: dict[bytes, object] = {}
        while True:
            seen = space.gossiped.count
            news = {
                peer: (link, link.extras, peer[:KEY_SIZE] in self.by_device and link.updates)
                for peer, link in space.gossip.links.items()
                if link.updates
            }
            due = [peer[:KEY_SIZE] for peer in news if news[peer] != asked.get(peer)]
            asked = dict(news)
            for key in due:
                with trio.move_on_after(_PATIENCE), contextlib.suppress(RametError):
                    await self.ask(key)
            await trio.sleep(_PAUSE if due else 1)  # So that a save does not wake this task each time.
            await space.gossiped.wait_past(seen)

    async def ask(self, key: bytes) -> None:
        space = self._space
        try:
            reply = self._peers and await self._peers.ask(key, QUESTION)
        except RametError:
            if not any(peer.startswith(key) for peer in space.linked()):
                raise
            reply = None  # Its release does not know the question.
        files = await self._own_among(reply) if isinstance(reply, bytes) else None
        if files != self.by_device.get(key):
            if files is None:
                del self.by_device[key]
            else:
                self.by_device[key] = files
            with contextlib.suppress(OSError):  # A full disk is reported by what needs it more.
                space.private.write(_FILE, self.by_device)
            space.changed.fire()

    async def _own_among(self, hashes: bytes) -> list[LeftOutFile]:
        """An attachment that another device saved has a copy there."""
        space, files = self._space, []
        ignored = {hashes[at : at + _PREFIX] for at in range(0, len(hashes), _PREFIX)}
        for path, view in _attachments(space) if ignored else ():
            await breathe()
            dot = max(dots_of(view.version))
            if view.hash[:_PREFIX] in ignored and device_tag(writer_of(dot)) == space.identity.tag:
                frames = space.replica.checkout.topic_frames(key_of(view.version))
                # After compaction, the save is in a base of another writer.
                for writer, seq in ([each for each in frames if each[0] == writer_of(dot)] or frames)[-1:]:
                    files.append(LeftOutFile(path, writer, seq, wall_ms_of(clock_of(dot)) / 1000))
        return files


def _attachments(space: Space) -> Iterator[tuple[bytes, View]]:
    files = state_of(space).projection.files.copy()
    return ((path, view) for path, view in files.items() if view.flags & IS_BLOB)
