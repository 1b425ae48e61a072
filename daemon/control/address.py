"""A network address, as people type it in settings and arguments."""

from ramet.crdt.errors import RametError


def parse_address(text: str) -> tuple[str, int]:
    """`HOST:PORT`, `[IPV6]:PORT` or `:PORT`."""
    host, colon, port = text.strip().rpartition(":")
    bracketed = host.startswith("[") and host.endswith("]")
    valid_port = port.isascii() and port.isdigit() and len(port) <= 5 and int(port) <= 65535
    if not colon or not valid_port or (":" in host and not bracketed):
        raise RametError(f"{text!r} is not an address; write HOST:PORT, as in 192.0.2.7:7420 or [::1]:7420")
    return host[1:-1] if bracketed else host, int(port)


def format_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
