"""Make a new code for a space: a few words, good for one device and ten minutes.

Example:
  ramet invite notes
"""

import argparse
import re
import shlex
from collections.abc import Iterator

from ramet.daemon.cli.frame import Output, Parser
from ramet.daemon.client import Client


def configure(parser: Parser) -> None:
    parser.add_space()


def run(args: argparse.Namespace) -> Output:
    return invitation(Client(), args.space)


def invitation(client: Client, space: str | None, *before: str) -> Output:
    """A new code, and the command that uses it on the other device."""
    invited = client.invite(space=space)
    status = client.status()
    kind = next(each["kind"] for each in status["spaces"] if each["name"] == invited["space"])
    return Output(
        invited, [*before, *_instructions(invited["code"], invited["space"], kind, status["listen"])]
    )


def _instructions(code: str, space: str, kind: str, listen: str) -> Iterator[str]:
    folder = " ~/" + shlex.quote(re.sub(r"^\.|/", "_", space)) if kind == "notes" else ""
    yield from ("On the other device, within ten minutes, run:", "", f"    ramet join {code}{folder}", "")
    port = listen.rpartition(":")[2]
    yield f"If it is not on this local network, add `--at ADDRESS:{port}` with this machine's address."
