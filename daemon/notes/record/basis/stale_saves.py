"""Compares a save with the versions that an editor may have loaded, where evidence of reads leaves a choice.

Where the text is ambiguous too, keeping a line twice is better than losing one.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from itertools import chain

from ramet.crdt.format.notes.entry import Version
from ramet.daemon.notes.ledger.records import NO_FILE
from ramet.daemon.notes.record.basis.texts import (
    FRONT_MATTER_OR_HEADING,
    HEADING,
    NEIGHBOURS,
    NOT_WRITING,
    SAMPLE_SIZE,
    TASK_MARK,
    Change,
    Text,
    is_label,
    look_alike,
    surplus,
    texts_like,
)

_TASK_WORDS = {b"x", b"todo", b"doing", b"done", b"later", b"now"}
_SURE_TRACE = 50_000
"""A save with this many bytes of lines that arrived has seen them, so their words need no counting."""


class Comparison:
    """A save, the text that it replaced on disk, and the versions that were there before, oldest first.

    `unhurried`: a person had time to reword a line that arrived, so a loose likeness counts as an edit.
    """

    def __init__(
        self,
        data: bytes,
        current: bytes,
        earlier: Sequence[Version],
        read: Callable[[Version], bytes | None],
        unhurried: bool,
        is_json: bool,
        is_unread: bool,
    ) -> None:
        read = cache(read)
        text_of = texts_like(current, chain([data], map(read, earlier)), is_json)
        self._saved, self._present = text_of(data), text_of(current)
        self._unhurried, self._is_unread = unhurried, is_unread
        self._from_present = Change(self._present, self._saved, unhurried)
        first_and_last = dict.fromkeys((*earlier[:1], *earlier[-1:]))
        ends = {each: text_of(text) for each in first_and_last if (text := read(each)) is not None}
        self._at_stake = [
            line
            for line in self._from_present.lines_gone
            if not ends or any(text.counts[line] < self._present.counts[line] for text in ends.values())
        ]
        # With nothing at stake, a version in between matters only if a line of it has come back.
        all_matter = bool(self._at_stake) or is_unread
        added = list((self._saved - self._present).keys() - NOT_WRITING)
        self._earlier: dict[Version, Text] = {}
        for each in earlier if all_matter or added else ends:
            if each in ends:
                self._earlier[each] = ends[each]
            elif (text := read(each)) is not None and (
                all_matter or len(added) > SAMPLE_SIZE or any(line.strip() in text for line in added)
            ):
                self._earlier[each] = text_of(text)

    @cached_property
    def _own(self) -> dict[Version, Change]:
        """What the writer changed, if that version was in the buffer."""
        unhurried = self._unhurried or self._is_unread  # It is then surely a text that its writer knew.
        return {each: Change(text, self._saved, unhurried) for each, text in self._earlier.items()}

    @property
    def removes_arrivals(self) -> bool:
        return bool(self._at_stake)

    @property
    def only_removes(self) -> bool:
        return self._saved.is_part_of(self._present)

    def closest_without_the_arrival(self, are_exact: bool) -> Version | None:
        """For a save by one who cannot have seen the present text. None if it holds all of that anyway.

        That shows only if the earlier versions `are_exact`, and so just what the disk held.
        """
        closest = min(reversed(self._own), key=lambda each: self._own[each].size, default=None)
        added = surplus(self._saved.bodies, self._present.bodies).keys() - NOT_WRITING
        if holders := [each for each in self._own if not added.isdisjoint(self._earlier[each].bodies)]:
            return min(reversed(holders), key=lambda each: self._own[each].size)  # It has a deleted line.
        if closest is None or self._at_stake or not are_exact:
            return closest
        return None if self._from_present.size < self._own[closest].size else closest

    def closer_than_the_arrival(self, may_be_new: bool) -> Version | None:
        """The earlier version that the save is an edit of, if any. `may_be_new`: `NO_FILE` counts as one."""
        if any(text.lines == self._saved.lines for text in self._earlier.values()):
            return None  # With no change of its own, it is how one undoes a peer's change.
        may_be_new = may_be_new and not self.only_removes
        best, distance = None, self._from_present.size
        for version, own in reversed(self._own.items()):
            if own.size < distance and (may_be_new if version == NO_FILE else not self._is_past(version)):
                peers = Change(self._earlier[version], self._present, self._unhurried)
                if _lacks_the_peers_change(own, peers):
                    best, distance = version, own.size
        return best

    def _is_past(self, version: Version) -> bool:
        """Whether the save has a whole line of writing that came after that version."""
        older, saved = self._earlier[version].bodies, self._saved.bodies
        later = surplus(self._present.bodies, older)
        kept = Counter(line for line in later if saved[line] > older[line] and not HEADING.match(line))
        return bool(self._saved.writing(kept))

    def keeps_most_writing(self) -> bool:
        """Whether the save has most words of the present text, leaving out what templates are made of."""
        if sum(map(len, self._present.counts.keys() & self._saved.counts.keys())) > _SURE_TRACE:
            return True
        text = FRONT_MATTER_OR_HEADING.sub(b"", b"\n".join(self._present.lines)[:_SURE_TRACE])
        template = self._template().counts
        lines = (line for line in text.split(b"\n") if not is_label(line) and line not in template)
        words = self._present.writing(Counter(lines))
        return 2 * (words & self._saved.writing(self._saved.counts)).total() > words.total()

    def leaves_only_a_template(self) -> bool:
        return self.only_removes and not self._saved.words_beyond(self._saved.template)

    def may_drop_unseen_writing(self, may_be_new: bool) -> bool:
        """Whether words that arrived are gone, and an old buffer may be why. `may_be_new`: or a new one."""
        if self._at_stake and any(self._shows_no_trace(self._present, each) for each in self._earlier):
            return True
        writing = (line for line in self._at_stake if line.strip() not in NOT_WRITING)
        arrived = Counter(word for line in writing for word in line.split())
        if not arrived & self._from_present.words_gone:
            return False
        distance = self._from_present.size + (not self._unhurried)  # In a hurry, a tie is in doubt too.
        if any(own.size < distance for version, own in self._own.items() if version != NO_FILE):
            return True
        # A new file is close to any short text, so here even a loose likeness shows an edit.
        new = self._own.get(NO_FILE) if may_be_new else None
        return new is not None and new.size < Change(self._present, self._saved, unhurried=True).size

    def loses_words(self, since: Version = NO_FILE) -> bool:
        """Whether any word that arrived is gone, but for a task's keyword or a respelling."""
        gone = self._present.writing(Counter(self._at_stake)) & self._present.words_beyond(self._saved)
        if since in self._earlier:
            gone &= self._present.words_beyond(self._earlier[since])
        typed = self._saved.words_beyond(self._present)
        if len(gone) * len(typed) > NEIGHBOURS**2:
            return True
        return any(not any(look_alike(old, new) for new in typed) for old in gone.keys() - _TASK_WORDS)

    def revives_lines(self, basis: Version | None = None) -> bool:
        """Whether it adds lines that another version had. They may be an old buffer's, or typed again."""
        before = self._present if basis is None else self._earlier[basis]
        return bool(_revived(before, self._saved, self._earlier.values()))

    def may_be_older_than(self, chosen: Version) -> bool:
        """Whether it lacks words that came with the chosen version, and the buffer may be older still."""
        versions = list(self._earlier)
        older = versions[: versions.index(chosen)]
        return any(self._shows_no_trace(self._earlier[chosen], each) for each in older)

    def _template(self) -> Text:
        """That of the first text, since a later edit may have broken its front matter."""
        texts = (text for each, text in self._earlier.items() if each != NO_FILE)
        return next(texts, self._present).template

    def _shows_no_trace(self, newer: Text, version: Version) -> bool:
        if version == NO_FILE:
            older = newer.template
            older = older.with_lines((self._template() - older).elements())
        else:
            older = self._earlier[version]
        return _shows_no_trace(older, newer, self._saved, self._unhurried)


