"""The sync status of a space: what `status` shows and what `wait` waits for."""

import shlex
from typing import Any

from ramet.crdt.vector import Vector, covers
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.wrong_clocks import clock_problems
from ramet.protocol.gossip.link import Link
from ramet.protocol.gossip.messages import PAUSED
from ramet.protocol.membership.verdict import removals_in


def links_of(space: Space, key: bytes) -> list[Link]:
    """The links to one device. There are several if its disk was cloned."""
    return [link for peer, link in space.gossip.links.items() if peer.startswith(key)]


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
    return type(link.condition) is bytes and not link.offered


def status_of(space: Space) -> dict[str, Any]:
    peers = []
    for card in space.trust.members():
        links = links_of(space, card.key)
        if not card.paper and (card.key != space.identity.public_key or links):
            in_sync = bool(links) and all(map(space.links.in_sync, links))
            peers.append(
                {
                    "name": space.trust.name_of(card.key),
                    "connected": bool(links),
                    "in_sync": in_sync,
                    "stuck": why_stuck(space, card.key),
                    "paused": why_stuck(space, card.key) == PAUSED,
                    "paused_here": space.paused,
                    "receive_only": space.trust.roster.receives_only(card.key),
                }
            )
    return {
        **space.kind.status(),
        **({"remotes": [each.status() for each in space.remotes.by_name.values()]} if space.remotes else {}),
        "name": space.name,
        "kind": space.kind_name,
        "digest": space.shown_digest().hex(),
        "problems": problems_of(space),
        "repairs": list(space.repairs),
        "peers": peers,
        "stuck": space.stuck_reason(),
        "lacks_content": any(True for _ in space.downloads.wanted()),
        "paused": space.paused,
        "receive_only": space.trust.receives_only,
        "joining": space.joining,
        "busy": space.busy() or space.gossip.wanting,
    }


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
        f"make one with `ramet phrase {shlex.quote(space.name)}`"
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
