"""Whether a video or a RAW file is part of the photo whose name it shares. The name alone is not enough."""

from typing import NamedTuple

from ramet.daemon.photos import formats
from ramet.daemon.photos.importing.sidecars.sidecar import Sidecar
from ramet.daemon.photos.reading.facts import Facts

_LONGEST_LIVE_MILLISECONDS = 6000
_SAME_SHOT_SECONDS = 2
_FARTHEST_ZONE_SECONDS = 15 * 3600


class Candidate(NamedTuple):
    name: str
    own: Facts
    """What the file itself says."""
    sidecar: Sidecar | None

    def has_sidecar_from(self, writer: str) -> bool:
        return self.sidecar is not None and self.sidecar.writer == writer

    @property
    def asset(self) -> str:
        return self.sidecar.asset if self.sidecar else ""


def is_companion(photo: Candidate, other: Candidate, namesakes: list[Candidate]) -> bool:
    """`namesakes` are all the photos of that name. One that has the video's identifier rules out the rest."""
    if photo.has_sidecar_from("ramet") and other.has_sidecar_from("ramet"):
        return photo.asset == other.asset
    if photo.sidecar and other.sidecar and photo.sidecar.is_trashed != other.sidecar.is_trashed:
        return False
    if formats.is_raw(other.name):
        return _is_raw_of(photo, other)
    if other.own.live_id and any(each.own.live_id == other.own.live_id for each in namesakes):
        return photo.own.live_id == other.own.live_id
    return _is_video_of(photo, other)


def _taken_within(seconds: int, one: Candidate, other: Candidate) -> bool:
    """True also if either has no date."""
    ours, theirs = one.own.date, other.own.date
    return not ours or not theirs or abs(ours.seconds - theirs.seconds) <= seconds


def _is_raw_of(photo: Candidate, raw: Candidate) -> bool:
    """A RAW file whose tags cannot be read is taken by its name."""
    if formats.mime_type(photo.name) not in ("image/jpeg", "image/heic", "image/heif"):
        return False
    return bool(photo.own.date or not raw.own.date) and _taken_within(_SAME_SHOT_SECONDS, photo, raw)


def _is_video_of(photo: Candidate, video: Candidate) -> bool:
    if photo.own.live_id and video.own.live_id:
        return False
    if photo.has_sidecar_from("apple") and video.has_sidecar_from("apple"):
        return bool(photo.asset) and photo.asset == video.asset
    if (photo.sidecar and photo.sidecar.is_live) or formats.extension(video.name) == formats.MOTION:
        return True
    # Takeout writes a sidecar for every video that is an item of its own.
    is_part = photo.own.motion or (photo.has_sidecar_from("takeout") and not video.sidecar)
    is_short = (video.own.milliseconds or 0) <= _LONGEST_LIVE_MILLISECONDS
    return bool(is_part) and is_short and _taken_within(_FARTHEST_ZONE_SECONDS, photo, video)
