"""Keeps `Ignore` up to date. A new rule holds at once, and an old one until it has surely gone."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ramet.crdt.author.notes.forms import IGNORE_FILE, MAX_IGNORE_SIZE
from ramet.crdt.format.notes.entry import Version, key_of
from ramet.crdt.format.notes.names import RECOVERED, join
from ramet.crdt.format.notes.tree.view import View
from ramet.daemon.notes.content.attachments import Attachments
from ramet.daemon.notes.disk.folder import Folder
from ramet.daemon.notes.ignore import Ignore
from ramet.daemon.notes.ignore.text import LOCAL_FILE, RulesError, lines_of
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.rules.device_rules import device_rules
from ramet.daemon.notes.rules.rule_files import RuleFiles
from ramet.daemon.notes.rules.shared_rules import contenders, record_union, united_text
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.timing import GRACE
from ramet.storage.blobs.content import BlobRef

if TYPE_CHECKING:
    from ramet.daemon.notes.ignore.stignore import Rule

_LEFT_ALONE = "rival rules"
"""The ledger's note of rival versions from before an upgrade. They stay apart, so that no file changes."""


class Rules:
    def __init__(
        self,
        settings: dict[str, Any],
        now: Callable[[], float],
        folder: Folder,
        ledger: Ledger,
        log: LogView,
        ignore: Ignore,
        attachments: Attachments,
    ) -> None:
        self._settings = settings
        self._now = now
        self._folder = folder
        self._ledger = ledger
        self._log = log
        self._ignore = ignore
        self._attachments = attachments
        self._files: RuleFiles | None = None
        self._rule_paths: list[bytes] = []
        self._logged: object = None
        self._is_hinted = self._may_unite = False
        self._texts: set[bytes] = set()
        self._device = b""
        self._local: dict[tuple[Rule, ...], float] = {}
        """Local rules and when each set lapses. Old ones last a grace, as editors empty a file to save."""
        self.awaits_text = False
        """0.1.0 sent large rules as attachments. Nothing may be recorded until those are here."""

    def hint(self, path: bytes) -> None:
        self._is_hinted |= not path or (self._files is not None and path in self._files.stamps)

    def deadline(self) -> float:
        return min(self._local.values(), default=math.inf)

    def are_behind_the_log(self) -> bool:
        return self._logged != self._in_the_log()

    def are_stale(self) -> bool:
        """Ask before recording a file: a rule for it may be on disk with its event still to come."""
        self._is_hinted |= self._files is None or self._files.have_changed()
        return self._is_hinted or self.are_behind_the_log()

    def follow(self, may_unite: bool) -> bool:
        """Returns whether the rules changed. Raises RulesError. The state must be settled."""
        if may_unite == self._may_unite and not self._must_reload():
            return False
        self._is_hinted = True  # In case this fails.
        self._files = files = RuleFiles(self._folder, Path(self._settings["path"]))
        texts = {text for text in (files.shared, self._shared_text(may_unite)) if text}
        local = self._with_fading({rules for rules in (files.local, *self._local_rivals(files)) if rules})
        device = device_rules(self._settings)
        changed = (texts, device) != (self._texts, self._device) or local.keys() != self._local.keys()
        self._texts, self._local, self._device = texts, local, device
        self._rule_paths = [*files.stamps, *(join(RECOVERED, path) for path in files.stamps)]
        self._logged, self._is_hinted, self._may_unite = self._in_the_log(), False, may_unite
        if changed:
            from ramet.daemon.notes.ignore.stignore import SyncthingRules

            self._ignore.set_rules(*texts, local=list(map(SyncthingRules, local)), device=device)
        return changed

    def _must_reload(self) -> bool:
        files = self._files
        if files is None or self._is_hinted or self.awaits_text or self.are_behind_the_log():
            return True
        if self._local and self._now() >= self.deadline():
            return True
        # No event tells of a link's target, or of a file outside the folder.
        return any(files.stamps.values()) and files.have_changed()

    def _in_the_log(self) -> object:
        """Changes whenever the contenders for a rule file do. Each step asks, so it is kept cheap."""
        return self._ledger.packed(IGNORE_FILE), self._log.state.projection.all_wanting(self._rule_paths)

    def _shared_text(self, may_unite: bool) -> bytes:
        state, ledger = self._log.state, self._ledger
        views = contenders(state, IGNORE_FILE)
        versions = [view.version for view in views]
        if _LEFT_ALONE not in ledger.facts:
            ledger.note(_LEFT_ALONE, list(versions) if IGNORE_FILE in ledger else [])
        is_left_alone = bool(versions) and versions == ledger.facts[_LEFT_ALONE]
        record = ledger.get(IGNORE_FILE)
        if record and record.stat.is_file and not self._ignore.covers(IGNORE_FILE, is_folder=False):
            versions.append(record.version)  # A delete or a rename that had not seen it may hide it.
        text = united_text(state, versions, self._text_of)
        self.awaits_text = any(map(self._is_awaited, views))
        shown = state.entry(IGNORE_FILE)
        is_united = len(views) == bool(shown) and lines_of(text) == lines_of(
            (self._text_of(shown.version) or b"") if shown and not shown.is_folder else b""
        )
        if may_unite and versions and not (is_united or is_left_alone or self.awaits_text):
            is_usable = not (shown and shown.is_folder) and len(text) <= MAX_IGNORE_SIZE
            if is_usable and not any(self._log.awaits_upgrade(key_of(each)) for each in versions):
                record_union(self._log, views, versions[0], text)
        return text

    def _is_awaited(self, view: View) -> bool:
        if not view.at(b"").is_blob or self._text_of(view.version) is not None:
            return False
        entries = self._log.state.entries_of(view.version)
        return not all(self._ignore.covers(entry.path, is_folder=False) for entry in entries)

    def _text_of(self, version: Version) -> bytes | None:
        content = self._log.state.content(version)
        if content is None or content.data is not None:
            return content and content.data
        if content.size > MAX_IGNORE_SIZE:
            return b""  # It pauses the folder once it is on disk.
        if source := self._attachments.source(BlobRef(content.hash, content.size)):
            with contextlib.closing(source):
                return source.chunk(0)
        return None

    def _local_rivals(self, files: RuleFiles) -> Iterator[tuple[Rule, ...]]:
        """An included file may be synced. A version that lost, or is not written yet, holds too."""
        for path in files.stamps.keys() - {IGNORE_FILE, LOCAL_FILE}:
            for view in contenders(self._log.state, path):
                with contextlib.suppress(RulesError):
                    yield files.local_with(path, self._text_of(view.version) or b"")

    def _with_fading(self, current: set[tuple[Rule, ...]]) -> dict[tuple[Rule, ...], float]:
        now = self._now()
        fading = {rules: min(end, now + GRACE) for rules, end in self._local.items() if end > now}
        return fading | dict.fromkeys(current, math.inf)
