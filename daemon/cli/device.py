"""List or remove the members of a space: its devices and its recovery phrases.

DEVICE is a name or an id, as `list` shows them. Examples:
  ramet device list notes
  ramet device remove notes laptop
"""

import argparse
from collections.abc import Iterator
from typing import Any

from ramet.daemon.cli.frame import Output, Parser
from ramet.daemon.cli.phrase import read_phrase
from ramet.daemon.cli.terminal import table
from ramet.daemon.client import Client


def configure(parser: Parser) -> None:
    parser.action("list", list_devices).add_space()
    removal, readmission = parser.action("remove", remove), parser.action("readmit", readmit)
    for action in (removal, readmission):
        action.add_space()
        action.add_argument("device", metavar="DEVICE")
    readmission.add_argument(
        "--phrase",
        action="store_true",
        help="on the authority of a recovery phrase, read from standard input",
    )


def list_devices(args: argparse.Namespace) -> Output:
    """Show present and former members, and who has not heard of a removal yet."""
    result = Client().call("device.list", space=args.space)
    rows = [
        (each["name"], each["id"], each["admitted_by"] or "-", _state(each)) for each in result["devices"]
    ]
    return Output(result, table([("NAME", "ID", "ADMITTED BY", "STATE"), *rows]))


def remove(args: argparse.Namespace) -> Output:
    """Shut a device or a phrase out, and turn the space's key.

    It keeps what it already has. Its edits stay if a member had them before hearing of the removal.
    """
    result = Client().call("device.remove", space=args.space, device=args.device)
    return Output(result, _report_removal(result))


def readmit(args: argparse.Namespace) -> Output:
    """Let a removed device back in, with all that it wrote meanwhile."""
    phrase = read_phrase() if args.phrase else None
    result = Client().call("device.readmit", space=args.space, device=args.device, phrase=phrase)
    return Output(result, [f"{result['name']} is a member of {result['space']}."])


def _state(device: dict[str, Any]) -> str:
    if not device["member"]:
        return "removed" + (f"; not heard yet: {', '.join(device['not_heard'])}" * bool(device["not_heard"]))
    if device["phrase"]:
        return "recovery phrase"
    return "this device" if device["this_device"] else "connected" if device["connected"] else "not connected"


def _report_removal(result: dict[str, Any]) -> Iterator[str]:
    name = result["name"]
    yield f"{name} is out of {result['space']}, and cannot read what this device writes from now on."
    if result["not_heard"]:
        yield f"Not heard yet: {', '.join(result['not_heard'])}. Until they do, they trust {name}."
        yield "`ramet device list` shows who is left."
    if result["admitted"]:
        yield f"{name} had admitted {', '.join(result['admitted'])}; remove any that you do not recognise."
    if result["has_remotes"]:
        yield f"Change the credentials of any remote that {name} could reach, or it can still delete there."
