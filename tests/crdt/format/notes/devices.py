"""Devices that hold ops in a list, and whose disk always agrees with their state."""

import cbor2

from ramet.crdt.author.notes.draft import Draft
from ramet.crdt.author.notes.forms import form_of
from ramet.crdt.clock import HybridClock, clock_of, make_dot
from ramet.crdt.format.notes.content import Content
from ramet.crdt.format.notes.entry import ROOT_VERSION, is_recovered
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.state import MAIN_TOPIC, Op
from ramet.storage.blobs.content import digest, manifest_of


def content_hash(data):
    return digest(manifest_of(data))


def as_bytes(text):
    return text.encode() if isinstance(text, str) else text


class Device:
    """`ahead` is how many milliseconds its clock runs ahead."""

    def __init__(self, name, ahead=0, blobs=None):
        self.writer = name.encode().ljust(16, b".")
        self.now = 1_000_000 + ahead
        self.clock = HybridClock()
        self.topics = {}
        self.blobs = {} if blobs is None else blobs
        self.ops_read = 0
        self.state = self.empty_state()

    @property
    def ops(self):
        return sorted((op for ops in self.topics.values() for op in ops.values()), key=lambda op: op.dot)

    def empty_state(self):
        return NotesState(self.read_topic, content_hash)

    def read_topic(self, topic):
        ops = [op for _, op in sorted(self.topics.get(topic, {}).items())]
        self.ops_read += len(ops)
        return ops

    def receive(self, ops):
        ops = [op for op in ops if op.dot not in self.topics.get(op.topic, ())]
        for op in ops:
            self.topics.setdefault(op.topic, {})[op.dot] = op
            self.clock.observe(clock_of(op.dot))
        self.state.apply(ops)

    def pull(self, *others):
        for other in others:
            self.blobs.update(other.blobs)
            self.receive(other.ops)

    def commit(self, change):
        """Call `change` with a draft, and apply its ops as they would come back from the log."""
        ops = []
        self.now += 1

        def mint(topic, body, rules=1):
            dot = make_dot(self.clock.tick(self.now), self.writer)
            ops.append(Op(dot, topic, cbor2.loads(cbor2.dumps(body)), self.now, rules=rules))
            return dot

        result = change(Draft(self.state, mint, lambda digest, _: self.blobs.get(digest)))
        self.minted = ops
        self.receive(ops)
        return result

    def replayed(self):
        state = self.empty_state()
        state.apply(self.ops)
        return state

    def restart(self):
        dump, self.state = self.state.dump(), self.empty_state()
        self.state.load(dump)

    def folded(self, before=None):
        """The ops below a dot, or all, as a base would hold them."""
        base = []
        for topic in sorted({MAIN_TOPIC, *self.topics}):
            ops = self.read_topic(topic)
            old = [op for op in ops if before is None or op.dot < before]
            if old or topic == MAIN_TOPIC:
                base += self.state.fold(topic, old, ops[len(old) :])
        return [op._replace(body=cbor2.loads(cbor2.dumps(op.body))) for op in base]

    def adopt(self, base):
        for op in base:
            self.topics.setdefault(op.topic, {})[op.dot] = op
            self.clock.observe(clock_of(op.dot))
        self.state = self.replayed()

    def content(self, path, data, executable=False, mtime_ns=None):
        data = as_bytes(data)
        self.blobs[content_hash(data)] = data
        form = form_of(as_bytes(path).rpartition(b"/")[2], data, is_edit=bool(self.entry(path)))
        return Content(form, content_hash(data), len(data), mtime_ns or self.now * 10**6, executable, data)

    def entry(self, path):
        return self.state.entry(as_bytes(path))

    def _folder(self, draft, path):
        version, above = ROOT_VERSION, []
        for name in path.split(b"/") if path else ():
            above.append(name)
            entry = self.entry(b"/".join(above))
            version = entry.version if entry and entry.is_folder else draft.create_folder(version, name)
        return version

    def mkdir(self, path):
        return self.commit(lambda draft: self._folder(draft, as_bytes(path)))

    def write(self, path, data, base=None, additive=False, **metadata):
        folder, _, name = as_bytes(path).rpartition(b"/")
        content = self.content(path, data, **metadata)
        if base := base or ((entry := self.entry(path)) and entry.version):
            return self.commit(lambda draft: draft.save(base, name, content, additive))
        return self.commit(lambda draft: draft.create(self._folder(draft, folder), name, content))

    def beneath(self, path):
        return sorted(entry for entry in self.state.entries() if entry.path.startswith(as_bytes(path) + b"/"))

    def move(self, source, target):
        source, target = as_bytes(source), as_bytes(target)
        folder, _, name = target.rpartition(b"/")

        def change(draft):
            versions = {source: draft.move(self.entry(source).version, self._folder(draft, folder), name)}
            for path, version, *_ in self.beneath(source):
                above, _, inner = path.rpartition(b"/")
                versions[path] = (
                    draft.move(version, versions[above], inner) if is_recovered(version) else version
                )

        self.commit(change)

    def delete(self, path):
        entry = self.entry(path)
        if entry.is_folder:
            contents = [inner.version for inner in self.beneath(path)]
            self.commit(lambda draft: draft.delete_folder(entry.version, contents))
        else:
            self.commit(lambda draft: draft.delete(entry.version))

    def bytes_of(self, entry):
        data = self.blobs[entry.hash] if entry.is_blob else self.state.read(entry.version)
        assert (content_hash(data), len(data)) == (entry.hash, entry.size)
        return data

    def files(self):
        """Each file's text by its path."""
        return {
            entry.path.decode(errors="surrogateescape"): self.bytes_of(entry).decode(errors="surrogateescape")
            for entry in sorted(self.state.entries())
            if not entry.is_folder
        }

    def folders(self):
        return sorted(entry.path.decode() for entry in self.state.entries() if entry.is_folder)


def meet(*devices):
    """Exchange all ops, check that every device and every way to rebuild one agree, and return the files."""
    for device in (*devices, *devices):
        device.pull(*devices)
    first = devices[0]
    entries, files = sorted(first.state.entries()), first.files()
    for device in devices:
        loaded = device.empty_state()
        loaded.load(device.state.dump())
        for state in (device.state, device.replayed(), loaded):
            assert sorted(state.entries()) == entries
            assert state.digest() == first.state.digest()
        assert device.files() == files
    return files


def sharing(a, b, files):
    for path, data in files.items():
        a.write(path, data)
    b.pull(a)
