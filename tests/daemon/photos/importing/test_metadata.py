import time

import pytest
from PIL.ExifTags import GPS, Base

from ramet.crdt.format.photos.dates import Date
from ramet.crdt.format.photos.record import Media, media_id
from ramet.daemon.photos.importing.dating import date_in_name
from ramet.storage.blobs.content import digest, manifest_of
from tests.daemon.peers.hosts import until
from tests.daemon.photos.samples import (
    bag,
    encoded,
    jpeg,
    motion_photo,
    picture,
    tags,
    takeout_json,
    video,
    xmp,
)


def raw(seed, **fields):
    return tags(f"{2000 + seed}:05:17 10:00:00", **fields).tobytes()[6:] + encoded(picture(seed))


@pytest.fixture
def at_home_in_utc(monkeypatch):
    monkeypatch.setattr(time, "localtime", time.gmtime)


@pytest.mark.parametrize(
    ("name", "iso"),
    [
        ("IMG-20190714-WA0003.jpg", "2019-07-14T00:00:00"),
        ("PXL_20190714_153001123.MP.jpg", "2019-07-14T15:30:01"),
        ("IMG20190714153001.jpg", "2019-07-14T15:30:01"),
        ("Screenshot 2019-07-14 at 3.30.01\u202fPM.png", "2019-07-14T15:30:01"),
        ("Screenshot_2019-07-14-15-30-01-647_app.jpg", "2019-07-14T15:30:01"),
        ("1987-06-05 beach.tif", "1987-06-05T00:00:00"),
        ("IMG_20191399.jpg", None),
        ("DSC_19120304.jpg", None),
        ("20990101.jpg", None),
        ("1201907145.jpg", None),
        ("20190714-16c6-4c3d-901b-9387de10e528.jpg", None),
    ],
)
def test_dates_in_names(name, iso):
    date, _ = date_in_name(name)
    assert (date and date.iso()) == iso


async def test_darktables_sidecar_describes_a_raw_and_its_jpeg_as_one_item(a):
    subjects = bag("dc:subject", "darktable", "format", "nef", "Paris, France", "places")
    subjects += bag("lr:hierarchicalSubject", "darktable|format|nef", "places|Paris, France")
    place = 'exif:GPSLatitude="48,51.0N" exif:GPSLongitude="2,21,0W"'
    sidecar = xmp(f'xmp:Rating="4" exif:DateTimeOriginal="2001:05:17 11:00:00.000" {place}', subjects)
    exif = tags("2001:05:17 10:00:00")
    exif[Base.Make], exif[Base.Model] = "NIKON CORPORATION", "NIKON D70"
    inside = xmp('xmp:Rating="1"', bag("dc:title", "Tower") + bag("dc:subject", "iron"))
    files = {"a.jpg": encoded(picture(), exif=exif, xmp=inside), "a.nef": raw(1), "a.nef.xmp": sidecar}
    await a.take({**files, "b.jpg": jpeg(2), "b.nef": raw(3), "b.xmp": b"<!DOCTYPE x []><x/>"})
    shown = await a.shown("date", "gps", "title", "keywords", "rating", "raw", "camera")
    assert list(shown) == ["b.nef", "b.jpg", "a.jpg"]
    words = ["Paris, France", "places", "iron"]
    assert shown["a.jpg"] == ["2001-05-17T11:00:00", [48.85, -2.35], "Tower", words, 4, True, "NIKON D70"]
    assert (await a.names(camera="d70 nikon"), await a.names(kind="raw")) == (["a.jpg"], ["b.nef", "a.jpg"])


async def test_lightrooms_sidecar_describes_no_other_photo_of_its_name(a):
    told = 'xmp:Rating="4" exif:DateTimeOriginal="2010-01-01T11:00:00"'
    files = {"pair.jpg": jpeg(1), "pair.nef": raw(1), "apart.jpg": jpeg(2), "apart.nef": raw(3)}
    files |= {
        "pair.xmp": xmp(told),
        "apart.xmp": xmp(told),
        "c.jpg": jpeg(4),
        "c.tif": encoded(picture(), "TIFF"),
    }
    await a.take({**files, "c.xmp": xmp(told + ' photoshop:SidecarForExtension="TIF"')})
    assert sorted(await a.names(rating=4)) == ["apart.nef", "c.tif", "pair.jpg"]
    assert sorted(await a.names(until="2009")) == ["apart.jpg", "c.jpg"]


async def test_a_raw_does_not_follow_a_jpeg_that_was_trashed_alone(a):
    told = {"a.jpg.json": takeout_json("a.jpg", trashed=True), "a.nef.json": takeout_json("a.nef")}
    await a.take({"a.jpg": jpeg(1), "a.nef": raw(1), **told})
    assert (await a.names(), await a.names(trash=True)) == (["a.nef"], ["a.jpg"])


