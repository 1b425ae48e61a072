"""Streams on a socket: the tasks that move the bytes, and a `Channel` to await each stream."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from typing import Self

import trio

from ramet.daemon.peers.transport.tls import RECORD_SIZE, TlsSocket
from ramet.daemon.platform.network.sockets import acknowledge_now
from ramet.protocol.requests import CLOSED
from ramet.protocol.streams import SMALL_MESSAGE, Finished, Limits, Message, Opened, Stream, Streams

_WRITE_SIZE = 4 * RECORD_SIZE
# How much to move before other tasks get a turn.
_WRITES_PER_TURN = 8
_READS_PER_TURN = 32


class ChannelEndedError(Exception):
    def __init__(self, code: int | None) -> None:
        self.code = code
        """The reset code, or None if the peer finished in good order."""


class Channel:
    """One stream. Leaving the `with` block resets it, unless it is finished."""

    def __init__(self, connection: Connection, stream: Stream) -> None:
        self.stream = stream
        self.inbox: deque[bytes] = deque()
        self.ended: ChannelEndedError | None = None
        self.take_at_once: Callable[[bytes], None] | None = None
        """Is given a message that came alone while `receive` waited, which spares a task switch.

        It runs in the connection's task, and `receive` raises what it raises.
        """
        self._failure: Exception | None = None
        self._connection = connection
        self._arrival = trio.lowlevel.ParkingLot()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self.stream.finishing:
            self.reset(CLOSED)

    def silent_for(self) -> float:
        """Seconds since anything came on its connection."""
        return max(0, time.time() - self._connection.heard_at)

    def send(self, *messages: bytes) -> None:
        """Goes out at once if the socket has room. `wait_sent` is the backpressure."""
        for message in messages:
            self._connection.streams.send(self.stream, message)
        self._connection.flush()

    def leave_unanswered(self) -> None:
        """No reply to the last message is coming. Saying so spares a packet in the next exchange."""
        acknowledge_now(self._connection.socket)

    async def wait_sent(self, leaving: int = 0) -> None:
        """Wait until at most `leaving` bytes are queued."""
        while self.stream.unsent > leaving:
            await self._connection.wait_sent(self, leaving)

    async def receive(self) -> bytes:
        """Raises ChannelEndedError after the last message. Yields to other tasks only if it has to wait."""
        await trio.lowlevel.checkpoint_if_cancelled()
        while self._failure or not self.inbox:
            if error := self._failure or self.ended:
                raise error
            await self._arrival.park()
        return self.receive_nowait()

    def receive_nowait(self) -> bytes:
        message = self.inbox.popleft()
        self._connection.streams.release(self.stream, message)
        self._connection.flush()
        return message

    def finish(self, *last: bytes) -> None:
        for message in last:
            self._connection.streams.send(self.stream, message)
        self._connection.streams.finish(self.stream)
        self._connection.flush()

    def reset(self, code: int) -> None:
        self._connection.streams.reset(self.stream, code)
        self._connection.channels.pop(self.stream.id, None)
        self._connection.flush()
        self.end(code)

    def announce(self) -> None:
        """Messages have been put in `inbox`."""
        if self.take_at_once and self._arrival and len(self.inbox) == 1:
            try:
                self.take_at_once(self.receive_nowait())
            except Exception as error:
                self._failure = error
            else:
                return
        self._arrival.unpark()

    def end(self, code: int | None) -> None:
        self.ended = ChannelEndedError(code)
        self._arrival.unpark()


class Connection:
    """Moves bytes between one TLS socket and its streams. It does not close the socket.

    The owner runs `read_forever` and `write_forever`. Sending never blocks and never raises a socket's error:
    those two tasks raise it.
    """

    def __init__(self, tls: TlsSocket, limits: Limits, on_opened: Callable[[Channel], None]) -> None:
        self.streams = Streams(tls.dialled, limits)
        self.channels: dict[int, Channel] = {}
        self.heard = True
        """Set whenever bytes come. Whoever watches for silence clears it."""
        self.heard_at = time.time()
        """By the wall clock, which runs on while this machine sleeps."""
        self.socket = tls.socket
        self._tls = tls
        self._on_opened = on_opened
        self._unsent = memoryview(b"")
        self._idle_writer = trio.lowlevel.ParkingLot()
        self._senders: dict[Channel, tuple[int, trio.Event]] = {}
        self._unannounced: dict[Channel, None] = {}
        self._failure: OSError | None = None

    def open(self, priority: int, limit: int = SMALL_MESSAGE) -> Channel:
        return self._channel_for(self.streams.open(priority, limit))

    def flush(self) -> None:
        """Unless the writer is busy, write from the calling task: a small message costs no task switch."""
        if self._idle_writer and self.streams.has_output() and not self._write_some():
            self._idle_writer.unpark()

    async def wait_sent(self, channel: Channel, leaving: int) -> None:
        sent = trio.Event()
        self._senders[channel] = leaving, sent
        try:
            await sent.wait()
        finally:
            del self._senders[channel]

    async def write_forever(self) -> None:
        while True:
            if self._write_some():
                await self._idle_writer.park()
            elif self._failure:
                raise self._failure
            else:
                await trio.lowlevel.wait_writable(self.socket)

    async def read_forever(self) -> None:
        """Ends in OSError or ProtocolError."""
        self._dispatch(self._tls.leftover())
        self._announce()
        while True:
            await trio.lowlevel.wait_readable(self.socket)
            self.heard, self.heard_at = True, time.time()
            try:
                for _ in range(_READS_PER_TURN):
                    if (data := self._tls.receive_nowait()) is None:
                        break
                    self._dispatch(data)
            finally:
                self._announce()
            self.flush()
            self._wake_senders()

    def _write_some(self) -> bool:
        """Whether all is written."""
        try:
            for _ in range(_WRITES_PER_TURN):
                if self._failure or not (self._unsent or self.streams.has_output()):
                    break
                data = self._unsent or memoryview(self.streams.data_to_send(_WRITE_SIZE))
                self._unsent = self._tls.send_nowait(data)
                if self._unsent:
                    break
        except OSError as error:
            self._failure = error
        self._wake_senders()
        return not (self._failure or self._unsent or self.streams.has_output())

    def _wake_senders(self) -> None:
        for channel, (leaving, sent) in self._senders.items():
            if channel.stream.unsent <= leaving:
                sent.set()

    def _dispatch(self, data: bytes) -> None:
        for event in self.streams.receive(data):
            if isinstance(event, Opened):
                self._on_opened(self._channel_for(event.stream))
            elif isinstance(event, Message):
                channel = self.channels[event.stream.id]
                channel.inbox.append(event.data)
                self._unannounced[channel] = None
            elif ended := self.channels.pop(event.stream.id, None):
                ended.end(None if isinstance(event, Finished) else event.code)

    def _announce(self) -> None:
        channels, self._unannounced = self._unannounced, {}
        for channel in channels:
            channel.announce()

    def _channel_for(self, stream: Stream) -> Channel:
        channel = self.channels[stream.id] = Channel(self, stream)
        return channel
