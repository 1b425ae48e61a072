"""The door's process. The daemon starts it, and sends it the listening socket and then its orders."""

import gc
import logging
import shutil
import socket
import ssl
import sys
from pathlib import Path
from typing import Any, cast

import msgpack
import trio
from hypercorn.config import Config, Sockets

from ramet.daemon.client.http_server import serve
from ramet.daemon.platform.descriptors import path_of
from ramet.daemon.platform.files import memory_file
from ramet.daemon.platform.services.helper_process import attach_to_daemon
from ramet.daemon.webdav.gate import Gate
from ramet.daemon.webdav.logins import Login

_MAX_ORDERS = 1 << 18


class _Config(Config):
    include_server_header = False
    keep_alive_timeout = 60.0
    keep_alive_max_requests = sys.maxsize
    errorlog = None

    def __init__(self, listening: socket.socket, tls: ssl.SSLContext | None) -> None:
        self._listening, self._tls = listening, tls

    @property
    def ssl_enabled(self) -> bool:
        return self._tls is not None

    def create_ssl_context(self) -> ssl.SSLContext | None:
        return self._tls

    def create_sockets(self) -> Sockets:
        return Sockets([self._listening], [], []) if self._tls else Sockets([], [self._listening], [])


async def _serve(daemon: socket.socket, listening: socket.socket, gate: Gate) -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.minimum_version = ssl.TLSVersion.TLSv1_2
    channel = trio.socket.from_stdlib_socket(daemon)
    async with trio.open_nursery() as nursery:
        while message := await channel.recv(_MAX_ORDERS):
            orders = msgpack.unpackb(message)
            gate.logins.known = [Login(*each) for each in orders["logins"]]
            gate.certificate = orders["trusted"]
            if orders["tls"]:
                with memory_file("certificate") as file:
                    file.write(orders["tls"])
                    file.flush()
                    tls.load_cert_chain(path_of(file.fileno()))
            if not nursery.child_tasks:
                await nursery.start(
                    serve, cast(Any, gate), _Config(listening, tls if orders["tls"] else None)
                )
            await channel.send(b"\0")


def main() -> None:
    daemon = attach_to_daemon()
    state_dir, uploads = sys.argv[1], Path(sys.argv[2])
    logging.disable()  # The libraries would write files' names to the log, which is not sealed.
    shutil.rmtree(uploads, ignore_errors=True)
    uploads.mkdir(mode=0o700)
    listening = socket.socket(fileno=socket.recv_fds(daemon, 1, 1)[1][0])
    gc.freeze()
    trio.run(_serve, daemon, listening, Gate(state_dir, uploads))


if __name__ == "__main__":
    main()
