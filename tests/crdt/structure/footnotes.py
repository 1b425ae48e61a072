"""Random edits of a page with footnotes. Each word is unique, so a reference's note can be checked."""

import re
from copy import deepcopy
from itertools import count

from tests.crdt.format.page.devices import merges


class Essay:
    def __init__(self, random, is_org):
        self.random, self.is_org, self.numbers = random, is_org, iter(random.sample(range(10_000), 1000))
        self.paragraphs = [[self.word() for _ in range(7)] for _ in range(8)]
        self.cited = {}
        """For each word with a reference, the text of its note."""
        self.labels, self.spent = {}, set()
        for _ in range(random.choice([2, 4, 8, 12])):
            self.cite(random.choice(self.paragraphs), None)
        self.renumber()

    def word(self):
        return f"w{next(self.numbers)}"

    def cite(self, paragraph, note):
        if free := [word for word in paragraph if word not in self.spent]:
            if note is None:
                note = " ".join(self.word() for _ in range(self.random.randint(1, 4)))
                self.labels[note] = next(each for each in count(1) if each not in self.labels.values())
            self.spent.add(word := self.random.choice(free))
            self.cited[word] = note

    def renumber(self):
        notes = [self.cited[word] for words in self.paragraphs for word in words if word in self.cited]
        self.labels = dict(zip(dict.fromkeys(notes), count(1)))

    def edit(self, own):
        """Change one of the paragraphs whose first words are `own`."""
        paragraph = self.random.choice([words for words in self.paragraphs if words[0] in own])
        match self.random.randrange(5):
            case 0 | 1:
                self.cite(paragraph, None)
            case 2:
                self.cite(paragraph, self.random.choice([*self.labels] or [None]))
            case 3:
                paragraph.insert(self.random.randint(1, len(paragraph)), self.word())
            case 4:
                self.cited.pop(next((word for word in paragraph if word in self.cited), None), None)
                self.labels = {note: n for note, n in self.labels.items() if note in self.cited.values()}
        if self.random.randrange(3):
            self.renumber()

    def text(self):
        form, colon = ("[fn:{}]", "") if self.is_org else ("[^{}]", ":")
        marks = {word: form.format(self.labels[note]) for word, note in self.cited.items()}
        rows = [" ".join(word + marks.get(word, "") for word in words) + "\n" for words in self.paragraphs]
        rows += (f"{form.format(n)}{colon} {note}" for note, n in self.labels.items())
        return "\n".join(rows) + "\n"


def citations(text):
    """Each word that has a reference, with the texts of the notes that have its label."""
    notes = re.findall(r"(?m)^(\[.+?\]):? (.*)", text)
    return [
        (word, [note for defined, note in notes if defined == label])
        for word, label in re.findall(r"(w\d+)(\[.+?\])", text)
    ]


def merged_essays(random, devices):
    """Each merge, with the citations that it should have."""
    base = Essay(random, is_org=random.randrange(4) == 0)
    firsts = random.sample([words[0] for words in base.paragraphs], 2 * devices)
    sides, cited = [], dict(base.cited)
    for device in range(devices):
        essay = deepcopy(base, {id(random): random, id(base.numbers): base.numbers})
        saves = []
        for _ in range(random.randint(1, 3)):
            essay.edit(firsts[device::devices])
            saves.append(essay.text())
        sides.append(saves[-random.randint(1, 3) :])
        cited = {word: note for word, note in cited.items() if word in essay.cited or word not in base.cited}
        cited |= dict(essay.cited.items() - base.cited.items())
    expected = sorted((word, [note]) for word, note in cited.items())
    for device in merges(base.text(), *sides, name=b"a.org" if base.is_org else b"a.md"):
        yield device, expected
