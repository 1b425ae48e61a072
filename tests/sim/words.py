"""The oracle. Every word is typed once, and this knows what may become of it.

It learns only from what people and their programs did, and from what `ramet review` showed them.
"""

import difflib
import functools
import random
import re
from collections import Counter, defaultdict

from ramet.daemon.notes.disk.folder import is_within

_WORD = re.compile(rb"z[a-y]{6}")
_YIELDS = "a file that is no page was blanked or put back, which yields to any edit"
_LETTERS = b"abcdefghijklmnopqrstuvwxy"


@functools.cache
def _word(number):
    """Unlike all before it, or the daemon would take one for another spelling of the other."""
    rng, others = random.Random(number), list(map(_word, range(1, number)))
    while True:
        word = b"z" + bytes(rng.choices(_LETTERS, k=6))
        if all(difflib.SequenceMatcher(None, word, other).quick_ratio() < 0.7 for other in others):
            return word


@functools.lru_cache(maxsize=512)
def count_words(data):
    """Do not change the result."""
    return Counter(_WORD.findall(data or b""))


def words_of(data):
    return count_words(data).keys()


def words_in(files):
    return set().union(*map(words_of, files.values()))


def words_of_ops(ops):
    return words_of(repr([op.body for op in ops]).encode())


def reword(line, word):
    return _WORD.sub(word, line, count=1)


class Words:
    def __init__(self, note):
        self._note = note
        self.typed = set()
        self.owed = set()
        """Nobody knowingly deleted these, so each must end in a file or be listed."""
        self.deleted = set()
        """These may end only where they are listed."""
        self.copies = Counter()
        """How often a word was written somewhere that lacked it. It may stand that much more often."""
        self.unbound = set()
        """Words that may stand any number of times, also after they were deleted."""
        self.excuses = Counter()
        self.in_deleted_files, self.in_doubted_files = set(), set()
        self.in_purged_files = set()
        self.restored = []
        """The bytes of each file that a folder had just after a restore."""
        self.taken_back, self.in_other_files = set(), set()
        """What went as a file was blanked or put back as it was, and what was in a file that is no page."""
        self.changed_form = set()
        """Their file stopped being a page, or became one."""
        self.became_a_page = set()
        self.edits_of_other_files = []
        """The words before and after each save of a file that is no page."""
        self.settled, self.replaced_texts = set(), []
        """What was in files that a person edited under `Recovered/`, and the words of each replaced file."""
        self.saved_texts = set()
        self.written_aside, self.in_replaced_files = set(), set()
        """What was written to a file that the daemon had replaced, and all that such a file held."""
        self.under_old_buffers = set()
        """A buffer from over a week ago, by the clock, was saved over these. They may have been read."""
        self.gone_from_folder = set()
        """An old buffer took these after damage or a restore, or a power cut after a purge."""
        self.revived = set()
        """An old buffer brought these back, and the file may have been read."""
        self.reinstated = set()
        """Their file was moved out of `Recovered/`, which is a choice to keep it."""
        self._unacknowledged = defaultdict(set)
        self._made = 0
        self._moves, self._in_deleted_folders = [], []

    def new(self):
        self._made += 1
        return _word(self._made)

    def write(self, host, replaced, seen, written):
        """Someone who had the text `seen` made `written` of it, and put that in the place of `replaced`."""
        before, after = count_words(seen), count_words(written)
        gone, more = before - after, after - before
        new = more.keys() - self.typed
        self.typed |= new
        self.copies.update(after if replaced is None else more)
        self.owed = (self.owed | new) - gone.keys()
        self.deleted |= gone.keys() & words_of(replaced)
        self._unacknowledged[host] |= new

    def note_move(self, path, words):
        self._moves.append((path, words))
        if is_within(path, b"Recovered"):
            self.copies.update(self.reinstated & words)  # Each device that moves it out keeps its own.
            self.reinstated |= words

    def note_deleted_folder(self, files):
        self._in_deleted_folders += files.items()

    def _moved_out_of_deleted_folders(self):
        for path, data in self._in_deleted_folders:
            if any(
                is_within(path, moved)
                or words & words_of(data)
                or not words  # A file with no words cannot be followed.
                for moved, words in self._moves
            ):
                yield from words_of(data)

    def acknowledge(self, host):
        self._unacknowledged.pop(host, None)

    def rely_on(self, host, words):
        """These are no safer than what is unacknowledged."""
        self._unacknowledged[host] |= words

    def forgive_unacknowledged(self, host):
        self.may_be_lost("unacknowledged", self._unacknowledged.pop(host, set()))

    def may_be_lost(self, why, words):
        if words := self.owed & set(words):
            self.owed -= words
            self._excuse(f"may be lost: {why}", words)

    def may_return(self, why, words):
        if words := set(words) - self.unbound:
            self.unbound |= words
            self._excuse(f"may return: {why}", words)

    def _excuse(self, why, words):
        self.excuses[why] += len(words)
        self._note(why, sorted(words))

    def excuse_cut_history(self, was_compacted):
        """Without the older versions, an old text cannot always be told from a new one."""
        self.may_be_lost("saved over after a week, and the history was cut", self.under_old_buffers)
        self.may_return("an old buffer has it, and the history was cut", self.revived)
        self.may_return("a page was saved whole, and the history was cut", self.changed_form)
        restored = set()
        for data in self.restored:
            restored |= (words := words_of(data))
            if words & (self.in_deleted_files | self.reinstated):
                self.may_return("a backup has a deleted file, and the history was cut", words)
            if was_compacted and data not in self.saved_texts:  # No op has the hash of a merge.
                self.may_return("a backup has a merge that the history no longer keeps", words & self.deleted)
        in_doubt = (self.in_doubted_files | self.in_replaced_files) & (self.deleted | restored)
        in_doubt |= self.in_doubted_files & self.in_replaced_files
        self.may_return("a file in doubt has it, and the history was cut", in_doubt)

    def check(self, unlisted, surviving):
        """`unlisted` counts the words that stand where `review` does not point."""
        assert not self.owed - surviving, f"lost {sorted(self.owed - surviving)}"
        assert not surviving - self.typed, f"nobody typed {sorted(surviving - self.typed)}"
        self.may_return(
            "moved out of a folder that was deleted elsewhere", self._moved_out_of_deleted_folders()
        )
        self.may_return(
            "its file was changed in doubt, and deleted elsewhere",
            self.in_deleted_files & self.in_doubted_files,
        )
        self.may_return(
            "moved out of `Recovered/`, and deleted elsewhere", self.in_deleted_files & self.reinstated
        )
        self.may_return(_YIELDS, self.taken_back & self.in_other_files)
        for before, after in self.edits_of_other_files:
            if after & self.taken_back:  # So do the saves that led to it.
                self.may_return(_YIELDS, before - after)
            if before & self.became_a_page:
                self.may_return("deleted in code that became a note", before - after)
        self.may_return("a note was code for a while", self.became_a_page & self.changed_form)
        for words in filter(self.settled.intersection, self.replaced_texts):
            self.may_return("a replaced file has it, and its deletion is in a recovered copy", words)
        bound = sorted(unlisted.keys() - self.unbound)
        back = [word for word in bound if word in self.deleted and self.copies[word] == 1]
        assert not back, f"came back {back}"
        doubled = [word for word in bound if unlisted[word] > self.copies[word]]
        assert not doubled, f"doubled {doubled}"
