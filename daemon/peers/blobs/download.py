"""Fetches a space's wanted blobs from its linked peers, each blob from one peer at a time."""

from __future__ import annotations

import itertools
from collections import deque

import trio

from ramet.daemon.engine.signal import Signal
from ramet.daemon.engine.space import Space
from ramet.daemon.peers.blobs.transfer import CHUNKS_AHEAD, RelayedPieces, Transfer
from ramet.daemon.peers.transport.connection import Channel
from ramet.protocol.requests import MAX_PIECES, Detail, Piece, Request, request_for
from ramet.protocol.wire import ProtocolError
from ramet.storage.blobs.content import CHUNK_SIZE, BlobRef

_MAX_TRANSFERS = 96
_MAX_WEIGHT = 3 * CHUNKS_AHEAD * CHUNK_SIZE
_BATCH_SIZE = 4 * CHUNK_SIZE
"""The bytes that are handed to a worker thread at once."""
_SCAN = 256
_FIRST_RETRY, _LAST_RETRY, _LAST_RETRY_AFTER_ERROR = 2, 600, 30
_PROBLEM = "downloads"


class Downloaders:
    """The downloaders of one space, one for each linked peer.

    It marks the space's downloads as stalled once no peer has any of the wanted blobs.
    """

    def __init__(self, space: Space) -> None:
        self.space = space
        self.active: list[Downloader] = []
        self.progressed = Signal()
        self.scope = trio.CancelScope()
        """Cancelled when the space is left."""
        space.downloads.fetchers.append(self._fetch)

    def fill(self) -> None:
        if self.scope.cancel_called:
            return
        for downloader in self.active:
            downloader.fill()
        if all(downloader.exhausted for downloader in self.active):
            self.space.downloads.stalled = any(True for _ in self.space.downloads.wanted())

    async def _fetch(self, ref: BlobRef) -> bool:
        for downloader in list(self.active):
            if await downloader.fetch(ref):
                return True
        return False


