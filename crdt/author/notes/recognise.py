"""Placing a file found on disk in the history, for a device that joins with its own copy."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import count, takewhile
from operator import itemgetter

from ramet.crdt.author.page.compacted import by_checksum, restored_rows
from ramet.crdt.author.page.compare import distance
from ramet.crdt.clock import Dot
from ramet.crdt.format.notes.content import Form
from ramet.crdt.format.notes.entry import (
    FILE,
    FOLDER,
    ROOT_KEY,
    Version,
    dots_of,
    is_folder,
    key_of,
    make_version,
)
from ramet.crdt.format.notes.names import derive_key
from ramet.crdt.format.notes.ops import FOLDED
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.format.page.lines import FOLDED_MARK
from ramet.crdt.format.page.syntax.text import join, split

_SAMPLES = 12
_STARTS = 3


def topics_at(state: NotesState, path: bytes) -> list[bytes]:
    """The file shown at `path`, then those that were created there, newest first."""
    topics = created_at(state, path)
    if (entry := state.entry(path)) and not is_folder(entry.version):
        topics.append(key_of(entry.version))
    return list(dict.fromkeys(reversed(topics)))


def created_at(state: NotesState, path: bytes) -> list[bytes]:
    *folders, name = path.split(b"/")
    keys, above = [ROOT_KEY], b""
    for folder in folders:
        above += b"/" + folder
        keys = [
            key
            for parent in keys
            for key in _known(FOLDER, parent, folder, state.folders.with_key.__contains__)
        ]
        shown = state.entry(above[1:])
        if shown and shown.version.startswith(FOLDER) and key_of(shown.version) not in keys:
            keys.append(key_of(shown.version))
    return [topic for parent in keys for topic in _known(FILE, parent, name, state.views.__contains__)]


def match(state: NotesState, path: bytes, content_hash: bytes) -> Version | None:
    """A version with these bytes, of a file that is or was at `path`."""
    if (entry := state.entry(path)) and entry.hash == content_hash:
        return entry.version
    for topic in topics_at(state, path):
        for _, view in state.wanted(topic):
            if view.hash == content_hash and view.version.startswith(FILE):
                return view.version
        if dots := [dot for dot, save in state.logs.get(topic).saves.items() if save.hash == content_hash]:
            return FILE + topic + max(dots)
    return None


def match_merge(state: NotesState, topics: list[bytes], data: bytes) -> Version | None:
    """A merge with these bytes, of one of these pages. No op has the hash of one.

    Compaction may have dropped some of its lines: only `state.read` tells if the log still has these bytes.
    """
    for topic in topics:
        if heads := state.logs.get(topic).heads:
            version = closest(state, make_version(FILE, topic, heads), data)
            if data in (state.read(version), _texts_beside(state, data)(version)):
                return version
    return None


def closest(state: NotesState, current: Version, data: bytes, former: Version | None = None) -> Version:
    """The version of a page that `data` most likely came from. For other files, `current`.

    `former` is a version that the file on disk once held. Lines of that count as old, and not as typed anew.
    """
    topic = key_of(current)
    log = state.logs.get(topic)
    if not log.knows(dots_of(current)) or state.page(current) is None:
        return current
    saves = sorted(log.ancestry(dots_of(current), one_page=True).items())
    versions: list[Version] = []
    for dot, save in saves:
        if save.form == Form.PAGE and not save.flags & FOLDED:
            merged = [save.parents] if len(save.parents) > 1 else []
            versions += (make_version(current[:1], topic, heads) for heads in (*merged, [dot]))
    versions = list(dict.fromkeys([*versions, current]))
    held = (state.read(each) or b"" for each in (current, former) if each)
    shared = set(data.splitlines()).intersection(b"\n".join(held).splitlines())
    measure = cache(partial(_distance, state, _texts_beside(state, data), data, shared))
    distances: dict[int, float] = {}
    # Sample the history, then sample again around the best, so that a long one costs few renders.
    low, high = 0, len(versions) - 1
    while True:
        step = max(1, (high - low) // _SAMPLES)
        for index in (*range(low, high, step), high):
            if index not in distances:
                distances[index] = measure(versions[index])
        best = min(distances, key=lambda index: (distances[index], -index))
        if step == 1:
            nearby = versions[max(0, best - _SAMPLES) : min(best + _SAMPLES, len(versions) - 1)]
            dots = {dot for each in nearby for dot in dots_of(each)}
            # A merge can only grow, so the search starts from each of the closest few.
            starts = sorted(distances, key=lambda index: (distances[index], -index))[
                : _STARTS if distances[best] else 1
            ]
            return min(
                (_closest_merge(state, versions[each], dots, measure) for each in starts), key=itemgetter(0)
            )[1]
        low, high = max(0, best - step), min(len(versions) - 1, best + step)


def closest_text(state: NotesState, current: Version, data: bytes) -> bytes | None:
    version = closest(state, current, data)
    return _texts_beside(state, data)(version) or state.read(version)


def has_last_copy_of_lines(state: NotesState, version: Version, current: Version, data: bytes) -> bool:
    """Whether `data` has lines of `version` that compaction dropped, and that `current` lacks."""
    if not state.lacks_lines(version):
        return False
    lines = set(data.splitlines()).intersection((_texts_beside(state, data)(version) or b"").splitlines())
    return bool(lines.difference(*((state.read(each) or b"").splitlines() for each in (version, current))))


def _closest_merge(
    state: NotesState, version: Version, others: set[Dot], measure: Callable[[Version], float]
) -> tuple[float, Version]:
    """A folder also holds merges of saves that were made apart, which no op may have built on."""
    log, least = state.logs.get(key_of(version)), measure(version)
    while least:
        heads, merges = set(dots_of(version)), []
        for dot in others - log.ancestry(heads).keys():
            if beside := heads - log.ancestry([dot]).keys():
                merges.append(make_version(version[:1], key_of(version), [*beside, dot]))
        found = min(((measure(each), each) for each in merges), default=None)
        if found is None or found[0] >= least:
            break
        least, version = found
    return least, version


def _distance(
    state: NotesState,
    text_of: Callable[[Version], bytes | None],
    data: bytes,
    shared: set[bytes],
    version: Version,
) -> float:
    """The note has had the `shared` lines of `data`. Each that `version` lacks would be added again."""
    if (text := text_of(version)) is None:
        return float("inf")
    if text == data:
        return -1  # The distance ignores the order of lines.
    saves = state.logs.get(key_of(version)).saves
    # The bytes of the dropped lines that `data` lacks, which their checksums understate.
    unknown = max(0, min(saves[dot].size for dot in dots_of(version)) - len(text)) * (FOLDED_MARK in text)
    return distance(text, data) + unknown + 2 * sum(map(len, shared.difference(text.splitlines())))


def _texts_beside(state: NotesState, data: bytes) -> Callable[[Version], bytes | None]:
    """Reads pages. A line that compaction dropped is a checksum in them, unless `data` has that line."""
    known = cache(lambda: by_checksum(split(data)[0]))

    def text_of(version: Version) -> bytes | None:
        if not (page := state.page(version)):
            return None
        return page.render() if page.complete else join(restored_rows(page, known()), page.style)

    return text_of


def _known(tag: bytes, parent: bytes, name: bytes, is_known: Callable[[bytes], bool]) -> Iterator[bytes]:
    return takewhile(is_known, (derive_key(tag, parent, name, generation) for generation in count()))
