"""The sync status of a space: what `status` shows and what `wait` waits for."""

from typing import Any

from ramet.crdt.clock import device_tag
from ramet.crdt.vector import Vector, advance, covers
from ramet.daemon.control.text import count, quoted
from ramet.daemon.engine.kind import LeftOutFile
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.wrong_clocks import clock_problems
from ramet.protocol.gossip.link import Link
from ramet.protocol.gossip.messages import HOLDING, PAUSED
from ramet.protocol.membership.verdict import removals_in
from ramet.storage.crypto.keys import tag_of
from ramet.storage.log.index import Range

_DAY = 86400


def links_of(space: Space, key: bytes) -> list[Link]:
    """The links to one device. There are several if its disk was cloned."""
    return [link for peer, link in space.gossip.links.items() if peer.startswith(key)]


def other_devices(space: Space) -> list[bytes]:
    """Their keys. This device's own is among them while a clone of it is linked."""
    keys = (card.key for card in space.trust.members() if not card.paper)
    return [key for key in keys if key != space.identity.public_key or links_of(space, key)]


def why_stuck(space: Space, key: bytes) -> str | None:
    """The reason that another device gives, or gave last if it is away."""
    if links := links_of(space, key):
        return next((link.reason for link in links if link.reason), None)
    return space.links.last_reasons.get(key)


def holds(space: Space, link: Link, vector: Vector) -> bool:
    """Whether the peer has stored and applied all of `vector`, and has no frames that we lack."""
    if link.vector is None or link.reason or not covers(link.vector, vector):
        return False
    if space.kind.windowed:  # Records may never stop coming, so there is no lull to wait for.
        return True
    return link.is_settled and not link.offered


def _held_by(space: Space, key: bytes) -> Vector | None:
    """The frames that a device is known to hold. None if it has not been seen."""
    if vectors := [link.vector for link in links_of(space, key) if link.vector is not None]:
        return vectors[0]
    seen = space.links.last_seen.by_key.get(key)
    return None if seen is None else space.lacking.with_own_frames(seen.vector, tag_of(key))


def _count_lacking(space: Space, key: bytes) -> int | None:
    if not links_of(space, key) and (seen := space.links.last_seen.by_key.get(key)):
        held: Vector | None = space.lacking.with_linked_frames(seen.vector, tag_of(key))
    else:
        held = _held_by(space, key)
    return None if held is None else space.lacking.count(space.lacking.beyond(held))


def _peer_status(space: Space, key: bytes, is_open: bool) -> dict[str, Any]:
    links, reason = links_of(space, key), why_stuck(space, key)
    last_seen = seen.time if (seen := space.links.last_seen.by_key.get(key)) else None
    if links:  # To the minute, or the status would never rest.
        last_seen = space.clock.wall() // 60 * 60
    return {
        "name": space.trust.name_of(key),
        "connected": bool(links),
        "in_sync": bool(links) and all(map(space.links.in_sync, links)),
        "last_seen": last_seen,
        "lacks": _count_lacking(space, key) if is_open else None,
        "stuck": reason,
        "paused": reason == PAUSED,
        "paused_here": space.paused,
        "holding": any(link.is_holding for link in links),
        "holding_here": is_open and space.kind.is_holding(),
        "receive_only": space.trust.roster.receives_only(key),
    }


def _held_elsewhere(space: Space, devices: list[bytes], with_blobs: bool = False) -> Vector:
    """The frames that any of these devices, or any remote, is known to hold."""
    elsewhere: Vector = {}
    for key in devices:
        advance(elsewhere, _held_by(space, key) or {})
    for remote in space.remotes.by_name.values() if space.remotes else ():
        if not (with_blobs and remote.lacks_blobs()):
            advance(elsewhere, remote.heads())
            advance(elsewhere, remote.dropped())
    return elsewhere


def _only_here(space: Space) -> list[Range]:
    """This device's own frames that no peer and no remote is known to hold."""
    beyond = space.lacking.beyond(_held_elsewhere(space, other_devices(space)))
    return [each for each in beyond if device_tag(each[0]) == space.identity.tag]


def files_only_here(space: Space) -> list[LeftOutFile]:
    """The attachments that peers ignore, and that no other peer and no remote is known to hold."""
    devices = other_devices(space)
    ignored_by: dict[LeftOutFile, tuple[bytes, ...]] = {}
    for key in devices:
        for file in space.kind.left_out_by(key):
            ignored_by[file] = (*ignored_by.get(file, ()), key)
    held = {
        ignoring: _held_elsewhere(space, [key for key in devices if key not in ignoring], with_blobs=True)
        for ignoring in set(ignored_by.values())
    }
    return [file for file, ignoring in ignored_by.items() if held[ignoring].get(file.writer, 0) < file.seq]


def describe_files_only_here(space: Space, files: list[LeftOutFile]) -> str:
    first = min(files)
    names = (space.trust.name_of(key) for key in other_devices(space) if first in space.kind.left_out_by(key))
    path, others = first.path.decode(errors="replace"), f" and {len(files) - 1:,} more" * (len(files) > 1)
    return (
        f"only this device is known to have {path}{others}, ignored on {', '.join(names)}; "
        "connect another device, or sync a remote"
    )


def _files_only_here_warning(space: Space) -> str | None:
    if space.settings.get("remotes") and space.remotes is None:
        return None  # They are still being loaded.
    old = [file for file in files_only_here(space) if space.clock.wall() - file.time >= _DAY]
    return describe_files_only_here(space, old) if old else None


