"""The quick searches of a save, against their definitions."""

from os.path import commonprefix

from hypothesis import given
from hypothesis import strategies as st

from ramet.crdt.author.page.align import common_ends, unique_pairs
from ramet.crdt.author.page.syntax.blocks import fence_rows
from ramet.crdt.format.page.syntax.shape import fenced_blocks, shape_of
from ramet.crdt.format.page.syntax.text import body_of

texts = st.lists(st.sampled_from(b"\0\1a\x80\xff"), max_size=6).map(bytes)
ROWS = b"|text|- a|`a`|```|````|```py|\t```|- ```|* ~~~|+ $$|12. ```|~~~|$$|#+BEGIN_SRC|#+end_src".split(b"|")


@given(texts, texts, texts, texts, st.sampled_from([1, 100, 1000]), st.sampled_from([bytes, list]))
def test_common_ends(start, one, other, end, repeats, kind):
    old, new = (kind(start * repeats + middle + end * repeats) for middle in (one, other))
    head = len(commonprefix([old, new]))
    assert common_ends(old, new) == (head, len(commonprefix([old[head:][::-1], new[head:][::-1]])))


@given(texts, texts)
def test_unique_pairs(old, new):
    expected = [(i, new.index(item)) for i, item in enumerate(old) if old.count(item) == new.count(item) == 1]
    assert unique_pairs(old, new) == expected


@given(st.lists(st.tuples(st.sampled_from(ROWS), st.booleans()), min_size=5, max_size=30))
def test_fence_rows(marked):
    rows, indexes = [row for row, _ in marked], [at for at, (_, is_asked) in enumerate(marked) if is_asked]
    blocks = fenced_blocks([shape_of(body_of(row)) for row in rows])
    expected = {at for block in blocks if set(indexes) & set(block) for at in (block[0], block[-1])}
    assert set(fence_rows(rows, indexes)) == expected
