import io
import os

import pytest
from PIL import Image

from ramet.crdt.format.photos.ops import Code
from ramet.storage.blobs.content import CHUNK_SIZE
from tests.daemon.peers.hosts import Lan
from tests.daemon.photos.conftest import Library
from tests.daemon.photos.reading.test_reading import exiftool
from tests.daemon.photos.samples import (
    LIVE_ID,
    bag,
    encoded,
    jpeg,
    movie,
    picture,
    tags,
    takeout_json,
    video,
    write_files,
    xmp,
)
from tests.e2e.harness import read_folder


async def export(a, folder, **options):
    result = await a("export", directory=str(folder), sidecars=False, **options)
    assert result["missing"] == []
    return result["written"], result["unchanged"]


async def test_equal_names_do_not_collide_and_companions_keep_their_photos_stem(a, tmp_path):
    live = {"x/IMG.JPG": jpeg(2, live_id=LIVE_ID), "x/IMG.MOV": movie(live_id=LIVE_ID)}
    files = {"IMG.JPG": jpeg(1), **live, "y/img.jpg": jpeg(3)}
    await a.take(files)
    assert await export(a, tmp_path / "out") == (4, 0)
    names = {content: name for name, content in read_folder(tmp_path / "out").items()}
    assert names.keys() == set(files.values()) and len(set(map(str.lower, names.values()))) == 4
    assert names[jpeg(1)] == "IMG.JPG"
    assert names[live["x/IMG.MOV"]] == names[live["x/IMG.JPG"]].replace(".JPG", ".MOV")


async def test_a_later_export_writes_only_what_is_missing_and_replaces_nothing(a, tmp_path):
    out = write_files(
        tmp_path / "out", {"a.jpg": b"mine", "b.jpg": jpeg(2), ".ramet-export-1": b"left by a crash"}
    )
    await a.take({"a.jpg": jpeg(1), "b.jpg": jpeg(2), "c.jpg": jpeg(3)})
    assert await export(a, out) == (2, 1)
    assert await export(a, out) == (0, 3)
    (out / "a.jpg").unlink()  # The plain name is free now, but the photo is there already.
    (out / "c.jpg").write_bytes(edited := jpeg(3)[::-1])
    os.utime(out / "c.jpg", (5, 5))
    assert await export(a, out) == (1, 2)
    assert sorted(read_folder(out).values()) == sorted([jpeg(1), jpeg(2), jpeg(3), edited])


async def test_a_name_from_a_peer_cannot_leave_the_folder(a, tmp_path):
    await a.take({f"{seed}.jpg": jpeg(seed) for seed in range(4)})
    with a.kind.library.draft() as draft:
        for id_, name in zip(
            (await a.ids()).values(), ["../../up", "..", "é" * 1000, "a\0\n.jpg"], strict=True
        ):
            draft.add(Code.MediaRename, bytes.fromhex(id_), name)
    await export(a, tmp_path / "out", by_month=True)
    assert sorted(read_folder(tmp_path / "out")) == [
        "2000/05/a__.jpg",
        f"2001/05/{'é' * 90}.jpg",
        "2002/05/photo.jpg",
        "2003/05/_.._up.jpg",
    ]


async def test_any_range_of_an_original_can_be_read(a):
    video = movie(os.urandom(2 * CHUNK_SIZE + 5))
    await a.take({"v.mov": video})
    id_ = (await a.ids())["v.mov"]
    for offset, length in [
        (0, 4 << 20),
        (CHUNK_SIZE - 1, 2),
        (CHUNK_SIZE, CHUNK_SIZE),
        (len(video) + 1, 9),
        (7, 0),
    ]:
        assert await a("read", id=id_, offset=offset, length=length) == video[offset : offset + length]
    assert await a("render", id=id_) is None


async def test_the_viewer_gets_a_bounded_jpeg(a):
    await a.take({"wide.png": encoded(picture(size=(3000, 300)), "PNG")})
    shown = Image.open(io.BytesIO(await a("render", id=(await a.ids())["wide.png"])))
    assert (shown.format, shown.size) == ("JPEG", (2048, 205))


