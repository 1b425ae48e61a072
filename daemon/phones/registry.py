"""The phones and doors of this device, as they are stored."""

import hashlib
import re
import secrets
import unicodedata
from pathlib import Path
from typing import NamedTuple

from ramet.crdt.errors import RametError
from ramet.crdt.format.notes.phones import MAX_PHONE_NAME
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.spaces import LocalDevice
from ramet.storage.files.disk import RealDisk
from ramet.storage.files.private import PrivateFiles, parsing

_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"
"""Easy to type on a phone, and none looks like another. 24 of them make 118 bits."""


class DoorSettings(NamedTuple):
    bound: str
    """The host to listen on. Empty for every interface."""
    port: int
    authority: bytes = b""
    """With `server`, the door's own certificates and their keys."""
    server: bytes = b""
    certificate_file: str = ""
    """With `key_file`, the user's instead. With neither kind, the door speaks plain HTTP."""
    key_file: str = ""

    @property
    def is_plain(self) -> bool:
        return not (self.authority or self.certificate_file)


class Phone(NamedTuple):
    id: str
    space: bytes
    name: str
    user: str
    password_hash: bytes
    """SHA-256. The password is random, so a slow hash would add nothing."""
    folder: str
    """The first name in the phone's paths, which stands for the space."""
    port: int
    """That of its door."""
    host: str
    """The name that the phone knows this device by. Empty for its present address."""
    added: float


def new_phone(space: Space, name: str, port: int, host: str) -> tuple[Phone, str]:
    """Also returns the password."""
    password = "-".join("".join(secrets.choice(_LETTERS) for _ in range(4)) for _ in range(6))
    hashed = hashlib.sha256(password.encode()).digest()
    user, folder = _plain(name) or "phone", _plain(space.name) or space.kind_name
    added = space.clock.wall()
    return Phone(secrets.token_hex(8), space.id, name, user, hashed, folder, port, host, added), password


def check_phone_name(name: str) -> None:
    if not 0 < len(name) <= MAX_PHONE_NAME or not name.isprintable() or not name.strip():
        raise RametError(f"a phone's name is 1 to {MAX_PHONE_NAME} printable characters; choose another")


def _plain(name: str) -> str:
    """What every app can put in an address or a login."""
    unaccented = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9._-]+", "-", unaccented).strip("-.")


class Registry:
    """Owns one sealed file, which exists only while a phone does."""

    def __init__(self, device: LocalDevice, file: Path) -> None:
        self._name = file.name
        self._files = PrivateFiles(RealDisk(device.state_dir).sub(file.parent.name), device.identity)
        stored = self._files.read(self._name) or [[], []]
        with parsing(self._name):
            self.phones = [Phone(*each) for each in stored[0]]
            self.doors = {door.port: door for door in (DoorSettings(*each) for each in stored[1])}

    def save(self, phones: list[Phone], *changed: DoorSettings) -> None:
        """A door without a phone is dropped."""
        doors = self.doors | {door.port: door for door in changed}
        doors = {phone.port: doors[phone.port] for phone in phones}
        if phones:
            self._files.write(self._name, [phones, list(doors.values())])
        else:
            self._files.remove(self._name)
        self.phones, self.doors = phones, doors
