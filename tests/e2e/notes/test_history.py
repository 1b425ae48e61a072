"""`history`, `restore` and `review`, typed at two real daemons."""

import os
import time

import pytest

from ramet.crdt.errors import RametError
from tests.e2e.harness import eventually


@pytest.fixture(scope="module")
def pair(module_cluster):
    a, b = module_cluster.pair({"first.md": "first\n"})
    return module_cluster, a, b


def moment():
    time.sleep(0.01)
    now = time.time()
    time.sleep(0.01)
    return f"@{now}"


def test_history_follows_a_rename_and_a_restore_on_another_device_syncs(pair):
    cluster, a, b = pair
    a.write("draft.md", "one\ntwo\n")
    cluster.converge()
    then = moment()
    b.write("draft.md", "one\n2\n")
    cluster.converge()
    (a.folder / "draft.md").rename(a.folder / "final.md")
    cluster.converge()

    versions = b.json("history", b.folder / "final.md")["versions"]
    assert [(v["device"], v["action"], v["path"]) for v in versions] == [
        ("a", "renamed", "final.md"),
        ("b", "edited", "draft.md"),
        ("a", "created", "draft.md"),
    ]
    assert " one\n-two\n+2\n" in b.run("history", "final.md", "--diff", cwd=b.folder).stdout
    assert (
        b.run("history", b.folder / "final.md", "--version", versions[2]["id"], "--text").stdout
        == "one\ntwo\n"
    )

    assert "would make 1 change" in b.run("restore", b.folder / "final.md", "--at", then, "--dry-run").stdout
    assert b.read("final.md") == "one\n2\n"
    b.json("restore", b.folder / "final.md", "--at", then)
    assert b.read("final.md") == "one\ntwo\n"
    assert cluster.converge()["final.md"] == b"one\ntwo\n"


def test_a_deleted_folder_and_a_displaced_attachment_come_back(pair):
    cluster, a, b = pair
    old, new = os.urandom(100_000), os.urandom(100_000)
    a.write("trip/plan.md", "plan\n")
    a.write("trip/map.png", old)
    cluster.converge()
    a.write("trip/map.png", new)
    cluster.converge()
    b.json("restore", b.folder / "trip/map.png")
    before = cluster.converge()
    assert before["trip/map.png"] == old

    for path in ("trip/plan.md", "trip/map.png"):
        (a.folder / path).unlink()
    (a.folder / "trip").rmdir()
    assert "trip/plan.md" not in cluster.converge()
    deleted = b.json("history", b.folder, "--deleted")["versions"]
    assert sorted(each["path"] for each in deleted) == ["trip/map.png", "trip/plan.md"]
    b.json("restore", b.folder / "trip")
    assert cluster.converge() == before


def test_review_lists_what_a_merge_left_until_it_is_edited_away_or_dismissed(pair):
    cluster, a, b = pair
    a.write("budget.md", "rent is 100\n")
    a.write("gone.md", "old\n")
    cluster.converge()
    assert a.json("review") == []
    with cluster.apart():
        a.write("budget.md", "rent is 150\n")
        b.write("budget.md", "rent is 200\n")
        (a.folder / "gone.md").unlink()
        b.write("gone.md", "old\nnew\n")
    cluster.converge()
    recovered, overlap = items = a.json("review")
    assert b.json("review") == items
    assert (recovered["kind"], recovered["path"]) == ("recovered", "Recovered/gone.md")
    assert sorted(overlap["shown"]) == ["rent is 150", "rent is 200"]
    assert "budget.md:1" in a.run("review").stdout

    assert "2 items to review" in a.run("status").stdout
    assert a.json("review", "gone.md", cwd=a.folder) == [recovered] and a.json("review", "notes") == items
    assert " old\n+{+new+}\n" in a.run("review", a.folder, "--words").stdout

    a.json("review", "--dismiss", recovered["id"])
    b.write("budget.md", "rent is 150\n")
    assert overlap not in b.json("review")
    assert cluster.converge()["Recovered/gone.md"] == b"old\nnew\n"
    assert a.json("review") == b.json("review") == []


def test_dismissing_all_shows_what_went(pair):
    cluster, a, b = pair
    a.write("price.md", "tea is 1\n")
    cluster.converge()
    with cluster.apart():
        a.write("price.md", "tea is 2\n")
        b.write("price.md", "tea is 3\n")
    cluster.converge()
    assert "| tea is 3" in a.run("review", "--dismiss-all").stdout and a.json("review") == []


