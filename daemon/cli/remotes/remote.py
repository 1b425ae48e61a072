"""Keep an encrypted copy of a space in a directory, a bucket or on a server, and sync through it.

The daemon syncs remotes by itself. Add the same URL on each device that should use it. Examples:
  ramet remote add notes usb /media/usb/notes
  ramet remote add notes cloud s3://bucket/notes --endpoint https://s3.example.com
  ramet remote add notes nas sftp://me@nas.example.com/~/notes
  ramet remote add notes dav https://me@dav.example.com/notes --ask-password
  ramet remote sync notes && umount /media/usb
  ramet remote verify notes --repair
"""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from ramet.daemon.cli.common.progress import ProgressBar
from ramet.daemon.cli.common.remote_location import add_location, location_in
from ramet.daemon.cli.common.verb import Output, Parser
from ramet.daemon.cli.members.phrase import show_phrase
from ramet.daemon.client import Client
from ramet.daemon.client.wording import remote_summary
from ramet.daemon.control.text import count, table, tell

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.remotes import AddedRemote, Synced, SyncedRemote, Verified


def configure(parser: Parser) -> None:
    adding = parser.action("add", add)
    adding.add_space()
    adding.add_argument("name", metavar="NAME")
    add_location(adding)
    parser.action("list", list_remotes).add_space()
    removing = parser.action("remove", remove)
    removing.add_space()
    removing.add_argument("name", metavar="NAME")
    for action, verb in ((adding, "replace"), (removing, "remove")):
        action.add_argument("--force", action="store_true", help=f"{verb} it even if it has an only copy")
    syncing, verifying = parser.action("sync", sync), parser.action("verify", verify)
    for action in (syncing, verifying):
        action.add_space()
        action.add_argument("name", metavar="NAME", nargs="?", help="one remote, instead of all")
    verifying.add_argument("--repair", action="store_true", help="replace what is damaged or missing")


def add(args: argparse.Namespace) -> Output:
    """Prove that a place can be written and read, and start syncing with it.

    Makes a recovery phrase if the space has none. Adding a remote again renews its credentials.
    """
    result = Client().remote.add(space=args.space, name=args.name, force=args.force, **location_in(args))
    lines = [f"Added {result['name']}. The daemon is syncing it; `ramet remote sync` waits for that."]
    if result["phrase"]:
        lines += ["", *show_phrase(result["space"], result["phrase"])]
    elif shared := result.get("shared_phrase"):
        lines.append(f"Your recovery phrase {shared} opens it too.")
    return _with_problems(result, lines)


def list_remotes(args: argparse.Namespace) -> Output:
    """Show each remote, and how far behind it is."""
    result = Client().remote.list(space=args.space)
    lines = list(table((each["name"], each["url"], remote_summary(each)) for each in result["remotes"]))
    lines += [f"problem: {problem}" for each in result["remotes"] for problem in each["problems"]]
    return Output(result, lines or [f"{result['space']} has no remote; add one with `ramet remote add`."])


def remove(args: argparse.Namespace) -> Output:
    """Stop syncing with a remote, unless it has the only copy of something. Nothing on it is deleted."""
    result = Client().remote.remove(space=args.space, name=args.name, force=args.force)
    return Output(result, [f"Removed {result['name']}. Its files are still in {result['url']}."])


def sync(args: argparse.Namespace) -> Output:
    """Fetch, then push, and return when both are durable."""
    with ProgressBar() as bar:
        result = Client().remote.sync(on_event=bar.show, space=args.space, name=args.name)
    return _with_problems(result, [_moved(each) for each in result["remotes"] if not each["error"]])


def verify(args: argparse.Namespace) -> Output:
    """Read every object, and report what is damaged, missing or rolled back."""
    with ProgressBar() as bar:
        result = Client().remote.verify(
            on_event=bar.show, space=args.space, name=args.name, repair=args.repair
        )
    lines = [f"repaired: {each}" for each in result["repaired"]]
    if result["problems"]:
        lines.append(
            "Run it on a device that has the rest, too." if args.repair else "Add --repair to put this right."
        )
    elif old := result.get("missing_old_versions"):
        lines.append(f"What is there is whole; {_lacking(old)}.")
    else:
        lines.append("Everything is there, and whole.")
    return _with_problems(result, lines)


def _moved(remote: SyncedRemote) -> str:
    fetched = f"{count(remote['frames_fetched'], 'frame')} and {count(remote['blobs_fetched'], 'blob')}"
    pushed = f"{count(remote['frames_pushed'], 'frame')} and {count(remote['blobs_pushed'], 'blob')}"
    line = f"{remote['name']}: fetched {fetched}, pushed {pushed}; {remote_summary(remote)}"
    return f"{line}; {_lacking(old)}" if (old := remote.get("missing_old_versions")) else line


def _lacking(old_versions: int) -> str:
    return f"it lacks {count(old_versions, 'old version')} of attachments, which nobody in reach has kept"


def _with_problems(result: AddedRemote | Synced | Verified, lines: list[str]) -> Output:
    for problem in result["problems"]:
        tell(f"problem: {problem}")
    return Output(result, lines, code=int(bool(result["problems"])))
