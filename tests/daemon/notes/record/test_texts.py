"""The quick comparison of two texts, against its definition."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from ramet.daemon.notes.record.basis.texts import Text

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
