"""Which devices have yet to carry out a purge, and why."""

from ramet.daemon.engine.sync_status import links_of, why_stuck
from ramet.daemon.notes.engine import Engine
from ramet.storage.crypto.keys import tag_of


def pending_devices(engine: Engine, with_receive_only: bool = True) -> list[tuple[str, str, bool]]:
    """Each device's name, what holds it up, and whether waiting may help."""
    space, purges = engine.space, engine.log.state.purges
    pending = []
    for card in space.trust.members() if purges.seen and not space.joining else ():
        is_own = card.key == space.identity.public_key
        if card.paper or not (engine.purging.is_unfinished if is_own else purges.owed_by(tag_of(card.key))):
            continue
        # A receive-only device cannot report in the log, so only being in sync tells that it has purged.
        is_silent = not is_own and space.trust.roster.receives_only(card.key)
        if is_silent and (not with_receive_only or any(map(space.links.in_sync, links_of(space, card.key)))):
            continue
        if is_own:
            cause, may_finish = engine.fault or engine.purging.obstacle, not space.stuck_reason()
        elif reason := why_stuck(space, card.key):
            cause, may_finish = reason, False
        elif links_of(space, card.key):
            cause, may_finish = "it has not finished; see `ramet status` there", True
        else:
            cause, may_finish = "it is not connected, and will do it once it syncs", False
        pending.append((space.trust.name_of(card.key), cause, may_finish))
    return pending


def purge_problems(engine: Engine) -> list[str]:
    """This device is not listed in the first seconds of its purge, since a newcomer finishes by then."""
    space = engine.space
    spared = space.trust.name_of(space.identity.public_key) if engine.purging.has_just_begun else None
    return [
        f"{name} may still hold a purged file: {cause}"
        for name, cause, may_finish in pending_devices(engine, with_receive_only=False)
        if name != spared or not may_finish
    ]
