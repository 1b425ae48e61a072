"""A device on a budget, whose originals are only on remotes and peers."""

import os
import shutil

import pytest
import trio

from ramet.crdt.errors import RametError
from ramet.daemon.host.methods.spaces import leave
from ramet.daemon.remotes.methods import add, remove, sync, verify_remotes
from ramet.storage.blobs.store import BlobStore
from tests.daemon.peers.hosts import until
from tests.daemon.photos.samples import jpeg
from tests.e2e.harness import read_folder

PHOTOS = {f"{seed}.jpg": jpeg(seed) for seed in range(5)} | {"large.jpg": jpeg(5) + os.urandom(13 << 20)}


async def quietly(event):
    await trio.lowlevel.checkpoint()


async def synced(device, name=None):
    return await device.invoke(sync, emit=quietly, name=name)


async def exported(device, folder):
    assert (await device("export", directory=str(folder), sidecars=False))["missing"] == []
    return read_folder(folder)


@pytest.fixture
async def lean(a, tmp_path):
    """Its originals are on the remote `first` alone."""
    await a.take(PHOTOS)
    await a.invoke(add, name="first", url=str(tmp_path / "first"))
    await a("settings", changes={"budget": 0})
    assert (await synced(a))["problems"] == []
    await until(lambda: not a.kind.library.bytes_over_budget())
    return a


async def test_a_second_remote_is_filled_from_the_first_and_nothing_is_stored(lean, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(BlobStore, "sink", None)
        assert (await lean.invoke(add, name="second", url=str(tmp_path / "second")))["problems"] == []
        assert (await synced(lean, "second"))["problems"] == []
    await lean.invoke(remove, name="first")
    assert await exported(lean, tmp_path / "out") == PHOTOS


async def test_a_remote_is_filled_from_a_peer(libraries, tmp_path):
    a, b = await libraries({}, {"budget": 0})
    await a.take(PHOTOS)
    await until(lambda: b.status()["originals_elsewhere"] == len(PHOTOS))
    assert (await b.invoke(add, name="usb", url=str(tmp_path / "usb")))["problems"] == []
    assert (await synced(b))["problems"] == [] and b.status()["bytes_here"] == 0
    await b.invoke(remove, name="usb")  # The peer has them too.
    await b.invoke(add, name="usb", url=str(tmp_path / "usb"))
    await synced(b)
    await a.stop()
    with pytest.raises(RametError, match="only known copy of 6 attachments or photos"):
        await b.invoke(remove, name="usb")
    assert await exported(b, tmp_path / "out") == PHOTOS


async def test_what_cannot_be_had_is_counted_until_it_can(lean, tmp_path):
    (tmp_path / "first").rename(tmp_path / "away")
    assert (await lean.invoke(add, name="second", url=str(tmp_path / "second")))["missing_blobs"] == 6
    result = await synced(lean, "second")
    assert result["remotes"][0]["missing_blobs"] == 6 and "lacks 6 attachments" in result["problems"][0]
    assert result["problems"][0] in lean.status()["problems"]
    assert (await lean.invoke(verify_remotes, emit=quietly, name="second", repair=True))["missing_blobs"] == 6
    (tmp_path / "away").rename(tmp_path / "first")
    assert (await synced(lean))["problems"] == [] == lean.status()["problems"]


async def test_damage_is_not_passed_on(lean, tmp_path):
    (part,) = (tmp_path / "first").glob("blobs/*/*.3of4")
    part.write_bytes(part.read_bytes()[:-1])
    await lean.invoke(add, name="second", url=str(tmp_path / "second"))
    result = await synced(lean)
    assert [each["missing_blobs"] for each in result["remotes"]] == [1, 1]
    assert "is unusable" in result["problems"][0]


@pytest.mark.parametrize("state", ["there", "away"])
async def test_the_only_copy_is_given_up_only_by_force(lean, tmp_path, state):
    if state == "away":
        (tmp_path / "first").rename(tmp_path / "away")
    for dropping in (lambda: lean.invoke(remove, name="first"), lambda: lean.invoke(leave)):
        with pytest.raises(RametError, match=r"only known copy of 6 attachments or photos.*--force"):
            await dropping()
    await lean.invoke(remove, name="first", force=True)
    assert lean.status()["remotes"] == []


async def test_a_remote_that_was_wiped_meanwhile_is_no_second_copy(lean, tmp_path):
    await lean.invoke(add, name="second", url=str(tmp_path / "second"))
    await synced(lean)
    shutil.rmtree(tmp_path / "second" / "blobs")
    with pytest.raises(RametError, match="only known copy of 6"):
        await lean.invoke(remove, name="first")


async def test_adding_again_does_not_swap_the_only_copy_for_an_empty_place(lean, tmp_path):
    url = str(tmp_path / "first")
    assert (await lean.invoke(add, name="first", url=url))["problems"] == []
    await synced(lean)
    (tmp_path / "link").symlink_to(url)
    with pytest.raises(RametError, match="first is already"):
        await lean.invoke(add, name="second", url=str(tmp_path / "link"))
    os.rename(url, tmp_path / "away")
    with pytest.raises(RametError, match="only known copy of 6"):
        await lean.invoke(add, name="first", url=url)
    assert os.listdir(url) == []
    assert (await lean.invoke(add, name="first", url=url, force=True))["missing_blobs"] == 6


async def test_a_sync_notices_an_original_that_has_gone_from_the_remote(lean, tmp_path):
    (part,) = (tmp_path / "first").glob("blobs/*/*.3of4")
    part.unlink()
    assert (await synced(lean))["remotes"][0]["missing_blobs"] == 1


async def test_damage_is_not_forgotten_at_a_restart(lean, tmp_path):
    (part,) = (tmp_path / "first").glob("blobs/*/*.3of4")
    whole = part.read_bytes()
    part.write_bytes(whole[:-1])
    assert (await lean.invoke(verify_remotes, emit=quietly))["missing_blobs"] == 1
    await lean.stop()
    assert (await synced(await lean.start()))["remotes"][0]["missing_blobs"] == 1
    part.write_bytes(whole)
    assert (await lean.invoke(verify_remotes, emit=quietly))["problems"] == [] == lean.status()["problems"]
