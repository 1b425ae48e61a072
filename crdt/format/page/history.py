"""Which of a page's ops had seen which."""

from itertools import zip_longest

from ramet.crdt.reorder import UndoLog


class Change:
    """An op's place in the page's history, which tells in constant time whether it saw another op.

    Ops are sorted into chains, in which each op saw the one before. `seen` holds, for each chain, the index
    of the newest op on it that this op saw.
    """

    __slots__ = ("alone", "by_structure", "chain", "columns", "index", "seen", "syntax", "tag", "versions")

    def __init__(
        self, tag: bytes, index: int, chain: int, seen: list[int], alone: bool, versions: range
    ) -> None:
        self.tag = tag
        self.index = index
        self.chain = chain
        self.seen = seen
        self.alone = alone
        """True if the op saw every op below it. Its steps then need no fitting to concurrent ones."""
        self.versions = versions
        """The numbers of the texts that the op wrote."""
        self.by_structure = False
        """True for an op of rule set 2."""
        self.syntax = 0
        self.columns: tuple[str, ...] = ()
        """The keys of its Sets that tell of new columns."""

    def saw(self, other: "Change") -> bool:
        """Whether this op's author had seen `other`. An op also saw itself."""
        return other.chain < len(self.seen) and self.seen[other.chain] >= other.index

    def concurrent(self, other: "Change") -> bool:
        return not self.saw(other) and not other.saw(self)


class History:
    """Owns the `Change` of every op that a page has done. Ops must be added in dot order."""

    def __init__(self, undo_log: UndoLog) -> None:
        self._undo_log = undo_log
        self.by_tag: dict[bytes, Change] = {}
        self._changes: list[Change] = []
        self._tips: list[int] = []
        """For each chain, the index of its last op."""

    def add(self, tag: bytes, parents: list[bytes], versions: range) -> Change:
        vectors = [self.by_tag[parent].seen for parent in parents if parent in self.by_tag]
        if len(vectors) == 1:
            seen = vectors[0].copy()
        else:
            seen = [max(column) for column in zip_longest(*vectors, fillvalue=-1)]
        tips, index = self._tips, len(self._changes)
        alone = seen == tips
        chain = 0 if alone else next((at for at, last in enumerate(seen) if last == tips[at]), len(tips))
        if chain == len(tips):
            self._undo_log.extend(tips, [index])
            seen += [-1] * (len(tips) - len(seen))
        else:
            self._undo_log.assign(tips, chain, index)
        seen[chain] = index
        change = Change(tag, index, chain, seen, alone, versions)
        self._undo_log.extend(self._changes, [change])
        self._undo_log.put(self.by_tag, tag, change)
        return change

    def tips(self) -> list[Change]:
        """The newest ops: those that no other has seen."""
        if len(self._tips) == 1:
            return self._changes[-1:]
        tips = [self._changes[index] for index in self._tips]
        return [tip for tip in tips if not any(other is not tip and other.saw(tip) for other in tips)]

    def roots(self) -> list[Change]:
        """The ops that saw no other."""
        firsts = {change.chain: change for change in reversed(self._changes)}
        return [first for first in firsts.values() if first.seen.count(-1) == len(first.seen) - 1]

    def heads(self) -> list[bytes]:
        return [tip.tag for tip in self.tips()]

    def unsettled(self) -> list[Change]:
        """The ops that some newest op has not seen, in order."""
        tips, found = self.tips(), []
        for change in reversed(self._changes) if len(tips) > 1 else ():
            if not all(tip.saw(change) for tip in tips):
                found.append(change)
            elif change.alone:
                break
        return found[::-1]
