"""Finds what one listener has not been told yet."""

import contextlib
import hashlib
import math
import os
import re
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from typing import Any, NamedTuple

import trio

from ramet.daemon.control.shapes.events import Event
from ramet.daemon.engine.kind import HOLD_PROBLEM, Arrival
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.spaces import Spaces
from ramet.storage.errors import DamagedError
from ramet.storage.files.private import PrivateFiles, parsing

HOLD, REVIEW, PROBLEM, ARRIVED = EVENTS = "hold", "review", "problem", "arrived"

_PAUSE = 0.5
_PROBLEM_CHECK = 10
_LASTING = 60
_LONGEST_BATCH = 30
_REMEMBERED = {HOLD: 0, REVIEW: 600, PROBLEM: 300}
"""How long something may be gone, and come back without being news again."""
_WARM_UP = 120
"""After a start, it takes a while until all that was known before has been found again."""


class Sources(NamedTuple):
    spaces: Spaces
    problems: Callable[[Space | None], list[str]]
    """Those of a space, or of the device."""
    files: PrivateFiles


class _Fact(NamedTuple):
    """Something that is so now, and is told once."""

    event: str
    space: Space | None
    detail: bytes | str


class Listener:
    """Owns what has been told to one hook or to the desktop, and keeps that across restarts.

    It compares that with the present state, and queues no events. So a slow listener holds nothing up,
    and hears of all that it missed in one event for each kind and space.
    """

    def __init__(self, sources: Sources, name: str, events: Collection[str], space: bytes | None) -> None:
        self._sources = sources
        self._file = f"told-{name}"
        self._events = events
        self._only_space = space
        self._told: dict[bytes, float] = {}
        """For each fact, how long it is remembered once it has gone."""
        self._gone_since: dict[bytes, float] = {}
        self._problems: dict[bytes, tuple[_Fact, float]] = {}
        self._problems_due = -math.inf
        self._arrivals: dict[bytes, dict[bytes, Arrival]] = {}
        self._batch_ends = math.inf
        with contextlib.suppress(DamagedError, OSError), parsing(self._file):
            if stored := sources.files.read(self._file):
                self._told = dict.fromkeys(stored[0], _WARM_UP)
                self._arrivals = {id: {each[0]: Arrival(*each) for each in batch} for id, batch in stored[1]}
        self._stored = self._memory()
        if ARRIVED in events:
            sources.spaces.arrival_listeners.append(self._note_arrival)

    def close(self, *, forget: bool = False) -> None:
        if ARRIVED in self._events:
            self._sources.spaces.arrival_listeners.remove(self._note_arrival)
        if not forget:
            self._store()
        else:
            with contextlib.suppress(OSError):
                self._sources.files.remove(self._file)

    @contextlib.asynccontextmanager
    async def next_event(self) -> AsyncIterator[Event]:
        """Waits for one. It counts as told unless the block raises."""
        await self._sources.spaces.wait_opened()
        changed = self._sources.spaces.changed
        while True:
            await trio.sleep(_PAUSE)
            seen = changed.count
            if news := self._untold_facts():
                yield _event_of(list(news.values()))
                self._told |= {key: _REMEMBERED[fact.event] for key, fact in news.items()}
                self._store()
                return
            if space := self._space_with_arrivals():
                batch, self._batch_ends = self._arrivals.pop(space.id), math.inf
                try:
                    yield _arrival_event(space, batch)
                except BaseException:
                    self._arrivals[space.id] = batch | self._arrivals.get(space.id, {})
                    raise
                self._store()
                return
            if not self._arrivals:
                with trio.move_on_at(self._problems_due if PROBLEM in self._events else math.inf):
                    await changed.wait_past(seen)

    def _untold_facts(self) -> dict[bytes, _Fact]:
        """Those of the first kind and space that has any."""
        now, present = trio.current_time(), dict(self._facts())
        self._gone_since = {key: self._gone_since.get(key, now) for key in self._told if key not in present}
        gone = [key for key, since in self._gone_since.items() if now - since >= self._told[key]]
        for key in gone:
            del self._told[key]
        if gone:
            self._store()
        news: dict[bytes, _Fact] = {}
        for key, fact in present.items():
            if key in self._told:
                self._told[key] = _REMEMBERED[fact.event]
            elif fact.event == PROBLEM and now - self._problems[key][1] < _LASTING:
                continue
            elif fact[:2] == next(iter(news.values()), fact)[:2]:
                news[key] = fact
        return news

    def _facts(self) -> Iterator[tuple[bytes, _Fact]]:
        spaces = [each for each in self._sources.spaces.values() if self._only_space in (None, each.id)]
        for space in spaces if HOLD in self._events else ():
            if space.kind.is_holding():
                yield space.id, _Fact(HOLD, space, b"")
        for space in spaces if REVIEW in self._events else ():
            for item, path in space.kind.items_to_review().items():
                yield space.id + item, _Fact(REVIEW, space, path)
        if PROBLEM in self._events and trio.current_time() >= self._problems_due:
            self._check_problems([*spaces, None] if self._only_space is None else [*spaces])
        yield from ((key, fact) for key, (fact, _) in self._problems.items())

    def _check_problems(self, owners: list[Space | None]) -> None:
        now, earlier = trio.current_time(), self._problems
        self._problems, self._problems_due = {}, now + _PROBLEM_CHECK
        for space in owners:
            for text in self._sources.problems(space):
                if not text.startswith(HOLD_PROBLEM):  # That has an event of its own.
                    key = (space.id if space else b"") + _problem_key(text)
                    self._problems[key] = (
                        _Fact(PROBLEM, space, text),
                        earlier[key][1] if key in earlier else now,
                    )

    def _note_arrival(self, space: Space, arrival: Arrival) -> None:
        if self._only_space in (None, space.id):
            batch = self._arrivals.setdefault(space.id, {})
            batch[arrival.path] = arrival._replace(was_there=batch.get(arrival.path, arrival).was_there)
            self._sources.spaces.changed.fire()

    def _space_with_arrivals(self) -> Space | None:
        """One that has come to rest, or whose arrivals have waited long enough."""
        now = trio.current_time()
        for space_id in list(self._arrivals):
            self._batch_ends = min(self._batch_ends, now + _LONGEST_BATCH)
            if (space := self._sources.spaces.get(space_id)) is None:
                del self._arrivals[space_id]
            elif now >= self._batch_ends or not (space.joining or space.busy() or space.gossip.wanting):
                return space
        return None

    def _memory(self) -> list[Any]:
        return [list(self._told), [[id, list(batch.values())] for id, batch in self._arrivals.items()]]

    def _store(self) -> None:
        if (memory := self._memory()) != self._stored:
            with contextlib.suppress(OSError):  # At worst, something is told once more.
                self._sources.files.write(self._file, memory)
                self._stored = memory


