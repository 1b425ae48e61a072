import pytest
import trio

from ramet.daemon.remotes.methods import add, sync
from ramet.storage.remotes.blob_parts import Namer
from tests.daemon.peers.hosts import until
from tests.daemon.photos.samples import jpeg
from tests.e2e.harness import read_folder

PHOTOS = {f"{seed}.jpg": jpeg(seed) for seed in range(20)}


@pytest.fixture
async def synced(a, tmp_path):
    """`await synced()` syncs twenty photos or more with a remote, and returns how many blobs are there."""

    async def synced():
        assert (await a.invoke(sync, emit=lambda event: trio.lowlevel.checkpoint()))["problems"] == []
        await until(lambda: a.status()["only_one_copy"] == 0)
        return len(list((tmp_path / "usb").glob("blobs/*/*")))

    await a.take(PHOTOS)
    await a.invoke(add, name="usb", url=str(tmp_path / "usb"))
    assert await synced() == 40
    return synced


async def test_after_a_change_only_its_own_blobs_are_looked_for(a, synced, monkeypatch):
    stem, looked_for = Namer.stem, set()
    monkeypatch.setattr(Namer, "stem", lambda namer, ref: looked_for.add(ref) or stem(namer, ref))
    await a("album.create", path="one")
    await a.take({"new.jpg": jpeg(20)})
    assert (await synced(), len(looked_for)) == (42, 2)


@pytest.mark.parametrize("remembered", [1, 5000])
async def test_the_remote_follows_imports_and_deletions(a, synced, monkeypatch, remembered):
    monkeypatch.setattr("ramet.daemon.remotes.recent._KEPT", remembered)
    await a.take({f"{seed}.jpg": jpeg(seed) for seed in range(20, 24)})
    ids = await a.ids()
    await a.delete(ids["0.jpg"], ids["23.jpg"])
    assert (await synced(), a.status()["remotes"][0]["behind"]) == (44, {"frames": 0, "blobs": 0})


async def test_an_export_fetches_evicted_originals_together(a, synced, tmp_path, monkeypatch):
    await a("settings", changes={"budget": 0})
    await until(lambda: not a.kind.library.bytes_over_budget())
    monkeypatch.setattr(a.space.downloads, "fetchers", [])  # Those fetch one at a time.
    assert (await a("export", directory=str(tmp_path / "out"), sidecars=False))["missing"] == []
    assert read_folder(tmp_path / "out") == PHOTOS
