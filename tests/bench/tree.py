"""The tree beside Loro's, on the same random ops, from bytes. Run: python -m tests.bench.tree"""

import gc
import random
import time

import cbor2
from loro import ExportMode, LoroDoc

from ramet.crdt.clock import make_dot
from ramet.crdt.tree import CREATE, MOVE, NODE, PARENT, ROOT, SET, Tree

CREATES, MOVES, SETS = 67_000, 65_000, 85_000
MOVES_LATE = 32_000
WRITER, OTHER_WRITER = bytes(16), bytes([1] * 16)


def build():
    """One history, written to both trees; and for each, one more move, made 32,000 moves before the end."""
    pick = random.Random(1)
    kinds = [CREATE] * (CREATES - 10) + [MOVE] * MOVES + [SET] * SETS
    pick.shuffle(kinds)
    doc, ours = LoroDoc(), Tree()
    doc.peer_id = 1
    theirs = doc.get_tree("tree")
    nodes, ids, ops, moves = [], {}, [], 0

    def movable():
        while True:
            node, parent = pick.sample(nodes, 2)
            if node not in ours.ancestors(parent) and ours.parent(node) != parent:
                return node, parent

    for clock, kind in enumerate([CREATE] * 10 + kinds, 1):
        dot = make_dot(clock, WRITER)
        if kind == CREATE:
            node, parent = pick.randbytes(12), pick.choice(nodes) if nodes and pick.random() > 0.05 else ROOT
            ids[node] = theirs.create(ids.get(parent))
            nodes.append(node)
            ops.append((dot, CREATE, node, parent, clock))
        elif kind == MOVE:
            node, parent = movable()
            theirs.mov(ids[node], ids[parent])
            ops.append((dot, MOVE, node, parent, clock))
            moves += 1
        else:
            node, key, value = pick.choice(nodes), f"key{pick.randrange(4)}", f"value {clock}"
            theirs.get_meta(ids[node]).insert(key, value)
            ops.append((dot, SET, node, key, value))
        ours.apply(ops[-1:])
        if kind == MOVE and moves == MOVES - MOVES_LATE:
            node, parent = movable()
            our_late = cbor2.dumps([(make_dot(clock, OTHER_WRITER), MOVE, node, parent, clock)])
            doc.commit()
            fork = doc.fork()
            fork.peer_id = 2
            fork.get_tree("tree").mov(ids[node], ids[parent])
            their_late = fork.export(ExportMode.Updates(doc.oplog_vv))
    doc.commit()
    their_log = doc.export(ExportMode.Updates(LoroDoc().oplog_vv))
    return (
        (cbor2.dumps(ops), cbor2.dumps(ours.dump()), our_late),
        (their_log, doc.export(ExportMode.Snapshot()), their_late),
    )


def our_tasks(log, snapshot, late):
    tree = Tree()

    def open_snapshot():
        opened = Tree()
        opened.load(cbor2.loads(snapshot))
        return opened, [op[NODE] for op in opened.placements() if op[PARENT] == ROOT]

    return [
        lambda: tree.apply(cbor2.loads(log, immutable=True)),
        open_snapshot,
        lambda: tree.apply(cbor2.loads(late, immutable=True)),
    ]


def their_tasks(log, snapshot, late):
    doc = LoroDoc()

    def open_snapshot():
        opened = LoroDoc()
        opened.import_(snapshot)
        return opened, opened.get_tree("tree").roots

    return [
        lambda: (doc.import_(log), doc.get_tree("tree").roots),
        open_snapshot,
        lambda: (doc.import_(late), doc.get_tree("tree").roots),
    ]


def seconds(task):
    """CPU time, without that of freeing the result. The cyclic collector is paused for both."""
    gc.collect()
    gc.disable()
    start = time.process_time()
    result = task()
    spent = time.process_time() - start
    gc.enable()
    del result
    return spent


def main():
    ours, theirs = build()
    best = [
        [
            min(times)
            for times in zip(*([seconds(task) for task in tasks(*data)] for _ in range(3)), strict=True)
        ]
        for tasks, data in ((our_tasks, ours), (their_tasks, theirs))
    ]
    print(f"{'':42}{'ramet':>8}{'Loro':>9}{'ratio':>8}{'target':>8}")
    names = "replay 217,000 ops", "open a snapshot and list the roots", "one move, 32,000 moves late"
    for name, our, their, target in zip(names, *best, (1, 2, 2), strict=True):
        print(f"{name:42}{our:7.3f}s{their:8.3f}s{their / our:7.1f}x{target:7}x")


if __name__ == "__main__":
    main()
