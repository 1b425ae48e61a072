"""A file that has been read and stored, and what the library should learn from it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ramet.crdt.format.photos.dates import Date
from ramet.crdt.format.photos.details import Details
from ramet.crdt.format.photos.record import Media
from ramet.daemon.photos import formats
from ramet.daemon.photos.importing.dating import Dated
from ramet.daemon.photos.importing.pairing import Candidate
from ramet.daemon.photos.importing.sidecars.sidecar import AlbumPath
from ramet.daemon.photos.reading.facts import Facts


@dataclass
class Staged:
    """Its blobs are stored, though not yet durable."""

    path: str
    file: Candidate
    media: Media
    """As its creation has it, or will."""
    facts: Facts | None
    """From the sidecar and the file. None if an earlier import has told all that."""
    dates: list[Dated]
    new_thumbnail: tuple[bytes, int] | None = None
    """For a known item that had none."""
    folders: tuple[str, ...] = ()
    albums: tuple[AlbumPath, ...] = ()
    companions: list[Staged] = field(default_factory=list)

    def lacking_facts(self, created: Media, known: Details) -> Iterator[tuple[str, Any]]:
        """What the item does not have yet. A value is replaced only by one from a better source."""
        if not (facts := self.facts):
            return
        now, own, told = known.as_found(created), self.file.own, self.file.sidecar and self.file.sidecar.facts
        # A sidecar's values are noted even for a new item: another device may create it without them.
        noted = told if told and not known else Facts()
        is_settled = known.edited("date") or (known.found("date") and not (told and told.date))
        if not is_settled and (noted.date and now.date == self.dates[0].date or self._beats(now)):
            yield "date", list(self.dates[0].date)
        is_better = now.gps in (None, own.gps) and now.gps != facts.gps
        if facts.gps and known.edited("place") is None and (is_better or noted.gps == now.gps == facts.gps):
            yield "place", list(facts.gps)
        if now.dimensions is None and own.dimensions:
            yield "dimensions", list(own.dimensions)
        for name, value, in_file in (
            ("title", facts.title, own.title),
            ("description", facts.description, own.description),
            ("rating", str(facts.rating or ""), str(own.rating or "")),
            ("favorite", "true" * facts.favorite, ""),
            ("codec", facts.codec, ""),
            ("milliseconds", facts.milliseconds, None),
            ("motion", facts.motion and list(facts.motion), None),
        ):
            if value and (old := known.found(name)) != value and old in (None, in_file):
                yield name, value
        had = known.found("keywords") or ()
        if not {*had, *known.keywords()}.issuperset(facts.keywords):
            yield "keywords", list(dict.fromkeys((*had, *facts.keywords)))
        if known.found("camera") is None:  # Written even if empty, to say that the file has been read.
            yield "camera", facts.camera

    def _beats(self, now: Media) -> bool:
        """Whether the item's date is one of this file's worse ones. Any other came from a sidecar."""
        best, *worse = self.dates
        if best.gave(now.date):
            return False
        own = self.file.own.date
        as_first_release_read_it = own and formats.is_video(self.file.name) and Date(own.seconds, 0)
        return now.date in (now.modified, as_first_release_read_it) or any(
            each.gave(now.date) for each in worse
        )
