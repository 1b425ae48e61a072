"""Keeps one writer's bytes in order, if it appended to a displaced file and then to its successor."""

import contextlib
from typing import NamedTuple

from ramet.crdt.author.notes.naming import RefusedError
from ramet.crdt.format.notes.content import Content, Form
from ramet.daemon.notes.content.reader import content_hash, with_text
from ramet.daemon.notes.disk.folder import name_of
from ramet.daemon.notes.ledger.records import Record
from ramet.daemon.notes.tracking.log_view import LogView


class LateAppend(NamedTuple):
    """The two appends are recorded as made apart, so their merge may swap them or take them for one."""

    former: Record
    text: bytes
    """What the note must be once both are recorded."""


def late_append(log: LogView, former: Record | None, content: Content) -> LateAppend | None:
    """Call it before `content` is committed."""
    if not former or not former.tail or former.unsure or content.form != Form.PAGE:
        return None
    data, size = content.data or b"", former.stat.size
    if len(data) <= size or content_hash(data[:size]) != former.hash or not (note := _note(log, former)):
        return None
    text, tail = note.data or b"", log.state.read(former.tail) or b""
    starts_a_line = tail.endswith(b"\n") and data[:size].endswith(b"\n")
    return LateAppend(former, text + b"\n" * (starts_a_line and not text.endswith(b"\n")) + data[size:])


def put_in_order(log: LogView, append: LateAppend) -> None:
    """Call it right after the commit."""
    entry, note = log.target_of(append.former), _note(log, append.former)
    if entry and note and note.data != append.text:
        with contextlib.suppress(RefusedError), log.recording() as draft:
            draft.save(entry.version, name_of(entry.path), with_text(note, append.text))


def _note(log: LogView, record: Record) -> Content | None:
    entry = log.target_of(record)
    note = log.state.content(entry.version) if entry and not log.state.lacks_lines(entry.version) else None
    return note if note and note.form == Form.PAGE else None
