"""What the daemon and its iroh helper say to each other: JSON lists, some with a socket attached."""

import json
import socket
from typing import Any

# From the daemon.
LISTEN = "listen"
"""`[secrets]`: all the meeting points to listen at."""
DIAL = "dial"
"""`[tunnel number, secret]`, with the socket whose bytes to carry. The helper closes it on any failure."""

# From the helper.
ACCEPTED = "accepted"
"""`[tunnel number, secret]`, with a socket. The helper's numbers are negative."""
PATH = "path"
"""`[tunnel number, whether the relay carries it]`, whenever that changes."""
STATE = "state"
"""`[online, problem]`, whenever that changes and every `HEARTBEAT` seconds."""

HEARTBEAT = 5
_MAX_SIZE = 1 << 17


def send(channel: socket.socket, *message: object, attached: socket.socket | None = None) -> None:
    socket.send_fds(channel, [json.dumps(message).encode()], [attached.fileno()] if attached else [])


def receive(channel: socket.socket) -> tuple[list[Any], socket.socket | None]:
    """Raises ConnectionError once the other end has gone."""
    data, descriptors, _, _ = socket.recv_fds(channel, _MAX_SIZE, 1)
    if not data:
        raise ConnectionResetError
    attached = socket.socket(fileno=descriptors[0]) if descriptors else None
    if attached:
        attached.set_inheritable(False)
        attached.setblocking(False)
    return json.loads(data), attached
