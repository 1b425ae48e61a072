"""Random edits of text that has structure. As with the plain typist, every added word is new."""

import re
import textwrap

from tests.crdt.format.page.typist import Typist

BLOCKS = [
    "{} {} {} {} {}\n{} {} {} {} {}\n{} {} {}",
    "- {} {} {} {}\n  {} {} {} {}\n  collapsed:: true\n- {}\n  id:: {}",
    "> {} {} {} {}\n> {} {} {} {}",
    "| {} | {} |\n| -- | -- |\n| {} | {} |\n| {} |    |",
    "1. {} {}\n2. {} {}\n3. {} {}",
    "## {}\n### {}\n{}",
    "* {}\n** {}\nDEADLINE: <2027-02-01 Mon>\n:PROPERTIES:\n:ID: {}\n:END:",
    "-----BEGIN X-----\n{}\n{}\n-----END X-----",
    "```\n{}\n{} {}\n```\n> [!note]\n> {}",
    "{}  | {}\n--- | --\n{}  | {}",
    "## {}\n- {}\n\t- {}\n\t\t- {}\n- {}\n- {}",
]
HEADERS = [
    "---\nruns:\n  - day: {}\n    km: {}\nat:\n  - 1\n  - 2\n---",
    "+++\na = {}\ntags = [{}, {}]\nb = [\n  {},\n]\n[t]\na = {}\n+++",
]


class StructureTypist(Typist):
    def __init__(self, random):
        super().__init__(random)
        self.name = random.choice([b"note.md", b"note.org"])

    def filled(self, form):
        return form.format(*(self.word() for _ in range(form.count("{}"))))

    def page(self):
        forms = self.random.sample(HEADERS, self.random.randrange(3) == 0) + self.random.sample(
            BLOCKS, self.random.randint(1, 2)
        )
        return "\n\n".join(map(self.filled, forms)) + "\n"

    def edit(self, text, within_a_line):
        random = self.random
        if random.randrange(2):
            return super().edit(text, within_a_line)
        blocks = text.split("\n\n")
        at = random.randrange(len(blocks))
        if blocks[at].startswith("|"):
            blocks[at] = self._with_other_columns(blocks[at])
        elif re.match(r"\d", blocks[at]):
            items = [row.partition(". ")[2] or row for row in blocks[at].splitlines()]
            items.insert(random.randint(0, len(items)), self.word())
            blocks[at] = "\n".join(f"{number}. {item}" for number, item in enumerate(items, 1))
        elif blocks[at].startswith(("#", "*")):
            added = random.choice(["", "\nSCHEDULED: <2027-01-04 Mon>", "\n:PROPERTIES:\n:ID: {}\n:END:"])
            first, end, rest = re.sub(r"(?m)^([#*])", r"\1\1", blocks[at]).partition("\n")
            blocks[at] = first + self.filled(added) + end + rest
        elif random.randrange(5) == 0:
            blocks[at] = blocks[at].replace(" ", " [^1] ", 1)
            blocks.append(f"[^1]: {self.word()}")
        else:
            lead = "> " * blocks[at].startswith(">")
            words = blocks[at].replace("> ", "")
            blocks[at] = textwrap.fill(
                words, random.randint(10, 40), initial_indent=lead, subsequent_indent=lead
            )
        return "\n\n".join(blocks)

    def _with_other_columns(self, table):
        rows = [[cell.strip() for cell in row.strip("|").split("|")] for row in table.splitlines()]
        column, width, change = (self.random.randrange(limit) for limit in (3, 8, 3))
        for number, cells in enumerate(rows):
            if change == 1:
                cells.insert(column, "--" if number == 1 else self.word())
            elif change == 2 and len(cells) > 1:
                del cells[column % len(cells)]
        return "\n".join("| " + " | ".join(cell.ljust(width) for cell in cells) + " |" for cells in rows)
