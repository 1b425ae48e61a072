"""What an export writes beside the originals: an XMP file for each, and a list of the albums."""

import hashlib
import html
import json
import re
from collections.abc import Collection, Iterable

from ramet.crdt.format.photos.collections import album_key, group_key
from ramet.crdt.format.photos.record import Media
from ramet.crdt.format.photos.state import PhotosState
from ramet.daemon.photos.reading.xmp import NAMESPACES

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_SEAL = b"<!-- Written by ramet, which updates it unless it was changed: %s -->\n"
_ALBUM_LIST_START = b'{\n "ramet_albums": ['


def _sealed(text: bytes) -> bytes:
    return text + _SEAL % hashlib.sha256(text).hexdigest()[:16].encode()


def is_ours(data: bytes) -> bool:
    """Whether an export wrote this, and may replace it."""
    return data.startswith(_ALBUM_LIST_START) or data == _sealed(data[: -len(_sealed(b""))])


def _text(text: str) -> str:
    return html.escape(_NOT_IN_XML.sub("\ufffd", text), quote=False).replace("\r", "&#13;")


def _alternative(text: str) -> str:
    return text and f'<rdf:Alt><rdf:li xml:lang="x-default">{_text(text)}</rdf:li></rdf:Alt>'


def _bag(texts: Iterable[str]) -> str:
    items = "".join(f"<rdf:li>{_text(text)}</rdf:li>" for text in texts)
    return items and f"<rdf:Bag>{items}</rdf:Bag>"


def _degrees(value: float, hemispheres: str) -> str:
    degrees, minutes = divmod(round(abs(value) * 60, 8), 60)
    return f"{degrees:.0f},{minutes:.8f}{hemispheres[value < 0]}"


class Describer:
    """Describes items for one export. It names only `albums`, so sharing one album reveals no other."""

    def __init__(self, state: PhotosState, albums: Collection[bytes]) -> None:
        self._state = state
        collections, paths = state.collections, state.collections.paths()
        names: dict[bytes | None, list[str]] = {None: []}
        for album, parent in collections.albums.items():
            names[album] = [*names[parent], paths[album][len(paths[parent]) + 1 if parent else 0 :]]
        self._paths = {album_key(album): names[album] for album in albums}
        self._files: dict[bytes, list[str]] = {key: [] for key in self._paths}
        self._album_of = {key: key for key in self._paths} | {
            group_key(group): album_key(album)
            for group, album in collections.groups.items()
            if album in albums
        }
        self._covered_by: dict[bytes | None, list[list[str]]] = {}
        for album in sorted(albums):
            self._covered_by.setdefault(collections.chosen_cover(album), []).append(names[album])

    def albums_of(self, item: bytes) -> list[bytes]:
        """An item in a group counts as in the group's album."""
        holding = self._state.collections.holding.get(item, ())
        return list({self._album_of[key]: None for key in holding if key in self._album_of})

    def note_file(self, albums: list[bytes], path: str) -> None:
        for album in albums:
            self._files[album].append(path)

    def has_albums(self) -> bool:
        return bool(self._paths)

    def album_list(self) -> bytes:
        albums = [{"path": path, "files": self._files[key]} for key, path in self._paths.items()]
        albums.sort(key=lambda album: album["path"])
        return json.dumps({"ramet_albums": albums}, indent=1, ensure_ascii=False).encode()

    def xmp(self, item: Media) -> bytes:
        """Standard properties for any program, and `ramet:Item` for what they cannot hold."""
        details = self._state.media.details(item.id)
        albums, keywords = sorted(self._paths[key] for key in self.albums_of(item.id)), details.keywords()
        properties = details.properties()
        standard = {"title", "description", "keywords", *["rating"] * bool(details.rating())}
        holding = self._state.collections.holding.get(item.id, ())
        groups = [key for key in holding if key in self._album_of and key not in self._paths]
        own = {
            "id": item.id.hex(),
            "albums": sorted(self._paths[key] for key in holding if key in self._paths),
            "covers": self._covered_by.get(item.id, []),
            "groups": {key[1:].hex(): self._paths[self._album_of[key]] for key in groups},
            "place": item.gps,
            "favorite": details.is_favorite(),
            "properties": {key: properties[key] for key in sorted(properties.keys() - standard)},
        }
        values = {
            "exif:DateTimeOriginal": item.date.iso(),
            "photoshop:DateCreated": item.date.iso(),
            "exif:GPSLatitude": item.gps and _degrees(item.gps[0], "NS"),
            "exif:GPSLongitude": item.gps and _degrees(item.gps[1], "EW"),
            "xmp:Rating": details.rating(),
            "dc:title": _alternative(details.text("title")),
            "dc:description": _alternative(details.text("description")),
            "dc:subject": _bag(keywords),
            "lr:hierarchicalSubject": _bag([*keywords, *("|".join(("Albums", *path)) for path in albums)]),
            "ramet:Item": _text(json.dumps(own)),
        }
        spaces = "".join(f'\n   xmlns:{name}="{uri}"' for name, uri in NAMESPACES.items() if name != "rdf")
        lines = [
            '<?xml version="1.0" encoding="UTF-8"?>',
            '<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="ramet">',
            f' <rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}">',
            f'  <rdf:Description rdf:about=""{spaces}>',
            *(f"   <{name}>{value}</{name}>" for name, value in values.items() if value),
            "  </rdf:Description>\n </rdf:RDF>\n</x:xmpmeta>\n",
        ]
        return _sealed("\n".join(lines).encode())
