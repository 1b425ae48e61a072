"""The real notes that cases are cut from."""

import tarfile
from functools import cache

from tests.crdt.structure.judges import MARKDOWN
from tests.data import data_file


@cache
def notes(suffix=".md"):
    found = []
    for name in "kepano", "logseq-docs", "public-note":
        with tarfile.open(data_file(f"vaults/{name}.tar.xz")) as archive:
            for member in archive:
                if member.isfile() and member.name.endswith(suffix) and member.size < 20_000:
                    found.append((member.name, archive.extractfile(member).read().decode()))
    return [text for _, text in sorted(found) if "\r" not in text]


def blocks(random, kind, hint=""):
    """Without end: a note that has `hint`, as rows, and the row range of one of its blocks of that kind."""
    texts = [text for text in notes() if hint in text]
    while True:
        text = random.choice(texts)
        header = text[: text.find("\n---") + 1].count("\n") if text.startswith("---\n") else 0
        spans = [each.map for each in MARKDOWN.parse(text) if each.type == kind and each.map[0] >= header]
        if spans:
            yield text.split("\n"), *random.choice(spans)


def phrases(random, count, words=7):
    """Different runs of plain words from one or more notes."""
    found = {}
    while len(found) < count:
        for row in random.choice(notes()).split("\n"):
            plain = [word for word in row.split() if word.isascii() and word.isalpha()][:words]
            if len(plain) > 2:
                found[" ".join(plain).lower()] = None
    return list(found)[:count]
