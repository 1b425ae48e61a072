import itertools
import random

import pytest

from ramet.storage.blobs.content import CHUNK_SIZE, BlobRef, digest, manifest_of
from ramet.storage.blobs.store import BlobStore
from ramet.storage.crypto.keys import Identity
from ramet.storage.errors import DamagedError
from tests.sim.disk import Crash, FakeDisk
from tests.storage.blobs.edits import EDITS, ORIGINAL, reader

ME = Identity(bytes(32))
SHORT = ORIGINAL[: 2 * CHUNK_SIZE + 5]


def put(store, data):
    ref = store.put_version(reader(data), len(data), b"film.mp4")
    assert ref == BlobRef(digest(manifest_of(data)), len(data))
    return ref


def size_of(disk):
    return sum(map(disk.size, disk.names()))


def pieces_in(disk):
    return [name for name in disk.names() if name.endswith(".piece")]


@pytest.mark.parametrize("edit", EDITS)
def test_a_version_adds_little_and_keeps_nothing_of_one_that_is_removed(edit):
    change, new_bytes = EDITS[edit]
    first = put(BlobStore(disk := FakeDisk(), ME), ORIGINAL)
    store = BlobStore(disk, ME)
    second = put(store, changed := change(ORIGINAL))
    assert size_of(disk) < len(ORIGINAL) + new_bytes + 2.1 * CHUNK_SIZE
    assert (store.read(first), store.read(second)) == (ORIGINAL, changed)
    store.keep_only([second])
    assert store.needs_sweep
    store.sweep()
    assert size_of(disk) < len(changed) + 2000 and store.read(second) == changed
    store.keep_only([])
    store.sweep()
    assert not disk.names()


def test_neither_names_nor_sizes_depend_on_the_content():
    disks = FakeDisk(), FakeDisk(), FakeDisk()
    for disk, key, data in zip(
        disks, (ME, ME, Identity(b"1" * 32)), (SHORT, SHORT[::-1], SHORT), strict=True
    ):
        put(store := BlobStore(disk, key), data)
        put(store, EDITS["insert"][0](data))
        assert not any(data[:16] in file or b"film" in file for file in disk.contents())
    assert len({tuple(sorted(map(disk.size, disk.names()))) for disk in disks}) == 1
    assert not set(disks[0].names()) & set(disks[2].names())


def test_a_crash_at_any_call_leaves_each_version_whole_or_absent():
    versions = SHORT, EDITS["insert"][0](SHORT)
    first = put(BlobStore(start := FakeDisk(), ME), SHORT)
    second = BlobRef(digest(manifest_of(versions[1])), len(versions[1]))
    for crash_at in itertools.count():
        store, calls, stored = BlobStore(disk := start.copy(), ME), itertools.count(), False

        def crash(call, name, calls=calls, crash_at=crash_at):
            if next(calls) >= crash_at:
                raise Crash

        disk.machine.on_call = crash
        try:
            stored = put(store, versions[1])
            store.keep_only([second])
            store.sweep()
            break
        except Crash:
            disk.lose_power(random.Random(crash_at))
        store = BlobStore(disk, ME)
        assert store.has(second if stored else first)
        assert all(store.verify(ref) for ref in (first, second) if store.has(ref))
    assert crash_at > 8


def test_a_full_disk_leaves_no_piece_behind():
    first = put(store := BlobStore(disk := FakeDisk(), ME), SHORT)
    before, disk.machine.full = disk.names(), True
    with pytest.raises(OSError, match="No space"):
        put(store, SHORT + b"more")
    assert disk.names() == before and store.verify(first)


@pytest.mark.parametrize("harm", [FakeDisk.remove, lambda disk, name: disk.flip(name, 14)])
def test_a_bad_piece_is_named_and_no_later_version_relies_on_it(harm):
    first = put(store := BlobStore(disk := FakeDisk(), ME), SHORT)
    for name in pieces_in(disk):
        harm(disk, name)
    with pytest.raises(DamagedError, match=first.id.hex()[:16]):
        store.read(first)
    assert list(store.damaged) == [first]
    assert store.read(put(store, SHORT + b"more")) == SHORT + b"more"


def test_a_version_that_is_removed_while_it_is_read_is_absent_and_not_damaged():
    ref = put(store := BlobStore(FakeDisk(), ME), SHORT)
    (source := store.source(ref)).chunk(0)
    store.remove(ref)
    store.sweep()
    with pytest.raises(FileNotFoundError):
        source.chunk(1)
    assert not store.damaged
