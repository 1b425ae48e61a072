"""Types for a space's devices and recovery phrases."""

from typing import TypedDict

from ramet.daemon.control.shapes.common import Named


class Member(TypedDict):
    name: str
    id: str
    phrase: bool
    """Whether it is a recovery phrase, and no device."""
    this_device: bool
    member: bool
    """False once it has been removed."""
    receive_only: bool
    connected: bool
    admitted_by: str | None
    not_heard: list[str]
    """The devices that do not know of its removal or its limit yet."""


class OpenInvitation(TypedDict):
    """A code for joining through a remote, which no device is known to have used."""

    name: str
    id: str
    admitted_by: str
    receive_only: bool
    expires: int


class Members(Named):
    devices: list[Member]
    invitations: list[OpenInvitation]


class Readmitted(Member, Named):
    """The device, as `device.list` now gives it."""


class Removal(Member, Named):
    admitted: list[str]
    """The members that it, or a revoked phrase, had let in."""
    has_remotes: bool
    unread_remotes: list[str]
    revoked_phrases: list[str]
    has_phrase: bool
    new_phrase: str | None
    phrase_advice: str | None


class RoleChange(Member, Named):
    unread_remotes: list[str]
    revoked_phrases: list[str]


class PhraseForAll(TypedDict):
    name: str
    phrase: str | None
    """None if an existing one was given."""
    spaces: list[str]
    skipped: dict[str, str]
    """The spaces that it does not open, each with the cause."""


class Phrase(Named):
    name: str
    phrase: str
