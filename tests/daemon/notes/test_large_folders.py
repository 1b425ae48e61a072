"""A large folder is renamed or deleted in many small steps, and is whole or gone at each of them."""

import itertools

import pytest

from ramet.crdt.format.notes import snapshot, state
from ramet.daemon.notes.ignore import Ignore, stignore
from ramet.daemon.notes.record.layout import layout
from ramet.daemon.notes.tracking import timing
from ramet.storage.steps import finish
from tests import rig
from tests.daemon.notes.desks import converge, rest

FILES = {f"old/{number % 3}/{number}.md": f"note {number}\n" for number in range(15)}


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(state, "_MOVES_AT_ONCE", 2)
    monkeypatch.setattr(layout, "_DELETED_AT_ONCE", 4)
    monkeypatch.setattr(timing, "STEPS_AT_ONCE", 2)
    monkeypatch.setattr(snapshot, "_TOPICS_AT_ONCE", 2)
    monkeypatch.setattr("ramet.daemon.notes.ledger.paths._RUN", 2)


def renamed(files, name):
    return {path.replace("old/", f"{name}/"): text for path, text in files.items()}


def start_deleting(desk):
    """Returns after the first of several commits."""
    desk.delete("old")
    desk.run()
    desk.clock.advance(3)
    before = desk.engine.ledger.file_count
    while desk.engine.ledger.file_count == before:
        desk.work()
    assert desk.engine.ledger.file_count > 1


def test_files_that_change_while_their_folder_is_still_being_moved(pair):
    a, b = pair(FILES)
    a.move("old", "between")
    a.run()
    a.move("between", "new")
    a.run()
    b.append("old/0/0.md", "more\n")
    assert rest(a, b) == renamed(FILES | {"old/0/0.md": "note 0\nmore\n"}, "new")


def test_a_rename_reads_no_file_and_outlasts_a_kill(pair):
    a, b = pair(FILES)
    a.engine.reader.read = None
    a.move("old", "new")
    a.run()
    vector = dict(a.space.replica.vector)
    a.start().run(3)
    assert a.space.replica.vector == vector
    assert rest(a, b) == renamed(FILES, "new")


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_peer_keeps_every_file_until_the_deletion_is_complete(pair, is_killed):
    a, b = pair(FILES | {"other.md": "stays\n"})
    before = b.files()
    start_deleting(a)
    b.space.receive(list(a.space.replica.frames(b.space.replica.missing(a.space.replica.vector))))
    b.run(3)
    assert b.space.replica.vector == a.space.replica.vector and b.files() == before
    b.append("old/2/14.md", "unseen\n")
    if is_killed:
        a.start()
    rig.settle(a)
    assert rest(a, b) == {"other.md": "stays\n", "Recovered/old/2/14.md": "note 14\nunseen\n"}


def test_a_folder_that_comes_back_halfway_through_its_deletion_stays(pair):
    a, b = pair(FILES)
    start_deleting(a)
    for path, text in FILES.items():
        a.write(path, text)
    converge(a, b)
    a.append("old/2/14.md", "more\n")
    assert rest(a, b) == FILES | {"old/2/14.md": "note 14\nmore\n"}


def test_a_deletion_spares_an_ignored_file_however_late_the_search_finds_it(pair):
    a, b = pair(FILES)
    a.write(".stignore", "*.pdf\n")
    b.write("old/2/z.pdf", "theirs\n")
    rig.meet(a, b)
    a.delete("old")
    rig.meet(a, b)
    assert b.files() == {"old/2/z.pdf": b"theirs\n"}


def test_a_folder_that_is_moved_to_where_only_this_device_ignores_it_is_not_deleted(pair):
    a, b = pair(FILES | {"private/other.md": "other\n"})
    a.space.settings["ignore"] = ["private/"]
    a.space.save_settings()
    a.start().run(3)
    a.move("old", "private/old")
    rig.meet(a, b)
    assert b.files().keys() == {*FILES, "private/other.md"}


def test_a_peers_rename_is_checked_only_where_a_rule_tells_the_names_apart(pair, monkeypatch):
    a, b = pair(FILES | {".rametignore": "*.log\n/old/1/*.pdf\n"})
    listed, folder = [], b.engine.folder
    a.move("old", "new")
    a.run()
    b.space.receive(list(a.space.replica.frames(b.space.replica.missing(a.space.replica.vector))))
    monkeypatch.setattr(folder, "names", lambda path, names=folder.names: listed.append(path) or names(path))
    b.run(3)
    assert "new/0/0.md" in b.files()
    assert {path for path in listed if path.startswith(b"old")} == {b"old", b"old/1"}


@pytest.mark.parametrize(
    "rule", [b"*.log", b"/a/x", b"a/x", b"**/a/x", b"/a/**/x", b"a/", b"/A/*", b"(?i)/A/x"]
)
def test_folders_that_are_alike_to_the_rules_have_the_same_names_covered(rule):
    folders = [b"a", b"b", b"c", b"b/a", b"a/b", b"logseq"]
    local = [stignore.SyncthingRules(stignore.parse(rule, lambda _: None))]
    for ignore in Ignore(rule), Ignore(device=rule), Ignore(local=local):
        assert ignore.is_alike_beneath(b"b", b"c")
        for one, other in itertools.combinations(folders, 2):
            for name in (b"/x", b"/a/x", b"/x.log", b"/bak") if ignore.is_alike_beneath(one, other) else ():
                assert ignore.covers(one + name, False) == ignore.covers(other + name, False)


def test_a_snapshot_in_steps_holds_the_moment_of_its_first(pair):
    a, b = pair(FILES)
    saving = a.space.replica.saving_snapshot()
    next(saving)
    a.move("old/1", "new")
    a.append("old/2/14.md", "more\n")
    a.write("added.md", "added\n")
    a.run(3)
    finish(saving)
    digest, files = a.space.replica.state.digest(), a.files()
    a.start()
    assert not a.space.replica.replays and a.space.replica.unsaved_work
    assert a.space.replica.state.digest() == digest
    converge(a, b)
    assert b.files() == files


def test_a_rule_that_comes_halfway_through_a_deletion_spares_what_it_covers(pair):
    a, b = pair(FILES | {"other.md": "stays\n"})
    start_deleting(a)
    a.write(".stignore", "/old/0\n")
    rig.meet(a, b)
    assert b.files().keys() == {"other.md", *(path for path in FILES if path.startswith("old/0/"))}
