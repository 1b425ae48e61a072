from types import SimpleNamespace

import pytest
import trio

from ramet.daemon.peers.blobs import upload
from ramet.protocol.requests import Detail, read_request, request_for
from ramet.protocol.wire import ProtocolError
from ramet.storage.blobs.content import CHUNK_SIZE, BlobRef, OlderVersion
from tests.daemon.peers.hosts import until
from tests.storage.blobs.edits import EDITS, ORIGINAL, reader


class Pair:
    """The second host holds an older version of whatever it fetches."""

    def __init__(self, hosts, monkeypatch):
        self.a, self.b = hosts
        self.read, self.alter, self.sent = reader(ORIGINAL), lambda wanted, data: data, 0
        real_sink, real_answer = self.b.space.kind.blob_sink, upload._answer

        def sink(ref):
            made = real_sink(ref)
            made.older = OlderVersion(self.read, len(ORIGINAL))
            return made

        def answer(source, wanted):
            data = self.alter(wanted, real_answer(source, wanted))
            self.sent += len(data)
            return data

        self.b.space.kind.blob_sink = sink
        monkeypatch.setattr(upload, "_answer", answer)

    async def bytes_to_send(self, content):
        self.sent = 0
        (ref,) = self.a.put(content)
        await until(lambda: ref in self.b.space.kind.arrived)
        assert self.b.space.blobs.read(ref) == content
        return self.sent


async def test_only_the_change_travels(lan, monkeypatch):
    pair = Pair(await lan.sharing(), monkeypatch)
    for name, (change, new_bytes) in EDITS.items():
        assert await pair.bytes_to_send(change(ORIGINAL)) < new_bytes + 150_000, name
    unrelated = ORIGINAL[::-1] * 2
    assert await pair.bytes_to_send(unrelated) < len(unrelated) * 1.001


async def test_a_chunk_comes_whole_if_the_peer_lacks_the_request_or_answers_it_wrongly(lan, monkeypatch):
    pair = Pair(await lan.sharing(), monkeypatch)
    spoilers = [
        lambda wanted, data: b"",
        lambda wanted, data: data[:-1],
        lambda wanted, data: data[::-1],
        lambda wanted, data: data * (1 if wanted.spans else 400),
        lambda wanted, data: bytes(len(data)) if wanted.spans else data,
    ]
    for number, spoil in enumerate(spoilers):
        pair.alter = lambda wanted, data, spoil=spoil: spoil(wanted, data) if type(wanted) is Detail else data
        sent = await pair.bytes_to_send(b"edit %d" % number + ORIGINAL[6 : 3 * CHUNK_SIZE])
        assert CHUNK_SIZE < sent < 2 * CHUNK_SIZE


async def test_a_piece_that_is_asked_for_after_the_last_chunk_is_served(lan):
    a, _ = await lan.sharing()
    (ref,) = a.put(ORIGINAL[: CHUNK_SIZE + 5])
    answers = []
    channel = SimpleNamespace(send=lambda *data: answers.extend(data), wait_sent=lambda **_: trio.sleep(0))
    await upload.Uploader(a.space, channel)._serve([(ref, 1), (ref, Detail(0, ((3, 4),)))])
    assert answers == [ORIGINAL[CHUNK_SIZE : CHUNK_SIZE + 5], ORIGINAL[3:7]]


async def test_an_older_version_that_cannot_be_read_is_done_without(lan, monkeypatch):
    def unreadable(offset, length):
        raise OSError(5, "Input/output error")

    pair = Pair(await lan.sharing(), monkeypatch)
    pair.read = unreadable
    assert await pair.bytes_to_send(ORIGINAL[: 2 * CHUNK_SIZE]) > 2 * CHUNK_SIZE


@pytest.mark.parametrize(
    "detail",
    [
        Detail(-1),
        Detail(2),
        Detail(1, ((0, 6),)),
        Detail(0, ((0, 0),)),
        Detail(0, ((0, 9), (8, 9))),
        Detail(0, tuple((start, 1) for start in range(257))),
    ],
)
def test_spans_must_lie_apart_in_their_chunk(detail):
    with pytest.raises(ProtocolError):
        read_request(request_for([(BlobRef(bytes(32), CHUNK_SIZE + 5), detail)]))
