"""What peers send. Signed parts are signed here, so that they reach their decoders."""

import copy
import functools
import random

from ramet.daemon.engine.stored.trust import Trust
from ramet.daemon.peers.blobs.patching import Patcher
from ramet.protocol import handshake, knock, pairing, requests
from ramet.protocol.gossip import messages
from ramet.protocol.membership import card_of, statement
from ramet.protocol.membership.card import card_from
from ramet.protocol.pairing_code import Code
from ramet.protocol.streams import Limits, Message, Opened, Streams
from ramet.protocol.wire import pack, unpack
from ramet.storage.blobs.content import BlobRef, OlderVersion, digest, manifest_of
from ramet.storage.blobs.matching import outline_of, pack_outline
from ramet.storage.crypto.keys import SIGNATURE_SIZE, Identity
from tests.fuzz.target import Target
from tests.protocol.membership.party import gossip, group
from tests.rig import Device, meet

LISTENER, DIALLER = (Identity(bytes([number]) * 32) for number in range(2))


def _endpoint(identity):
    return handshake.Endpoint(identity.public_key, b"instance", 1, 7420)


def _challenge():
    return handshake.Challenge(_endpoint(LISTENER))


def greeting(data):
    reader = handshake.MessageReader()
    reader.unread += handshake.delimited(data)
    if (message := reader.take(handshake.MAX_OPENING_MESSAGE)) is not None:
        read = handshake.Greeting(LISTENER.public_key, message)
        read.hello(DIALLER, _endpoint(DIALLER), handshake.SYNC)
        read.listener()


def hello(data):
    challenge = _challenge()
    match unpack(data):
        case [magic, version, key, bytes(), body, *rest]:
            signed = handshake._signed(challenge._nonce, LISTENER.public_key, version, body)
            data = pack([magic, version, key, DIALLER.sign("hello", signed), body, *rest])
    challenge.check(data)


def knocking(data):
    match unpack(data):
        case [bytes(), *_]:
            knock.check_answer(LISTENER.public_key, bytes(32), data)
        case _:
            knock.answer_knock(LISTENER, bytes(32), data)


def _knock_seeds():
    message = knock.knock(LISTENER.public_key, bytes(32))
    return [knock.answer_knock(LISTENER, bytes(32), message), message]


def _hello_seeds():
    read = handshake.Greeting(LISTENER.public_key, _challenge().greeting)
    return [read.hello(DIALLER, _endpoint(DIALLER), intent) for intent in (handshake.SYNC, handshake.PAIR)]


@functools.cache
def _pairing():
    """For each message of one pairing, its reader as it was just before, and the message."""
    invitations = pairing.Invitations(LISTENER.tag)
    code = invitations.issue(pairing.Offer(bytes(32), "notes", "notes", LISTENER.public_key), 0)
    joiner = pairing.Joiner(code, DIALLER.public_key, LISTENER.public_key)
    fresh_joiner = copy.copy(joiner._exchange._spake)

    def invite(request):
        return pairing.Inviter(invitations, LISTENER.public_key, DIALLER.public_key, request, 0)

    def answer(reply):
        again = copy.copy(joiner)
        again._exchange = copy.copy(joiner._exchange)
        again._exchange._spake = copy.copy(fresh_joiner)
        again.confirm(reply)

    def confirm(proof):
        try:
            return inviter.confirm(proof, 0)
        finally:
            inviter._invitation.guesses_left = pairing.MAX_GUESSES

    inviter = invite(joiner.request)
    proof = joiner.confirm(inviter.reply)
    return [
        (invite, joiner.request),
        (answer, inviter.reply),
        (confirm, proof),
        (joiner.offer, confirm(proof)),
        (lambda message: card_from(unpack(message)), pack(card_of(DIALLER, "name"))),
        (lambda text: Code.parse(text.decode(errors="replace")), str(code).encode()),
    ]


def _requests():
    ref = BlobRef(bytes(32), 3 << 20)
    return [
        (requests.read_opening, pack([requests.GOSSIP, bytes(32)])),
        (requests.read_statements, pack([b"one", b"two"])),
        (
            lambda message: list(map(requests.size_of, requests.read_request(message))),
            requests.request_for([(ref, requests.MANIFEST), (ref, 2)]),
        ),
        (
            lambda message: list(map(requests.size_of, requests.read_request(message))),
            requests.request_for([(ref, requests.Detail(1)), (ref, requests.Detail(2, ((0, 5), (9, 1))))]),
        ),
    ]


_OLDER = random.Random(0).randbytes(100_000)
_NEWER = _OLDER[:50_000] + b"inserted" + _OLDER[50_000:]


