"""Tells an op of a later release, which waits for an upgrade, from a malformed one, which does nothing."""

from ramet.crdt.format import page
from ramet.crdt.format.notes import ops, phones, purges
from ramet.crdt.format.notes.content import Form, Syntax
from ramet.crdt.format.notes.entry import KEY_SIZE
from ramet.crdt.format.notes.tree import folders
from ramet.crdt.state import MAIN_TOPIC, Op

# The length of each op's body.
_MAIN_OPS = {
    folders.CREATE_FOLDER: 4,
    folders.MOVE_FOLDER: 4,
    folders.DELETE_FOLDER: 4,
    folders.DISMISS: 2,
    folders.SET_PRIVACY: 4,
    phones.FROM_PHONE: 3,
    purges.PURGE: 3,
    purges.PURGE_DONE: 2,
}
_FILE_OPS = {
    ops.CREATE: 8,
    ops.SAVE: 8,
    ops.MOVE: 4,
    ops.DELETE: 2,
    ops.DELETE_WITH_FOLDER: 3,
    ops.DISCARD: 2,
    ops.SET_PRIVACY: 4,
    phones.FROM_PHONE: 3,
}


def is_known(op: Op) -> bool:
    """False for a topic, a code, a field, a flag or a step that this release has no meaning for."""
    body, is_main = op.body, op.topic == MAIN_TOPIC
    if type(body) is not list or not body or type(body[0]) is not int:
        return True
    lengths = _MAIN_OPS if is_main else _FILE_OPS if len(op.topic) == KEY_SIZE else {}
    if len(body) > lengths.get(body[0], 0):
        return False
    if len(body) < 8 or type(flags := body[2]) is not int:
        return True
    detail = body[7]
    names_syntax = flags & ops.BY_ITEM and flags & ops.FORM_BITS == Form.INLINE and type(detail) is bytes
    if names_syntax and detail and detail[0] >= len(Syntax):
        return False
    return flags <= ops.ALL_FLAGS and (flags & ops.FORM_BITS != Form.PAGE or page.is_known(body[6]))
