"""The report of `join --dry-run`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ramet.daemon.client.wording import JOIN_OUTCOMES
from ramet.daemon.control.text import count, size

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.spaces import Paired

_PATHS_SHOWN = 20


def describe_plan(plan: Paired) -> Iterator[str]:
    where = f" in {plan['path']}" if "path" in plan else ""
    role = ", receive-only" * plan.get("receive_only", False)
    yield f"Would join {plan['space']} ({plan['kind']}){where}{role}."
    for outcome, paths in plan.get("files", {}).items():
        if paths:
            amount = f" ({size(plan.get('bytes_added', 0))})" * (outcome == "added")
            yield f"{count(len(paths), 'file')} {JOIN_OUTCOMES[outcome]}{amount}:"
            yield from (f"  {path}" for path in paths[:_PATHS_SHOWN])
            if len(paths) > _PATHS_SHOWN:
                yield f"  and {len(paths) - _PATHS_SHOWN:,} more, which --json lists"
    if identical := plan.get("identical"):
        yield f"{count(identical, 'file')} identical, would stay untouched."
    yield "Nothing was changed. To join, run this again without --dry-run; the code is good until it expires."
