"""From a file's ops to the views that stay in memory."""

from collections.abc import Container, Mapping

from ramet.crdt.clock import Dot
from ramet.crdt.format.notes.content import ContentHash, Form
from ramet.crdt.format.notes.entry import FILE, RECOVERED_FILE, key_of, make_version
from ramet.crdt.format.notes.ops import (
    ASIDE,
    BLANK,
    COPY,
    DELETE,
    DROPS,
    EXECUTABLE,
    FOLDED,
    FORM_BITS,
    REVIVES,
    UNSETTLED,
    FileOp,
    Move,
    Save,
    SetPrivacy,
)
from ramet.crdt.format.notes.privacy import closed_by
from ramet.crdt.format.notes.tree import view as shown
from ramet.crdt.format.notes.tree.folders import Place
from ramet.crdt.format.notes.tree.view import IF_FOLDER_DELETED, IF_FOLDER_LIVES, View
from ramet.crdt.format.notes.versions.file_log import FileLog
from ramet.crdt.format.notes.versions.merge import Outcome, is_executable, text_of
from ramet.crdt.format.notes.versions.selection import Group, Location, groups, locations, select

_KEPT_BY_A_SAVE = shown.WAS_MOVED | shown.CLOSED | shown.PRIVACY_WAS_SET | shown.HAS_DROPPED


def is_plain(save: Save) -> bool:
    """Whether the version is an ordinary one: not set aside, and not folded."""
    return not save.flags & (ASIDE | COPY | FOLDED)


def plain_view(topic: bytes, save: Save, folder: Dot, name: bytes, placed: Dot, kept: int) -> View:
    """The view of a file whose only head is `save`. It is what `resolve` gives, without the other ops."""
    flags = shown.IS_PLAIN | IF_FOLDER_LIVES | kept | _content_flags(save.flags)
    if kept & shown.WAS_MOVED or not save.flags & BLANK:
        flags |= IF_FOLDER_DELETED
    return View(FILE + topic + save.dot, folder, name, placed, save.hash, save.size, save.mtime_ns, flags)


def first_view(topic: bytes, create: Save) -> View:
    return plain_view(
        topic, create, create.folder, create.name, create.dot, create.closed << shown.CLOSED_SHIFT
    )


def plain_view_after(view: View, op: FileOp) -> View | None:
    """The view of a plain file after one more op, or None if that needs `resolve` and all its ops."""
    topic = key_of(view.version)
    if not view.flags & shown.IS_PLAIN or view.version != b"".join((FILE, topic, *op.parents)):
        return None
    if isinstance(op, Save):
        kept = view.flags & _KEPT_BY_A_SAVE
        return plain_view(topic, op, view.folder, view.name, view.placed, kept) if is_plain(op) else None
    if isinstance(op, SetPrivacy):
        return None
    if isinstance(op, Move):
        folder = view.folder if op.folder is None else op.folder
        flags = view.flags | shown.WAS_MOVED | IF_FOLDER_DELETED
        moved_view = view._replace(folder=folder, name=op.name or view.name, placed=op.dot, flags=flags)
        return moved_view if op.dot > view.placed else None
    if op.kind == DELETE:
        return _marker(topic, view, 0)
    if op.folder == view.folder:
        return view._replace(flags=view.flags & ~(shown.IS_PLAIN | IF_FOLDER_DELETED))
    return None


def resolve(
    topic: bytes, log: FileLog, places: Mapping[Dot, Place], content_hash: ContentHash
) -> tuple[View, ...]:
    """A file's views, both for a live folder and a deleted one, so that deleting a folder reads no file."""
    located = list(locations(log).values())
    if log.complete and len(log.heads) == len(located) == 1 and len(log.deletes) < 2 and not log.folded_pages:
        (head,), (where,) = log.heads, located
        if is_plain(save := log.saves[head]):
            kept = (
                shown.WAS_MOVED * where.moved | _privacy_flags(log, [log.lineage(head)]) | _dropped_flag(log)
            )
            view = plain_view(topic, save, where.folder, where.name, where.placed, kept)
            if final := plain_view_after(view, log.deletes[0]) if log.deletes else view:
                return (final,)
    views = []
    for group in groups(log, places):
        found = [_view(topic, log, group, *choice, content_hash) for choice in _choices(log, group)]
        views += found or [_marker(topic, group.location, 0)]
    if len({where.folder for where in located}) > 1:
        views += (_marker(topic, where, shown.IN_SEVERAL_FOLDERS) for where in located)
    return tuple(sorted(views))


def _choices(log: FileLog, group: Group) -> list[tuple[bytes, Outcome, int]]:
    if_live = select(log, group, folder_deleted=False)
    if_deleted = [outcome for _, outcome in select(log, group, folder_deleted=True)]
    live = [outcome for _, outcome in if_live]
    return [
        *(
            (tag, outcome, IF_FOLDER_LIVES | IF_FOLDER_DELETED * (outcome in if_deleted))
            for tag, outcome in if_live
        ),
        *((RECOVERED_FILE, outcome, IF_FOLDER_DELETED) for outcome in if_deleted if outcome not in live),
    ]


def _view(
    topic: bytes,
    log: FileLog,
    group: Group,
    tag: bytes,
    outcome: Outcome,
    flags: int,
    content_hash: ContentHash,
) -> View:
    where, first = group.location, outcome.members[0]
    digest, size = first.hash, first.size
    flags |= _content_flags(first.flags & ~EXECUTABLE)
    # A page's record of its own hash is not enough here: compaction may have dropped some of its text.
    if (text := text_of(log, outcome)) is not None:
        digest, size = content_hash(text), len(text)
    if len(outcome.members) > 1 and first.form == Form.PAGE:
        page = log.page(outcome.members)
        unsettled = page.conflicts() and (not outcome.agreed or page.render() == text)
        flags = flags & ~shown.TO_REVIEW | shown.TO_REVIEW * bool(unsettled)
    flags |= shown.IS_EXECUTABLE * is_executable(log, outcome) | shown.WAS_MOVED * where.moved
    flags |= _privacy_flags(log, group.lineages) | _dropped_flag(log)
    mtime_ns = max(save.mtime_ns for save in outcome.members)
    version = make_version(tag, topic, outcome.heads)
    return View(version, where.folder, where.name, where.placed, digest, size, mtime_ns, flags)


def _marker(topic: bytes, where: Location | View, flags: int) -> View:
    return View(FILE + topic, where.folder, where.name, where.placed, b"", 0, 0, flags)


def _privacy_flags(log: FileLog, lineages: Container[Dot]) -> int:
    return closed_by(log.closings(lineages)) << shown.CLOSED_SHIFT | shown.PRIVACY_WAS_SET * bool(log.privacy)


def _dropped_flag(log: FileLog) -> int:
    return shown.HAS_DROPPED * any(save.flags & (DROPS | REVIVES) for save in log.saves.values())


def _content_flags(flags: int) -> int:
    return (
        (shown.IS_EXECUTABLE if flags & EXECUTABLE else 0)
        | (shown.IS_BLOB if flags & FORM_BITS == Form.BLOB else 0)
        | (shown.TO_REVIEW if flags & UNSETTLED else 0)
        | (shown.HAS_DROPPED if flags & (DROPS | REVIVES) else 0)
    )
