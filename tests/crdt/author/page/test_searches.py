"""The quick searches of a save, against their definitions."""

from difflib import SequenceMatcher
from itertools import combinations, pairwise
from os.path import commonprefix

from hypothesis import given
from hypothesis import strategies as st

from ramet.crdt.author.page.align import align, common_ends, heaviest_rising, unique_pairs
from ramet.crdt.author.page.structure.moves import tangles
from ramet.crdt.author.page.syntax.blocks import fence_rows
from ramet.crdt.author.page.words import LineSample, likeness
from ramet.crdt.format.page.syntax.shape import fenced_blocks, shape_of
from ramet.crdt.format.page.syntax.text import body_of

texts = st.lists(st.sampled_from(b"\0\1a\x80\xff"), max_size=6).map(bytes)
lines = st.lists(st.sampled_from(b"ab "), max_size=12).map(bytes)
orders = st.lists(st.integers(0, 20), max_size=7, unique=True)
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


@given(texts, texts)
def test_align_takes_the_longest_runs_where_nothing_is_unique(one, other):
    old, new = b"<%b%b<" % (one, one), b">%b%b>" % (other, other)
    blocks = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
    assert align(old, new) == [(i + at, j + at) for i, j, size in blocks for at in range(size)]


@given(orders, st.lists(st.integers(1, 9), min_size=7, max_size=7))
def test_heaviest_rising(places, weights):
    runs = (run for size in range(8) for run in combinations(enumerate(places), size))
    rising = [list(run) for run in runs if all(one[1] < other[1] for one, other in pairwise(run))]
    found = heaviest_rising(list(enumerate(places)), dict(enumerate(weights)))
    assert found in rising
    assert sum(weights[i] for i, _ in found) == max(sum(weights[i] for i, _ in run) for run in rising)


@given(orders)
def test_tangles(places):
    cuts = [at for at in range(1, len(places)) if max(places[:at]) < min(places[at:])]
    runs = pairwise([0, *cuts, len(places)])
    assert list(tangles(places)) == [slice(start, stop) for start, stop in runs if stop - start > 1]


@given(lines, lines, lines, lines, st.floats(0, 1))
def test_likeness_is_exact_from_the_least_up(start, one, other, end, least):
    old, new = (LineSample(start + middle + end) for middle in (one, other))
    exact = likeness(old, new)
    assert likeness(old, new, least) == exact or likeness(old, new, least) <= exact < least
