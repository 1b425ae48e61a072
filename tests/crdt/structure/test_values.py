"""Dates, tuples, maps in a list and ciphertext are never blended, and labels stay unambiguous."""

import re
from random import Random

import pytest

from tests.crdt.format.page.devices import Device, merges
from tests.crdt.structure.footnotes import citations, merged_essays
from tests.crdt.structure.judges import MARKDOWN
from tests.crdt.structure.outcomes import outcomes

DUE = "Monday, March 1st 2027, 9:00:00 am"


def header(text):
    return f"---\n{text}\n---\ntext\n"


def armour(word):
    rows = (f"hF4D{word}{number}".ljust(64, "Q") for number in range(2))
    return "-----BEGIN PGP MESSAGE-----\n\n" + "\n".join(rows) + f"\n={word}\n-----END PGP MESSAGE-----\n"


def test_each_reference_leads_to_its_own_footnote():
    base = "Salt was dear.\n\nRoads were bad.\n"
    a = "Salt was dear.[^1]\n\nRoads were bad.\n\n[^1]: Tax rolls.\n"
    b = "Salt was dear.\n\nRoads were bad.[^1]\n\n[^1]: A letter.\n"
    typed = [b.partition("\n[^1]:")[0], b.replace("A letter.", ""), b]
    for saves in (a, b), ([a.replace("Tax rolls.", ""), a], typed):
        for device in merges(base, *saves):
            text = device.text
            assert device.page.conflicts() == []
            salt, roads = (text.partition(word)[2][:4] for word in ("dear.", "bad."))
            assert salt != roads and f"{salt}: Tax rolls." in text and f"{roads}: A letter." in text


@pytest.mark.parametrize(
    ("name", "base", "a", "b"),
    [
        (
            "a.md",
            header(f"due: {DUE}"),
            header("due: Friday, March 5th 2027, 9:00:00 am"),
            header("due: Monday, March 1st 2027, 4:30:00 pm"),
        ),
        ("a.md", header("at: [48.85, 2.35]"), header("at: [45.76, 4.83]"), header("at: [43.30, 5.37]")),
        ("a.md", header("at: [48.85, 2.35]"), header("at: [45.76, 2.35]"), header("at: [48.85, 5.37]")),
        (
            "a.md",
            header("at:\n  - 48.85\n  - 2.35"),
            header("at:\n  - 45.76\n  - 2.35"),
            header("at:\n  - 48.85\n  - 5.37"),
        ),
        ("a.md", header("x: 1"), header("x: 1\nat: [1, 2]"), header("x: 1\nat: [3, 4]")),
        ("a.md", header("x: 1"), header("x: 1\nat:\n  - 1\n  - 2"), header("x: 1\nat:\n  - 3\n  - 4")),
        (
            "a.org",
            "* A\nDEADLINE: <2027-02-01 Mon 10:00>\n",
            "* A\nDEADLINE: <2027-02-02 Tue 10:00>\n",
            "* A\nDEADLINE: <2027-02-01 Mon 11:00>\n",
        ),
        ("a.org", "* A\n", "* A\n:PROPERTIES:\n:ID: 1\n:END:\n", "* A\n:PROPERTIES:\n:ID: 2\n:END:\n"),
    ],
)
def test_one_value_wins_whole_and_the_other_is_listed(name, base, a, b):
    assert outcomes(base, a, b, name) == {(a, "value"), (b, "value")}


@pytest.mark.parametrize(
    ("base", "a", "b"),
    [
        (
            f"Meet on {DUE}.\n",
            "Meet on Friday, March 5th 2027, 9:00:00 am.\n",
            "Meet on Monday, March 1st 2027, 4:30:00 pm.\n",
        ),
        ("am 1. März 2027\n", "am 31. März 2027\n", "am 1. April 2027\n"),
        ("call 2027-01-04 10:00\n", "call 2027-01-05 10:00\n", "call 2027-01-04 11:00\n"),
        ("会议在2027年3月1日\n", "会议在2027年4月1日\n", "会议在2027年3月31日\n"),
        ("camp at (48.85, 2.35)\n", "camp at (45.76, 2.35)\n", "camp at (48.85, 5.37)\n"),
        (armour("base"), armour("aaaa"), armour("bbbb")),
        (armour("base"), armour("base").replace("base0", "aaaa0"), armour("base").replace("base1", "bbbb1")),
    ],
)
def test_two_values_in_the_text_both_stay_whole_and_are_listed(base, a, b):
    assert outcomes(base, a, b) == {(a + b, "overlap"), (b + a, "overlap")}


