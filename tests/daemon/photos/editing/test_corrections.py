import pytest

from ramet.crdt.errors import RametError
from tests.daemon.peers.hosts import until
from tests.daemon.photos.samples import jpeg


async def test_dates_are_set_shifted_and_reset_and_a_bad_one_changes_nothing(a):
    await a.take({"1.jpg": jpeg(1, offset="+02:00"), "2.jpg": jpeg(2)})
    two, one = (await a.ids()).values()

    async def dates():
        return [(item["name"][0], item["date"]) for item in (await a("list"))["items"]]

    await a("edit", ids=[one, two], shift=-3600)
    await a("edit", ids=[two], date="1987-06-05 04:03")
    assert await dates() == [("1", "2001-05-17T09:00:00+02:00"), ("2", "1987-06-05T04:03:00")]
    for bad in {"date": "2019-02-30"}, {"shift": 10**12}, {"place": [91, 0]}, {"rating": 6}, {"reset": ["x"]}:
        with pytest.raises(RametError):
            await a("edit", ids=[one, two], title="no", **bad)
    await a("edit", ids=[two], reset=["date"])
    assert await dates() == [("2", "2002-05-17T10:00:00"), ("1", "2001-05-17T09:00:00+02:00")]
    assert await a.names(search="no") == []


async def test_corrections_made_apart_merge(libraries):
    a, b = await libraries({}, {})
    await a.take({"1.jpg": jpeg(1)})
    ids = list((await a.ids()).values())
    await a("edit", ids=ids, add_keywords=["Old"])
    await until(lambda: a.kind.state.digest() == b.kind.state.digest())
    await b.stop()
    await a("edit", ids=ids, shift=60, add_keywords=["sea"], title="Bay")
    await a.stop()
    await b.start()
    await b("edit", ids=ids, shift=60, add_keywords=["sand"], remove_keywords=["old"], place=[1, 2])
    await a.start()
    await until(lambda: a.kind.state.digest() == b.kind.state.digest())
    item = await a("show", id=ids[0])
    assert [item[key] for key in ("date", "keywords", "title", "gps")] == [
        "2001-05-17T10:01:00",
        ["sand", "sea"],
        "Bay",
        [1, 2],
    ]
