"""Remembers a peer's change beyond the next save here.

That save may be a script's, while an editor still holds the text from before the change.
"""

import heapq
from collections.abc import Iterator

from ramet.crdt.author.notes import recognise
from ramet.crdt.format.notes.content import Content, Handling
from ramet.crdt.format.notes.entry import FILE, Version, dots_of, key_of, make_version
from ramet.crdt.format.notes.state import NotesState
from ramet.daemon.notes.content.reader import Reading
from ramet.daemon.notes.ledger.records import NO_FILE, PastArrival, Record
from ramet.daemon.notes.record.basis.buffers import (
    LIFE_OF_A_BUFFER_NS,
    Buffers,
    has_had_another_file,
    has_lately_had_another_file,
)
from ramet.daemon.notes.tracking.log_view import LogView

_SAVES = 16
"""For this many saves. Each that removes words must be compared with older versions."""
_MOST = 8
_MOST_COMPARED_BYTES = 1 << 20


def after_save(former: Record, content: Content) -> tuple[PastArrival, ...]:
    """What to remember once `content` has taken the place of `former`."""
    if content.data is None or content.handling == Handling.VIEW_STATE:
        return ()
    past = [each._replace(saves_left=each.saves_left - 1) for each in former.past_arrivals if each.saves_left]
    # The disk held what no version has, so a buffer of it may lack anything.
    earlier = (NO_FILE,) * bool(former.own_copy) + former.earlier[former.came_with_join :]
    past += (PastArrival(each, former.version, _SAVES - 1, former.stat.ctime_ns) for each in earlier)
    if len(past) > _MOST:  # Keep the oldest text before each arrival, which shows all that arrived.
        oldest = {each.after: each for each in reversed(past)}.values()
        spare = [each for each in past if each not in oldest][: len(past) - _MOST]
        past = [each for each in past if each not in spare]
    return tuple(past if len(past) <= _MOST else past[: _MOST // 2] + past[-_MOST // 2 :])


def after_write(state: NotesState, old: Record, version: Version) -> tuple[PastArrival, ...]:
    """What to remember once `version` has taken the place of `old` on disk.

    A copy that a join merged in is not the version that it is recorded as, but the history has its bytes.
    """
    exact = recognise.match(state, old.path, old.hash) if old.unsure else None
    if exact is None or exact == old.version or len(old.past_arrivals) >= _MOST:
        return old.past_arrivals
    return (*old.past_arrivals, PastArrival(exact, version, _SAVES, old.stat.ctime_ns))


def takes_one_back(log: LogView, record: Record, basis: Version, reading: Reading) -> bool:
    """Whether a save over `basis` may come from a buffer that is older than one of them."""
    from ramet.daemon.notes.record.basis.stale_saves import LaterSave
    from ramet.daemon.notes.record.basis.texts import is_json

    data, text = reading.content.data, log.text_of(basis) if basis != NO_FILE else None
    if data is None or text is None or data.startswith(text):
        return False
    arrivals = [*record.past_arrivals]
    if record.earlier and record.earlier[0] != NO_FILE:
        arrivals.append(PastArrival(record.earlier[0], record.version, _SAVES))
    around = dict.fromkeys(version for each in arrivals for version in each[:2] if version != basis)
    save = LaterSave(data, text, map(Buffers(log).text, around), is_json(reading.content))
    # A buffer that missed the last arrival may have missed more, so even a mere removal is in doubt.
    if not (save.replaces_words() if basis == record.version else save.removes_words()):
        return False
    # A buffer of a compacted version, or of the file that had this path before, is like no text at hand.
    may_be_unlike_all = False
    for each in arrivals:
        old, new = Buffers(log), Buffers(log)
        before, after = old.text(each.before), new.text(each.after)
        if before is not None and after is not None:
            save.note_arrival(before, after)
        if may_be_unlike_all or reading.stat.ctime_ns - each.time_ns >= LIFE_OF_A_BUFFER_NS:
            continue
        if after is None or new.are_cut:
            may_be_unlike_all = True
        elif old.are_cut or (each.before == NO_FILE and has_had_another_file(log, record.path)):
            may_be_unlike_all = save.removes_words_of(after)
    if may_be_unlike_all or (
        save.loses_arrivals and has_lately_had_another_file(log, record, reading.stat.ctime_ns)
    ):
        replaced = _replaced_by_own_save(log, record) if basis == record.version else None
        if replaced is None or not save.keeps_a_line_since(replaced):
            return True
    older = _versions_before(log, basis, min(2 * _SAVES, _MOST_COMPARED_BYTES // (len(text) + 1)))
    return save.skips_an_arrival(filter(None, map(log.text_of, older)))


def _replaced_by_own_save(log: LogView, record: Record) -> bytes | None:
    """The whole text before the last save, if that was made here and nothing has arrived since."""
    topic, heads = key_of(record.version), dots_of(record.version)
    if record.earlier or len(heads) != 1 or not log.has_own_op(heads):
        return None
    save = log.state.logs.get(topic).saves.get(heads[0])
    if save is None or not save.parents:
        return None
    if any(dot > max(save.parents) for each in record.past_arrivals for dot in dots_of(each.after)):
        return None  # The log had lost that arrival, so the save wrote its lines again.
    buffers = Buffers(log)
    text = buffers.text(make_version(FILE, topic, save.parents))
    return None if buffers.are_cut else text


def _versions_before(log: LogView, version: Version, most: int) -> Iterator[Version]:
    """Other programs may have saved the file between the editor's loading and the arrival too."""
    topic, heads = key_of(version), dots_of(version)
    older = log.state.logs.get(topic).replaced_by(heads).keys() - heads
    for dot in sorted(heapq.nlargest(most, older)):
        yield make_version(FILE, topic, [dot])
