"""What the engine and the kinds need of remotes. The code behind it is loaded with a space's first remote."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from ramet.crdt.clock import Writer
from ramet.daemon.engine.sync.downloads import PieceReader
from ramet.storage.blobs.content import BlobRef


class RemoteView(Protocol):
    """One remote. The plain methods answer from its last listing, and do no I/O."""

    @property
    def name(self) -> str: ...

    @property
    def error(self) -> str | None:
        """Why the last sync failed, if it did."""

    def status(self) -> Mapping[str, object]:
        """Its entry under `remotes` in `status`."""

    def heads(self) -> Mapping[Writer, int]:
        """The last frame of each writer that it holds."""

    def dropped(self) -> Mapping[Writer, int]:
        """The last frame of each writer that it has dropped, in a space that drops old frames."""

    def lacks_blobs(self) -> bool:
        """Whether it is known to lack some blob that it should have."""

    def has_blob(self, ref: BlobRef) -> bool: ...

    def is_shared(self) -> bool:
        """Whether another device syncs with it too, in a space that drops old frames."""

    def is_compacted(self) -> bool:
        """Whether it has dropped the history that this device has folded or purged."""

    def interrupt(self) -> None:
        """End the sync that is under way, if there is one."""

    async def look(self) -> None:
        """Take in what is new there, and send nothing. Raises RametError or OSError if that fails."""


class RemotesView(Protocol):
    """All the remotes of one space."""

    @property
    def by_name(self) -> Mapping[str, RemoteView]: ...

    def piece_readers(self) -> Sequence[PieceReader]: ...

    def blob_version(self) -> object:
        """A value that changes whenever they may have gained blobs."""

    async def fetch_blobs(self, refs: list[BlobRef]) -> list[BlobRef]:
        """Returns those that did not arrive."""
