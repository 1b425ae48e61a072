"""Random but lifelike edits. Every word that they add is new, so it can be followed through merges."""

import re
from itertools import count

SHAPES = [
    *["- {}", "- {} {}", "{} {} {}", "- [ ] {} {}", "- TODO {}", "# {}", "## {}", "1. {}"],
    *["a: {}", "b: {}", "tags: [{}]", "tags:", "a:: {}", "tags:: {}"],
    *["", "", "---", "---", "```", "-", "same", "- same", "## Same", "|---|"],
]
INDENTS = ["", "", "", "  ", "    ", "\t"]


def typed_words(text):
    return set(re.findall(r"w\d+", text))


class Typist:
    name = b"note.md"

    def __init__(self, random):
        self.random = random
        self._numbers = count()
        self._clipboard = []

    def word(self):
        return f"w{next(self._numbers)}"

    def line(self):
        shape = self.random.choice(SHAPES)
        return self.random.choice(INDENTS) + shape.format(*(self.word() for _ in range(shape.count("{}"))))

    def page(self):
        header = ["---", f"a: {self.word()}", "tags:", f"  - {self.word()}", "---"] * self.random.randrange(2)
        return "\n".join(header + [self.line() for _ in range(self.random.randrange(8))])

    def edit(self, text, within_a_line):
        random = self.random
        lines = text.split("\n")
        start = random.randrange(len(lines))
        block = slice(start, start + random.randint(1, 4))
        words = lines[start].split(" ")
        at = random.randrange(len(words))
        match random.randint(7, 10) if within_a_line else random.randrange(13):
            case 0 | 1:
                lines[start + random.randrange(2) : start] = [
                    self.line() for _ in range(random.randint(1, 3))
                ]
            case 2:
                self._clipboard = lines[block]
                del lines[block]
            case 12:
                lines[start:start], self._clipboard = self._clipboard, []
            case 3 | 4:
                moved = lines[block]
                del lines[block]
                to = random.randint(0, len(lines))
                lines[to:to] = (
                    [random.choice(["", "  "]) + line for line in moved] if random.randrange(2) else moved
                )
            case 5:
                lines[block] = ["  " + line for line in lines[block]]
            case 6:
                lines[block] = [line.removeprefix("  ") for line in lines[block]]
            case 7 | 8:
                words[at + random.randrange(2) : at + 1] = [self.word()]
                lines[start] = " ".join(words)
            case 9:
                lines[start] = " ".join(words[:at] + words[at + 1 :])
            case 10:
                lines[start] = (
                    lines[start].replace("[ ]", "[x]").replace("TODO", random.choice(["DONE", "DOING"]))
                )
            case _:
                return random.choice(
                    [text.replace("\n", "\r\n"), text.replace("\r", ""), text + "\n", "", "-", self.page()]
                )
        return "\n".join(lines)
