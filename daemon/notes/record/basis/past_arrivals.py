"""Remembers a peer's change beyond the next save here.

That save may be a script's, while an editor still holds the text from before the change.
"""

from collections.abc import Callable

from ramet.crdt.author.notes import recognise
from ramet.crdt.format.notes.content import Content, Form, Handling
from ramet.crdt.format.notes.entry import Version
from ramet.crdt.format.notes.state import NotesState
from ramet.daemon.notes.ledger.records import PastArrival, Record

_SAVES = 16
"""For this many saves. Each that removes words must be compared with older versions."""
_MOST = 8


def after_save(former: Record, content: Content) -> tuple[PastArrival, ...]:
    """What to remember once `content` has taken the place of `former`."""
    if content.data is None or content.handling == Handling.VIEW_STATE:
        return ()
    past = [each._replace(saves_left=each.saves_left - 1) for each in former.past_arrivals if each.saves_left]
    past += (
        PastArrival(each, former.version, _SAVES - 1) for each in former.earlier[former.came_with_join :]
    )
    return tuple(past if len(past) <= _MOST else past[: _MOST // 2] + past[-_MOST // 2 :])


def after_write(state: NotesState, old: Record, version: Version) -> tuple[PastArrival, ...]:
    """What to remember once `version` has taken the place of `old` on disk.

    A copy that a join merged in is not the version that it is recorded as, but the history has its bytes.
    """
    exact = recognise.match(state, old.path, old.hash) if old.unsure else None
    if exact is None or exact == old.version or len(old.past_arrivals) >= _MOST:
        return old.past_arrivals
    return (*old.past_arrivals, PastArrival(exact, version, _SAVES))


def takes_one_back(
    record: Record, basis: Version, content: Content, read: Callable[[Version], bytes | None]
) -> bool:
    """Whether a save of `content` over `basis` may come from a buffer that is older than one of them."""
    from ramet.daemon.notes.record.basis.stale_saves import skips_an_arrival

    data, text = content.data, read(basis)
    if data is None or text is None or data.startswith(text):
        return False
    arrivals = ((read(each.before), read(each.after)) for each in record.past_arrivals)
    return skips_an_arrival(data, text, arrivals, content.form == Form.JSON)
