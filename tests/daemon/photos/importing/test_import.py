import errno
import json
import os

import pytest

from ramet.crdt.errors import RametError
from ramet.daemon.photos.importing.recording import Recorder
from ramet.daemon.photos.importing.report import Report
from ramet.daemon.photos.importing.sources.shots import find_shots
from tests.daemon.peers.hosts import until
from tests.daemon.photos.samples import LIVE_ID, jpeg, movie, photo_info, png_bomb, write_files

LIVE = {"IMG_1.JPG": jpeg(1, live_id=LIVE_ID), "IMG_1.MOV": movie(live_id=LIVE_ID), "IMG_1.AAE": b"<plist/>"}


async def companions(a, name):
    return sorted(each["name"] for each in (await a("show", id=(await a.ids())[name]))["companions"])


async def test_the_same_bytes_are_one_item_and_importing_again_adds_no_op(a):
    files = {
        "old.jpg": jpeg(1),
        "new.jpg": jpeg(2),
        "trip/copy.jpg": jpeg(2),
        "notes.txt": b"x",
        ".x.jpg": b"x",
    }
    report = await a.take(files, albums=True)
    assert (report["imported"], report["known"], report["ignored"]) == (2, 1, {".txt": 1, "hidden": 1})
    assert [len(names) for names in (await a.albums()).values()] == [2, 1]
    assert list(await a.albums()) == ["card", "card/trip"]
    vector = dict(a.space.replica.vector)
    assert (await a.take(files, albums=True))["known"] == 3
    assert (a.space.replica.vector, len(a.blob_files())) == (vector, 4)


async def test_broken_files_and_bombs_keep_their_bytes_and_block_nothing(a, tmp_path):
    files = {"cut.jpg": jpeg(1)[:300], "junk.heic": b"junk", "bomb.png": png_bomb(20_000), "junk.mov": b"\1"}
    folder = write_files(tmp_path / "card", {**files, "good.jpg": jpeg(2), "empty.jpg": b""})
    os.utime(folder / "junk.heic", (0, 86400))
    os.mkfifo(folder / "pipe.jpg")
    (folder / "loop").symlink_to(folder)
    report = await a("import", paths=[str(folder), str(folder / "pipe.jpg")])
    assert [each["reason"] for each in report["failures"]] == ["it is empty", "it is not a regular file"]
    ids = await a.ids()
    assert {name: await a("read", id=ids[name]) for name in files} == files
    assert [name for name in ids if await a("thumbnail", id=ids[name])] == ["good.jpg"]
    assert (await a("show", id=ids["junk.heic"]))["date"] == "1970-01-02T00:00:00+00:00"


async def test_a_name_that_is_not_utf8_is_imported(a):
    await a.take({os.fsdecode(b"caf\xe9/caf\xe9.jpg"): jpeg()}, albums=True)
    assert (await a.albums())["card/caf\ufffd"] == ["caf\ufffd.jpg"]


async def test_a_live_video_and_adjustments_are_companions_but_a_namesake_is_not(a):
    namesakes = {"IMG_2.JPG": jpeg(2, live_id="one"), "IMG_2.MOV": movie(b"2", live_id="another")}
    namesakes |= {"IMG_3.JPG": jpeg(3), "IMG_3.MP4": movie(b"3"), "IMG_4.AAE": b"alone"}
    await a.take({**LIVE, "IMG_O1.AAE": b"<first/>", **namesakes})
    assert sorted(await a.names()) == ["IMG_1.JPG", "IMG_2.JPG", "IMG_2.MOV", "IMG_3.JPG", "IMG_3.MP4"]
    assert await companions(a, "IMG_1.JPG") == ["IMG_1.AAE", "IMG_1.MOV", "IMG_O1.AAE"]


async def test_companions_join_a_photo_that_came_earlier(a):
    await a.take({"IMG_1.JPG": LIVE["IMG_1.JPG"]})
    await a.take(LIVE)
    assert (await a.names(), await companions(a, "IMG_1.JPG")) == (["IMG_1.JPG"], ["IMG_1.AAE", "IMG_1.MOV"])


async def test_an_explicit_import_brings_back_what_was_trashed_or_deleted(a):
    await a.take({**LIVE, "b.jpg": jpeg(2)})
    before = await a.ids()
    await a("trash", ids=[before["b.jpg"]])
    await a.delete(before["IMG_1.JPG"])
    report = await a.take({**LIVE, "b.jpg": jpeg(2)})
    after = await a.ids()
    assert (report["imported"], report["restored"]) == (1, 1)
    assert after["b.jpg"] == before["b.jpg"] and after["IMG_1.JPG"] != before["IMG_1.JPG"]
    await a("empty_trash")
    assert await companions(a, "IMG_1.JPG") == ["IMG_1.AAE", "IMG_1.MOV"]
    assert await a("read", id=after["IMG_1.JPG"]) == LIVE["IMG_1.JPG"]


