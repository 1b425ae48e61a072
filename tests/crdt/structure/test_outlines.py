"""Edits of different items that meet in one outline, also in a quote and on three devices."""

import pytest

from tests.crdt.format.page.devices import merged
from tests.crdt.structure.outcomes import outcomes

FORMS = {
    "list": ("a.md", lambda depth: "\t" * depth + "- "),
    "quote": ("a.md", lambda depth: "> " + "  " * depth + "- "),
    "org": ("a.org", lambda depth: "*" * (depth + 1) + " "),
}


def written(form, outline):
    """Each word of `outline` is an item, with a dot for each level of depth."""
    return "".join(f"{FORMS[form][1](word.count('.'))}{word.strip('.')}\n" for word in outline.split())


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("base", "sides", "both"),
    [
        ("ash", ["ash beech", "ash .cedar"], "ash .cedar beech"),
        ("ash beech", ["ash .beech", "ash beech .cedar"], "ash .beech ..cedar"),
        ("ash .beech elm", ["elm ash .beech", "ash .beech .cedar elm"], "elm ash .beech .cedar"),
        (
            "ash .beech cedar .elm .fir",
            ["cedar .elm ..ash ...beech .fir", "ash cedar .elm .beech .fir"],
            "cedar .elm ..ash .beech .fir",
        ),
        (
            "ash .beech ..cedar .elm .fir",
            [
                "ash .elm .fir ..beech ...cedar",
                "ash .beech .cedar .elm .fir",
                "ash .beech ..cedar ..oak .elm .fir",
            ],
            "ash .cedar .elm .fir ..beech ...oak",
        ),
        (
            "ash beech cedar .elm .fir",
            ["ash .cedar ..elm ..fir beech", "ash beech .elm cedar .fir", "ash beech cedar .elm .oak .fir"],
            "ash .cedar ..oak ..fir beech .elm",
        ),
        (
            "ash .beech cedar .elm fir",
            ["ash .beech cedar .elm oak fir", "ash beech cedar .elm fir", "ash .beech .cedar ..elm fir"],
            "ash .cedar ..elm beech oak fir",
        ),
        (
            "ash beech cedar .elm",
            ["ash .cedar ..elm beech", "ash beech cedar elm", "ash beech cedar .elm ..oak"],
            "ash .cedar beech elm .oak",
        ),
    ],
)
def test_each_item_keeps_the_parent_and_place_that_its_author_gave_it(form, base, sides, both):
    texts = [written(form, each) for each in (base, *sides)]
    assert merged(*texts, name=FORMS[form][0].encode()) == {written(form, both)}


@pytest.mark.parametrize("form", ["list", "quote"])
@pytest.mark.parametrize("added", [".cedar .oak", ".cedar's"])
def test_an_item_whose_parent_was_deleted_is_outdented_and_listed(form, added):
    texts = [written(form, each) for each in ("ash beech .cedar", "ash", f"ash beech {added}")]
    assert outcomes(*texts) == {(written(form, "ash " + added.split(".")[-1]), "kept")}


def test_a_property_does_not_fuse_with_that_of_a_block_which_was_moved_there():
    base, fold = "- ash\n- beech\n- cedar\n\t- elm\n", "  collapsed:: true\n"
    moved = "- beech\n- cedar\n\t- elm\n\t- ash\n"
    both = moved.replace("elm\n", f"elm\n\t{fold}") + f"\t{fold}"
    assert merged(base, moved, base.replace("ash\n", f"ash\n{fold}"), f"{base}\t{fold}") == {both}


def test_blocks_that_start_with_equal_rows_are_told_apart_by_their_properties():
    one, other = "- type:: tool\n  name:: saw\n", "- type:: tool\n  name:: awl\n"
    edited = other.replace("tool", "tool box")
    assert outcomes(
        f"- shed\n{one}{other}- end\n", f"- shed\n{other}- end\n{one}", f"- shed\n{one}{edited}- end\n"
    ) == {(f"- shed\n{edited}- end\n{one}",)}
