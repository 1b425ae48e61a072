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
    busy: set[str] = field(default_factory=set)
    """Those of `failed` that were being written, so that another try may work."""

    def ignore(self, name: str, sort: str = "") -> None:
        self.ignored[sort or formats.extension(name) or "no extension"] += 1

    def fail(self, path: str, reason: str) -> None:
        self.failed[path] = reason

    def as_data(self) -> dict[str, Any]:
        failures = sorted(self.failed.items())[:_MAX_LISTED]
        return {
            "imported": self.imported,
            "companions": self.companions,
            "known": self.known,
            "restored": self.restored,
            "ignored": dict(self.ignored.most_common(_MAX_LISTED)),
            "failed": len(self.failed),
            "failures": [{"path": path, "reason": reason} for path, reason in failures],
        }
