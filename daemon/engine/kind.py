"""What the engine needs of a kind of space: notes, photos or logs."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

from ramet.crdt.clock import Writer
from ramet.crdt.errors import RametError
from ramet.crdt.state import ReadTopic, State
from ramet.storage.blobs.content import BlobRef, BlobSink, BlobSource

StateT = TypeVar("StateT", bound=State)


HOLD_PROBLEM = "a mass change is held"
"""How the problem that reports a hold begins."""


class Arrival(NamedTuple):
    """A file that the daemon wrote or removed. A kind with no folder gives an empty path."""

    path: bytes = b""
    was_there: bool = False
    is_there: bool = False


class LeftOutFile(NamedTuple):
    """An attachment that was saved here and that a peer ignores, with the frame and the time of that save."""

    path: bytes
    writer: Writer
    seq: int
    time: float


class Surroundings(NamedTuple):
    """What a space's settings must fit in with."""

    state_dir: Path
    same_kind: dict[str, dict[str, Any]]
    """The settings of this device's spaces of that kind, by name."""
    ids: dict[str, bytes]
    """The ids of those spaces."""


class Peers(Protocol):
    """What a kind may ask of the network, for its own space."""

    @property
    def is_greeting(self) -> bool:
        """Whether some device is in the middle of a handshake or of pairing."""

    async def ask(self, device_key: bytes, question: Any) -> Any:
        """That member's `Kind.answer`. Waits for as long as the link lasts; raises RametError without one."""


