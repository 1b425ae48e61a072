"""XMP, in a sidecar or inside a file. It loads no decoder, so the daemon may use it."""

import contextlib
import re
from typing import Any
from xml.parsers import expat

from ramet.crdt.format.photos.details import RATINGS
from ramet.daemon.photos.reading.facts import Facts, as_keywords, long_text, parse_date, place

RAMET = "urn:ramet:xmp:1/"
NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "ramet": RAMET,
}
_PREFIXES = {uri: prefix for prefix, uri in NAMESPACES.items()} | {
    "http://www.digikam.org/ns/1.0/": "digiKam",
    "http://ns.google.com/photos/1.0/camera/": "camera",
    "http://ns.google.com/photos/1.0/container/item/": "item",
}
_DEFAULT_LANGUAGE = ("http://www.w3.org/XML/1998/namespace lang", "x-default")
# The first form is UTF-16, in which no name would be seen.
_WORTH_PARSING = re.compile(
    rb"\0<|:(?:title|description|subject|Rating|hierarchicalS|TagsL|GPSLat|Micro|Semantic)"
)
_DEGREES = re.compile(r"\s*([-+]?[\d.]+)(?:,([\d.]+))?(?:,([\d.]+))?\s*([NSEW]?)\s*", re.ASCII)
_MAX_DEPTH = 64

Values = dict[str, list[str]]


class _Collector:
    """Gathers each property's values under its usual prefix, whether it is an attribute or an element."""

    def __init__(self) -> None:
        self.values: Values = {}
        self._open: list[tuple[str, list[str], bool]] = []

    def start(self, name: str, attributes: dict[str, str]) -> None:
        if len(self._open) > _MAX_DEPTH:
            raise ValueError("it is nested too deeply")
        self._open.append((_prefixed(name), [], _DEFAULT_LANGUAGE in attributes.items()))
        for key, value in attributes.items():
            self._add(_prefixed(key), value, False)

    def text(self, text: str) -> None:
        self._open[-1][1].append(text)

    def end(self, _: str) -> None:
        name, parts, is_default = self._open.pop()
        if (text := "".join(parts)).strip():
            self._add(name, text, is_default)

    def _add(self, name: str, value: str, first: bool) -> None:
        around = [each for each, _, _ in self._open if not each.startswith(("rdf:", "?"))]
        nested = any(each.startswith("?:") for each, _, _ in self._open)
        # A struct, such as the record of an ingredient, may hold the properties of another picture.
        if not nested or name.startswith("item:"):
            values = self.values.setdefault(around[-1] if name == "rdf:li" and around else name, [])
            values.insert(0 if first else len(values), value)


def _prefixed(name: str) -> str:
    uri, _, local = name.rpartition(" ")
    return "?" if uri in ("adobe:ns:meta/", "") else f"{_PREFIXES.get(uri, '?')}:{local}"


def _refuse_doctype(*_: Any) -> None:
    raise ValueError("it declares entities")


def parse(packet: bytes) -> tuple[Values, bool]:
    """The values up to the first fault, and whether there was none."""
    parser, collector = expat.ParserCreate(namespace_separator=" "), _Collector()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = collector.start, collector.end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = collector.text, _refuse_doctype
    try:
        parser.Parse(packet.lstrip(), True)
    except (expat.ExpatError, ValueError, LookupError):
        return collector.values, False
    return collector.values, True


def embedded_facts(packet: Any, needs_date: bool) -> Facts:
    """Most packets hold nothing of use, and are not parsed."""
    packet = packet.encode(errors="replace") if isinstance(packet, str) else packet
    if isinstance(packet, bytes) and (needs_date or _WORTH_PARSING.search(packet)):
        return facts_in(parse(packet)[0])
    return Facts()


def facts_in(values: Values) -> Facts:
    def first(name: str) -> str:
        return values.get(name, [""])[0]

    dates = [first(name) for name in ("exif:DateTimeOriginal", "photoshop:DateCreated", "xmp:CreateDate")]
    with_times_first = sorted(dates, key=lambda text: len(text) <= len("2019-07-14"))
    # XMP allows a year or a month alone, as people give to old scans.
    with_times_first += (f"{text}-01-01"[:10] for text in dates if re.fullmatch(r"\d{4}(-\d\d)?", text))
    stars = first("xmp:Rating").strip().partition(".")[0]
    return Facts(
        date=next(filter(None, map(parse_date, with_times_first)), None),
        gps=place(_degrees(first("exif:GPSLatitude")), _degrees(first("exif:GPSLongitude"))),
        title=long_text(first("dc:title")),
        description=long_text(first("dc:description")),
        keywords=as_keywords(_keywords(values)),
        rating=RATINGS.get(stars),
        motion=_motion(values),
    )


def _keywords(values: Values) -> list[str]:
    """darktable also lists tags of its own, such as darktable|format|nef, and each part of them."""
    if "ramet:Item" in values:
        return values.get("dc:subject", [])
    paths = [path.split("|") for path in values.get("lr:hierarchicalSubject", ())]
    paths += [path.split("/") for path in values.get("digiKam:TagsList", ())]
    users = [path for path in paths if path[0] != "darktable"]
    own = {part for path in paths for part in path} - {part for path in users for part in path}
    if "dc:subject" not in values:
        return [path[-1] for path in users]
    return [word for word in values.get("dc:subject", ()) if word not in own and "darktable|" not in word]


def _degrees(text: str) -> float | None:
    """As 38,43.2N or 38,43,12N, or in decimal degrees."""
    if match := _DEGREES.fullmatch(text):
        with contextlib.suppress(ValueError):
            degrees = float(match[1]) + float(match[2] or 0) / 60 + float(match[3] or 0) / 3600
            return -degrees if match[4] in ("S", "W") else degrees
    return None


def _motion(values: Values) -> tuple[int, int] | None:
    """The video of a motion photo ends the file. Its offset is left at 0, as the file's size is not known."""
    lengths = values.get("camera:MicroVideoOffset", [])
    if "MotionPhoto" in values.get("item:Semantic", ()):
        lengths = values.get("item:Length", [])
    return (0, int(lengths[-1])) if lengths and re.fullmatch("[1-9][0-9]{0,11}", lengths[-1]) else None
