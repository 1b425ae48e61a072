"""The least that a device in Python, on ramet's libraries, must do for a first sync. `first_sync` runs two.

It pairs by SPAKE2, and keeps each sealed batch in a synced log. It has no TLS, signatures, history, ledger,
discovery or watching.

    python -m tests.bench.sync_floor send|receive FOLDER PORT
"""

import gc
import os
import socket
import sys

_SHARE_SIZE = 33


def pair(side, stream):
    exchange = side(b"five words of a code")
    stream.write(exchange.start())
    stream.flush()
    exchange.finish(stream.read(_SHARE_SIZE))


def logged(sealed, folder):
    with open(f"{folder}.log", "wb", buffering=0) as log:
        for data in sealed:
            log.write(data)
            os.fdatasync(log.fileno())
            yield data


def main(role, folder, port):
    gc.disable()  # As ramet does while it loads.
    import msgpack  # noqa: F401
    import trio  # noqa: F401

    from tests.bench.remote_floor import sealed_batches, write_out

    listener = socket.create_server(("127.0.0.1", port)) if role == "send" else None
    print("ready", flush=True)
    import spake2

    input()  # The user's command has come.
    if listener:
        with listener.accept()[0] as connection, connection.makefile("rwb") as stream:
            pair(spake2.SPAKE2_B, stream)
            for data in logged(sealed_batches(folder), folder):
                stream.write(len(data).to_bytes(4) + data)
    else:
        with (
            socket.create_connection(("127.0.0.1", port)) as connection,
            connection.makefile("rwb") as stream,
        ):
            pair(spake2.SPAKE2_A, stream)
            received = iter(lambda: stream.read(int.from_bytes(stream.read(4))), b"")
            write_out(logged(received, folder), folder)
    sys.stdin.read()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
