import functools
import random

import pytest
import trio

from ramet.crdt.errors import RametError
from ramet.daemon.host.methods.doctor import compact, doctor
from ramet.daemon.photos.blobs.refs import original_ref
from ramet.daemon.photos.kind import PhotosKind
from ramet.daemon.photos.originals.eviction import Evictor
from ramet.storage.blobs.content import CHUNK_SIZE
from tests.daemon.peers.hosts import Lan, until
from tests.daemon.photos.samples import jpeg
from tests.rig import replay

PHOTOS = {f"{seed}.jpg": jpeg(seed, padding=10_000) for seed in range(4)}
ROOM_FOR_TWO = {"budget": 25_000}


async def held(device):
    return [name for name, id_ in (await device.ids()).items() if (await device("show", id=id_))["held"]]


async def ref_of(device, name):
    return original_ref(device.kind.state.media.get(bytes.fromhex((await device.ids())[name])))


def damage(device, ref):
    device.space.blobs.sync()  # Which gives the file its name.
    device.space.disk.sub("blobs").write(device.space.blobs._name(ref), b"rot", 50)


@pytest.fixture
def no_eviction_unasked(monkeypatch):
    monkeypatch.setattr(Evictor, "run", lambda *_: trio.sleep_forever())


def evict(device):
    return device.kind.evictor.evict(functools.partial(device.network.ask, device.space))


async def test_the_same_folder_imported_apart_is_one_set_of_items_and_albums(libraries):
    a, b = await libraries({}, {})
    await b.stop()
    await a.take(PHOTOS, albums=True)
    assert a.status()["only_one_copy"] == 4
    await a.stop()
    await b.start(int(b.address.rpartition(":")[2]))
    await b.take({**PHOTOS, "9.jpg": jpeg(9)}, albums=True)
    await a.start()
    await a.in_sync()
    assert await a.albums() == await b.albums() == {"card": ["9.jpg", "3.jpg", "2.jpg", "1.jpg", "0.jpg"]}
    await until(lambda: a.status()["only_one_copy"] == b.status()["only_one_copy"] == 0)
    await b.stop()
    await a.stop()
    await a.start()
    assert a.status()["only_one_copy"] == 0


async def test_a_deletion_removes_the_blobs_everywhere_and_survives_compaction(libraries):
    a, b = await libraries({}, {})
    await a.take(PHOTOS)
    await a.in_sync()
    await b.delete(*list((await b.ids()).values())[1:])
    await until(lambda: len(a.blob_files()) == len(b.blob_files()) == 2)
    await a.in_sync()
    digest = a.space.digest()
    assert (await a.invoke(compact, keep_days=0))["spaces"][0]["ops"]
    await a.in_sync()
    replay(b.space)
    assert (b.space.digest(), await held(b), len(list(b.kind.dead_blobs()))) == (digest, ["3.jpg"], 6)


@pytest.mark.parametrize("finishes", [True, False])
async def test_a_download_in_flight_leaves_nothing_once_its_item_is_deleted(a, finishes):
    await a.take({"v.avi": bytes(2 * CHUNK_SIZE)})
    ref = await ref_of(a, "v.avi")
    manifest = a.kind.blob_source(ref).manifest()
    a.space.blobs.remove(ref)
    sink = a.space.downloads.start(ref)
    sink.resume(manifest)
    sink.write(bytes(CHUNK_SIZE))
    await a.delete((await a.ids())["v.avi"])
    sink.write(bytes(CHUNK_SIZE))
    if finishes:
        sink.finish()
    sink.close()
    a.space.downloads.end(ref, finishes)
    assert (a.blob_files(), a.space.downloads.start(ref)) == ([], None)


async def test_a_budget_keeps_every_thumbnail_and_the_newest_originals_and_fetches_the_rest(
    libraries, tmp_path
):
    a, b = await libraries({}, ROOM_FOR_TWO)
    await b.stop()
    await a.take(PHOTOS)
    await b.start()
    await b.in_sync()
    ids = await b.ids()
    assert await held(b) == ["3.jpg", "2.jpg"]
    assert all([await b("thumbnail", id=id_) for id_ in ids.values()])
    await until(lambda: a.status()["only_one_copy"] == b.status()["only_one_copy"] == 2)

    assert await b("read", id=ids["0.jpg"]) == PHOTOS["0.jpg"]
    await until(lambda: not b.kind.library.bytes_over_budget())
    assert await held(b) == ["3.jpg", "0.jpg"]
    await a.stop()
    with pytest.raises(RametError, match="connect a device or a remote that has it"):
        await b("read", id=ids["1.jpg"])
    result = await b("export", directory=str(tmp_path / "out"), sidecars=False)
    assert (result["written"], [each["name"] for each in result["missing"]]) == (2, ["1.jpg", "2.jpg"])


