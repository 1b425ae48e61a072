"""Changes that destroy something. Each waits out a grace, and too many at once wait for `ramet confirm`."""

import enum
import math
from collections import Counter
from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple, Protocol

from ramet.daemon.notes.disk.folder import Stat, is_within
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.paths import Paths
from ramet.daemon.notes.ledger.records import Record
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.timing import GRACE

HOLD_FROM = 20
"""A folder with fewer files is never held."""
RELEASED_AT_ONCE = 8192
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


class _Summary(NamedTuple):
    due: float
    """Changes that follow each other closely are judged together."""
    files: Counter[Harm]
    """Of the changes that count towards a hold."""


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
        self.to_recover: set[bytes] = set()
        """Vanished files whose deletion is to leave a copy under `Recovered/`."""
        self._summary: _Summary | None = None

    @property
    def need_confirmation(self) -> bool:
        return bool(self._ledger.facts.get("held"))

    def harm_in(self, record: Record, found: Stat, content_hash: bytes, data: bytes | None) -> Harm | None:
        """How new content would harm what is recorded, if at all."""
        former = record.stat.size
        if found.size * 4 <= former and former:
            return Harm.BLANKED
        backdated = found.mtime_ns < min(record.stat.mtime_ns, found.ctime_ns) - 2 * 10**9
        if self._ledger.file_count >= HOLD_FROM and (
            backdated or self._log.state.was_once(record.version, content_hash)
        ):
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

    def add(self, record: Record, harm: Harm) -> None:
        known = self.waiting.get(record.path)
        if self.released.get(record.path) is harm or (known and known.harm is harm):
            return
        self.released.pop(record.path, None)
        grace = _ROLL_BACK_GRACE if harm is Harm.ROLLED_BACK else GRACE
        counts = record.stat.is_file and harm is not Harm.CUT_SHORT
        self.waiting[record.path] = HeldChange(harm, self._now() + grace, counts)
        self._summary = None

    def clear(self, path: bytes) -> None:
        if self.waiting.pop(path, None):
            self._summary = None
        self.released.pop(path, None)
        self.to_recover.discard(path)

    def clear_all(self, paths: list[bytes] | Paths) -> None:
        self._summary = None
        for changes in self.waiting, self.released:
            for path in paths if changes else ():
                changes.pop(path, None)

    def has_any(self, paths: Paths) -> bool:
        return any(
            not changes.keys().isdisjoint(paths) for changes in (self.waiting, self.released) if changes
        )

    def __contains__(self, path: bytes) -> bool:
        return path in self.waiting or path in self.released

    def held_under(self, folder: bytes) -> list[bytes]:
        """The paths at or beneath `folder` that wait for `ramet confirm`."""
        if not self.need_confirmation:
            return []
        return [path for path in self.waiting if is_within(path, folder)] if folder else list(self.waiting)

    def harmed_files(self) -> Counter[Harm]:
        return self._summarised().files

    def deleted(self) -> list[bytes]:
        deleted = Harm.DELETED  # Looking it up for each path would take most of the time.
        waiting = [path for path, change in self.waiting.items() if change.harm is deleted]
        return waiting + [path for path, harm in self.released.items() if harm is deleted]

    def deadline(self) -> float:
        return math.inf if self.need_confirmation or not self.waiting else self._summarised().due

    def _summarised(self) -> _Summary:
        """It is kept until the next change, since every step and every `status` asks for it."""
        if self._summary is None:
            dues = list(map(attrgetter("due"), self.waiting.values())) or [math.inf]
            harms = [change.harm for change in self.waiting.values() if change.counts]
            files = Counter({harm: count for harm in Harm if (count := harms.count(harm))})
            self._summary = _Summary(min(max(dues), min(dues) + _LONGEST_BATCH), files)
        return self._summary

    def judge(self) -> list[bytes]:
        """Call when every change on disk has been looked at. Returns the paths that may now be recorded."""
        ledger, now = self._ledger, self._now()
        if not self.waiting:
            ledger.note("held", False)
        if now < self.deadline():
            return []
        if is_mass_change(self.harmed_files().total(), ledger.file_count):
            ledger.note("held", True)
            return []
        due = sorted(path for path, change in self.waiting.items() if change.due <= now)
        return self.release(due[:RELEASED_AT_ONCE])

    def release(self, paths: list[bytes]) -> list[bytes]:
        self._summary = None
        for path in sorted(paths):
            self.released[path] = self.waiting.pop(path).harm
        return paths
