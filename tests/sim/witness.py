"""Tells the oracle what each deed on one device means, and where no program could know that.

Every exception to the oracle's three rules has a name, which a run prints.
"""

import copy
from collections import defaultdict

from ramet.crdt.author.notes.forms import is_page, is_text
from ramet.daemon.notes.disk.folder import is_within, name_of
from ramet.daemon.notes.scan.likeness import resemble
from tests.sim.buffer import IN_DOUBT, Buffer
from tests.sim.saves import Evidence, changed_words, moved_and_reworded, only_removes, reordered_words
from tests.sim.words import words_in, words_of

_NO_WITNESS = "changed soon after it arrived, or with no witness of reads"
LISTED = "a person acted on what was listed"
_IN_A_BINARY_FILE = "saved over unseen, in a binary file that may have been read"
_MOVED_AND_CHANGED = "moved and changed before the daemon looked, so it may be a new file"


class _Lately:
    """What has been done since the daemon last rested."""

    def __init__(self):
        self.touched, self.changed, self.arrived = set(), set(), set()
        self.decided_by_reads, self.kept_by_reads = set(), set()
        self.saved, self.saved_unread, self.moved = set(), set(), set()
        self.deleted, self.vacated, self.first_replaced, self.first_saved = {}, {}, {}, {}
        self.has_made_a_file = self.has_left_a_folder = False
        self.has_older_state = False
        self.unseen = {}
        """For each path, what an old buffer had loaded, and the words that it was saved over."""


