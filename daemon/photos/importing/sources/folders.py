"""Lists what an import was given, as folders. The parts of one Google Takeout are put back together."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ramet.daemon.photos import formats
from ramet.daemon.photos.importing.report import Report
from ramet.daemon.photos.importing.sources.archive import members
from ramet.daemon.photos.importing.sources.entry import Entry
from ramet.daemon.photos.importing.sources.source_file import RefusedError
from ramet.daemon.photos.importing.sources.unknown import why_not_unpacked

_TAKEOUT_FOLDER = re.compile(r".*/(?:Takeout|[Tt]akeout[ _-]?\(?\d[^/]*)/(.*)", re.DOTALL)
_TAKEOUT_NAME = re.compile(r"takeout-\d{8}T\d{6}Z", re.I)
_TAKEOUT_PART = re.compile(r"(.*/takeout[^/]*?)(?:-\d+)+(?: ?\(\d+\))?\.zip", re.I | re.DOTALL)


class Folder(NamedTuple):
    path: str
    names: tuple[str, ...]
    """From the folder or zip file that was named down to this one."""
    entries: list[Entry]
    nearby: list[Entry]
    """Sidecars that were not named, but may describe files that were."""


def _is_wanted(name: str, is_folder: bool, report: Report) -> bool:
    """Leaves out hidden files, and what a Mac or a NAS keeps for itself."""
    if name.startswith("._") or name in ("@eaDir", "__MACOSX"):
        return False
    if name.startswith(".") and (is_folder or formats.is_media(name)):
        report.ignore("", "hidden")
    return not name.startswith(".")


def walk(root: str, report: Report, entering: Callable[[str], object] = len) -> Iterator[Folder]:
    """Follows no link."""
    waiting: list[tuple[str, tuple[str, ...]]] = [(root, (os.path.basename(root) or "photos",))]
    while waiting:
        folder = Folder(*waiting.pop(), [], [])
        try:
            entering(folder.path)
            with os.scandir(folder.path) as listing:
                entries = sorted(listing, key=lambda entry: entry.name, reverse=True)
            for entry in entries:
                if not _is_wanted(entry.name, is_folder := entry.is_dir(follow_symlinks=False), report):
                    continue
                if is_folder:
                    waiting.append((entry.path, (*folder.names, entry.name)))
                elif entry.is_file(follow_symlinks=False):
                    folder.entries.append(Entry(entry.name, entry.path, folder.path))
                else:
                    report.ignore("", "links and devices")
        except OSError as error:
            report.fail(folder.path, error.strerror or str(error))
        yield folder


def _unzip(path: str, above: tuple[str, ...], report: Report) -> list[Folder]:
    folders: dict[tuple[str, ...], Folder] = {}
    try:
        found = members(path)
    except RefusedError as refusal:
        report.fail(path, str(refusal))
        return []
    for member in found:
        *names, name = member.parts() or ["unnamed"]
        if not all(_is_wanted(each, True, report) for each in names) or not _is_wanted(name, False, report):
            continue
        if member.is_link:
            report.ignore("", "links and devices")
            continue
        shown = tuple(names) or (os.path.splitext(os.path.basename(path))[0],)
        folder = folders.setdefault(tuple(names), Folder("/".join((path, *names)), above + shown, [], []))
        folder.entries.append(Entry(name, f"{folder.path}/{name}", path, member))
    return list(folders.values())


def _listed(directory: str) -> list[Entry]:
    with contextlib.suppress(OSError):
        return [Entry.on_disk(directory, name) for name in sorted(os.listdir(directory))]
    return []


def _sidecars(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if formats.is_sidecar(entry.name)]


def _other_parts(zips: list[str]) -> Iterator[Folder]:
    """The sidecars in those zip files of the same Takeouts that lie beside these, and were not named."""
    for takeout in sorted({part[1] for path in zips if (part := _TAKEOUT_PART.fullmatch(path))}):
        for entry in _listed(os.path.dirname(takeout)):
            if (
                (part := _TAKEOUT_PART.fullmatch(entry.path))
                and part[1] == takeout
                and entry.path not in zips
            ):
                for folder in _unzip(entry.path, (), Report()):
                    yield folder._replace(entries=[], nearby=_sidecars(folder.entries))


def _joined(folders: list[Folder]) -> list[Folder]:
    """Takeout cuts its parts anywhere, even between a photo and its sidecar."""
    joined: dict[tuple[str, str], Folder] = {}
    for folder in folders:
        inner = _TAKEOUT_FOLDER.fullmatch(folder.path)
        takeout = "".join(_TAKEOUT_NAME.findall(folder.path)[-1:])
        first = joined.setdefault((takeout, inner[1] if inner else folder.path), folder)
        if first is not folder:
            first.entries.extend(folder.entries)
            first.nearby.extend(folder.nearby)
    return list(joined.values())


def find_folders(paths: list[str], report: Report) -> list[Folder]:
    """A zip file is opened if it is named, or if it lies in a folder and has the name of a Takeout."""
    folders: list[Folder] = []
    zips: dict[str, tuple[str, ...]] = {}
    named: dict[str, list[Entry]] = {}
    for path in dict.fromkeys(map(os.path.normpath, paths)):
        if os.path.isdir(path):
            folders += walk(path, report)
        elif formats.is_zip(path):
            zips[path] = ()
        elif formats.is_media(path) or formats.is_sidecar(path):
            named.setdefault(os.path.dirname(path), []).append(Entry.on_disk(*os.path.split(path)))
        else:
            unknown = "its extension is not that of a known photo or video format"
            report.fail(path, why_not_unpacked(path) or unknown)
    for folder in folders:
        for entry in [each for each in folder.entries if each.name.lower().startswith("takeout")]:
            if formats.is_zip(entry.name):
                folder.entries.remove(entry)
                zips.setdefault(entry.path, folder.names)
    folders += (Folder(path, (), entries, _sidecars(_listed(path))) for path, entries in named.items())
    for path, above in sorted(zips.items()):
        folders += _unzip(path, above, report)
    return _joined([*folders, *_other_parts(list(zips))])
