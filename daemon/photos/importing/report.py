"""What became of each file of an import."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ramet.daemon.photos import formats

_MAX_LISTED = 1000


@dataclass
class Report:
    imported: int = 0
    companions: int = 0
    known: int = 0
    restored: int = 0
    ignored: Counter[str] = field(default_factory=Counter)
    """Files that are not media, by extension."""
    failed: dict[str, str] = field(default_factory=dict)
    """Paths, and why they are not in the library."""
    unread_sidecars: dict[str, str] = field(default_factory=dict)
    """Paths, and why. Their photos are imported without them."""
    updated: set[bytes] = field(default_factory=set)
    """Known items that gained something. A Takeout has a file for the item in each of its albums."""
    busy: set[str] = field(default_factory=set)
    """Those of `failed` that were being written, so that another try may work."""
    put_in_trash: set[bytes] = field(default_factory=set)
    """New items whose sidecars say that they were in a trash."""

    def ignore(self, name: str, sort: str = "") -> None:
        self.ignored[sort or formats.extension(name) or "no extension"] += 1

    def fail(self, path: str, reason: str) -> None:
        self.failed[path] = reason

    def as_data(self) -> dict[str, Any]:
        return {
            "imported": self.imported,
            "companions": self.companions,
            "known": self.known,
            "updated": len(self.updated),
            "restored": self.restored,
            "ignored": dict(self.ignored.most_common(_MAX_LISTED)),
            "failed": len(self.failed),
            "failures": _listed(self.failed),
            "unread_sidecars": _listed(self.unread_sidecars),
        }


def _listed(reasons: dict[str, str]) -> list[dict[str, str]]:
    return [{"path": path, "reason": reason} for path, reason in sorted(reasons.items())[:_MAX_LISTED]]
