"""Control methods that look inside the log: `doctor`, `compact` and `ops`."""

import heapq
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import trio

from ramet.crdt.clock import format_dot, writer_of
from ramet.crdt.errors import RametError
from ramet.crdt.state import Op
from ramet.daemon.control.table import Emit, Method
from ramet.daemon.doctor import report_on
from ramet.daemon.engine.space import Space
from ramet.daemon.host import Daemon

_OPS_PER_EVENT = 200


async def doctor(daemon: Daemon, *, space: str | None = None, repair: bool = False) -> dict[str, Any]:
    return await report_on(daemon.chosen(space), daemon.problems, repair)


async def compact(
    daemon: Daemon, *, space: str | None = None, dry_run: bool = False, keep_days: float | None = None
) -> dict[str, Any]:
    if keep_days is not None and not 0 <= keep_days < float("inf"):
        raise RametError("the days to keep must be a number from 0 up")
    results = []
    for each in daemon.chosen(space):
        keep = each.retention if keep_days is None else keep_days * 86400
        before, frames, ops = _log_size(each), 0, 0
        if not each.kind.windowed:
            fold = each.upkeep.compact(keep, dry_run)
            frames, ops = (fold.frames, fold.ops_changed) if fold.gains else (0, 0)
        elif not dry_run:
            each.replica.reclaim()
        sizes = {"bytes_before": before, "bytes_after": _log_size(each)}
        results.append({"space": each.name, "keep_days": keep / 86400, "frames": frames, "ops": ops, **sizes})
        await trio.lowlevel.checkpoint()
    return {"dry_run": dry_run, "spaces": results}


def _log_size(space: Space) -> int:
    return sum(space.replica.log.segments.sizes.values())


async def ops(daemon: Daemon, *, space: str | None = None, last: int | None = None, emit: Emit) -> int:
    """Emits lists of ops, oldest first, and returns how many there were."""
    found = daemon.find(space)
    batch, total = [], 0
    for op in _all_ops(found) if last is None else _last_ops(found, last):
        batch.append(_describe(found, op))
        total += 1
        if len(batch) == _OPS_PER_EVENT:
            await emit(batch)
            batch = []
    if batch:
        await emit(batch)
    return total


def _all_ops(space: Space) -> Iterator[Op]:
    everything = [(writer, 0, top) for writer, top in space.replica.log.index.tops().items()]
    for entry in list(space.replica.log.in_order(everything)):
        if space.replica.log.index.get(entry.writer, entry.seq):  # It may have been dropped since.
            yield from space.replica.read_frame(entry.writer, entry.seq)


def _last_ops(space: Space, wanted: int) -> list[Op]:
    log = space.replica.log
    tails = [(writer, top - wanted + 1, top) for writer, top in log.index.tops().items()]
    found: list[Op] = []
    for entry in reversed(list(log.in_order(tails))):
        if len(found) >= wanted:
            break
        found += space.replica.read_frame(entry.writer, entry.seq)
    return heapq.nlargest(wanted, found, key=lambda op: op.dot)[::-1]


def _describe(space: Space, op: Op) -> dict[str, Any]:
    kind, fields = space.replica.state.describe(op)
    return {
        "dot": format_dot(op.dot),
        "author": space.trust.name_of(writer_of(op.dot)),
        "time": datetime.fromtimestamp(op.wall_ms / 1000, UTC).isoformat(timespec="milliseconds"),
        "kind": kind,
        "fields": fields,
    }


METHODS: dict[str, Method] = {"doctor": doctor, "compact": compact, "ops": ops}
