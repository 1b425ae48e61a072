import json
import struct

import pytest

from ramet.daemon.photos.importing.sources.entry import Entry
from ramet.daemon.photos.importing.sources.sidecar_names import SidecarNames
from tests.daemon.photos.samples import LIVE_ID, jpeg, movie, takeout_json, video, write_files, zipped

LONG = "a_long_name_" * 4
YEAR, ALBUM = "Takeout/Google Photos/Photos from 2019/", "Takeout/Google Photos/Rome_ 2019/"
ROME = takeout_json(
    "a.jpg", description="Forum", favorited=True, geoData={"latitude": 41.9, "longitude": 12.5}
)
PARTS = [
    {
        YEAR + "a.jpg": jpeg(1, date="2019:07:14 14:00:00"),
        YEAR + "a.MP4": video(1),
        YEAR + "a(1).jpg.json": b"{cut",
        YEAR + "a-edited.jpg": jpeg(2, date=None),
        YEAR + "moved.jpg": jpeg(3, offset="-04:00"),
        YEAR + "binned.jpg.json": takeout_json("binned.jpg", trashed=True),
        YEAR + "metadata.json": json.dumps({"title": "Photos from 2019"}).encode(),
        ALBUM + "Metadaten.json": json.dumps({"title": "Rome: 2019"}).encode(),
        "Takeout/archive_browser.html": b"<html>",
    },
    {
        YEAR + "a.jpg.supplemental-metadata.json": ROME,
        YEAR + "a(1).jpg": jpeg(5),
        YEAR + "moved.jpg.json": takeout_json("moved.jpg", -86400, people=[{"name": "Mum"}]),
        YEAR + "binned.jpg": jpeg(4),
        ALBUM + "a.jpg": jpeg(1, date="2019:07:14 14:00:00"),
        ALBUM + "a.jpg.supplemental-metadata.json": ROME,
    },
]
ZIPS = {f"takeout-20240101T000000Z-00{number}.zip": zipped(part) for number, part in enumerate(PARTS, 1)}


def test_every_form_of_name_finds_its_own_sidecar():
    pairs = {
        "x.jpg": "x.jpg.json",
        "x(1).jpg": "x.jpg(1).json",
        "x(2).jpg": "x.jpg.supplemental-metadata(2).json",
        "x(3).jpg": None,
        "x.mp4": None,
        "x-edited.jpg": "x.jpg.json",
        "x-bearbeitet(1).jpg": "x.jpg(1).json",
        "x(1)-modifié.jpg": "x.jpg(1).json",
        "x-2.jpg": None,
        "x-sunset.jpg": None,
        f"{LONG[:43]}-edi.jpg": f"{LONG[:43]}.jp.json",
        "own (1).jpg": "own (1).jpg.suppl.json",
        "bare.png": "bare.supplemental-metadata.json",
        "phone-edited.jpg": "phone.HEIC.json",
        "cafe\u0301.JPG": "café.jpg.json",
        f"{LONG[:44]}.jpg": f"{LONG[:44]}.j.json",
        f"{LONG[:47]}.jpg": f"{LONG[:46]}.json",
        f"{LONG[:47]}(7).jpg": f"{LONG[:46]}(7).json",
        f"{'😀' * 24}.jpg": f"{'😀' * 23}.json",
    }
    names = SidecarNames([Entry.on_disk("/", name) for name in set(pairs.values()) if name])
    assert {name: next((e.name for e in names.of(Entry.on_disk("/", name))), None) for name in pairs} == pairs


@pytest.mark.parametrize("form", ["one folder", "a folder for each part", "zips", "one zip at a time"])
async def test_a_takeout_comes_in_whole_in_any_form(a, tmp_path, form):
    files = {
        "one folder": PARTS[0] | PARTS[1],
        "a folder for each part": {f"{n}/{name}": data for n in (0, 1) for name, data in PARTS[n].items()},
    }.get(form, ZIPS)
    folder = write_files(tmp_path / "in", files)
    for path in sorted(folder.iterdir()) if form == "one zip at a time" else [folder]:
        report = await a("import", paths=[str(path)])
    assert (report["failed"], [each["reason"] for each in report["unread_sidecars"]]) == (
        0,
        ["it is not valid JSON"],
    )
    assert await a.shown("date", "gps", "description", "favorite", "keywords", "live") == {
        "a.jpg": ["2019-07-14T14:00:00+02:00", [41.9, 12.5], "Forum", True, [], True],
        "a-edited.jpg": ["2019-07-14T14:00:00+02:00", [41.9, 12.5], "Forum", True, [], False],
        "a(1).jpg": ["2005-05-17T10:00:00", None, None, False, [], False],
        "moved.jpg": ["1969-12-30T20:00:00-04:00", None, None, False, ["Mum"], False],
    }
    assert (await a.albums(), await a.names(trash=True)) == ({"Rome: 2019": ["a.jpg"]}, ["binned.jpg"])
    vector = dict(a.space.replica.vector)
    assert (await a("import", paths=[str(folder)]))["imported"] == 0
    assert a.space.replica.vector == vector


