"""Today's code writes the bytes that the releases wrote, and reads them as the same values."""

import random
from pathlib import Path
from types import SimpleNamespace
from typing import get_args

import pytest
import trio

from ramet.crdt.errors import RametError
from ramet.daemon.peers.discovery import announcement
from ramet.daemon.peers.discovery.address_book import AddressBook
from ramet.daemon.peers.links.address_exchange import AddressExchange
from ramet.daemon.peers.links.questions import put_question
from ramet.protocol import handshake, knock, pairing, requests, streams
from ramet.protocol.gossip import messages as gossip
from ramet.protocol.membership import card_from, statement
from ramet.protocol.wire import pack, unpack
from ramet.storage.blobs.content import BlobRef
from ramet.storage.blobs.matching import outline_of, pack_outline
from ramet.storage.crypto.keys import SpaceKey
from ramet.storage.files.private import PrivateFiles
from tests.formats.wire import messages as given
from tests.sim.disk import FakeDisk


def stored(release):
    lines = (Path(given.__file__).parent / f"{release}.hex").read_text().splitlines()
    return {name: bytes.fromhex(data) for name, data in map(str.split, lines)}


FIRST = stored("0.1.0")
STORED = FIRST | stored("0.2.0") | stored("0.2.0-receipts")


def with_more_fields(message):
    return pack([*unpack(message), "later", {7: [None], "key": 1.5}])


@pytest.fixture(params=["as stored", "with more fields"])
def vector(request):
    return lambda name: STORED[name] if request.param == "as stored" else with_more_fields(STORED[name])


def undelimited(data):
    reader = handshake.MessageReader()
    reader.unread += data
    return reader.take(handshake.MAX_OPENING_MESSAGE)


def test_every_value_encodes_to_its_stored_bytes():
    assert given.written() == STORED


def test_every_type_of_message_has_a_vector():
    assert set(map(type, given.GOSSIP.values())) == set(get_args(gossip.Message))
    assert set(map(type, given.STATEMENTS.values())) == set(get_args(statement.Body))
    assert {data[0] & 7 for name, data in STORED.items() if name.startswith("stream/")} == set(range(8))
    # A new purpose, intent or code lands here, and needs a vector too.
    numbers = {
        name: value
        for module in (requests, handshake)
        for name, value in vars(module).items()
        if type(value) is int and not any(word in name for word in ("MAX", "SIZE", "VERSION"))
    }
    assert numbers == {
        **{name: number for number, name in enumerate(given.PURPOSES)},
        "URGENT": 0,
        "EDITS": 1,
        "RECORDS": 2,
        "BULK": 3,
        "MANIFEST": -1,
        "DETAIL": -2,
        "SYNC": 0,
        "PAIR": 1,
        "CLOSED": 1,
        "NOT_SHARED": 2,
        "DUPLICATE": 3,
        "FAILED": 4,
        "UNKNOWN_PURPOSE": 5,
    }


def test_the_handshake():
    greeting = handshake.Greeting(given.LISTENER.key, undelimited(STORED["handshake/greeting"]))
    assert greeting.listener() == given.LISTENER
    for intent, name in enumerate(["sync", "pair"]):
        assert given.challenge().check(undelimited(STORED[f"handshake/hello-{name}"])) == (
            given.DIALLER,
            intent,
        )


def test_the_handshake_of_the_first_release_is_told_to_upgrade():
    with pytest.raises(handshake.VersionError, match="upgrade ramet on the other device"):
        handshake.Greeting(given.LISTENER.key, undelimited(FIRST["handshake/greeting"])).listener()
    with pytest.raises(handshake.VersionError, match="upgrade ramet on the other device"):
        given.challenge().check(undelimited(FIRST["handshake/hello-sync"]))


def test_the_knock(vector):
    answer = knock.answer_knock(given.LAPTOP, given.TEMPORARY_KEY, vector("handshake/knock"))
    assert answer == STORED["handshake/knock-answer"]
    knock.check_answer(given.LISTENER.key, given.TEMPORARY_KEY, vector("handshake/knock-answer"))
    # Replayed or relayed, each meets another temporary key.
    assert knock.answer_knock(given.LAPTOP, bytes(32), vector("handshake/knock")) == knock.ELSEWHERE
    with pytest.raises(RametError, match="another device"):
        knock.check_answer(given.LISTENER.key, bytes(32), answer)


