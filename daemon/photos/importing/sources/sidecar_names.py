"""Which sidecars of a folder may describe a file, going by their names.

Google Takeout names the sidecar of NAME.jpg by cutting NAME.jpg.supplemental-metadata to 46 characters
and adding .json. The middle part and the .jpg may be missing. The sidecar of NAME(1).jpg ends in
(1).json, and NAME-edited.jpg, with that word in the user's language, shares that of NAME.jpg.
"""

import contextlib
import json
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

from ramet.daemon.photos import formats
from ramet.daemon.photos.importing.sources.entry import Entry
from ramet.daemon.photos.importing.sources.source_file import RefusedError

_MIDDLE = ".supplemental-metadata"
_CUT_AT = 46
_LONGEST_FILE_NAME = 51
_MAX_TAKEOUT_JSON = 1 << 20
_JSON = re.compile(r"(.*?)(?:\((\d{1,9})\))?\.json", re.DOTALL)
_NUMBERED = re.compile(r"(.*)(\(\d+\))", re.DOTALL)
_SUFFIXED = re.compile(r"(.+)-([^-(]*)(\(\d+\))?", re.DOTALL)
_EDITED = (
    *("edited", "effects", "smile", "mix", "bearbeitet", "modifié", "modificato", "editado", "editada"),
    *("ha editat", "editat", "bewerkt", "redigeret", "redigert", "redigerad", "muokattu", "edytowane"),
    *("upraveno", "upravené", "szerkesztett", "düzenlendi", "изменено", "измененный", "編集済み", "수정됨"),
    *("已修改", "已编辑", "已編輯"),
)
_EDITED_FROM = (".heic", ".jpg", ".jpeg", ".png", ".dng")


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def _json_names(stem: str, ending: str) -> Iterator[str]:
    """Without the middle part, the likeliest first."""
    forms = [(stem, "")]
    if numbered := _NUMBERED.fullmatch(stem):
        forms.append((numbered[1], numbered[2]))
    for plain, number in forms:
        yield from (f"{plain}{ending}{number}.json", f"{plain}{number}.json")
    for plain, number in reversed(forms):
        cut = plain + ending
        while len((cut := cut[:-1]).encode(errors="replace")) >= _CUT_AT:
            yield f"{cut}{number}.json"


def _keys(name: str) -> set[str]:
    """A sidecar's name as it is, and without the middle part."""
    if match := _JSON.fullmatch(name := _key(name)):
        start, dot, middle = match[1].rpartition(".")
        if dot and _MIDDLE.startswith(dot + middle):
            return {name, start + name[match.end(1) :]}
    return {name}


def _cut_alike(sidecars: list[Entry]) -> Iterator[tuple[str, list[Entry]]]:
    """JSON files whose names were cut to the same start and then numbered, in the order of their numbers."""
    alike: dict[str, list[tuple[int, Entry]]] = {}
    for entry in sidecars:
        if (match := _JSON.fullmatch(_key(entry.name))) and len(match[1].encode(errors="replace")) >= _CUT_AT:
            alike.setdefault(match[1], []).append((int(match[2] or 0), entry))
    for start, numbered in alike.items():
        if len(dict(numbered)) == len(numbered) > 1:
            yield start, [entry for _, entry in sorted(numbered)]


def _whole_name(start: str, sidecar: Entry) -> str:
    """The cut name, continued from the title. Takeout may have replaced characters in the start."""
    with contextlib.suppress(RefusedError, ValueError, RecursionError, LookupError, TypeError):
        return start + _key(json.loads(sidecar.head(_MAX_TAKEOUT_JSON))["title"])[len(start) :]
    return start


def _cut_as_a_file(name: str) -> str:
    stem, ending = os.path.splitext(name)
    return stem[: _LONGEST_FILE_NAME - len(ending)] + ending