def test_two_new_armoured_blocks_stay_whole():
    a, b = armour("aaaa"), armour("bbbb")
    assert outcomes("x\n", "x\n" + a, "x\n" + b) == {("x\n" + a + b,), ("x\n" + b + a,)}


@pytest.mark.parametrize(
    ("a", "b"), [("Tue\n    km: 8", "Wed\n    km: 8"), ("Tue\n    km: 8", "Tue\n    km: 9")]
)
def test_a_list_of_maps_keeps_each_map_whole(a, b):
    def runs(*days):
        return header("runs:" + "".join(f"\n  - day: {day}" for day in days))

    first = "Mon\n    km: 5"
    assert outcomes(runs(first), runs(first, a), runs(first, b)) == {
        (runs(first, a, b),),
        (runs(first, b, a),),
    }
    a, b = "Sun\n    km: 5", "Mon\n    km: 6"
    assert outcomes(runs(first), runs(a), runs(b)) == {(runs(a, b), "overlap"), (runs(b, a), "overlap")}


@pytest.mark.parametrize(
    ("form", "times"),
    [
        ("---\nmodified: {}\n---\n", ["2027-01-01T08:00", "2027-01-02T09:00", "2027-01-03T07:00"]),
        ("---\nupdated: {}\n---\n", ["2027-01-01T08:00Z", "2027-01-02T09:00+02:00", "2027-01-02T08:00Z"]),
        (
            "---\ndate modified: {}\n---\n",
            [DUE, DUE.replace("9:", "11:"), DUE.replace("9:00:00 am", "1:00:00 pm")],
        ),
        ("- x\n  updated-at:: {}\n", ["1612000000000", "1613000000000", "1614000000000"]),
        ("#+last_modified: [{}]\n", ["2027-01-01 Fri 08:00", "2027-01-31 Sun 09:00", "2027-02-01 Mon 08:00"]),
    ],
)
def test_the_later_stamp_holds_and_is_no_conflict(form, times):
    base, earlier, later = (form.format(time) + "one\nsix\n" for time in times)
    both = later.replace("one", "one more").replace("six", "six more")
    assert outcomes(base, later.replace("one", "one more"), earlier.replace("six", "six more")) == {(both,)}


NOTES = "Salt.[^1]\n\nRoads.[^2]\n\nWine.\n\n[^1]: Tax rolls.\n[^2]: A letter.\n"
RENUMBERED = (
    "Oil.[^1]\n\nSalt.[^2]\n\nRoads.[^3]\n\nWine.\n\n[^1]: A map.\n[^2]: Tax rolls.\n[^3]: A letter.\n"
)


@pytest.mark.parametrize(
    ("was", "now", "both"),
    [
        ("Wine.", "Wine.[^1]", "Wine.[^2]"),
        ("Wine.", "Wine.\n\nFish.[^2] Figs.[^1]", "Wine.\n\nFish.[^3] Figs.[^2]"),
        ("Salt.", "Dear[^2] Salt.", "Dear[^3] Salt."),
        ("A letter.", "A letter. See [^1]", "A letter. See [^2]"),
    ],
)
def test_a_new_reference_follows_its_renumbered_note(was, now, both):
    assert outcomes(NOTES, RENUMBERED, NOTES.replace(was, now)) == {(RENUMBERED.replace(was, both),)}
    for device in merges(NOTES, RENUMBERED, NOTES.replace(was, now)):
        device.save(device.text + "\nEnd.[^1]\n")


def test_a_reference_follows_through_two_saves_and_to_a_longer_label():
    later = RENUMBERED.replace("[^2]", "[^10]")
    assert outcomes(NOTES, [RENUMBERED, later], NOTES.replace("Wine.", "Wine.[^1]")) == {
        (later.replace("Wine.", "Wine.[^10]"),)
    }


def test_a_reference_follows_to_a_longer_label_in_a_line_that_both_changed():
    renamed = NOTES.replace("[^1]", "[^10]")
    assert outcomes(NOTES, renamed, NOTES.replace("Salt.", "Dear[^1] Salt.")) == {
        (renamed.replace("Salt.", "Dear[^10] Salt."),)
    }


