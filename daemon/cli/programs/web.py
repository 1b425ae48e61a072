"""Open the local page: devices and progress, history and review, photos, logs. It runs until Ctrl-C.

It listens on loopback only, and its address holds a token that is new each time. Examples:
  ramet web
  ramet web --no-open --port 8420      # then, from elsewhere: ssh -L 9000:127.0.0.1:8420 HOST
"""

import argparse
import json
import os
import socket
import threading
import webbrowser
from typing import TYPE_CHECKING

from ramet.crdt.errors import RametError
from ramet.daemon.cli.common.connect import running_client
from ramet.daemon.cli.common.verb import Output, Parser

if TYPE_CHECKING:
    from ramet.daemon.web.guard import Guard


def configure(parser: Parser) -> None:
    parser.add_argument("--port", type=int, default=0, help="default: any that is free")
    parser.add_argument("--no-open", action="store_true", help="print the address, and start no browser")
    parser.add_argument("--allow-hooks", action="store_true", help="let the page add hooks, which run as you")


def run(args: argparse.Namespace) -> Output:
    from ramet.daemon.web.server import run_page

    def announce(guard: "Guard") -> None:
        print(json.dumps({"url": guard.url}) if args.json else f"The page is at {guard.url}", flush=True)
        has_screen = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
        if has_screen and not args.no_open and not args.json:
            threading.Thread(target=webbrowser.open, args=[guard.one_time_url()], daemon=True).start()

    try:
        listening = socket.create_server(("127.0.0.1", args.port))
    except (OSError, OverflowError) as error:
        raise RametError(f"cannot listen on port {args.port} ({error}); choose another --port") from None
    run_page(running_client().home, listening, announce, allows_hooks=args.allow_hooks)
    raise SystemExit  # The result was printed at the start, so `main` must not print another.
