"""A page that starts from a checkpoint shows what its ops show, however it merged before.

To search on: python -m tests.crdt.format.page.test_checkpoint FIRST_SEED LAST_SEED
"""

import contextlib
import sys
from collections import Counter
from random import Random

import cbor2
import pytest

from ramet.crdt.author.page.diff import NoStepsError, diff
from ramet.crdt.format.page.checkpoint import Checkpoint, ShortPage, checkpoint_of
from tests.crdt.format.page.devices import Device, merges
from tests.crdt.format.page.typist import Typist
from tests.crdt.structure.typist import StructureTypist


class KeyTypist(StructureTypist):
    """Crowds a page with the rows that the merge rules look at together."""

    ROWS = (
        *("---", "---", "a: {}", "a: {}", "a:: {}", "  a:: {}", "{}", "{}", "- {}", "- {}", "  - {}", "  {}"),
        *("  collapsed:: true", "SCHEDULED: <2027-01-04 Mon>", "  :LOGBOOK:\n  {}\n  :END:"),
        *("a:", "  b: {}", "> - {}", ">   - {}"),
    )

    def __init__(self, random):
        super().__init__(random)
        self.rows = [*random.sample(self.ROWS, 4), "{}"]

    def line(self):
        return self.filled(self.random.choice(self.rows))

    def page(self):
        return "\n".join(self.line() for _ in range(3))

    def edit(self, text, within_a_line):
        rows = text.split("\n")
        at = self.random.choice([0, *[self.random.randrange(len(rows))] * 4])
        if self.random.randrange(4) == 0:
            return Typist.edit(self, text, within_a_line)
        rows[at : at + self.random.randrange(2)] = [self.line()] * self.random.randrange(2)
        return "\n".join(rows)


def shortened(page):
    checkpoint = checkpoint_of(page)
    return checkpoint and ShortPage(Checkpoint(*cbor2.loads(cbor2.dumps(checkpoint))))


def payload_on(page, text, name=Device.name):
    """None if the page cannot take the edit."""
    with contextlib.suppress(NoStepsError):
        payload = diff(page, text.encode(), name=name)
        return payload if payload and page.can_take(payload) else None


def after_merges(random, typist):
    def device(*others):
        made = Device(*others)
        made.name, made.rules = typist.name, random.choice([1, 2, 2, 2]) if typist.name == b"note.md" else 2
        return made

    text = "\n".join(typist.page() for _ in range(3))
    merged = device().save(text) if random.random() < 0.9 else device()
    for _ in range(random.choice([1, 1, 2])):
        sides = [device(merged) for _ in range(random.choice([2, 2, 3]))]
        for side in sides * random.randint(1, 3):
            side.save(typist.edit(side.text or text, within_a_line=random.random() < 0.3))
        merged = device(*sides)
    merged.rules = Device.rules
    return merged.save(f"{merged.text}\n{typist.word()}\n")


def check_history(seed, counts):
    random = Random(seed)
    typist = random.choice([Typist, StructureTypist, KeyTypist, KeyTypist])(random)
    whole = after_merges(random, typist)
    counts["merged pages"] += 1
    if not (short := shortened(whole.page)):
        return
    counts["checkpoints"] += 1
    for _ in range(25):
        assert short.is_exact and short.render() == whole.page.render()
        assert short.has_conflicts() or not whole.page.conflicts()
        text = typist.edit(whole.text, within_a_line=False)
        # A peer makes its ops on the whole page. An edit that is refused is dropped, to keep what is pinned.
        payload = payload_on(random.choice([short, whole.page]), text, typist.name)
        counts["edits"] += 1
        if payload and short.can_take(payload):
            whole.mint(payload)
            short.apply(whole.page.ops[-1:])
            assert whole.text == text
            counts["edits taken"] += 1
        if random.random() < 0.1:
            short = shortened(short) or short


def test_random_edits_after_random_merges():
    counts = Counter()
    for seed in range(40):
        check_history(seed, counts)
    assert counts["checkpoints"] > 25 and counts["edits taken"] > 200


@pytest.mark.parametrize(
    ("base", "one", "other", "old", "new"),
    [
        # Each edit would make the merge rules join two rows that were written apart.
        ("a\nb\nc\n", "a\nk:: 1\nb\nc\n", "a\nb\nk:: 2\nc\n", "b\n", ""),
        ("a\nb\n---\n", "a\nk: 1\nb\n---\n", "a\nb\nk: 2\n---\n", "a\n", "---\na\n"),
        (
            "---\na\n---\nb\nc\n---\n",
            "---\na\n---\nb\nk: 1\nc\n---\n",
            "---\na\n---\nb\nc\nk: 2\n---\n",
            "a\n---\n",
            "a\n",
        ),
    ],
)
def test_an_edit_that_stirs_up_an_old_merge_needs_the_whole_page(base, one, other, old, new):
    for device in merges(base, one, other):
        device.save(device.text + "more\nand more\n")
        short = shortened(device.page)
        assert payload_on(short, device.text + "last\n")
        assert not payload_on(short, device.text.replace(old, new))


def test_an_overlap_stays_listed():
    for device in merges("x\nold\ny\n", "x\none\ny\n", "x\nother\ny\n"):
        short = shortened(device.save(device.text + "more\n").page)
        assert short.render() == device.page.render() and short.has_conflicts()
        assert not payload_on(short, device.text.replace("one\n", ""))


if __name__ == "__main__":
    totals = Counter()
    for number in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        try:
            check_history(number, totals)
        except AssertionError:
            print("seed", number, "fails")
    print(dict(totals))
