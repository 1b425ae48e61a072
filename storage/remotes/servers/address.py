"""The URL of a file server, and how to log in there."""

import ipaddress
import os
import re
import stat
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote, unquote

from ramet.storage.remotes.backend import Access, RemoteError
from ramet.storage.remotes.proxy import proxy_in

PASSWORD_VARIABLE = "RAMET_REMOTE_PASSWORD"
PORTS = {"sftp": 22, "https": 443, "http": 80}
_HOW_TO_GIVE = f"give the password with --ask-password, --credentials FILE or ${PASSWORD_VARIABLE}"
_URL = re.compile(
    r"(\w+)://(?:([^/]+)@)?([\w-]+(?:\.[\w-]+)*\.?|\[[0-9a-fA-F:.]+\])(?::([0-9]{1,5}))?(/[^?#]*)?", re.ASCII
)
_USUAL_KEYS = ("~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa")


class Address(NamedTuple):
    scheme: str
    user: str
    host: str
    port: int
    path: str
    """Unquoted, with no slash at the end."""

    @classmethod
    def parse(cls, url: str) -> "Address":
        """No error repeats the URL, since a password may have been put in it."""
        match = _URL.fullmatch(url)
        if ":" in (match[2] or "" if match else url.partition("//")[2].rpartition("@")[0]):
            raise RemoteError(f"a password in the URL would be shown to others; {_HOW_TO_GIVE}")
        if not match or not 0 < int(match[4] or 1) < 65536:
            scheme = url.partition(":")[0]
            raise RemoteError(f"that URL is malformed; write it as {scheme}://USER@HOST[:PORT]/FOLDER")
        scheme, user, host, port, path = match.groups("")
        user, path = unquote(user), unquote(path).rstrip("/")
        if ":" in user or not (user + path).isprintable() or re.search(r"/\.{0,2}/", f"{path}/"):
            raise RemoteError("that URL has an empty, dotted or unprintable part; use a plainer one")
        return cls(scheme, user, host.lower(), int(port or PORTS[scheme]), path)

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.host}" + (f":{self.port}" if self.port != PORTS[self.scheme] else "")

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host.strip("[]")).is_loopback
        except ValueError:
            return self.host == "localhost"

    def __str__(self) -> str:
        login = f"{quote(self.user, safe='')}@" if self.user else ""
        return self.origin.replace("://", f"://{login}") + quote(self.path, safe="/@:")


def server_access_from(address: Address, environment: Mapping[str, str], given: Access) -> Access:
    """What is given, and else the usual variables and files."""
    access = dict(given)
    if access.keys().isdisjoint(("password", "file")) and environment.get(PASSWORD_VARIABLE):
        access["password"] = environment[PASSWORD_VARIABLE]
    if address.scheme == "sftp":
        if "host_key" not in access:
            access.setdefault("known_hosts", os.path.expanduser("~/.ssh/known_hosts"))
        usual = next(filter(os.path.exists, map(os.path.expanduser, _USUAL_KEYS)), None)
        if usual and access.keys().isdisjoint(("password", "file")):
            access.setdefault("identity", usual)
    elif address.scheme == "https" and (proxy := proxy_in(environment, address.origin)):
        access["proxy"] = proxy  # Over plain HTTP, a proxy would see the password.
    return access


def check_server_access(address: Address, access: Access) -> None:
    has_password = not access.keys().isdisjoint(("password", "file"))
    if address.scheme == "sftp":
        if not has_password and "identity" not in access:
            raise RemoteError(
                f"there is no SSH key or password; name a key with --identity, or {_HOW_TO_GIVE}"
            )
        if "host_key" in access and not re.fullmatch(r"SHA256:[\w+/]{43}", access["host_key"]):
            raise RemoteError("a host key is given by its fingerprint, like SHA256: and 43 characters")
    elif has_password and not address.user:
        raise RemoteError(f"a password needs a user; write {address._replace(user='USER')}")
    elif address.user and not has_password:
        raise RemoteError(f"there is no password for {address.user}; {_HOW_TO_GIVE}")
    elif has_password and address.scheme == "http" and (not address.is_loopback or "proxy" in access):
        raise RemoteError("http:// would send the password in the clear; use https://")


def password_for(access: Access) -> str | None:
    """A file is read each time, so that it can be renewed."""
    if "file" not in access:
        return access.get("password")
    path = access["file"]
    try:
        with open(path, encoding="utf-8-sig") as file:
            require_private(path, file.fileno())
            return file.readline(4096).rstrip("\r\n")
    except OSError as error:
        raise RemoteError(f"the password cannot be read from {path}: {error.strerror}") from None
    except ValueError:
        raise RemoteError(f"{path} should hold the password alone, as UTF-8") from None


def require_private(path: str, descriptor: int) -> None:
    if os.fstat(descriptor).st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise RemoteError(f"others can read the credentials in {path}; run `chmod 600` on it")
