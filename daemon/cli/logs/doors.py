"""`logs pipe` and `logs forward`."""

import argparse
import os
import sys
from collections.abc import Iterator

from ramet.crdt.errors import RametError
from ramet.daemon.cli.connect import running_client
from ramet.daemon.cli.frame import Output, Parser, UsageError
from ramet.daemon.cli.terminal import count, tell
from ramet.daemon.cli.wait import seconds
from ramet.daemon.client import Client

_BLOCK_SIZE = 128 << 10
_PATIENCE_SECONDS = 60


def configure(parser: Parser) -> None:
    action = parser.action("pipe", pipe)
    action.add_space()
    action.add_argument("--service", metavar="NAME", help="the records' service.name")
    action.add_argument("--severity", metavar="LEVEL", default="0", help="the records' severity")
    action.add_argument("--tee", action="store_true", help="also copy the input to standard output")

    action = parser.action("forward", forward)
    action.add_space()
    action.add_argument("url", metavar="URL", help="with no path, /v1/logs is added")
    action.add_argument("--header", metavar="NAME=VALUE", action="append", help="or @FILE, with one a line")
    mode = action.add_mutually_exclusive_group()
    mode.add_argument("--timeout", metavar="S", type=seconds, help="fail after this many seconds")
    mode.add_argument("--keep", action="store_true", help="have the daemon go on, also after restarts")
    mode.add_argument("--stop", action="store_true", help="end what --keep began")


def pipe(args: argparse.Namespace) -> Output:
    """Record each line of standard input.

    Example:
      make 2>&1 | ramet logs pipe --service build --tee
    """
    from ramet.daemon.logs.pipe import request_of, split_lines
    from ramet.daemon.logs.sender import Sender
    from ramet.daemon.logs.severity import severity_number

    if args.tee and args.json:
        raise UsageError("--tee and --json both need standard output; leave one out")
    severity = severity_number(args.severity)
    space = running_client().call("logs.health", space=args.space)["space"]
    sender, accepted, refused, reason = Sender(space, patience=_PATIENCE_SECONDS), 0, 0, ""
    for lines in split_lines(_blocks(args.tee)):
        receipt = sender.send(request_of(lines, args.service, severity))
        accepted += receipt["accepted"] + receipt["duplicates"]
        refused, reason = refused + receipt["refused"], receipt["reason"] or reason
    if refused:
        raise RametError(f"{count(refused, 'line')} refused and {accepted:,} recorded: {reason}")
    return Output({"space": space, "accepted": accepted})


def forward(args: argparse.Namespace) -> Output:
    """Send the records to an OTLP/HTTP backend, each once.

    It sends what this URL has not had yet, waits out a backend that is down, and returns. Examples:
      ramet logs forward http://localhost:4319
      ramet logs forward app https://logs.example.com --header @token.txt --keep
    """
    if args.stop:
        result = Client().call("logs.stop_forward", space=args.space, url=args.url)
        return Output(result, [f"No longer forwarding to {result['url']}."])
    headers = None if args.header is None else dict(_headers(args.header))
    options = {"url": args.url, "headers": headers, "keep": args.keep, "timeout": args.timeout}
    result = Client().call("logs.forward", on_event=tell, space=args.space, **options)
    if args.keep:
        return Output(result, [f"The daemon now forwards to {result['url']}; see `ramet logs health`."])
    rejected = f"; it rejected {result['rejected']:,} more" if result["rejected"] else ""
    return Output(result, [f"Forwarded {count(result['forwarded'], 'record')} to {result['url']}{rejected}."])


def _blocks(tee: bool) -> Iterator[bytes]:
    while block := os.read(0, _BLOCK_SIZE):
        if tee:
            sys.stdout.buffer.write(block)
            sys.stdout.buffer.flush()
        yield block


def _headers(given: list[str]) -> Iterator[tuple[str, str]]:
    for each in given:
        lines = [each]
        if each.startswith("@"):
            with open(each[1:], errors="replace") as file:
                lines = [line for line in file if line.strip()]
        for line in lines:
            name, equals, value = line.partition("=")
            if not equals:
                raise UsageError("a header is written NAME=VALUE")
            yield name.strip(), value.strip()
