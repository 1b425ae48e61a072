"""Control methods that look inside the log: `doctor` and `compact`."""

from functools import partial
from typing import Any

from ramet.crdt.errors import RametError
from ramet.daemon.control.method import Method
from ramet.daemon.engine.space import Space
from ramet.daemon.host.doctor import report_on
from ramet.daemon.host.running_spaces import RunningSpaces


async def doctor(spaces: RunningSpaces, *, space: str | None = None, repair: bool = False) -> dict[str, Any]:
    return await report_on(spaces.chosen(space), spaces.problems, repair)


async def compact(
    spaces: RunningSpaces, *, space: str | None = None, dry_run: bool = False, keep_days: float | None = None
) -> dict[str, Any]:
    if keep_days is not None and not 0 <= keep_days < float("inf"):
        raise RametError("the days to keep must be a number from 0 up")
    results = []
    for each in spaces.chosen(space):
        keep = each.retention if keep_days is None else keep_days * 86400
        before, frames, ops = _log_size(each), 0, 0
        if space is None and each.trust.receives_only:
            continue  # It gets the bases that other devices make.
        if not each.kind.windowed:
            fold = await each.upkeep.run(partial(each.upkeep.compacting, keep, dry_run))
            frames, ops = (fold.frames, fold.ops_changed) if fold.gains else (0, 0)
        elif not dry_run:
            await each.upkeep.run(partial(each.upkeep.reclaiming, however_little=True))
        sizes = {"bytes_before": before, "bytes_after": _log_size(each)}
        results.append({"space": each.name, "keep_days": keep / 86400, "frames": frames, "ops": ops, **sizes})
    return {"dry_run": dry_run, "spaces": results}


def _log_size(space: Space) -> int:
    return sum(space.replica.log.segments.sizes.values())


METHODS: dict[str, Method] = {"doctor": doctor, "compact": compact}
