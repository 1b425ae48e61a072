"""Puts the page's routes together, and serves them."""

import logging
import signal
import socket
from collections.abc import Callable
from typing import Any, cast

import trio
from hypercorn.config import Config
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from ramet.crdt.errors import RametError
from ramet.daemon.client import AsyncClient
from ramet.daemon.client.http_server import serve
from ramet.daemon.control.home import Home
from ramet.daemon.control.messages import explain, first_leaf
from ramet.daemon.control.text import tell
from ramet.daemon.web import hooks, joining, logs, notes, phones, photos, review, settings, spaces
from ramet.daemon.web.guard import Guard
from ramet.daemon.web.pages import HERE, show_error


def _tell_briefly(record: logging.LogRecord) -> bool:
    """One line in place of the server's traceback."""
    error = record.exc_info and record.exc_info[1]
    # Starlette wraps an error that comes too late for `show_error`, such as in the middle of a download.
    if error and isinstance(cause := first_leaf(error).__cause__, RametError):
        error = cause
    tell(f"ramet: a request failed: {explain(error) if error else record.getMessage()}")
    return False


def run_page(
    home: Home, listening: socket.socket, on_ready: Callable[[Guard], None], *, allows_hooks: bool
) -> None:
    """Serve on a socket that is bound already, until Ctrl-C or SIGTERM."""
    # Links are followed because an editable install makes each file a symbolic link.
    static = Mount("/static", StaticFiles(directory=HERE / "static", follow_symlink=True))
    app = Starlette(
        routes=[
            *spaces.ROUTES,
            *notes.ROUTES,
            *review.ROUTES,
            *photos.ROUTES,
            *logs.ROUTES,
            *settings.ROUTES,
            *joining.ROUTES,
            *hooks.ROUTES,
            *phones.ROUTES,
            static,
        ],
        exception_handlers={RametError: show_error},
    )
    app.state.client, app.state.allows_hooks = AsyncClient(home), allows_hooks
    app.state.joins, app.state.sharing = joining.Joins(app.state.client), trio.Lock()
    guard = Guard(app, listening.getsockname()[1])
    config = Config()
    config.bind = [f"fd://{listening.detach()}"]
    config.errorlog = logging.getLogger(__name__)
    config.errorlog.addFilter(_tell_briefly)
    config.graceful_timeout = 0.1

    async def main() -> None:
        with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:

            async def interrupted() -> None:
                await anext(signals)

            on_ready(guard)
            await serve(cast(Any, guard), config, shutdown_trigger=interrupted, mode="asgi")

    trio.run(main)
