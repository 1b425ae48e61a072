"""A folder of notes as a kind of space: what the daemon and other features may ask of it."""

import contextlib
import functools
import os
from collections.abc import Awaitable, Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import trio

from ramet.crdt.author.notes.draft import Draft
from ramet.crdt.clock import Dot
from ramet.crdt.errors import RametError
from ramet.crdt.format.notes.entry import key_of
from ramet.crdt.format.notes.names import readable
from ramet.crdt.format.notes.phones import FROM_PHONE
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.state import FIRST_RULES, Mint, ReadTopic
from ramet.daemon.engine.kind import LeftOutFile, Peers, Surroundings
from ramet.daemon.engine.pace import in_slices
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.space_kind import SpaceKind
from ramet.daemon.notes.content.reader import content_hash
from ramet.daemon.notes.disk.folder import Folder
from ramet.daemon.notes.disk.real_folder import RealFolder
from ramet.daemon.notes.driver import Driver
from ramet.daemon.notes.engine import Engine
from ramet.daemon.notes.pulls.arrivals import PullCheck
from ramet.daemon.notes.scan.held_changes import PhoneDeletes
from ramet.daemon.notes.settings import checked_settings, make_folder_if_new
from ramet.daemon.notes.status import left_out, report
from ramet.daemon.notes.status.purges import purge_problems
from ramet.daemon.notes.status.review_list import ReviewList
from ramet.storage.blobs.content import BlobRef, BlobSink, BlobSource

_LEAST_HISTORY = 2000


