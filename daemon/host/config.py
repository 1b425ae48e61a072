"""This device's settings, from `config.toml`."""

import re
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ramet.crdt.errors import RametError
from ramet.daemon.control.address import parse_address


class Config(NamedTuple):
    name: str = socket.gethostname().partition(".")[0] or "device"
    listen: tuple[str, int] = ("", 0)
    """An empty host means every interface. Port 0 leaves the choice to the daemon."""
    mdns: bool = True
    retention_days: float = 90
    old_versions_gib: float = 10
    internet: bool | None = None
    """None if the file does not say. Then naming a relay turns it on."""
    relay: str | None = None

    @property
    def uses_internet(self) -> bool:
        return bool(self.relay) if self.internet is None else self.internet


def device_name(value: object) -> str:
    name = value.strip() if isinstance(value, str) else ""
    if not 0 < len(name) <= 63 or re.search("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", name):
        raise RametError('a device name is 1 to 63 printable characters, as in "laptop"')
    return name


def relay_url(value: object) -> str:
    host = r"[a-z0-9]([a-z0-9_-]{0,62})(\.[a-z0-9_-]{1,63})*\.?|\[[0-9a-f:.]+\]"
    found = isinstance(value, str) and re.fullmatch(
        rf"https?://({host})(:(?P<port>[0-9]+))?/?", value, re.I | re.A
    )
    if not found or not 0 < int(found["port"] or 1) < 1 << 16:
        raise RametError(
            'a relay is a URL with no path, as in "https://relay.example.org" or "http://192.0.2.7:3340"'
        )
    return found[0].lower()


def _address(value: object) -> tuple[str, int]:
    if not isinstance(value, str):
        raise RametError('write HOST:PORT in quotes, as in "0.0.0.0:7420"')
    return parse_address(value)


def _switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise RametError("write true or false, without quotes")
    return value


def _days(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 36500:
        raise RametError("write a number of days from 0 to 36500, without quotes")
    return value


def _gibibytes(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not value >= 0:
        raise RametError("write a number of GiB, 0 or more, without quotes; inf sets no cap")
    return value


_CHECKS: dict[str, Callable[[object], Any]] = {
    "name": device_name,
    "listen": _address,
    "mdns": _switch,
    "retention_days": _days,
    "old_versions_gib": _gibibytes,
    "internet": _switch,
    "relay": relay_url,
}


def load_config(path: Path) -> Config:
    """The defaults if there is no file. A mistake raises RametError, which names the key."""
    settings = {}
    for key, value in _read(path).items():
        if key not in _CHECKS:
            raise RametError(f"{path}: unknown key {key!r}; the keys are {', '.join(_CHECKS)}")
        try:
            settings[key] = _CHECKS[key](value)
        except RametError as error:
            raise RametError(f"{path}: wrong value for {key!r}: {error}") from None
    return Config(**settings)


def _read(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return {}
    except UnicodeDecodeError:
        raise RametError(f"{path} is not UTF-8 text; save it again as UTF-8") from None
    import tomllib  # Most devices have no such file.

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # The parser gives only a line number; the line itself shows the key.
        number = str(error).partition("(at line ")[2].partition(",")[0]
        line = text.split("\n")[int(number) - 1] if number else text.rstrip().rpartition("\n")[2]
        raise RametError(f"{path}: {error}; correct this line: {line.strip()[:200]}") from None