async def test_an_album_may_hold_only_the_sidecar_of_a_photo(a):
    files = {name: data for name, data in (PARTS[0] | PARTS[1]).items() if name != ALBUM + "a.jpg"}
    await a.take({name: data for name, data in files.items() if "edited" not in name})
    assert await a.albums() == {"Rome: 2019": ["a.jpg"]}


async def test_importing_again_fills_in_and_undoes_no_correction(a):
    await a.take({"a.jpg": jpeg(1, date="2019:07:14 14:00:00"), "moved.jpg": PARTS[0][YEAR + "moved.jpg"]})
    ids = await a.ids()
    await a("edit", ids=[ids["a.jpg"]], date="2001", description="")
    assert (await a.take(ZIPS))["updated"] == 2
    await a("edit", ids=[ids["moved.jpg"]], remove_keywords=["Mum"])
    await a("album.rename", album="Rome: 2019", name="Roma")
    await a("album.remove", album="Roma", ids=[ids["a.jpg"]])
    vector = dict(a.space.replica.vector)
    await a.take(ZIPS)
    await a.take({"moved.jpg": PARTS[0][YEAR + "moved.jpg"]})
    assert a.space.replica.vector == vector
    shown = await a.shown("date", "gps", "description", "keywords")
    assert shown["a.jpg"] == ["2001-01-01T00:00:00", [41.9, 12.5], None, []]
    assert shown["moved.jpg"] == ["1969-12-30T20:00:00-04:00", None, None, []]


async def test_a_zip_is_not_believed(a, tmp_path, monkeypatch):
    def stating(size):
        data = bytearray(zipped({"lie.jpg": jpeg(9)}))
        struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, size)
        return bytes(data)

    monkeypatch.setattr("ramet.daemon.photos.importing.sources.archive._ALLOWANCE", 1 << 20)
    monkeypatch.setattr("ramet.daemon.photos.importing.sources.entry._MAX_IN_MEMORY", 0)
    odd = {"../../up.jpg": jpeg(1), "/etc/abs.jpg": jpeg(2), "a\\b.jpg": jpeg(3), "bomb.jpg": bytes(2 << 20)}
    zips = {
        "odd.zip": zipped(odd),
        "less.zip": stating(10),
        "more.zip": stating(9000),
        "cut.zip": zipped(odd)[:99],
    }
    folder = write_files(tmp_path / "x" / "in", zips)
    report = await a("import", paths=list(map(str, folder.iterdir())), albums=True)
    failed = [each["path"].removeprefix(f"{folder}/") for each in report["failures"]]
    assert failed == ["cut.zip", "less.zip/lie.jpg", "more.zip/lie.jpg", "odd.zip/bomb.jpg"]
    assert await a.albums() == {"a": ["b.jpg"], "etc": ["abs.jpg"], "odd": ["up.jpg"]}
    assert {path.name for path in (tmp_path / "x").rglob("*")} == {"in", *zips}


async def test_a_picture_that_is_left_out_fails_the_import_and_clutter_does_not(a):
    clutter = {"a.txt": b"x", "INDEX.BDM": b"x", "MVI_1.THM": jpeg(), "texts.zip": zipped({"a.txt": b""})}
    pictures = {"art.psd": b"8BPS", "no_extension": jpeg(), "old.zip": zipped({"a.jpg": jpeg()})}
    report = await a.take(clutter | pictures)
    assert [each["path"].rpartition("/")[2] for each in report["failures"]] == list(pictures)
    assert sum(report["ignored"].values()) == len(clutter)


async def test_a_tar_file_is_refused_with_the_way_out(a, tmp_path):
    folder = write_files(tmp_path / "in", {"takeout-20240101T000000Z-001.tgz": b"x"})
    for path in folder, *folder.iterdir():
        (failure,) = (await a("import", paths=[str(path)]))["failures"]
        assert "tar -xf" in failure["reason"]


