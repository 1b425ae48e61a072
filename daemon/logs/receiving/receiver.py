"""A receiver's socket, and its HTTP/1.1 connections.

It uses h11 directly, because on Hypercorn it measured 29% more CPU per record, 30% more CPU to start the
daemon, and 4.6 MiB more memory.
"""

import contextlib
import logging
import socket
from http import HTTPStatus

import h11
import trio

from ramet.crdt.errors import RametError
from ramet.daemon.control.address import format_address
from ramet.daemon.logs.receiving.endpoint import Exchange, Reply
from ramet.daemon.logs.receiving.gate import READ_SIZE, Gate, RefusedRequestError
from ramet.daemon.logs.settings import flag_of, receiver_address

_HTTP2_START = b"PRI * HTTP/2.0"
_LINGER_SECONDS = 5

log = logging.getLogger(__name__)


def bind(address: str, option: str) -> socket.socket:
    host, port = receiver_address(address)
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0].lower()
        raise RametError(
            f"cannot receive OTLP at {address}: {cause}; choose another with {flag_of(option)}"
        ) from error


class Receiver:
    """Owns one listening socket and its connections.

    A connection may speak OTLP/HTTP or gRPC. Success is answered only once the records are durable.
    """

    def __init__(self, gate: Gate, address: str, option: str) -> None:
        """Binds the port at once. Connections wait in the backlog until `run` is called."""
        listening = bind(address, option)
        self.address = format_address(*listening.getsockname()[:2])
        self.gate = gate
        self._listener = trio.SocketListener(trio.socket.from_stdlib_socket(listening))
        self._scope = trio.CancelScope()

    def close(self) -> None:
        """Free the port at once, and end `run`."""
        self._scope.cancel()
        self._listener.socket.close()

    async def run(self) -> None:
        with self._scope, contextlib.suppress(trio.ClosedResourceError):
            await trio.serve_listeners(self._serve, [self._listener])

    async def _serve(self, stream: trio.SocketStream) -> None:
        if self.gate.is_swamped:
            return
        self.gate.connections += 1
        try:
            with contextlib.suppress(trio.BrokenResourceError, trio.ClosedResourceError, trio.TooSlowError):
                with trio.fail_at(self.gate.deadline()):
                    start = await _first_bytes(stream)
                if start.startswith(_HTTP2_START):
                    # Imported here, so that HTTP/2 costs nothing until a client speaks it.
                    from ramet.daemon.logs.receiving.grpc_connection import GrpcConnection

                    await GrpcConnection(stream, self.gate).serve(start)
                else:
                    connection = h11.Connection(h11.SERVER)
                    connection.receive_data(start)
                    while await self._answer_one(connection, stream):
                        connection.start_next_cycle()
                # Closing with the request unread would reset the connection before the reply is seen.
                with trio.move_on_after(_LINGER_SECONDS):
                    await stream.send_eof()
                    while await stream.receive_some(READ_SIZE):
                        pass
        except Exception:
            log.exception("an OTLP connection failed")
        finally:
            self.gate.connections -= 1

    async def _answer_one(self, connection: h11.Connection, stream: trio.SocketStream) -> bool:
        """Returns whether the connection can take another request."""
        exchange, body, head_only = Exchange(), bytearray(), False
        try:
            with trio.fail_at(self.gate.deadline()):
                request = await _next_event(connection, stream)
                if not isinstance(request, h11.Request):
                    return False
                head_only = request.method == b"HEAD"
                exchange.check(request, self.gate)
                await self._read_body(connection, stream, body)
            reply = await exchange.answer(bytes(body), self.gate)
        except RefusedRequestError as refusal:
            self.gate.note_refusal(refusal)
            reply = exchange.refuse(refusal)
        except h11.RemoteProtocolError as error:
            cause = (
                f"this is neither HTTP/1.1 nor gRPC ({error}); TLS is not served, so use an http:// endpoint"
            )
            reply = exchange.refuse(RefusedRequestError(HTTPStatus(error.error_status_hint), cause))
        finally:
            self.gate.release(body)
        with trio.fail_at(self.gate.deadline()):
            await stream.send_all(_encode(connection, reply, head_only))
        return connection.our_state is h11.DONE and connection.their_state is h11.DONE

    async def _read_body(
        self, connection: h11.Connection, stream: trio.SocketStream, body: bytearray
    ) -> None:
        if connection.they_are_waiting_for_100_continue:
            await stream.send_all(connection.send(h11.InformationalResponse(status_code=100, headers=[])))
        while isinstance(event := await _next_event(connection, stream), h11.Data):
            self.gate.buffer(body, event.data)


async def _first_bytes(stream: trio.SocketStream) -> bytes:
    """Enough to tell HTTP/2 from HTTP/1.1."""
    start = b""
    while _HTTP2_START[:-1].startswith(start) and (data := await stream.receive_some(READ_SIZE)):
        start += data
    return start


async def _next_event(connection: h11.Connection, stream: trio.SocketStream) -> object:
    while (event := connection.next_event()) is h11.NEED_DATA:
        connection.receive_data(await stream.receive_some(READ_SIZE))
    return event


def _encode(connection: h11.Connection, reply: Reply, head_only: bool) -> bytes:
    headers = [*reply.headers, ("Content-Length", str(len(reply.body)))]
    if connection.their_state is not h11.DONE:
        headers.append(("Connection", "close"))
    head = h11.Response(status_code=reply.status, headers=headers, reason=reply.status.phrase)
    events = [head, *[h11.Data(reply.body)] * (not head_only), h11.EndOfMessage()]
    return b"".join(connection.send(event) or b"" for event in events)
