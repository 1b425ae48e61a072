"""One message of each type, written by the installed ramet from fixed values.

    python -P tests/formats/wire/messages.py

prints a name and hex for each. `0.1.0.hex` is that output under release 0.1.0, and `0.2.0.hex` has the lines
that differ under 0.2.0. A release that adds a message adds a file, and edits none.
"""

import contextlib
import functools
from types import SimpleNamespace
from unittest import mock

import spake2
import trio

from ramet.crdt.errors import RametError
from ramet.daemon.peers.links import address_exchange
from ramet.daemon.peers.links.questions import answer_question, put_question
from ramet.daemon.peers.links.session import Session
from ramet.daemon.peers.transport.addresses import Address
from ramet.protocol import handshake, pairing, requests, streams
from ramet.protocol.gossip import messages as gossip
from ramet.protocol.gossip.summary import summarise
from ramet.protocol.membership import card_of, statement
from ramet.protocol.membership.statement import Admission, Founding, Grant, Heard, Removal, Seat, sign
from ramet.protocol.wire import pack
from ramet.storage.blobs.content import BlobRef
from ramet.storage.crypto.keys import Identity

LAPTOP, DESKTOP = Identity(b"\x01" * 32), Identity(b"\x02" * 32)
LISTENER = handshake.Endpoint(LAPTOP.public_key, b"\x11" * 8, 3, 7420)
DIALLER = handshake.Endpoint(DESKTOP.public_key, b"\x22" * 8, 300, 7421)
SPACE, WRITER, SEAT = b"\x55" * 32, DESKTOP.tag + b"\x33" * 8, Seat(DESKTOP.public_key, 1)
OFFER = pairing.Offer(SPACE, "my notes", "notes", *[LAPTOP.public_key] * (handshake.VERSION > 1))
TEMPORARY_KEY = b"\x4d" * 32
CARD = card_of(DESKTOP, "desktop")
PIECES = [(BlobRef(b"\x66" * 32, 5 << 20, "file"), index) for index in (requests.MANIFEST, 4)]
OWN_ADDRESSES, ITS_ADDRESSES = [Address("192.0.2.1", 7420)], [Address("2001:db8::2", 7421)]
QUESTION, ANSWER, REFUSAL = ["vouch", [b"item"]], [b"item"], "no"
PURPOSES = ("GOSSIP", "NOTICE", "BLOBS", "ADDRESSES", "ASK")

GOSSIP = {
    "hello": gossip.Hello(summarise({WRITER: 7}), b"\x44" * 32, 1_800_000_000),
    "holdings": gossip.Holdings(1 << 19, {WRITER: 7}),
    "update-busy": gossip.Update([b"one", b"two"], {WRITER: 9}, gossip.BUSY, 5, gossip.ANSWER_PART),
    "update-waiting": gossip.Update([], {}, gossip.WAITING, 0, gossip.ANSWER_END),
    "update-idle": gossip.Update([], {}, b"\x77" * 12, 0, gossip.UNASKED),
    "want": gossip.Want([(WRITER, 2, 300)]),
    "statements": gossip.Statements([b"one", b"two"]),
    "snapshot": gossip.Snapshot({WRITER: 7}, b"state"),
}
if handshake.VERSION > 1:
    GOSSIP["update-stuck"] = gossip.Update([], {}, "its disk is full", 0, gossip.UNASKED)
    GOSSIP["receipts"] = gossip.Receipts({WRITER: 9}, b"\x77" * 12, b"\x01" * 4 + b"\x02" * 4)

STATEMENTS = {
    "found": Founding(card_of(LAPTOP, "laptop"), "my notes", "notes", b"\x88" * 16),
    "admit": Admission(CARD, 1),
    "remove": Removal(SEAT, {WRITER: 7}, [b"\x99" * 32]),
    "heard": Heard(SEAT, {WRITER: 8}, [b"\x9a" * 32]),
    "grant-minting": Grant(b"\xbb" * 8, {LAPTOP.tag: b"\xcc" * 80}, [SEAT]),
    "grant": Grant(b"\xbb" * 8, {DESKTOP.tag: b"\xdd" * 80}, None),
}
if handshake.VERSION > 1:
    marks = [(WRITER, 7, b"\xe7" * 16), (WRITER, 300, b"\xe8" * 16)]
    STATEMENTS |= {"vouch": statement.Vouch.of(marks), "typed": statement.Typed(DESKTOP.public_key)}


@contextlib.contextmanager
def no_randomness():
    with (
        mock.patch("os.urandom", lambda size: b"\xaa" * size),
        mock.patch("spake2.SPAKE2_A", functools.partial(spake2.SPAKE2_A, entropy_f=lambda n: b"\x0a" * n)),
        mock.patch("spake2.SPAKE2_B", functools.partial(spake2.SPAKE2_B, entropy_f=lambda n: b"\x0b" * n)),
    ):
        yield


def challenge():
    with no_randomness():
        return handshake.Challenge(LISTENER)