async def test_long_names_that_were_cut_alike_keep_their_own_json(a):
    start, other = LONG[:46], LONG[:46].replace("long", "late")
    files = {f"{start}{end}": jpeg(n) for n, end in enumerate(["a.jpg", "b.jpg", "b(1).jpg", "a.png"])}
    files |= {f"{other}{end}": jpeg(n) for n, end in enumerate(["a.jpg", "b.jpg"], 4)}
    titles = {"": "b1.jpg", "(1)": "a1.png", "(2)": "b2.jpg", "(3)": "a2.jpg"}
    files |= {f"{start}{n}.json": takeout_json(start + end, description=end) for n, end in titles.items()}
    await a.take({**files, f"{other}.json": takeout_json(f"{other}b1.jpg", description="only")})
    assert await a.shown("description") == dict(
        zip(files, ["a2.jpg", "b1.jpg", "b2.jpg", "a1.png", None, "only"], strict=False)
    )


async def test_two_takeouts_do_not_swap_their_json(a):
    old = {"a.jpg": jpeg(1), "a.jpg.json": takeout_json("a.jpg", description="old")}
    new = {"a.jpg": jpeg(2), "a.jpg.supplemental-metadata.json": takeout_json("a.jpg", description="new")}
    await a.take(
        {f"{n}/{YEAR}{name}": data for n, each in enumerate([old, new]) for name, data in each.items()}
    )
    assert (await a("list", search="old"))["total"] == (await a("list", search="new"))["total"] == 1


async def test_albums_that_share_a_title_stay_apart(a):
    files = {}
    for seed, (folder, title) in enumerate({"Rome": "Rome", "Rome(1)": "Rome", "B(2)": "B(2)"}.items()):
        files[f"{folder}/metadata.json"] = json.dumps({"title": title}).encode()
        files |= {
            f"{folder}/{seed}.jpg": jpeg(seed),
            f"{folder}/{seed}.jpg.json": takeout_json(f"{seed}.jpg"),
        }
    await a.take(files)
    assert await a.albums() == {"Rome": ["0.jpg"], "Rome(1)": ["1.jpg"], "B(2)": ["2.jpg"]}


async def test_a_video_is_not_hidden_behind_another_photo_of_its_name(a):
    photos = {"a.jpg": jpeg(1), "b.jpeg": jpeg(2, live_id=LIVE_ID), "b.jpg": jpeg(3, date=None)}
    videos = {"a.mp4": video(creation_time="2018-01-01T00:00:00Z"), "b.mov": movie(live_id=LIVE_ID)}
    await a.take(photos | videos | {f"{name}.json": takeout_json(name) for name in photos})
    assert await a.shown("live") == {"a.jpg": False, "a.mp4": False, "b.jpeg": True, "b.jpg": False}


async def test_a_takeout_leaves_in_the_trash_what_the_user_put_there(a):
    files = {"Bin/a.jpg": jpeg(1), "Bin/a.jpg.json": takeout_json("a.jpg", trashed=True)}
    files |= {"Year/a.jpg": jpeg(1), "Year/a.jpg.json": takeout_json("a.jpg")}
    await a.take(files)
    await a("trash", ids=[(await a.ids())["a.jpg"]])
    assert ((await a.take(files))["restored"], await a.names()) == (0, [])


async def test_a_corrected_time_makes_up_no_time_zone(a):
    photo = jpeg(date="2019:07:14 19:15:00")
    await a.take({"z.jpg": jpeg(1, date="2019:07:14 13:00:00", offset="+02:00")})
    await a.take({"a.jpg": photo, "a.jpg.json": takeout_json("a.jpg")})
    assert (await a.shown("date"))["a.jpg"] == "2019-07-14T14:00:00+02:00"


async def test_a_numbered_copy_shares_the_json_of_its_original_only_if_their_times_agree(a):
    then, files = "2019:07:14 14:00:00", {}
    for seed, (name, told) in enumerate({"a-edited": "a.jpg", LONG[:47]: LONG[:46]}.items()):
        files |= {f"{name}(1).jpg": jpeg(seed, date=then), f"{name}(2).jpg": jpeg(seed)}
        files[f"{told}.json"] = takeout_json(told.replace(LONG[:46], f"{LONG}.jpg"), description="Forum")
    await a.take(files)
    assert sorted(await a.names(search="forum")) == ["a-edited(1).jpg", f"{LONG[:47]}(1).jpg"]
