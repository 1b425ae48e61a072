"""The rows of all listed items, kept in step with the library, and stored from one run to the next."""

import contextlib
import sys
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

from ramet.crdt.format.photos.record import SORT_KEY_SIZE, Record
from ramet.crdt.format.photos.state import PhotosState
from ramet.crdt.format.photos.views import HOME, TRASH
from ramet.daemon.engine.pace import breathe
from ramet.daemon.engine.signal import Signal
from ramet.daemon.photos.finding.rows import EMPTY, LAYOUT, Block, Codes, Filing, Row, Traits, read_row
from ramet.daemon.release import RELEASE
from ramet.storage.errors import DamagedError
from ramet.storage.files.private import PrivateFiles

FILE = "photos-index"
FEW_ROWS = 200
"""So many are read in a few milliseconds: they can wait for a query, and are not worth a file."""
_ROWS_PER_STEP = 64
_ROWS_PER_SORT = 10_000
_ROWS_AT_CLOSE = 5000


class Index:
    """Owns a row for each item in Home or the trash. `blocks` is exact once `catch_up` has returned.

    A change only notes which rows to read again. The stored copy is used only if it was made from a state
    with the same digest, so a missing, stale or damaged one costs time and nothing else.
    """

    def __init__(self, state: PhotosState, private: PrivateFiles, behind: Signal) -> None:
        """`behind` fires when there is enough to read that it should not wait for a query."""
        self.blocks: list[Block] = []
        self.filings, self.traits = Codes[Filing](), Codes[Traits]()
        self.changes = 0
        self._state = state
        self._private = private
        self._behind = behind
        self._loading = self._load(self._stamp())
        self._is_stored = True
        self._unread = state.views[TRASH].oldest_first + state.views[HOME].oldest_first
        """Records or sort keys whose rows are missing or out of date, mostly in order."""
        self._changed: set[Record] = set()
        """More of them, in no order."""
        state.views.on_change = self._note

    @property
    def backlog(self) -> int:
        return len(self._unread) + len(self._changed)

    def _note(self, before: dict[bytes, Record]) -> None:
        table = self._state.media
        owners = [owner for item in before for owner in table.owners.get(item, ())]
        records = *before.values(), *map(table.current, (*before, *owners))
        self._changed.update(record[:SORT_KEY_SIZE] for record in records if record)
        self.changes += 1
        self._is_stored = False
        if self.backlog > FEW_ROWS:
            self._behind.fire()

    async def catch_up(self) -> None:
        while self.backlog:
            if not next(self._loading, False):
                self._read_some()
            if self.backlog:
                await breathe()

    def _read_some(self) -> None:
        """Bring up to date some rows of one block."""
        blocks, unread = self.blocks, self._unread
        if not unread:
            unread += sorted(self._changed.pop() for _ in range(min(len(self._changed), _ROWS_PER_SORT)))
        at = max(0, bisect_right(blocks, unread[-1][:SORT_KEY_SIZE], key=_first_key) - 1)
        start = _first_key(blocks[at]) if at else b""
        end = _first_key(blocks[at + 1]) if at + 1 < len(blocks) else b"\xff"
        rows: dict[bytes, Row | None] = {}
        while unread and start <= unread[-1] < end and len(rows) < _ROWS_PER_STEP:
            key = unread.pop()[:SORT_KEY_SIZE]
            rows[key] = read_row(self._state, key, self.filings, self.traits)
        blocks[at : at + 1] = (blocks[at] if blocks else EMPTY).with_rows(rows)
        self._is_stored = False

    # The stored copy.

    def _stamp(self) -> list[Any]:
        """All that the rows depend on."""
        return [self._state.digest(), LAYOUT, RELEASE, unicodedata.unidata_version, sys.byteorder]

    def _load(self, stamp: list[Any]) -> Iterator[bool]:
        """In steps, which come before any row is read. `stamp` is from before any change."""
        if len(self._unread) <= FEW_ROWS:
            return
        try:
            stored = self._private.read(FILE)
        except (DamagedError, OSError):
            return
        if not stored or stored[0] != stamp:
            return
        yield True
        records, start = sorted(self._unread), 0
        yield True
        _, filings, traits, blocks = stored
        self.filings = Codes(Filing(tuple(views), tuple(held)) for views, held in filings)
        self.traits = Codes(map(Traits._make, traits))
        for count, *columns in blocks:
            self.blocks.append(Block.load(records[start : start + count], *columns))
            start += count
        self._unread = []
        yield True

    def save(self) -> None:
        """Call when closing. It gives up rather than hold a stop up, and the next run reads every row."""
        if self._is_stored or len(self._state.media.records) <= FEW_ROWS:
            return
        list(self._loading)
        if self.backlog > _ROWS_AT_CLOSE:
            return
        while self.backlog:
            self._read_some()
        codes = list(self.filings.by_value), list(self.traits.by_value)
        with contextlib.suppress(OSError):
            self._private.write(FILE, [self._stamp(), *codes, [block.dump() for block in self.blocks]])
            self._is_stored = True


def _first_key(block: Block) -> bytes:
    return block.records[0][:SORT_KEY_SIZE]
