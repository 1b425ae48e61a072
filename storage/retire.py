"""Freeing the space of dropped frames. The new is durable before the old goes, and unreadable means keep."""

from collections import defaultdict
from collections.abc import Callable
from operator import attrgetter

from ramet.storage.index import Entry
from ramet.storage.log import Log
from ramet.storage.records import HEADER_SIZE
from ramet.storage.segments import SEGMENT_SIZE, segment_of


def retire_segments(log: Log, save_snapshot: Callable[[], None], thorough: bool, forget_damage: bool) -> None:
    """Remove segments with no frame in use, and rewrite those with few.

    If `thorough`, rewrite any with a dropped frame, because its text has to leave the disk.
    """
    in_use: dict[int, list[Entry]] = defaultdict(list)
    for entry in log.index.everything():
        in_use[segment_of(entry.position)].append(entry)
    empty: list[int] = []
    runs: list[list[int]] = [[]]  # Only neighbours are joined, which keeps the order of arrival.
    run_size, wasteful = 0, set()
    for segment, size in sorted(log.segments.sizes.items()):
        used = sum(HEADER_SIZE + entry.length for entry in in_use[segment])
        if segment in log.unreadable or (segment in log.damaged and not forget_damage):
            runs.append([])
        elif not used:
            empty.append(segment)
        else:
            if used < size and (thorough or segment in log.damaged or used < size // 2):
                wasteful.add(segment)
            elif used > SEGMENT_SIZE // 8:
                runs.append([])
                continue
            if not runs[-1] or run_size + used > SEGMENT_SIZE:
                runs.append([])
                run_size = 0
            runs[-1].append(segment)
            run_size += used
    retired = empty
    for run in runs:
        if len(run) > 2 or wasteful.intersection(run):
            entries = sorted(
                (entry for segment in run for entry in in_use[segment]), key=attrgetter("position")
            )
            if _rewrite(log, run[-1], entries):
                retired += run
    sizes, damaged = dict(log.segments.sizes), log.damaged
    log.segments.forget(retired)
    if forget_damage:
        log.damaged = {}
    try:
        save_snapshot()
    except OSError:
        log.segments.sizes, log.damaged = sizes, damaged  # They stay on the disk, for the next try.
        raise
    log.segments.delete(retired)


def _rewrite(log: Log, after: int, entries: list[Entry]) -> bool:
    log.segments.stop_appending_to(after)
    positions = log.segments.write_after(after, map(log.record, entries))
    if positions is None:
        return False
    for entry, position in zip(entries, positions, strict=True):
        log.index.add(entry._replace(position=position))
    return True