def pairing_ends(request=None):
    with no_randomness():
        invitations = pairing.Invitations(LAPTOP.tag)
        joiner = pairing.Joiner(invitations.issue(OFFER, 0), DIALLER.key, LISTENER.key)
        return joiner, pairing.Inviter(invitations, LISTENER.key, DIALLER.key, request or joiner.request, 0)


class Tape:
    """A stream that plays `incoming`, and records what is sent."""

    def __init__(self, *incoming):
        self.incoming, self.sent, self.stream = list(incoming), [], SimpleNamespace()

    async def receive(self):
        return self.incoming.pop(0)

    def send(self, *messages):
        self.sent += messages

    finish = send

    def tell(self, purpose, value):
        session = SimpleNamespace(_connection=SimpleNamespace(open=lambda priority: self))
        Session.tell(session, purpose, SimpleNamespace(id=SPACE), value)
        return self.sent


def _handshake():
    greeting = challenge().greeting
    yield "greeting", handshake.delimited(greeting)
    for name, intent in ("sync", handshake.SYNC), ("pair", handshake.PAIR):
        hello = handshake.Greeting(LISTENER.key, greeting).hello(DESKTOP, DIALLER, intent)
        yield f"hello-{name}", handshake.delimited(hello)
    if handshake.VERSION > 1:
        from ramet.protocol import knock

        with no_randomness():
            yield "knock", (message := knock.knock(LISTENER.key, TEMPORARY_KEY))
        yield "knock-answer", knock.answer_knock(LAPTOP, TEMPORARY_KEY, message)
        yield "knock-elsewhere", knock.answer_knock(DESKTOP, TEMPORARY_KEY, message)


def _pairing():
    joiner, inviter = pairing_ends()
    yield "request", joiner.request
    yield "reply", inviter.reply
    yield "proof", (proof := joiner.confirm(inviter.reply))
    yield "offer", inviter.confirm(proof, 0)
    yield "card", pack(list(CARD))
    yield "statements", pack([b"one", b"two"])
    yield "refusal", pairing.REFUSAL


def _streams():
    """One conversation, in order."""
    ours, theirs = (streams.Streams(dialler, streams.Limits(9, 1 << 30)) for dialler in (True, False))
    ours.ping()
    yield "PING", ours.data_to_send(100)
    stream = ours.open(2)
    yield "OPEN", (opening := ours.data_to_send(100))
    ours.send(stream, b"m" * 100)
    yield "PART", ours.data_to_send(82)
    yield "LAST", ours.data_to_send(100)
    ((their_stream,),) = theirs.receive(opening)
    theirs.release(their_stream, bytes(1 << 20))
    yield "CREDIT", theirs.data_to_send(100)
    ours.finish(stream)
    yield "FINISH", ours.data_to_send(100)
    ours.reset(stream, requests.FAILED)
    yield "RESET", ours.data_to_send(100)
    if handshake.VERSION > 1:
        yield "EXTENSION", streams.frame_header(0, streams.EXTENSION, 3) + b"new"


def _answer(answer):
    async def reply(device, question):
        if answer == REFUSAL:
            raise RametError(answer)
        return answer

    trio.run(answer_question, SimpleNamespace(kind=SimpleNamespace(answer=reply)), b"", tape := Tape(pack(0)))
    return tape.sent[-1]


def _requests():
    for name in PURPOSES:
        yield name, Tape().tell(getattr(requests, name), None)[0]
    yield "accepted", requests.ACCEPTED
    yield "show-admission", requests.SHOW_ADMISSION
    yield "pieces", requests.request_for(PIECES)
    trio.run(put_question, tape := Tape(requests.ACCEPTED, _answer(ANSWER)), QUESTION)
    yield "question", tape.sent[0]
    yield "answer", _answer(ANSWER)
    yield "refusal", _answer(REFUSAL)
    book = SimpleNamespace(of=lambda key: ITS_ADDRESSES, releases={DESKTOP.public_key: "0.3.0"})
    local = SimpleNamespace(addresses=OWN_ADDRESSES)
    space = SimpleNamespace(trust=SimpleNamespace(members=lambda: [CARD]))
    tape = Tape()
    session = SimpleNamespace(address=OWN_ADDRESSES[0], tell=lambda why, _, value: tape.tell(why, value))
    with mock.patch.object(address_exchange, "RELEASE", "0.2.0", create=True):
        exchange = address_exchange.AddressExchange(local, book, None, None, None)
        exchange._tell(session, space, [DESKTOP.public_key])
    yield "addresses", tape.sent[1]


def written():
    groups = {
        "handshake": _handshake(),
        "pairing": _pairing(),
        "stream": _streams(),
        "request": _requests(),
        "gossip": ((name, gossip.encode(message)) for name, message in GOSSIP.items()),
        "statement": (
            (name, sign(LAPTOP, 0, b"" if name == "found" else SPACE, body).raw)
            for name, body in STATEMENTS.items()
        ),
    }
    return {f"{group}/{name}": data for group, each in groups.items() for name, data in each}


if __name__ == "__main__":
    for name, data in written().items():
        print(name, data.hex())
