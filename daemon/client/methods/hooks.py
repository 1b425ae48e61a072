# mypy: disable-error-code="empty-body"
"""The methods `hook.*`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ramet.daemon.client.binding import Method, Mode, Namespace

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.common import StrPath
    from ramet.daemon.control.shapes.events import Hooks


class HookMethods(Namespace[Mode]):
    """`client.hook`. Each returns all of this device's hooks."""

    @Method
    def list(self) -> Hooks:
        """The hooks, with their failures."""

    @Method
    def add(
        self,
        *,
        name: str,
        events: Sequence[str],
        command: Sequence[StrPath],
        null: bool = False,
        timeout: float = 60,
        space: str | None = None,
    ) -> Hooks:
        """Run `command` on those events, in one space or in all. It replaces a hook of that name."""

    @Method
    def remove(self, *, name: str) -> Hooks:
        """Remove it, and end it if it is running."""

    @Method
    def test(self, *, name: str) -> Hooks:
        """Run it once for each of its events, with no paths. Fails if it does."""
