"""Wrapping, padding, list numbers and heading levels are layout, and no edit of words."""

import pytest

from ramet.crdt.author.page.diff import diff
from tests.crdt.format.page.devices import Device, merged, merges
from tests.crdt.structure.outcomes import outcomes

FERRY = (
    "The ferry leaves the north quay at dawn and calls\n"
    "at two islands before it turns for the mainland,\nweather permitting.\n"
)
NARROW = (
    "The ferry leaves the north quay at\n"
    "dawn and calls at two islands before\nit turns for the mainland, weather\npermitting.\n"
)
TABLE = "| Item | Qty |\n| ---- | --- |\n| rope | 2   |\n| tarp | 1   |\n"


@pytest.mark.parametrize(
    ("base", "a", "b", "both"),
    [
        (FERRY, NARROW, FERRY.replace("two", "three"), NARROW.replace("two", "three")),
        (
            FERRY,
            NARROW.replace("dawn", "six"),
            FERRY.replace("calls", "stops"),
            NARROW.replace("dawn", "six").replace("calls", "stops"),
        ),
        (
            FERRY,
            [NARROW, NARROW.replace("north", "south")],
            [FERRY.replace("two", "six"), FERRY.replace("two", "ten")],
            NARROW.replace("north", "south").replace("two", "ten"),
        ),
        (FERRY, NARROW, FERRY.replace(" before", ""), NARROW.replace(" before", "")),
        (FERRY + "\nNext.\n", NARROW + "\nNext.\n", "Next.\n", "Next.\n"),
        (FERRY, NARROW, FERRY + "Bring a coat.\n", NARROW + "Bring a coat.\n"),
        (
            FERRY,
            NARROW,
            FERRY.replace("calls\n", "calls\n(never on Sundays)\n"),
            NARROW.replace("calls ", "calls\n(never on Sundays)\n"),
        ),
        (FERRY.replace("\n", " ", 2), NARROW, FERRY.replace("\n", " ", 2) + "- coat\n", NARROW + "- coat\n"),
        (
            "> one two three\n> four five six\n",
            "> one two\n> three four\n> five six\n",
            "> one two 3\n> four five six\n",
            "> one two\n> 3 four\n> five six\n",
        ),
        (
            "- one two three\n  four five six\n- x\n",
            "- one two three four five six\n- x\n",
            "- one two three\n  4 five six\n  - kid\n- x\n",
            "- one two three 4 five six\n  - kid\n- x\n",
        ),
        (
            TABLE,
            "|Item|Qty|\n|-|-|\n|rope|2|\n|tarp|1|\n",
            TABLE.replace("2  ", "12 ").replace("| tarp | 1   |\n", ""),
            None,
        ),
        (
            TABLE,
            "| Item | Use | Qty |\n| ---- | --- | --- |\n| rope | tie | 2   |\n| tarp |     | 1   |\n",
            TABLE.replace("| tarp | 1 ", "| pegs | 8 ") + "| lamp | 3   |\n",
            (
                "| Item | Use | Qty |\n| ---- | --- | --- |\n| rope | tie | 2   |\n"
                "| pegs |     | 8   |\n| lamp |     | 3   |\n"
            ),
        ),
        (
            "1. soak\n2. drain\n3. boil\n",
            "1. drain\n2. boil\n",
            "1. soak\n2. rinse\n3. drain\n4. boil well\n",
            "1. rinse\n2. drain\n3. boil well\n",
        ),
        (
            "1. soak\n2. boil\n",
            "1. rinse\n2. soak\n3. boil\n4. serve\n",
            "1. soak\n2. boil\n3. serve\n",
            "1. rinse\n2. soak\n3. boil\n4. serve\n",
        ),
        ("- x\n  a::   1\n- y\n", "- x\n  a:: 1\n- y\n", "- y\n", "- y\n"),
        ("# A\n## B\n# C\n", "# A\n### B\n# C\n", "# A\n## B\n### new\n# C\n", "# A\n### B\n#### new\n# C\n"),
    ],
)
def test_layout_never_overlaps_an_edit_saves_a_line_or_doubles_one(base, a, b, both):
    if both is None:
        assert {"".join(text.split()).replace("--", "") for (text,) in outcomes(base, a, b)} <= {
            "|Item|Qty||-|-||rope|12|"
        }
    else:
        assert outcomes(base, a, b) == {(both,)}


