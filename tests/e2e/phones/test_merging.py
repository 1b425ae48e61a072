"""What a phone puts is recorded against what it had."""

import json
import random
import time
import unicodedata

import pytest

from ramet.daemon.notes.tracking.timing import GRACE
from tests.e2e.phones.apps import Orgzly, RemotelySave

BASE = "one\n\ntwo\n\nthree\n"
DESK, PHONE, BOTH = (
    "one desk\n\ntwo\n\nthree\n",
    "one\n\ntwo\n\nthree phone\n",
    "one desk\n\ntwo\n\nthree phone\n",
)


def diverged(desk, path="a.md"):
    """A phone that has fetched a note which the desk has since changed."""
    desk.write({path: BASE})
    phone = desk.phone()
    assert phone.get(path) == BASE
    desk.write({path: DESK})
    return phone


def test_a_phone_sees_its_upload_and_then_the_merge_and_history_names_it(desk):
    phone = diverged(desk)
    etag = phone.put("a.md", PHONE).headers["ETag"]
    assert (desk.folder / "a.md").read_text() == BOTH
    assert phone.get("a.md") == PHONE
    upload, merge = phone.stat("a.md"), phone.files()["a.md"]
    assert (upload.size, upload.etag) == (len(PHONE), etag)
    assert merge.size == len(BOTH) and merge.time > upload.time and merge.etag != etag
    assert phone.get("a.md") == BOTH and phone.stat("a.md") == merge
    versions = desk.client.history(space=desk.name, path="a.md")["versions"]
    assert [each["device"] for each in versions if each["action"] != "merged"] == ["pixel", "desk", "desk"]
    for limit in None, 5:
        in_folder = desk.client.history(space=desk.name, path=".", limit=limit)["versions"]
        assert [each["device"] for each in in_folder if each["path"] == "a.md"] == ["pixel", "desk", "desk"]

    phone.put("a.md", "two\n\nthree phone\n")
    assert desk.files() == {"a.md": "two\n\nthree phone\n"} and not desk.review()


def test_a_second_edit_builds_on_the_upload_and_a_listing_is_no_fetch(desk):
    phone = diverged(desk)
    phone.put("a.md", PHONE)
    phone.stat("a.md"), phone.files(), phone.do("HEAD", "a.md"), phone.do("GET", "a.md", Range="bytes=3-")
    phone.put("a.md", "one\n\nthree mobile\n")
    assert desk.files() == {"a.md": "one desk\n\nthree mobile\n"}


def test_each_phone_has_its_own_basis_and_may_name_it(desk):
    first, second = diverged(desk), desk.phone("tablet")
    second.get("a.md")
    assert first.ask("PUT", "a.md", PHONE, If_Match='"other"').status == 412
    etag = first.put("a.md", PHONE).headers["ETag"]
    first.stat("a.md"), first.files()
    first.put("a.md", PHONE + "more\n", If_Match=etag)
    second.put("a.md", DESK.replace("two", "2"))
    assert desk.files() == {"a.md": "one desk\n\n2\n\nthree phone\nmore\n"}


def test_a_fetch_by_the_phone_is_no_read_by_an_editor(desk):
    desk.write({"a.md": BASE})
    phone = desk.phone()
    phone.get("a.md")
    phone.put("a.md", BASE + "arrived\n")
    phone.stat("a.md"), phone.files(), phone.get("a.md")
    desk.write({"a.md": DESK})  # From a buffer that never had the phone's line.
    assert desk.files() == {"a.md": DESK + "arrived\n"}


def test_an_edit_after_a_fetch_that_may_have_been_lost_is_listed(desk):
    phone = diverged(desk)
    desk.write({"a.md": BASE + "a new line\n"})
    phone.get("a.md")
    phone.put("a.md", PHONE)
    assert desk.review() == [("a.md", "dropped")]


@pytest.mark.parametrize("first", ["", "- \n", "# Monday\n", "# Monday\n- mlik\n"])
def test_a_daily_note_that_was_never_fetched_loses_nothing(desk, first):
    desk.write({"day.md": "# Monday\n"})
    desk.write({"day.md": "# Monday\n- call the dentist about Friday\n"})
    phone = desk.phone()
    phone.put("day.md", first)
    assert phone.stat("day.md").size == len(first)
    assert "- call the dentist about Friday\n" in desk.files()["day.md"]
    phone.put("day.md", "# Monday\n- milk\n")
    (text,) = desk.files().values()
    assert sorted(text.splitlines()) == ["# Monday", "- call the dentist about Friday", "- milk"]