def test_the_slots_of_an_announcement():
    """Sealing is random, so these are only read."""
    slots = list(stored("0.2.0-slots").values())
    for reader in given.DESKTOP, announcement.reader_for(SpaceKey(b"", given.SPACE)):
        found = announcement.open_slots("ramet-0011223344556677", slots, [reader])
        assert found == (given.LAPTOP.tag, [("192.0.2.1", 7420), ("2001:db8::2", 7420)])


def test_the_details_of_a_chunk():
    vectors, ref = stored("0.2.0-details"), BlobRef(bytes(32), 3 << 20)
    asked = [(ref, requests.Detail(1)), (ref, requests.Detail(2, ((0, 5), (4096, 70000))))]
    assert requests.request_for(asked) == vectors["request"]
    assert requests.read_request(vectors["request"]) == asked
    assert pack_outline(outline_of(random.Random(0).randbytes(100_000))) == vectors["outline"]


def test_pairing(vector):
    joiner, inviter = given.pairing_ends(vector("pairing/request"))
    joiner.confirm(vector("pairing/reply"))
    inviter.confirm(vector("pairing/proof"), 0)
    assert joiner.offer(vector("pairing/offer")) == inviter.redeem(0) == given.OFFER
    assert card_from(unpack(vector("pairing/card"))) == given.CARD
    assert requests.read_statements(vector("pairing/statements")) == [b"one", b"two"]
    with pytest.raises(pairing.WrongCodeError):
        joiner.offer(STORED["pairing/refusal"])


def test_stream_frames():
    end = streams.Streams(False, streams.Limits(9, 1 << 30))

    def receive(*names):
        return list(end.receive(b"".join(STORED[f"stream/{name}"] for name in names)))

    (stream,), (_, message) = receive("PING", "OPEN", "PART", "EXTENSION", "LAST")
    assert (stream.id, stream.priority, message) == (0, 2, b"m" * 100)
    stream.credit = 0
    assert not receive("CREDIT") and stream.credit == (1 << 20) + 64
    finished, reset = receive("FINISH", "RESET")
    assert type(finished) is streams.Finished and reset == streams.Reset(stream, requests.FAILED)


def test_requests(vector):
    for name in given.PURPOSES:
        assert requests.read_opening(vector(f"request/{name}")) == (getattr(requests, name), given.SPACE)
    assert requests.read_request(STORED["request/pieces"]) == given.PIECES
    assert unpack(STORED["request/question"]) == given.QUESTION
    accepted = STORED["request/accepted"]
    assert trio.run(put_question, given.Tape(accepted, vector("request/answer")), None) == given.ANSWER
    with pytest.raises(RametError, match=f"^{given.REFUSAL}$"):
        trio.run(put_question, given.Tape(accepted, vector("request/refusal")), None)


def test_addresses(vector):
    book = AddressBook(PrivateFiles(FakeDisk(), given.DESKTOP))
    local = SimpleNamespace(addresses=[], key=b"")
    session = SimpleNamespace(peer=given.LISTENER, address=given.OWN_ADDRESSES[0])
    space = SimpleNamespace(trust=SimpleNamespace(members=lambda: [given.CARD]))
    AddressExchange(local, book, lambda key: [], list, list).hear(session, space, vector("request/addresses"))
    assert (
        book.of(given.LISTENER.key) == given.OWN_ADDRESSES and book.of(given.CARD.key) == given.ITS_ADDRESSES
    )
    assert book.releases == {given.LISTENER.key: "0.2.0", given.CARD.key: "0.3.0"}


@pytest.mark.parametrize("name", given.GOSSIP)
def test_gossip(name, vector):
    message = gossip.decode(vector(f"gossip/{name}"))
    assert (type(message), message) == (type(given.GOSSIP[name]), given.GOSSIP[name])


@pytest.mark.parametrize("name", given.STATEMENTS)
def test_statements(name):
    read = statement.parse(STORED[f"statement/{name}"])
    assert (type(read.body), read.body) == (type(given.STATEMENTS[name]), given.STATEMENTS[name])
    assert read.author == (given.LAPTOP.public_key, 0)
    assert read.space_id == (read.id if name == "found" else given.SPACE)
