"""Types for hooks and desktop notifications."""

from typing import TypedDict


class Event(TypedDict):
    """What a hook reads, as JSON."""

    event: str
    """`hold`, `review`, `problem` or `arrived`."""
    space: str | None
    """None for a problem of the device."""
    folder: str | None
    count: int
    paths: list[str]
    deleted: list[str]
    """Those of the arrived `paths` that are gone."""
    problems: list[str]


class ListedHook(TypedDict):
    name: str
    events: list[str]
    command: list[str]
    space: str | None
    """None for all spaces."""
    null: bool
    timeout: float
    problems: list[str]


class Hooks(TypedDict):
    hooks: list[ListedHook]


class Notifications(TypedDict):
    on: bool
    desktop: bool
    """Whether the daemon has a session bus to send them to."""
