from unittest.mock import AsyncMock

import hypercorn.trio.run
import trio
from hypercorn.events import Closed, RawData

from ramet.daemon.client.http_server import Connection


async def test_an_answer_that_meets_the_close_of_its_connection_ends_nothing_else():
    assert hypercorn.trio.run.TCPServer is Connection
    for delay in [0, 1, 2, 3] * 20:  # Trio runs tasks in a random order.
        ours, theirs = map(trio.SocketStream, trio.socket.socketpair())
        connection = Connection(None, None, None, None, ours)
        connection.protocol = AsyncMock()
        async with theirs, trio.open_nursery() as nursery:
            nursery.start_soon(connection.protocol_send, RawData(b"late"))
            for _ in range(delay):
                await trio.lowlevel.checkpoint()
            await connection.protocol_send(Closed())
        assert ours.socket.fileno() == -1
