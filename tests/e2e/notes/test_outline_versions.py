"""A change through the outline API keeps what arrived after the caller's read."""

import contextlib
import itertools

import pytest

from ramet.crdt.errors import RametError

TREE = "- buy milk today\n\t- child\n\t  due:: May\n- pay 100\n- last\n"
_numbers = itertools.count()


@pytest.fixture(scope="module")
def pair(module_cluster):
    return module_cluster.pair()


class Reader:
    """Has read a new page on the first device. Blocks are named by their text at that time."""

    def __init__(self, cluster, text=TREE):
        self.cluster, self.device = cluster, cluster.devices[0]
        self.file = f"Page{next(_numbers)}.md"
        self.arrives(text)
        self.read()

    def read(self):
        page = self.device.call("outline.open", page=self.file)
        self.version, self.ids = page["version"], {block["text"]: block["id"] for block in page["blocks"]}

    def arrives(self, text, on=0):
        if on:
            self.cluster.converge()
        self.cluster.devices[on].write(self.file, text)
        if on:
            self.cluster.converge()

    def apply(self, *changes, **options):
        places = ("id", "parent", "after", "before")
        named = [{k: self.ids.get(v, v) if k in places else v for k, v in each.items()} for each in changes]
        return self.device.call("outline.apply", **{"page": self.file, "changes": named, **options})

    @property
    def text(self):
        return self.device.read(self.file)

    def review(self):
        return [item["kind"] for item in self.device.call("review") if item["path"] == self.file]


@pytest.fixture
def reader(pair, module_cluster):
    return Reader(module_cluster)


def edit(name, text):
    return {"do": "edit", "id": name, "text": text}


MILK, OAT = "buy milk today", TREE.replace("buy milk", "buy oat milk")
CASES = {
    "other words": (OAT, [edit(MILK, "buy milk tomorrow")], OAT.replace("today", "tomorrow"), []),
    "the same words": (
        TREE.replace("100", "150"),
        [edit("pay 100", "pay 200")],
        TREE.replace("100", "150\n- pay 200"),
        ["overlap"],
    ),
    "the text as read": (OAT, [edit(MILK, MILK)], OAT, []),
    "a new line of the block": (
        TREE + "  more\n",
        [edit("last", "last one")],
        TREE.replace("last", "last one\n  more"),
        [],
    ),
    "trash of an edited block": (
        TREE.replace("last", "last one"),
        [{"do": "trash", "id": "last"}],
        None,
        ["kept"],
    ),
    "trash above a new child": (
        TREE + "\t- new\n",
        [{"do": "trash", "id": "last"}],
        TREE.replace("last", "new"),
        ["kept"],
    ),
    "trash above a block moved there": (
        TREE.replace("- last", "\t- last"),
        [{"do": "trash", "id": "pay 100"}],
        TREE.replace("- pay 100\n", ""),
        ["kept"],
    ),
    "a property": (
        TREE.replace("May", "June"),
        [{"do": "set", "id": "child", "key": "due", "value": "July"}],
        TREE.replace("May", "July"),
        ["value"],
    ),
    "removing a property": (
        TREE.replace("May", "June"),
        [{"do": "set", "id": "child", "key": "due", "value": None}],
        None,
        ["kept"],
    ),
    "move": (
        OAT,
        [{"do": "move", "id": MILK, "parent": "last"}],
        "- pay 100\n- last\n\t- buy oat milk today\n\t\t- child\n\t\t  due:: May\n",
        [],
    ),
    "a batch": (
        OAT,
        [
            {"do": "create", "text": "x", "parent": "last", "name": "x"},
            edit("x", "y"),
            edit(MILK, "buy milk now"),
            {"do": "trash", "id": "pay 100"},
        ],
        OAT.replace("today", "now").replace("- pay 100\n", "") + "\t- y\n",
        [],
    ),
}


@pytest.mark.parametrize(("passes_version", "on"), [(True, 1), (False, 0)])
@pytest.mark.parametrize("case", CASES)
def test_a_change_is_merged_with_what_arrived_after_the_read(reader, case, passes_version, on):
    arrived, changes, expected, listed = CASES[case]
    reader.arrives(arrived, on)
    result = reader.apply(*changes, version=reader.version if passes_version else None)
    assert (reader.text, reader.review()) == (expected or arrived, listed)
    assert (result["merged"], result["to_review"]) == (True, len(listed))
    shown = {block["id"] for block in reader.device.call("outline.open", page=reader.file)["blocks"]}
    assert set(result["ids"]) - {None} <= shown
    assert listed != ["kept"] or result["ids"] == [None if expected else reader.ids[changes[0]["id"]]]
    assert reader.cluster.converge()[reader.file].decode() == (expected or arrived)


@pytest.mark.parametrize("passed", ["always", "never", "after the first"])
def test_chained_calls_replace_their_own_text_and_never_an_unseen_one(reader, passed):
    reader.arrives(OAT)
    version = reader.version if passed == "always" else None

    def apply(change):
        nonlocal version
        result = reader.apply(change, version=version)
        version = None if passed == "never" else result["version"]
        return result["ids"][0]

    new = apply({"do": "create", "text": "a"})
    for change in edit(new, "b"), edit(new, "c"), edit(MILK, "buy milk soon"), edit(MILK, "buy milk now"):
        apply(change)
    assert (reader.text, reader.review()) == (OAT.replace("today", "now") + "- c\n", [])


def test_without_a_version_a_long_run_of_own_changes_stays_known(reader):
    reader.arrives(OAT)
    first = reader.apply(edit("last", "first"))["version"]
    for number in range(5):
        reader.apply(edit("pay 100", f"pay {number}"))
    assert len(reader.apply(edit("last", "final"))["version"]) == len(first)
    assert reader.text == OAT.replace("100", "4").replace("last", "final")


