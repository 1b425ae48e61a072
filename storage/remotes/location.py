"""Where a remote is, and how to get in."""

import configparser
import os
import re
import stat
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote

from ramet.storage.remotes.backend import Backend, RemoteError

Access: TypeAlias = dict[str, str]
"""`endpoint` and `region`; then `key`, `secret` and `token`, or `file` and `profile`. All may be absent."""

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
_S3_URL = re.compile(r"s3://([A-Za-z0-9][A-Za-z0-9._-]*)(?:/(.*))?")


class Credentials(NamedTuple):
    key: str
    secret: str
    token: str | None


def normal_url(text: str) -> str:
    """`s3://bucket/prefix`, or an absolute path."""
    if _S3_URL.fullmatch(text):
        return text.rstrip("/")
    if text.startswith("file:///"):
        text = unquote(text.removeprefix("file://"))
    if not text or "\0" in text or re.match(r"\w+://", text):
        raise RemoteError(f"{text!r} is not a remote; give a directory, or s3://bucket/prefix")
    return os.path.abspath(os.path.expanduser(text))


def is_bucket(url: str) -> bool:
    return url.startswith("s3://")


def access_from(environment: Mapping[str, str], **given: str | None) -> Access:
    """What is given, and else the usual variables. A file that is given displaces the variables' keys."""
    access = {
        field: environment[name]
        for field, names in _VARIABLES.items()
        for name in reversed(names)
        if environment.get(name) and not (given.get("file") and field in _SECRETS)
    }
    access |= {field: value for field, value in given.items() if value}
    if "file" in access:
        access["file"] = os.path.abspath(os.path.expanduser(access["file"]))
    return access


def credentials_for(access: Access) -> Credentials:
    """Never asks the network: a client left to itself would try a cloud's metadata service."""
    if "key" in access and "secret" in access:
        return Credentials(access["key"], access["secret"], access.get("token"))
    path = access.get("file") or os.path.expanduser("~/.aws/credentials")
    profile = access.get("profile", "default")
    parser = configparser.ConfigParser(interpolation=None)
    try:
        with open(path, encoding="utf-8") as file:
            if os.fstat(file.fileno()).st_mode & (stat.S_IRWXG | stat.S_IRWXO):
                raise RemoteError(f"others can read the credentials in {path}; run `chmod 600` on it")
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
    except (configparser.Error, KeyError, UnicodeDecodeError):
        raise RemoteError(
            f"{path} needs a [{profile}] section with aws_access_key_id and aws_secret_access_key"
        ) from None


def open_backend(url: str, access: Access) -> Backend:
    """Does no I/O, and loads the S3 client only for a bucket."""
    if match := _S3_URL.fullmatch(url):
        from ramet.storage.remotes.s3 import S3Backend

        return S3Backend(match[1], match[2] or "", access)
    from ramet.storage.remotes.directory import open_directory

    return open_directory(url)
