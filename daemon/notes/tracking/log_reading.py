"""Reading a file's history a little at a time, so that a long one does not hold the event loop."""

from bisect import bisect_left
from collections.abc import Collection
from functools import partial

from ramet.crdt.clock import WRITER_SIZE, Dot, Writer, clock_of, make_dot
from ramet.crdt.format.notes import ops
from ramet.crdt.format.notes.content import Content, Form
from ramet.crdt.format.notes.entry import Version, dots_of, key_of
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.format.notes.tree.view import newest_op
from ramet.crdt.format.notes.versions.file_log import FileLog
from ramet.crdt.format.notes.versions.merge import outcomes
from ramet.crdt.state import Op
from ramet.daemon.engine.pace import breathe
from ramet.daemon.engine.space import Space
from ramet.storage.replica.topics import one_per_dot

_OPS_AT_ONCE = 4
_MOST_OPS_IN_A_FRAME = 1 << 16


def state_of(space: Space) -> NotesState:
    state: NotesState = space.kind.state
    return state


def above_ops(space: Space, topic: bytes) -> Dot:
    """An upper bound for the dots of the topic's ops, found without reading them."""
    if newest := newest_op(state_of(space).views.get(topic, ())):
        return newest
    last_frames = dict(space.replica.checkout.topic_frames(topic))
    clock = max((_clock_of_frame(space, frame) for frame in last_frames.items()), default=0)
    return make_dot(clock + _MOST_OPS_IN_A_FRAME, bytes(WRITER_SIZE))


def _clock_of_frame(space: Space, frame: tuple[Writer, int]) -> int:
    entry = space.replica.log.index.get(*frame)
    return entry.clock if entry else 0


async def read_ops(space: Space, topic: bytes, since: Dot | None = None) -> list[Op]:
    """With `since`, only the last to arrive: from about one frame before that dot."""
    replica, found = space.replica, list[Op]()
    if topic in state_of(space).purges.topics:
        return []
    checkout = replica.checkout
    frames = checkout.topic_frames(topic)
    if since:
        later = bisect_left(frames, clock_of(since), key=partial(_clock_of_frame, space))
        frames = frames[max(0, later - 1) :]
    for some in replica.log.ops_in(frames):
        found += [op for op in some if op.topic == topic]
        await breathe()
        if replica.checkout is not checkout:  # A base may have replaced the frames that are left.
            return await read_ops(space, topic, since)
    return checkout.readable(one_per_dot(found))


async def log_from(of_topic: list[Op]) -> FileLog:
    log = FileLog()
    for op in of_topic:
        await breathe()
        if parsed := ops.parse(op):
            log.add(parsed)
    return log


async def read_and_cache(space: Space, topic: bytes) -> tuple[list[Op], FileLog]:
    """The ops, and a log that has at least those."""
    state, checkout = state_of(space), space.replica.checkout
    frames = checkout.topic_frames(topic)
    of_topic = await read_ops(space, topic)
    if topic in state.logs and checkout is space.replica.checkout:
        return of_topic, state.logs.get(topic)
    log = await log_from(of_topic)
    if checkout is space.replica.checkout and checkout.topic_frames(topic) == frames:
        state.logs.put(topic, log)
    return of_topic, log


async def build(space: Space, version: Version) -> None:
    """Afterwards the state's caches have the version, unless an op came in between."""
    await breathe()
    topic, heads = key_of(version), dots_of(version)
    if topic not in state_of(space).logs:
        await read_and_cache(space, topic)
    await build_in(state_of(space).logs.get(topic), heads)


async def build_in(log: FileLog, heads: Collection[Dot]) -> None:
    for outcome in outcomes(log, heads)[:1] if log.knows(heads) else ():
        for _ in log.build(outcome.members, _OPS_AT_ONCE) if outcome.form == Form.PAGE else ():
            await breathe()


async def whole_content(space: Space, version: Version) -> Content | None:
    """None if compaction has dropped any of it. Of one file's versions, ask for the older ones first."""
    await build(space, version)
    state = state_of(space)
    content = state.content(version)
    if content is None or content.form != Form.PAGE:
        return content
    if state.logs.get(key_of(version)).saves[dots_of(version)[0]].hash == content.hash:
        return content
    page = state.page(version)
    return content if page and page.complete else None


async def text_at(space: Space, version: Version | None) -> bytes | None:
    """None for an attachment, and for a version that is no longer kept."""
    content = await whole_content(space, version) if version else None
    return content.data if content else None
