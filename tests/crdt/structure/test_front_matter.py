"""Front matter still parses, and means what both devices wrote, after one of them changed its shape."""

import pytest

from tests.crdt.format.page.devices import merges
from tests.crdt.structure.judges import front_matter
from tests.crdt.structure.outcomes import outcomes

FLUSH = "tags:\n- a\n- b\nwho:\n- name: Ann\n  age: 3\ngeo:\n    lat: 1\n"
INDENTED = "tags:\n  - a\n  - b\nwho:\n  - name: Ann\n    age: 3\ngeo:\n  lat: 1\n"


def page(header):
    return f"---\n{header}---\ntext\n"


def with_additions(header):
    item = "- " if "\n- a" in header else "  - "
    deeper, key = " " * len(item), "    " if "    lat" in header else "  "
    header = header.replace("tags:\n", f"tags:\n{item}first\n").replace("who:", f"{item}last\nnew: 1\nwho:")
    return header.replace("geo:", f"{item}name: Cy\n{deeper}age: 9\ngeo:") + f"{key}alt: 2\n"


@pytest.mark.parametrize(("base", "restyled"), [(FLUSH, INDENTED), (INDENTED, FLUSH)])
def test_new_rows_get_the_indentation_that_the_other_device_chose(base, restyled):
    found = outcomes(page(base), page(restyled), page(with_additions(base)))
    assert found == {(page(with_additions(restyled)),)}


@pytest.mark.parametrize("steps", [("  ", "    "), ("    ", "  ")])
@pytest.mark.parametrize("added", [("..y: 2\n", ".j:\n..z: 3\n"), (".j:\n..z: 3\n", "..y: 2\n")])
def test_new_keys_of_different_depth_keep_their_parents_when_one_device_indents_anew(steps, added):
    def written(more, step):
        return page(f"m:\n.k:\n..x: 1\n{more}".replace(".", step))

    old, new = steps
    both = written("..y: 2\n.j:\n..z: 3\n", new)
    texts = written("", old), written(added[0], new), written(added[1], old)
    ((text, *kinds),) = outcomes(*texts)
    assert (front_matter(text), kinds) == (front_matter(both), [])
    assert {device.save(text + "more\n").text for device in merges(*texts)} == {text + "more\n"}


def test_a_new_item_follows_its_renamed_key():
    base = page("title: x\ntags:\n  - a\n")
    b = base.replace("- a\n", "- a\n  - b\n")
    assert outcomes(base, base.replace("tags", "keywords"), b) == {(b.replace("tags", "keywords"),)}


def test_a_text_block_that_one_device_replaced_and_another_added_to_is_listed():
    base = "summary: >\n  One line\n  and another\n"
    short = page("summary: Short\n")
    assert outcomes(page(base), short, page(base + "  and a third\n")) == {(short, "value")}


@pytest.mark.parametrize(
    ("base", "a", "b"),
    [
        ("m:\n  k: 1\n", "m:\n  k: 1\n  one:\n    - x\n", "m:\n  k: 1\n  two:\n    - y\n"),
        ("m:\n  k:\n    - x\n", "m:\n  k:\n    - x\n    - y\n", "m:\n  k:\n    - x\n  j: 2\n"),
        ("m:\n  k: 1\n  j: 2\n", "m:\n    k: 1\n    j: 2\n", "m:\n  j: 2\n  k: 1\n"),
        ("m:\n- x\nk:\n- z\nn: 2\n", "k:\n- z\nm:\n- x\nn: 2\n", "m:\n- x\n- y\nk:\n- z\n- w\nn: 2\n"),
    ],
)
def test_each_new_row_stays_under_its_key(base, a, b):
    def paths(value, *above):
        if isinstance(value, dict):
            return {path for key, each in value.items() for path in paths(each, *above, key)}
        return {(*above, each) for each in (value if isinstance(value, list) else [value])}

    for text, *kinds in outcomes(page(base), page(a), page(b)):
        ours, theirs, both = (paths(front_matter(each)[0]) for each in (page(a), page(b), text))
        assert (both, kinds) == (ours | theirs, [])


def test_a_key_holds_a_list_or_a_map_and_the_other_is_listed():
    a, b = page("m:\n  - x\n"), page("m:\n  k: 2\n")
    assert outcomes(page("m:\n"), a, b) == {(a, "value"), (b, "value")}


