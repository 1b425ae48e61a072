"""Reads the sidecars of a file, and makes one of them."""

import json
import os
import struct
from typing import Any

from ramet.daemon.photos import formats
from ramet.daemon.photos.importing.report import Report
from ramet.daemon.photos.importing.sidecars import apple, exported, takeout
from ramet.daemon.photos.importing.sidecars.sidecar import AlbumPath, Level, Sidecar, as_map
from ramet.daemon.photos.importing.sources.entry import Entry
from ramet.daemon.photos.importing.sources.shots import Shot
from ramet.daemon.photos.importing.sources.sidecar_names import (
    differs_after_the_cut,
    is_borrowed,
    lacks_the_number,
)
from ramet.daemon.photos.importing.sources.source_file import RefusedError
from ramet.daemon.photos.reading import xmp
from ramet.daemon.photos.reading.facts import Facts, parse_date, short_text

_MAX_SIZE = 64 << 20


class BrokenSidecarError(RefusedError):
    """It is not in the format that its extension names."""


def parse_sidecar(name: str, data: bytes) -> tuple[Sidecar | None, str]:
    """What it says, and the name of the file that it describes, if it tells."""
    match formats.extension(name):
        case ".xmp":
            values, is_whole = xmp.parse(data.rstrip(b"\0"))
            if not is_whole:
                raise BrokenSidecarError("it is not well-formed XML")
            ending = "".join(values.get("photoshop:SidecarForExtension", ())[:1])
            return exported.from_xmp(values), f"{os.path.splitext(name)[0]}.{ending}"
        case ".moi":
            return _from_moi(data), ""
    match parse_json(data):
        case {"uuid": str()} as info:
            return apple.from_photo_info(info), short_text(info.get("original_filename"))
        case [{"SourceFile": described} as tags]:
            return apple.from_tags(tags), short_text(described)
        case dict(info) if takeout.is_photo(info):
            return takeout.from_photo(info), short_text(info.get("title"))
    return None, ""


def parse_json(data: bytes) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        raise BrokenSidecarError("it is not valid JSON") from None


def _from_moi(data: bytes) -> Sidecar | None:
    """A camcorder's MOD or TOD video has no date of its own."""
    if not data.startswith(b"V6") or len(data) < 14:
        return None
    *minute, milliseconds = struct.unpack_from(">H4BH", data, 6)
    clock = "{:04}-{:02}-{:02} {:02}:{:02}:{:02}".format(*minute, milliseconds // 1000)
    return Sidecar("other", Facts(date=parse_date(clock)))


def _is_meant(file: Entry, shot: Shot, described: str) -> bool:
    """Whether IMG.xmp or IMG.json is for this file. Others of its name may be different photos.

    If the sidecar does not say, it is for the RAW file, or else the photo.
    """
    endings = {formats.extension(each.name) for each in shot.files}
    if formats.extension(described) in endings:
        return formats.extension(described) == formats.extension(file.name)
    if formats.is_media(described):
        return formats.is_video(described) == formats.is_video(file.name)
    for is_of_kind in formats.is_raw, formats.is_image:
        if any(is_of_kind(each.name) for each in shot.files):
            return is_of_kind(file.name)
    return True


class SidecarReader:
    """Serves one import, from several threads. A sidecar that cannot be read costs only what it says."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._album_files: dict[Entry, Any] = {}

    def read(self, file: Entry, shot: Shot) -> Sidecar | None:
        found = [sidecar for entry in shot.files[file] if (sidecar := self._read_one(entry, file, shot))]
        if not found:
            return None
        first, *others = sorted(found, key=lambda sidecar: sidecar.writer != "ramet")
        for other in others if first.writer != "ramet" else ():
            first.facts.fill(other.facts)
        return first

    def _read_one(self, entry: Entry, file: Entry, shot: Shot) -> Sidecar | None:
        try:
            sidecar, described = parse_sidecar(entry.name, entry.head(_MAX_SIZE))
        except RefusedError as error:
            self._report.unread_sidecars[entry.path] = str(error)
            return None
        if not sidecar:
            return None
        if (
            formats.extension(entry.name) == ".json"
            and sidecar.writer != "takeout"
            and is_borrowed(entry, file)
        ):
            return None
        if entry.name.lower().startswith(file.name.lower()) or formats.extension(entry.name) == ".moi":
            return sidecar
        if sidecar.writer == "takeout":
            if differs_after_the_cut(described, file):
                return None
            sidecar = sidecar._replace(is_guess=lacks_the_number(entry, described, file))
        return sidecar if _is_meant(file, shot, described) else None

    def folder_albums(self, shot: Shot, has_takeout_photo: bool) -> tuple[AlbumPath, ...]:
        """The Takeout album that the shot's folder stands for, if any."""
        for entry in shot.album_files:
            if entry not in self._album_files:
                self._album_files[entry] = self._read_json(entry, matters=has_takeout_photo)
            if title := takeout.album_title(self._album_files[entry], has_takeout_photo):
                return ((Level(takeout.numbered_like(os.path.dirname(entry.path), title)),),)
        return ()

    def listed_albums(self, shot: Shot) -> list[tuple[AlbumPath, list[str]]]:
        """What a shot without files says: albums, each with the assets that belong in it.

        Takeout sometimes puts only a photo's sidecar in its album, and the photo under its year.
        """
        if not shot.spare_sidecars:
            listed = self._read_json(shot.album_files[0], matters=True)
            return [(path, []) for path in exported.listed_albums(listed)]
        albums = self.folder_albums(shot, True)
        infos = (as_map(self._read_json(entry, matters=False)) for entry in shot.spare_sidecars)
        assets = [asset for info in infos if (asset := takeout.from_photo(info).asset)] if albums else []
        return [(albums[0], assets)] if assets else []

    def _read_json(self, entry: Entry, matters: bool) -> Any:
        try:
            return parse_json(entry.head(_MAX_SIZE))
        except RefusedError as error:
            if matters:
                self._report.unread_sidecars[entry.path] = str(error)
            return None
