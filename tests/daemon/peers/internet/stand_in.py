"""Stands in for the iroh helper: a meeting point is a Unix socket in the folder given as the relay."""

import contextlib
import itertools
import os
import socket
import sys
import threading

from ramet.daemon.peers.internet import messages
from ramet.daemon.platform.services.helper_process import attach_to_daemon


def in_thread(function, *arguments):
    def run():
        with contextlib.suppress(OSError):
            function(*arguments)

    threading.Thread(target=run, daemon=True).start()


def copy(source, sink):
    try:
        while data := source.recv(1 << 16):
            sink.sendall(data)
    finally:
        sink.shutdown(socket.SHUT_WR)


def dial(secret, end):
    far = socket.socket(socket.AF_UNIX)
    end.setblocking(True)
    if far.connect_ex(secret):
        far.close()
        end.close()
    else:
        in_thread(copy, far, end)
        in_thread(copy, end, far)


def listen(secret):
    def accept():
        while True:
            with listener.accept()[0] as accepted:
                messages.send(channel, messages.ACCEPTED, next(numbers), secret, attached=accepted)

    listener = socket.create_server(f"new{os.getpid()}", family=socket.AF_UNIX)
    os.rename(f"new{os.getpid()}", secret)
    in_thread(accept)
    return listener


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    channel, numbers, listeners = attach_to_daemon(), itertools.count(-1, -1), {}
    with contextlib.suppress(ConnectionError):
        while True:
            match messages.receive(channel):
                case [messages.LISTEN, secrets], _:
                    for secret in listeners.keys() - secrets:
                        listeners.pop(secret).shutdown(socket.SHUT_RDWR)
                    listeners |= {secret: listen(secret) for secret in secrets if secret not in listeners}
                    messages.send(channel, messages.STATE, bool(listeners), None)
                case [messages.DIAL, _, secret], end:
                    dial(secret, end)