@pytest.mark.parametrize(("devices", "count"), [(2, 40), (3, 5)])
def test_each_reference_keeps_its_note_when_all_devices_renumber(devices, count):
    for seed in range(count):
        for device, expected in merged_essays(Random(seed), devices):
            assert sorted(citations(device.text)) == expected
            assert {each.kind for each in device.page.conflicts()} <= {"kept"}
            device.save(device.text + "\nEnd.\n")


@pytest.mark.parametrize(
    ("b", "both"),
    [
        (("Roads.[^2]\n\n", "", "[^2]: A letter.\n", ""), ("Roads.[^3]\n\n", "", "[^3]: A letter.\n", "")),
        (
            ("Roads.[^2]", "Roads.", "[^2]: A letter.\n", ""),
            ("Roads.[^3]", "Roads.", "[^3]: A letter.\n", ""),
        ),
        (("Tax rolls.", "A census.", "Wine", "Ale"), ("Tax rolls.", "A census.", "Wine", "Ale")),
    ],
)
def test_renumbering_overlaps_no_edit_and_saves_nothing_from_a_delete(b, both):
    assert outcomes(NOTES, RENUMBERED, NOTES.replace(*b[:2]).replace(*b[2:])) == {
        (RENUMBERED.replace(*both[:2]).replace(*both[2:]),)
    }


def test_a_reference_that_is_renumbered_and_given_another_note_is_an_overlap():
    for text, *kinds in outcomes(NOTES, RENUMBERED, NOTES.replace("Salt.[^1]", "Salt.[^2]")):
        assert kinds == ["overlap"] and "Salt.[^2]\n" in text and "Salt.[^3]\n" in text


def test_a_deleted_note_stays_whole_for_a_new_reference():
    base = NOTES.replace("rolls.", "rolls,\n    volume two.")
    a = "Salt.\n\nRoads.[^1]\n\nWine.\n\n[^1]: A letter.\n"
    both = a.replace("Wine.\n\n", "Wine.[^2]\n\n[^2]: Tax rolls,\n    volume two.\n")
    assert outcomes(base, a, base.replace("Wine.", "Wine.[^1]")) == {(both, "kept")}


def test_a_kept_line_whose_note_is_gone_is_listed():
    a = "Roads.[^1]\n\nWine.\n\n[^1]: A letter.\n"
    for device in merges(NOTES, a, NOTES.replace("Salt.", "Dear Salt.")):
        assert [each.shown for each in device.page.conflicts()] == [["Dear Salt.[^1]"]]


def test_an_index_in_code_is_no_reference():
    base, added = "See [x][1].\n\nEnd.\n\n[1]: /a\n", "Also [z][{}], and `a[1]`.\n```\nb[1] = 2\n```"
    a = "Top [y][1].\n\nSee [x][2].\n\nEnd.\n\n[1]: /b\n[2]: /a\n"
    assert outcomes(base, a, base.replace("End.", added.format(1))) == {(a.replace("End.", added.format(2)),)}


def test_a_new_note_and_a_new_reference_both_survive_a_renumbering():
    b = NOTES.replace("Wine.", "Wine.[^3] Figs.[^2]") + "[^3]: A poem.\n"
    for device in merges(NOTES, RENUMBERED, b):
        for word, note in ("Wine.", "A poem"), ("Figs.", "A letter"), ("Roads.", "A letter"):
            assert f"{device.text.partition(word)[2][:4]}: {note}" in device.text


def test_two_footnotes_on_one_word_both_stay():
    for (text,) in outcomes("Salt.\n", "Salt.[^1]\n\n[^1]: a\n", "Salt.[^1]\n\n[^1]: b\n"):
        assert text.startswith("Salt.[^1][^2]\n") and text.count("[^1]:") == text.count("[^2]:") == 1


def test_an_edited_map_outlives_its_delete_whole():
    first, second = "\n- a: 1\n  b: 2", "\n- a: 3\n  b: 4"
    edited = header("r:" + first.replace("2", "5") + second)
    assert outcomes(header("r:" + first + second), header("r:" + second), edited) == {(edited, "kept")}