def revived_lines(before: bytes, after: bytes, older: Iterable[bytes]) -> set[bytes]:
    """The lines that a save added and some older text had, unless their words were all still there."""
    text_of = texts_like(b"", (), is_json=False)
    return _revived(text_of(before), text_of(after), map(text_of, older))


def _revived(before: Text, after: Text, older: Iterable[Text]) -> set[bytes]:
    added = {line for line in after - before if line not in before.counts}
    absent = {line for line in added if line.strip() not in before.bodies}
    old = {
        line
        for text in older
        for line in added
        if line in text.counts or (line in absent and line.strip() in text.bodies)
    }
    words = after.words_beyond(before).keys() - _TASK_WORDS if old else set()
    return {line for line in old if not words.isdisjoint(after.writing(Counter([line])))}


class LaterSave:
    """A save over one that was made here, after a peer's change."""

    def __init__(self, data: bytes, current: bytes, older: Iterable[bytes | None], is_json: bool) -> None:
        """`older` are the texts before and after each arrival."""
        self._text_of = texts_like(current, chain([data], older), is_json)
        self._saved, self._present = self._text_of(data), self._text_of(current)
        self._gone = self._present.words_beyond(self._saved)
        self._lost: Counter[bytes] = Counter()
        self._buffers: list[Text] = []

    def removes_words(self) -> bool:
        return bool(self._gone)

    def replaces_words(self) -> bool:
        """Whether words are gone, and it is no mere removal of lines."""
        return self.removes_words() and not self._saved.is_part_of(self._present)

    def note_arrival(self, before: bytes, after: bytes) -> None:
        newer = self._text_of(after)
        # The buffer may have had the front matter all along, and a new one its template's headings too.
        known = self._text_of(before)
        shared = (newer.template - known) & (self._saved - known)
        older = known.with_lines(line for line in shared.elements() if not (before and line.startswith(b"#")))
        self._buffers.append(older)
        changed_since = (newer - older) & (newer - self._saved)
        self._lost |= newer.words_beyond(older) & newer.writing(changed_since) & self._gone

    def keeps_a_line_since(self, before: bytes) -> bool:
        """Whether it has a whole line of new writing that the present text has and `before` lacks."""
        older = self._text_of(before)
        kept = (self._present - older) & (self._saved - older)
        words = self._present.writing(kept) & self._present.words_beyond(older)
        return bool(words.keys() - _TASK_WORDS)

    def removes_words_of(self, data: bytes) -> bool:
        return bool(self._text_of(data).words_beyond(self._saved) & self._gone)

    @property
    def loses_arrivals(self) -> bool:
        return bool(self._lost.keys() - _TASK_WORDS)

    def skips_an_arrival(self, older: Iterable[bytes]) -> bool:
        """Whether it takes back a peer's words, and is like an edit of a text from before they came."""
        for text in chain(self._buffers, map(self._text_of, older)) if self._lost else ():
            if (unseen := self._lost & self._present.words_beyond(text)) and (
                _shows_no_trace(text, self._present, self._saved, unhurried=True)
                or (unseen.keys() - _TASK_WORDS and self._goes_back_in_passing(text))
            ):
                return True
        return False

    def _goes_back_in_passing(self, older: Text) -> bool:
        """Whether it gives a line an old wording again, while it writes or removes something elsewhere."""
        added = (self._saved - self._present).keys() - NOT_WRITING
        does_more = bool(added - older.counts.keys()) or len(self._saved.lines) != len(self._present.lines)
        return bool(added & older.counts.keys()) and does_more


