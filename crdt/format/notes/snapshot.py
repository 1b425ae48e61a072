"""The notes state as bytes: the main topic's ops as they are, and the views in columns."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import cbor2

from ramet.crdt.clock import DOT_SIZE, Dot
from ramet.crdt.format.notes.entry import key_of
from ramet.crdt.format.notes.names import is_safe
from ramet.crdt.format.notes.tree.view import View
from ramet.crdt.plain import load_plain

FORMAT = 1
_TYPES = (bytes, int, bytes, bytes, bytes, int, int, int)
_TOPICS_AT_ONCE = 2048


def pack_ops(ops: Iterable[tuple[Dot, Any]]) -> bytes:
    """Encode ops so that the result can be appended to earlier results."""
    return b"".join(map(cbor2.dumps, ops))


def unpack_ops(data: bytes) -> list[tuple[Dot, Any]]:
    ops = [(dot, body) for dot, body in load_plain(b"\x9f%b\xff" % data)]
    if not all(type(dot) is bytes and len(dot) == DOT_SIZE for dot, _ in ops):
        raise ValueError("the snapshot holds a malformed dot")
    return ops


def packing(
    main_ops: bytes, views: dict[bytes, tuple[View, ...]], blobs: dict[bytes, int]
) -> Iterator[bytes]:
    """Yields empty pieces as it works, and then all the bytes. The arguments must not change meanwhile."""
    columns: list[list[bytes]] = [[] for _ in _TYPES]
    folders: dict[Dot, int] = {}
    unshown: list[bytes] = []
    topics = iter(views.items())
    while some := list(islice(topics, _TOPICS_AT_ONCE)):
        unshown += (topic for topic, of_topic in some if not of_topic)
        fields = zip(*(view for _, of_topic in some for view in of_topic), strict=True)
        for number, values in enumerate(fields):
            items = [folders.setdefault(each, len(folders)) for each in values] if number == 1 else values
            columns[number].append(_encoded_items(items))
        yield b""
    before, after = map(cbor2.dumps, (FORMAT, main_ops, list(folders))), map(cbor2.dumps, (unshown, blobs))
    table = _array(piece for column in columns for piece in _array(column))
    yield b"".join(_array([*before, *table, *after]))


def _encoded_items(items: Sequence[Any]) -> bytes:
    """Their array without its head, which is as long as the encoding of their number."""
    return cbor2.dumps(items)[len(cbor2.dumps(len(items))) :]


def _array(encoded: Iterable[bytes]) -> list[bytes]:
    """The pieces of an array that does not state its length."""
    return [b"\x9f", *encoded, b"\xff"]


def unpack(data: bytes) -> tuple[bytes, dict[bytes, tuple[View, ...]], dict[bytes, int]]:
    """Checks types and names, since a snapshot may come from a peer."""
    version, main_ops, folders, columns, unshown, blobs = load_plain(data)
    typed = [*zip(columns, _TYPES, strict=True), ([main_ops, *folders, *unshown], bytes)]
    typed += [(blobs.keys(), bytes), (blobs.values(), int)]
    if version != FORMAT or any(set(map(type, column)) - {kind} for column, kind in typed):
        raise ValueError("not a snapshot of notes")
    if not all(map(is_safe, columns[2])):
        raise ValueError("the snapshot holds an unsafe file name")
    columns[1] = [folders[index] for index in columns[1]]
    views: dict[bytes, tuple[View, ...]] = dict.fromkeys(unshown, ())
    for view in map(View._make, zip(*columns, strict=True)):
        topic = key_of(view.version)
        views[topic] = (*views[topic], view) if topic in views else (view,)
    return main_ops, views, blobs
