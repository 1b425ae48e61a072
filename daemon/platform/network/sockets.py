"""Socket options that differ between systems."""

import contextlib
import socket
import struct
from typing import NamedTuple

import trio

# From linux/tcp.h. A Python that was built against old headers, such as conda-forge's, lacks the name.
_TCP_NOTSENT_LOWAT = 25
_UCRED = struct.Struct("iII")


class PeerProcess(NamedTuple):
    pid: int
    uid: int


def acknowledge_now(connected: socket.socket) -> None:
    """For bytes that get no reply. If Linux waited for one in vain, it would stop waiting for replies.

    The next request would then be acknowledged in a packet of its own.
    """
    with contextlib.suppress(OSError):  # A tunnel's socket is not TCP.
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 0)


def options_to_limit_unsent(size: int) -> list[tuple[int, int, int]]:
    """Arguments for `setsockopt`, if any, that keep the kernel's queue of unsent bytes to about `size`."""
    return [(socket.IPPROTO_TCP, _TCP_NOTSENT_LOWAT, size)]


def peer_process(stream: trio.SocketStream) -> PeerProcess:
    """Who is at the other end of a Unix socket, as the kernel vouches."""
    pid, uid, _gid = _UCRED.unpack(stream.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _UCRED.size))
    return PeerProcess(pid, uid)


def restrict_to_loopback(bound: socket.socket) -> None:
    """Drop what comes in on any other interface, whatever address the socket is bound to."""
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
