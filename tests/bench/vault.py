"""A made-up vault: prose, outlines, code and tables of very uneven sizes, with some pictures."""

import itertools
import random
import string


class Writer:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        letters = string.ascii_lowercase + "eeeaaoittnsé"
        self._words = ["".join(rng.choices(letters, k=rng.randint(2, 10))) for _ in range(30_000)]
        self._weights = list(itertools.accumulate(1 / rank for rank in range(1, len(self._words) + 1)))

    def words(self, low, high):
        return " ".join(
            self.rng.choices(self._words, cum_weights=self._weights, k=self.rng.randint(low, high))
        )

    def block(self):
        rng, words = self.rng, self.words
        rows = range(rng.randint(2, 9))
        match rng.randrange(7):
            case 0:
                return f"## {words(1, 5)}\n"
            case 1 | 2:
                depths = itertools.accumulate(rows, lambda depth, _: rng.randint(0, depth + 1))
                return "".join(f"{'  ' * depth}- {words(2, 14)}\n" for depth in depths)
            case 3:
                return "```\n" + "".join(f"    {words(1, 6)};\n" for _ in rows) + "```\n"
            case 4:
                return "".join(f"| {words(1, 2)} | {rng.randrange(1000)} |\n" for _ in rows)
        return f"{words(10, 70)} [[{words(1, 3)}]].\n"

    def note(self, size):
        blocks = [f"---\ntags: [{self.words(1, 1)}]\n---\n"] if self.rng.random() < 0.4 else []
        while size > 0:
            blocks.append(self.block())
            size -= len(blocks[-1])
        return "\n".join(blocks).encode()


def make_vault(folder, files=6500, seed=1):
    """About 5.4 KB a file, a third of it in pictures."""
    writer = Writer(seed)
    rng, folders = writer.rng, [folder]
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(files // 25):
        folders.append(rng.choice(folders[: 1 + number // 6]) / f"{writer.words(1, 2)} {number}")
        folders[-1].mkdir()
    for number in range(files):
        stem = rng.choice(folders) / f"{writer.words(1, 4)} {number}"
        if rng.random() < 0.03:
            stem.with_suffix(".png").write_bytes(rng.randbytes(int(rng.lognormvariate(10.5, 1.0))))
        else:
            stem.with_suffix(".md").write_bytes(writer.note(min(rng.lognormvariate(7.45, 1.1), 200_000)))