def _only_here_warning(space: Space) -> str | None:
    has_others = other_devices(space) or space.settings.get("remotes")
    if space.kind.windowed and not has_others:
        return None  # A logs space on one device is a buffer, and nobody expects a copy.
    if space.settings.get("remotes") and space.remotes is None:
        return None  # They are still being loaded.
    made_at = space.lacking.oldest_time(ranges := _only_here(space))
    if made_at is None or (age := space.clock.wall() - max(made_at, space.links.last_seen.since)) < _DAY:
        return None
    advice = (
        "connect another device, or sync a remote"
        if has_others
        else f"make a copy with `ramet invite {quoted(space.name)}` or `ramet remote add`"
    )
    changes, days = count(space.lacking.count(ranges), "change"), count(int(age // _DAY), "day")
    return f"only this device has {changes}, the oldest for {days}; {advice}"


def warnings_of(space: Space) -> list[str]:
    """What `status` lists among the problems, though nothing is broken, so `doctor` does not."""
    holding = [key for key in other_devices(space) if any(link.is_holding for link in links_of(space, key))]
    warnings = [f"{space.trust.name_of(key)} is not in sync: {HOLDING}" for key in holding]
    return [*warnings, *filter(None, [_only_here_warning(space), _files_only_here_warning(space)])]


def _common_status(space: Space, is_open: bool) -> dict[str, Any]:
    return {
        "name": space.name,
        "kind": space.kind_name,
        "repairs": list(space.repairs),
        "peers": [_peer_status(space, key, is_open) for key in other_devices(space)],
        "paused": space.paused,
        "receive_only": space.trust.receives_only,
        "joining": space.joining,
    }


def status_while_opening(space: Space) -> dict[str, Any]:
    """It gives no digest and no count, since a state that is half built would make them wrong."""
    done, total = space.replica.progress
    return {
        **({"path": path} if (path := space.settings.get("path")) else {}),
        **_common_status(space, is_open=False),
        "digest": None,
        "problems": [],
        "stuck": None,
        "busy": True,
        "progress": {"what": "reading history", "done": done or total, "total": total if done else 0},
    }


def status_of(space: Space) -> dict[str, Any]:
    return {
        **space.kind.status(),
        **({"remotes": [each.status() for each in space.remotes.by_name.values()]} if space.remotes else {}),
        **_common_status(space, is_open=True),
        "digest": space.shown_digest().hex(),
        "problems": problems_of(space) + warnings_of(space),
        "only_here": space.lacking.count(_only_here(space)) + len(files_only_here(space)),
        "stuck": space.stuck_reason(),
        "lacks_content": any(True for _ in space.downloads.wanted()),
        "busy": is_busy(space),
    }


def is_busy(space: Space) -> bool:
    return space.busy() or space.gossip.wanting


def phrase_advice(space: Space) -> str | None:
    if (
        space.removed
        or space.trust.receives_only
        or not space.settings.get("remotes")
        or space.trust.has_phrase()
    ):
        return None
    return (
        f"{space.name} has no recovery phrase, so no remote can bring it back if every device is lost; "
        f"make one with `ramet phrase {quoted(space.name)}`"
    )


def _unproven_edits(space: Space) -> list[str]:
    """A removed device's missing edits, which 0.1.0 vouched for only by number, so they need a proof."""
    trust = space.trust
    if space.kind.windowed or space.joining:
        return []
    removals = removals_in(trust.roster.statements[i] for i in trust.roster.removals)
    lacking = (each for _, removal in removals for each in space.replica.missing(removal.frames))
    names = {trust.name_of(writer) for writer, _, high in lacking if not trust.signer(writer, high)}
    return [
        f"some edits that {name} made before its removal are missing; connect an upgraded device that has "
        f"them. If only a remote does, readmit {name} and remove it again, which takes all its edits there"
        for name in sorted(names)
    ]


def problems_of(space: Space) -> list[str]:
    problems = [*space.problems.values(), *space.kind.problems(), *clock_problems(space, space.gossip)]
    problems += filter(None, [space.upgrade_advice()])
    problems += [
        f"{space.trust.name_of(card.key)} is not in sync: {reason}"
        for card in space.trust.members()
        if (reason := why_stuck(space, card.key)) not in (None, PAUSED)
    ]
    problems += filter(None, [space.trust.fork_advice(), phrase_advice(space)])
    problems += _unproven_edits(space)
    problems += [
        f"{name} is receive-only here, but holds that this device may not write, so neither takes the "
        "other's changes; run `ramet leave` on one of the two and join again, which keeps its files"
        for name in space.trust.rivals()
    ]
    if space.removed:
        problems.append("this device was removed from the space; `ramet leave` it, and join again if need be")
    advice = "connect a device or remote that has a copy, or go on without it by `ramet doctor --repair`"
    log = space.replica.log
    problems += [
        f"{cause}; {advice}" for segment, cause in log.damaged.items() if segment not in log.unreadable
    ]
    problems += [
        f"{cause}; make it readable or move it away, then run `ramet doctor --repair`"
        for cause in log.unreadable.values()
    ]
    problems += [
        f"the stored blob {ref.id.hex()[:16]} is damaged; connect a device or remote that has a copy"
        for ref in list(space.blobs.damaged)
    ]
    problems += [
        f"{name} holds the same ops and another state; run `ramet doctor --repair` on both devices"
        for name in space.links.diverged_peers()
    ]
    return problems
