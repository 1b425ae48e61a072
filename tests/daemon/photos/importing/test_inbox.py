import pytest

from ramet.daemon.photos.importing.sources.source_file import SourceFile
from tests.daemon.peers.hosts import until
from tests.daemon.photos.samples import LIVE_ID, jpeg, movie, write_files


@pytest.fixture
async def inbox(a, tmp_path):
    (tmp_path / "inbox").mkdir()
    await a("settings", changes={"inbox": str(tmp_path / "inbox")})
    return tmp_path / "inbox"


async def settled_names(a):
    await a.kind.flush()
    return await a.names()


async def test_what_appears_is_imported_unasked_and_left_in_place(a, inbox):
    await a.kind.flush()
    write_files(inbox, {"new/folder/a.jpg": jpeg()})
    await until(lambda: a.status()["items"] == 1)
    assert (inbox / "new/folder/a.jpg").read_bytes() == jpeg()


async def test_a_file_that_is_open_for_writing_waits(a, inbox):
    with (inbox / "clip.avi").open("wb", buffering=0) as file:
        file.write(b"first half, ")
        assert await settled_names(a) == []
        file.write(b"second half")
    await until(lambda: a.status()["items"] == 1)
    assert await a("read", id=(await a.ids())["clip.avi"]) == b"first half, second half"


@pytest.mark.parametrize(
    ("name", "content"), [("a.jpg", jpeg()), ("a.mov", movie(bytes(500)))], ids=["jpg", "mov"]
)
async def test_a_copy_that_broke_off_waits_for_the_rest(a, inbox, name, content):
    for length in (0, 1, 5, 20, len(content) // 2, len(content) - 2):
        (inbox / name).write_bytes(content[:length])
        assert await settled_names(a) == []
        assert f"{name} in the inbox was not imported" in a.problems()[0]
    (inbox / name).write_bytes(content)
    assert (await settled_names(a), a.problems()) == ([name], [])


async def test_the_inbox_brings_back_nothing_that_was_trashed_or_deleted(a, inbox):
    files = {"1.jpg": jpeg(1, live_id=LIVE_ID), "1.mov": movie(live_id=LIVE_ID), "2.jpg": jpeg(2)}
    write_files(inbox, files)
    assert await settled_names(a) == ["2.jpg", "1.jpg"]
    two, one = (await a.ids()).values()
    await a.delete(one)
    await a("empty_trash")
    await a("trash", ids=[two])
    write_files(inbox / "again", files)
    assert (await settled_names(a), await a.names(trash=True), len(a.blob_files())) == ([], ["2.jpg"], 2)


async def test_a_live_video_that_comes_late_joins_its_photo(a, inbox):
    write_files(inbox, {"1.jpg": jpeg(live_id=LIVE_ID)})
    await a.kind.flush()
    write_files(inbox, {"1.mov": movie(live_id=LIVE_ID)})
    await a.kind.flush()
    assert [(item["name"], item["live"]) for item in (await a("list"))["items"]] == [("1.jpg", True)]


async def test_a_restart_reads_only_what_is_new(a, inbox, monkeypatch):
    write_files(inbox, {"1.jpg": jpeg(1)})
    await a.kind.flush()
    await a.stop()
    write_files(inbox, {"2.jpg": jpeg(2)})
    read, content_hash = [], SourceFile.content_hash
    monkeypatch.setattr(
        SourceFile, "content_hash", lambda file: read.append(file.stat.st_ino) or content_hash(file)
    )
    await a.start()
    assert (await settled_names(a), read) == (["2.jpg", "1.jpg"], [(inbox / "2.jpg").stat().st_ino])


async def test_a_missing_inbox_is_reported_until_it_is_back(a, inbox):
    inbox.rmdir()
    await a.kind.flush()
    assert "No such file or directory" in a.problems()[0]
    write_files(inbox, {"a.jpg": jpeg()})
    assert (await settled_names(a), a.problems()) == (["a.jpg"], [])
