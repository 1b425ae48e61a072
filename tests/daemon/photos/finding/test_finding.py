import random

import pytest

from ramet.crdt.errors import RametError
from tests.daemon.photos.samples import LIVE_ID, bag, jpeg, movie, xmp


async def test_search_and_filters_follow_every_change(a):
    files = {f"{name}.jpg": jpeg(seed) for seed, name in enumerate(["one", "two", "Straße"], 1)}
    live = {"l.jpg": jpeg(4, live_id=LIVE_ID), "l.mov": movie(live_id=LIVE_ID)}
    await a.take({**files, **live, "v.mp4": movie(b"v")})
    ids = await a.ids()
    one, two = ids["one.jpg"], ids["two.jpg"]
    assert (await a.names(search="STRASSE"), await a.names(search="cafe")) == (["Straße.jpg"], [])
    await a("edit", ids=[one], title="Café table", rating=4, place=[-16.5, 179.99], favorite=True)
    await a("edit", ids=[two], description="A table in a cafe", add_keywords=["Tram"], rating=-1)
    await a("album.create", path="Trips/Lisbon")
    await a("album.add", album="Trips/Lisbon", ids=[one])
    for query, names in [
        ({"search": "table café"}, "two.jpg one.jpg"),
        ({"search": '"cafe table"'}, "one.jpg"),
        ({"search": "tram"}, "two.jpg"),
        ({"search": "trips table"}, "one.jpg"),
        ({"search": "table", "orphans": True}, "two.jpg"),
        ({"since": "2002", "until": "2003-05-17"}, "Straße.jpg two.jpg"),
        ({"until": "2002-05-17T09:59"}, "one.jpg"),
        ({"kind": "video"}, "v.mp4"),
        ({"kind": "live"}, "l.jpg"),
        ({"rating": 3}, "one.jpg"),
        ({"rating": -1}, "two.jpg"),
        ({"favorite": True}, "one.jpg"),
        ({"place": "-16.5,-179.99"}, "one.jpg"),
        ({"place": "-16.5,-179.99,2"}, ""),
        ({"place": "none", "until": "2002"}, "two.jpg"),
    ]:
        assert await a.names(**query) == names.split(), query
    assert await a.names(search="lisbon") == ["one.jpg"]
    await a("album.rename", album="Trips/Lisbon", name="Porto")
    assert await a.names(search="lisbon") == []
    await a("rename", id=two, name="Lisbon")
    assert await a.names(search="lisbon") == ["Lisbon"]
    assert (await a("show", id=two))["file_name"] == "Lisbon.jpg"
    for bad in {"since": "July"}, {"until": "2019-13"}, {"place": "Rome"}, {"kind": "x"}, {"after": "zz"}:
        with pytest.raises(RametError):
            await a("list", **bad)


async def test_an_edit_hides_from_a_search_what_an_import_found(a):
    told = xmp('xmp:Rating="4"', bag("dc:title", "Tower") + bag("dc:subject", "iron", "rust"))
    await a.take({"a.jpg": jpeg(1), "a.xmp": told, "b.jpg": jpeg(2), "b.xmp": told})
    await a("edit", ids=[(await a.ids())["a.jpg"]], title="", rating=0, remove_keywords=["iron"])
    for query in {"search": "tower"}, {"search": "iron rust"}, {"rating": 4}:
        assert await a.names(**query) == ["b.jpg"]
    assert await a.names(search="rust jpg", rating=0) == ["a.jpg"]


async def test_months_and_a_jump_to_a_date(a):
    dates = ["2019:06:30 23:59:59", "2019:07:01 00:00:00", "2019:07:31 23:59:59", "2021:01:01 00:00:00"]
    await a.take({f"{seed}.jpg": jpeg(seed, date=date) for seed, date in enumerate(dates)})
    page = await a("list", at="2019-07", limit=2, months=True)
    assert [tuple(month.values()) for month in page["months"]] == [
        ("2021-01", 1, 0),
        ("2019-07", 2, 1),
        ("2019-06", 1, 3),
    ]
    assert (page["offset"], [item["name"] for item in page["items"]]) == (1, ["2.jpg", "1.jpg"])
    assert (await a.names(before=page["previous"]), await a.names(after=page["next"])) == (
        ["3.jpg"],
        ["0.jpg"],
    )


@pytest.mark.parametrize("query", [{}, {"search": "jpg"}])
@pytest.mark.parametrize(("start", "key", "cursor"), [(0, "after", "next"), (22, "before", "previous")])
async def test_a_cursor_skips_and_repeats_nothing_while_dates_change(a, query, start, key, cursor):
    await a.take({f"{seed}.jpg": jpeg(seed) for seed in range(24)})
    chance, ids, trashed = random.Random(1), list((await a.ids()).values()), set()
    page = await a("list", limit=2, offset=start, **query)
    seen = [item["id"] for item in page["items"]]
    while page[cursor]:
        await a("edit", ids=chance.sample(ids, 3), date=str(chance.randrange(1990, 2030)))
        trashed.add(chance.choice(seen))
        await a("trash", ids=list(trashed))
        page = await a("list", limit=2, **{key: page[cursor]}, **query)
        seen += [item["id"] for item in page["items"]]
    assert sorted(seen) == sorted(ids)


async def test_a_page_counts_from_its_anchor_even_after_that_has_left(a):
    await a.take({f"{seed}.jpg": jpeg(seed) for seed in range(5)})
    before = await a("list")
    item = before["items"][2]
    anchor = f"{item['date']} {item['id']}"
    assert await a.names(anchor=anchor, offset=-1, limit=2) == ["3.jpg", "2.jpg"]
    await a("trash", ids=[item["id"], before["items"][0]["id"]])
    page = await a("list", anchor=anchor, offset=-9)
    assert (page["offset"], page["position"], page["version"] == before["version"]) == (0, 1, False)
    assert await a.names(anchor=anchor) == ["1.jpg", "0.jpg"]


async def test_odd_names_cameras_and_companions_are_found(a):
    long = "a rather long name, of over 31 bytes, \u00e9t\u00e9"
    live = {"l.jpg": jpeg(4, live_id=LIVE_ID), "l.mov": movie(live_id=LIVE_ID)}
    clips = {
        "short.mov": movie(b"s", make="Äcme", model="One"),
        "long.mov": movie(b"l", make="Acme", model="Two " + "x" * 40),
    }
    await a.take({f"{long}.jpg": jpeg(1), "two\nlines.jpg": jpeg(2), "z.jpg": jpeg(3), **live, **clips})
    for query, names in [
        ({"search": "ete rather"}, [f"{long}.jpg"]),
        ({"search": "z.jpg"}, ["z.jpg"]),
        ({"search": ".mov"}, ["l.jpg", "long.mov", "short.mov"]),
        ({"camera": "acme"}, ["long.mov", "short.mov"]),
        ({"camera": "two acme"}, ["long.mov"]),
        ({"camera": "camera"}, []),
        ({"rating": 0, "kind": "video"}, ["long.mov", "short.mov"]),
    ]:
        assert sorted(await a.names(**query)) == names, query
    ids = list((await a.ids()).values())
    for word in "first", "second", "third", "fourth":
        await a("edit", ids=ids, title=word)
    assert (len(await a.names(search="fourth")), await a.names(search="first")) == (len(ids), [])
