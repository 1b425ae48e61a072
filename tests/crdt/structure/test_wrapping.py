"""Wrapping can put a word first in a row where it looks like the start of a block."""

import pytest

from tests.crdt.structure.outcomes import outcomes


@pytest.mark.parametrize("lead", ["", "> "])
@pytest.mark.parametrize(
    "rows",
    [
        ["The area follows as", "$$", "a = b + c $$ in all cases"],
        ["The area follows as", "$$", "a = b + c", "$$", "in all cases"],
        ["$$", "a = b + c $$ follows", "in all cases"],
        ["It follows from", "#+BEGIN_SRC clojure and", "#+END_SRC in all cases"],
        ["Its length follows as 16 or", "24. That holds in", "all cases"],
        ["So it follows that P(a", "| b) is small in", "all cases"],
    ],
)
def test_such_a_row_is_still_part_of_its_paragraph(lead, rows):
    whole, wrapped = f"{lead}{' '.join(rows)}\n", "".join(f"{lead}{row}\n" for row in rows)

    def edited(text):
        return text.replace("follows", "results").replace("cases", "cases too")

    for base, a in (whole, wrapped), (wrapped, whole):
        assert outcomes(base, a, edited(base)) == {(edited(a),)}


@pytest.mark.parametrize("mark", ["-", "+", "#", ">", "1."])
def test_a_merge_starts_no_block_that_nobody_wrote(mark):
    base = f"Keep them in one line of code {mark} consider these cohesive\n"
    a, b = base.replace("of code", "of\ncode"), base.replace("code ", "")
    assert outcomes(base, a, b) == {(b,)}


def test_a_row_that_became_a_bullet_stays_one_in_a_rewrapped_paragraph():
    base = "Bring these things along\nrope and a dry tarp\n"
    a, b = "Bring these things\nalong rope and a\ndry tarp\n", base.replace("rope", "- rope")
    assert {text.count("along\n- rope") for text, *_ in outcomes(base, a, b)} == {1}


def test_a_number_that_wrapping_put_first_in_a_row_keeps_its_value():
    base = "Take the first of these 5) and then the rest\n"
    a, b = (
        "Take the first of these\n5) and then the rest\n",
        "Take the first of these 5)\nand then the others\n",
    )
    assert {" ".join(text.split()) for text, *_ in outcomes(base, a, b)} == {" ".join(b.split())}
