"""Pair with another device, and show progress until the first sync ends. Starts the daemon if none runs.

DIR is for notes. It may be new, empty, or your own copy: the two are merged, and nothing is deleted.
Examples:
  ramet join CODE ~/notes
  ramet join CODE ~/notes --dry-run               # only say what would happen; the code stays good
  ramet join CODE ~/notes --ignore video/         # leave that out on this device
  ramet join CODE ~/notes --at 192.0.2.7:7420     # where mDNS does not reach: a VPN, a container
  ramet join CODE ~/notes --remote /media/usb     # with a code from `ramet invite --remote`
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ramet.crdt.errors import RametError
from ramet.daemon.cli.common.connect import running_client
from ramet.daemon.cli.common.numbers import parse_size
from ramet.daemon.cli.common.progress import ProgressBar
from ramet.daemon.cli.common.remote_location import access_options_in, add_access, location_in
from ramet.daemon.cli.common.verb import Output, Parser, UsageError, absolute
from ramet.daemon.cli.spaces.join_plan import describe_plan
from ramet.daemon.client import Client
from ramet.daemon.control.address import parse_address
from ramet.daemon.control.text import count, tell

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.common import Progress
    from ramet.daemon.control.shapes.remotes import Recovered
    from ramet.daemon.control.shapes.spaces import SpaceOptions, SpaceStatus


_PATHS_SHOWN = 5
_SENDING_PATIENCE = 10
_REMOTE_CODE = re.compile(r"\W*(\w+\W+){11}\w+\W*")


def configure(parser: Parser) -> None:
    parser.add_argument(
        "code", metavar="CODE", help="from `ramet share` or `ramet invite` on the other device"
    )
    add_joining_options(parser)
    parser.add_argument("--dry-run", action="store_true", help="say what would be added, merged and sent")
    parser.add_argument(
        "--at", metavar="HOST:PORT", help="the other device's address, if mDNS cannot find it"
    )
    parser.add_argument(
        "--remote", dest="url", metavar="URL", help="join through it; the CODE - is read from standard input"
    )
    add_access(parser)


def add_joining_options(parser: Parser) -> None:
    parser.add_argument("dir", metavar="DIR", nargs="?", type=absolute)
    parser.add_argument(
        "--ignore", metavar="RULE", action="append", help="for notes: leave this out here; may be repeated"
    )
    parser.add_argument(
        "--budget", metavar="SIZE", type=parse_size, help="for photos: keep only so much here, as 20G"
    )


def joining_options(args: argparse.Namespace) -> SpaceOptions:
    options: SpaceOptions = {}
    if args.dir is not None:
        options["path"] = args.dir
    if args.ignore:
        options["ignore"] = args.ignore
    if args.budget is not None:
        options["budget"] = args.budget
    return options


def run(args: argparse.Namespace) -> Output:
    if args.url is not None:
        return _through_remote(args)
    if options := access_options_in(args):
        raise UsageError(f"{min(options.values())} is for joining through a remote; add --remote URL")
    if _REMOTE_CODE.fullmatch(args.code):
        raise UsageError("a code of twelve words is for joining through a remote; add --remote URL")
    if args.at:
        parse_address(args.at)
    client = running_client()
    with ProgressBar() as bar:
        bar.show({"what": "pairing"})
        if args.dry_run:
            plan = client.pair(code=args.code, at=args.at, options=joining_options(args), dry_run=True)
            return Output(plan, describe_plan(plan))
        name = client.pair(code=args.code, at=args.at, options=joining_options(args))["space"]
    space = follow_first_sync(client, name)
    result = {"space": name, "kind": space["kind"], "differences": space.get("differences", {})}
    shortfall = [] if space.get("stuck") else list(_shortfall(client, space))
    space["problems"] += shortfall
    failed = bool(space.get("stuck") or shortfall)
    return Output({**result, "problems": space["problems"]}, _report(space), int(failed))


def _through_remote(args: argparse.Namespace) -> Output:
    from ramet.storage.crypto.phrase import invitation_of

    if args.at or args.dry_run:
        raise UsageError("--at and --dry-run need the other device to be on; leave them out with --remote")
    location, code = location_in(args), sys.stdin.readline(4096) if args.code == "-" else args.code
    client, options = running_client(lambda: invitation_of(code)), joining_options(args)
    with ProgressBar() as bar:
        result = client.remote.join(on_event=bar.show, code=code, options=options, **location)
    space, result = follow_fetch(client, result)
    # Until the remote has this device's admission, no other device knows of it.
    failed = not result["complete"] or any(each["error"] for each in space.get("remotes", ()))
    return Output({**result, "differences": space.get("differences", {})}, _report(space), int(failed))


def follow_fetch(client: Client, result: Recovered) -> tuple[SpaceStatus, Recovered]:
    """Wait until what came from a remote is written. Both results then hold all the problems."""
    space = follow_first_sync(client, result["space"])
    # The status repeats most of the result's problems, several to a line, so add only the others.
    shown = " ".join(space["problems"])
    space["problems"] += [problem for problem in result["problems"] if problem not in shown]
    complete = result["complete"] and not space.get("stuck")
    return space, {**result, "complete": complete, "problems": space["problems"]}


def _shortfall(client: Client, space: SpaceStatus) -> Iterator[str]:
    """What the first sync has left undone, in either direction."""
    if space.get("lacks_content"):
        yield "some files have not arrived; they will once a device or remote that has them is in reach"
    if space.get("differences") and not any(peer["in_sync"] for peer in space["peers"]):
        try:
            client.wait(space=space["name"], timeout=_SENDING_PATIENCE)
        except RametError as error:
            yield f"the other device may lack what only this copy had: {error}"


def follow_first_sync(client: Client, name: str) -> SpaceStatus:
    """Show progress and problems until the space has all that its peers can give."""
    told: set[str] = set()
    with ProgressBar() as bar:
        try:
            for status in client.subscribe.events():
                space = next((s for s in status["spaces"] if s["name"] == name), None)
                if space is None:
                    break
                if _has_ended(space):
                    return space
                for problem in space["problems"]:
                    if problem not in told:
                        told.add(problem)
                        bar.clear()
                        tell(f"problem: {problem}")
                bar.show(space.get("progress") or _waiting(space))
        except KeyboardInterrupt:
            bar.clear()
            tell("The daemon carries on with the sync; see `ramet status`.")
            raise
    raise RametError(f"this device left {name} before the first sync ended; join again with a new code")


def _has_ended(space: SpaceStatus) -> bool:
    if space["joining"] or space["busy"]:
        return False
    # What only this copy had must reach the other device too, unless something stands in the way.
    connected = [peer for peer in space["peers"] if peer["connected"]]
    sending = space.get("differences") and connected and not any(peer["in_sync"] for peer in connected)
    return not sending or bool(space["problems"])


def _waiting(space: SpaceStatus) -> Progress:
    if space.get("paused") or any(peer.get("paused") for peer in space["peers"]):
        return {"what": "paused; waiting for `ramet resume`"}
    connected = any(peer["connected"] for peer in space["peers"])
    return {"what": "syncing" if connected else "waiting for the other device"}


def _report(space: SpaceStatus) -> Iterator[str]:
    where = f" in {space['path']}" if "path" in space else ""
    yield f"Joined {space['name']}{where}. {space.get('summary', '')}".rstrip()
    if space.get("receive_only"):
        yield "This device is receive-only: changes made here are not sent."
    for label, files in space.get("differences", {}).items():
        if files["count"]:
            yield f"{count(files['count'], 'file')} {label}:"
            yield from (f"  {path}" for path in files["paths"][:_PATHS_SHOWN])
            if files["count"] > _PATHS_SHOWN:
                yield f"  and {files['count'] - _PATHS_SHOWN:,} more"
    yield from (f"problem: {problem}" for problem in space["problems"])
