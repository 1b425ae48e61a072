"""Have systemd run the daemon: at login or boot, and again if it fails.

Examples:
  ramet service install
  ramet service install --dry-run
  sudo ramet service install --system backup     # as the user `backup`, where nobody logs in
  ramet service uninstall
"""

import argparse
import os
import pwd
import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ramet.crdt.errors import RametError
from ramet.daemon.cli.common import units
from ramet.daemon.cli.common.connect import stop_daemon
from ramet.daemon.cli.common.launch import RAMET
from ramet.daemon.cli.common.verb import Output, Parser
from ramet.daemon.control.home import Home
from ramet.daemon.control.text import quoted
from ramet.daemon.host.config import load_config
from ramet.daemon.platform.services.systemctl import SYSTEM_UNITS, is_lingering, systemctl


class _Service(NamedTuple):
    manager: str
    name: str
    files: dict[Path, str]
    stop_other_daemon: Callable[[], object]

    def systemctl(self, *words: str) -> None:
        systemctl(self.manager, *words)

    def both(self, *words: str) -> None:
        self.systemctl(*words, f"{self.name}.socket", f"{self.name}.service")


def configure(parser: Parser) -> None:
    installing, uninstalling = parser.action("install", install), parser.action("uninstall", uninstall)
    installing.add_argument("--dry-run", action="store_true", help="print the units, and change nothing")
    for action in (installing, uninstalling):
        action.add_argument("--system", metavar="USER", help="the system's service ramet@USER (needs root)")


def install(args: argparse.Namespace) -> Output:
    """Write the units, enable and start them, and take over from a daemon that is running."""
    service = _system_service(args.system) if args.system else _user_service()
    result = {"unit": service.name, "files": {str(path): text for path, text in service.files.items()}}
    if args.dry_run:
        return Output(
            result, "\n".join(f"# {path}\n{text}" for path, text in service.files.items()).split("\n")
        )
    # The steps that can fail come first, so that a failure leaves a running daemon alone.
    if not args.system:
        load_config(Home.locate().config_file)
    service.systemctl("daemon-reload")
    for path, text in service.files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    service.systemctl("daemon-reload")
    service.both("stop")
    service.stop_other_daemon()
    service.both("enable", "--now")
    journal = f"journalctl {'--unit' if args.system else '--user-unit'} {quoted(service.name)}"
    lines = [f"{service.name}.service is running. Its log: {journal}"]
    return Output(result, lines if args.system else [*lines, *_lingering()])


def uninstall(args: argparse.Namespace) -> Output:
    """Stop the service and remove its units. Spaces, keys and files stay."""
    service = _system_service(args.system) if args.system else _user_service()
    if not any(path.exists() for path in service.files):
        return Output({"unit": None}, ["The service was not installed."])
    service.both("disable", "--now")
    # The template is shared by every user's instance.
    if not (args.system and any(SYSTEM_UNITS.glob("*.wants/ramet@*"))):
        for path in service.files:
            path.unlink(missing_ok=True)
    service.systemctl("daemon-reload")
    return Output(
        {"unit": service.name}, [f"Removed {service.name}.service. Nothing syncs until a daemon runs."]
    )


def _user_service() -> _Service:
    home = Home.locate()
    files = {units.unit_dir() / name: text for name, text in units.user_units(home).items()}
    return _Service("--user", units.unit_name(home), files, lambda: stop_daemon(home))


def _system_service(user: str) -> _Service:
    try:
        account = pwd.getpwnam(user)
    except KeyError:
        raise RametError(f"there is no user {user!r} on this machine; name one that exists") from None
    if not re.fullmatch(r"[\w.-]+", user, re.ASCII):
        raise RametError(
            f"{user!r} cannot be part of a unit's name; use `ramet service install` as that user"
        )

    def stop_as_user() -> None:
        done = subprocess.run(
            [*RAMET, "stop"],
            user=account.pw_uid,
            group=account.pw_gid,
            extra_groups=os.getgrouplist(user, account.pw_gid),
            env={"HOME": account.pw_dir},
            capture_output=True,
        )
        if done.returncode:
            reason = os.fsdecode(done.stderr).strip().rpartition("\n")[2]
            raise RametError(f"{user} cannot run this ramet ({reason}); install it where {user} can")

    files = {SYSTEM_UNITS / name: text for name, text in units.system_units().items()}
    return _Service("--system", f"ramet@{user}", files, stop_as_user)


def _lingering() -> list[str]:
    if is_lingering():
        return ["It starts at boot, since lingering is on for you."]
    return [
        "It starts when you log in, and stops when your last session ends.",
        "To have it run from boot and after you log out, turn on lingering: loginctl enable-linger",
    ]
