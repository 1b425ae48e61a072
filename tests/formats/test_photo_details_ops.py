"""The ops that correct and fill in photos, as 0.2.0 writes them. Never change one to make this pass."""

import random

import pytest

from ramet.crdt.format.photos.record import Media
from ramet.crdt.format.photos.state import PhotosState
from ramet.crdt.format.photos.views import HOME
from ramet.crdt.state import MAIN_TOPIC
from tests.crdt.format.photos.model import ops_of, state_of

A, B, T, U = b"A" * 16, b"B" * 16, b"t" * 32, b"u" * 32
OPS = ops_of(
    [1, A, "a.mp4", [10, 0], 5, A * 2, None, None, None, None, None, None],
    [1, B, "b.jpg", [20, 0], 5, B * 2, None, None, None, None, None, None],
    [22, A, "date", [30, 60]],
    [22, A, "place", [1.5, 2.5]],
    [22, A, "keywords", ["sea", "Paris, France"]],
    [23, A, [T, 3]],  # 6
    [19, A, [15, None]],
    [20, A, []],
    [21, A, "sea", False],
    [21, A, "sand", True],
    [3, A, "title", ""],
    [22, A, "date", [40, 60]],
    [22, A, "title", "found"],
    [22, A, "rating", "4"],
    [23, A, [U, 4]],  # 15
    [19, A, None],
    [20, A, None],
    [3, A, "keywords", "x,y"],
    [21, A, "z", True],
    [22, A, "date", "malformed"],  # 20
    [5, [A]],
)
SHOWN_AFTER = {
    6: ([A, B], (30, 60), (1.5, 2.5), (T, 3), {"keywords": "sea, Paris, France"}),
    15: ([B, A], (15, None), None, (T, 3), {"keywords": "Paris, France, sand", "rating": "4"}),
    20: ([A, B], (40, 60), (1.5, 2.5), (T, 3), {"keywords": "x, y, z", "rating": "4"}),
    21: ([B], [(T, 3), (U, 4)], {}),
}


def shown(state):
    listed, table = {media.id: media for media in map(Media.unpack, state.views[HOME])}, state.media
    assert listed.get(A) == (a := table.get(A))
    return list(listed), *((a.date, a.gps, a.thumbnail) if a else [table.thumbnails(A)]), table.properties(A)


@pytest.mark.parametrize("last", SHOWN_AFTER)
def test_they_show_the_same_in_any_order_and_after_a_restart_or_a_fold(last):
    ops, digests = OPS[:last], set()
    for seed in range(30):
        state, loaded = (
            state_of(*([op] for op in random.Random(seed).sample(ops * 2, 2 * last))),
            PhotosState(),
        )
        assert all(map(state.understands, ops))
        loaded.load(state.dump())
        for each in state, loaded, state_of(state.fold(MAIN_TOPIC, ops, [])):
            assert shown(each) == SHOWN_AFTER[last]
            digests.add(each.digest())
    assert len(digests) == 1


def test_a_fact_of_a_later_release_is_held_back():
    assert not PhotosState().understands(*ops_of([22, A, "lens", "50 mm"]))