def test_an_old_copy_of_the_vault_brings_nothing_back(desk):
    desk.write({"a.md": BASE})
    desk.write({"a.md": "one\n\ntwo\n\n3\n"})
    phone = desk.phone()
    phone.put("a.md", BASE)
    assert desk.files() == {"a.md": "one\n\ntwo\n\n3\n"}
    phone.put("a.md", "zero\n" + BASE)
    assert desk.files() == {"a.md": "zero\none\n\ntwo\n\n3\n"}


def test_json_merges_by_key_and_an_attachment_keeps_both_versions(desk):
    old, ours, theirs = (random.Random(seed).randbytes(1_300_000) for seed in range(3))
    desk.write({"s.json": '{"a": 1, "b": 1}', "p.png": old})
    phone = desk.phone()
    assert phone.get("s.json") and phone.do("GET", "p.png").body == old
    assert phone.do("GET", "p.png", Range="bytes=1048570-1048580").body == old[1048570:1048581]
    desk.write({"s.json": '{"a": 2, "b": 1}', "p.png": ours})
    phone.put("s.json", '{"a": 1, "b": 2}')
    phone.put("p.png", theirs)
    files = desk.files()
    assert json.loads(files.pop("s.json")) == {"a": 2, "b": 2}
    assert files == {"p.png": theirs.decode("latin-1"), "Recovered/p.png": ours.decode("latin-1")}


@pytest.mark.parametrize(
    ("temporary", "deletes"), [("a.md.1f2e.partial", False), (".x1", True), ("t.md", False)]
)
def test_an_upload_by_a_temporary_name_merges(desk, temporary, deletes):
    phone = diverged(desk)
    phone.put(temporary, PHONE)
    if deletes:
        phone.do("DELETE", "a.md")
    phone.do("MOVE", temporary, to="a.md")
    assert phone.stat("a.md").size == len(PHONE) and phone.ask("HEAD", temporary).status == 404
    assert desk.files() == {"a.md": BOTH}


def test_a_new_note_that_came_by_a_temporary_name_is_a_page(desk):
    phone = desk.phone()
    phone.put("a.part", BASE)
    phone.do("MOVE", "a.part", to="a.md")
    desk.write({"a.md": BASE + "\nfour\n"})
    phone.do("DELETE", "a.md")
    phone.put("a.md", "zero\n" + BASE)
    assert desk.files() == {"a.md": "zero\n" + BASE + "\nfour\n"}


def test_a_move_takes_unseen_edits_and_the_basis_along(desk):
    phone = diverged(desk, "x/a.md")
    phone.do("MOVE", "x/a.md", to="x/b;?#%41.md")
    phone.do("MOVE", "x", to="y")
    phone.put("y/b;?#%41.md", PHONE)
    assert desk.files() == {"y/b;?#%41.md": BOTH}


def test_a_delete_holds_and_what_the_phone_had_not_seen_is_recovered(desk):
    desk.write(
        {"seen.md": "s\n", "never.md": "n\n", "x/seen.md": "xs\n", "x/never.md": "xn\n", "over.md": "o\n"}
    )
    phone = diverged(desk)
    desk.write({"mover.md": "m\n"})
    phone.get("seen.md"), phone.get("x/seen.md")
    for path in "a.md", "seen.md", "never.md", "x":
        phone.do("DELETE", path)
    phone.do("MOVE", "mover.md", to="over.md")
    recovered = {"a.md": DESK, "never.md": "n\n", "x/never.md": "xn\n", "over.md": "o\n"}
    assert desk.files() == {"over.md": "m\n"} | {
        f"Recovered/{path}": text for path, text in recovered.items()
    }
    assert phone.ask("DELETE", "Recovered").status == 403


def test_a_mass_delete_is_held_until_it_is_undone_or_confirmed(desk):
    desk.write(notes := {f"x/{number}.md": f"note {number}\n" for number in range(24)})
    phone = desk.phone()
    for path in notes:
        phone.do("DELETE", path)
    status = desk.device.space(desk.name)
    assert status["held"] == 24 and "pixel deleted 24 files" in status["problems"][0] and not phone.files()
    assert {each["change"] for each in desk.client.held(space=desk.name)["changes"]} == {"deleted"}
    desk.client.restore(space=desk.name, path="")
    assert phone.files().keys() == notes.keys() == desk.files().keys()
    for path in notes:
        phone.get(path)
    phone.do("DELETE", "x")
    assert desk.client.confirm(space=desk.name)["released"]
    assert not desk.files() and not desk.device.space(desk.name)["problems"]


