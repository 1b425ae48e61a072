"""Merges concurrent versions of one file. Those that do not merge stay separate files."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from ramet.crdt.clock import Dot
from ramet.crdt.format.notes.content import Content, ContentHash, Form
from ramet.crdt.format.notes.ops import (
    ASIDE,
    BLANK,
    BY_ITEM,
    CONTINUES,
    EXECUTABLE,
    FOLDED,
    MODE_CHANGED,
    VIEW_STATE,
    Save,
)
from ramet.crdt.format.notes.versions.file_log import FileLog
from ramet.crdt.format.page import sole_text
from ramet.crdt.state import FIRST_RULES

if TYPE_CHECKING:
    from ramet.crdt.format.notes.versions import json_merge


class Outcome(NamedTuple):
    """The content of one shown file: one version, or several that merge."""

    members: list[Save]
    """The versions merged into it, newest first."""
    heads: list[Dot]
    """The members, and the versions that it absorbed because they had nothing to add."""

    @property
    def form(self) -> int:
        return self.members[0].form

    @property
    def aside(self) -> bool:
        return any(save.flags & ASIDE for save in self.members)

    @property
    def agreed(self) -> bool:
        """Whether several members have the same bytes. Merging their steps might still give other bytes."""
        return len(self.members) > 1 and len({save.hash for save in self.members}) == 1

    @property
    def is_view_state(self) -> bool:
        return all(save.flags & VIEW_STATE for save in self.members)

    @property
    def blank(self) -> bool:
        return all(save.flags & BLANK for save in self.members)


def outcomes(log: FileLog, heads: Iterable[Dot], *, by_key: bool = True) -> list[Outcome]:
    """The different files that `heads` make, the one that wins the path first.

    Recovered JSON and text are not merged `by_key`: they are there to keep what a merge let go.
    """
    saves = [log.saves[dot] for dot in sorted(heads, reverse=True)]
    if len(saves) == 1:
        return [] if saves[0].flags & FOLDED else [Outcome(saves, [saves[0].dot])]
    groups: dict[object, list[Save]] = {}
    merging = _data_that_merges(log, saves) if by_key and saves else set()
    for save in saves:
        merges = save.form == Form.PAGE or save.dot in merging
        groups.setdefault(save.form if merges else save.dot, []).append(save)
    found = [Outcome(members, [save.dot for save in members]) for members in groups.values()]
    if len(found) > 1:
        found = _without_repeats(log, found)
        found.sort(key=lambda outcome: _has_gaps(log, outcome))
    return [outcome for outcome in found if not all(save.flags & FOLDED for save in outcome.members)]


def _has_gaps(log: FileLog, outcome: Outcome) -> bool:
    """Whether it is a late edit of a page whose old lines compaction dropped. Nobody wrote what it shows.

    Pages of the first rule set are left out, so that what release 0.1.0 stored keeps its paths.
    """
    is_new_page = outcome.form == Form.PAGE and any(save.rules > FIRST_RULES for save in outcome.members)
    return is_new_page and not log.page(outcome.members).complete


def _data_that_merges(log: FileLog, saves: list[Save]) -> set[Dot]:
    from ramet.crdt.format.notes.versions.text_merge import may_merge, merge_texts

    found = [save for save in saves if save.form == Form.JSON and _json_of(log, save) is not None]
    if not all(save.flags & BY_ITEM for save in found):
        found = [save for save in found if type(_json_of(log, save)) is dict]
    if len(texts := list(filter(may_merge, saves))) > 1:
        found += merge_texts(log, texts).members
    return {save.dot for save in found}


def _json_of(log: FileLog, save: Save) -> Any:
    from ramet.crdt.format.notes.versions import json_merge

    return log.remembered(("json", save.dot), lambda: json_merge.parse(save.data or b""))


def text_of(log: FileLog, outcome: Outcome) -> bytes | None:
    """None for a blob."""
    first = outcome.members[0]
    if first.form == Form.BLOB:
        return None
    if first.form == Form.JSON:
        return merge_json(log, outcome.members)[0]
    if first.form == Form.INLINE:
        from ramet.crdt.format.notes.versions.text_merge import merge_texts

        lines = merge_texts(log, outcome.members).lines if len(outcome.members) > 1 else None
        return first.data if lines is None else lines.text()
    for member in outcome.members if outcome.agreed else ():
        if (page := log.page([member])).complete:
            return page.render()
    text = sole_text(first.data) if len(outcome.members) == 1 and not first.flags & CONTINUES else None
    return log.page(outcome.members).render() if text is None else text


def content_of(log: FileLog, outcome: Outcome, content_hash: ContentHash) -> Content:
    first, text = outcome.members[0], text_of(log, outcome)
    digest, size = (first.hash, first.size) if text is None else (content_hash(text), len(text))
    mtime_ns = max(save.mtime_ns for save in outcome.members)
    return Content(Form(first.form), digest, size, mtime_ns, is_executable(log, outcome), text)


def merge_json(log: FileLog, members: list[Save]) -> tuple[bytes, list[Save]]:
    """The merged text, and the versions that lost a value to a newer one."""
    first, *others = members
    if all(other.hash == first.hash for other in others):
        return first.data, []
    return log.remembered(
        ("merged json", *(save.dot for save in members)), lambda: _merged_json(log, members)
    )


def _merged_json(log: FileLog, members: list[Save]) -> tuple[bytes, list[Save]]:
    from ramet.crdt.format.notes.versions import json_lists, json_merge

    first, *others = members
    by_item = all(save.flags & BY_ITEM for save in members)

    def touched(past: dict[Dot, Save], shared: dict[Dot, Save]) -> "json_merge.Touched":
        own = (save for dot, save in past.items() if dot not in shared)
        return json_merge.union(
            [save.touched if save.flags & BY_ITEM or not by_item else None for save in own]
        )

    value = start = _json_of(log, first)
    merged, losers = log.ancestry([first.dot]), []
    for other in others:
        theirs = log.ancestry([other.dot])
        merger = json_lists.ItemMerger if by_item else json_merge.Merger
        value, clashed = merger(touched(merged, theirs), touched(theirs, merged)).merge(
            value, _json_of(log, other)
        )
        if clashed:
            losers.append(other)
        merged |= theirs
    if by_item:
        value = json_lists.with_linked_cards(value, [_json_of(log, save) for save in members])
    return first.data if value == start else json_merge.render(value, first.data), losers


def json_losers(log: FileLog, outcome: Outcome) -> list[Save]:
    """The JSON versions that lost a value in this outcome's merge."""
    losers = merge_json(log, outcome.members)[1] if outcome.form == Form.JSON else []
    return [save for save in losers if not save.flags & VIEW_STATE]