def test_a_new_map_is_no_rewording_of_the_next_one():
    ann, bob, cy, di = (
        f"  - name: {name}\n    age: {len(name)}{name}\n" for name in ("Ann", "Bob", "Cy", "Di")
    )
    base, a, b = (page(f"who:\n{new}{ann}{bob}n: 1\n") for new in ("", cy, di))
    assert outcomes(base, a, b) == {(page(f"who:\n{new}{ann}{bob}n: 1\n"),) for new in (cy + di, di + cy)}


@pytest.mark.parametrize("nothing", ['""', "''", "~", "null"])
@pytest.mark.parametrize("items", [" [a, b]", "\n  - a\n  - b"])
@pytest.mark.parametrize("base", ["", "status: x\n"])
def test_an_empty_value_is_no_item_of_a_list(base, nothing, items):
    base, a, b = (page(f"n: 1\n{each}") for each in (base, f"status: {nothing}\n", f"status:{items}\n"))
    assert outcomes(base, a, b) == {(b,)}


@pytest.mark.parametrize(
    ("base", "a", "b"),
    [
        ("status: draft", "status: done", "status: [a, b]"),
        ("publish: true", "publish: false", "publish:\n  - web"),
        ("by: x", "by: Smith, John", "by: [Ann, Bo]"),
        ("who: x", "who: {name: Al}", "who:\n  - Bo"),
        ("tags: a", "tags: a # to do", "tags: [a, b]"),
        ("n: 1", "n: 1\ntags: #a", "n: 1\ntags: c"),
        ("n: 1", "n: 1\naliases: Why? [draft]", "n: 1\naliases: [b]"),
        ("reps: [10, 10]", "reps: [10, 10, 8]", "reps: [10, 10, 12]"),
        ("moods: [ok, ok]", "moods: [ok, ok, bad]", "moods: [good, ok, ok]"),
    ],
)
def test_values_that_one_list_would_change_are_not_joined(base, a, b):
    base, a, b = (page(f"{each}\n") for each in (base, a, b))
    assert outcomes(base, a, b) <= {(a, "value"), (b, "value")}


def test_a_single_value_gives_way_to_a_list_that_has_it():
    both = page("n: 1\nby: [Al, Bo]\n")
    assert outcomes(page("n: 1\n"), page("n: 1\nby: Al\n"), both) == {(both,)}


def test_two_values_and_a_new_item_of_one_key_give_a_list():
    sides = "by: Cy\n", "by: Di\n", "by:\n  - Al\n  - Bo\n"
    for device in merges(page("by:\n  - Al\n"), *map(page, sides)):
        assert sorted(front_matter(device.text)[0]["by"]) == ["Bo", "Cy", "Di"]


def test_tags_that_all_have_a_hash_are_joined():
    base, a, b, *both = (page(f"tags: #a{each}\n") for each in ("", " #b", " #c", " #b #c", " #c #b"))
    assert outcomes(base, a, b) <= {(text,) for text in both}


@pytest.mark.parametrize(
    ("base", "a", "b"),
    [
        ("by:\n  - Al\n", "by: false\n", "by:\n  - Al\n  - Cy\n"),
        ("", "by: Bo\n", "by:\n  - Cy\n"),
    ],
)
def test_a_value_that_takes_another_form_beside_a_peers_rows_is_listed(base, a, b):
    for device in merges(*(page(f"n: 1\n{each}") for each in (base, a, b))):
        assert [conflict.kind for conflict in device.page.conflicts()] == ["value"]
        assert not device.save(page(f"n: 1\n{b}")).page.conflicts()


def test_a_bullet_that_is_added_to_a_text_block_is_text():
    base, a, b, both = (page(f"k: |\n  one\n{x}  two\n{y}") for y in ("", "  - c\n") for x in ("", "  - b\n"))
    assert outcomes(base, a, b) == {(both,)}


def test_two_single_tags_with_a_hash_get_no_brackets():
    base, a, b = (page(f"tags:{each}\n") for each in ("", " #work", " #home"))
    assert outcomes(base, a, b) <= {(a, "value"), (b, "value")}
