"""Rebuild a space from a remote, reading its recovery phrase from standard input.

Starts the daemon if none runs. This device becomes a member, and keeps syncing with the remote. DIR is
for notes. Examples:
  ramet recover /media/usb/notes ~/notes
  ramet recover s3://bucket/photos < phrase.txt
"""

import argparse

from ramet.daemon.cli.common.connect import running_client
from ramet.daemon.cli.common.progress import ProgressBar
from ramet.daemon.cli.common.remote_location import add_location, location_in
from ramet.daemon.cli.common.verb import Output, Parser
from ramet.daemon.cli.members.phrase import read_phrase
from ramet.daemon.cli.spaces.join import add_joining_options, follow_fetch, joining_options


def configure(parser: Parser) -> None:
    add_location(parser)
    add_joining_options(parser)


def run(args: argparse.Namespace) -> Output:
    location, phrase = location_in(args), read_phrase()
    client, options = running_client(lambda: _check(phrase)), joining_options(args)
    with ProgressBar() as bar:
        result = client.recover(on_event=bar.show, phrase=phrase, options=options, **location)
    space, result = follow_fetch(client, result)
    failed = not result["complete"]
    where = f" in {space['path']}" if "path" in space else ""
    lines = [
        f"Recovered {'only part of ' * failed}{space['name']}{where}. {space.get('summary', '')}".rstrip(),
        *(f"problem: {problem}" for problem in result["problems"]),
    ]
    if not failed:  # After a partial recovery, a lost device may still have the rest.
        lines.append("Remove the devices that are lost: `ramet device list`, then `ramet device remove`.")
    return Output(result, lines, int(failed))


def _check(phrase: str) -> None:
    from ramet.storage.crypto.phrase import identity_of  # Slow to load, and a running daemon has it.

    identity_of(phrase)
