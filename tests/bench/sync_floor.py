"""The least that a device in Python, on ramet's libraries, must do for a first sync. `first_sync` runs two.

It stores a key, pairs by SPAKE2 within TLS, stores what that gave, and moves files as `remote_floor` does.
It has no control socket, members, gossip or discovery, and no second connection after pairing.

    python -m tests.bench.sync_floor send|receive FOLDER PORT
"""

import gc
import itertools
import os
import select
import socket
import sys

_SHARE_SIZE = 33


def keep(secret, path):
    from tests.bench.remote_floor import write_durably

    write_durably(path, secret)
    os.fsync(folder := os.open(os.path.dirname(path), os.O_RDONLY))
    os.close(folder)


def pair(side, stream, folder):
    exchange = side(b"five words of a code")
    stream.write(exchange.start())
    stream.flush()
    keep(exchange.finish(stream.read(_SHARE_SIZE)), f"{folder}.members")


def without_delay(connection):
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def main(role, folder, port):
    gc.disable()  # As ramet does while it loads.
    import msgpack  # noqa: F401
    import trio  # noqa: F401

    from ramet.daemon.peers.transport import tls
    from tests.bench.remote_floor import AUTHOR, record, write_out

    keep(AUTHOR.secret, f"{folder}.key")
    listener = socket.create_server(("127.0.0.1", port)) if role == "send" else None
    print("ready", flush=True)
    import spake2

    input()  # The user's command has come.
    if listener:
        commits, early = record(folder, {}), []
        while not select.select([listener], [], [], 0)[0] and (commit := next(commits, None)):
            early.append(commit)
        context, plain = tls.listener_context(AUTHOR), without_delay(listener.accept()[0])
        with context.wrap_socket(plain, server_side=True) as connection, connection.makefile("rwb") as stream:
            pair(spake2.SPAKE2_B, stream, folder)
            for commit in itertools.chain(early, commits):
                stream.write(len(commit).to_bytes(4) + commit)
    else:
        plain = without_delay(socket.create_connection(("127.0.0.1", port)))
        with tls.dialler_context().wrap_socket(plain) as connection, connection.makefile("rwb") as stream:
            pair(spake2.SPAKE2_A, stream, folder)
            write_out(iter(lambda: stream.read(int.from_bytes(stream.read(4))), b""), folder)
    sys.stdin.read()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
