"""Sync with devices on other networks, through NATs. Run the same command on each device.

It is off by default. This changes config.toml and takes effect at once; with no operand it shows the state.
Examples:
  ramet internet on                                      # through iroh's public relays
  ramet internet on --relay https://relay.example.org    # through your own alone
  ramet internet off
"""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from ramet.daemon.cli.common.verb import Output, Parser, UsageError
from ramet.daemon.client import Client, NotRunningError
from ramet.daemon.client.wording import internet_command, internet_state
from ramet.daemon.host.config import load_config, relay_url
from ramet.daemon.host.config_edit import change_config

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.spaces import Internet


def configure(parser: Parser) -> None:
    parser.add_argument("switch", metavar="on|off", nargs="?", choices=["on", "off"])
    parser.add_argument("--relay", metavar="URL", type=relay_url, help="use this relay alone, from now on")
    parser.add_argument("--public", action="store_true", help="go back to the public relays")


def run(args: argparse.Namespace) -> Output:
    if (args.relay or args.public) and (args.switch != "on" or (args.relay and args.public)):
        raise UsageError("write `ramet internet on --relay URL` or `ramet internet on --public`")
    client = Client()
    if args.switch:
        relay = {"relay": args.relay} if args.relay or args.public else {}
        change_config(client.home.config_file, {**relay, "internet": args.switch == "on"})
    state: Internet
    try:
        state = (not args.switch and client.status().get("internet")) or client.internet()
    except NotRunningError:
        config = load_config(client.home.config_file)
        on = config.uses_internet
        state = {"on": on, "relay": config.relay if on else None, "online": False, "problem": None}
    lines = [internet_state(state)]
    if state["problem"]:
        lines.append(f"problem: {state['problem']}; it keeps trying")
    elif args.switch == "on":
        lines.append(f"Run `{internet_command(state)}` on the other devices too.")
    return Output(state, lines, int(bool(state["problem"])))