def is_executable(log: FileLog, outcome: Outcome) -> bool:
    if len({log.saves[dot].flags & EXECUTABLE for dot in outcome.heads}) == 1:
        return bool(outcome.members[0].flags & EXECUTABLE)
    changes = [dot for dot, save in log.ancestry(outcome.heads).items() if save.flags & MODE_CHANGED]
    return bool(changes and log.saves[max(changes)].flags & EXECUTABLE)


def _without_repeats(log: FileLog, found: list[Outcome]) -> list[Outcome]:
    """Let an outcome absorb those that are blank, older view state, or bytes it has had since they parted."""
    pasts = {outcome.members[0].dot: log.replaced_by(outcome.heads) for outcome in found}
    pages = (each for each in found if each.form == Form.PAGE)
    partial = [each for each in pages if not log.has_whole_page(each.heads) or _has_gaps(log, each)]

    def repeats(outcome: Outcome, other: Outcome) -> bool:
        if other in partial:  # Compaction dropped its earlier texts.
            return False
        if outcome.aside:  # It was set aside on purpose, even if the file once held those bytes.
            return other.aside and _hashes(outcome.members) <= _hashes(other.members)
        ours, theirs = (pasts[each.members[0].dot] for each in (outcome, other))
        # Going back to a version from before the two parted is a real change, so it is not absorbed.
        before_parting = {parent for dot in ours.keys() & theirs.keys() for parent in ours[dot].parents}
        return _hashes(outcome.members) <= {theirs[dot].hash for dot in theirs.keys() - before_parting}

    def is_blank(outcome: Outcome, other: Outcome) -> bool:
        return outcome.blank and not outcome.aside

    def is_older_view(outcome: Outcome, other: Outcome) -> bool:
        return outcome.is_view_state and not other.aside and outcome.members[0].dot < other.members[0].dot

    for is_needless in (repeats, is_blank, is_older_view):
        for outcome in found[::-1]:
            if keeper := next(
                (other for other in found if other != outcome and is_needless(outcome, other)), None
            ):
                keeper.heads.extend(outcome.heads)
                found.remove(outcome)
    return found


def _hashes(saves: Iterable[Save]) -> set[bytes]:
    return {save.hash for save in saves}
