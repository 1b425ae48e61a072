"""Make a new code for a space: a few words, good for one device and ten minutes.

Example:
  ramet invite notes
"""

import argparse
import re
import shlex

from ramet.daemon.cli.frame import Output, Parser
from ramet.daemon.client import Client
from ramet.daemon.control.shapes import Invitation, Status


def configure(parser: Parser) -> None:
    parser.add_space()


def run(args: argparse.Namespace) -> Output:
    return invitation(Client(), args.space)


def invitation(client: Client, space: str | None, *before: str) -> Output:
    """A new code, and the command that uses it on the other device."""
    invited = client.invite(space=space)
    lines = [
        "On the other device, within ten minutes, run:",
        "",
        f"    {join_command(invited, client.status())}",
    ]
    if invited["addresses"]:
        first, *others = invited["addresses"][:4]
        also = f" (or {', '.join(others)})" if others else ""
        lines += ["", f"If it cannot find this device, add --at {first}{also}"]
    return Output(invited, [*before, *lines])


def join_command(invited: Invitation, status: Status) -> str:
    is_notes = any(each["name"] == invited["space"] and each["kind"] == "notes" for each in status["spaces"])
    # The name may come from a peer, and must not steer the path.
    folder = " ~/" + shlex.quote(re.sub(r"^\.|/", "_", invited["space"])) if is_notes else ""
    return f"ramet join {invited['code']}{folder}"