async def test_an_importing_device_evicts_once_another_has_a_copy(libraries):
    a, b = await libraries(ROOM_FOR_TWO, {})
    await b.stop()
    await a.take(PHOTOS)
    await evict(a)
    assert len(await held(a)) == 4
    await b.start()
    await until(lambda: not a.kind.library.bytes_over_budget() and len(b.kind.library.local.held) == 4)
    assert len(await held(a)) == 2


async def test_a_damaged_copy_does_not_count(libraries, no_eviction_unasked):
    a, b = await libraries({}, {})
    await a.take(PHOTOS)
    await until(lambda: a.status()["only_one_copy"] == 0)
    damage(b, await ref_of(b, "0.jpg"))
    await a("settings", changes={"budget": 0})
    await evict(a)
    assert await held(a) == ["0.jpg"]


@pytest.mark.parametrize("seed", range(4))
async def test_devices_that_evict_at_once_never_drop_the_last_copy(libraries, no_eviction_unasked, seed):
    devices, chance = await libraries({}, {}, {}), random.Random(seed)
    await devices[0].take(PHOTOS)
    await until(lambda: all(sum(map(len, each.kind.copies.elsewhere())) == 8 for each in devices))
    for device in devices:
        await device("settings", changes={"budget": 0})

    async def evict_slowly(device):
        async def ask(*question):
            await trio.sleep(chance.random() * 0.01)
            answer = await device.network.ask(device.space, *question)
            await trio.sleep(chance.random() * 0.01)
            return answer

        for _ in range(3):
            await trio.sleep(chance.random() * 0.01 * seed)
            await device.kind.evictor.evict(ask)

    async with trio.open_nursery() as nursery:
        for device in devices:
            nursery.start_soon(evict_slowly, device)
    for device in devices:
        await evict(device)
    assert sorted([name for device in devices for name in await held(device)]) == list(PHOTOS)


async def test_damaged_and_vanished_originals_are_found_and_fetched_again(libraries):
    a, b = await libraries({}, {})
    await a.take(PHOTOS)
    await a.in_sync()
    damage(b, await ref_of(b, "0.jpg"))
    assert await b("read", id=(await b.ids())["0.jpg"]) == PHOTOS["0.jpg"]
    b.space.blobs.remove(await ref_of(b, "1.jpg"))
    assert "have vanished (1)" in (await b.invoke(doctor))["problems"][0]
    assert (await b.invoke(doctor, repair=True))["problems"] == []
    assert b.space.blobs.read(await ref_of(b, "1.jpg")) == PHOTOS["1.jpg"]


async def test_an_original_that_is_being_evicted_has_not_vanished(
    libraries, no_eviction_unasked, monkeypatch
):
    a, _ = await libraries({}, {})
    await a.take(PHOTOS)
    await until(lambda: a.status()["only_one_copy"] == 0)
    await a("settings", changes={"budget": 0})
    remove, found = a.space.blobs.remove, []

    def remove_and_check(ref):
        remove(ref)
        found.append(trio.from_thread.run(a.kind.check, False))

    monkeypatch.setattr(a.space.blobs, "remove", remove_and_check)
    await evict(a)
    assert found == [[]] * 4


async def test_a_lost_original_is_named_and_an_import_mends_it(a):
    await a.take(PHOTOS)
    a.space.blobs.remove(await ref_of(a, "1.jpg"))
    assert "known to have the original of 1.jpg" in (await a.invoke(doctor, repair=True))["problems"][0]
    await a.take(PHOTOS)
    assert ((await a.invoke(doctor))["problems"], len(await held(a))) == ([], 4)


async def test_a_newcomer_previews_the_snapshot_and_then_drops_it_for_an_equal_state(libraries, monkeypatch):
    monkeypatch.setattr(PhotosKind, "preview_pays", lambda kind, ops: True)
    shown = []
    monkeypatch.setattr(PhotosKind, "preview", lambda kind, state: shown.append(state and state.digest()))
    (a,) = await libraries({})
    await a.take(PHOTOS)
    b = await type(a)(Lan(a.home.state_dir.parent, a.daemon.nursery), "b").start()
    await b.join(a)
    await b.in_sync()
    assert (shown, list(b.space.repairs)) == ([a.space.digest(), None], [])