class Downloader:
    """Fetches wanted blobs from one peer, with enough requests outstanding to keep the connection busy.

    It owns its transfers, and gives up the unfinished ones when the link ends, so that another peer can
    resume them. `channel` has been opened for blobs.
    """

    def __init__(self, downloaders: Downloaders, peer: bytes, channel: Channel) -> None:
        self._downloaders = downloaders
        self._space = downloaders.space
        self._peer = peer
        self._channel = channel
        self._transfers: dict[BlobRef, Transfer] = {}
        self._weight = 0
        self._asked: deque[tuple[Transfer | RelayedPieces, int | Detail]] = deque()
        self._candidates: deque[BlobRef] = deque()
        self._passed_over: set[BlobRef] = set()
        self._asked_all = False
        self._write_failed = False
        self._blob_version = self._space.links.blob_version(peer)

    @property
    def exhausted(self) -> bool:
        """Whether this peer has none of the wanted blobs, and has gained none since it was asked."""
        idle = self._asked_all and not self._transfers and not self._write_failed
        return idle and (
            not self._passed_over or self._blob_version == self._space.links.blob_version(self._peer)
        )

    async def run(self) -> None:
        self._downloaders.active.append(self)
        self._space.downloads.piece_readers.append(self._read_pieces)
        self._space.changed.fire()  # A remote may be waiting for what this peer has.
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._ask_again)
                self._downloaders.fill()
                while True:
                    await self._take_answers()
        finally:
            self._downloaders.active.remove(self)
            self._space.downloads.piece_readers.remove(self._read_pieces)
            for transfer in list(self._transfers.values()):
                self._end(transfer)
            self._downloaders.progressed.fire()
            self._downloaders.fill()

    async def fetch(self, ref: BlobRef) -> bool:
        """Get one blob now, beside whatever else is on its way."""
        downloaders = self._downloaders
        if self not in downloaders.active or (transfer := self._start(ref)) is None:
            return False
        self._ask([transfer.first_piece()])
        while self._transfers.get(ref) is transfer:
            await downloaders.progressed.wait_past(downloaders.progressed.count)
        return transfer.finished

    async def _read_pieces(self, pieces: list[Piece]) -> list[bytes]:
        downloaders, relayed = self._downloaders, RelayedPieces()
        if self in downloaders.active:
            self._asked.extend((relayed, index) for _, index in pieces)
            for start in range(0, len(pieces), MAX_PIECES):
                self._channel.send(request_for(pieces[start : start + MAX_PIECES]))
        while len(relayed.answers) < len(pieces) and self in downloaders.active:
            await downloaders.progressed.wait_past(downloaders.progressed.count)
        return relayed.answers + [b""] * (len(pieces) - len(relayed.answers))

    def fill(self) -> None:
        pieces, scanned = [], False
        while len(self._transfers) < _MAX_TRANSFERS and self._weight < _MAX_WEIGHT:
            if not self._candidates and not scanned:
                self._scan()
                scanned = True
            if not self._candidates:
                break
            if transfer := self._start(self._candidates.popleft()):
                pieces.append(transfer.first_piece())
        self._ask(pieces)
        if self._passed_over:
            self._downloaders.progressed.fire()

    def _scan(self) -> None:
        under_way, passed_over = self._space.downloads.under_way, self._passed_over
        fresh = (
            ref for ref in self._space.downloads.wanted() if ref not in passed_over and not under_way(ref)
        )
        # Each scan walks past all that this peer lacks, so scans must get rarer as that grows.
        most = max(_SCAN, len(passed_over))
        self._candidates.extend(itertools.islice(fresh, most))
        self._asked_all = len(self._candidates) < most

    def _start(self, ref: BlobRef) -> Transfer | None:
        try:
            sink = self._space.downloads.start(ref)
        except OSError as error:
            self._note_failure(ref, error)
            return None
        if sink is None:
            return None
        transfer = self._transfers[ref] = Transfer(ref, sink)
        self._weight += transfer.weight
        return transfer

    def _ask(self, pieces: list[Request]) -> None:
        if pieces:
            self._asked.extend((self._transfers[ref], index) for ref, index in pieces)
            self._channel.send(request_for(pieces))

    async def _take_answers(self) -> None:
        copying = [transfer for transfer in self._transfers.values() if transfer.can_copy]
        answers = [] if copying else [await self._channel.receive()]
        size = sum(map(len, answers))
        while self._channel.inbox and size < _BATCH_SIZE:
            answers.append(self._channel.receive_nowait())
            size += len(answers[-1])
        if len(answers) > len(self._asked):
            raise ProtocolError("the peer sent a piece of a blob that was not asked for")
        batch = [(*self._asked.popleft(), answer) for answer in answers]
        await trio.to_thread.run_sync(_store, batch, copying)
        pieces = []
        for transfer in dict.fromkeys(copying + [each for each, _, _ in batch if isinstance(each, Transfer)]):
            transfer.over |= self._space.paused  # It is taken up again after the pause.
            if not transfer.over:
                pieces += transfer.next_pieces()
            elif self._transfers.get(transfer.ref) is transfer:
                self._end(transfer)
        if size:
            self._space.downloads.stalled = False
        self._ask(pieces)
        self._downloaders.progressed.fire()
        self._downloaders.fill()

    def _end(self, transfer: Transfer) -> None:
        ref = transfer.ref
        transfer.close()
        del self._transfers[ref]
        self._weight -= transfer.weight
        self._space.downloads.end(ref, transfer.finished)
        if transfer.error:
            self._note_failure(ref, transfer.error)
        elif not transfer.finished:
            self._passed_over.add(ref)

    def _note_failure(self, ref: BlobRef, error: OSError) -> None:
        self._passed_over.add(ref)
        self._write_failed = True
        self._space.problems[_PROBLEM] = (
            f"a file from another device could not be stored: {error.strerror}; "
            "make room or correct that, and it will be fetched again"
        )
        self._space.settled()

    async def _ask_again(self) -> None:
        """Ask again for the blobs that the peer lacked, once it gains some, or after a long while."""
        space, progressed, pause = self._space, self._downloaders.progressed, _FIRST_RETRY
        while True:
            while not (self._passed_over and self._asked_all and not self._candidates):
                await progressed.wait_past(progressed.count)
            with trio.move_on_after(min(pause, _LAST_RETRY_AFTER_ERROR) if self._write_failed else pause):
                while space.links.blob_version(self._peer) == self._blob_version:
                    await space.gossiped.wait_past(space.gossiped.count)
                space.downloads.stalled = False
                pause = _FIRST_RETRY // 2
            pause = min(pause * 2, _LAST_RETRY)
            # This pause keeps the cost of asking small, however often the peer gains blobs.
            await trio.sleep(0.02 + len(self._passed_over) / 2000)
            if self._write_failed:
                space.problems.pop(_PROBLEM, None)
            self._blob_version, self._write_failed = space.links.blob_version(self._peer), False
            self._passed_over.clear()
            self._downloaders.fill()


def _store(
    batch: list[tuple[Transfer | RelayedPieces, int | Detail, bytes]], copying: list[Transfer]
) -> None:
    for transfer, wanted, data in batch:
        transfer.take(wanted, data)
    for transfer in copying:
        transfer.copy()
