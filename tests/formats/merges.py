"""A corpus of ops that a release made apart, each set with what that release showed for it.

It goes through the helpers of `tests/crdt`, so that it also runs in the checkout of an old release.
"""

import lzma

import cbor2

from ramet.crdt.state import Op
from tests.crdt.format.notes import devices as notes
from tests.crdt.format.page import devices as page
from tests.crdt.format.photos import model as photos

FILE = "merges.cbor.xz"


def read(folder, name=FILE):
    """A list of `[kind, name, ops, outcome]`, where an op is `[dot, topic, body, rules?]`."""
    return cbor2.loads(lzma.decompress((folder / name).read_bytes()))


def write(folder, cases, name=FILE):
    (folder / name).write_bytes(lzma.compress(cbor2.dumps(cases), preset=9))


def outcome(kind, batches):
    """What a device shows once it has taken in each batch of ops."""
    show = {"page": _page, "notes": _notes, "photos": _photos}[kind]
    return cbor2.loads(cbor2.dumps(show(batches)))


def _op(dot, topic, body, *rules):
    return Op(dot, topic, body, **({"rules": rules[0]} if rules else {}))


def _page(batches):
    page_op = getattr(page, "PageOp", lambda *fields: fields)  # 0.1.0 had plain pairs, and no rule sets.
    built = page.Device().page
    for batch in batches:
        built.apply([page_op(dot, *rest) for dot, _, *rest in batch])
    return [built.render(), _conflicts(built)]


def _conflicts(built):
    return [[each.id, each.kind, each.line, each.shown, each.lost] for each in built.conflicts()]


def _notes(batches):
    device = notes.Device("reader")
    for batch in batches:
        device.receive([_op(*op) for op in batch])
    state, shown = device.state, {}
    for entry in state.entries():
        if entry.is_folder:
            shown[entry.path] = None
        else:
            built = state.page(entry.version)
            conflicts = _conflicts(built) if built else []
            content = entry.hash if entry.is_blob else state.read(entry.version)
            shown[entry.path] = [content, entry.mtime_ns, entry.executable, conflicts]
    return [dict(sorted(shown.items())), state.digest()]


def _photos(batches):
    state = photos.state_of(*([_op(*op) for op in batch] for batch in batches))
    return [photos.observe(state), state.digest()]
