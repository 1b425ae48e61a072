"""Tells the oracle what each deed on one device means, and where no program could know that.

Every exception to the oracle's three rules has a name, which a run prints.
"""

import copy
from collections import defaultdict

from ramet.crdt.author.notes.forms import is_page, is_text
from ramet.daemon.notes.disk.folder import is_within, name_of
from ramet.daemon.notes.scan.likeness import resemble
from tests.rig import DAY
from tests.sim.saves import Evidence, changed_words, only_removes, reordered_words
from tests.sim.words import words_in, words_of

_IN_DOUBT = "changed while the folder was in doubt"
_NO_WITNESS = "changed soon after it arrived, or with no witness of reads"
_LEFT_ITS_PATH = "an old buffer of a file that has left its path"
_LISTED = "a person acted on what was listed"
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
        self.unseen = {}
        """For each path, what an old buffer had loaded, and the words that it was saved over."""


class Witness:
    def __init__(self, world, host, words):
        self._world, self._host, self._words = world, host, words
        self.listed = set()
        """For each item that `review` has had on this device, the words that it pointed at."""
        self._buffer, self._loaded_at = None, 0
        self._was_saved_beside = False
        """Another program here has saved at the editor's path since it loaded."""
        self._arrived_behind_buffer = set()
        """The words that peers have sent to that path since."""
        self._put_beside_buffer = set()
        """The words that have been typed here since, or moved to that path."""
        self._last_saved = {}
        self._aside = None
        self._ever_saved, self._at_a_crash = set(), set()
        self._ever_at = defaultdict(set)
        self._lately = _Lately()
        self._is_in_doubt = self._buffer_is_in_doubt = True
        self._is_joining = self._buffer_precedes_join = True

    # Deeds.

    def saved(self, how, save):
        path, _, replaced, seen, data = save
        words, lately = self._words, self._lately
        self._follow_the_daemons_move(path)
        self._world.note(self._host.name, how, path, data)
        self._put_beside_buffer |= words_of(data) - words.typed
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
        if path in lately.saved_unread:  # That save ended the watch, so nothing shows a later read.
            words.may_return(_NO_WITNESS, lately.arrived & words_of(seen))
        elif save.evidence.is_unread:
            lately.saved_unread.add(path)
        if is_within(path, b"Recovered"):
            words.may_return(_LISTED, words_of(replaced))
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
        self._lately.arrived |= words_of(b" ".join(line for line in lines if line not in known))
        if self._is_in_the_editor(path):
            self._arrived_behind_buffer |= words_of(replaced) - words_of(b" ".join(own))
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
        self._buffer, self._was_saved_beside, self._buffer_is_in_doubt = path, False, self._is_in_doubt
        self._arrived_behind_buffer, self._put_beside_buffer = set(), set()
        self._buffer_precedes_join, self._loaded_at = self._is_joining, self._host.clock.wall()

    def buffer_saved(self, how, save):
        words, unseen = self._words, words_of(save.replaced) - words_of(save.seen)
        # The file may have been saved under another name, and have come back.
        self._was_saved_beside |= bool(unseen) and save.replaced in self._last_saved.values()
        if self._was_saved_beside:
            self._saved_over_another_program(save, unseen)
        is_known_unread = save.evidence.is_unread and not (
            self._was_saved_beside or self._buffer_precedes_join
        )
        self._may_be_carried_whole(save, unseen, is_known_unread)
        if self._host.clock.wall() - self._loaded_at > 7 * DAY and not is_known_unread:
            words.under_old_buffers |= unseen
        revived = (words_of(save.data) & words_of(save.seen)) - words_of(save.replaced)
        if save.replaced is not None:
            self._revived(save, revived)
        others = {path: data for path, data in self._host.folder.files().items() if path != save.path}
        others |= self._left_out()
        if save.replaced is not None and words_of(save.seen) & (words_in(others) | words.in_deleted_files):
            words.may_return(_LEFT_ITS_PATH, revived)
        if save.replaced not in (None, save.seen):
            words.may_return(_LEFT_ITS_PATH, words_of(save.seen) & words_of(save.data) & words_in(others))
        if self._buffer_is_in_doubt and save.seen != save.replaced:
            words.may_return(_IN_DOUBT, changed_words(save.seen, save.data))
        self._lately.decided_by_reads |= revived
        # The daemon may have seen only what another program made of the buffer's text.
        loaded = self._last_saved.get(save.path) if self._was_saved_beside else save.seen
        self._lately.unseen.setdefault(save.path, (loaded, set()))[1].update(unseen)
        self.saved(how, save)
        self.loaded(save.path)

    def _left_out(self):
        """Peers' files whose names this file system cannot hold."""
        abilities = self._host.folder.traits.abilities
        files = (each.folder.files().items() for each in self._world.hosts if abilities.limits_names)
        return {path: data for each in files for path, data in each if abilities.refusal(path)}

    def _revived(self, save, revived):
        """Unless nothing read the file, an old buffer looks like typing. Only a whole old line shows it."""
        if self._was_saved_beside:
            lines = (line for line in save.data.splitlines() if words_of(line) & revived)
            self._words.may_return(
                "an old buffer has it, and another program saved since", words_of(b" ".join(lines))
            )
        elif not save.evidence.is_unread:
            kept = set((save.seen or b"").splitlines()) & set(save.data.splitlines())
            is_by_line = is_text(name_of(save.path), save.data) and not save.path.endswith(b".json")
            listed = words_of(b" ".join(kept)) if is_by_line else set()
            self._words.may_return(
                "an old buffer has it in JSON, or in a line that it changed", revived - listed
            )
            self._words.revived |= revived
        elif save.data.startswith(save.replaced):  # `>>` reads nothing either.
            self._words.revived |= revived

    def _saved_over_another_program(self, save, unseen):
        """What that program wrote is this device's own affair, but what peers sent is not."""
        own = self._last_saved.get(save.path, b"")
        local = (words_of(own) - self._arrived_behind_buffer) | self._put_beside_buffer
        self._words.may_be_lost("one program here saved over another's words", unseen & local)
        if self._buffer_precedes_join and words_of(save.seen).isdisjoint(words_of(save.replaced)):
            self._words.may_be_lost("another text from before the join was saved over a later save", unseen)
        recorded = self._lately.first_saved.get(save.path, own)  # The daemon may not have seen a later one.
        if any(only_removes(text, save.data, save.path) for text in (own, recorded, save.replaced)):
            self._words.may_be_lost(
                "saved over another program's save, and only removes lines",
                unseen & (words_of(own) | words_of(recorded)),
            )
        has_an_arrival = words_of(save.data) & words_of(save.replaced) - words_of(own) - words_of(recorded)
        if has_an_arrival and save.evidence.was_read and only_removes(save.replaced, save.data, save.path):
            self._words.may_be_lost("an old buffer is just like a deletion of part of what arrived", unseen)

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
            if self._is_in_the_editor(moved):
                self._put_beside_buffer |= words_of(data)
            if path in self._lately.unseen:
                self._lately.unseen[moved] = self._lately.unseen.pop(path)
                self._may_pass_for_new(moved, data)
            if path in self._lately.saved:
                self._words.may_return(_MOVED_AND_CHANGED, words_of(data))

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
        self._words.may_return(_LISTED, listed)
        self._lately.touched |= words
        self._lately.changed |= changed
        has_rotted, space = self._host.disk.machine.has_rotted, self._host.space
        if has_rotted and not (space and space.replica.whole):
            self._words.may_return("changed while its log may lack the version on disk", words)
        if self._is_in_doubt or has_rotted:
            self._words.may_return(_IN_DOUBT, changed)
            self._words.in_doubted_files |= words

    def _is_in_the_editor(self, path):
        return path == self._host.folder.spelled(self._buffer or b"")

    def buffer_on_disk(self):
        inode = self._buffer and self._host.folder.inode_at(self._buffer)
        return inode and (inode, inode.ctime, inode.data)

    def beside_the_editor(self, before):
        """Another program has been at work. `before` is what `buffer_on_disk` said."""
        if (now := self.buffer_on_disk()) and now != before:
            self._was_saved_beside = True

    # What befalls the daemon.

    def rested(self):
        self._lately, self._is_in_doubt, self._is_joining = _Lately(), False, False

    def restored(self):
        """What was saved here since the backup now arrives as a peer's change does."""
        self._last_saved = {}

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
        self._is_joining = self._buffer_precedes_join = True

    def cloned_from(self, other):
        self.listed |= other.listed
        self._lately.unseen = copy.deepcopy(other._lately.unseen)

    def took_for_a_restore(self):
        """Soon after one, an old name or time looks like more of it."""
        self._words.may_return(_IN_DOUBT, self._lately.changed)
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
            self._is_in_doubt = self._buffer_is_in_doubt = True
            self._at_a_crash |= self._ever_saved
