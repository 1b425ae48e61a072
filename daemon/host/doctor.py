"""`doctor`: checks a space's log, snapshot, state files and blobs, and repairs them on request."""

import contextlib
from typing import Any, NamedTuple

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.engine.pace import breathe
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.sync_status import problems_of
from ramet.daemon.engine.wrong_clocks import clock_problems
from ramet.daemon.platform.memory import trim_heap
from ramet.storage.blobs.content import BlobRef, BlobSource
from ramet.storage.errors import DamagedError
from ramet.storage.replica.audit import Audit

_IDLE_TIMEOUT = 5.0
_REPAIR_TIMEOUT = 30.0
_SHOWN_IN_STATUS = 8


class Findings(NamedTuple):
    problems: list[str]
    audited: tuple[Audit, bytes]
    """The audit of the log, and the state's digest when it began."""
    blobs: int
    rebuild: bool
    snapshot_is_damaged: bool
    damaged_segments: dict[int, str]
    damaged_blobs: list[BlobRef]


async def report_on(spaces: list[Space], known: list[str], repair: bool) -> dict[str, Any]:
    problems, repaired, checked = list(known), [], []
    for each in spaces:
        tried: set[str] = set()
        findings = await _examine(each)
        for _ in range(2):  # History that comes back can name a blob that is damaged too.
            if not (repair and set(findings.problems) - tried):
                break
            tried |= set(findings.problems)
            await _repair(each, findings)
            before, findings = findings, await _examine(each, None if findings.rebuild else findings.audited)
            left = {problem.partition("; ")[0] for problem in findings.problems}
            causes = (problem.partition("; ")[0] for problem in before.problems)
            repaired += [f"{each.name}: {cause}" for cause in causes if cause not in left]
        problems += [f"{each.name}: {problem}" for problem in findings.problems]
        compared = sum(map(each.links.in_sync, each.gossip.links.values()))
        checked.append(
            {
                "space": each.name,
                "frames": findings.audited[0].frames,
                "blobs": findings.blobs,
                "peers": compared,
            }
        )
    trim_heap()
    return {"problems": problems, "repaired": repaired, "checked": checked, "daemon": True}


async def _examine(space: Space, audited: tuple[Audit, bytes] | None = None) -> Findings:
    """Writes nothing. A log that was `audited` and found sound is not read again."""
    space.problems.pop("doctor", None)
    await _until_idle(space, _IDLE_TIMEOUT)
    audit, digest = audited or await _audit(space)
    replica = space.replica
    damaged = {
        segment: cause for segment, cause in audit.damaged.items() if segment in replica.log.segments.sizes
    }
    found = [cause for segment, cause in damaged.items() if segment not in replica.log.damaged]
    if audit.digest not in (None, digest):
        found.append("the snapshot disagrees with a replay of the log")
    rebuild = bool(found or replica.log.damaged or replica.log.unreadable or space.links.diverged_peers())
    if snapshot_is_damaged := _snapshot_is_damaged(space):
        found.append("the snapshot is damaged")
    found += [f"the state file {name!r} is damaged or incomplete" for name in space.unsound_copies()]
    stored: dict[BlobRef, None] = {}
    for live in space.kind.live_blobs():
        await breathe()
        if space.blobs.has(live):
            stored[live] = None
    unsound = await trio.to_thread.run_sync(
        lambda: [
            ref for ref in stored if not space.blobs.verify(ref, note_damage=False) and space.blobs.has(ref)
        ]
    )
    found += [f"the stored blob {ref.id.hex()[:16]} is damaged" for ref in unsound]
    problems = [f"{cause}; run `ramet doctor --repair`" for cause in found]
    problems += [
        *await space.kind.check(False),
        *problems_of(space),
        *clock_problems(space, space.gossip, audit.newest),
    ]
    if found:
        space.problems["doctor"] = (
            f"`ramet doctor` found that {', '.join(found[:_SHOWN_IN_STATUS])}; run it with --repair"
        )
    problems = list(dict.fromkeys(problems))
    return Findings(problems, (audit, digest), len(stored), rebuild, snapshot_is_damaged, damaged, unsound)


def _snapshot_is_damaged(space: Space) -> bool:
    try:
        space.private.read("snapshot")
    except (DamagedError, OSError):
        return True
    return False


async def _repair(space: Space, findings: Findings) -> None:
    space.mend_copies()
    space.blobs.damaged |= dict.fromkeys(findings.damaged_blobs)
    for ref in list(space.blobs.damaged):
        if source := space.kind.blob_source(ref):
            await trio.to_thread.run_sync(_store_again, space, ref, source)
    space.downloads.stalled = False
    space.changed.fire()
    if findings.rebuild:
        space.replica.request_rebuild(findings.damaged_segments)
        await space.upkeep.rebuilt()
    if findings.rebuild or findings.snapshot_is_damaged:
        space.replica.save_snapshot()
    await _until_idle(space, _REPAIR_TIMEOUT)
    for ref in list(space.blobs.damaged):
        await space.downloads.fetch(ref)
    space.give_up_on_lost_frames()
    await space.kind.check(True)
    await _until_idle(space, _REPAIR_TIMEOUT)


def _store_again(space: Space, ref: BlobRef, source: BlobSource) -> None:
    """Replace a damaged blob from a copy outside the store, such as the file in the folder."""
    with contextlib.closing(source), contextlib.suppress(OSError, RametError):
        space.blobs.put(map(source.chunk, range(ref.chunk_count)), ref.role)
        space.blobs.sync()


async def _audit(space: Space) -> tuple[Audit, bytes]:
    while True:
        if space.replica.outdated:
            await space.upkeep.rebuilt()
        replica, generation = space.replica, space.replica.generation
        digest, audit = space.digest(), Audit(space.disk.sub("log"), space.trust, replica.rules)
        with space.upkeep.segments_kept():
            for _ in audit.running(replica.log.index.copy(), dict(replica.vector)):
                await breathe()
        if replica.generation == generation:  # Otherwise the log was rebuilt meanwhile, so start over.
            return audit, digest


async def _until_idle(space: Space, timeout: float) -> None:
    def catching_up() -> bool:
        return space.gossip.wanting or (bool(space.linked()) and not space.compared and space.joining)

    with trio.move_on_after(timeout):
        while space.busy() or catching_up():
            await space.gossiped.wait_past(space.gossiped.count)
