"""Making the directory of a new space."""

from typing import Any

from ramet.daemon.engine.record import SpaceRecord
from ramet.daemon.engine.trust import Trust
from ramet.storage.disk import Disk
from ramet.storage.keys import Identity
from ramet.storage.private import PrivateFiles


def found_space(
    disk: Disk, identity: Identity, device_name: str, name: str, kind: str, settings: dict[str, Any]
) -> None:
    Trust.found(disk, identity, device_name, name, kind)
    SpaceRecord(name, settings, newcomer=False).save(PrivateFiles(disk, identity))


def enter_space(
    disk: Disk, identity: Identity, statements: list[bytes], name: str, settings: dict[str, Any]
) -> None:
    Trust.open(disk, identity, statements)
    SpaceRecord(name, settings, newcomer=True).save(PrivateFiles(disk, identity))
