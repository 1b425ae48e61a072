"""Cases in which devices edit different items of a board, an outline, an Org file or a numbered list."""

import re
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import permutations

from tests.crdt.structure import judges
from tests.crdt.structure.case import Case
from tests.crdt.structure.notes import blocks, notes, phrases


@dataclass
class Item:
    text: str
    parent: int | None
    rank: float
    """Orders the items under one parent."""
    rows: list[str] = field(default_factory=list)
    """Its properties, or its text below the first row."""
    planning: dict = field(default_factory=dict)
    drawer: dict = field(default_factory=dict)


def children(tree, parent):
    return sorted((key for key in tree if tree[key].parent == parent), key=lambda key: tree[key].rank)


def walk(tree, parent=None, depth=0):
    for key in children(tree, parent):
        yield key, depth
        yield from walk(tree, key, depth + 1)


def subtree(tree, key):
    return {key, *(below for below, _ in walk(tree, key))}


def above(tree, key):
    return set() if key is None else {key} | above(tree, tree[key].parent)


@dataclass
class Edit:
    verb: str
    key: int
    words: str
    parent: int | None = None
    rank: float = 0

    def apply(self, tree, turn):
        """Items that were put in one gap stand in the order of their `turn`."""
        item, rank = tree.get(self.key), self.rank + turn / 100
        match self.verb:
            case "add":
                tree[self.key] = Item(self.words, self.parent, rank)
            case "move":
                item.parent, item.rank = self.parent, rank
            case "delete":
                for key in subtree(tree, self.key):
                    del tree[key]
            case "reword":
                item.text += " " + self.words.split()[0]
            case "tick":
                item.text = item.text.replace("[ ]", "[x]").replace("TODO", "DONE")
            case "fold":
                item.rows.insert(0, "collapsed:: true")
            case "property":
                item.rows.insert(0, f"note:: {self.words}")
            case "DEADLINE" | "SCHEDULED":
                item.planning[self.verb] = "<2027-02-01 Mon>"
            case "drawer":
                item.drawer["NOTE"] = self.words
            case "text":
                item.rows.append(self.words)


def in_place(tree, key):
    """The parent and rank that the item gets if it is outdented as a last child, or else indented."""
    parent = tree[key].parent
    siblings = children(tree, parent)
    if parent is not None and key == siblings[-1]:
        return tree[parent].parent, tree[parent].rank + 0.5
    at = siblings.index(key)
    return (siblings[at - 1], len(children(tree, siblings[at - 1])) - 0.5) if at else None


def choose_edits(random, tree, devices, verbs, items, parents):
    """One edit for each device, all on different items, and near each other."""
    edits, taken, needed, leaving = [], set(), set(), set()
    order = [key for key, _ in walk(tree) if key in items]
    centre = random.randrange(len(order))
    near = order[max(centre - 2, 0) : centre + 3]
    fresh = [f"{phrase} new{number}" for number, phrase in enumerate(phrases(random, devices))]
    for _ in range(200):
        verb, key = random.choice(verbs), random.choice(near)
        edit = Edit(verb, -1 - len(edits) if verb == "add" else key, fresh[len(edits)])
        touched, path = subtree(tree, key) if verb == "delete" else {edit.key}, set()
        if verb in ("add", "move"):
            edit.parent = random.choice([tree[key].parent, key] if verb == "add" else parents)
            if edit.parent not in parents:
                continue
            ranks = [tree[each].rank for each in children(tree, edit.parent)]
            edit.rank = random.choice([-1, *ranks]) + 0.5
            if verb == "move" and None in parents and len(parents) > 1 and random.randrange(3) == 0:
                edit.parent, edit.rank = in_place(tree, key) or (edit.parent, edit.rank)
            path = above(tree, edit.parent)
            # Text cannot tell which of two neighbours moved past the other.
            is_swap = edit.parent == tree[key].parent and (
                abs(edit.rank - tree[key].rank) < 2 or len(parents) > 1
            )
            if verb == "move" and (is_swap or key in path or path & leaving or key in needed):
                continue
        deleted = {each for other in edits if other.verb == "delete" for each in subtree(tree, other.key)}
        if touched & taken or path & deleted or (verb == "delete" and touched & needed):
            continue
        edits.append(edit)
        taken, needed, leaving = (
            taken | touched,
            needed | path,
            leaving | ({key} if verb == "move" else set()),
        )
        if len(edits) == devices:
            return edits
    return None


def tree_case(random, tree, devices, render, verbs, items, parents, **more):
    if not (edits := choose_edits(random, tree, devices, verbs, items, parents)):
        return None

    def edited(*chosen):
        copy = deepcopy(tree)
        for turn, edit in enumerate(chosen):
            edit.apply(copy, turn)
        return render(copy)

    return Case(
        render(tree),
        [edited(edit) for edit in edits],
        [edited(*each) for each in permutations(edits)],
        **more,
    )


