"""What a state directory holds. Each input is sealed or checksummed here, so that it reaches its decoder."""

import functools
import hashlib
import os

import cbor2

from ramet.daemon.engine.stored.space_record import RECORD_FILES, SpaceRecord
from ramet.daemon.engine.stored.trust import Trust
from ramet.daemon.notes.disk.folder import Stat
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import Record
from ramet.storage.blobs.content import digest
from ramet.storage.blobs.pieces import ChunkReader, Piece, PieceList, Pieces, unpack_list
from ramet.storage.blobs.store import BlobStore
from ramet.storage.crypto.keys import SIGNATURE_SIZE, Identity, Sealer, derive
from ramet.storage.files.private import PrivateFiles
from ramet.storage.files.records import pack_record, scan_records
from ramet.storage.log import frame
from ramet.storage.log.log import Log
from ramet.storage.log.segments import name_of
from ramet.storage.steps import finish
from tests.fuzz.target import Target
from tests.rig import Device, compact, meet
from tests.sim.disk import FakeDisk

IDENTITY = Identity(bytes(32))
_SEALER = Sealer(derive(IDENTITY.secret, "private files"))
_HEADER_SIZE = frame._HEADER.size


@functools.cache
def author():
    """A device with a base, frames of two writers, a commit of several frames, and a snapshot."""
    device = Device("a", identity=IDENTITY).found()
    other = Device("b").join(device)
    other.write(b"x", "theirs"), device.write(b"x", "old"), device.write(b"x", "new")
    meet(device, other)
    device.clock.advance(100), compact(device.space, 0)
    other.write(b"y", {"key": [1, None, 2.5]})
    meet(device, other)
    with device.space.commit() as mint:
        mint(b"x", "long " * 8000), mint(b"z", b"second frame")
    device.space.replica.save_snapshot()
    return device


def frames():
    replica = author().space.replica
    return list(replica.frames((writer, 1, top) for writer, top in replica.vector.items()))


def _sealed_file(name, plain, disk=None):
    disk = disk or FakeDisk()
    disk.remove(name)
    disk.write(name, _SEALER.seal(plain, os.fsencode(name)))
    return disk


def _journal_file(name, plain):
    disk = FakeDisk()
    disk.write(name, pack_record(_SEALER.seal(plain, os.fsencode(name))))
    return disk


def _plain_file(name):
    return [_SEALER.open(author().disk.read(name), os.fsencode(name))]


def _open_frame(head, body):
    trust = author().space.trust
    key, codec = trust.sealing_key(), frame.FrameCodec(trust)
    header = frame.header_of(head + bytes(200))._replace(key_id=key.id)
    head = frame._HEADER.pack(*header)
    unsigned = head + codec._sealer(header.key_id, header.writer).seal(body, trust.space_id + head)
    raw = unsigned + IDENTITY.sign("frame", trust.space_id + hashlib.sha256(unsigned).digest())
    frame.tops_of([raw])
    return codec.open(raw)


def frame_parts(data):
    """An input is a CBOR pair: a frame's header, and what its seal holds."""
    match _value_in(data):
        case [bytes(head), bytes(body)] if len(head) == _HEADER_SIZE:
            _open_frame(head, body)
        case [bytes(head), body] if len(head) == _HEADER_SIZE:
            _open_frame(head, data[3 + _HEADER_SIZE :])
        case _:
            frame.header_of(data)


def _frame_seeds():
    trust = author().space.trust
    seeds = []
    for raw in frames():
        head, header = raw[:_HEADER_SIZE], frame.header_of(raw)
        sealer = frame.FrameCodec(trust)._sealer(header.key_id, header.writer)
        body = sealer.open(raw[_HEADER_SIZE:-SIGNATURE_SIZE], trust.space_id + head)
        seeds.append(cbor2.dumps([head, body if header.flags & frame.COMPRESSED else cbor2.loads(body)]))
    return seeds


def _value_in(data):
    try:
        return cbor2.loads(data)
    except Exception:
        return None


def records(data):
    end = 0
    for record in scan_records(data):
        assert end <= record.offset
        assert data[record.offset : record.end] == pack_record(record.payload, record.arrival)
        end = record.end


def segment(data):
    """Each byte string of a CBOR list becomes a sound record. Any other input is the file itself."""
    if type(payloads := _value_in(data)) is list:
        data = b"".join(pack_record(each) if type(each) is bytes else b"junk" for each in payloads)
    disk = FakeDisk()
    disk.write(name_of(1 << 12), data)
    log = Log(disk, frame.FrameCodec(author().space.trust))
    log.scan(own_tag=IDENTITY.tag)
    log.dump()
    for entry in log.in_order((writer, 0, top) for writer, top in log.index.tops().items()):
        log.open(entry)


def replica_snapshot(data):
    """It is loaded or dropped. Only this device can seal one, so the values inside are not checked."""
    disk = author().disk.copy()
    replica = Device("a", disk, identity=IDENTITY, make_kind=author().make_kind).start().space.replica
    _sealed_file("snapshot", data, disk)
    finish(replica._opening_snapshot())


def space_record(data):
    SpaceRecord.load(PrivateFiles(_sealed_file(RECORD_FILES[0], data), IDENTITY))


def members(data):
    Trust.open(_journal_file("members", data), IDENTITY).members()


def _ledger_on(disk, boot):
    ledger = Ledger(PrivateFiles(disk, IDENTITY).journal("ledger"), boot)
    ledger.open()
    return ledger


def ledger(data):
    for boot in (b"first", b"second"):
        opened = _ledger_on(_journal_file("ledger", data), boot)
        opened.folders_by_inode()
        for record in list(opened.records()):
            opened.subtree(record.path), opened.sharing_key(record.version)
        opened.close()


def _ledger_seeds():
    written = _ledger_on(disk := FakeDisk(), b"first")
    written.put(Record(b"d", b"d1", Stat(0o40755, 1, 0, 3, 4), 0))
    written.put(Record(b"d/a", b"f1", Stat(0o100644, 2, 2, 3, 4), 0, b"hash", earlier=(b"f0",)))
    written.note("fact", 1), written.take_turn(2), written.begin_checkpoint(), written.end_checkpoint()
    written.move(b"d", b"e"), written.close()
    return [cbor2.dumps(PrivateFiles(disk, IDENTITY).journal("ledger").read())]


def piece_list(data):
    """As the list of a stored version whose pieces are sound."""
    store = BlobStore(disk := FakeDisk(), IDENTITY)
    ref = store.put_version(lambda offset, length: b"content"[offset : offset + length], 7, b"path")
    listed = unpack_list(data)
    assert ChunkReader(Pieces(disk, IDENTITY), listed).chunk(ref, 0) == b"content"


def _piece_list_seeds():
    return [PieceList(b"path", 0, [Piece(digest(b"content"), 7)], digest(b"content")).pack()]


TARGETS = {
    "piece-list": Target(piece_list, _piece_list_seeds),
    "records": Target(records, lambda: [b"".join(map(pack_record, frames()))], ()),
    "segment": Target(segment, lambda: [cbor2.dumps(frames()), b"".join(map(pack_record, frames()))]),
    "ledger": Target(ledger, _ledger_seeds),
    "members-journal": Target(members, lambda: [cbor2.dumps(author().space.trust.statements())]),
    "space-record": Target(space_record, lambda: _plain_file(RECORD_FILES[0])),
    "replica-snapshot": Target(replica_snapshot, lambda: _plain_file("snapshot"), ()),
    "frame": Target(frame_parts, _frame_seeds),
}
