"""Changes that destroy something. Each waits out a grace, and too many at once wait for `ramet confirm`."""

import enum
import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

from ramet.crdt.format.notes.entry import key_of
from ramet.daemon.notes.disk.folder import Stat, is_within
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import Record
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.timing import GRACE

HOLD_FROM = 20
"""A folder with fewer files is never held."""
_ROLL_BACK_GRACE = 0.5
_LONGEST_BATCH = 30.0


class Harm(enum.Enum):
    DELETED = "deleted"
    BLANKED = "blanked"
    ROLLED_BACK = "rolled back"
    CUT_SHORT = "cut short"
    """The rest of the save may be yet to come. It does not count towards a hold."""


class HeldChange(NamedTuple):
    harm: Harm
    due: float
    counts: bool


def is_mass_change(harmed: int, files: int) -> bool:
    return files >= HOLD_FROM and harmed * 2 > files


class PhoneDeletes(Protocol):
    """A phone's deletes never show on disk, so they wait elsewhere, under the same rules."""

    def busy(self) -> bool: ...

    async def wait_out_grace(self) -> None: ...

    def held_under(self, path: bytes) -> list[bytes]: ...

    def problems(self) -> list[str]: ...

    def confirm(self) -> int: ...

    def revert(self, path: bytes) -> None: ...


class HeldChanges:
    """A change is first `waiting`, then `released`, and is cleared once it is recorded or undone."""

    def __init__(self, now: Callable[[], float], ledger: Ledger, log: LogView) -> None:
        self._now = now
        self._ledger = ledger
        self._log = log
        self.waiting: dict[bytes, HeldChange] = {}
        self.released: dict[bytes, Harm] = {}

    @property
    def need_confirmation(self) -> bool:
        return bool(self._ledger.facts.get("held"))

    def harm_in(self, record: Record, found: Stat, content_hash: bytes, data: bytes | None) -> Harm | None:
        """How new content would harm what is recorded, if at all."""
        former = record.stat.size
        if found.size * 4 <= former and former:
            return Harm.BLANKED
        backdated = found.mtime_ns < min(record.stat.mtime_ns, found.ctime_ns) - 2 * 10**9
        if self._ledger.file_count >= HOLD_FROM and (backdated or self._was_once(record, content_hash)):
            return Harm.ROLLED_BACK
        if found.size * 2 <= former and former:
            return Harm.CUT_SHORT
        if data is not None and found.size < former:
            text = self._log.state.read(record.version) or b""
            lost = text[len(data) :].strip(b"\r\n")
            mid_line = bool(lost) and text.endswith(b"\n") and not data.endswith(b"\n")
            if text.startswith(data) and (b"\n" in lost or len(lost) > 1000 or mid_line):
                return Harm.CUT_SHORT
        return None

    def _was_once(self, record: Record, content_hash: bytes) -> bool:
        saves = self._log.state.logs.get(key_of(record.version)).saves
        return any(save.hash == content_hash for save in saves.values())

    def add(self, record: Record, harm: Harm) -> None:
        known = self.waiting.get(record.path)
        if self.released.get(record.path) is harm or (known and known.harm is harm):
            return
        self.released.pop(record.path, None)
        grace = _ROLL_BACK_GRACE if harm is Harm.ROLLED_BACK else GRACE
        counts = record.stat.is_file and harm is not Harm.CUT_SHORT
        self.waiting[record.path] = HeldChange(harm, self._now() + grace, counts)

    def clear(self, path: bytes) -> None:
        self.waiting.pop(path, None)
        self.released.pop(path, None)

    def __contains__(self, path: bytes) -> bool:
        return path in self.waiting or path in self.released

    def held_under(self, folder: bytes) -> list[bytes]:
        """The paths at or beneath `folder` that wait for `ramet confirm`."""
        return [path for path in self.waiting if is_within(path, folder)] if self.need_confirmation else []

    def deleted(self) -> list[bytes]:
        waiting = [path for path, change in self.waiting.items() if change.harm is Harm.DELETED]
        return waiting + [path for path, harm in self.released.items() if harm is Harm.DELETED]

    def deadline(self) -> float:
        """Changes that follow each other closely are judged together."""
        if self.need_confirmation or not self.waiting:
            return math.inf
        dues = [change.due for change in self.waiting.values()]
        return min(max(dues), min(dues) + _LONGEST_BATCH)

    def judge(self) -> list[bytes]:
        """Call when every change on disk has been looked at. Returns the paths that may now be recorded."""
        ledger, now = self._ledger, self._now()
        if not self.waiting:
            ledger.note("held", False)
        if now < self.deadline():
            return []
        count = sum(change.counts for change in self.waiting.values())
        if is_mass_change(count, ledger.file_count):
            ledger.note("held", True)
            return []
        return self.release([path for path, change in self.waiting.items() if change.due <= now])

    def release(self, paths: list[bytes]) -> list[bytes]:
        for path in sorted(paths):
            self.released[path] = self.waiting.pop(path).harm
        return paths
