"""Let a phone reach a notes space or a photo library through WebDAV.

Its edits merge with those of the other devices. Give each app on each phone a name of its own. Examples:
  ramet phone add notes pixel
  ramet phone add notes pixel --listen 192.168.1.20:7443
  ramet phone list
  ramet phone remove notes pixel
"""

from __future__ import annotations

import argparse
import io
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ramet.daemon.cli.common.connect import running_client
from ramet.daemon.cli.common.verb import Output, Parser, absolute
from ramet.daemon.client import Client
from ramet.daemon.client.phone_setup import certificate_url, login_code
from ramet.daemon.control.text import table

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.phones import AddedPhone


def configure(parser: Parser) -> None:
    adding = parser.action("add", add)
    parser.action("list", list_phones).add_space()
    for action in (adding, parser.action("remove", remove)):
        action.add_space()
        action.add_argument("name", metavar="NAME", help="what `history` calls the phone")
    option = adding.add_argument
    option("--listen", metavar="HOST:PORT", help="by default a door that is open, or else :7443")
    option("--host", metavar="NAME", help="the name or address that the phone knows this machine by")
    option("--certificate", metavar="FILE", type=absolute, help="your own certificate, as PEM")
    option("--key", metavar="FILE", type=absolute, help="its key, if that is in another file")
    option("--plain", action="store_true", help="plain HTTP, only on loopback, for a proxy")


def add(args: argparse.Namespace) -> Output:
    """Open the door for one phone, and show its address, user and password.

    The password is shown only now. The door stays open across restarts, until its last phone is removed.
    """
    options = {key: vars(args)[key] for key in ("listen", "host", "certificate", "key", "plain")}
    phone = running_client().phone.add(space=args.space, name=args.name, **options)
    return Output(phone, _instructions(phone))


def list_phones(args: argparse.Namespace) -> Output:
    """Show each phone with its address and user."""
    result = Client().phone.list(space=args.space)
    if not (phones := result["phones"]):
        return Output(result, ["No phones. `ramet phone add NAME` lets one in."])
    rows = [(each["name"], each["space"], each["url"], each["user"]) for each in phones]
    problems = dict.fromkeys(each["problem"] for each in phones)
    return Output(result, [*table([("NAME", "SPACE", "ADDRESS", "USER"), *rows]), *filter(None, problems)])


def remove(args: argparse.Namespace) -> Output:
    """Shut a phone out. It keeps the files that it has, and its edits stay."""
    result = Client().phone.remove(space=args.space, name=args.name)
    return Output(result, [f"{result['name']} can no longer reach {result['space']}."])


def _instructions(phone: AddedPhone) -> Iterator[str]:
    yield f"{phone['name']} can now reach {phone['space']}. Give its WebDAV app:"
    yield ""
    yield from table(
        [("  Address", phone["url"]), ("  User", phone["user"]), ("  Password", phone["password"])]
    )
    yield ""
    login_code(phone).terminal(drawn := io.StringIO(), compact=True, border=2)
    yield from drawn.getvalue().splitlines()
    yield ""
    if url := certificate_url(phone):
        yield f"The phone must trust {phone['certificate']}"
        yield f"It can get that from {url}, if its SHA-256 is"
        yield f"  {phone['fingerprint']}"
    yield "The password is not shown again."
