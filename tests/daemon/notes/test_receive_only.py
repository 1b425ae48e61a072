"""A receive-only device: its peers take nothing from it, and what is changed there is listed and kept."""

import contextlib
import itertools
import os
import random

import pytest

from ramet.crdt.errors import RametError
from ramet.protocol.membership import card_of
from tests import rig
from tests.daemon.notes.content.test_databases import program
from tests.daemon.notes.desks import converge, texts


def set_role(by, desk, receive_only=True):
    by.space.trust.change_role(desk.identity.public_key, receive_only)
    by.space.trust_changed()


def meet(one, other):
    for desk in (one, other):
        desk.engine.resume()  # As the driver does when the role changes.
        desk.run(3)
    rig.meet(one, other)


def listed(desk):
    desk.run(3)
    return {path.decode(): change.value for path, change in desk.engine.local_changes.listed().items()}


@pytest.fixture
def limited(pair):
    files = {
        "edit.md": "one\ntwo\n",
        "gone.md": "gone\n",
        "dir/deep.md": "deep\n",
        "pic.bin": os.urandom(40_000),
    }
    a, r = pair(files, "ar")
    set_role(a, r)
    converge(a, r)
    return a, r


def change_everything(desk):
    desk.replace("edit.md", "one", "mine")
    desk.delete("gone.md")
    desk.delete("dir")
    desk.write("new/own.md", "own\n")
    desk.write("pic.bin", b"x" * 40_000)


def test_local_changes_are_listed_stay_put_and_reach_nobody(limited):
    a, r = limited
    before = a.files()
    change_everything(r)
    a.write("news.md", "news\n")
    a.replace("edit.md", "two", "theirs")
    meet(a, r)
    expected = {"dir/deep.md": "deleted", "gone.md": "deleted", "new/own.md": "added"}
    expected |= {"edit.md": "changed", "pic.bin": "changed"}
    for _ in range(2):
        assert listed(r) == expected
        assert (r.read("edit.md"), r.read("news.md")) == ("mine\ntwo\n", "news\n")
        assert "edit.md is not synced: a local change" in r.space.stuck_reason()
        assert "receive-only" in r.space.kind.unrecorded_reason()
        r.stop()
        r.start()
    assert a.files() == before | {"news.md": b"news\n", "edit.md": b"one\ntheirs\n"}
    assert a.space.digest() == r.space.digest()


def test_reverting_gives_the_spaces_files_and_sets_the_own_aside(limited):
    a, r = limited
    change_everything(r)
    a.replace("edit.md", "two", "theirs")
    meet(a, r)
    assert r.engine.local_changes.revert([b"dir/deep.md"]) is None
    assert "dir/deep.md" not in listed(r) and r.read("dir/deep.md") == "deep\n"
    aside = r.engine.local_changes.revert([b""]).decode()
    assert texts(converge(a, r))["edit.md"] == "one\ntheirs\n"
    assert listed(r) == {} and r.problems == []
    assert (r.read(f"{aside}/edit.md"), r.read(f"{aside}/new/own.md")) == ("mine\ntwo\n", "own\n")


def test_a_file_in_a_folders_place_is_listed_and_so_is_the_reverse(limited):
    _, r = limited
    r.delete("dir")
    r.write("dir", "a file\n")
    r.delete("gone.md")
    r.write("gone.md/own.md", "own\n")
    assert listed(r) == {"dir": "changed", "dir/deep.md": "deleted", "gone.md": "changed"}


def test_a_database_that_is_open_is_not_reverted(limited):
    _, r = limited
    with program(r.folder / "x.db") as run:
        run("pragma journal_mode=wal", "create table t(x)", "pragma wal_checkpoint", "insert into t select 1")
        r.run(3)
        with pytest.raises(RametError, match="x.db is in use"):
            r.engine.local_changes.revert([b""])


def test_lifting_the_limit_sends_and_merges_the_local_changes(limited):
    a, r = limited
    change_everything(r)
    a.replace("edit.md", "two", "theirs")
    meet(a, r)
    set_role(a, r, receive_only=False)
    meet(a, r)
    meet(a, r)
    assert texts(converge(a, r)) == {
        "edit.md": "mine\ntheirs\n",
        "new/own.md": "own\n",
        "pic.bin": "x" * 40_000,
    }


def test_a_change_that_a_peer_makes_too_is_no_longer_listed(limited):
    a, r = limited
    change_everything(r)
    assert len(listed(r)) == 5
    change_everything(a)
    converge(a, r)
    assert listed(r) == {} and r.problems == []