def test_an_item_is_settled_with_a_wording_and_a_wait_takes_a_path(pair):
    _, a, b = pair
    a.write("fare.md", "- bus is 1\n")
    read = a.call("outline.open", page="fare")
    for text in "bus is 2", "bus is 3":
        change = {"do": "edit", "id": read["blocks"][0]["id"], "text": text}
        a.call("outline.apply", page="fare", version=read["version"], changes=[change])
    (item,) = a.call("review", paths=["fare.md"])
    assert "from 1 to 2" in a.refusal("review", "--keep", item["id"], 3)
    a.json("review", "--keep", item["id"], 2)
    assert a.json("wait", "fare.md", cwd=a.folder) == {"spaces": ["notes"]}
    assert b.read("fare.md") == f"{item['shown'][1]}\n" and b.space()["review"] == 0
    assert "is ignored" in a.refusal("wait", a.folder / ".git/config")
    assert "check the path" in a.refusal("wait", a.folder / "faer.md")


def test_a_delete_or_a_shrinking_save_of_a_moment_ago_is_listed(pair):
    _, a, _ = pair
    a.write("brief/cut.md", "some words\n" * 9), a.write("brief/deleted.md", "words\n"), a.wait(local=True)
    a.write("brief/cut.md", "few\n")
    (a.folder / "brief/deleted.md").unlink()
    newest = a.json("history", a.folder / "brief")["versions"][:2]
    assert sorted(each["action"] for each in newest) == ["deleted", "edited"]


def test_a_restore_that_does_not_reach_the_disk_fails(cluster):
    (a,) = cluster.pair({"ignored.md": "1\n", "linked.md": "2\n"}, names="a")
    (a.folder / "ignored.md").unlink(), (a.folder / "linked.md").unlink(), a.wait(local=True)
    a.write(".rametignore", "ignored.md\n")
    (a.folder / "linked.md").symlink_to("elsewhere")
    assert "it is ignored" in a.refusal("restore", a.folder / "ignored.md")
    assert "link has that name" in a.refusal("restore", a.folder / "linked.md")


def test_restore_undoes_a_held_mass_deletion(pair):
    cluster, a, _ = pair
    for number in range(40):
        a.write(f"many/{number}.md", f"note {number}\n")
    before = cluster.converge()
    for number in range(40):
        (a.folder / f"many/{number}.md").unlink()
    eventually(lambda: "confirm" in "".join(a.space()["problems"]))
    assert "a mass change is held" in a.run("wait").stderr
    assert len(a.json("restore", a.folder, "--dry-run")["changes"]) == 40
    assert (
        "deleted      many/7.md\n@@ -1,1 +0,0 @@\n-note 7" in a.run("confirm", "--dry-run", "--diff").stdout
    )
    assert "many/0.md" not in a.files()
    a.json("restore", a.folder)
    assert cluster.converge() == before and a.space()["problems"] == []


def test_mistakes_get_their_reason(pair):
    _, a, _ = pair
    assert "not in a shared folder" in a.refusal("history", a.folder.parent)
    assert "no history" in a.refusal("restore", a.folder / "never.md")
    assert "not a time" in a.refusal("restore", a.folder / "first.md", "--at", "soon")
    assert "held nothing at that time" in a.refusal("restore", a.folder, "--at", "2001-01-01")
    assert "nothing is listed" in a.refusal("review", "--dismiss", "abc")


def test_a_long_list_is_whole_and_in_order(pair):
    cluster, a, _ = pair
    for number in range(450):
        a.write(f"many/{number}.md", f"{number}\n")
    cluster.converge()
    for limit in 0, 400:
        listed = a.json("history", a.folder / "many", "--limit", limit)
        assert listed == a.call("history", path="many", limit=limit or None)
        assert len(listed["versions"]) >= (limit or 450) and listed["more"] == bool(limit)
    lines = a.run("history", a.folder / "many", "--limit", 400).stdout.splitlines()
    assert [line.split()[0] for line in lines[:-1]] == [version["id"] for version in listed["versions"]]
    with pytest.raises(RametError, match="columns hold no text"):
        a.call("history", path="many", columns=True, diff=True)
