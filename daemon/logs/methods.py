"""The control methods of logs spaces."""

from __future__ import annotations

import contextlib
import math
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import urlsplit

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.control.method import Emit, Method
from ramet.daemon.engine.pace import breathe, give_way
from ramet.daemon.logs.forwarding.backend import check_headers, full_url
from ramet.daemon.logs.kind import LogsKind
from ramet.daemon.logs.reading.filters import Filter
from ramet.daemon.logs.reading.query import Reader, Search
from ramet.daemon.logs.settings import DEFAULT_ADDRESSES, receiver_address
from ramet.daemon.logs.store import snapshot_file
from ramet.daemon.logs.store.batches import failing_on_damage

if TYPE_CHECKING:
    from ramet.daemon.engine.spaces import Spaces


def _kind(spaces: Spaces, space: str | None) -> LogsKind:
    return cast("LogsKind", spaces.find(space, "logs").kind)


async def init(spaces: Spaces, *, space: str, options: dict[str, Any] | None = None) -> dict[str, Any]:
    """Make a space. With no `otlp` option it receives at the usual ports that are free."""
    options = options or {}
    kind = cast("LogsKind", spaces.create("logs", space, options).kind)
    for option, usual in DEFAULT_ADDRESSES.items():
        if option in options:
            kind.configure({option: options[option]})
        elif "otlp" not in options:
            with contextlib.suppress(RametError):
                kind.configure({option: usual})
    return await health(spaces, space=space)


async def configure(spaces: Spaces, *, space: str | None = None, options: dict[str, Any]) -> dict[str, Any]:
    _kind(spaces, space).configure(options)
    return await health(spaces, space=space)


async def health(spaces: Spaces, *, space: str | None = None) -> dict[str, Any]:
    kind = _kind(spaces, space)
    return {"space": kind.space.name, **kind.health()}


async def export(
    spaces: Spaces,
    *,
    space: str | None = None,
    request: bytes,
    ids: bytes = b"",
    token: bytes = b"",
    unsent: int = 0,
) -> dict[str, Any]:
    """Store `request`, an ExportLogsServiceRequest.

    A retry is stored once if it has the same `ids` (8 bytes for each record) or the same `token`.
    `unsent` counts records that the caller has had to give up since its last call.
    """
    kind = _kind(spaces, space)
    receipt = await kind.intake.export(request, ids, token)
    kind.store.note_loss("unsent", max(0, unsent))
    return receipt._asdict()


async def note_overflow(spaces: Spaces, *, space: str | None = None, lines: int) -> dict[str, Any]:
    """Record that `lines` of a pipe's lines were dropped from the window before the pipe ended."""
    _kind(spaces, space).store.note_loss("piped", max(0, lines))
    return {}


async def dismiss(spaces: Spaces, *, space: str | None = None) -> dict[str, Any]:
    kind = _kind(spaces, space)
    return {"space": kind.space.name, **kind.dismiss()}


async def show(
    spaces: Spaces,
    *,
    space: str | None = None,
    since: int | None = None,
    until: int | None = None,
    device: str | None = None,
    severity: str | int | None = None,
    trace: str | None = None,
    text: str | None = None,
    service: str | None = None,
    where: dict[str, Any] | None = None,
    last: int | None = None,
    follow: bool = False,
    otlp: bool = False,
    emit: Emit,
) -> None:
    """Each event is a list of records, or with `otlp` a request in protobuf. Times are in nanoseconds."""
    kind = _kind(spaces, space)
    _check_device(kind, device)
    if last is not None and last < 0:
        raise RametError("the number of last records cannot be negative")
    wanted = Filter.of(since, until, severity, trace, text, service, where)
    with failing_on_damage(kind.store):
        await Reader(Search(kind.store, kind.index, wanted, device), otlp, emit).run(last, follow)


