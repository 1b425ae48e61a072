"""What compaction drops of a file: content that nothing shows any more. Every op stays, less that content."""

from collections.abc import Mapping
from typing import Any

from ramet.crdt.clock import Dot
from ramet.crdt.format import page
from ramet.crdt.format.notes.content import Form
from ramet.crdt.format.notes.ops import FOLDED, Save, parse
from ramet.crdt.format.notes.tree.folders import Place
from ramet.crdt.format.notes.versions.file_log import ABOVE_ALL_DOTS, FileLog
from ramet.crdt.format.notes.versions.selection import shown_heads
from ramet.crdt.state import Op


def fold_file(
    old: list[Op], recent: list[Op], then: Mapping[Dot, Place], now: Mapping[Dot, Place]
) -> list[Op]:
    """`then` and `now` are the places of the folders by the old ops, and by all."""
    log = FileLog(old)
    whole = FileLog(sorted(old + recent, key=lambda op: op.dot)) if recent else log
    wanted = [*shown_heads(log, then), *shown_heads(whole, now)]
    wanted += (parsed.parents for op in recent if (parsed := parse(op)))
    needed = {frozenset(dot for dot in heads if dot in log.saves) for heads in wanted} - {frozenset()}
    # Heads with the same bytes show as one of them does alone.
    needed |= {
        frozenset([max(heads)]) for heads in needed if len({log.saves[dot].hash for dot in heads}) == 1
    }
    kept = frozenset().union(*needed)
    changed = _fold_pages(log, needed)
    for save in log.saves.values():
        if save.form != Form.PAGE and save.dot not in kept:
            changed[save.dot] = save._replace(flags=save.flags | FOLDED, data=None)
    return [op._replace(body=changed[op.dot].body()) if op.dot in changed else op for op in old]


def _fold_pages(log: FileLog, needed: set[frozenset[Dot]]) -> dict[Dot, Save]:
    pages = {dot: save for dot, save in log.saves.items() if save.form == Form.PAGE}
    spans = [frozenset(log.ancestry(heads & pages.keys(), one_page=True)) for heads in needed]
    changed: dict[Dot, Save] = {}
    # Text goes only if it is dead in every needed version that holds it: that is, by the ops they all share.
    for shared in {span.intersection(*(other for other in spans if other & span)) for span in spans}:
        if len(shared) > 1:
            folded = _by_save(log, page.fold(log.payloads(shared), []))
            changed |= {
                dot: pages[dot]._replace(data=data)
                for dot, data in folded.items()
                if data is not pages[dot].data
            }
    unused = pages.keys() - frozenset().union(*spans)
    if any(not pages[dot].flags & FOLDED for dot in unused):
        bare = _by_save(log, _without_text(log.payloads(log.ancestry(unused, one_page=True))))
        changed |= {
            dot: pages[dot]._replace(flags=pages[dot].flags | FOLDED, data=bare.get(dot)) for dot in unused
        }
    spare = (changed.get(dot, save) for dot, save in pages.items() if log.is_spare(save))
    return changed | {save.dot: save._replace(data=None) for save in spare}


def _by_save(log: FileLog, ops: list[page.PageOp]) -> dict[Dot, Any]:
    return {log.restated.get(op.dot, op.dot): op.payload for op in ops}


def _without_text(payloads: list[page.PageOp]) -> list[page.PageOp]:
    """As if every line had been deleted. The lines' places stay, so that a late edit has somewhere to go."""
    whole = page.Page(payloads)
    erasure = whole.op(whole.delete_all())
    return page.fold(payloads if erasure is None else [*payloads, page.PageOp(ABOVE_ALL_DOTS, erasure)], [])