def test_rows_of_two_padded_tables_stand_once():
    a = (
        "| Item         | Qty |\n| ------------ | --- |\n| rope         | 2   |\n"
        "| tarp         | 1   |\n| sleeping bag | 3   |\n"
    )
    b = "| Item     | Qty |\n| -------- | --- |\n| rope     | 2   |\n| lanterns | 4   |\n"
    for (text,) in outcomes(TABLE, a, b):
        assert [
            text.count(part) for part in ("Item", "\n| -", "rope", "sleeping bag", "lanterns", "tarp")
        ] == [1] * 5 + [0]


@pytest.mark.parametrize(
    ("base", "a", "b", "both"),
    [
        ("a | b¶--|--¶1 | 2", "a | c | b¶--|--|--¶1 | x | 2", "22¶5 | 6", "2¶5 |   | 6"),
        ("a | b¶--|--¶1 | 2", "c | a | b¶--|--|--¶x | 1 | 2", "22¶5 | 6", "2¶|   | 5 | 6"),
        ("a | b¶--|--¶1 | 2", "b | a¶--|--¶2 | 1", "2¶5 | 6", "¶6 | 5"),
        ("a | c | b¶--|--|--¶2 | 2 | 2", "a | b¶--|--¶2 | 2", "22¶5 | | 6", "2¶5 | 6"),
        ("| a | b¶|--|--¶| 1 | 2", "| a | b | c¶|--|--|--¶| 1 | 2 | x", "2¶| 5 | 6", "¶| 5 | 6 |   |"),
        ("> a | b¶> --|--¶> 1 | 2", "> b | a¶> --|--¶> 2 | 1", "2¶> 5 | 6", "¶> 6 | 5"),
        ("- | a | b¶  |-|-¶  | 1 | 2", "- | b | a¶  |-|-¶  | 2 | 1", "2¶  | 5 | 6", "¶  | 6 | 5"),
    ],
)
def test_a_new_row_is_fitted_without_outer_pipes_and_in_a_quote_or_bullet(base, a, b, both):
    """`b` takes the place of the table's last character, and `both` follows `a`."""
    base, a, b, both = (text.replace("¶", "\n") + "\n" for text in (base, a, base[:-1] + b, a + both))
    assert outcomes(base, a, b) == {(both,)}


def test_two_new_columns_both_stay_without_outer_pipes():
    base, a, b = (
        "a | b\n--|--\n1 | 2\n",
        "a | b | c\n--|--|--\n1 | 2 | x\n",
        "d | a | b\n--|--|--\ny | 1 | 2\n",
    )
    assert outcomes(base, a, b) == {("d | a | b | c\n--|--|--|--\ny | 1 | 2 | x\n",)}


@pytest.mark.parametrize(
    ("was", "now"), [(["*"] * 3, ["-"] * 3), (["-"] * 3, ["1.", "2.", "3."]), (["1.", "2.", "3."], ["+"] * 3)]
)
def test_a_new_item_gets_the_mark_that_its_list_got(was, now):
    items = "soak beans", "boil beans", "serve hot"
    base, a, b, both = (
        "".join(map("{} {}\n".format, marks, items[:size])) for size in (2, 3) for marks in (was, now)
    )
    assert outcomes(base, a, b) == {(both,)}