async def count(
    spaces: Spaces,
    *,
    space: str | None = None,
    since: int | None = None,
    until: int | None = None,
    device: str | None = None,
    severity: str | int | None = None,
    trace: str | None = None,
    text: str | None = None,
    service: str | None = None,
    where: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """How many records `show` would give, by service and level."""
    kind = _kind(spaces, space)
    _check_device(kind, device)
    wanted = Filter.of(since, until, severity, trace, text, service, where)
    with failing_on_damage(kind.store):
        counts = await Search(kind.store, kind.index, wanted, device).count()
    return {"space": kind.space.name, "records": sum(each["records"] for each in counts), "counts": counts}


async def clear(spaces: Spaces, *, space: str | None = None) -> dict[str, Any]:
    kind = _kind(spaces, space)
    unforwarded = {url: kind.forwarder(url).status()["waiting"] for url in kind.kept_forwards}
    kind.index.clear()  # First, because on a full disk that makes room for the checkpoint.
    cleared = kind.store.clear()
    return {"space": kind.space.name, "cleared": cleared, "unforwarded": unforwarded}


async def forward(
    spaces: Spaces,
    *,
    space: str | None = None,
    url: str,
    headers: dict[str, str] | None = None,
    keep: bool = False,
    timeout: float | None = None,
    emit: Emit,
) -> dict[str, Any]:
    """Send the held records; each event is the reason for a retry. `keep` leaves it to the daemon."""
    kind, url = _kind(spaces, space), full_url(url)
    headers = kind.kept_forwards.get(url, {}) if headers is None else headers
    check_headers(headers)
    if _is_own_receiver(kind, url):
        raise RametError("that is this space's own receiver, so the records would go round for ever")
    kind.store.begin_forward(url)
    forwarder = kind.forwarder(url)
    if keep:
        kind.keep_forwards(kind.kept_forwards | {url: headers})
        return forwarder.status()
    before = forwarder.status()
    with trio.move_on_after(math.inf if timeout is None else max(0, timeout)):
        with failing_on_damage(kind.store):
            await forwarder.drain(headers, emit)
        after = forwarder.status()
        return after | {key: after[key] - before[key] for key in ("forwarded", "rejected")}
    cause = forwarder.error.removesuffix("; trying again") or "the time ran out"
    raise RametError(f"{cause}; {forwarder.status()['waiting']:,} records wait for the next run")


async def stop_forward(spaces: Spaces, *, space: str | None = None, url: str) -> dict[str, Any]:
    """The cursor is kept, so a later forward to the URL continues where this one stopped."""
    kind, url = _kind(spaces, space), full_url(url)
    kept = kind.kept_forwards
    if kept.pop(url, None) is None:
        raise RametError("nothing is being forwarded there; `ramet logs health` lists the forwards")
    status = kind.forwarder(url).status()
    kind.keep_forwards(kept)
    return status


async def snapshot(spaces: Spaces, *, space: str | None = None, emit: Emit) -> None:
    """The first event is `members` for `logs.merge`, and each other one is a frame."""
    store = _kind(spaces, space).store
    await emit(snapshot_file.seal_members(store))
    with failing_on_damage(store):
        for frame in snapshot_file.held_frames(store):
            await emit(frame)
            await breathe()


async def merge(
    spaces: Spaces,
    *,
    space: str | None = None,
    members: list[list[bytes]] | None = None,
    frames: list[bytes] | None = None,
) -> dict[str, int]:
    store = _kind(spaces, space).store
    await give_way()
    if members is not None:
        snapshot_file.merge_members(store, members)
    return snapshot_file.merge_frames(store, frames or [])


def _check_device(kind: LogsKind, device: str | None) -> None:
    trust = kind.space.trust
    names = sorted(trust.name_of(key) for key in trust.roster.cards)
    if device and device not in names:
        raise RametError(f"{kind.space.name} has no device named {device!r}; it has {', '.join(names)}")


def _is_own_receiver(kind: LogsKind, url: str) -> bool:
    target = urlsplit(url)
    return any(
        target.port == port and target.hostname in (host, "localhost", "127.0.0.1", "::1")
        for host, port in (receiver_address(each.address) for each in kind.receivers.values())
    )


METHODS: dict[str, Method] = {
    "logs.init": init,
    "logs.set": configure,
    "logs.health": health,
    "logs.export": export,
    "logs.note_overflow": note_overflow,
    "logs.dismiss": dismiss,
    "logs.show": show,
    "logs.count": count,
    "logs.clear": clear,
    "logs.forward": forward,
    "logs.stop_forward": stop_forward,
    "logs.snapshot": snapshot,
    "logs.merge": merge,
}
