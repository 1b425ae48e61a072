from hypothesis import given
from hypothesis import strategies as st

from ramet.crdt.numbers import numbers

ends = st.integers(-3, 400) | st.integers(32_760, 32_775)


@given(ends, ends)
def test_a_list_equals_its_range_even_after_an_earlier_one_was_changed(start, stop):
    numbers(start, stop).reverse()
    assert numbers(start, stop) == list(range(start, stop))
