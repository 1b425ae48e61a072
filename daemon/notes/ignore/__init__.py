"""Which paths are not synced: by default, by `.rametignore`, and by this device's own rules."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ramet.daemon.notes.disk.folder import parent_of
from ramet.daemon.notes.ignore.defaults import NEVER, is_ignored_by_default, special_names_in
from ramet.daemon.notes.ignore.gitignore import GitRules

if TYPE_CHECKING:
    from ramet.daemon.notes.ignore.stignore import SyncthingRules


class Ignore:
    """Covers what any of the given versions of `.rametignore` covers, or any rule of this device.

    `local` rules are from `.stignore`. The `device` rules, from `ramet ignore`, are in git's syntax.
    """

    def __init__(self, *texts: bytes, local: "Sequence[SyncthingRules]" = (), device: bytes = b"") -> None:
        self.changes = 0
        self.set_rules(*texts, local=local, device=device)

    def set_rules(self, *texts: bytes, local: "Sequence[SyncthingRules]" = (), device: bytes = b"") -> None:
        self._device = GitRules(device) if device else None
        self._shared = [GitRules(text) for text in texts]
        self._local = local
        self.changes += 1
        self._folders: dict[bytes, bool] = {b"": False}
        self.has_rules = bool(texts or local or device)
        self.has_local_rules = bool(local or device)
        self.has_device_rules = bool(device)

    def covers(self, path: bytes, is_folder: bool) -> bool:
        """Whether the path is ignored, with all beneath it."""
        folder, _, name = path.rpartition(b"/")
        if self._covers_folder(folder) or name.lower() in NEVER:
            return True
        if not self.has_rules:
            return is_ignored_by_default(folder, name)
        if self.covers_locally(path, is_folder):
            return True
        verdicts = [rules.ignores(path, is_folder) for rules in self._shared] or [None]
        return True in verdicts or (None in verdicts and is_ignored_by_default(folder, name))

    def covers_locally(self, path: bytes, is_folder: bool) -> bool:
        is_covered = any(rules.ignores(path, wholly=is_folder) for rules in self._local)
        return is_covered or self.covers_by_device_rule(path, is_folder)

    def covers_by_device_rule(self, path: bytes, is_folder: bool) -> bool:
        while self._device and path:
            if self._device.ignores(path, is_folder):
                return True
            path, is_folder = parent_of(path), True
        return False

    def excludes(self, path: bytes, is_folder: bool) -> bool:
        """Like `covers`, but also true of a folder that is synced only for the sake of exceptions in it."""
        return self.covers(path, is_folder) or (is_folder and any(each.ignores(path) for each in self._local))

    def is_alike_beneath(self, one: bytes, other: bytes) -> bool:
        """True if it covers the same names beneath both folders. False may only mean that it cannot tell."""
        if self._covers_folder(one) != self._covers_folder(other):
            return False
        alike = (each.are_alike_beneath(one, other) for each in (*self._shared, self._device) if each)
        local = (each.are_alike_beneath(one, other) for each in self._local)
        return special_names_in(one) is special_names_in(other) and all(alike) and all(local)

    def _covers_folder(self, folder: bytes) -> bool:
        unknown = []
        above = folder
        while above not in self._folders:
            unknown.append(above)
            above = parent_of(above)
        for path in reversed(unknown):
            self._folders[path] = self.covers(path, is_folder=True)
        return self._folders[folder]
