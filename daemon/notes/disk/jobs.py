"""Slow work, which runs in threads under Trio and inline under a simulator."""

from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

from ramet.crdt.errors import RametError
from ramet.daemon.notes.disk.folder import Folder

T = TypeVar("T")
Failure = OSError | RametError


class Job:
    def __init__(self, folder: Folder, work: Callable[[Folder], Any], then: Callable[[Any], None]) -> None:
        self._folder = folder
        self._work = work
        self._then = then
        self._result: Any = None

    def run(self) -> None:
        """In any thread."""
        try:
            self._result = self._work(self._folder)
        except (OSError, RametError) as failure:
            self._result = failure
        finally:
            self._folder.release()

    def conclude(self) -> None:
        self._then(self._result)


class Jobs:
    """Whoever drives the engine takes jobs from `waiting`, runs them, and appends them to `finished`."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self.waiting: deque[Job] = deque()
        self.finished: deque[Job] = deque()
        self.stopping = False
        """Long jobs check this between chunks."""

    def start(self, work: Callable[[Folder], T], then: Callable[[T | Failure], None]) -> None:
        """`work` gets a folder, and may change only that and the blob store. `then` runs in a step."""
        self.waiting.append(Job(self._folder.for_another_thread(), work, then))

    def conclude(self) -> None:
        while self.finished:
            self.finished.popleft().conclude()


def reason(failure: Failure) -> str:
    return failure.strerror if isinstance(failure, OSError) and failure.strerror else str(failure)
