"""An author tells its peers which of them hold its new frames, so that they need not all tell each other.

That only saves Updates which are still held back. A device that has missed the Receipts sends its own as
ever, and whoever had kept silent towards it then answers.
"""

import hashlib
from collections.abc import Mapping

from ramet.crdt.clock import Writer, device_tag
from ramet.crdt.vector import Vector
from ramet.protocol.gossip.link import Link
from ramet.protocol.gossip.messages import BUSY, PEER_ID_SIZE, Condition, Receipts

_FEWEST_PEERS = 4
"""With fewer, Receipts would save next to nothing."""


def _short_id(peer: bytes) -> bytes:
    """Of the key and the run, so that a clone is not taken for its original."""
    return hashlib.sha256(peer).digest()[:PEER_ID_SIZE]


class ReceiptRound:
    """The author's side: it waits until all peers have settled on its new frames, or until `due`."""

    def __init__(self) -> None:
        self._writers: set[Writer] = set()
        self.due: float | None = None

    def authored(self, writer: Writer, link_count: int, due: float) -> None:
        if link_count >= _FEWEST_PEERS:
            self._writers.add(writer)
            self.due = due if self.due is None else self.due

    def end_if_ready(
        self, links: Mapping[bytes, Link], vector: Vector, ours: Condition, is_due: bool
    ) -> None:
        if not is_due and any(link.condition != ours or link.vector != vector for link in links.values()):
            return
        entries = {writer: vector[writer] for writer in self._writers if writer in vector}
        self._writers, self.due = set(), None
        settled = {
            link: _short_id(peer)
            for peer, link in links.items()
            if link.condition == ours and link.vector == vector
        }
        if type(ours) is bytes and len(settled) >= _FEWEST_PEERS:
            for link in settled:
                others = b"".join(each for other, each in settled.items() if other is not link)
                link.queue.append(Receipts(entries, ours, others))


def take_receipts(
    receipts: Receipts, author: Link, links: Mapping[bytes, Link], vector: Vector, ours: Condition
) -> None:
    """An author is believed only about its own frames, and only where that puts a peer level with us."""
    entries, packed = receipts.entries, receipts.peers
    if receipts.digest != ours or any(device_tag(writer) != author.tag for writer in entries):
        return
    listed = {packed[start : start + PEER_ID_SIZE] for start in range(0, len(packed), PEER_ID_SIZE)}
    for peer, link in links.items():
        if link.vector is None or link.told is None or link is author or _short_id(peer) not in listed:
            continue
        were_idle = type(link.condition) is bytes and type(link.told[0]) is bytes
        is_news = all(link.vector.get(writer, 0) < seq for writer, seq in entries.items())
        if entries and were_idle and is_news and link.vector | entries == vector:
            link.vector |= entries
            link.condition, link.told = ours, (ours, link.told[1])
            link.updates += 1
            link.hearsay |= entries
            for writer in entries:
                link.untold.pop(writer, None)
                link.unspoken[writer] = None


def check_hearsay(link: Link, vector: Vector, shown: Vector, said: Condition) -> Condition:
    """Call with each Update, before `shown` raises the peer's `vector`. Returns the condition to believe."""
    has_risen = any(seq > vector.get(writer, 0) for writer, seq in shown.items())
    link.hearsay = {} if has_risen else {w: seq for w, seq in link.hearsay.items() if shown.get(w, 0) < seq}
    if link.hearsay or not link.unspoken.keys().isdisjoint(shown):
        link.untold |= dict.fromkeys(link.hearsay)  # Naming these makes the peer speak for itself.
        link.speak_up()
    # This Update may be older than the Receipts, and its digest that of an earlier state.
    return BUSY if link.hearsay and type(said) is bytes and said != link.condition else said
