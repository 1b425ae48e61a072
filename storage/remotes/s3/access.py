"""How to reach an S3 service, and as whom."""

import configparser
import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from ramet.storage.remotes.backend import Access, RemoteError
from ramet.storage.remotes.proxy import proxy_in
from ramet.storage.remotes.servers.address import require_private

_VARIABLES = {
    "endpoint": ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"),
    "region": ("AWS_REGION", "AWS_DEFAULT_REGION"),
    "key": ("AWS_ACCESS_KEY_ID",),
    "secret": ("AWS_SECRET_ACCESS_KEY",),
    "token": ("AWS_SESSION_TOKEN",),
    "file": ("AWS_SHARED_CREDENTIALS_FILE",),
    "profile": ("AWS_PROFILE",),
}
_SECRETS = ("key", "secret", "token")
_USUAL_FILE = "~/.aws/credentials"
_DEFAULT_PORTS = {"http": 80, "https": 443}
_ENDPOINT = re.compile(
    r"(https?)://([\w-]+(?:\.[\w-]+)*\.?|\[[0-9a-fA-F:.]+\])(?::([^/@]*))?(/[\w./~%-]*)?", re.ASCII
)


class Credentials(NamedTuple):
    key: str
    secret: str
    token: str | None


def access_from(environment: Mapping[str, str], **given: str | None) -> Access:
    """What is given, and else the usual variables. A file that is given displaces the variables' keys."""
    access = {
        field: environment[name]
        for field, names in _VARIABLES.items()
        for name in reversed(names)
        if environment.get(name) and not (given.get("file") and field in _SECRETS)
    }
    access |= {field: value for field, value in given.items() if value}
    if "file" in access or "key" not in access:
        access["file"] = os.path.abspath(os.path.expanduser(access.get("file", _USUAL_FILE)))
    if proxy := proxy_in(environment, endpoint_of(access)):
        access["proxy"] = proxy
    return access


def check_keys(access: Access) -> None:
    if ("key" in access) != ("secret" in access):
        raise RemoteError("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set; set both")


def region_of(access: Access) -> str:
    region = access.get("region", "us-east-1")
    if not re.fullmatch(r"[\w.:-]{1,63}", region, re.ASCII):
        raise RemoteError(f"{region!r} is not a region; write it like eu-west-1")
    return region


def endpoint_of(access: Access) -> str:
    """In one spelling, with no default port and no slash at the end."""
    endpoint = access.get("endpoint") or f"https://s3.{region_of(access)}.amazonaws.com"
    if not (match := _ENDPOINT.fullmatch(endpoint)):
        shown = re.sub(r"(?<=//).*@", "...@", endpoint)
        raise RemoteError(f"{shown!r} is not an endpoint; write it as https://HOST[:PORT]")
    scheme, host, port, path = match.groups("")
    if port and not (re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 65536):
        raise RemoteError(f"the endpoint's port is {port!r}; give a number from 1 to 65535")
    if port and int(port) != _DEFAULT_PORTS[scheme]:
        host += f":{int(port)}"
    return f"{scheme}://{host.lower()}{path.rstrip('/')}"


def credentials_for(access: Access) -> Credentials:
    """Never asks the network."""
    if "key" in access and "secret" in access:
        credentials = Credentials(access["key"], access["secret"], access.get("token"))
    else:
        path = access.get("file") or os.path.expanduser(_USUAL_FILE)
        credentials = _read_credentials(path, access.get("profile", "default"))
    for what, value in zip(("access key id", "secret key", "session token"), credentials, strict=True):
        if stray := re.search("[^ -~]|^ | $", value or ""):
            raise RemoteError(
                f"the {what} holds {stray[0]!a}, as a Windows line ending or a bad paste may leave; "
                "correct it, and run `ramet remote add` again"
            )
    return credentials


def _read_credentials(path: str, profile: str) -> Credentials:
    parser = configparser.ConfigParser(interpolation=None)
    try:
        with open(path, encoding="utf-8-sig") as file:
            require_private(path, file.fileno())
            parser.read_file(file)
        keys = parser[profile]
        return Credentials(
            keys["aws_access_key_id"], keys["aws_secret_access_key"], keys.get("aws_session_token")
        )
    except OSError as error:
        raise RemoteError(
            f"there are no S3 credentials ({path}: {error.strerror}); set AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, or give --credentials FILE"
        ) from None
    except (configparser.Error, KeyError, ValueError):
        raise RemoteError(
            f"{path} needs a [{profile}] section with aws_access_key_id and aws_secret_access_key"
        ) from None
