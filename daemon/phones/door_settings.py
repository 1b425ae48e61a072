"""Chooses the door for a new phone, and works out the names and certificates that a door goes by."""

import ipaddress
import re
import socket
import ssl
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ramet.crdt.errors import RametError
from ramet.daemon.control.address import parse_address
from ramet.daemon.peers.transport.addresses import Address, is_ip, is_loopback
from ramet.daemon.peers.transport.interfaces import listen, own_addresses, own_hosts
from ramet.daemon.phones import certificates
from ramet.daemon.phones.registry import DoorSettings

_TLS_PORT, _PLAIN_PORT = 7443, 7480
"""The defaults. If one is taken, any free port is used."""
_MAX_PEM_SIZE = 64 << 10
_HOST_NAME = re.compile(r"(?=.{1,253}$)[A-Za-z0-9-]{1,63}(\.[A-Za-z0-9-]{1,63})*")


class DoorOptions(NamedTuple):
    """The options of `phone add`."""

    listen: str | None
    host: str | None
    certificate: str | None
    key: str | None
    plain: bool


def choose_door(
    doors: Iterable[DoorSettings], options: DoorOptions, device: str
) -> tuple[DoorSettings, str, socket.socket | None]:
    """A door that fits, the host for the phone's address, and the socket of a door that is new."""
    bound, port = parse_address(options.listen) if options.listen else ("127.0.0.1" * options.plain, 0)
    bound = "127.0.0.1" if bound == "localhost" else bound
    host = _checked_host(options, bound)
    for door in doors:
        if door.port == port or (not port and (door.bound == bound or not options.listen)):
            if not (misfit := _misfit(door, options, bound, host)):
                return door, host or _name_in(door.certificate_file), None
            if port:
                raise RametError(f"the door on port {port} {misfit}; choose another port with --listen")
    door = DoorSettings(bound, port, certificate_file=options.certificate or "", key_file=options.key or "")
    if door.certificate_file:
        own_certificate(door)
    elif not options.plain:
        door = door._replace(authority=certificates.new_authority(device, [host or present_host(door)]))
    usual_port = _PLAIN_PORT if options.plain else _TLS_PORT
    listening = listen(Address(bound, port), 0 if options.listen else usual_port)
    return door._replace(port=listening.getsockname()[1]), host or _name_in(door.certificate_file), listening


def present_host(door: DoorSettings) -> str:
    return own_addresses(Address(door.bound or "0.0.0.0", door.port))[0].host


def with_fresh_certificate(door: DoorSettings, named: Iterable[str]) -> DoorSettings:
    if not door.authority:
        return door
    is_everywhere = not door.bound or ipaddress.ip_address(door.bound).is_unspecified
    hosts = ["localhost", *filter(None, named), *(own_hosts() if is_everywhere else [door.bound])]
    if _HOST_NAME.fullmatch(local_name := socket.gethostname().partition(".")[0] + ".local"):
        hosts.append(local_name)
    return door._replace(server=certificates.server_certificate(door.authority, hosts, door.server))


def own_certificate(door: DoorSettings) -> bytes:
    """The user's certificate and key, read anew since they get renewed."""
    files = door.certificate_file, door.key_file or door.certificate_file
    pem = b"\n".join(Path(each).read_bytes() for each in dict.fromkeys(files))
    if len(pem) > _MAX_PEM_SIZE:
        raise RametError(f"{files[0]} is too large for a certificate; give only its own chain and key")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(*files, password=b"")
    except ssl.SSLError:
        raise RametError(
            f"{files[0]} and {files[1]} are not a certificate and its key; give them as PEM, with no password"
        ) from None
    return pem


def _name_in(certificate_file: str) -> str:
    return certificate_file and (certificates.first_name(Path(certificate_file).read_bytes()) or "")


def _checked_host(options: DoorOptions, bound: str) -> str:
    if bound and not is_ip(bound):
        raise RametError(f"listen on an IP address of this machine, not on {bound!r}; --host gives its name")
    if options.plain and not is_loopback(bound):
        raise RametError("plain HTTP is only for a proxy on this machine; listen on 127.0.0.1, or use TLS")
    if options.plain and options.certificate:
        raise RametError("plain HTTP takes no certificate; give one or the other")
    if options.key and not options.certificate:
        raise RametError("a key needs its certificate; give --certificate too")
    if options.host and not (is_ip(options.host) or _HOST_NAME.fullmatch(options.host)):
        raise RametError(f"{options.host[:80]!r} is not a host; give a name or an IP address, with no port")
    return options.host or ""


def _misfit(door: DoorSettings, options: DoorOptions, bound: str, host: str) -> str | None:
    if options.listen and door.bound != bound:
        return f"listens on {door.bound or 'every interface'}"
    if door.is_plain != options.plain:
        return "speaks plain HTTP" if door.is_plain else "speaks TLS"
    if options.certificate and options.certificate != door.certificate_file:
        return "has another certificate"
    if host and door.authority and not certificates.may_name(door.authority, host):
        return f"has a certificate that cannot name {host}"
    return None
