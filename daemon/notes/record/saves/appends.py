"""Keeps one writer's bytes in order, if it appended to a displaced file and then to its successor."""

import contextlib
from typing import NamedTuple

from ramet.crdt.author.notes.forms import IGNORE_FILE
from ramet.crdt.author.notes.naming import RefusedError
from ramet.crdt.format.notes.content import Content, Form
from ramet.crdt.format.notes.entry import Entry
from ramet.daemon.notes.content.reader import content_hash, with_text
from ramet.daemon.notes.disk.folder import name_of
from ramet.daemon.notes.ledger.records import Record
from ramet.daemon.notes.tracking.log_view import LogView


class LateAppend(NamedTuple):
    """An append to a file whose displaced copy was appended to first. A merge may swap or fuse the two."""

    former: Record
    text: bytes
    """What the note must be once both are recorded."""


def late_append(
    log: LogView, former: Record | None, saved: Record | None, content: Content
) -> LateAppend | None:
    """Call it before the commit that makes `saved` of `former`."""
    if not (former and former.tail and saved) or former.unsure or content.form != Form.PAGE:
        return None
    if former.path == IGNORE_FILE:  # An exception that moved down could lift a peer's new rule.
        return None
    data, size = content.data or b"", former.stat.size
    if saved.came_back:  # It was taken for an old buffer.
        return None
    if not log.state.knows(former.version):  # The note then lacks some of what came before the append.
        return None
    if len(data) <= size or content_hash(data[:size]) != former.hash:
        return None
    if not (note := _page_of(log, log.target_of(former))):
        return None
    text, tail = note.data or b"", log.state.read(former.tail) or b""
    # A peer's edit may have taken the newline from the end of the note.
    if tail.endswith(b"\n") and not text.endswith(b"\n"):
        text += b"\n" * (data[:size].endswith(b"\n") or text.endswith(tail.splitlines()[-1]))
    return LateAppend(former, text + data[size:])


def put_in_order(log: LogView, append: LateAppend) -> None:
    """Call it right after the commit."""
    note = _page_of(log, entry := log.target_of(append.former))
    if entry and note and note.data != append.text:
        with contextlib.suppress(RefusedError), log.recording() as draft:
            draft.save(entry.version, name_of(entry.path), with_text(note, append.text))


def _page_of(log: LogView, entry: Entry | None) -> Content | None:
    note = log.state.content(entry.version) if entry and not log.state.lacks_lines(entry.version) else None
    return note if note and note.form == Form.PAGE else None
