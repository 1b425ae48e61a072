"""Takes some records out of a request, and parses none of the others."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, groupby

from google.protobuf.message import DecodeError

from ramet.daemon.logs.otlp.protobuf import Request
from ramet.daemon.logs.reading.views import sizes_of, views
from ramet.daemon.logs.store.batches import StoredBatch


def excerpt(stored: StoredBatch, positions: Sequence[int], starts: Sequence[int]) -> Request:
    """The request with only the records at these positions. Raises DecodeError for a malformed batch.

    `starts` has the position at which each group starts, and the end. It saves time, and may be empty.
    """
    payload = stored.payload
    starts = starts or [0, *accumulate(sizes_of(views().groups.FromString(payload).groups[:]))]
    if starts[-1] != stored.records:
        raise DecodeError
    if len(positions) == stored.records:
        return Request.FromString(payload)
    request, groups = Request(), views().items.FromString(payload).items
    for group, members in groupby(positions, lambda at: bisect_right(starts, at) - 1):
        inside = [at - starts[group] for at in members]
        whole = len(inside) == starts[group + 1] - starts[group]
        data = groups[group] if whole else _with_only(groups[group], inside)
        request.resource_logs.add().ParseFromString(data)
    return request


def _with_only(group: bytes, positions: list[int]) -> bytes:
    message, end = views().scopes.FromString(group), 0
    for scope in message.scopes:
        start, end = end, end + len(scope.records)
        inside = positions[bisect_left(positions, start) : bisect_left(positions, end)]
        kept = [scope.records[at - start] for at in inside]
        scope.ClearField("records")
        scope.records.extend(kept)
    for at in reversed(range(len(message.scopes))):
        if not message.scopes[at].records:
            del message.scopes[at]
    return bytes(message.SerializeToString())
