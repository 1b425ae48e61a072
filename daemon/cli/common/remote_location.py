"""The options that say where a remote is, and how to log in there."""

import argparse
import getpass
import os
from typing import Any

from ramet.crdt.errors import RametError
from ramet.daemon.cli.common.verb import Parser
from ramet.storage.remotes.servers.address import PASSWORD_VARIABLE

_OPTIONS = {
    "file": ("--credentials", "FILE", "a 0600 file with the password, or for S3 in AWS's format"),
    "endpoint": ("--endpoint", "URL", "of an S3 service; by default $AWS_ENDPOINT_URL"),
    "region": ("--region", "REGION", "for S3; by default $AWS_REGION, or else us-east-1"),
    "ca": ("--ca", "FILE", "for S3 and WebDAV: the certificate to trust, instead of the system's"),
    "identity": ("--identity", "FILE", "for SFTP: a private key; by default the one in ~/.ssh"),
    "known_hosts": ("--known-hosts", "FILE", "for SFTP; by default ~/.ssh/known_hosts"),
    "host_key": ("--host-key", "SHA256:...", "for SFTP: the server's fingerprint, instead of that file"),
}
_ASK = "--ask-password"
WHERE = "a directory, s3://bucket/prefix, sftp://user@host/folder or https://user@host/folder for WebDAV"


def add_location(parser: Parser) -> None:
    parser.add_argument("url", metavar="URL", help=WHERE)
    add_access(parser)


def add_access(parser: Parser) -> None:
    for setting, (option, metavar, meaning) in _OPTIONS.items():
        parser.add_argument(option, dest=setting, metavar=metavar, help=meaning)
    parser.add_argument(
        _ASK,
        dest="password",
        action="store_const",
        const=True,
        help=f"for SFTP and WebDAV, instead of ${PASSWORD_VARIABLE}",
    )


def access_options_in(args: argparse.Namespace) -> dict[str, str]:
    """The settings that were given, each with the name of its option."""
    names = {setting: option for setting, (option, _, _) in _OPTIONS.items()} | {"password": _ASK}
    return {setting: option for setting, option in names.items() if getattr(args, setting) is not None}


def location_in(args: argparse.Namespace) -> dict[str, Any]:
    """The `url` and `access` arguments, worked out here because the daemon has its own environment."""
    from ramet.storage.remotes.location import access_for, kind_of, normal_url, settings_of

    url, given = normal_url(args.url), {}
    for setting, option in access_options_in(args).items():
        if setting not in settings_of(url):
            raise RametError(f"{url} is {kind_of(url)}, and takes no {option}; a remote is {WHERE}")
        given[setting] = _ask(url) if setting == "password" else getattr(args, setting)
    access = access_for(url, os.environ, given)
    os.environ.pop(PASSWORD_VARIABLE, None)  # A daemon that this command starts would pass it to its hooks.
    return {"url": url, "access": access or None}


def _ask(url: str) -> str:
    try:
        return getpass.getpass(f"Password for {url} (not shown): ")
    except EOFError:
        raise RametError("no password was typed; without a terminal, use --credentials FILE") from None
