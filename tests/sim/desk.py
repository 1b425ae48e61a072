"""One device's person and programs."""

import contextlib

from tests.sim.person import Person
from tests.sim.programs import Appender, Editor, Git, Indexer
from tests.sim.witness import Witness


class Desk:
    def __init__(self, world, host, words):
        self.witness = Witness(world, host, words)
        parts = world, host, words, self.witness
        self.person, self.editor, self.indexer = Person(*parts), Editor(*parts), Indexer(*parts)
        self.appender, self.git = Appender(*parts), Git(*parts)

    def do(self, deed, *arguments):
        """One thing at a time: a slow save ends before the next deed."""
        self.editor.finish_saving()
        with self.appender.beside_a_person(), self._beside_the_editor(deed):
            deed(*arguments)
        self.notice()

    def notice(self):
        self.editor.notice()
        self.indexer.notice()

    def lose_power(self):
        self.editor.die()
        self.appender.die()

    @contextlib.contextmanager
    def _beside_the_editor(self, deed):
        before = self.witness.buffer.on_disk()
        yield
        if getattr(deed, "__self__", None) is not self.editor:
            self.witness.buffer.note_other_program(before)
