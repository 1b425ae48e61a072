"""Short histories of each kind of space, as the real authors write them."""

import functools
from pathlib import Path

from ramet.crdt.format.logs.ops import Append
from ramet.crdt.format.photos.ops import Code, body
from ramet.crdt.state import Op
from tests.crdt.format.notes.devices import Device, sharing
from tests.crdt.format.photos.model import IDS, creation, dot, ops_of
from tests.formats import merges

PAGE = "title:: Plan\n- one two three\n\t- four five\n\t  id:: 1\n- six seven\n- eight nine\n- ten\n"
_EDITS = [
    (PAGE.replace("two", "2"), PAGE.replace("two", "zwei").replace("- ten\n", "")),
    (PAGE.replace("- six seven\n", "") + "- six seven\n", PAGE.replace("seven", "seven\n\t- new")),
    (PAGE.replace("- eight", "\t- eight"), PAGE.replace("\n", "\r\n") + "- last"),
    (PAGE + "- same\n- mine\n", PAGE.replace("Plan", "Other") + "- same\n"),
    ("- ten\n", PAGE.replace("four five", "four and five")),
]


_RELEASE = Path(merges.__file__).parent / "releases" / "0.1.0"


@functools.cache
def released(kind):
    """About 40 of the merges that a release made, spread over its corpus."""
    cases = [ops for each, _, ops, _ in merges.read(_RELEASE) if each == kind]
    return [[Op(*op) for op in ops] for ops in cases[:: len(cases) // 40 + 1]]


def _two_devices(files):
    a, b = Device("a"), Device("b")
    sharing(a, b, files)
    return a, b


def _edited_apart(path, first, ours, theirs):
    a, b = _two_devices({path: first})
    a.write(path, ours), b.write(path, theirs)
    a.pull(b)
    return a


@functools.cache
def pages():
    """Devices with one page, edited apart and then once more."""
    devices = [_edited_apart("p.md", PAGE, *edits) for edits in _EDITS]
    for device in devices:
        device.write("p.md", "- top\n" + device.files()["p.md"].replace("nine", "9"))
    twin, other = Device("a"), Device("b")
    twin.write("p.md", PAGE), other.write("p.md", PAGE.replace("six", "6"))
    twin.pull(other)
    twin.write("p.md", PAGE.replace("eight nine", "eight or nine"), additive=True)
    return [*devices, twin]


@functools.cache
def notes():
    json = _edited_apart(".obsidian/app.json", '{"a": 1, "b": 1}', '{"a": 2, "b": 1}', '{"a": 1, "b": 2}')
    binary = _edited_apart("x.bin", b"\0a", b"\0b", b"\0" * 300_000)
    a, b = _two_devices({"d/e/p.md": "one\n", "f/q.md": "two\n", "r.md": "three\n"})
    (
        a.move("d", "f/d"),
        a.move("r.md", "f/s.md"),
        a.delete("f/q.md"),
        a.write("f/s.md", "3\n", executable=True),
    )
    b.move("f", "d/f"), b.write("d/f/q.md", "2\n"), b.delete("d/e"), b.delete("r.md")
    for path in "f", "f/s.md":
        a.commit(lambda draft, path=path: draft.change_privacy(a.entry(path).version, 3))
    a.pull(b)
    return [*pages(), json, binary, a]


def photos():
    a, b, c, d = IDS
    return ops_of(
        creation(a, aae=b, thumbnail=[b"t" * 32, 3]),
        creation(b),
        creation(c, seconds=9),
        creation(c, "again.jpg"),
        body(Code.MediaRename, a, "name"),
        body(Code.MediaPropsUpdate, a, "key", "value"),
        body(Code.MediaTrashSet, c, True),
        body(Code.ApplePhotosResourceOriginAdded, a, "asset", [7, 60], "photo", "x.jpg"),
        body(Code.AlbumCreation, a, "album", None),
        body(Code.AlbumCreation, b, "inner", a),
        body(Code.ApplePhotosCollectionLinkAdded, a, "collection", "album"),
        body(Code.AlbumMediaAdd, a, a),
        body(Code.AlbumMediaAdd, b, c),
        body(Code.AlbumMediaRemove, b, c, [dot(12)]),
        body(Code.AlbumRename, a, "renamed"),
        body(Code.AlbumReparent, a, b),
        body(Code.AlbumThumbnailSet, a, a),
        body(Code.GroupCreation, d, a),
        body(Code.GroupMediaAdd, d, a),
        body(Code.GroupMediaRemove, d, a, [dot(1)]),
        body(Code.GroupDeletion, c),
        body(Code.MediaDateSet, a, [70, -60]),
        body(Code.MediaPlaceSet, a, [1.0, 2.0]),
        body(Code.MediaKeywordSet, a, "word", True),
        body(Code.MediaFactFound, a, "keywords", ["found"]),
        body(Code.MediaFactFound, c, "date", [8, None]),
        body(Code.MediaThumbnailAdded, c, [b"u" * 32, 4]),
        body(Code.AlbumDeletion, c),
        body(Code.MediaDeletion, [b]),
    )


def logs():
    return ops_of(*(Append(2, b"records", bytes(16), 2 * count).body() for count in range(1, 5)))
