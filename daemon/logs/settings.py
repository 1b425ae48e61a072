"""One device's own settings for a logs space. None of them is shared with its peers."""

import ipaddress
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ramet.crdt.errors import RametError
from ramet.crdt.format.logs.window import Budget
from ramet.daemon.control.address import format_address, parse_address

POLICIES = ("drop-oldest", "drop-newest")
OFF = "off"
LOOPBACK = "127.0.0.1"
DEFAULT_ADDRESS = f"{LOOPBACK}:4318"
DEFAULT_ADDRESSES = {"otlp": DEFAULT_ADDRESS, "otlp_grpc": f"{LOOPBACK}:4317"}
"""The options that name a port to receive at, and where SDKs send by default. Each takes both protocols."""

DEFAULT_BYTES = 256 << 20
NO_LIMIT = 2**50

_TOKEN = r"[A-Za-z0-9._~+/=-]{16,512}"
_MIN_AGE = 60
_MIN_BYTES = 1 << 20
_BYTES_PER_RECORD = 2048
MIN_BATCHES = DEFAULT_BYTES // _BYTES_PER_RECORD


class Settings(NamedTuple):
    """Only what the user chose is stored, so a new default reaches the spaces that exist."""

    otlp: str = OFF
    otlp_grpc: str = OFF
    otlp_token: str = OFF
    max_records: int | None = None
    max_bytes: int | None = None
    max_foreign_records: int | None = None
    max_foreign_bytes: int | None = None
    policy: str = POLICIES[0]
    max_age: int | None = None
    """In seconds."""

    @classmethod
    def stored_in(cls, settings: Mapping[str, Any]) -> "Settings":
        return cls(**{key: settings[key] for key in cls._fields if key in settings})

    def unguarded(self) -> list[str]:
        """The addresses that are beyond loopback, if there is no token."""
        addresses = [each for key in DEFAULT_ADDRESSES if (each := getattr(self, key)) != OFF]
        return [each for each in addresses if self.otlp_token == OFF and not _host(each).is_loopback]

    def allowed_address(self, option: str) -> str:
        """Where to listen. Release 0.1.0 stored open addresses with no token: those serve loopback alone."""
        address: str = getattr(self, option)
        if address not in self.unguarded():
            return address
        if not (host := _host(address)).is_unspecified:
            return OFF
        return format_address(LOOPBACK if host.version == 4 else "::1", receiver_address(address)[1])

    @property
    def own(self) -> Budget:
        return _budget(self.max_records, self.max_bytes)

    @property
    def foreign(self) -> Budget:
        """The budget for other devices' records. A limit that is not set is the same as for own records."""
        if self.max_foreign_records is None:
            return _budget(self.max_records, self.max_foreign_bytes or self.max_bytes)
        return _budget(self.max_foreign_records, self.max_foreign_bytes)

    @property
    def drops_oldest(self) -> bool:
        return self.policy == POLICIES[0]


def _budget(records: int | None, size: int | None) -> Budget:
    size = size or max(DEFAULT_BYTES, (records or 0) * _BYTES_PER_RECORD)
    return Budget(records or NO_LIMIT, size, max(MIN_BATCHES, records or 0, size // _BYTES_PER_RECORD))


def _host(address: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    return ipaddress.ip_address(receiver_address(address)[0])


def flag_of(option: str) -> str:
    return "--" + option.replace("_", "-")


def checked(options: Mapping[str, Any], current: Settings) -> dict[str, Any]:
    """The options as they are stored."""
    changes = dict(options)
    if changes.get("otlp") == OFF and current.otlp_grpc != OFF:
        changes.setdefault("otlp_grpc", OFF)  # Whoever turns the receiver off expects no port to stay open.
    for key, value in options.items():
        flag = flag_of(key)
        if key == "path":
            raise RametError("a logs space has no folder; leave out DIR")
        if key not in Settings._fields:
            raise RametError(f"a logs space has no option {key!r}; it has {', '.join(Settings._fields)}")
        if key == "policy" and value not in POLICIES:
            raise RametError(f"{flag} is {' or '.join(POLICIES)}")
        if key == "max_age":
            if value is not None and (type(value) is not int or not _MIN_AGE <= value <= NO_LIMIT):
                raise RametError(f"{flag} is at least a minute, in whole seconds")
        elif key.startswith("max_"):
            least, words = (_MIN_BYTES, "1M") if key.endswith("bytes") else (1, "1")
            if type(value) is not int or not least <= value <= NO_LIMIT:
                raise RametError(f"{flag} is a whole number from {words} to 2^50")
        if key == "otlp_token" and value != OFF and not (type(value) is str and re.fullmatch(_TOKEN, value)):
            raise RametError("a token has 16 to 512 letters, digits and signs of -._~+/=")
        if key in DEFAULT_ADDRESSES and value != OFF:
            changes[key] = format_address(*receiver_address(str(value)))
    if any(key.startswith("otlp") for key in changes) and (
        exposed := current._replace(**changes).unguarded()
    ):
        raise RametError(
            f"{exposed[0]} is beyond loopback, so the receiver needs a token; use `--otlp-token new`"
        )
    return changes


def receiver_address(text: str) -> tuple[str, int]:
    """The host and port to listen on. The host defaults to loopback."""
    host, port = parse_address(f":{text}" if text.isdigit() else text)
    try:
        return str(ipaddress.ip_address(LOOPBACK if host in ("", "localhost") else host)), port
    except ValueError:
        raise RametError(
            f"a receiver takes an IP address and a port, as in {DEFAULT_ADDRESS}, or off"
        ) from None
