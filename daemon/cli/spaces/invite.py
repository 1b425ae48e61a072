"""Make a new code for a space: a few words, good for one device and ten minutes.

Examples:
  ramet invite notes
  ramet invite notes --receive-only     # for a device that gets the notes, and can change none
"""

import argparse

from ramet.daemon.cli.common.verb import Output, Parser
from ramet.daemon.client import Client
from ramet.daemon.client.wording import internet_command, join_command
from ramet.daemon.control.text import quoted


def configure(parser: Parser) -> None:
    parser.add_space()
    parser.add_argument(
        "--receive-only", action="store_true", help="the other devices take no change from it"
    )


def run(args: argparse.Namespace) -> Output:
    return invitation(Client(), args.space, receive_only=args.receive_only)


def invitation(client: Client, space: str | None, *before: str, receive_only: bool = False) -> Output:
    """A new code, and the command that uses it on the other device."""
    # Right after an upgrade, the daemon that still runs may know no such argument.
    invited = client.invite(space=space, receive_only=True) if receive_only else client.invite(space=space)
    status = client.status()
    lines = [
        "On the other device, within ten minutes, run:",
        "",
        f"    {join_command(invited, status)}",
    ]
    if invited["addresses"]:
        first, *others = invited["addresses"][:4]
        also = f" (or {', '.join(map(quoted, others))})" if others else ""
        lines += ["", f"If it cannot find this device, add --at {quoted(first)}{also}"]
    if internet := status.get("internet"):
        where = "there" if internet["on"] else "on both"
        lines.append(f"If it is on another network, first run `{internet_command(internet)}` {where}.")
        lines += [f"problem: {internet['problem']}"] if internet["problem"] else []
    return Output(invited, [*before, *lines])
