"""Seeded cases of each kind. In all of them the devices touch different items, so one structure is right."""

from random import Random

from tests.crdt.structure import texts, trees

KINDS = {
    "Move, add or tick a card": trees.board,
    "Move, add or fold a Logseq block": trees.outline,
    "Refile or plan an Org heading": trees.agenda,
    "Renumber a list": trees.numbered_list,
    "Rewrap a paragraph": texts.paragraph,
    "Re-pad a table": texts.table,
    "Change front matter": texts.keys,
    "Add a footnote": texts.footnotes,
}


def generate(kind, devices, seed):
    """One case in four has CRLF line ends."""
    random = Random(f"{kind} {devices} {seed}")
    while True:
        case = KINDS[kind](random, devices)
        if case and case.base not in case.sides:
            return case.with_crlf() if seed % 4 == 3 else case