class NotesKind(SpaceKind[NotesState]):
    causal = True
    disposable = True
    reports_arrivals = True
    open_folder: Callable[[Path], Folder] = RealFolder
    """A simulator replaces this before `engine` is first used."""

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.root = Path(space.settings["path"])
        self.review = ReviewList(space)
        self._left_out = left_out.LeftOut(space)
        self.phone_deletes: list[PhoneDeletes] = []
        make_folder_if_new(space.settings)

    @classmethod
    def settings_for(cls, options: dict[str, Any], around: Surroundings, joining: bool) -> dict[str, Any]:
        return checked_settings(options, around, joining)

    def require_receive_only_support(self) -> None:
        pass

    @classmethod
    async def dry_run(
        cls, settings: dict[str, Any], receive_only: bool, ask: Callable[[Any], Awaitable[Any]]
    ) -> dict[str, Any]:
        from ramet.daemon.notes import join_plan

        return await join_plan.plan(settings, receive_only, ask)

    async def answer_dry_run(self, question: Any) -> Any:
        from ramet.daemon.notes import join_plan

        if self.space.joining:
            raise RametError("it is still waiting for its own history")
        await self.catch_up()
        return join_plan.answer(self.state, question)

    @functools.cached_property
    def engine(self) -> Engine:
        return Engine(self.space, self.open_folder(self.root))

    @functools.cached_property
    def _driver(self) -> Driver:
        return Driver(self.space, self.engine, self.root)

    @functools.cached_property
    def _pull_check(self) -> PullCheck:
        return PullCheck(self.space, self.engine, self.root)

    def new_state(self, read_topic: ReadTopic) -> NotesState:
        return NotesState(read_topic, content_hash)

    def opened(self) -> None:
        self.engine.state_replaced()
        if self.state.purges.topics:
            self.review.follow_bases()

    def preview_pays(self, ops: int) -> bool:
        # A preview has every page fetched a second time, so most of the history must be changes.
        entries = self.state.file_count + len(self.state.folders.places)
        return ops - entries >= max(entries, _LEAST_HISTORY)

    def preview(self, state: NotesState | None) -> None:
        self.engine.state_replaced(state)

    def is_filling_from_preview(self) -> bool:
        engine = self.engine
        is_fetching = engine.attachments.wants_small_files and not self.space.downloads.stalled
        return engine.log.preview is not None and not engine.fault and (is_fetching or engine.busy())

    # Running.

    async def serve(self, peers: Peers) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self.review.follow_log)
            nursery.start_soon(self._pull_check.serve)
            nursery.start_soon(self._left_out.follow_peers, peers)
            await self._driver.serve(peers)

    def react(self) -> None:
        self._driver.react()

    def close(self) -> None:
        self._driver.close()
        self.review.store()

    def leave(self) -> None:
        with contextlib.suppress(OSError):
            self.engine.installer.temporaries.remove_leftovers(also_own=True)
            self.engine.marker.remove()
        self.engine.folder.release()

    # For other features.

    @contextlib.contextmanager
    def minting(self, phone: str | None = None) -> Iterator[Mint]:
        """One commit that the folder is to follow. Refuses files that are left alone until an upgrade."""
        self.space.trust.refuse_if_receive_only()
        minted: dict[bytes, list[Dot]] = {}
        with self.space.commit() as mint:

            def checked_mint(topic: bytes, body: Any, rules: int = FIRST_RULES) -> Dot:
                if self.engine.log.awaits_upgrade(topic):
                    raise RametError(f"that cannot be changed here for now: {self.space.upgrade_advice()}")
                minted.setdefault(topic, []).append(dot := mint(topic, body, rules))
                return dot

            yield checked_mint
            for topic, dots in minted.items() if phone else ():
                mint(topic, [FROM_PHONE, b"".join(dots), phone], FIRST_RULES)

    @contextlib.contextmanager
    def drafting(self, phone: str | None = None) -> Iterator[Draft]:
        with self.minting(phone) as mint:
            yield Draft(self.state, mint)

    async def flush(self, rescan: bool = True) -> None:
        """Return once the log has all that is on disk, but for held changes, and the other way round.

        Attachments that are not here yet are not waited for. Raises RametError if the folder is unusable.
        """
        engine = self.engine
        await self._wait_out_phones()
        await self._driver.wait_until(lambda: not engine.busy(), rescan)
        checkpoints = engine.marker.hurry()  # So that a power loss leaves nothing in doubt.
        self._driver.wake()
        while engine.marker.checkpoints < checkpoints:
            await self._driver.next_step()

    def require_history(self) -> None:
        if self.space.joining:
            raise RametError("this device is still fetching the history; try again after `ramet wait`")

    async def catch_up(self) -> None:
        """A quick `flush`, for before and after a commit of one's own. It does not wait out any grace."""
        engine = self.engine
        unwatched = not self._driver.sees_all_changes
        await self._driver.wait_until(
            lambda: not (engine.is_behind or engine.installer.paths), rescan=unwatched
        )

    async def wait_out_graces(self) -> None:
        """Return once no delete, and no save that cut a file short, waits to be recorded."""
        await self._wait_out_phones()
        held_changes = self.engine.held_changes
        if held_changes.waiting and not held_changes.need_confirmation:
            await self._driver.wait_until(lambda: not self.engine.busy(), rescan=False)

    async def _wait_out_phones(self) -> None:
        for deletes in list(self.phone_deletes):
            await deletes.wait_out_grace()

    def held_under(self, path: bytes) -> list[bytes]:
        of_phones = [held for deletes in self.phone_deletes for held in deletes.held_under(path)]
        return self.engine.held_changes.held_under(path) + of_phones

    async def revert_held(self, path: bytes) -> None:
        """Raises RametError if some cannot be written back yet. The others are."""
        records = filter(None, map(self.engine.ledger.get, self.held_under(path)))
        left = sorted(each.path for each in records if self.engine.log.awaits_upgrade(key_of(each.version)))
        self.engine.mass_change.revert(path)
        for deletes in self.phone_deletes:
            deletes.revert(path)
        await self.flush()
        if left:
            others = f" and {len(left) - 1:,} more" * (len(left) > 1)
            raise RametError(
                f"the change is undone, but {readable(left[0])}{others} cannot be written back for now: "
                f"{self.space.upgrade_advice()}"
            )

    async def confirm(self) -> int:
        with contextlib.suppress(RametError):  # A missing marker is one of the things to confirm.
            await self.flush()
        released = await in_slices(self.engine.confirming()) + sum(
            deletes.confirm() for deletes in self.phone_deletes
        )
        await self.flush()
        return released

    # Reports.

    def busy(self) -> bool:
        is_busy = self._pull_check.busy() or self.engine.busy()
        return is_busy or any(deletes.busy() for deletes in self.phone_deletes)

    def stuck_reason(self) -> str | None:
        return report.stuck_reason(self.engine)

    def is_holding(self) -> bool:
        held = self.engine.held_changes
        is_held_on_disk = held.need_confirmation and bool(held.waiting)
        return is_held_on_disk or any(deletes.held_under(b"") for deletes in self.phone_deletes)

    def items_to_review(self) -> dict[bytes, bytes]:
        return {item.id: item.path for item in self.review.latest}

    def unrecorded_reason(self) -> str | None:
        return report.unrecorded_reason(self.engine)

    def why_left_out(self, path: bytes) -> str | None:
        return report.why_left_out(self.engine, path, self.root / os.fsdecode(path)) if path else None

    def left_out_by(self, device: bytes) -> list[LeftOutFile]:
        files = self._left_out.by_device.get(device, [])
        return [file for file in files if file.path in self.state.projection.files]

    async def ask_what_is_left_out(self, device: bytes) -> None:
        await self._left_out.ask(device)

    async def answer(self, device: bytes, question: Any) -> Any:
        if question != left_out.QUESTION:
            raise RametError("that question is not known here; upgrade this device")
        return await left_out.answer(self.space, self.engine.ignore)

    def status(self) -> dict[str, Any]:
        counts = {"review": self.review.count(), "held": len(self.held_under(b""))}
        return {"path": str(self.root), **counts, **report.status_of(self.engine)}

    def problems(self) -> list[str]:
        of_phones = [problem for deletes in self.phone_deletes for problem in deletes.problems()]
        return (
            report.problems_of(self.engine)
            + purge_problems(self.engine)
            + self._driver.problems()
            + of_phones
        )

    async def check(self, repair: bool) -> list[str]:
        if self.engine.fault:
            return [self.engine.fault]
        records = [record for record in self.engine.ledger.records() if record.stat.is_file]
        changed = await trio.to_thread.run_sync(
            report.silently_changed, records, self.engine.folder.for_another_thread()
        )
        changed = [record for record in changed if self.engine.ledger.get(record.path) == record]
        if repair and changed:
            self.engine.doubts.add([record.path for record in changed])
            for record in changed:
                self.engine.hint(record.path)
            await self.flush()
            return []
        return [
            f"{readable(record.path)} is not as recorded, though nothing wrote to it; check the disk, then "
            "`ramet doctor --repair` merges the two and deletes nothing"
            for record in changed
        ] or report.unwritten(self.engine)

    # Blobs.

    def wanted_blobs(self) -> Iterable[BlobRef]:
        return () if self.engine.fault else self.engine.attachments.wanted()

    def live_blobs(self) -> Iterable[BlobRef]:
        return [BlobRef(*each) for each in self.state.retained_blobs.items()]

    def current_among(self, live: list[BlobRef]) -> list[BlobRef]:
        shown = dict(self.state.blobs()) if live else {}
        return [ref for ref in live if ref.id in shown]

    def blob_source(self, ref: BlobRef) -> BlobSource | None:
        return self.engine.attachments.source(ref)

    def blob_sink(self, ref: BlobRef) -> BlobSink | None:
        return None if self.engine.fault else self.engine.attachments.sink(ref)

    def blob_arrived(self, ref: BlobRef) -> None:
        self.engine.attachments.arrived(ref)