def test_a_mass_delete_that_comes_in_a_trickle_is_held_too(desk):
    desk.write({f"{number}.md": "" for number in range(24)})
    phone = desk.phone()
    for number in range(24):
        phone.do("DELETE", f"{number}.md")
        if number < 2:
            desk.wait()
        elif number == 2:
            time.sleep(GRACE + 0.3)
    assert desk.device.space(desk.name)["held"] == 22


def test_an_edit_does_not_bring_back_a_purged_note(desk):
    phone = diverged(desk)
    token = desk.client.purge(space=desk.name, path="a.md")["token"]
    desk.client.purge(space=desk.name, path="a.md", token=token)
    for _ in range(3):
        assert not phone.files() and phone.ask("PUT", "a.md", PHONE).status == 403
    phone.files(), phone.files(), phone.put("a.md", "new\n")
    assert desk.files() == {"a.md": "new\n"}


def test_names_keep_their_bytes_and_either_spelling_finds_one(desk):
    composed = "Café/Übung 日本.md"
    phone, decomposed = diverged(desk, composed), unicodedata.normalize("NFD", composed)
    phone.put(decomposed, PHONE)
    phone.put(other := unicodedata.normalize("NFD", "né <&>\x01\udcff.md"), "new\n")
    assert desk.files() == {composed: BOTH, other: "new\n"}
    assert phone.files().keys() == {composed, other}


@pytest.mark.parametrize("clock_error", [0, -86400])
def test_remotely_save_uploads_first_though_the_desk_wrote_later(desk, clock_error):
    desk.write({"a.md": BASE})
    app = RemotelySave(desk.phone(), clock_error)
    app.sync()
    app.edit("a.md", PHONE), app.edit("day.md", "on the train\n")
    desk.write({"a.md": DESK, "day.md": "at my desk\n"})
    app.sync()
    app.edit("a.md", PHONE + "again\n")
    app.sync(), app.sync()
    assert app.files == desk.files() and app.files["a.md"] == BOTH + "again\n"
    assert sorted(app.files["day.md"].splitlines()) == ["at my desk", "on the train"]


def test_remotely_save_renames_by_a_delete_and_an_upload(desk):
    desk.write({"a.md": BASE})
    app = RemotelySave(desk.phone())
    app.sync()
    app.delete("a.md"), app.edit("b.md", BASE)
    app.sync(), app.sync()
    assert app.files == desk.files() == {"b.md": BASE}
    assert desk.client.history(space=desk.name, path="b.md")["versions"][0]["action"] == "renamed"


def test_an_edit_follows_a_rename_but_a_new_note_of_the_old_name_does_not(desk):
    desk.write({"a.md": BASE, "Untitled.md": BASE + "first\n"})
    app = RemotelySave(desk.phone())
    app.sync()
    app.edit("a.md", PHONE)
    (desk.folder / "a.md").rename(desk.folder / "b.md")
    (desk.folder / "Untitled.md").rename(desk.folder / "c.md")
    desk.wait()
    app.sync()
    app.edit("Untitled.md", BASE + "second\n")
    app.sync()
    assert (
        app.files
        == desk.files()
        == {"b.md": PHONE, "c.md": BASE + "first\n", "Untitled.md": BASE + "second\n"}
    )


def test_orgzly_gets_past_a_conflict_by_syncing_again(desk):
    desk.write({"a.org": "* old\n"})
    app = Orgzly(desk.phone())
    app.sync()
    desk.write({"a.org": BASE})
    app.sync()
    assert app.files == {"a.org": BASE}
    app.edit("a.org", PHONE)
    desk.write({"a.org": DESK})
    app.sync(), app.sync(), app.sync()
    assert app.files == desk.files() == {"a.org": BOTH} and not app.conflicts


def test_an_app_that_goes_by_times_alone_comes_to_fetch_the_merge(desk):
    phone = diverged(desk)
    phone.put("a.md", PHONE)
    edited = (desk.folder / "a.md").stat().st_mtime
    phone.put("a.md", PHONE)  # Its own file looks newer, so it sends that again.
    phone.stat("a.md")
    assert phone.files()["a.md"].time > edited


def test_only_the_phones_own_conflict_copy_is_a_version_of_the_note(desk):
    phone = diverged(desk)
    phone.do("MOVE", "a.md", to="a.md.conflict2")
    assert phone.get("a.md.conflict2") == DESK
    phone.put("a.md.conflict1", PHONE)
    assert phone.files().keys() == {"a.md", "a.md.conflict1"} and desk.files() == {"a.md": BOTH}
    phone.put("a.md.conflict2", DESK)
    assert desk.files() == {"a.md": BOTH, "a.md.conflict2": DESK}