def _uncut_keys(sidecars: list[Entry]) -> Iterator[tuple[str, Entry]]:
    """The names that such JSON files would have had, where their photos' names still differ.

    Those photos are numbered apart from each other, so the JSON's own number would mislead.
    """
    for start, entries in _cut_alike(sidecars):
        whole = [_whole_name(start, entry) for entry in entries]
        for names in whole, list(map(_cut_as_a_file, whole)):
            seen: Counter[str] = Counter()
            for name, entry in zip(names, entries, strict=True) if len(set(names)) > 1 else ():
                yield f"{name}({seen[name]}).json" if seen[name] else f"{name}.json", entry
                seen[name] += 1


class SidecarNames:
    def __init__(self, sidecars: list[Entry]) -> None:
        self._named: dict[str, list[Entry]] = {}
        for entry in sidecars:
            for key in _keys(entry.name):
                self._named.setdefault(key, []).append(entry)
        for key, entry in _uncut_keys(list(dict.fromkeys(sidecars))):
            self._named.setdefault(key, [entry])
        self._has_json = any(name.endswith(".json") for name in self._named)

    def of(self, file: Entry) -> list[Entry]:
        """At most one of each format."""
        if not self._named or formats.is_adjustments(file.name):
            return []
        stem, ending = os.path.splitext(_key(file.name))
        found = [
            (self._json(file, stem, ending) or self._unnumbered(file, stem, ending))
            if self._has_json
            else None,
            self._first(file, iter((f"{stem}{ending}.xmp", f"{stem}.xmp"))),
            self._first(file, iter((f"{stem}.moi",))) if formats.is_video(file.name) else None,
        ]
        return [entry for entry in found if entry]

    def _json(self, file: Entry, stem: str, ending: str) -> Entry | None:
        found = self._first(file, _json_names(stem, ending))
        if found or not (edited := _SUFFIXED.fullmatch(stem)):
            return found
        is_cut = len(stem) >= _CUT_AT and any(word.startswith(edited[2]) for word in _EDITED)
        if edited[2] not in _EDITED and not is_cut:
            return None
        endings = (ending,) if formats.is_video(file.name) else (ending, *_EDITED_FROM)
        original = edited[1] + (edited[3] or "")
        return self._first(file, (name for each in endings for name in _json_names(original, each)))

    def _unnumbered(self, file: Entry, stem: str, ending: str) -> Entry | None:
        """A second edited copy is numbered, and so is one whose suffix was cut off. Neither has its own."""
        if not (numbered := _NUMBERED.fullmatch(stem)):
            return None
        is_copy = len(numbered[1]) >= _CUT_AT or numbered[1].rpartition("-")[2] in _EDITED
        return self._json(file, numbered[1], ending) if is_copy else None

    def _first(self, file: Entry, names: Iterator[str]) -> Entry | None:
        """Of namesakes, prefer the one that lies with the file and is spelled like it."""
        if not (found := next(filter(None, map(self._named.get, names)), None)):
            return None
        return max(
            found,
            key=lambda each: (each.holder == file.holder, len(os.path.commonprefix([each.name, file.name]))),
        )


def is_borrowed(sidecar: Entry, file: Entry) -> bool:
    """Whether it was found only by taking the file for an edited copy, which only Takeout's may be."""
    return _keys(sidecar.name).isdisjoint(_json_names(*os.path.splitext(_key(file.name))))


def lacks_the_number(sidecar: Entry, title: str, file: Entry) -> bool:
    """Whether it may as well be a namesake's, because this photo's own JSON is missing."""
    numbered = _NUMBERED.fullmatch(os.path.splitext(file.name)[0])
    return bool(numbered and numbered[2] not in title and not re.search(r"\(\d+\)", sidecar.name))


def differs_after_the_cut(title: str, file: Entry) -> bool:
    """Whether a JSON's title names another photo than this, whose name starts the same."""
    theirs, ours = (os.path.splitext(_key(name))[0][_CUT_AT:] for name in (title, file.name))
    return any(a != b and (a + b).isalnum() for a, b in zip(theirs, ours.partition("(")[0], strict=False))