@pytest.mark.parametrize(
    "amounts",
    [
        ("5 €", "6 €", "5 $"),
        ("$ 5", "$ 6", "£ 5"),
        ("EUR 500", "EUR 600", "USD 500"),
        ("$2 million", "€2 million", "$2 billion"),
        ("180 °C", "200 °C", "180 °F"),
        ("2 teaspoons", "3 teaspoons", "2 tablespoons"),
        ("2 litres", "3 litres", "2 pints"),
        ("1 1/2 cups", "2 1/2 cups", "1 1/4 cups"),
    ],
)
def test_an_amount_is_never_blended_with_its_unit(amounts):
    base, a, b = (f"It takes {each} in all.\n" for each in amounts)
    assert outcomes(base, a, b) == {(a + b, "overlap"), (b + a, "overlap")}


@pytest.mark.parametrize(
    ("day", "months"), [("5.", "März Mai"), ("5", "janvier mars"), ("5 de", "mayo julio")]
)
def test_a_day_and_a_month_in_another_language_are_one_value(day, months):
    old, new = months.split()
    base = f"ok {day} {old} ok\n"
    a, b = base.replace("5", "6"), base.replace(old, new)
    assert outcomes(base, a, b) == {(a + b, "overlap"), (b + a, "overlap")}


def test_two_links_that_got_one_name_each_keep_their_target():
    base = "Roads were bad.\n\nShips were few.\n"
    a, b = (base.replace(word, f"[{word}][map]") + f"\n[map]: /{word}\n" for word in ("Roads", "Ships"))
    for device in merges(base, a, b):
        assert not device.page.conflicts()
        assert re.findall(r'href="/(\w+)">\1', MARKDOWN.render(device.text)) == ["Roads", "Ships"]


@pytest.mark.parametrize("link", ["[map]", "[map][]", "[the map][Map]"])
def test_a_link_that_cannot_follow_its_new_name_is_listed(link):
    base = "Roads were bad.\n\nShips were few.\n"
    a, b = (base.replace(word, f"{word} on {link}") + f"\n[map]: /{word}\n" for word in ("Roads", "Ships"))
    for device in merges(base, a, b):
        (conflict,) = device.page.conflicts()
        assert f"[map]: /{conflict.shown[0].split()[0]}" not in device.text


def both_listed(base, a, b, name="a.md"):
    """Whether each merge shows all rows of both sides, and lists only overlaps."""
    return all(
        set(text.splitlines()) == {*a.splitlines(), *b.splitlines()} and set(kinds) == {"overlap"}
        for text, *kinds in outcomes(base, a, b, name)
    )


@pytest.mark.parametrize("was", ["Salt.{0} Ale.\n", "Salt.{0} Ale.\n\n{0}: Tax rolls.\n", "| x{0} | y |\n"])
@pytest.mark.parametrize("edited", ["[^]", "[^ ]", "[]", "[^1"])
@pytest.mark.parametrize("renamed", ["[^a]", "[^2]"])
def test_a_label_that_is_emptied_and_renamed_is_an_overlap(was, edited, renamed):
    assert both_listed(*map(was.format, ("[^1]", edited, renamed)))


@pytest.mark.parametrize("edited", ["", ":inline"])
def test_an_org_label_that_is_emptied_and_renamed_is_an_overlap(edited):
    assert both_listed(*map("Salt.[fn:{0}]\n\n[fn:{0}] Tax rolls.\n".format, ("1", edited, "a")), "a.org")


@pytest.mark.parametrize("lead", ["", "- ", "2. "])
@pytest.mark.parametrize("edited", ["", "[1]", "[^long-name]"])
def test_a_reference_that_is_given_another_note_does_not_give_way(lead, edited):
    assert both_listed(*(NOTES.replace("Salt.[^1]", f"{lead}Salt.{x}") for x in ("[^1]", edited, "[^2]")))


@pytest.mark.parametrize("form", ["See[^{0}] it.\n\n[^{0}]: A map.\n", "See [it][{0}].\n\n[{0}]: /a\n"])
@pytest.mark.parametrize("names", [("ab", "cd"), ("ab", "smith"), ("jones", "smith")])
def test_two_new_names_of_one_note_are_an_overlap(form, names):
    base, a, b = map(form.format, ("1", *names))
    assert both_listed(base, a, b)
    for device in merges(base, a, b):
        text = device.save("Top.\n\n" + device.text).text
        one, other = Device(device).save(text + "\n[^9]: More.\n"), Device(device).save("New. " + text)
        assert Device(one, other).text == "New. " + one.text