def board(random, devices):
    """The vaults have no board, so their words fill one that is laid out as Obsidian's Kanban plugin does."""
    texts, lanes = iter(phrases(random, 24)), range(random.randint(3, 4))
    tree = {lane: Item(next(texts), None, lane) for lane in lanes}
    for lane in lanes:
        for rank in range(random.randint(lane == 1, 4)):
            tree[len(tree)] = Item("[ ] " + next(texts), lane, rank)

    def render(tree):
        cards = ("".join(f"- {tree[key].text}\n" for key in children(tree, lane)) for lane in lanes)
        body = "".join(f"## {tree[lane].text}\n\n{each}\n\n" for lane, each in zip(lanes, cards, strict=True))
        return f"---\n\nkanban-plugin: board\n\n---\n\n{body}\n%% kanban:settings\n```\n{{}}\n```\n%%"

    verbs = ["move", "move", "add", "add", "delete", "reword", "tick"]
    return tree_case(random, tree, devices, render, verbs, tree.keys() - lanes, lanes)


def parsed(text, start):
    """The tree of an outline. `start` matches the start of an item, with its depth in a group."""
    tree, path = {}, []
    for row in text.rstrip("\n").split("\n"):
        if found := re.match(start, row):
            del path[len(found[1]) :]
            parent = path[-1] if path else None
            tree[len(tree)] = Item(row[found.end() :], parent, len(children(tree, parent)))
            path.append(len(tree) - 1)
        elif tree and row.strip():
            tree[len(tree) - 1].rows.append(row.strip())
    return tree


def real_outline(random, texts, start):
    tree = parsed(random.choice(texts), start)
    is_plain = not any(re.match(r"[-*+>#|`=]|\d+\.", row) for each in tree.values() for row in each.rows)
    return tree if is_plain and 5 < len(tree) < 80 and all(each.text for each in tree.values()) else None


def outline(random, devices):
    def render(tree):
        return "\n".join(
            "\t" * depth + row
            for key, depth in walk(tree)
            for row in [f"- {tree[key].text}", *(f"  {each}" for each in tree[key].rows)]
        )

    tree = real_outline(
        random, [text for text in notes() if "\n\t- " in text and "```" not in text], r"(\t*)- "
    )
    verbs = ["move", "move", "add", "add", "delete", "reword", "fold", "property"]
    return tree and tree_case(random, tree, devices, render, verbs, tree, [None, *tree])


def agenda(random, devices):
    """Half are the vaults' Org files, which are few, and half are their outlines written as Org."""
    if random.randrange(2):
        tree = real_outline(random, notes(".org"), r"\*(\**) ")
    else:
        tree = real_outline(random, [text for text in notes() if "\n\t- " in text], r"(\t*)- ")
    for item in (tree or {}).values():
        item.rows = [row for row in item.rows if not re.match(":|SCHEDULED|DEADLINE", row)]
        item.text = random.choice(["", "TODO "]) + item.text
        item.planning = {"SCHEDULED": "<2027-01-04 Mon>"} if random.randrange(4) == 0 else {}
        item.drawer = {"EFFORT": "1"} if random.randrange(4) == 0 else {}

    def rows_of(item, depth):
        yield "*" * (depth + 1) + " " + item.text
        if item.planning:
            yield " ".join(f"{key}: {date}" for key, date in item.planning.items())
        if item.drawer:
            yield from (":PROPERTIES:", *(f":{key}: {value}" for key, value in item.drawer.items()), ":END:")
        yield from item.rows

    def render(tree):
        return "".join(row + "\n" for key, depth in walk(tree) for row in rows_of(tree[key], depth))

    verbs = ["move", "move", "add", "add", "delete", "tick", "DEADLINE", "SCHEDULED", "drawer", "text"]
    return tree and tree_case(
        random, tree, devices, render, verbs, tree, [None, *tree], judge=judges.org, name=b"a.org"
    )


def numbered_list(random, devices):
    rows, start, stop = next(blocks(random, "ordered_list_open", "\n4. "))
    stop -= not rows[stop - 1]
    found = [re.fullmatch(r"\d+\. +(.+)", row) for row in rows[start:stop]]
    if len(found) < 4 or not all(found):
        return None
    tree = {key: Item(each[1], None, key) for key, each in enumerate(found)}

    def render(tree):
        items = (f"{number}. {tree[key].text}" for number, (key, _) in enumerate(walk(tree), 1))
        return "\n".join([*rows[:start], *items, *rows[stop:]])

    return tree_case(random, tree, devices, render, ["move", "add", "add", "delete", "reword"], tree, [None])
