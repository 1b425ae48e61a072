"""Runs a module as a second process, which is restarted when it fails and never outlives the daemon."""

import os
import select
import socket
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, NoReturn

from ramet.daemon.platform.services.systemctl import SERVICE_VARIABLES

if TYPE_CHECKING:
    import trio

_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 30
_EXIT_SECONDS = 1


async def keep_running(
    module: str,
    arguments: Sequence[str],
    attend: Callable[["trio.socket.SocketType"], Awaitable[None]],
    on_failure: Callable[[str], None],
) -> NoReturn:
    """Run `python -m module`, and again whenever it ends or `attend` returns. Cancel this to end it.

    `attend` gets the daemon's end of a socket that carries whole messages and descriptors.
    `on_failure` is told why each run ended.
    """
    import trio  # Here, since a helper imports this module too, and may have no use for Trio.

    pause = _FIRST_PAUSE
    while True:
        began = time.monotonic()
        try:
            code = await _run_once([sys.executable, "-P", "-X", "utf8", "-m", module, *arguments], attend)
            on_failure(f"it ended with status {code}" if code >= 0 else f"it was ended by signal {-code}")
        except OSError as error:
            on_failure(f"it could not be started: {error.strerror}")
        pause = _FIRST_PAUSE if time.monotonic() - began > _LONGEST_PAUSE else min(2 * pause, _LONGEST_PAUSE)
        await trio.sleep(pause)


async def _run_once(command: list[str], attend: Callable[["trio.socket.SocketType"], Awaitable[None]]) -> int:
    import trio

    environment = {key: value for key, value in os.environ.items() if key not in SERVICE_VARIABLES}
    ours, theirs = trio.socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with ours:
        with theirs:
            # In a session of its own, so that Ctrl-C reaches only the daemon.
            process = await trio.lowlevel.open_process(
                command, stdin=theirs.fileno(), env=environment, cwd="/", start_new_session=True
            )
        try:
            async with trio.open_nursery() as nursery:

                async def cancel_at_exit() -> None:
                    await process.wait()
                    nursery.cancel_scope.cancel()

                nursery.start_soon(cancel_at_exit)
                await attend(ours)
                nursery.cancel_scope.cancel()
        except* ConnectionError:
            pass
        finally:
            ours.close()
            with trio.CancelScope(shield=True):
                with trio.move_on_after(_EXIT_SECONDS):
                    await process.wait()
                process.kill()
                code = await process.wait()
    return code


async def send_descriptor(channel: "trio.socket.SocketType", fd: int) -> None:
    """For `socket.recv_fds` in the helper. Trio's sockets have no `send_fds`."""
    await channel.sendmsg([b"\0"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, fd.to_bytes(4, sys.byteorder))])


def attach_to_daemon(grace: float = 0) -> socket.socket:
    """For the helper: its end of the socket. From now on it exits with the daemon, even if busy.

    `grace` is how many seconds, under one, it goes on running first.
    """

    def exit_on_hangup() -> None:
        poll = select.poll()
        poll.register(0, 0)
        poll.poll()
        time.sleep(grace)
        os._exit(0)

    threading.Thread(target=exit_on_hangup, daemon=True).start()
    os.set_blocking(0, True)
    return socket.socket(fileno=os.dup(0))
