"""A device that works from checkpoints makes the same ops, and reads the same texts, as one that does not."""

from collections import Counter
from random import Random

import cbor2

from ramet.crdt.format.notes.entry import dots_of, key_of
from ramet.crdt.format.notes.versions.short_logs import Start
from ramet.crdt.format.page import RULE_SETS
from ramet.crdt.format.page.checkpoint import Checkpoint
from tests.crdt.format.notes.devices import Device, content_hash
from tests.crdt.format.page.devices import writing_under
from tests.crdt.format.page.typist import Typist
from tests.crdt.structure.typist import StructureTypist


class Shortening(Device):
    def __init__(self, name):
        self.stored = {}
        super().__init__(name)

    def empty_state(self):
        state = super().empty_state()
        state.short_logs.read_recent = self.read_recent
        return state

    def read_recent(self, topic):
        if topic in self.stored:
            dot, hashes, page = cbor2.loads(self.stored[topic])
            return Start(dot, hashes, Checkpoint(*page)), [op for op in self.ops if op.dot >= dot]
        return None

    def shorten(self, version):
        state, topic = self.state, key_of(version)
        log = state.short_logs.holding(version) or state.logs.get(topic)
        if len(dots_of(version)) == 1 and (start := state.short_logs.shorten(version, log, [])):
            self.stored[topic] = cbor2.dumps(start)


def interrupt(random, short, whole, peer, path):
    """Something other than an edit happens to the note. Returns its path afterwards."""
    text = peer.files()[path.decode()]
    match random.randrange(5):
        case 0 | 1:
            peer.move(path, path := random.choice([b"x", b"y"]) + path[-6:])
        case 2:
            peer.write(path, text.encode() + b"\xff")
            peer.write(path, text)
        case 3:
            peer.write(path, text.replace("\r", "").replace("\n", random.choice(["\n", "\r\n"])))
        case 4:
            peer.commit(lambda draft: draft.change_privacy(peer.entry(path).version, 1))
    for device in short, whole:
        device.pull(peer)
    return path


def check_history(seed, counts):
    random = Random(seed)
    typist = random.choice([Typist, StructureTypist])(random)
    text, path = typist.page() + "\nfirst\n", typist.name
    short, whole, peer = Shortening("a"), Device("a"), Device("b")
    texts, unsent = {}, []
    for step in range(40):
        writers = [peer] if step and random.random() < 0.2 else [short, whole]
        is_apart = step >= 25 and random.random() < 0.1
        if seed % 2 and step in (4, 5):
            writers, is_apart = ([peer], False) if step == 4 else ([short, whole], True)
        if not is_apart:
            for device in short, whole, peer:
                device.receive(unsent)
            unsent = []
        if step and not unsent and random.random() < 0.15:
            path = interrupt(random, short, whole, peer, path)
        if step:
            text = writers[0].state.read(writers[0].entry(path).version).decode()
            if log := short.state.short_logs.holding(short.entry(path).version):
                counts["after a merge" if log.start.page.has_merged else "from a checkpoint"] += 1
        for _ in range(random.choice([1, 1, 3])):
            text = typist.edit(text, within_a_line=False)
        for device in writers:
            # Notes that an older release began have ops of both rule sets.
            device.state.newest_rules = 1 if step < seed % 3 and path == b"note.md" else max(RULE_SETS)
            with writing_under(device.state.newest_rules):
                version = device.write(path, text)
        assert short.minted == whole.minted
        texts[version] = text.encode()
        unsent += writers[0].minted
        if peer not in writers and random.random() < 0.5:
            short.shorten(version)
        if random.random() < 0.2:
            short.restart()
    for device in short, whole:
        device.pull(peer)
    shown = short.entry(path).version
    for version, data in reversed(texts.items()):
        assert short.state.read(version) == whole.state.read(version) == data
        assert short.state.was_once(shown, content_hash(data))
    assert not short.state.was_once(shown, content_hash(b"never"))
    assert short.files() == whole.files()


def test_random_histories_give_the_same_ops_and_texts():
    counts = Counter()
    for seed in *range(9), 89:
        check_history(seed, counts)
    assert counts["from a checkpoint"] > 70 and counts["after a merge"] > 20


def test_a_late_edit_of_a_version_before_the_checkpoint_merges():
    a, b = Shortening("a"), Device("b")
    a.write("x.md", text := "old line\nkept\n")
    b.pull(a)
    b.write("x.md", "old line\nlate\nkept\n")
    text = "kept\n"
    for number in range(12):
        a.shorten(a.write("x.md", text := f"{text}{number}\n"))
    assert a.stored
    a.restart()
    a.pull(b)
    a.write("x.md", a.files()["x.md"] + "end\n")
    b.pull(a)
    assert a.files() == b.files() == {"x.md": f"late\n{text}end\n"}