@pytest.mark.parametrize("name", ["[^a]", "[^smith]"])
def test_a_new_name_holds_over_a_new_number(name):
    assert outcomes(NOTES, RENUMBERED, NOTES.replace("[^1]", name)) == {(RENUMBERED.replace("[^2]", name),)}


@pytest.mark.parametrize("order", [1, -1])
def test_a_label_that_a_merge_chose_is_no_second_name(order):
    base = "Salt.[^1]\n\nAle.[^2]\n\n[^1]: Tax rolls.\n[^2]: Brewer's book.\n"
    origin = Device().save(base)
    a, b = Device(origin), Device(origin)
    for device, label in [(a, "[^1]"), (b, "[^2]")][::order]:
        device.save(base.replace(label, "[^src]"))
    a.pull(b)
    a.save(a.text + "\nEnd.\n")
    b.save(b.text.replace("book.", "book, p. 4."))
    text = Device(a, b).text
    label = text.partition("Ale.")[2].partition("\n")[0]
    assert text.count("Brewer's") == 1 and f"{label}: Brewer's book, p. 4." in text


def test_a_tasks_date_that_is_emptied_and_changed_is_an_overlap():
    assert both_listed(*map("- [x] milk ✅ {}\n".format, ("2024-01-01", "", "2024-03-07")))


@pytest.mark.parametrize("half", ["2024-01-", "2024-01", "2024-0", "2024"])
def test_half_a_stamp_does_not_silently_replace_a_whole_one(half):
    base, a, b = (header(f"modified: {each}") for each in ("2024-01-01", half, "2024-03-07"))
    assert outcomes(base, a, b) == {(a, "value"), (b, "value")}


@pytest.mark.parametrize(
    ("base", "pointed"),
    [
        ("| a | b |\n| - | - |\n| salt[^1] | x |\n", "| a | b |\n| - | - |\n| salt[^2] | x |\n"),
        ("| a | b |\n| - | - |\n| salt[^1] | x |\n", "| a | b |\n| - | - |\n| salt[^2]   | x |\n"),
        (
            "The salt[^1] was dear in\nthe north all year.\n",
            "The salt[^2] was\ndear in the north\nall year.\n",
        ),
        ("1. The salt[^1] was dear\n", "1. New\n2. The salt[^2] was dear\n"),
    ],
)
def test_a_reference_pointed_elsewhere_in_a_new_layout_overlaps_its_removal(base, pointed):
    notes = "\nTea[^1] too.[^2]\n\n[^1]: Tax rolls.\n[^2]: A letter.\n"
    for text, *kinds in outcomes(base + notes, pointed + notes, base.replace("[^1]", "") + notes):
        assert ("salt[^2]" in text, kinds) == (True, ["overlap"])


def test_a_reference_that_is_only_renumbered_and_rewrapped_gives_way_to_its_removal():
    base = "Tea.\n\nThe salt[^1] was dear in\nthe north all year.[^1]\n\n[^1]: Tax rolls.\n"
    a = "Tea.[^1]\n\nThe salt[^2] was\ndear in the north\nall year.[^2]\n\n[^1]: New.\n[^2]: Tax rolls.\n"
    assert outcomes(base, a, base.replace("salt[^1]", "salt")) == {(a.replace("salt[^2]", "salt"),)}


def test_two_changes_to_the_target_of_a_wikilink_overlap():
    base, a, b = (
        f"See [[{name}]] now.\n" for name in ("Work Alpha notes", "Home Alpha notes", "Work Alpha plan")
    )
    assert outcomes(base, a, b) == {(a + b, "overlap"), (b + a, "overlap")}


@pytest.mark.parametrize("mark", "|#")
def test_the_target_of_a_wikilink_merges_with_its_text_or_heading(mark):
    base = f"See [[Big plan{mark}the next steps]].\n"
    a, b = base.replace("Big", "Old"), base.replace("steps", "moves")
    assert outcomes(base, a, b) == {(a.replace("steps", "moves"),)}


def test_a_shells_double_brackets_are_no_wikilink():
    base, a, b, both = (f"if [[ -f ${x} && -d ${y} ]]; then\n" for y in ("two", "b") for x in ("one", "a"))
    assert outcomes(base, a, b) == {(both,)}
