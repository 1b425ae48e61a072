"""What the oracle knows of an editor's buffer, and where its save looks just like another deed."""

from ramet.crdt.author.notes.forms import is_text
from ramet.daemon.notes.disk.folder import name_of
from tests.rig import DAY
from tests.sim.saves import any_words, changed_words, only_removes
from tests.sim.words import words_in, words_of

IN_DOUBT = "changed while the folder was in doubt"
_LEFT_ITS_PATH = "an old buffer of a file that has left its path"


class Buffer:
    """It lasts from one load or save to the next."""

    def __init__(self, world, host, words, path, is_in_doubt, precedes_join):
        self._world, self._host, self._words, self._path = world, host, words, path
        self._loaded_at = host.clock.wall()
        self.is_in_doubt, self.precedes_join = is_in_doubt, precedes_join
        self.was_saved_beside = False
        """Another program here has saved at its path."""
        self.arrived_behind = set()
        """The words that peers have sent to that path."""
        self.put_beside = set()
        """The words that have been typed here, or moved to that path."""
        self._elsewhere = set()
        """The words that have stood at other paths, and not at its own."""

    def is_of(self, path):
        return path == self._host.folder.spelled(self._path or b"")

    def on_disk(self):
        inode = self._path and self._host.folder.inode_at(self._path)
        return inode and (inode, inode.ctime, inode.data)

    def note_other_program(self, before):
        """`before` is what `on_disk` said before that program was at work."""
        if (now := self.on_disk()) and now != before:
            self.was_saved_beside = True

    def note_folder(self, files):
        if self._path:
            own = self._host.folder.spelled(self._path)
            self._elsewhere |= words_in(files) - words_of(files.get(own))

    def is_known_to_be_old(self, save):
        return save.evidence.is_unread and not (self.was_saved_beside or self.precedes_join)

    def excuse_unseen(self, save, unseen, own, recorded):
        """For the words that it is saved over.

        `own` is the last text that was saved at its path here, and `recorded` the last that the daemon saw.
        """
        if self.was_saved_beside:
            self._saved_over_another_program(save, unseen, own, recorded)
        if self._host.clock.wall() - self._loaded_at > 7 * DAY and not self.is_known_to_be_old(save):
            self._words.under_old_buffers |= unseen
        if self._host.disk.machine.has_rotted:
            self._words.gone_from_folder |= unseen

    def excuse_revived(self, save, revived):
        """For the words that it has and the file had lost."""
        words = self._words
        others = {path: data for path, data in self._host.folder.files().items() if path != save.path}
        elsewhere = words_in(others | self._left_out())
        if save.replaced is not None:
            self._may_seem_typed(save, revived)
            if words_of(save.seen) & (
                elsewhere | self._elsewhere | words.in_deleted_files | words.in_purged_files
            ):
                words.may_return(_LEFT_ITS_PATH, revived)
        if save.replaced not in (None, save.seen):
            words.may_return(_LEFT_ITS_PATH, words_of(save.seen) & words_of(save.data) & elsewhere)
        if self.is_in_doubt and save.seen != save.replaced:
            words.may_return(IN_DOUBT, changed_words(save.seen, save.data))

    def _left_out(self):
        """Peers' files whose names this file system cannot hold."""
        abilities = self._host.folder.traits.abilities
        files = (each.folder.files().items() for each in self._world.hosts if abilities.limits_names)
        return {path: data for each in files for path, data in each if abilities.refusal(path)}

    def _may_seem_typed(self, save, revived):
        """Unless nothing read the file, an old buffer looks like typing. Only a whole old line shows it."""
        if self.was_saved_beside:
            lines = (line for line in save.data.splitlines() if words_of(line) & revived)
            self._words.may_return(
                "an old buffer has it, and another program saved since", words_of(b" ".join(lines))
            )
        elif not save.evidence.is_unread:
            kept = set((save.seen or b"").splitlines()) & set(save.data.splitlines())
            are_texts = all(is_text(name_of(save.path), data) for data in (save.replaced, save.data))
            is_by_line = are_texts and not save.path.endswith(b".json")
            listed = words_of(b" ".join(kept)) if is_by_line else set()
            self._words.may_return(
                "an old buffer has it in JSON, in a binary file, or in a line that it changed",
                revived - listed,
            )
            self._words.revived |= revived
        elif save.data.startswith(save.replaced):  # `>>` reads nothing either.
            self._words.revived |= revived

    def _saved_over_another_program(self, save, unseen, own, recorded):
        """What that program wrote is this device's own affair, but what peers sent is not."""
        local = (words_of(own) - self.arrived_behind) | self.put_beside
        self._words.may_be_lost("one program here saved over another's words", unseen & local)
        if self.precedes_join and words_of(save.seen).isdisjoint(words_of(save.replaced)):
            self._words.may_be_lost("another text from before the join was saved over a later save", unseen)
        if any(only_removes(text, save.data, save.path) for text in (own, recorded, save.replaced)):
            self._words.may_be_lost(
                "saved over another program's save, and only removes lines",
                unseen & (words_of(own) | words_of(recorded)),
            )
        kept = any_words(save.data) & any_words(save.replaced)
        has_an_arrival = kept - any_words(own) - any_words(recorded)
        if has_an_arrival and save.evidence.was_read and only_removes(save.replaced, save.data, save.path):
            self._words.may_be_lost("an old buffer is just like a deletion of part of what arrived", unseen)