def test_a_joiners_old_copy_is_updated_and_its_own_files_are_kept(pair, desk):
    (a,), r = pair({"old.md": "first\n", "same.md": "same\n", "both.md": "theirs\n"}, "a"), desk("r")
    a.write("old.md", "first\nsecond\n")
    a.run(3)
    for path, text in {
        "old.md": "first\n",
        "same.md": "same\n",
        "both.md": "mine\n",
        "own.md": "own\n",
    }.items():
        r.write(path, text)
    a.space.trust.admit(card_of(r.identity, "r"), receive_only=True)
    meet(a, r.join(a, r.settings))
    assert listed(r) == {"both.md": "changed", "own.md": "added"}
    assert r.read("old.md") == "first\nsecond\n" and "own.md" not in a.files()
    set_role(a, r, receive_only=False)
    meet(a, r)
    meet(a, r)
    assert sorted(texts(converge(a, r))["both.md"].split()) == ["mine", "theirs"]


@pytest.mark.parametrize("order", list(itertools.permutations(["ab", "ar", "br"])), ids="-".join)
@pytest.mark.parametrize("has_folded", [False, True])
def test_all_states_agree_in_whatever_order_the_limit_is_heard(pair, order, has_folded):
    desks = dict(zip("abr", pair({"note.md": "one\n"}, "abr"), strict=True))
    a, b, r = desks.values()
    r.append("note.md", "unsent\n")
    r.write("dir/new.md", "new\n")
    r.run(3)
    if has_folded:
        rig.compact(r.space, -1)
    set_role(a, r)
    for one, other in (*order, "ab", "ar", "br"):
        meet(desks[one], desks[other])
    assert a.space.digest() == b.space.digest() == r.space.digest()
    assert a.space.replica.vector == b.space.replica.vector == r.space.replica.vector
    assert texts(r.files()) == {"note.md": "one\nunsent\n", "dir/new.md": "new\n"}
    was_taken = order[0] == "br"  # By b, which had not heard.
    assert listed(r) == ({} if was_taken else {"dir/new.md": "added", "note.md": "changed"})
    assert a.files() == b.files() == (r.files() if was_taken else {"note.md": b"one\n"})
    rig.replay(r.space)
    assert r.space.digest() == a.space.digest() and not r.space.replica.log.damaged


def test_peers_refuse_the_frames_of_a_program_that_ignores_its_limit(limited, monkeypatch):
    a, r = limited
    with pytest.raises(RametError, match="receive-only"), r.space.commit() as mint:
        mint(b"", [])
    before = a.files(), dict(a.space.replica.vector)
    monkeypatch.setattr(r.space.trust.roster, "receives_only", lambda key: False)
    r.write("forged.md", "forged\n")
    meet(a, r)
    assert r.space.replica.vector != before[1]
    a.space.receive(list(r.space.replica.frames(a.space.replica.missing(r.space.replica.vector))))
    a.run(3)
    assert (a.files(), a.space.replica.vector) == before


def meddle(desk, rng):
    folder, name = rng.choice(["", "d/", "d/e/", "f/"]), rng.choice(["x.md", "y.md", "z.bin", "d", "e"])
    present = sorted(str(each.relative_to(desk.folder)) for each in desk.folder.rglob("*"))
    old = rng.choice([each for each in present if not each.startswith(".ramet")] or ["none"])
    with contextlib.suppress(OSError):
        match rng.randrange(5):
            case 0 | 1:
                desk.write(folder + name, f"{rng.random()}\n" * rng.choice([1, 2000]))
            case 2:
                desk.append(old, f"{rng.random()}\n")
            case 3:
                desk.delete(old)
            case 4:
                desk.move(old, folder + name)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RAMET_RECEIVE_ONLY_SEEDS", 12))))
def test_whatever_both_do_the_list_is_whole_and_one_revert_ends_it(limited, seed):
    (a, r), rng = limited, random.Random(seed)
    for _ in range(8):
        for _ in range(3):
            meddle(rng.choice(limited), rng)
        if rng.random() < 0.2:
            r.stop()
            r.start()
        meet(a, r)
        assert not r.engine.fault and (listed(r) or r.files() == a.files())
    assert not any(writer.startswith(r.identity.tag) for writer in a.space.replica.vector)
    r.engine.local_changes.revert([b""])
    converge(a, r)
    assert listed(r) == {} and r.problems == []
