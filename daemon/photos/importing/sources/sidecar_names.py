"""Which sidecars of a folder may describe a file, going by names alone.

Google Takeout names the sidecar of NAME.jpg by cutting NAME.jpg.supplemental-metadata to 46 characters
and adding .json. The middle part and the .jpg may be missing. The sidecar of NAME(1).jpg ends in
(1).json, and NAME-edited.jpg, with that word in the user's language, shares that of NAME.jpg.
"""

import os
import re
import unicodedata
from collections.abc import Iterator

from ramet.daemon.photos import formats
from ramet.daemon.photos.importing.sources.entry import Entry

_MIDDLE = ".supplemental-metadata"
_CUT_AT = 46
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
    """The likeliest first."""
    forms = [(stem, "")]
    if numbered := _NUMBERED.fullmatch(stem):
        forms.append((numbered[1], numbered[2]))
    for plain, number in forms:
        for start in plain + ending, plain:
            for length in range(len(_MIDDLE), -1, -1):
                yield f"{start}{_MIDDLE[:length]}{number}.json"
    for plain, number in reversed(forms):
        cut = plain + ending
        while len((cut := cut[:-1]).encode(errors="replace")) >= _CUT_AT:
            yield f"{cut}{number}.json"


class SidecarNames:
    def __init__(self, sidecars: list[Entry]) -> None:
        self._named: dict[str, list[Entry]] = {}
        for entry in sidecars:
            self._named.setdefault(_key(entry.name), []).append(entry)
        self._has_json = any(name.endswith(".json") for name in self._named)

    def of(self, file: Entry) -> list[Entry]:
        """At most one of each format."""
        if not self._named or formats.is_adjustments(file.name):
            return []
        stem, ending = os.path.splitext(_key(file.name))
        found = [
            self._json(file, stem, ending) if self._has_json else None,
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
    return _key(sidecar.name) not in _json_names(*os.path.splitext(_key(file.name)))