class Witness:
    def __init__(self, world, host, words):
        self._world, self._host, self._words = world, host, words
        self.listed = set()
        """For each item that `review` has had on this device, the words that it pointed at."""
        self._last_saved = {}
        self._has_left = set()
        """The paths that have been empty since they were last saved."""
        self._aside = None
        self._ever_saved, self._at_a_crash = set(), set()
        self._ever_at = defaultdict(set)
        self._lately = _Lately()
        self._is_in_doubt = self._is_joining = True
        self.loaded(None)

    # Deeds.

    def saved(self, how, save):
        path, _, replaced, seen, data = save
        words, lately = self._words, self._lately
        self._follow_the_daemons_move(path)
        self._world.note(self._host.name, how, path, data)
        self.buffer.put_beside |= words_of(data) - words.typed
        words.write(self._host, replaced, seen, data)
        self._touched(words_of(replaced) | words_of(data), changed_words(replaced, data))
        if data == replaced:
            if path in lately.moved and path in lately.deleted:  # Over another file, only an inode shows it.
                words.may_return(_MOVED_AND_CHANGED, words_of(data))
            return
        if replaced is None:  # Some editors save by deleting the file and making it again.
            save = save._replace(replaced=lately.deleted.pop(path, None))
            lately.has_made_a_file = True
            self._may_seem_moved()
        words.may_return(
            "moved and made again at once, as editors do for a backup", lately.vacated.get(path, ())
        )
        if path in lately.moved:
            words.may_return(_MOVED_AND_CHANGED, words_of(replaced))
            self._may_pass_for_new(path, data)
        self._ever_at[path] |= words_of(save.replaced)
        if not data.strip():
            words.taken_back |= self._ever_at[path]
        elif data in words.saved_texts and words_of(data) <= words_of(save.replaced):
            words.taken_back |= words_of(save.replaced) - words_of(data)
        words.saved_texts.add(data)
        for text in (save.replaced, data):
            if not is_page(name_of(path), text or b""):
                words.in_other_files |= words_of(text)
        if not is_page(name_of(path), data):
            words.edits_of_other_files.append((words_of(seen), words_of(data)))
        if save.replaced and is_page(name_of(path), save.replaced) != is_page(name_of(path), data):
            words.changed_form |= words_of(save.replaced)
        for text in (seen, save.replaced):
            if text and not is_page(name_of(path), text):
                moved = reordered_words(text, data)
                words.may_return("moved within code or data, where that deletes and adds it", moved)
        if path in lately.saved:  # The daemon may see both saves as one.
            words.may_return(_NO_WITNESS, lately.decided_by_reads)
            words.may_return(
                "its line was moved and reworded before the daemon looked",
                moved_and_reworded(lately.first_replaced.get(path), data),
            )
        if path in lately.saved_unread:  # That save ended the watch, so nothing shows a later read.
            words.may_return(_NO_WITNESS, lately.arrived & words_of(seen))
        elif save.evidence.is_unread:
            lately.saved_unread.add(path)
        if is_within(path, b"Recovered"):
            words.may_return(LISTED, words_of(replaced))
            words.settled |= words_of(replaced)
        self._saved_over_an_arrival(save)
        if (
            path in lately.saved
            and path in lately.unseen
            and only_removes(lately.first_replaced.get(path), data)
        ):
            words.may_be_lost(
                "saved over unseen, and cut down before the daemon looked", lately.unseen[path][1]
            )
        if path in lately.saved and path in lately.unseen and not is_text(name_of(path), data):
            words.may_be_lost(_IN_A_BINARY_FILE, lately.unseen[path][1])
        lately.first_replaced.setdefault(path, replaced)
        lately.saved.add(path)
        before = lately.first_saved.setdefault(path, self._last_saved.get(path, b""))
        # The daemon sees no save in two that undo each other.
        self._last_saved[path] = before if data == lately.first_replaced[path] else data
        self._has_left.discard(path)
        self._ever_saved |= words_of(data)

    def _follow_the_daemons_move(self, path):
        lately, files = self._lately, self._host.folder.files()
        for old in [each for each in lately.unseen if each not in files and name_of(each) == name_of(path)]:
            loaded, unseen = lately.unseen.pop(old)
            lately.unseen.setdefault(path, (loaded, set()))[1].update(unseen)
            lately.first_replaced[path] = lately.first_replaced.get(old)
            lately.saved.add(path)

    def _may_seem_moved(self):
        if (lately := self._lately).has_made_a_file:
            vanished = words_in(lately.deleted) - (self._ever_saved - lately.arrived - self._at_a_crash)
            self._words.may_return("a file went as another was made, so it may be a move", vanished)
            for path, data in lately.deleted.items():
                self._words.note_move(path, words_of(data))

    def _saved_over_an_arrival(self, save):
        """Only a read well before the save, or a pure removal after one, shows that it is no old buffer."""
        path, evidence, replaced, _, data = save
        own, lines = self._last_saved.get(path, b"").splitlines(), (replaced or b"").splitlines()
        # What a writer still has in a replaced file may pass for a buffer too.
        known = (
            set(own).intersection(self._aside.splitlines())
            if words_of(self._aside) & words_of(replaced)
            else own
        )
        if path in self._has_left:  # One's own text arrives too, when the daemon moves it back.
            known = ()
        self._lately.arrived |= words_of(b" ".join(line for line in lines if line not in known))
        if self.buffer.is_of(path):
            self.buffer.arrived_behind |= words_of(replaced) - words_of(b" ".join(own))
        arrived = changed_words(replaced, data) & self._lately.arrived
        is_removal = evidence.was_read and only_removes(replaced, data)
        if is_removal or (evidence.was_read_at_leisure and not path.endswith(b".json")):
            self._lately.decided_by_reads |= arrived
        elif not all(
            data.startswith(each or b"") for each in (replaced, self._lately.first_replaced.get(path))
        ):
            self._words.may_return(_NO_WITNESS, arrived)
            if arrived and words_of(data).isdisjoint(words_of(replaced)):  # It is like no version.
                self._words.may_return(_NO_WITNESS, words_of(replaced))
            is_first = not self._lately.first_saved.get(path, self._last_saved.get(path))
            if evidence == Evidence() and is_first and len(words_of(data)) < 5:
                self._words.may_return(_NO_WITNESS, words_of(replaced))  # So short a note may be a new one.

    def loaded(self, path):
        self.buffer = Buffer(self._world, self._host, self._words, path, self._is_in_doubt, self._is_joining)

    def buffer_saved(self, how, save):
        buffer, lately = self.buffer, self._lately
        unseen = words_of(save.replaced) - words_of(save.seen)
        revived = (words_of(save.data) & words_of(save.seen)) - words_of(save.replaced)
        # The file may have been saved under another name, and have come back.
        buffer.was_saved_beside |= bool(unseen) and save.replaced in self._last_saved.values()
        own = self._last_saved.get(save.path, b"")
        buffer.excuse_unseen(save, unseen, own, lately.first_saved.get(save.path, own))
        self._may_be_carried_whole(save, unseen, buffer.is_known_to_be_old(save))
        buffer.excuse_revived(save, revived)
        if lately.has_older_state:
            self._words.gone_from_folder |= unseen
        lately.decided_by_reads |= revived
        # The daemon may have seen only what another program made of the buffer's text.
        loaded = self._last_saved.get(save.path) if buffer.was_saved_beside else save.seen
        lately.unseen.setdefault(save.path, (loaded, set()))[1].update(unseen)
        self.saved(how, save)
        self.loaded(save.path)

    def discarded(self, save):
        """Whoever discards changes means their own, and may not know what has come since."""
        unseen = (self._words.owed & words_of(save.replaced)) - self._ever_saved - words_of(save.data)
        self._lately.unseen.setdefault(save.path, (save.replaced, set()))[1].update(unseen)
        self.saved("resets", save)
        self._words.owed |= unseen
        self._may_be_carried_whole(save, unseen)
        if save.path in self._lately.moved:
            self._may_pass_for_new(save.path, save.data)

    def _may_be_carried_whole(self, save, unseen, is_unread=False):
        if all(is_text(name_of(save.path), data or b"") for data in (save.replaced, save.data)):
            return
        if is_unread:
            self._lately.kept_by_reads |= unseen
        else:
            self._words.may_be_lost(_IN_A_BINARY_FILE, unseen)

    def appended_aside(self, path, before, data):
        self._world.note(self._host.name, "appends to the replaced", path, data)
        self._words.write(self._host, before, before, data)
        self._aside = data
        self.buffer.put_beside |= words_of(data) - words_of(before)
        self._words.in_replaced_files |= words_of(data)
        self._words.replaced_texts.append(words_of(data))
        self._words.written_aside |= words_of(data) - words_of(before)

    def deleted(self, files):
        self._lately.deleted |= files
        self._may_seem_moved()
        self._left(files)
        for path, data in files.items():
            self._follow_the_daemons_move(path)
            _, unseen = self._lately.unseen.pop(path, (None, ()))
            self._words.may_be_lost("saved over unseen, and deleted before the daemon looked", unseen)
            self._words.in_deleted_files |= words_of(data)
            self._words.write(self._host, data, data, None)
            self._touched(words_of(data), words_of(data))

    def moved(self, old, new, files):
        self._world.note(self._host.name, "moves", old, new)
        self._left(files)
        self._words.note_move(old, words_in(files))
        for path, data in files.items():
            self._touched(words_of(data), words_of(data))
            self._lately.vacated[path] = words_of(data)
            self._lately.moved.add(moved := new + path[len(old) :])
            self._last_saved[moved] = self._last_saved.pop(path, b"")
            self._ever_at[moved] |= self._ever_at.pop(path, set())
            if not is_page(name_of(moved), data or b""):
                self._words.in_other_files |= self._ever_at[moved] | words_of(data)
                self._words.changed_form |= words_of(data if is_page(name_of(path), data or b"") else None)
            elif not is_page(name_of(path), data or b""):
                self._words.became_a_page |= self._ever_at[moved] | words_of(data)
            if self.buffer.is_of(moved):
                self.buffer.put_beside |= words_of(data)
            if path in self._lately.unseen:
                self._lately.unseen[moved] = self._lately.unseen.pop(path)
                self._may_pass_for_new(moved, data)
            if path in self._lately.saved:
                before = self._lately.first_replaced.get(path)
                self._words.may_return(_MOVED_AND_CHANGED, words_of(data) | words_of(before))

    def _left(self, files):
        """Once a folder has left, all that was lately deleted may seem to have gone with it."""
        self._lately.has_left_a_folder |= None in files.values()
        if self._lately.has_left_a_folder:
            changed = b" ".join(sorted(self._lately.changed))
            self._words.note_deleted_folder(
                {path: (data or b"") + changed for path, data in self._lately.deleted.items()}
            )

    def _may_pass_for_new(self, path, data):
        loaded, unseen = self._lately.unseen.get(path, (None, ()))
        if not resemble(loaded, data) or resemble(self._lately.deleted.get(path), data):
            self._words.may_be_lost("saved over unseen, and moved so that it passes for another", unseen)

    def moved_over(self, save):
        """Some editors save so, and so does a restore that is still going on."""
        self._is_in_doubt |= bool(self._host.space and self._host.engine.doubts.may_be_restoring)
        self.deleted({save.path: save.replaced})
        if resemble(save.replaced, save.data):
            self._words.may_return(_MOVED_AND_CHANGED, words_of(save.data))
        self._saved_over_an_arrival(save)

    def _touched(self, words, changed):
        listed = set().union(*(item for item in self.listed if not item.isdisjoint(words)))
        self._words.may_return(LISTED, listed)
        self._lately.touched |= words
        self._lately.changed |= changed
        has_rotted, space = self._host.disk.machine.has_rotted, self._host.space
        if has_rotted and not (space and space.replica.whole):
            self._words.may_return("changed while its log may lack the version on disk", words)
        if self._is_in_doubt or has_rotted:
            self._words.may_return(IN_DOUBT, changed)
            self._words.in_doubted_files |= words

    # What befalls the daemon.

    def daemon_wrote(self, files):
        self._has_left |= self._last_saved.keys() - files.keys() - self._lately.deleted.keys()
        self.buffer.note_folder(files)

    def rested(self):
        """A doubt ends when the daemon has written the file, which it cannot while it awaits an upgrade."""
        self._lately, self._is_joining = _Lately(), False
        engine = self._host.engine
        self._is_in_doubt &= engine.log.has_unknown_ops and any(
            each.unsure for each in engine.ledger.records()
        )

    def restored(self):
        """What was saved here since the backup now arrives as a peer's change does."""
        self._last_saved = {}

    def state_restored(self):
        """Until the daemon has looked, the folder may have the only copy of a word."""
        self._lately.has_older_state = True

    def lost_power(self):
        """A save that the disk lost, and the log kept, now arrives as a peer's change does."""
        files = self._host.folder.files()
        self._last_saved = {
            path: data
            for path, data in self._last_saved.items()
            if words_of(data) <= words_of(files.get(path))
        }

    def joins(self):
        """As it does again after it has lost frames."""
        self._is_joining = self.buffer.precedes_join = True

    def cloned_from(self, other):
        self.listed |= other.listed
        self._lately.unseen = copy.deepcopy(other._lately.unseen)

    def took_for_a_restore(self):
        """Soon after one, an old name or time looks like more of it."""
        self._words.may_return(IN_DOUBT, self._lately.changed)
        self._is_in_doubt = True

    def backed_up(self):
        self._words.may_return("changed just before a backup", self._lately.touched)
        self.blurred_reads("changed just before a backup")

    def blurred_reads(self, why):
        self._words.may_return(why, self._lately.decided_by_reads)
        self._words.may_be_lost(_IN_A_BINARY_FILE, self._lately.kept_by_reads)

    def went_down(self, is_clean):
        self.blurred_reads("the daemon stopped, and forgot what was read")
        if not is_clean:
            self._words.may_return("changed just before a crash", self._lately.changed)
            self._is_in_doubt = self.buffer.is_in_doubt = True
            self._at_a_crash |= self._ever_saved
