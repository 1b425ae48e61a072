"""What the command and the page both show of a new phone."""

from __future__ import annotations

from typing import TYPE_CHECKING
from urllib.parse import urljoin

if TYPE_CHECKING:
    import segno

    from ramet.daemon.control.shapes.phones import AddedPhone, Phone

CERTIFICATE_PATH = "/ramet.crt"
"""Where a door offers the certificate that it made, to anyone."""


def login_code(phone: AddedPhone) -> segno.QRCode:
    """A QR code of the address, with the user and password in it."""
    import segno

    return segno.make_qr(phone["url"].replace("://", f"://{phone['user']}:{phone['password']}@", 1))


def certificate_url(phone: Phone) -> str | None:
    return urljoin(phone["url"], CERTIFICATE_PATH) if phone["made_certificate"] else None
