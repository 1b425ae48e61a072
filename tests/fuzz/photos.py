"""What an import parses: sidecars, names, zip files, and the parts of media files that no library reads."""

import io
import json

from ramet.crdt.format.photos.dates import Date
from ramet.crdt.format.photos.details import Details
from ramet.crdt.format.photos.ops import Code, body, is_well_formed
from ramet.crdt.format.photos.record import Media
from ramet.daemon.photos.importing.dating import dates_of
from ramet.daemon.photos.importing.pairing import Candidate
from ramet.daemon.photos.importing.report import Report
from ramet.daemon.photos.importing.sidecars import exported, takeout
from ramet.daemon.photos.importing.sidecars.reader import BrokenSidecarError, parse_json, parse_sidecar
from ramet.daemon.photos.importing.sources.archive import members
from ramet.daemon.photos.importing.sources.entry import Entry
from ramet.daemon.photos.importing.sources.folders import Folder
from ramet.daemon.photos.importing.sources.shots import shots_in
from ramet.daemon.photos.importing.sources.source_file import RefusedError
from ramet.daemon.photos.importing.staged import Staged
from ramet.daemon.photos.reading.facts import Facts
from ramet.daemon.photos.reading.motion import read_motion
from ramet.daemon.photos.reading.video_headers import read_headers
from ramet.daemon.platform.files import memory_file
from tests.daemon.photos import samples
from tests.fuzz.target import Target


def _check_ops(own, sidecar=None, name="x.jpg"):
    """A malformed op would stop the whole import."""
    dates, facts = dates_of(name, Date(0, 0), own, sidecar), sidecar.facts if sidecar else own
    media = Media(bytes(16), "x", dates[0].date, 1, bytes(32), Date(0, 0), facts.gps, None, own.dimensions)
    lacking = Staged("", Candidate(name, own, sidecar), media, facts, dates).lacking_facts(
        media, Details({}, {})
    )
    ops = [media.creation(), *(body(Code.MediaFactFound, media.id, *fact) for fact in lacking)]
    assert all(map(is_well_formed, ops))
    json.dumps(ops, ensure_ascii=False, default=repr).encode(), media.date.iso()


def _sidecar(name, *seeds):
    def decode(data):
        _check_ops(Facts(date=Date(1563112800, None)), parse_sidecar(name, data)[0])
        if name == "x.json":
            takeout.album_title(value := parse_json(data), True), exported.listed_albums(value)

    return Target(decode, lambda: list(seeds), (BrokenSidecarError,))


def names(data):
    listed = data.decode(errors="surrogateescape").split("/")
    list(shots_in(Folder("", (), [Entry.on_disk("", name) for name in listed], []), Report()))
    for name in listed:
        _check_ops(Facts(), name=name)


def archive(data):
    with memory_file("zip") as file:
        file.write(data)
        file.flush()
        for member in members(f"/proc/self/fd/{file.fileno()}"):
            assert not any(part == ".." or "/" in part for part in member.parts())
            assert sum(map(len, member.chunks())) == member.size and member.modified is not None


def headers(data):
    read_headers(io.BytesIO(data), facts := Facts(motion=(0, len(data) // 2)))
    read_motion(io.BytesIO(data), facts)
    assert not facts.motion or sum(facts.motion) <= len(data)
    _check_ops(facts)


def _videos():
    avchd = bytes.fromhex("47101110 17ee8c60f84d11d98cd60800200c9a66 4d44504d 02 182a201307 1904010101")
    dated = samples.video(0, "matroska", creation_time="2017-03-01T02:00:00Z")
    motion = samples.motion_photo(samples.video(), "samsung")
    return [samples.movie(), avchd.ljust(188) * 2, dated, samples.video(0, "asf", "wmv2"), motion]


_ITEM = '{"id": "a", "albums": [["x", "y"]], "place": [48.85, 2.35], "properties": {"k": "v"}, '
_ITEM += f'"covers": [["x"]], "groups": {{"{bytes(16).hex()}": ["x"]}}}}'
_XMP = samples.xmp(
    'xmp:Rating="4" exif:DateTimeOriginal="2001-05-17T11:00+02:00" '
    'exif:GPSLatitude="48,51.0N" exif:GPSLongitude="2,21,0E"',
    samples.bag("dc:subject", "a")
    + samples.bag("lr:hierarchicalSubject", "b|a")
    + f"<ramet:Item>{_ITEM}</ramet:Item>",
)
TARGETS = {
    "photos-xmp": _sidecar("x.xmp", _XMP),
    "photos-moi": _sidecar("x.moi", bytes.fromhex("5636 00000140 07db050f113a bb80")),
    "photos-json": _sidecar(
        "x.json",
        samples.takeout_json("a.jpg", people=[{"name": "x"}], geoData={"latitude": 1.5, "longitude": 2}),
        samples.photo_info("A", "Trips/USA", date="2019-07-04T16:24:01-04:00", keywords=["a"]),
        b'[{"SourceFile": "a", "EXIF:GPSLatitude": 3, "XMP:Subject": "a"}]',
        b'{"ramet_albums": [{"path": ["a"]}], "albumData": {"title": "a"}}',
    ),
    "photos-names": Target(
        names, lambda: [b"IMG_20190714_153001-edited(1).jpg/IMG.jpg.supp(1).json/a.MP~2"], ()
    ),
    "photos-zip": Target(
        archive, lambda: [samples.zipped({"a/b.jpg": b"x" * 99, "é.json": b"{}"})], (RefusedError,)
    ),
    "photos-headers": Target(headers, _videos, ()),
}