async def test_an_apple_export_records_origins_and_links_so_that_a_second_adds_nothing(a):
    fields = {"date": "2019-07-04T16:24:01.5-04:00", "title": "Fireworks", "keywords": ["sky", "july"]}
    sidecar = photo_info("ASSET-1", "Trips/USA", "Best", latitude=41.5, longitude=-95.9, **fields)
    files = {"IMG_1.JPG": jpeg(1), "IMG_1.JPG.json": sidecar, "IMG_1.mov": movie(), "IMG_1.mov.json": sidecar}
    await a.take(files)
    item = await a("show", id=(await a.ids())["IMG_1.JPG"])
    assert (item["date"], item["gps"], item["live"]) == ("2019-07-04T16:24:01-04:00", [41.5, -95.9], True)
    assert item["properties"] == {"title": "Fireworks", "keywords": "sky, july"}
    assert item["origins"] == [
        {"asset": "ASSET-1", "modified": None, "resource": "photo", "file_name": "IMG_1.JPG"}
    ]
    assert item["albums"] == ["Best", "Trips/USA"]

    await a("album.rename", album="Trips", name="Travel")
    await a("album.delete", album="Best")
    await a("set", id=item["id"], key="title", value="")
    vector = dict(a.space.replica.vector)
    await a.take(files)
    await a.take({**files, "IMG_1.JPG": jpeg(1, date="2019:07:04 16:24:01")})  # With its tags rewritten.
    assert a.space.replica.vector == vector

    await a.take({**files, "IMG_1.JPG": jpeg(50)})  # Other pixels are never taken for the same picture.
    assert await a.albums() == {"Travel": [], "Travel/USA": ["IMG_1.JPG"] * 2}


async def test_the_other_sidecars_of_osxphotos_and_broken_ones(a):
    tags = {"SourceFile": "a.jpg", "EXIF:DateTimeOriginal": "2021:04:08 16:04:55", "XMP:Title": "Sea"}
    tags |= {"EXIF:OffsetTimeOriginal": "-07:00", "EXIF:GPSLatitude": 33.7, "EXIF:GPSLongitude": -118.3}
    sidecars = {
        "a": json.dumps([{**tags, "EXIF:GPSLongitudeRef": "W"}]).encode(),
        "b": photo_info("B", folders={"Album": ["Folder"]}),
        "c": b"[" * 100_000,
        "d": photo_info(
            "D", date=5, latitude="x", title="\ud800", album_info=[{"title": [], "folder_names": 1}, 2]
        ),
    }
    files = {f"{name}.jpg": jpeg(seed) for seed, name in enumerate(sidecars)}
    await a.take(files | {f"{name}.json": content for name, content in sidecars.items()})
    item = await a("show", id=(await a.ids())["a.jpg"])
    assert (item["date"], item["gps"]) == ("2021-04-08T16:04:55-07:00", [33.7, -118.3])
    assert item["properties"] == {"title": "Sea"}
    assert await a.albums() == {"Folder": [], "Folder/Album": ["b.jpg"], "Untitled": ["d.jpg"]}
    assert len(await a.names()) == 4


async def test_blobs_are_durable_before_the_op_that_names_them(a, monkeypatch):
    record, unsynced = Recorder.record, []
    monkeypatch.setattr(
        Recorder, "record", lambda *args: (unsynced.append(a.space.blobs.needs_sync), record(*args))
    )
    await a.take({"a.jpg": jpeg(1), "b.jpg": jpeg(2)})
    assert unsynced == [False, False]


async def test_a_full_disk_stops_the_import_and_leaves_nothing(a, monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(RametError, match="No space left.*run it again"):
        patch.setattr(a.space.blobs, "sync", full)
        await a.kind.importer.run(*_shots(a, {"a.jpg": jpeg(1)}))
    assert (await a.names(), a.blob_files()) == ([], [])
    assert (await a.take({"a.jpg": jpeg(1)}))["imported"] == 1


def _shots(a, files):
    report = Report()
    return find_shots([str(write_files(a.home.state_dir.parent / "card", files))], report), report


async def test_what_a_crashed_import_stored_is_removed_at_the_next_start(a):
    await a.take({"a.jpg": jpeg(1)})
    a.space.private.write("photos-importing", True)
    a.space.blobs.put_bytes(b"never recorded", "original 00")
    await a.stop()
    await a.start()
    await until(lambda: len(a.blob_files()) == 2)
    assert await a("read", id=(await a.ids())["a.jpg"]) == jpeg(1)


async def test_a_missing_path_imports_nothing(a, tmp_path):
    write_files(tmp_path, {"a.jpg": jpeg()})
    with pytest.raises(RametError, match="b.jpg does not exist"):
        await a("import", paths=[str(tmp_path / "a.jpg"), str(tmp_path / "b.jpg")])
    assert await a.names() == []


async def test_a_named_file_of_no_known_format_is_a_failure(a, tmp_path):
    folder = write_files(tmp_path / "card", {"clip.xyz": b"x", "good.jpg": jpeg(1)})
    report = await a("import", paths=[str(path) for path in folder.iterdir()])
    assert (report["imported"], [each["path"] for each in report["failures"]]) == (1, [f"{folder}/clip.xyz"])
