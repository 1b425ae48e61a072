"""An SSH connection, on paramiko. Nothing of the login is sent before the host's key has been checked."""

import base64
import contextlib
import fnmatch
import getpass
import hmac
import logging
import socket
import time
from collections.abc import Iterator

import paramiko

from ramet.storage.remotes import connections
from ramet.storage.remotes.backend import Access, RemoteError
from ramet.storage.remotes.connections import ADD_AGAIN, Failure, SocketOptions, printable
from ramet.storage.remotes.servers.address import Address, password_for, require_private

_REVOKED = "@revoked"

# paramiko logs a traceback for each failure that it also raises.
logging.getLogger("paramiko").addHandler(logging.NullHandler())
logging.getLogger("paramiko").propagate = False


class _Socket(socket.socket):
    """Ends after a long silence. That closes an idle connection, and frees all who wait on a stalled one.

    paramiko reads with a short timeout, and would otherwise try again for ever.
    """

    active_at = 0.0
    fell_silent = False

    def send(self, data: bytes, flags: int = 0, /) -> int:  # type: ignore[override]
        count = super().send(data, flags)
        self.active_at = time.monotonic()
        return count

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        try:
            data = super().recv(size, flags)
        except TimeoutError:
            self.fell_silent |= time.monotonic() - self.active_at > connections.STALL_SECONDS
            if self.fell_silent:
                return b""
            raise
        self.active_at = time.monotonic()
        return data


def connect(address: Address, access: Access, options: SocketOptions) -> paramiko.Transport:
    password = password_for(access)
    key = _private_key(access["identity"], password) if "identity" in access else None
    known = list(_known_keys(access["known_hosts"], address)) if "known_hosts" in access else []
    transport = paramiko.Transport(_dial(address, options))
    try:
        # A server has keys of several types, and must show one that is known here.
        security, types = transport.get_security_options(), {kind for _, kind, _ in known}
        types |= {"rsa-sha2-512", "rsa-sha2-256"} if "ssh-rsa" in types else set()
        security.key_types = sorted(security.key_types, key=lambda kind: kind not in types)
        transport.banner_timeout = transport.handshake_timeout = connections.STALL_SECONDS
        transport.auth_timeout = 2 * connections.STALL_SECONDS  # The socket gives up first.
        transport.start_client()
        _check_host(transport.get_remote_server_key(), access, known)
        user = address.user or getpass.getuser()
        if key is not None:
            transport.auth_publickey(user, key)
        else:
            transport.auth_password(user, password or "")
        if not transport.is_authenticated():
            raise Failure("wants a second factor, which a daemon cannot give; use another account")
    except BaseException as error:
        is_refusal = isinstance(error, paramiko.AuthenticationException) and transport.is_active()
        transport.close()
        if is_refusal:
            what = "password" if key is None else f"key {access['identity']}"
            raise Failure(f"refused the {what}; check it and the user, and {ADD_AGAIN}") from None
        if isinstance(error, paramiko.SSHException | EOFError | OSError | ValueError):
            raise give_up(transport, error) from None
        raise
    return transport


def give_up(transport: paramiko.Transport, error: BaseException) -> Failure:
    """Close the connection. After a stall its other users are told so too, and do not try again."""
    transport.sock.fell_silent |= isinstance(error, TimeoutError)
    transport.close()
    if transport.sock.fell_silent:
        return Failure("stopped answering; check the network")
    cause = printable(error) or "it hung up"
    return Failure(f"broke the connection ({cause}); check the port, and that it offers SFTP", may_pass=True)


def _dial(address: Address, options: SocketOptions) -> _Socket:
    try:
        plain = socket.create_connection((address.host.strip("[]"), address.port), connections.STALL_SECONDS)
    except (OSError, ValueError) as error:
        raise Failure(f"cannot be reached ({printable(error)}); check the network and the URL") from None
    dialled = _Socket(fileno=plain.detach())
    dialled.active_at = time.monotonic()
    for option in options:
        dialled.setsockopt(*option)
    return dialled


def _private_key(path: str, passphrase: str | None) -> paramiko.PKey:
    try:
        with open(path, "rb") as file:
            require_private(path, file.fileno())
        return paramiko.PKey.from_path(path, passphrase.encode() if passphrase else None)
    except OSError as error:
        raise RemoteError(f"the key {path} cannot be read: {error.strerror}") from None
    except (paramiko.SSHException, paramiko.UnknownKeyType, TypeError, ValueError):
        raise RemoteError(
            f"{path} is not a private key, or its passphrase is not as given; "
            f"name the key with --identity, and add --ask-password only if it has a passphrase"
        ) from None


def _check_host(key: paramiko.PKey, access: Access, known: list[tuple[str, str, str]]) -> None:
    markers = {marker for marker, _, encoded in known if encoded == key.get_base64()}
    if _REVOKED in markers:
        raise Failure(f"has the host key {key.fingerprint}, which {access['known_hosts']} revokes")
    if key.fingerprint == access["host_key"] if "host_key" in access else "" in markers:
        return
    trust = f"if the server's keeper confirms it, repeat the command with --host-key {key.fingerprint}"
    if "host_key" in access or any(not marker for marker, _, _ in known):
        raise Failure(f"has another host key than the one known here, so it may be an impostor; {trust}")
    raise Failure(f"has a host key that is not known here; connect once with `ssh`, or {trust}")


def _known_keys(path: str, address: Address) -> Iterator[tuple[str, str, str]]:
    """The marker, type and key of each line about this host. paramiko's reader takes no marker or pattern."""
    host = address.host.strip("[]")
    name = host if address.port == 22 else f"[{host}]:{address.port}"
    with contextlib.suppress(OSError), open(path, errors="replace") as file:
        for fields in (line.split() for line in file if not line.lstrip().startswith("#")):
            marker = fields.pop(0) if fields and fields[0].startswith("@") else ""
            if len(fields) >= 3 and _names_host(fields[0], name):
                yield marker, fields[1], fields[2]


def _names_host(patterns: str, name: str) -> bool:
    if patterns.startswith("|1|"):
        try:
            salt, digest = map(base64.b64decode, patterns[3:].split("|"))
        except ValueError:
            return False
        return hmac.digest(salt, name.encode(), "sha1") == digest
    matching = [
        each
        for each in patterns.lower().split(",")
        if fnmatch.fnmatchcase(name, each.removeprefix("!").replace("[", "[[]"))
    ]
    return bool(matching) and not any(each.startswith("!") for each in matching)
