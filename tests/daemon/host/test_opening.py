"""A start that must read the whole log answers meanwhile, and says nothing that is not yet so."""

import pytest
import trio

from ramet.crdt.errors import RametError
from ramet.daemon.client import AsyncClient
from ramet.daemon.control.home import Home
from ramet.daemon.engine import pace
from ramet.daemon.host import running_spaces
from ramet.daemon.host.config import Config
from ramet.daemon.host.daemon import run_daemon

CONFIG = Config(listen=("127.0.0.1", 0), mdns=False)
SAVES = 5


async def make_history(home, folder):
    folder.mkdir()
    async with trio.open_nursery() as nursery:
        daemon = await nursery.start(run_daemon, home, CONFIG)
        space = daemon.spaces.create("notes", "notes", {"path": str(folder)})
        for count in range(1, SAVES + 1):
            (folder / "note.md").write_text("line\n" * count)
            await space.kind.flush()
        digest = space.digest().hex()
        daemon.stop()
    (snapshot,) = home.state_dir.glob("spaces/*/snapshot")
    snapshot.unlink()
    return digest


async def test_status_shows_progress_and_other_calls_wait(tmp_path, monkeypatch):
    home = Home.at(tmp_path / "home")
    digest = await make_history(home, tmp_path / "notes")
    turns = trio.Semaphore(0)
    monkeypatch.setattr(running_spaces, "Slice", lambda now, seconds=0: pace.Slice(now, 0))
    monkeypatch.setattr(running_spaces, "give_way", turns.acquire)
    client, versions, progress = AsyncClient(home), [], []

    async def ask_for_history():
        versions.extend((await client.history(path=tmp_path / "notes" / "note.md"))["versions"])

    async with trio.open_nursery() as running:
        daemon = await running.start(run_daemon, home, CONFIG)
        async with trio.open_nursery() as calls:
            calls.start_soon(ask_for_history)
            with pytest.raises(RametError, match="still reading its history"):
                await client.wait(local=True, timeout=0)
            while (space := (await client.status())["spaces"][0])["digest"] is None:
                assert space["busy"] and "files" not in space and not versions
                progress.append((space["progress"]["done"], space["progress"]["total"]))
                turns.release()
        daemon.stop()
    assert {(1, SAVES), (SAVES - 1, SAVES)} <= set(progress)
    assert space["digest"] == digest and len(versions) == SAVES
