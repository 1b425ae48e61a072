import pytest

from ramet.storage.files.records import pack_record
from ramet.storage.log.frame import FrameCodec
from ramet.storage.log.segments import name_of, offset_of, segment_of
from ramet.storage.replica.audit import Audit
from ramet.storage.steps import finish
from tests.daemon.engine.sync.test_gossip import KINDS
from tests.daemon.engine.upkeep.test_damage import WRITTEN, written


def audited(space, meanwhile=lambda: None):
    replica = space.replica
    audit = Audit(space.disk.sub("log"), space.trust, replica.rules)
    steps = audit.running(replica.log.index.copy(), dict(replica.vector))
    for _ in zip(range(20), steps, strict=False):
        meanwhile()
    finish(steps)
    return audit


def test_a_sound_log_takes_one_signature_and_one_opening_of_each_frame(monkeypatch):
    space, calls = written()[0].space, []
    for name in "open", "is_signed_by":
        method = getattr(FrameCodec, name)
        monkeypatch.setattr(FrameCodec, name, lambda *args, m=method: calls.append(m.__name__) or m(*args))
    audit = audited(space)
    assert (audit.frames, audit.damaged, audit.digest) == (len(WRITTEN), {}, space.digest())
    assert (calls.count("is_signed_by"), calls.count("open")) == (1, len(WRITTEN) + 1)


def test_writes_between_the_steps_are_left_out():
    a, _ = written()
    before = a.space.digest()
    audit = audited(a.space, lambda: a.write(b"late", "text"))
    assert (audit.frames, audit.damaged, audit.digest) == (len(WRITTEN), {}, before)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("byte", [-1, -70], ids=["signature", "body"])
@pytest.mark.parametrize("number", range(len(WRITTEN)))
def test_a_changed_frame_is_found_though_its_checksum_fits(kind, byte, number):
    space = written(kind)[0].space
    entry = list(space.replica.log.index.everything())[number]
    changed, segment = bytearray(space.replica.log.record(entry).payload), segment_of(entry.position)
    changed[byte] ^= 1
    space.disk.sub("log").write(name_of(segment), pack_record(bytes(changed)), offset_of(entry.position))
    audit = audited(space)
    assert (audit.frames, list(audit.damaged), audit.digest) == (len(WRITTEN) - 1, [segment], None)


def test_damage_to_the_copy_in_use_is_found_though_a_crash_left_a_sound_one():
    space = written()[0].space
    disk, last = space.disk.sub("log"), list(space.replica.log.index.everything())[-1]
    segment = segment_of(last.position)
    disk.write(name_of(segment + 1), disk.read(name_of(segment)))
    disk.flip(name_of(segment), offset_of(last.position) + 40)
    assert list(audited(space).damaged) == [segment]