def outline(answer):
    """Whatever a peer says of a chunk, only the right bytes come of it."""
    manifest = manifest_of(_NEWER)
    older = OlderVersion(lambda offset, length: _OLDER[offset : offset + length], len(_OLDER))
    patcher = Patcher(ref := BlobRef(digest(manifest), len(_NEWER)), manifest, older)
    step = patcher.take(requests.Detail(0), answer)
    if isinstance(step, requests.Detail):
        requests.read_request(requests.request_for([(ref, step)]))
        step = patcher.take(step, b"".join(_NEWER[start : start + length] for start, length in step.spans))
    assert step in (0, _NEWER)


def _one_of(readers):
    """An input is a pair: the number of a reader, and its message."""

    def decode(data):
        match unpack(data):
            case [int(number), bytes(message)]:
                readers()[number % len(readers())][0](message)

    return Target(decode, lambda: [pack([number, seed]) for number, (_, seed) in enumerate(readers())])


def streams(data):
    """The first byte gives the size of the pieces in which the rest arrives."""
    end = Streams(False, Limits(streams=3, buffered=4096))
    end.send(end.open(0), b"question")
    step = 1 + sum(data[:1])
    for start in range(1, len(data), step):
        for event in end.receive(data[start : start + step]):
            if isinstance(event, Opened):
                end.send(event.stream, b"answer"), end.finish(event.stream)
            elif isinstance(event, Message):
                end.release(*event)
        end.data_to_send(40)


def _stream_seeds():
    end = Streams(True, Limits(streams=3, buffered=4096))
    first, second = end.open(0), end.open(3)
    end.send(first, b"x" * 100), end.send(first, b""), end.finish(first), end.send(second, b"y"), end.ping()
    sent = end.data_to_send(50) + end.data_to_send(1000)
    end.reset(second, 1)
    sent += end.data_to_send(1000)
    return [b"\0" + sent, b"\xff" + sent]


@functools.cache
def _conversation():
    a = Device("a", identity=DIALLER).found()
    b = Device("b", identity=LISTENER).join(a)
    meet(a, b)
    a.write(b"x", "one"), b.write(b"y", "two"), Device("c").join(a)
    before = b.disk.copy()
    a.sent.clear()
    meet(a, b)
    return a, b, before


def _gossip_seeds():
    rare = messages.Snapshot({bytes(16): 1}, b"state"), messages.Receipts({bytes(16): 1}, bytes(12), bytes(8))
    return [*_conversation()[0].sent, *map(messages.encode, rare)]


def gossip_link(data):
    """An input is a list of messages, which a real space hears from a member."""
    a, b, before = _conversation()
    if type(said := unpack(data)) is list:
        space = Device("b", before.copy(), identity=b.identity, make_kind=b.make_kind).start().space
        space.links.up(a.id)
        for message in said:
            space.links.poll(a.id), space.links.on_message(a.id, pack(message))
        space.links.poll(a.id), space.links.down(a.id)


@functools.cache
def _members():
    a, b, c = parties = group("abc")
    before = b.disk.copy()
    a.vector = b.vector = {c.writer: 3}
    a.remove(c)
    gossip(a, b), a.trust.sealing_key()
    return parties, before


def statements(data):
    """An input is a list of statements less their signatures. A member takes them in, and restarts."""
    parties, before = _members()
    identities = {party.key: party.identity for party in parties}
    raws = []
    for fields in said if type(said := unpack(data)) is list else ():
        match fields:
            case [_, [bytes(key), *_], *_]:
                signed = _members_version() + pack(fields)
                raws.append(signed + identities.get(key, DIALLER).sign("statement", signed))
    for raw in raws:
        statement.parse(raw, trusted=True)
    trust = Trust.open(disk := before.copy(), parties[1].identity)
    trust.receive(raws)
    assert Trust.open(disk, parties[1].identity).digest() == trust.digest()
    trust.members(), trust.credentials(), trust.sealing_key()


def _members_version():
    return _members()[0][0].trust.statements()[0][:1]


def _statement_seeds():
    return [pack([unpack(raw[1:-SIGNATURE_SIZE]) for raw in _members()[0][0].trust.statements()])]


TARGETS = {
    "greeting": Target(greeting, lambda: [_challenge().greeting]),
    "hello": Target(hello, _hello_seeds),
    "knock": Target(knocking, _knock_seeds),
    "pairing": _one_of(_pairing),
    "requests": _one_of(_requests),
    "outline": Target(outline, lambda: [pack_outline(outline_of(_NEWER))], ()),
    "streams": Target(streams, _stream_seeds),
    "gossip-message": Target(messages.decode, _gossip_seeds),
    "gossip-link": Target(gossip_link, lambda: [pack(list(map(unpack, _conversation()[0].sent)))]),
    "statements": Target(statements, _statement_seeds),
}