async def test_an_export_imported_into_a_new_library_gives_the_same(a, tmp_path, nursery):
    tagged = encoded(
        picture(7),
        exif=tags(offset="+02:00", gps={2: (1.0, 2.0, 3.0), 4: (4.0, 5.0, 6.0)}),
        xmp=xmp('xmp:Rating="2"', bag("dc:subject", "old") + bag("dc:title", "Old")),
    )
    pair = {"l.jpg": jpeg(3), "l.jpg.json": takeout_json("l.jpg"), "l.mp4": video()}
    await a.take({"a.jpg": jpeg(1), "t.jpg": tagged, "n.jpg": jpeg(2), "n.mp4": video(30), **pair})
    ids = await a.ids()
    texts = {"title": " <&> ]]>", "description": "one\r\ntwo 😀", "add_keywords": ["a, b", "é|x"]}
    await a("edit", ids=[ids["a.jpg"]], place=[-1 / 3, -179.999999999], rating=-1, favorite=True, **texts)
    await a(
        "edit",
        ids=[ids["t.jpg"]],
        date="2020-05-17T10:00",
        place=[],
        title="",
        rating=0,
        remove_keywords=["old"],
    )
    await a("set", id=ids["a.jpg"], key="lens", value="50 mm")
    for album, names in {"Trips/Rome": ["a.jpg", "l.jpg"], "Private": ["a.jpg"], "Empty/Too": []}.items():
        await a("album.create", path=album)
        await a("album.add", album=album, ids=[ids[name] for name in names])
    await a("export", directory=str(out := tmp_path / "out"), by_month=True)

    await a("edit", ids=[ids["n.mp4"]], date="1999-12-31T23:00-03:30")
    result = await a("export", directory=str(out := tmp_path / "out"), by_month=True)
    assert (result["written"], result["unchanged"]) == (1, 5)
    assert len({path.read_bytes() for path in out.rglob("n.mp4.xmp")}) == 1
    assert (await a("export", directory=str(tmp_path / "trip"), album="Trips"))["written"] == 3
    assert not any(b"Private" in data for data in read_folder(tmp_path / "trip").values())

    keys = "date", "gps", "keywords", "properties", "albums", "live", "content"
    before = await a.shown(*keys), await a.albums()
    b = await Library(Lan(tmp_path, nursery), "b").start()
    b.daemon.spaces.create("photos", "new", {})
    report = await b("import", paths=[str(out)])
    assert (report["ignored"], await b.shown(*keys), await b.albums()) == ({}, *before)
    (row,) = exiftool(*out.rglob("a.jpg.xmp"))
    assert (row["Subject"], row["Rating"], row["GPSLatitude"]) == (["a, b", "é|x"], -1, pytest.approx(-1 / 3))


async def test_groups_and_covers_come_back_and_a_later_import_undoes_no_change(a, tmp_path, nursery):
    async def collections(library):
        (album,) = await library("albums")
        groups = [await library.names(group=group["id"]) for group in album["groups"]]
        return await library.albums(), album["cover"], groups, await library.shown("keywords")

    await a.take({f"{seed}.jpg": jpeg(seed) for seed in range(4)})
    ids = list((await a.ids()).values())
    await a("album.create", path="Trip")
    await a("album.add", album="Trip", ids=ids[:2])
    await a("album.cover", album="Trip", id=ids[1])
    await a("group.create", album="Trip", ids=ids[2:])
    await a("edit", ids=ids[:1], add_keywords=["darktable"])
    await a("export", directory=str(out := tmp_path / "out"))
    b = await Library(Lan(tmp_path, nursery), "b").start()
    b.daemon.spaces.create("photos", "new", {})
    await b("import", paths=[str(out)])
    assert await collections(b) == await collections(a)
    await b("group.remove", group=(await b("albums"))[0]["groups"][0]["id"], ids=ids[3:])
    await b("album.cover", album="Trip")
    vector = dict(b.space.replica.vector)
    await b("import", paths=[str(out)])
    assert b.space.replica.vector == vector


async def test_a_sidecar_is_updated_unless_another_program_changed_it(a, tmp_path):
    await a.take({"a.jpg": jpeg(1), "b.jpg": jpeg(2)})
    assert (await a("export", directory=str(out := tmp_path / "out")))["sidecars"] == 2
    assert (await a("export", directory=str(out)))["sidecars"] == 0
    (out / "b.jpg.xmp").write_bytes(theirs := (out / "b.jpg.xmp").read_bytes().replace(b"2002", b"2003"))
    await a("edit", ids=list((await a.ids()).values()), title="New")
    result = await a("export", directory=str(out))
    assert (result["sidecars"], [each["name"] for each in result["missing"]]) == (1, ["b.jpg.xmp"])
    assert b"New" in (out / "a.jpg.xmp").read_bytes() and (out / "b.jpg.xmp").read_bytes() == theirs
