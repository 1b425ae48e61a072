"""What a first sync or a first push waits for, and what it does not."""

import os

import pytest
import trio

from ramet.daemon.engine.sync.downloads import GATHERING
from ramet.daemon.remotes import methods, scheduled_remote, syncing
from ramet.storage.blobs.content import BlobRef
from tests.daemon.peers.hosts import until
from tests.rig import Device


@pytest.mark.parametrize(("ends", "waited"), [((0.01, 0.02), 0.02), ((0.01, 1), GATHERING), ((), 0)])
async def test_gathering_ends_with_the_last_download(nursery, autojump_clock, ends, waited):
    downloads = Device("a").found().space.downloads

    async def download(ref, sink, seconds):
        await trio.sleep(seconds)
        sink.close()
        downloads.end(ref, finished=False)

    for seconds in ends:
        ref = BlobRef(os.urandom(32), 10)
        nursery.start_soon(download, ref, downloads.start(ref), seconds)
    await downloads.gather()
    assert trio.current_time() == pytest.approx(waited)


async def test_a_remote_gets_frames_while_more_are_recorded(lan, tmp_path, monkeypatch):
    monkeypatch.setattr(syncing, "_WORTH_A_PUSH", 1000)
    monkeypatch.setattr(scheduled_remote.ScheduledRemote, "keep_synced", lambda _: trio.sleep_forever())
    (a,) = await lan.sharing("a")
    await a.invoke(methods.add, name="usb", url=str(tmp_path / "usb"))

    async def record_slowly(rescan):
        a.write(b"first", os.urandom(2000))
        await until(lambda: list(tmp_path.glob("usb/operations/*.op*")))
        a.write(b"last", 1)

    a.space.kind.flush = record_slowly
    result = await a.invoke(methods.sync, emit=lambda event: trio.sleep(0))
    (remote,) = result["remotes"]
    assert (result["problems"], remote["frames_pushed"], remote["behind"]["frames"]) == ([], 2, 0)


async def test_what_an_early_push_fetches_after_the_recording_is_written_too(lan, tmp_path, monkeypatch):
    monkeypatch.setattr(syncing, "_WORTH_A_PUSH", 1000)
    monkeypatch.setattr(scheduled_remote.ScheduledRemote, "keep_synced", lambda _: trio.sleep_forever())
    a, b = await lan.sharing("ab")
    await a.stop()
    b.write(b"theirs", 1)
    await b.invoke(methods.add, name="usb", url=str(tmp_path / "usb"))
    await b.invoke(methods.sync, emit=lambda event: trio.sleep(0))
    await b.stop()
    await a.start()
    await until(lambda: a.daemon.spaces)
    await a.invoke(methods.add, name="usb", url=str(tmp_path / "usb"))
    (scheduled,), written = syncing.chosen_remotes(a.space, None), []

    async def record_until_a_push_begins(rescan):
        if rescan:
            a.write(b"first", os.urandom(2000))
            while not scheduled.status()["syncing"]:
                await trio.lowlevel.checkpoint()
        written.append(a.read(b"theirs"))

    a.space.kind.flush = record_until_a_push_begins
    await a.invoke(methods.sync, emit=lambda event: trio.sleep(0))
    assert (written[0], written[-1]) == (None, 1)
