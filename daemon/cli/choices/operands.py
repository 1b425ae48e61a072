"""Tells an optional SPACE from the first of the operands that follow it."""

from ramet.daemon.client import Client


def space_and_rest(client: Client, first: str | None, rest: list[str]) -> tuple[str | None, list[str]]:
    if first is None or any(space["name"] == first for space in client.status()["spaces"]):
        return first, rest
    return None, [first, *rest]