def test_after_a_new_read_a_change_replaces_what_it_showed(reader):
    reader.arrives(OAT)
    reader.read()
    assert not reader.apply(edit("buy oat milk today", MILK))["merged"]
    assert reader.text == TREE


def test_an_edit_outlives_a_delete_of_its_block_and_a_later_mark_wins(reader):
    reader.apply({"do": "collapse", "id": MILK})
    assert "collapsed:: true" in reader.text  # Unread, it would outlive the next save.
    reader.arrives(TREE.replace("- last\n", ""))
    reader.apply(
        edit("last", "last one"), {"do": "collapse", "id": MILK, "collapsed": False}, version=reader.version
    )
    assert (reader.text, reader.review()) == (TREE.replace("last", "last one"), ["kept"])
    assert not reader.device.call("outline.open", page=reader.file)["blocks"][0]["collapsed"]


def test_without_a_version_the_read_of_another_process_or_a_restart_hides_nothing(reader):
    reader.device.restart()
    reader.arrives(OAT)
    reader.apply(edit(MILK, "buy milk now"))
    reader.arrives(reader.text.replace("100", "100 in cash"))
    reader.device.json("outline", "show", reader.file)
    reader.apply(edit("pay 100", "do pay 100"))
    assert reader.text == OAT.replace("today", "now").replace("pay 100", "do pay 100 in cash")


def test_an_event_counts_as_a_read_only_for_the_subscriber(reader):
    with contextlib.closing(reader.device.client.events("outline.subscribe", page=reader.file)) as pages:
        assert next(pages)["version"] == reader.version
        reader.arrives(OAT.replace("100", "150"))
        assert next(pages)["version"] != reader.version
        done = reader.device.run("outline", "edit", reader.file, reader.ids[MILK], "buy milk now")
        assert "has changed since it was read" in done.stderr
        next(pages)
        reader.apply(edit("pay 100", "pay 200"))
    assert reader.text == OAT.replace("today", "now").replace("100", "200")


def test_without_a_version_a_value_is_not_set_back_unawares(reader):
    reader.arrives(TREE.replace("May", "June"))
    with pytest.raises(RametError, match="set a value back"):
        reader.apply({"do": "set", "id": "child", "key": "due", "value": "May"})


def test_the_command_takes_a_version_on_any_device(reader, pair):
    assert f"(version {reader.version})" in pair[0].run("outline", "show", reader.file).stdout
    reader.arrives(TREE.replace("100", "150"))
    reader.cluster.converge()
    done = pair[1].run(
        "outline", "edit", reader.file, reader.ids["pay 100"], "pay 200", "--version", reader.version
    )
    assert (done.returncode, "`ramet review` for 1 line" in done.stderr) == (0, True)
    assert "- pay 150\n- pay 200\n" in pair[1].read(reader.file)


def test_a_version_follows_a_rename_and_tells_of_a_delete(reader):
    a, change = reader.device, edit("last", "last one")
    (a.folder / reader.file).rename(a.folder / "Renamed.md")
    result = reader.apply(change, version=reader.version)
    assert (result["path"], a.read("Renamed.md")) == ("Renamed.md", TREE.replace("last", "last one"))
    a.call("outline.open", page=reader.file, create=True)
    with pytest.raises(RametError, match=r"a version of Renamed\.md"):
        reader.apply(change, version=result["version"])
    (a.folder / "Renamed.md").unlink()
    with pytest.raises(RametError, match="was deleted after that version"):
        reader.apply(change, version=result["version"], page="Renamed")
    assert reader.text == ""


def test_a_save_that_cut_the_file_short_is_merged_before_the_call_returns(reader):
    reader.arrives("- buy oat milk today\n")
    assert reader.apply(edit(MILK, "buy milk now"), version=reader.version)["merged"]
    assert reader.text == "- buy oat milk now\n"


def test_a_page_in_a_held_mass_change_is_not_changed(cluster):
    (a,) = cluster.pair({f"{number}.md": f"- {number}\n" for number in range(20)}, names="a")
    for file in a.folder.glob("*.md"):
        file.unlink()
    with pytest.raises(RametError, match="mass change"):
        a.call("outline.apply", page="0", changes=[{"do": "create", "text": "x"}])


def test_a_wrong_version_is_refused(reader):
    good, other = reader.version, Reader(reader.cluster)
    wrong = {
        **dict.fromkeys(["", "1", good[:-2], good[:26], good + good[26:], good + "-"], "not a version"),
        good[:-8] + "0" * 8: "no such version",
        other.version: f"a version of {other.file}",
    }
    for version, reason in wrong.items():
        with pytest.raises(RametError, match=reason):
            reader.apply({"do": "create", "text": "x"}, version=version)
    with pytest.raises(RametError, match=f"a version of {reader.file}"):
        reader.apply({"do": "create", "text": "x"}, version=good, page="Missing")
    assert reader.text == other.text == TREE


def test_a_compacted_version_serves_for_all_but_the_text_that_is_gone(reader):
    reader.arrives(OAT)
    reader.cluster.converge()
    reader.device.json("compact", "--keep-days", "0")
    version = reader.apply(edit("last", "last one"), version=reader.version)["version"]
    for given in reader.version, version, None:
        with pytest.raises(RametError, match="no longer kept"):
            reader.apply(edit(MILK, "buy milk now"), version=given)
    assert reader.cluster.converge()[reader.file].decode() == OAT.replace("last", "last one")
