"""The quick comparison of two texts, against its definition."""

from collections import Counter
from itertools import permutations

from hypothesis import given, settings
from hypothesis import strategies as st

from ramet.daemon.notes.record.basis.texts import Text, texts_like

lines = st.lists(st.sampled_from([b"", b" ", b"a", b"b", b"c", b"  a"]))


@given(lines, lines)
def test_the_lines_that_one_text_has_beyond_another(one, other):
    difference = Text(one, is_json=False) - Text(other, is_json=False)
    assert list(difference.items()) == list((Counter(one) - Counter(other)).items())


def test_those_lines_are_grouped_by_the_shared_line_above_them():
    text = Text(b"new\nA\n\nx\n\ny\nB\nx\nC\nz".splitlines(), is_json=False)
    assert text.beyond(Text(b"A\nB\nx\nC".splitlines(), is_json=False)) == {
        b"": [b"new"],
        b"A": [b"x", b"y"],
        b"C": [b"z"],
    }


LONG = b"".join(b"line %d\n" % number for number in range(120_000))
edits = st.lists(
    st.tuples(st.integers(0, len(LONG)), st.integers(0, 30_000), st.binary(max_size=4)), max_size=3
)


def edited(changes):
    text = LONG
    for at, removed, added in changes:
        text = text[:at] + added + text[at + removed :]
    return text


@settings(max_examples=8, deadline=None)
@given(edits, edits)
def test_very_long_texts_are_shortened_and_differ_as_before(one, other):
    texts = LONG, edited(one), edited(other)
    text_of = texts_like(LONG, texts[1:], is_json=False)
    short, whole = [*map(text_of, texts)], [Counter(text.splitlines()) for text in texts]
    assert all(len(each.lines) < 50_000 for each in short)
    for i, j in permutations(range(3), 2):
        assert short[i] - short[j] == whole[i] - whole[j]
