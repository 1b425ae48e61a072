"""Show spaces, peers, progress and problems.

Examples:
  ramet status
  ramet status --json | jq '.spaces[].problems'
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ramet.daemon.cli.common.progress import progress_line
from ramet.daemon.cli.common.verb import Output, Parser
from ramet.daemon.client import Client
from ramet.daemon.client.wording import internet_command, internet_state, peer_lag, peer_state, remote_summary
from ramet.daemon.control.text import count, first_few, table

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.spaces import PeerStatus, SpaceStatus, Status


def configure(parser: Parser) -> None:
    """No arguments."""


def run(args: argparse.Namespace) -> Output:
    status = Client().status()
    return Output(status, _describe(status))


def _describe(status: Status) -> Iterator[str]:
    yield ", ".join(filter(None, [status["device"], _release_of(status), f"listening on {status['listen']}"]))
    internet = status.get("internet")
    if internet and internet["on"]:
        yield internet_state(internet)
    if internet and not all(peer["connected"] for space in status["spaces"] for peer in space["peers"]):
        where = "there too" if internet["on"] else "on both"
        yield f"To reach a device on another network, run `{internet_command(internet)}` {where}."
    yield from (f"problem: {problem}" for problem in status["problems"])
    if not status["spaces"]:
        yield "No spaces yet. Start with `ramet share DIR` or `ramet join CODE DIR`."
    for space in status["spaces"]:
        yield ""
        yield f"{space['name']} ({space['kind']})  {space.get('path', '')}".rstrip()
        yield from (f"  {line}" for line in _details(space))


def _details(space: SpaceStatus) -> Iterator[str]:
    if summary := space.get("summary"):
        yield summary
    if space.get("paused"):
        yield "paused: nothing is sent or received until `ramet resume`"
    if space.get("receive_only"):
        yield "receive-only: changes made here are not sent"
    if rules := space.get("ignore"):
        yield f"ignored on this device: {first_few(rules)}"
    if waiting := space.get("review"):
        yield f"{count(waiting, 'item')} to review; see `ramet review`"
    if progress := space.get("progress"):
        yield progress_line(progress)
    elif space["joining"]:
        yield "waiting for its history from another device"
    yield from table(
        (peer["name"], peer_state(peer), _release_of(peer), peer.get("connection") or "", peer_lag(peer))
        for peer in space["peers"]
    )
    if not space["peers"]:
        yield "no other device yet; `ramet invite` makes a code"
    yield from (f"remote {each['name']}: {remote_summary(each)}" for each in space.get("remotes", ()))
    yield from (f"problem: {problem}" for problem in space["problems"])
    yield from (f"repaired: {repair}" for repair in space["repairs"])


def _release_of(device: Status | PeerStatus) -> str:
    # Right after an upgrade, the daemon that still runs may be one that gives no such key.
    return f"ramet {release}" if (release := device.get("release")) else ""