def _shows_no_trace(older: Text, newer: Text, saved: Text, unhurried: bool) -> bool:
    """Whether words came between the two, and the save has none of them, even respelled."""
    kept = (newer - older).keys() & (saved - older).keys()
    if sum(map(len, kept)) > sum(map(len, older - newer)) + _SURE_TRACE:
        return False
    arrived = newer.words_beyond(older)
    if not arrived or arrived - newer.words_beyond(saved) or _moves_tasks_on(older, newer, saved):
        return False
    typed = saved.words_beyond(newer) & saved.words_beyond(older)
    is_small = unhurried and len(arrived) * len(typed) <= NEIGHBOURS**2
    return not (is_small and any(look_alike(old, new) for old in arrived for new in typed))


def _moves_tasks_on(older: Text, newer: Text, saved: Text) -> bool:
    """Whether a peer changed only the state of tasks, and the save deletes them or gives them a third one."""
    gone, new = (
        Counter(TASK_MARK.sub(rb"\1[]", line) for line in lines.elements())
        for lines in (older - newer, newer - older)
    )
    if gone != new:
        return False
    marks = newer.task_marks()
    return not (older.task_marks() - marks) & (saved.task_marks() - marks)


def _lacks_the_peers_change(own: Change, peers: Change) -> bool:
    """Rules out a save that is closer to the old text only because it rewrites what the peer rewrote."""
    return peers.growth > 0 or not peers.words_gone or bool(peers.words_gone - own.words_gone)