def test_two_lists_are_numbered_through():
    base, rest = "1. soak\n2. drain\n", "4. soak\n5. drain\n"
    assert outcomes(base, "1. rinse\n2. soak\n3. drain\n", "1. weigh\n2. sort\n3. soak\n4. drain\n") == {
        ("1. rinse\n2. weigh\n3. sort\n" + rest,),
        ("1. weigh\n2. sort\n3. rinse\n" + rest,),
    }


def test_two_edits_of_one_word_in_a_rewrapped_paragraph_are_listed():
    a, row = NARROW.replace("two", "six"), "dawn and calls at ten islands before\n"
    both = a.replace("before\n", "before\n" + row).replace("ferry", "boat")
    assert outcomes(FERRY, a, FERRY.replace("two", "ten").replace("ferry", "boat")) == {(both, "overlap")}


def test_a_rewrapped_merge_merges_again():
    base = Device().save(FERRY)
    b = Device(base).save(FERRY.replace("two", "six"))
    merge = Device(Device(base).save(NARROW), b)
    c, d = (
        Device(merge).save(merge.text.replace(*words)) for words in (("dawn", "noon"), ("turns", "heads"))
    )
    b.save(b.text.replace("weather", "tide"))
    both = NARROW.replace("two", "six").replace("dawn", "noon").replace("turns", "heads")
    assert Device(c, d).text == both
    assert Device(c, d, b).text == both.replace("weather", "tide")


def test_a_paragraph_that_is_unwrapped_and_wrapped_again_loses_no_word():
    base = Device().save(FERRY)
    line = Device(base).save(FERRY.replace("\n", " ", 2))
    others = (
        Device(line).save(FERRY),
        Device(line).save(NARROW),
        Device(base).save(FERRY.replace("two", "six")),
    )
    assert Device(*others).text.split() == FERRY.replace("two", "six").split()


def test_a_line_moved_within_a_rewrapped_paragraph_is_listed():
    first, second, third = FERRY.splitlines(keepends=True)
    assert {kinds for _, *rest in outcomes(FERRY, NARROW, second + third + first) for kinds in rest} == {
        "overlap"
    }


def test_the_next_save_writes_fitted_rows_down():
    merge = merges("1. a\n2. b\n\nx\n", "1. n\n2. a\n3. b\n\nx\n", "1. a\n2. b\n3. c\n\nx\n")[0]
    joiner = Device(merge)
    joiner.mint(diff(joiner.page, b"y\n", additive=True))
    assert "1. n\n2. a\n3. b\n4. c\n" in joiner.text
    assert merge.save(merge.text + "y\n").save(merge.text.replace("4.", "7.")).text.count("7. c") == 1


def test_a_new_child_stays_in_its_item_when_bullets_become_numbers():
    b = "- a\n  - kid\n    more\n- b\n- c\n  - late\n"
    assert outcomes("- a\n- b\n", "1. a\n2. b\n", b) == {
        ("1. a\n   - kid\n     more\n2. b\n3. c\n   - late\n",)
    }


@pytest.mark.parametrize("lead", ["", "> "])
def test_dollar_signs_that_wrapping_leaves_alone_on_a_row_still_end_their_formula(lead):
    whole = f"{lead}The area follows as $$ a = b + c $$\n"
    wrapped = f"{lead}The area follows\n{lead}as $$ a = b + c\n{lead}$$\n"
    for base, a in (whole, wrapped), (wrapped, whole):
        assert outcomes(base, a, base[:-1] + " and more\n") == {(a[:-1] + " and more\n",)}


def test_the_ends_of_two_formulas_are_not_taken_for_one_row():
    base = "First comes $$ a = b + c\n$$\nand after that $$ d = e + f $$ holds\n"
    a = "First comes $$ a = b +\nc $$ and after that $$ d = e + f\n$$\nholds\n"
    assert outcomes(base, a, base.replace("after", "beside")) == {(a.replace("after", "beside"),)}


def test_a_number_typed_into_an_empty_reference_survives_a_merge():
    assert merged("see it [^]\n", "see it [^1]\n", "read it [^]\n") == {"read it [^1]\n"}
