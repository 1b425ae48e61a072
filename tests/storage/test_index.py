from hypothesis import given
from hypothesis import strategies as st

from ramet.storage.index import Entry, FrameIndex

WRITER = bytes(16)


@given(st.lists(st.integers(1, 20)), st.integers(0, 22), st.integers(0, 22))
def test_held_and_missing_agree_with_plain_sets(seqs, floor, top):
    index = FrameIndex()
    for seq in seqs:
        index.add(Entry(seq, WRITER, seq, seq, 10))
    index.raise_floors({WRITER: floor})
    loaded = FrameIndex()
    loaded.load(index.dump())
    held = sorted({seq for seq in seqs if seq > floor})
    for each in (index, loaded):
        assert [seq for low, high in each.held(WRITER) for seq in range(low, high + 1)] == held
        missing = [seq for _, low, high in each.missing({WRITER: top}) for seq in range(low, high + 1)]
        assert missing == [seq for seq in range(floor + 1, top + 1) if seq not in held]
        assert [entry.seq for entry in each.everything()] == held
        assert (each.count, each.bytes) == (len(held), 10 * len(held))
