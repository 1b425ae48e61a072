"""Puts together the files of a folder that may belong to one shot, and finds their sidecars."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from ramet.daemon.photos import formats
from ramet.daemon.photos.importing.report import Report
from ramet.daemon.photos.importing.sources.entry import Entry
from ramet.daemon.photos.importing.sources.folders import Folder, find_folders
from ramet.daemon.photos.importing.sources.sidecar_names import SidecarNames
from ramet.daemon.photos.importing.sources.unknown import why_it_matters

# iOS writes the adjustments of IMG_0001 as IMG_0001.AAE and IMG_O0001.AAE.
_ORIGINAL_ADJUSTMENTS = re.compile(r"^img_o(?=\d)")
# A Pixel writes X.MP.jpg with X.MP, and X.RAW-01.COVER.jpg with X.RAW-02.ORIGINAL.dng.
_PIXEL_ROLE = re.compile(r"\.mp(?=(?:\(\d+\))?$)|\.raw-0\d\.[a-z.]+")
_MAX_ALBUM_FILES = 8


class Shot(NamedTuple):
    """Files of one folder whose names differ only in the extension. They may still be unrelated."""

    files: dict[Entry, list[Entry]]
    """Each with the sidecars that its name suggests."""
    folders: tuple[str, ...]
    """From the folder that was named down to this one."""
    album_files: tuple[Entry, ...]
    """JSON files that describe no photo, and so may describe the folder."""
    spare_sidecars: tuple[Entry, ...] = ()
    """For a shot without files: those whose photo is not in this folder."""

    def paths(self) -> list[str]:
        return sorted({each.path for file, sidecars in self.files.items() for each in (file, *sidecars)})


def _stem(name: str) -> str:
    stem, ending = os.path.splitext(name.lower())
    if ending == formats.ADJUSTMENTS:
        return _ORIGINAL_ADJUSTMENTS.sub("img_", stem)
    if ending.startswith(".mp~"):
        return stem.removesuffix(ending) + ending
    return _PIXEL_ROLE.sub("", stem)


def shots_in(folder: Folder, report: Report, strict: bool = False) -> Iterator[Shot]:
    """With `strict`, a file that looks like a picture and is of no known format counts as failed."""
    media, sidecars = [], []
    for entry in sorted(folder.entries, key=lambda entry: entry[:3]):
        if formats.is_media(entry.name):
            media.append(entry)
        elif formats.is_sidecar(entry.name):
            sidecars.append(entry)
        elif strict and (reason := why_it_matters(entry)):
            report.fail(entry.path, reason)
        else:
            report.ignore(entry.name)
    names = SidecarNames([*sidecars, *folder.nearby])
    by_stem: dict[str, dict[Entry, list[Entry]]] = {}
    for entry in media:
        by_stem.setdefault(_stem(entry.name), {})[entry] = names.of(entry)
    used = {sidecar for files in by_stem.values() for found in files.values() for sidecar in found}
    spare = (
        each for each in (*sidecars, *folder.nearby) if each not in used and _may_name_an_album(each.name)
    )
    album_files = tuple(sorted(spare, key=lambda each: len(each.name))[:_MAX_ALBUM_FILES])
    for entry in sidecars:
        if entry.name == formats.ALBUM_LIST:
            yield Shot({}, folder.names, (entry,))
        elif entry not in used and not (media and entry in album_files and entry.name.startswith("metadata")):
            report.ignore(entry.name)
    if album_files and (
        unused := [each for each in sidecars if each not in used and each not in album_files]
    ):
        yield Shot({}, folder.names, album_files, tuple(unused))
    for files in by_stem.values():
        yield Shot(files, folder.names, album_files)


def _may_name_an_album(name: str) -> bool:
    """Takeout calls that file metadata.json in the user's language."""
    return re.fullmatch(r"[^.\d_]+(\(\d+\))?\.json", name) is not None and name != formats.ALBUM_LIST


def find_shots(paths: list[str], report: Report) -> list[Shot]:
    return [shot for folder in find_folders(paths, report) for shot in shots_in(folder, report, strict=True)]
