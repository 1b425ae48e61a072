"""Keeps one writer's lines in order, if it appended to a displaced file and then to its successor."""

import contextlib

from ramet.crdt.author.notes.naming import RefusedError
from ramet.crdt.format.notes.content import Content, Form
from ramet.daemon.notes.content.reader import content_hash, with_text
from ramet.daemon.notes.disk.folder import name_of
from ramet.daemon.notes.ledger.records import Record
from ramet.daemon.notes.tracking.log_view import LogView


def move_below_tail(log: LogView, former: Record, content: Content) -> None:
    """Call it once `content` is committed. The merge may have put what it appended above `former.tail`."""
    state, data, size = log.state, content.data or b"", former.stat.size
    if content.form != Form.PAGE or content_hash(data[:size]) != former.hash:
        return
    appended = _lines(data)[len(_lines(data[:size])) :]
    last_of_tail = _lines(state.read(former.tail) or b"")[-1:]
    for entry in state.entries_of(former.tail) if any(appended) and last_of_tail else ():
        note = state.content(entry.version)
        if not (note and note.form == Form.PAGE and note.data) or state.lacks_lines(entry.version):
            continue
        lines, count = _lines(note.data), len(appended)
        at = next(
            (at for at in reversed(range(len(lines))) if lines[at : at + count] == appended), len(lines)
        )
        if last_of_tail[0] in lines[at + count :]:
            text = b"\n".join(lines[:at] + lines[at + count :] + appended) + b"\n" * note.data.endswith(b"\n")
            with contextlib.suppress(RefusedError), log.recording() as draft:
                draft.save(entry.version, name_of(entry.path), with_text(note, text))


def _lines(text: bytes) -> list[bytes]:
    return text.removesuffix(b"\n").split(b"\n") if text else []
