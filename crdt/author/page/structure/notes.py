"""Pairs the footnotes of two texts, whose labels may all have changed."""

from collections.abc import Iterator

from ramet.crdt.author.page.align import Pairs, unique_pairs
from ramet.crdt.author.page.syntax.footnotes import citing_words, notes_in, without_labels


class Notes:
    """The notes among the rows that may differ, and the words there that cite them."""

    def __init__(self, old: list[bytes], new: list[bytes], olds: range, news: range) -> None:
        self._rows = old, new
        self._notes = (found := notes_in(old, olds)), notes_in(new, news) if found else {}
        self._cited: tuple[dict[int, set[bytes]], ...] = {}, {}
        if not all(self._notes):
            return
        for rows, window, notes, cited in zip(
            self._rows, (olds, news), self._notes, self._cited, strict=True
        ):
            places = {label: at for at, label in notes.items()}
            for label, word in citing_words(rows, window, places):
                cited.setdefault(places[label], set()).add(word)

    def pairs(self) -> Pairs:
        """Notes whose text each side has once, and then notes with equal texts that one word cites."""
        if not all(self._notes):
            return []
        texts = [
            {at: without_labels(rows[at]) for at in notes}
            for rows, notes in zip(self._rows, self._notes, strict=True)
        ]
        by_text = [[(text, at) for at, text in side.items()] for side in texts]
        by_word = [
            [(side[at] + b"\n" + word, at) for at, words in cited.items() for word in sorted(words)]
            for side, cited in zip(texts, self._cited, strict=True)
        ]
        pairs: dict[int, int] = {}
        for olds, news in by_text, by_word:
            found = unique_pairs([key for key, _ in olds], [key for key, _ in news])
            pairs |= {olds[i][1]: news[j][1] for i, j in found}
        return list({j: (i, j) for i, j in pairs.items()}.values())

    def mistaken(self, targets: list[int]) -> Iterator[tuple[int, int]]:
        """The pairs that are two notes, though one has the other's label or place, or some of its words."""
        for i, words in self._cited[0].items():
            j, (old, new) = targets[i], self._rows
            is_cited_elsewhere = j in self._cited[1] and words.isdisjoint(self._cited[1][j])
            if is_cited_elsewhere and without_labels(old[i]) != without_labels(new[j]):
                yield i, j
