"""Ops in words, for `ramet ops`."""

from collections.abc import Iterable
from typing import Any

from ramet.crdt.clock import Dot, format_dot
from ramet.crdt.format import page
from ramet.crdt.format.notes import ops, privacy, purges
from ramet.crdt.format.notes.content import Form
from ramet.crdt.format.notes.entry import KEY_SIZE
from ramet.crdt.format.notes.names import readable
from ramet.crdt.format.notes.phones import parse_from_phone
from ramet.crdt.format.notes.tree import folders
from ramet.crdt.state import MAIN_TOPIC, Op

_DELETES = {ops.DELETE: "delete", ops.DELETE_WITH_FOLDER: "delete-with-folder", ops.DISCARD: "discard"}
_FLAGS = {ops.EXECUTABLE: "executable", ops.ASIDE: "aside", ops.FOLDED: "folded", ops.RETURNS: "returns"}
_READERS = {privacy.GROUP: "group", privacy.OTHERS: "others"}


def describe_op(op: Op) -> tuple[str, dict[str, Any]]:
    if from_phone := parse_from_phone(op.body):
        return "from-phone", {"ops": _dots(from_phone[0]), "phone": from_phone[1]}
    if op.topic == MAIN_TOPIC:
        return _describe_main(op.body)
    parsed = ops.parse(op)
    if parsed is None:
        return "malformed", {}
    fields: dict[str, Any] = {"parents": _dots(parsed.parents)} if parsed.parents else {}
    if isinstance(parsed, ops.Move):
        return "move", fields | _destination(parsed.folder, parsed.name)
    if isinstance(parsed, ops.Delete):
        return _DELETES[parsed.kind], fields
    if isinstance(parsed, ops.SetPrivacy):
        return "set-privacy", fields | _closed(parsed.closed)
    fields = fields or _destination(parsed.folder, parsed.name)
    fields |= {"form": Form(parsed.form).name.lower(), "size": parsed.size, "hash": parsed.hash.hex()[:16]}
    fields |= {name: True for flag, name in _FLAGS.items() if parsed.flags & flag}
    if parsed.closed:
        fields |= _closed(parsed.closed)
    if parsed.flags & ops.CONTINUES and parsed.data is not None:
        fields["lines"] = page.describe(parsed.data)
    return "save" if parsed.parents else "create", fields


def _describe_main(body: Any) -> tuple[str, dict[str, Any]]:
    match body:
        case [folders.CREATE_FOLDER, bytes(), parent, name] if ops.is_destination(parent, name):
            return "create-folder", _destination(parent, name)
        case [folders.MOVE_FOLDER, nodes, parent, name] if ops.is_destination(parent, name):
            return "move-folder", {"nodes": _dots(ops.parse_dots(nodes) or ())} | _destination(parent, name)
        case [folders.DELETE_FOLDER, nodes, _, _]:
            return "delete-folder", {"nodes": _dots(ops.parse_dots(nodes) or ())}
        case [folders.SET_PRIVACY, nodes, closed, _] if privacy.is_closed_to(closed):
            return "set-folder-privacy", {"nodes": _dots(ops.parse_dots(nodes) or ())} | _closed(closed)
        case [purges.PURGE, bytes(topics), _]:
            return "purge", {"files": len(topics) // KEY_SIZE}
        case [purges.PURGE_DONE, dots]:
            return "purge-done", {"purges": _dots(ops.parse_dots(dots) or ())}
        case [folders.DISMISS, bytes(item)]:
            return "dismiss", {"item": item.hex()}
    return "malformed", {}


def _destination(folder: Dot | None, name: bytes | None) -> dict[str, Any]:
    fields = {} if folder is None else {"folder": format_dot(folder) if folder else "root"}
    return fields if name is None else fields | {"name": readable(name)}


def _closed(closed: int) -> dict[str, Any]:
    return {"closed_to": [name for bit, name in _READERS.items() if closed & bit]}


def _dots(dots: Iterable[Dot]) -> list[str]:
    return [format_dot(dot) for dot in dots]