class Kind(ABC, Generic[StateT]):
    """The calls that the engine makes on a kind. Kinds extend `SpaceKind`, which gives them their space.

    Plain methods are called on the event loop's thread, and must be quick.
    """

    is_known: ClassVar[bool] = True
    """False for the stand-in for a later release's kind."""
    causal: ClassVar[bool] = False
    """A frame waits for those that its author had seen. Otherwise ops come in any order, with gaps."""
    windowed: ClassVar[bool] = False
    """Each device drops old frames by itself. There are no bases, and peers compare heads, not digests."""
    reports_arrivals: ClassVar[bool] = False
    """It calls `space.on_arrival` itself, once a change is on disk. Otherwise each batch of frames is one."""
    disposable: ClassVar[bool] = False
    """The user's data is also kept outside the state directory, so leaving may delete what is inside."""

    @classmethod
    def settings_for(cls, options: dict[str, Any], around: Surroundings, joining: bool) -> dict[str, Any]:
        """Check the options of a space about to be made or joined, and return this device's settings."""
        return options

    def require_receive_only_support(self) -> None:
        """Most kinds record facts of their own, such as which device holds a photo, so all must write."""
        raise RametError("only a notes space can have a receive-only device")

    @property
    @abstractmethod
    def state(self) -> StateT:
        """The replica's state. Do not keep it: a replay replaces it."""

    @abstractmethod
    def new_state(self, read_topic: ReadTopic) -> StateT:
        """An empty state. Checks make scratch ones, so it must have no side effects."""

    def opened(self) -> None:
        """The state is a new object: at start, and after a replay that a base, damage or a repair caused."""

    @abstractmethod
    async def serve(self, peers: Peers) -> None:
        """Run the kind's tasks, such as a folder's watcher, until cancelled.

        `space.changed` fires when there may be work.
        """

    def react(self) -> None:
        """A peer's message has changed the space. Quick work may follow now, without a task switch."""

    async def flush(self, rescan: bool = True) -> None:
        """Return once all that the user has handed over so far is durably recorded.

        Without `rescan`, a kind may rely on the changes that it has been told of.
        """

    def close(self) -> None:
        """The daemon is stopping; `serve` has ended."""

    def leave(self) -> None:
        """The space is being left, after `close`: remove what it put outside the state directory."""

    def busy(self) -> bool:
        """Whether work is under way that will end by itself. While idle, `state.digest()` must be cheap."""
        return False

    def stuck_reason(self) -> str | None:
        """Why the device lacks something that it should have, and will until someone acts. Must be cheap."""
        return None

    def is_holding(self) -> bool:
        """Whether a mass change waits to be confirmed or undone. Must be cheap."""
        return False

    def held_under(self, path: bytes) -> list[bytes]:
        """The paths of the held mass change that are at or beneath `path`."""
        return []

    def items_to_review(self) -> dict[bytes, bytes]:
        """The path of each, by its id. Must be cheap."""
        return {}

    def unrecorded_reason(self) -> str | None:
        """Why something that the user handed over is not in the log, though `flush` has returned."""
        return None

    def why_left_out(self, path: bytes) -> str | None:
        """Why a path in the space's folder is not synced, though the space may be in sync."""
        return None

    def left_out_by(self, device: bytes) -> list[LeftOutFile]:
        """As that member last said. Must be cheap."""
        return []

    async def ask_what_is_left_out(self, device: bytes) -> None:
        """Bring `left_out_by` up to date for a connected member."""

    def take_loss(self) -> str | None:
        """What will never reach this device or its peers. No wait can mend that, so it is given only once."""
        return None

    def status(self) -> dict[str, Any]:
        """Extra JSON keys for `status`. `summary` is one line; `progress` has `what`, `done`, `total`."""
        return {}

    def problems(self) -> list[str]:
        """For `status`: each with its cause and the next step."""
        return []

    async def check(self, repair: bool) -> list[str]:
        """For `doctor`: what is wrong with the kind's own data. Writes nothing unless `repair`."""
        return []

    def preview_pays(self, ops: int) -> bool:
        """Whether a newcomer should get the state ahead of a history of so many ops."""
        return ops >= 10_000

    def preview(self, state: StateT | None) -> None:
        """Show a peer's snapshot, read-only, while history arrives. None means that it has arrived."""

    def is_filling_from_preview(self) -> bool:
        """Whether history should slow down, so that what the preview shows is usable sooner."""
        return False

    async def answer(self, device: bytes, question: Any) -> Any:
        """Reply to another member's `Peers.ask`."""
        raise RametError("this kind of space takes no questions")

    async def answer_dry_run(self, question: Any) -> Any:
        """Reply to the `dry_run` of a device that has proved a code, and is no member yet."""
        raise RametError("this kind of space takes no questions")

    @classmethod
    async def dry_run(
        cls, settings: dict[str, Any], receive_only: bool, ask: Callable[[Any], Awaitable[Any]]
    ) -> dict[str, Any]:
        """What a join with these settings would do to the user's files, as JSON keys. It writes nothing."""
        return {}

    # Blobs. Peers and remotes move them; the kind says which, and where they are kept.

    def wanted_blobs(self) -> Iterable[BlobRef]:
        """Those missing here, most urgent first. Costs no more than the part that is consumed."""
        return ()

    def live_blobs(self) -> Iterable[BlobRef]:
        """All that the state refers to, held here or not. Remotes keep these."""
        return ()

    def current_among(self, live: list[BlobRef]) -> list[BlobRef]:
        """`live` without the blobs that only old versions need, which no device may have kept."""
        return live

    def dead_blobs(self) -> Iterable[BlobRef]:
        """Those that an op has deleted for good. Remotes drop these."""
        return ()

    def blob_mark(self) -> int | None:
        """A mark for the present moment, to pass to `blobs_since` later."""
        return None

    def blobs_since(self, mark: int | None) -> tuple[Iterable[BlobRef], Iterable[BlobRef]] | None:
        """Those that have become live, and those now dead. None if more may have changed."""
        return None

    @abstractmethod
    def blob_source(self, ref: BlobRef) -> BlobSource | None:
        """None if the blob is not held here."""

    @abstractmethod
    def blob_sink(self, ref: BlobRef) -> BlobSink | None:
        """None if the blob is no longer wanted."""

    def blob_arrived(self, ref: BlobRef) -> None:
        """The sink has finished and is closed."""
