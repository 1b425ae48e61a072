from contextlib import closing
from types import SimpleNamespace

from ramet.daemon.notes.content.old_versions import NOTICE
from ramet.storage.blobs.content import CHUNK_SIZE
from tests.daemon.notes.content.test_attachments import LARGE, ref_of, take_ops
from tests.daemon.notes.desks import rest


def go_through(pair, versions):
    a, b = pair({"film.mp4": versions[0]})
    for version in versions[1:]:
        a.write("film.mp4", version)
        rest(a, b)
    return b


def pass_hours(desk, hours):
    for _ in range(hours):
        desk.clock.advance(3600)
        desk.engine.poke()
        desk.run()


def stored(desk):
    disk = desk.space.disk.sub("blobs")
    return sum(map(disk.size, disk.names()))


def test_old_versions_share_their_bytes_and_outlive_the_file(pair):
    versions = [LARGE, b"inserted" + LARGE, b"inserted" + LARGE + b"appended", LARGE[:-9]]
    b = go_through(pair, versions)
    assert stored(b) < len(LARGE) + 10_000
    b.write("film.mp4", b"")
    pass_hours(b, 1)
    assert [b.space.blobs.read(ref_of(version)) for version in versions[:-1]] == versions[:-1]


def test_a_download_is_offered_the_file_that_it_replaces(pair):
    a, b = pair({"film.mp4": LARGE})
    a.write("film.mp4", LARGE + b"more")
    take_ops(a, b)
    with closing(b.space.kind.blob_sink(ref_of(LARGE + b"more"))) as sink:
        assert sink.older.read(0, sink.older.size) == LARGE


def test_what_is_over_the_cap_is_announced_for_days_of_running_before_it_goes(pair):
    versions = [LARGE, LARGE[::-1], LARGE[::-1] + b"more", LARGE[1:]]
    b = go_through(pair, versions)
    cap = b.space.old_versions_cap = 4 * CHUNK_SIZE
    pass_hours(b, 11)
    assert "1 will be dropped, the first after 62 more hours" in b.space.problems["old versions"]
    b.stop()
    b.clock.advance(10 * NOTICE)
    b.start().space.old_versions_cap = cap
    pass_hours(b, 55)
    assert "old versions" in b.space.problems and b.space.blobs.verify(ref_of(LARGE))
    pass_hours(b, 8)
    assert [b.space.blobs.verify(ref_of(version)) for version in versions[:-1]] == [False, True, True]
    assert stored(b) < cap and not b.space.problems and b.files() == {"film.mp4": versions[-1]}


def test_the_cap_spares_what_is_under_recovered(pair):
    a, b = pair({"film.mp4": LARGE})
    a.write("film.mp4", LARGE + b"a")
    b.write("film.mp4", LARGE + b"b")
    a.run(3), b.run(3)
    rest(a, b)
    for desk in a, b:
        desk.space.old_versions_cap = 0
    files, stored_before = a.files(), stored(a) + stored(b)
    assert sorted(files.values()) == [LARGE + b"a", LARGE + b"b"] and stored_before > len(LARGE)
    for desk in a, b:
        pass_hours(desk, 76)
        assert desk.files() == files and not desk.space.problems
    assert stored(a) + stored(b) == stored_before


def test_with_a_remote_a_version_goes_only_once_that_holds_it(pair):
    b = go_through(pair, [LARGE, LARGE[::-1]])
    b.space.old_versions_cap = 0
    pass_hours(b, 70)
    b.space.change_settings(remotes={"usb": {}})
    pass_hours(b, 10)
    assert "once a remote has them" in b.space.problems["old versions"]
    assert b.space.blobs.verify(ref_of(LARGE))
    b.space.remotes = SimpleNamespace(by_name={"usb": SimpleNamespace(has_blob=ref_of(LARGE).__eq__)})
    pass_hours(b, 1)
    assert not b.space.problems and not b.space.blobs.has(ref_of(LARGE))


def test_a_higher_cap_ends_the_notice(pair):
    b = go_through(pair, [LARGE, LARGE[::-1]])
    b.space.old_versions_cap = 0
    pass_hours(b, 70)
    b.space.old_versions_cap = 4 * CHUNK_SIZE
    pass_hours(b, 5)
    assert not b.space.problems and b.space.blobs.verify(ref_of(LARGE))


def test_a_damaged_piece_is_taken_from_the_file_in_the_folder(pair):
    versions = [LARGE, LARGE + b"one", b"inserted" + LARGE + b"two"]
    b = go_through(pair, versions)
    disk = b.space.disk.sub("blobs")
    assert len(shared := [name for name in disk.names() if disk.size(name) > CHUNK_SIZE]) == 3
    for name in shared:
        disk.remove(name)
        assert not any(b.space.blobs.verify(ref_of(version)) for version in versions[:2])
        b.run()
        assert [b.space.blobs.read(ref_of(version)) for version in versions[:2]] == versions[:2]
        assert not b.space.blobs.damaged
