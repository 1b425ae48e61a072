"""Ops of each kind, and dumps of the states that they make.

An input is a whole history, so one that failed means the same after the authors have changed.
"""

import functools
import json

import cbor2
import msgpack

from ramet.crdt.clock import clock_of, make_dot
from ramet.crdt.format import page
from ramet.crdt.format.logs.state import LogState
from ramet.crdt.format.notes.versions.file_log import FileLog
from ramet.crdt.format.notes.versions.recent_patches import apply_patches
from ramet.crdt.format.page.ops.payload import SET, tag_of
from ramet.crdt.format.photos.record import Media
from ramet.crdt.format.photos.state import PhotosState
from ramet.crdt.format.photos.views import HOME, ORPHANS, TRASH
from ramet.crdt.plain import load_plain
from ramet.crdt.state import FIRST_RULES, MAIN_TOPIC, Op
from ramet.storage.log.frame import _is_dot
from tests.crdt.format.notes.devices import Device
from tests.crdt.format.photos.model import observe, state_of
from tests.fuzz import histories
from tests.fuzz.target import Target


def _packed(ops):
    return cbor2.dumps([[op.dot, op.topic, op.body, op.rules] for op in ops])


def _released(kind):
    return list(map(_packed, histories.released(kind)))


def _ops_in(data, state):
    """Those that a frame could carry, one for each dot, in dot order, as a checkout hands them to `state`."""
    try:
        rows = load_plain(data)
    except cbor2.CBORError:
        return []
    ops = {}
    for row in rows if type(rows) is list else ():
        match row:
            case [bytes(dot), bytes(topic), body, int(rules)] if _is_dot(dot) and rules >= FIRST_RULES:
                op = Op(dot, topic, body, 0, len(ops) + 1, rules)
                _check_sendable(state.describe(op))
                ops[dot] = op if state.understands(op) else op._replace(body=None, rules=FIRST_RULES)
    return [ops[dot] for dot in sorted(ops)]


def _check_sendable(description):
    """It goes over the control socket, and is printed as JSON."""
    json.dumps(msgpack.unpackb(msgpack.packb(description)))


def _check_state(state, empty, ops):
    for op in ops:
        _check_sendable(state.describe(op))
    empty.load(state.dump())
    assert empty.digest() == state.digest()


def _show_notes(state):
    for entry in list(state.entries()):
        assert not {b"", b".", b".."} & set(entry.path.split(b"/"))
        state.knows(entry.version), state.entries_of(entry.version)
    state.digest(), list(state.blobs()), sum(state.retained_blobs.values())


def _read_notes(state):
    _show_notes(state)
    for entry in list(state.entries()):
        if not entry.is_folder:
            state.read(entry.version), state.content(entry.version), state.lacks_text(entry.version)
            if shown := state.page(entry.version):
                shown.conflicts()


def notes_ops(data):
    device = Device("fuzz")
    ops = _ops_in(data, device.state)
    for op in ops:
        device.receive([op])
        device.state.digest()
    _read_notes(device.state)
    assert device.replayed().digest() == device.state.digest()
    _check_state(device.state, device.empty_state(), ops)
    for cut in (ops[len(ops) // 2].dot, None) if ops else ():
        device.adopt(device.folded(cut))
        _read_notes(device.state)


def page_ops(data):
    ops = [page.PageOp(op.dot, op.body, op.rules) for op in _ops_in(data, Device("fuzz").state)]
    whole, late = page.Page(ops), page.Page(ops[::2])
    late.apply(ops[1::2])
    text = whole.render()
    assert late.render() == text
    whole.conflicts()
    for _, payload, *_ in ops:
        _check_sendable(page.describe(payload))
        for rows in range(4):
            apply_patches([cbor2.dumps([payload, b"\0\0\1" * rows])], text)
    for cut in (len(ops) // 2, len(ops)):
        page.Page([*page.fold(ops[:cut], ops[cut:]), *ops[cut:]]).render()


def _page_seeds():
    logs = [FileLog(op for op in device.ops if op.topic != MAIN_TOPIC) for device in histories.pages()]
    whole = [log.payloads(log.saves) for log in logs]
    first = whole[0][0]
    mark = [[tag_of(first.dot)], [SET, [tag_of(first.dot), 1, 1], "collapsed", 1]]
    whole.append([first, page.PageOp(make_dot(clock_of(first.dot) + 1, bytes(16)), mark)])
    return _released("page") + [
        _packed(Op(op.dot, b"", op.payload, rules=op.rules) for op in ops)
        for ops in (*whole, *(page.fold(ops, []) for ops in whole))
    ]


def _show_photos(state):
    observe(state), state.digest(), state.media.by_origin()
    for record in state.media.records.values():
        Media.unpack(record).date.iso()


def _list_photos(state):
    """`load` leaves records and registers packed, for speed, so what is inside them is not checked."""
    state.digest(), [list(state.views[view]) for view in (HOME, TRASH, ORPHANS)]


def photos_ops(data):
    ops = _ops_in(data, PhotosState())
    state = state_of(*([op] for op in reversed(ops)))
    _show_photos(state)
    _check_state(state, PhotosState(), ops)
    assert state_of(ops).digest() == state_of(state.fold(MAIN_TOPIC, ops, [])).digest() == state.digest()


def _log_state(ops=()):
    state = LogState(bytes(8))
    state.apply(ops)
    return state


def logs_ops(data):
    ops = _ops_in(data, _log_state())
    _check_state(_log_state(ops), _log_state(), ops)


def _snapshot_target(empty, show, seeds):
    """`load` may refuse with ValueError. What it takes must then work."""

    def decode(data):
        state = empty()
        try:
            state.load(data)
        except ValueError:
            assert data not in seeds()
        else:
            show(state), state.dump()

    return Target(decode, seeds, ())


def _show_logs(state):
    state.apply(histories.logs())
    sum(batch.size + len(batch.ids) + batch.seq for batch in sorted(state.batches()))
    state.forget(state.batches())


def _notes_seeds():
    return _released("notes") + [
        _packed(ops) for device in histories.notes() for ops in (device.ops, device.folded())
    ]


TARGETS = {
    "notes-ops": Target(notes_ops, _notes_seeds, ()),
    "page-ops": Target(page_ops, _page_seeds, ()),
    "photos-ops": Target(photos_ops, lambda: [_packed(histories.photos()), *_released("photos")], ()),
    "logs-ops": Target(logs_ops, lambda: [_packed(histories.logs())], ()),
    "notes-snapshot": _snapshot_target(
        Device("fuzz").empty_state,
        _show_notes,
        functools.cache(lambda: [each.state.dump() for each in histories.notes()]),
    ),
    "photos-snapshot": _snapshot_target(
        PhotosState, _list_photos, functools.cache(lambda: [state_of(histories.photos()).dump()])
    ),
    "logs-snapshot": _snapshot_target(
        _log_state, _show_logs, functools.cache(lambda: [_log_state(histories.logs()).dump()])
    ),
}
