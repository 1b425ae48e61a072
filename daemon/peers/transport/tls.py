"""TLS 1.3 straight on a non-blocking socket, which takes about half the CPU time of `trio.SSLStream`."""

import contextlib
import socket
import ssl
from typing import Self

import trio

from ramet.daemon.peers.transport.addresses import Address, MeetingPoint, plain_host
from ramet.daemon.peers.transport.certificate import key_in, pem_of
from ramet.daemon.platform.descriptors import path_of
from ramet.daemon.platform.files import memory_file
from ramet.daemon.platform.network.sockets import options_to_limit_unsent
from ramet.protocol.handshake import MAX_OPENING_MESSAGE, MessageReader, delimited
from ramet.storage.crypto.keys import Identity

RECORD_SIZE = 16 << 10
# An urgent message cannot overtake bytes that are in the kernel's queue, so that queue is kept short.
_UNSENT_IN_KERNEL = 64 << 10


def listener_context(identity: Identity) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.num_tickets = 0
    # `ssl` loads keys only from a path, and this one must not touch a disk.
    with memory_file("key") as file:
        file.write(pem_of(identity))
        file.flush()
        context.load_cert_chain(path_of(file.fileno()))
    return context


def dialler_context() -> ssl.SSLContext:
    """Checks no certificate. The caller must have the listener prove that `peer_key` is a member's."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


class Tunnel:
    """What is known of a socket that leads through iroh."""

    def __init__(self, point: MeetingPoint) -> None:
        self.point = point
        self.relayed = True


class TlsSocket:
    """Every failure, and the end of the connection, is an OSError. Leaving the `with` block closes it."""

    def __init__(
        self, raw: trio.socket.SocketType, context: ssl.SSLContext, tunnel: Tunnel | None = None
    ) -> None:
        """Takes over `raw`, which is connected."""
        self.tunnel = tunnel
        with raw:
            if tunnel:
                self.address, self.own_host = Address("relay", 0), ""
            else:
                host, port, *_ = raw.getpeername()
                self.address = Address(plain_host(host), port)
                self.own_host = plain_host(raw.getsockname()[0])
                raw.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for option in options_to_limit_unsent(_UNSENT_IN_KERNEL):
                    raw.setsockopt(*option)
            plain = socket.socket(fileno=raw.detach())
        self.dialled = context.protocol == ssl.PROTOCOL_TLS_CLIENT
        with plain:
            plain.setblocking(False)
            self.socket = context.wrap_socket(plain, not self.dialled, do_handshake_on_connect=False)
        self._reader = MessageReader()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        trio.lowlevel.notify_closing(self.socket)
        self.socket.close()

    async def handshake(self) -> None:
        while True:
            try:
                return self.socket.do_handshake()
            except ssl.SSLWantReadError:
                await trio.lowlevel.wait_readable(self.socket)
            except ssl.SSLWantWriteError:
                await trio.lowlevel.wait_writable(self.socket)

    def peer_key(self) -> bytes:
        """For the dialler: the key that the listener proved in the handshake."""
        return key_in(self.socket.getpeercert(binary_form=True) or b"")

    def receive_nowait(self) -> bytes | None:
        """One record, or None until the socket is readable again."""
        try:
            data = self.socket.recv(RECORD_SIZE)
        except ssl.SSLWantReadError:
            return None
        if not data:
            raise ConnectionResetError("the other device closed the connection")
        return data

    def send_nowait(self, data: memoryview) -> memoryview:
        """Returns what is left, which must be the next thing sent once the socket is writable."""
        with contextlib.suppress(ssl.SSLWantWriteError):
            while data:
                data = data[self.socket.send(data) :]
        return data

    async def send_message(self, message: bytes) -> None:
        unsent = memoryview(delimited(message))
        while unsent := self.send_nowait(unsent):
            await trio.lowlevel.wait_writable(self.socket)

    async def receive_message(self, limit: int = MAX_OPENING_MESSAGE) -> bytes:
        while (message := self._reader.take(limit)) is None:
            if (data := self.receive_nowait()) is None:
                await trio.lowlevel.wait_readable(self.socket)
            else:
                self._reader.unread += data
        return message

    def leftover(self) -> bytes:
        """What came after the last message."""
        return bytes(self._reader.unread)


async def connect(address: Address, context: ssl.SSLContext) -> TlsSocket:
    """TCP only: `handshake` comes next."""
    return TlsSocket((await trio.open_tcp_stream(*address)).socket, context)
