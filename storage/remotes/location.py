"""Where a remote is, and which backend and settings go with that."""

import os
import re
from collections.abc import Mapping
from urllib.parse import unquote

from ramet.storage.files.disk import SyncFileSystem
from ramet.storage.remotes.backend import Access, Backend, RemoteError
from ramet.storage.remotes.connections import LimitUnsent, socket_options
from ramet.storage.remotes.s3.access import access_from, check_keys
from ramet.storage.remotes.servers.address import PORTS, Address, check_server_access, server_access_from

FILE_SETTINGS = ("file", "ca", "identity", "known_hosts")
_S3_URL = re.compile(r"s3://([A-Za-z0-9][A-Za-z0-9._-]*)(?:/(.*))?")
_WEBDAV = "a WebDAV server", ("password", "file", "ca", "proxy")
_KINDS = {
    "": ("a directory", ()),
    "s3": ("a bucket", ("endpoint", "region", "key", "secret", "token", "file", "profile", "ca", "proxy")),
    "sftp": ("an SFTP server", ("password", "file", "identity", "known_hosts", "host_key")),
    "https": _WEBDAV,
    "http": _WEBDAV,
}


def normal_url(text: str) -> str:
    """The URL of a bucket or a server in one spelling, or an absolute path."""
    if _S3_URL.fullmatch(text):
        return text.rstrip("/")
    if _scheme_of(text) in PORTS:
        return str(Address.parse(text))
    if text.startswith("file:///"):
        text = unquote(text.removeprefix("file://"))
    if not text or "\0" in text or re.match(r"[\w+]+://|[\w.-]+@[\w.-]+:", text):
        shown = re.sub(r"(?<=//).*@", "...@", text)
        raise RemoteError(
            f"{shown!r} is not a remote; give a directory, s3://bucket/prefix, sftp://user@host/folder, "
            "or https://user@host/folder for WebDAV"
        )
    return os.path.abspath(os.path.expanduser(text))


def is_directory(url: str) -> bool:
    return not _scheme_of(url)


def kind_of(url: str) -> str:
    return _KINDS[_scheme_of(url)][0]


def settings_of(url: str) -> tuple[str, ...]:
    return _KINDS[_scheme_of(url)][1]


def is_same_place(one: str, other: str) -> bool:
    """Whether two remotes are one place, which must not count as two copies."""
    if is_directory(one) and is_directory(other):
        return os.path.realpath(one) == os.path.realpath(other)
    return one == other


def access_for(url: str, environment: Mapping[str, str], given: Access) -> Access:
    """What is given, filled in from the usual variables and files, with whole paths."""
    if empty := [setting for setting, value in given.items() if not value]:
        raise RemoteError(f"the {empty[0]} that was given is empty; fill it in, or leave the option out")
    given = given | {
        each: os.path.abspath(os.path.expanduser(given[each])) for each in FILE_SETTINGS if each in given
    }
    if _scheme_of(url) in PORTS:
        return server_access_from(Address.parse(url), environment, given)
    return given if is_directory(url) else access_from(environment, **given)


def check_access(url: str, access: Access) -> None:
    """For a remote about to be added: what would otherwise be passed over in favour of a default."""
    if unknown := access.keys() - settings_of(url):
        known = ", ".join(settings_of(url))
        raise RemoteError(f"{min(unknown)!r} is not a setting of {kind_of(url)}; there are {known}")
    if "ca" in access:
        _check_certificates(access["ca"])
    if _scheme_of(url) in PORTS:
        check_server_access(Address.parse(url), access)
    else:
        check_keys(access)


def open_backend(
    url: str,
    access: Access,
    sync_file_system: SyncFileSystem | None = None,
    limit_unsent: LimitUnsent | None = None,
) -> Backend:
    """Does no I/O, and loads only the client that the URL needs.

    The last two are what the system offers for writing in bulk, to a directory and over a network.
    """
    if is_directory(url):
        from ramet.storage.remotes.directory import open_directory

        return open_directory(url, sync_file_system)
    options = socket_options(limit_unsent)
    if match := _S3_URL.fullmatch(url):
        from ramet.storage.remotes.s3.bucket import S3Backend

        return S3Backend(match[1], match[2] or "", access, options)
    from ramet.storage.remotes.servers.folders import ServerBackend

    if (address := Address.parse(url)).scheme == "sftp":
        from ramet.storage.remotes.servers.sftp import SftpServer

        return ServerBackend(url, SftpServer(address, access, options))
    from ramet.storage.remotes.servers.webdav import WebdavServer

    return ServerBackend(url, WebdavServer(address, access, options))


def _scheme_of(url: str) -> str:
    return match[1] if (match := re.match(r"(\w+)://", url)) else ""


def _check_certificates(path: str) -> None:
    import ssl

    try:
        ssl.create_default_context(cafile=path)
    except OSError as error:
        cause = "it is not in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
        raise RemoteError(f"no certificate can be read from {path}: {cause}") from None
