# mypy: disable-error-code="empty-body"
"""The methods `phone.*`, and `door.*`, which the WebDAV door calls for a phone."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING, Literal

from ramet.daemon.client.binding import Method, Mode, Namespace

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.common import StrPath
    from ramet.daemon.control.shapes.phones import AddedPhone, DoorItem, Phone, Phones


class PhoneMethods(Namespace[Mode]):
    """`client.phone`."""

    @Method
    def add(
        self,
        *,
        name: str,
        space: str | None = None,
        listen: str | None = None,
        host: str | None = None,
        certificate: StrPath | None = None,
        key: StrPath | None = None,
        plain: bool = False,
    ) -> AddedPhone:
        """Open the door for one phone, and return once it answers. Only this gives the password."""

    @Method
    def list(self, *, space: str | None = None) -> Phones:
        """The phones of one space, or of all."""

    @Method
    def remove(self, *, name: str, space: str | None = None) -> Phone:
        """Shut a phone out. The door closes behind the last one."""


class DoorMethods(Namespace[Mode]):
    """`client.door`. A `path` is within the space. A refusal's message starts with its HTTP status."""

    @Method
    def list(
        self, *, phone: str, path: bytes, depth: int = 0, looks: bool = False, relists: bool = False
    ) -> builtins.list[DoorItem]:
        """What is at `path`, and down to `depth` beneath it. `looks` says that the phone gets to see it."""

    @Method
    def read(self, *, phone: str, path: bytes, etag: str, offset: int, completes: bool = False) -> bytes:
        """Bytes from `offset` on. With `completes`, reaching the end makes this the phone's basis."""

    @Method
    def put(self, *, phone: str, path: bytes, file: StrPath, time: int | None = None) -> DoorItem:
        """Record the bytes of `file`, and return once they are durable."""

    @Method
    def change(
        self,
        *,
        phone: str,
        do: Literal["make-folder", "delete", "move", "copy", "set-time"],
        path: bytes,
        to: bytes = b"",
        time: int = 0,
    ) -> None:
        """Any other change."""
