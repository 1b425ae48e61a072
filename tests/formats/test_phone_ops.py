"""The op that names a phone as 0.2.0 writes it. Never change one to make this pass."""

from ramet.crdt.format.notes.phones import phones_in
from ramet.crdt.state import Op
from tests.crdt.format.notes.devices import Device
from tests.formats.test_privacy_ops import FILE, FOLDER, create, dot

OTHERS = (9).to_bytes(8) + b"another writer.."
CHANGES = [Op(dot(1), b"", [0, FOLDER, b"", b"d"]), Op(dot(2), FILE, create(dot(1), b"a.bin", 3))]
NAMES = [
    Op(dot(3), b"", [7, dot(1), "pixel"]),
    Op(dot(4), FILE, [7, dot(2), "Zoë's"]),
    Op(dot(5), FILE, [7, dot(2), b"malformed"]),
    Op(OTHERS, FILE, [7, dot(2), "not its op"]),
]


def test_it_names_the_phone_and_changes_nothing_that_is_shown():
    plain, named, folded = Device("plain"), Device("named"), Device("folded")
    plain.receive(CHANGES)
    named.receive(CHANGES + NAMES)
    folded.adopt(named.folded())
    assert all(map(named.state.understands, NAMES))
    assert plain.state.digest() == named.state.digest() == folded.state.digest()
    assert phones_in(folded.state.read_topic(b"")) == {dot(1): "pixel"}
    assert phones_in(folded.state.read_topic(FILE)) == {dot(2): "Zoë's"}