async def test_a_year_or_a_month_alone_dates_a_scan_and_blurs_no_exact_date(a):
    files = {}
    for seed, told in enumerate(["1985-07", "1985", "2002", "2003-05", "2004-05-17"]):
        files |= {f"{seed}.jpg": jpeg(seed), f"{seed}.xmp": xmp(f'photoshop:DateCreated="{told}"')}
    await a.take(files)
    exact = [f"{year}-05-17T10:00:00" for year in (2004, 2003, 2002)]
    assert list((await a.shown("date")).values()) == [*exact, "1985-07-01T00:00:00", "1985-01-01T00:00:00"]


async def test_a_raw_that_came_first_hands_its_albums_to_its_jpeg_unless_it_was_edited(a):
    raws = {"a.nef": raw(1), "b.nef": raw(2)}
    await a.take(raws, into="Best")
    await a("edit", ids=[(await a.ids())["b.nef"]], rating=5)
    await a.take({**raws, "a.jpg": jpeg(1), "b.jpg": jpeg(2)})
    assert (sorted(await a.names()), await a.albums()) == (
        ["a.jpg", "b.jpg", "b.nef"],
        {"Best": ["b.nef", "a.jpg"]},
    )


@pytest.mark.parametrize("style", ["old", "new", "samsung"])
async def test_a_motion_photo_is_one_item_whose_video_can_be_read(a, style):
    clip = video(codec="h264")
    await a.take({"p.MP.jpg": motion_photo(clip, style), "p.MP": clip})
    await a.take({"q.jpg": motion_photo(clip := video(50, codec="h264"), style)})
    assert await a.shown("live") == {"p.MP.jpg": True, "q.jpg": True}
    live = (await a.shown("live_video"))["q.jpg"]
    assert (await a("read", id=live["id"], offset=live["offset"], length=live["size"]), live["codec"]) == (
        clip,
        "h264",
    )


async def test_videos_in_utc_sort_among_the_photos_of_their_day(a, at_home_in_utc):
    fix = {GPS.GPSLatitude: (35.0, 0.0, 0.0), GPS.GPSLongitude: (9.0, 0.0, 0.0)}
    fix |= {GPS.GPSDateStamp: "2017:03:01", GPS.GPSTimeStamp: (1.0, 0.0, 5.0)}
    await a.take({"early.mp4": (early := video(1, creation_time="2019-07-14T22:00:00Z"))})
    files = {
        "early.mp4": early,
        "zoned.jpg": jpeg(1, date="2019:07:14 16:00:00", offset="-07:00"),
        "VID_20180101_052900.mp4": video(2, creation_time="2017-12-31T23:59:05Z"),
        "fix.jpg": jpeg(2, date="2017:03:01 10:00:00", gps=fix),
        "by_fix.mkv": video(3, "matroska", creation_time="2017-03-01T02:00:00Z"),
        "camera.mov": video(4, "mov", creation_time="2019-07-14T17:00:00Z", make="Canon"),
        "alone.mp4": video(5, creation_time="2010-01-01T12:00:00Z"),
    }
    await a.take(files)
    assert list((await a.shown("date")).items()) == [
        ("camera.mov", "2019-07-14T17:00:00"),
        ("zoned.jpg", "2019-07-14T16:00:00-07:00"),
        ("early.mp4", "2019-07-14T15:00:00-07:00"),
        ("VID_20180101_052900.mp4", "2018-01-01T05:29:05+05:30"),
        ("by_fix.mkv", "2017-03-01T11:00:00+09:00"),
        ("fix.jpg", "2017-03-01T10:00:00"),
        ("alone.mp4", "2010-01-01T12:00:00+00:00"),
    ]
    vector = dict(a.space.replica.vector)
    await a.take(files)
    assert a.space.replica.vector == vector


async def test_a_video_of_the_first_release_gains_its_date_and_a_thumbnail_that_goes_with_it(libraries):
    a, b = await libraries({}, {})
    clip = video(0, "mpeg", "mpeg2video")
    content, then = digest(manifest_of(clip)), Date(10**9, 0)
    with a.kind.library.draft() as draft:
        draft.add_body(Media(id_ := media_id(content, 0), "M.MOD", then, len(clip), content, then).creation())
    report = await a.take({"M.MOD": clip, "M.MOI": bytes.fromhex("5636 00000140 07db050f113a bb80")})
    assert (report["imported"], report["updated"]) == (0, 1)
    await until(lambda: b.kind.state.media.thumbnails(id_) and len(b.kind.library.local.held) == 1)
    await until(lambda: not b.kind.library.local.lacking_thumbnails)
    assert await b.shown("date", "width", "codec") == {"M.MOD": ["2011-05-15T17:58:48", 48, "mpeg2video"]}
    assert await b("thumbnail", id=id_.hex())
    await a.delete(id_.hex())
    await until(lambda: a.blob_files() == b.blob_files() == [])
