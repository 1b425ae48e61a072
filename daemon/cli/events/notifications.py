"""Turn this device's desktop notifications on or off, or try one. They are on by default.

They tell of a held mass change, a new item to review, and a problem that has lasted a minute. Examples:
  ramet notifications off
  ramet notifications test
"""

import argparse

from ramet.daemon.cli.common.verb import Output, Parser
from ramet.daemon.client import Client
from ramet.daemon.client.wording import notifications_state


def configure(parser: Parser) -> None:
    parser.add_argument("what", nargs="?", choices=("on", "off", "test"), help="default: show the state")


def run(args: argparse.Namespace) -> Output:
    is_test = args.what == "test"
    result = Client().notifications(on={"on": True, "off": False}.get(args.what), test=is_test)
    return Output(result, ["Sent a test notification."] * is_test + [notifications_state(result)])
