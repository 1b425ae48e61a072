import itertools

import pytest
import trio

from ramet.daemon.photos.importing import inbox
from ramet.daemon.photos.methods import METHODS
from ramet.daemon.photos.reading.pool import ReaderPool
from tests.daemon.peers.hosts import Host, Lan, until
from tests.daemon.photos.samples import write_files


class Library(Host):
    """A real daemon in this process, driven through its control methods."""

    folders = itertools.count()

    @property
    def kind(self):
        return self.space.kind

    async def __call__(self, method, **arguments):
        if method in ("import", "export"):
            arguments["emit"] = lambda event: trio.lowlevel.checkpoint()
        return await self.invoke(METHODS["photos." + method], **arguments)

    async def take(self, files, **options):
        """Import {name: bytes} from a new folder named card."""
        folder = write_files(self.home.state_dir.parent / f"source{next(self.folders)}" / "card", files)
        return await self("import", paths=[str(folder)], **options)

    async def ids(self, **view):
        """By name, newest first."""
        return {item["name"]: item["id"] for item in (await self("list", **view))["items"]}

    async def names(self, **view):
        return [item["name"] for item in (await self("list", **view))["items"]]

    async def shown(self, *keys, **view):
        """These keys of `show`, by name."""
        items = [await self("show", id=id_) for id_ in (await self.ids(**view)).values()]
        return {item["name"]: [item[key] for key in keys] if keys[1:] else item[keys[0]] for item in items}

    async def albums(self):
        return {album["path"]: await self.names(album=album["id"]) for album in await self("albums")}

    async def delete(self, *ids):
        await self("trash", ids=list(ids))
        return await self("delete", ids=list(ids))

    def blob_files(self):
        return self.space.disk.sub("blobs").names()

    def status(self):
        return self.daemon.status()["spaces"][0]

    async def in_sync(self):
        await until(lambda: all(peer["in_sync"] for peer in self.status()["peers"]))


@pytest.fixture(scope="session")
def readers():
    """Shared, since each takes a moment to start."""
    pool = ReaderPool()
    yield pool
    pool.end_idle()


@pytest.fixture
def libraries(tmp_path, nursery, readers, monkeypatch):
    """`await libraries(settings, ...)`: one device of a new library for each, all linked."""

    class Borrowed:
        read = readers.read

        def end_idle(self, seconds=0):
            """The next test uses them."""

    monkeypatch.setattr("ramet.daemon.photos.kind.ReaderPool", Borrowed)
    monkeypatch.setattr(inbox, "QUIET_SECONDS", 0.05)

    async def start(*settings):
        first, *others = hosts = [
            await Library(Lan(tmp_path, nursery), n).start() for n in "abc"[: len(settings)]
        ]
        first.daemon.spaces.create("photos", "family", settings[0])
        for host, options in zip(others, settings[1:], strict=True):
            await host.pair(first.network.invite(first.space), first.address, **options)
            await until(lambda host=host: not host.space.joining)
        return hosts

    return start


@pytest.fixture
async def a(libraries):
    return (await libraries({}))[0]
