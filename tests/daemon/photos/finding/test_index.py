import random

import pytest

from ramet.crdt.clock import make_dot
from ramet.crdt.format.photos.collections import album_key
from ramet.crdt.format.photos.dates import Date
from ramet.crdt.format.photos.ops import Code, body
from ramet.crdt.format.photos.record import Media
from ramet.crdt.format.photos.state import PhotosState
from ramet.crdt.format.photos.views import HOME, ORPHANS, TRASH
from ramet.crdt.state import MAIN_TOPIC, Op
from ramet.daemon.engine.signal import Signal
from ramet.daemon.photos.finding import index
from ramet.daemon.photos.finding.finder import Finder
from ramet.daemon.photos.finding.query import Query
from ramet.storage.files.disk import RealDisk
from ramet.storage.files.identity import load_identity
from ramet.storage.files.private import PrivateFiles
from tests.daemon.peers.hosts import until

ALBUM, PLACES = b"A" * 16, [(48.1, 11.5), (-33.9, 151.2), None]


def creation(chance, number, video=None):
    name, date = f"{number}.{chance.choice(['jpg', 'mov'])}", Date(chance.randrange(10**9), None)
    media = Media(number.to_bytes(16), name, date, 1, bytes(32), gps=chance.choice(PLACES))
    return media.creation(live_video=video)


class Checked:
    """A state of several blocks, and a slow answer for each query to compare the finder's with."""

    def __init__(self, folder):
        self.chance, self.state, self.ops, self.items = random.Random(1), PhotosState(), 0, 600
        self.private = PrivateFiles(RealDisk(folder), load_identity(RealDisk(folder)))
        self.apply([body(Code.AlbumCreation, ALBUM, "red album", None)])
        self.apply([creation(self.chance, number) for number in range(self.items)])
        self.open()

    def open(self):
        self.finder = Finder(self.state, index.Index(self.state, self.private, Signal()))

    def apply(self, bodies):
        dots = (make_dot(self.ops + at, bytes(16)) for at in range(len(bodies)))
        self.state.apply([Op(dot, MAIN_TOPIC, each) for dot, each in zip(dots, bodies, strict=True)])
        self.ops += len(bodies)

    def change(self, times):
        pick = self.chance.choice
        for _ in range(times):
            item, other = (self.chance.randrange(self.items + 5).to_bytes(16) for _ in "ab")
            changes = [
                body(Code.MediaPropsUpdate, item, "title", pick(["Red\0é", "blue", ""])),
                body(Code.MediaPropsUpdate, item, "rating", pick("0345")),
                body(Code.MediaDateSet, item, [self.chance.randrange(10**9), None]),
                body(Code.MediaPlaceSet, item, list(pick(PLACES) or ())),
                body(Code.MediaTrashSet, item, pick([True, False])),
                body(Code.MediaDeletion, [item]),
                body(Code.AlbumMediaAdd, ALBUM, item),
                creation(self.chance, self.items, pick([other, None])),
            ]
            self.apply([change := pick(changes)])
            self.items += change is changes[-1]

    async def check(self):
        table, holding = self.state.media, self.state.collections.holding

        def names(media):
            return "".join(each.name for each in table.live_companions(media.id))

        for query, fits in {
            Query("red"): lambda m: "Red" in table.details(m.id).text("title") or m.id in holding,
            Query("7.mov"): lambda m: "7.mov" in m.name + names(m),
            Query(kind="live"): lambda m: "mov" in names(m),
            Query(rating=4): lambda m: table.details(m.id).rating() >= 4,
            Query(near=(48, 11, 50), since=10**8): lambda m: m.gps == PLACES[0] and m.date.seconds >= 10**8,
        }.items():
            for view in HOME, TRASH, ORPHANS, album_key(ALBUM):
                expected = [each for each in self.state.views[view].oldest_first if fits(Media.unpack(each))]
                assert (await self.finder.narrow(view, query)).oldest_first == expected, (query, view)


@pytest.fixture
def rows_read(monkeypatch):
    keys, read_row = [], index.read_row
    monkeypatch.setattr(index, "read_row", lambda *given: keys.append(given[1]) or read_row(*given))
    return keys


async def test_answers_follow_changes_and_restarts(tmp_path, rows_read):
    library = Checked(tmp_path)
    await library.check()
    for times in 1, 30, 600, 30:
        library.change(times)
        await library.check()
        library.change(10)
        library.finder.index.save()
        library.open()
        rows_read.clear()
        library.change(5)  # Before the stored copy is read.
        await library.check()
        assert len(rows_read) <= 15


@pytest.mark.parametrize("fault", ["stale", "flipped", "cut"])
async def test_a_bad_stored_copy_is_not_used(tmp_path, fault):
    library, file = Checked(tmp_path), tmp_path / index.FILE
    library.change(50)
    library.finder.index.save()
    data = file.read_bytes()
    if fault == "stale":
        library.change(50)
    else:
        file.write_bytes(data[:99] + (bytes([data[99] ^ 1]) + data[100:] if fault == "flipped" else b""))
    library.open()
    await library.check()


async def test_a_daemon_reads_many_changes_before_it_is_asked(a, rows_read):
    chance = random.Random(1)
    with a.space.commit() as mint:
        for number in range(300):
            mint(MAIN_TOPIC, creation(chance, number))
    await until(lambda: len(rows_read) == 300)
    assert (await a("list", search="299."))["total"] == 1
    assert len(rows_read) == 300
