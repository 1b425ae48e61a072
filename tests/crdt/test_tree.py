from itertools import permutations
from random import Random

import cbor2
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

from ramet.crdt.tree import CREATE, MOVE, ROOT, SET, TRASH, ReplayNeededError, Tree

NODES = ["a", "b", "c", "d"]
ONLY_FIND = settings(max_examples=300, phases=[Phase.generate])


def contents(tree):
    places = {op[2]: op[3:] for op in tree.placements()}
    return places, {op[2:4]: op[4] for op in tree.settings()}


def delivered(ops):
    tree = Tree()
    for op in ops:
        tree.apply([op])
    return tree


def reopened(tree):
    copy = Tree()
    copy.load(cbor2.loads(cbor2.dumps(tree.dump())))
    return copy


def naive(ops):
    """The definition: each op once, in stamp order. Also returns why any did nothing."""
    places, properties, refusals = {}, {}, set()
    for _, kind, node, parent, position in sorted(set(ops), key=lambda op: op[0]):
        chain = [parent]
        while chain[-1] in places:
            chain.append(places[chain[-1]][0])
        if kind == SET:
            properties[node, parent] = position
        elif node in (ROOT, TRASH):
            refusals.add("root")
        elif kind == CREATE and node in places:
            refusals.add("duplicate Create")
        elif kind == MOVE and node not in places:
            refusals.add("unborn node")
        elif chain[-1] not in (ROOT, TRASH):
            refusals.add("unborn parent")
        elif node in chain:
            refusals.add("cycle" if node != parent else "own parent")
        else:
            places[node] = parent, position
    return (places, properties), refusals


@st.composite
def deliveries(draw):
    """Any ops on a few nodes, each at its own position, in any order, with repeats, in batches."""
    names = st.sampled_from([*NODES, ROOT, TRASH])
    parents = st.sampled_from([ROOT, *NODES, TRASH])
    shapes = draw(st.lists(st.tuples(st.sampled_from([CREATE, MOVE, SET]), names, parents), max_size=25))
    # Left to chance, too few nodes are born for a cycle to come up.
    born = draw(st.integers(0, len(NODES)))
    shapes[:0] = [
        (CREATE, node, draw(st.sampled_from([ROOT, *NODES[:at]]))) for at, node in enumerate(NODES[:born])
    ]
    ops = [(stamp, *shape, f"position {stamp}") for stamp, shape in enumerate(shapes)]
    repeats = draw(st.lists(st.sampled_from(ops), max_size=3)) if ops else []
    order = draw(st.permutations(ops + repeats))
    size = draw(st.integers(1, 5))
    return [order[start : start + size] for start in range(0, len(order), size)]


def flat(batches):
    return [op for batch in batches for op in batch]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_move_between_two_creates_holds_in_every_delivery_order(order):
    ops = [(1, CREATE, "n", ROOT, "a"), (2, MOVE, "n", ROOT, "t"), (3, CREATE, "n", ROOT, "u")]
    assert contents(delivered(ops[index] for index in order))[0] == {"n": (ROOT, "t")}


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_duplicate_create_does_not_bring_back_a_trashed_node(order):
    ops = [(1, CREATE, "n", ROOT, "a"), (2, MOVE, "n", TRASH, "t"), (3, CREATE, "n", ROOT, "u")]
    assert delivered(ops[index] for index in order).parent("n") == TRASH


def test_undoing_a_duplicate_create_keeps_the_node_of_a_snapshot():
    tree = reopened(delivered([(1, CREATE, "n", ROOT, "a"), (2, MOVE, "n", TRASH, "t")]))
    tree.apply([(4, CREATE, "n", ROOT, "u")])
    tree.apply([(3, CREATE, "other", ROOT, "o")])
    assert contents(tree)[0] == {"n": (TRASH, "t"), "other": (ROOT, "o")}


@pytest.mark.parametrize("stamp", [2, 3])
def test_an_op_at_or_below_a_snapshot_asks_for_a_replay_and_changes_nothing(stamp):
    tree = reopened(reopened(delivered([(1, CREATE, "n", ROOT, "a"), (3, SET, "n", "key", 1)])))
    before = contents(tree)
    with pytest.raises(ReplayNeededError):
        tree.apply([(9, CREATE, "m", ROOT, "m"), (stamp, MOVE, "n", TRASH, "t")])
    assert contents(tree) == before


def test_of_two_moves_that_would_make_a_cycle_the_earlier_holds():
    ops = [
        (1, CREATE, "x", ROOT, 0),
        (2, CREATE, "y", ROOT, 0),
        (4, MOVE, "y", "x", 0),
        (3, MOVE, "x", "y", 0),
    ]
    assert list(delivered(ops).ancestors("x")) == ["y", ROOT]


def test_a_late_batch_redoes_only_the_ops_above_it_and_only_once():
    tree = delivered((stamp, CREATE, stamp, ROOT, 0) for stamp in range(0, 100, 10))
    redone = tree.apply([(85, SET, 0, "k", 1), (75, SET, 0, "k", 2)])
    assert [op[0] for op in redone] == [75, 80, 85, 90]


@pytest.mark.parametrize(
    "data", [None, [], [0, [[ROOT, TRASH, "n"], [0, 1, 7], [9, 9, 0]], [[1], [0], [0]], [[]] * 4]]
)
def test_a_damaged_snapshot_is_refused(data):
    with pytest.raises(ValueError):
        Tree().load(data)


@settings(max_examples=300)
@given(deliveries())
def test_any_delivery_gives_the_sorted_replay(batches):
    tree = Tree()
    for batch in batches:
        tree.apply(batch)
    assert contents(tree) == naive(flat(batches))[0]


@pytest.mark.parametrize("seed", range(5))
def test_long_histories_of_moves_in_a_deep_tree_give_the_sorted_replay(seed):
    random = Random(seed)
    ops = [(node, CREATE, node, node - 1 if node else ROOT, 0) for node in range(20)]
    ops += [(stamp, MOVE, random.randrange(20), random.randrange(20), stamp) for stamp in range(20, 400)]
    late = sorted(ops, key=lambda op: op[0] + random.randrange(30))
    assert contents(delivered(late)) == naive(ops)[0]


@given(deliveries())
def test_undo_is_the_exact_inverse_of_do_for_every_op(batches):
    tree = Tree()
    for op in sorted(flat(batches), key=lambda op: op[0]):
        before = tree.placements(), tree.settings()
        tree.undo_op(op, tree.do_op(op))
        assert (tree.placements(), tree.settings()) == before
        tree.do_op(op)


@given(deliveries(), st.integers(0, 5))
def test_a_snapshot_at_any_point_never_skips_an_op(batches, point):
    tree = reopened(delivered(flat(batches[:point])))
    for index in range(point, len(batches)):
        try:
            tree.apply(batches[index])
        except ReplayNeededError:
            tree = delivered(flat(batches[: index + 1]))
    assert contents(tree) == naive(flat(batches))[0]


@pytest.mark.parametrize(
    "shape", ["duplicate Create", "cycle", "own parent", "unborn node", "unborn parent", "root"]
)
def test_the_generator_reaches_every_op_that_does_nothing(shape):
    assert find(deliveries(), lambda batches: shape in naive(flat(batches))[1], settings=ONLY_FIND)


def test_the_generator_reaches_repeats_and_late_ops():
    def has_both(batches):
        stamps = [op[0] for op in flat(batches)]
        return len(set(stamps)) < len(stamps) and len(batches) > 1 and stamps[-1] < stamps[0]

    assert find(deliveries(), has_both, settings=ONLY_FIND)
