"""List, limit or remove the members of a space: its devices and its recovery phrases.

DEVICE is a name or an id, as `list` shows them. Examples:
  ramet device list notes
  ramet device receive-only notes server
  ramet device remove notes laptop
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ramet.daemon.cli.common.verb import Output, Parser
from ramet.daemon.cli.members.phrase import read_phrase, show_new_phrase
from ramet.daemon.client import Client
from ramet.daemon.client.wording import local_minute
from ramet.daemon.control.text import quoted, safe, table

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.members import Member, OpenInvitation, Removal


def configure(parser: Parser) -> None:
    parser.action("list", list_devices).add_space()
    removal, readmission = parser.action("remove", remove), parser.action("readmit", readmit)
    roles = parser.action("receive-only", limit), parser.action("read-write", lift_limit)
    for action in (removal, readmission, *roles):
        action.add_space()
        action.add_argument("device", metavar="DEVICE")
    removal.add_argument("--new-phrase", action="store_true", help="also make a recovery phrase, and show it")
    readmission.add_argument(
        "--phrase",
        action="store_true",
        help="on the authority of a recovery phrase, read from standard input",
    )


def list_devices(args: argparse.Namespace) -> Output:
    """Show present and former members, and who has not heard of a removal yet."""
    result = Client().device.list(space=args.space)
    rows = [
        (each["name"], each["id"], each["admitted_by"] or "-", _state(each)) for each in result["devices"]
    ]
    rows += [
        (each["name"], each["id"], each["admitted_by"], _terms(each))
        for each in result.get("invitations", ())
    ]
    return Output(result, table([("NAME", "ID", "ADMITTED BY", "STATE"), *rows]))


def remove(args: argparse.Namespace) -> Output:
    """Shut a device or a phrase out, and turn the space's key.

    It keeps what it already has. Its edits stay if a member had them before hearing of the removal.
    A phrase that was typed on it is revoked too, and a new one is offered.
    """
    client = Client()
    result = client.device.remove(space=args.space, device=args.device, new_phrase=args.new_phrase)
    lines = list(_report_removal(result))
    is_due = not result["new_phrase"] and (result["revoked_phrases"] or result["phrase_advice"])
    if is_due and not args.json and sys.stdin.isatty() and sys.stdout.isatty():
        print(*map(safe, lines), sep="\n")
        lines = []
        if _agrees("Make a new recovery phrase now?"):
            result["new_phrase"] = client.phrase(space=result["space"])["phrase"]
    if result["new_phrase"]:
        lines += show_new_phrase(result["space"], result["new_phrase"])
    elif result["phrase_advice"]:
        lines.append(f"{result['phrase_advice']}.")
    elif is_due:
        lines.append(f"Make a new phrase with `ramet phrase {quoted(result['space'])}`.")
    return Output(result, lines)


def readmit(args: argparse.Namespace) -> Output:
    """Let a removed device back in, with all that it wrote meanwhile."""
    phrase = read_phrase() if args.phrase else None
    result = Client().device.readmit(space=args.space, device=args.device, phrase=phrase)
    return Output(result, [f"{result['name']} is a member of {result['space']}."])


def limit(args: argparse.Namespace) -> Output:
    """Let another device only receive notes: its peers take no change, invitation or removal from it.

    Edits that it has not sent yet stay there, as local changes. A phrase that was typed on it is revoked.
    """
    result = Client().device.set_role(space=args.space, device=args.device, receive_only=True)
    name = result["name"]
    lines = [
        f"{name} is receive-only in {result['space']}. `ramet local list` there shows what it cannot send."
    ]
    if result["not_heard"]:
        lines.append(
            f"Not heard yet: {', '.join(result['not_heard'])}. Until they do, they take its changes."
        )
    for phrase in result["revoked_phrases"]:
        lines.append(
            f"The phrase {phrase} was typed on {name}, so it is revoked; `ramet phrase` makes another."
        )
    return Output(result, lines)


def lift_limit(args: argparse.Namespace) -> Output:
    """Let a receive-only device write again. Its local changes are then sent, and merged."""
    result = Client().device.set_role(space=args.space, device=args.device, receive_only=False)
    return Output(result, [f"{result['name']} may write in {result['space']}."])


def _agrees(question: str) -> bool:
    try:
        return input(f"{question} [Y/n] ").strip().lower() in ("", "y", "yes")
    except EOFError:
        return False


def _state(device: Member) -> str:
    unheard = f"; not heard yet: {', '.join(device['not_heard'])}" * bool(device["not_heard"])
    if not device["member"]:
        return "removed" + unheard
    if device["phrase"]:
        return "recovery phrase"
    state = (
        "this device" if device["this_device"] else "connected" if device["connected"] else "not connected"
    )
    return state + f", receive-only{unheard}" * device.get("receive_only", False)


def _terms(invitation: OpenInvitation) -> str:
    until = local_minute(invitation["expires"])
    return f"invitation until {until}" + ", receive-only" * invitation["receive_only"]


def _report_removal(result: Removal) -> Iterator[str]:
    name = result["name"]
    yield f"{name} is out of {result['space']}, and cannot read what this device writes from now on."
    for phrase in result["revoked_phrases"]:
        yield f"The recovery phrase {phrase} was typed on {name}, so it is revoked too, in every space."
    if result["not_heard"]:
        yield f"Not heard yet: {', '.join(result['not_heard'])}. Until they do, they trust {name}."
        yield "`ramet device list` shows who is left."
    if result["admitted"]:
        admitters = " or ".join([name, *result["revoked_phrases"]])
        admitted = ", ".join(result["admitted"])
        yield f"{admitters} had admitted {admitted}; remove any that you do not recognise."
    for remote in result["unread_remotes"]:
        yield f"The remote {remote} could not be read, so edits of {name} that lie only there are left out."
        yield "`ramet device readmit` would take them in, with all that it writes meanwhile."
    if result["has_remotes"]:
        yield f"Change the credentials of any remote that {name} could reach, or it can still delete there."