def _problem_key(text: str) -> bytes:
    """A problem stays the same one while only its counts change."""
    return hashlib.sha256(ascii(re.sub(r"(?<!\S)\d[\d,.]*(?: \w+|(?!\S))", "", text)).encode()).digest()[:8]


def blank_event(name: str, space: Space | None) -> Event:
    return {
        "event": name,
        "space": space.name if space else None,
        "folder": space.settings.get("path") if space else None,
        "count": 0,
        "paths": [],
        "deleted": [],
        "problems": [],
    }


def _event_of(facts: list[_Fact]) -> Event:
    name, space, _ = facts[0]
    event, details = blank_event(name, space), [fact.detail for fact in facts]
    if name == HOLD and space:
        details = [*space.kind.held_under(b"")]
    event["count"] = len(details)
    event["paths"] = _whole_paths(event, {each for each in details if isinstance(each, bytes)})
    event["problems"] = [each for each in details if isinstance(each, str)]
    return event


def _arrival_event(space: Space, batch: dict[bytes, Arrival]) -> Event:
    event = blank_event(ARRIVED, space)
    # A name that neither was nor is there was only a step of a rename.
    files = [each for each in batch.values() if each.was_there or each.is_there]
    event["count"] = len(files)
    event["paths"] = _whole_paths(event, [each.path for each in files])
    event["deleted"] = _whole_paths(event, [each.path for each in files if not each.is_there])
    return event


def _whole_paths(event: Event, paths: Collection[bytes]) -> list[str]:
    """They start with a slash, so no program takes one for an option."""
    return [f"{event['folder']}/{os.fsdecode(path)}" for path in sorted(paths)]
