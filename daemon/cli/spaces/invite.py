"""Make a new code for a space: a few words, good for one device and ten minutes.

Examples:
  ramet invite notes
  ramet invite notes --receive-only     # for a device that gets the notes, and can change none
  ramet invite notes --remote usb       # for a device that is never on together with this one
  ramet invite notes --cancel           # end the codes for remotes
"""

import argparse
import time

from ramet.daemon.cli.common.numbers import parse_duration
from ramet.daemon.cli.common.progress import ProgressBar
from ramet.daemon.cli.common.verb import Output, Parser, UsageError
from ramet.daemon.client import Client
from ramet.daemon.client.wording import internet_command, join_command, local_minute
from ramet.daemon.control.text import quoted


def configure(parser: Parser) -> None:
    parser.add_space()
    parser.add_argument(
        "--receive-only", action="store_true", help="the other devices take no change from it"
    )
    parser.add_argument(
        "--remote", metavar="NAME", nargs="?", const="", help="a longer code, for joining through this remote"
    )
    parser.add_argument(
        "--expires", metavar="TIME", type=parse_duration, help="with --remote: as 12h; by default 7d"
    )
    parser.add_argument("--cancel", action="store_true", help="end the unused codes for remotes")


def run(args: argparse.Namespace) -> Output:
    if args.cancel and (args.receive_only or args.expires is not None or args.remote):
        raise UsageError("--cancel ends all of the space's codes for remotes, and takes no other option")
    if args.cancel:
        return _cancel(Client(), args.space)
    if args.remote is not None:
        return _through_remote(Client(), args)
    if args.expires is not None:
        raise UsageError("--expires is for a code for a remote; add --remote")
    return invitation(Client(), args.space, receive_only=args.receive_only)


def _through_remote(client: Client, args: argparse.Namespace) -> Output:
    terms = {"receive_only": args.receive_only} | ({} if args.expires is None else {"seconds": args.expires})
    with ProgressBar() as bar:
        invited = client.remote.invite(on_event=bar.show, space=args.space, name=args.remote or None, **terms)
    until = local_minute(time.time() + invited["seconds"])
    is_disk = invited["url"].startswith("/")
    lines = [
        f"On the other device, before {until}, run:",
        "",
        f"    {join_command(invited, client.status())} --remote {quoted(invited['url'])}",
        "",
        "Give the path that the disk has there." if is_disk else "Add its login, as for `ramet remote add`.",
        "This device may be off by then. The code is good for one device, and is shown only this once.",
        "Whoever has it and can reach a remote can read the whole space; `ramet invite --cancel` ends it.",
        *(f"problem: {problem}" for problem in invited["problems"]),
    ]
    return Output(invited, lines, int(bool(invited["problems"])))


def _cancel(client: Client, space: str | None) -> Output:
    result = client.remote.cancel_invitations(space=space)
    cancelled = ", ".join(result["cancelled"])
    lines = [
        f"Cancelled {cancelled}." if cancelled else f"{result['space']} has no unused code for a remote.",
        *(f"{name} had joined already; `ramet device remove` shuts it out." for name in result["joined"]),
        *(f"problem: {problem}" for problem in result["problems"]),
    ]
    return Output(result, lines, int(bool(result["problems"] or result["joined"])))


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
