"""The systemd units, filled in for this installation."""

import os
import zlib
from pathlib import Path

from ramet.crdt.errors import RametError
from ramet.daemon.cli.common.launch import RAMET
from ramet.daemon.control.home import Home, xdg_dir
from ramet.daemon.platform.services.systemctl import quote, systemctl


def unit_name(home: Home) -> str:
    """`ramet`, or a name of its own for each RAMET_HOME."""
    if home != Home.at(home.state_dir):
        return "ramet"
    return f"ramet-{zlib.crc32(os.fsencode(home.state_dir)):08x}"


def unit_dir() -> Path:
    return xdg_dir("XDG_CONFIG_HOME", ".config") / "systemd" / "user"


def is_installed(home: Home) -> bool:
    return (unit_dir() / f"{unit_name(home)}.service").exists()


def user_units(home: Home) -> dict[str, str]:
    """File names and their text."""
    name = unit_name(home)
    if name == "ramet":
        variables = {"XDG_STATE_HOME": home.state_dir.parent, "XDG_CONFIG_HOME": home.config_file.parents[1]}
    else:
        variables = {"RAMET_HOME": home.state_dir}
    environment = " ".join(quote(f"{key}={value}") for key, value in variables.items())
    return {
        f"{name}.service": _unit("ramet.service", ExecStart=_command(), Environment=environment),
        f"{name}.socket": _unit("ramet.socket"),
    }


def system_units() -> dict[str, str]:
    return {name: _unit(name, ExecStart=_command()) for name in ("ramet@.service", "ramet@.socket")}


def _unit(template: str, **values: str) -> str:
    from importlib.resources import files

    lines = (files("ramet.systemd") / template).read_text().splitlines()
    keys = (line.partition("=")[0] for line in lines)
    return "".join(
        f"{key}={values[key]}\n" if key in values else f"{line}\n"
        for key, line in zip(keys, lines, strict=True)
    )


def _command() -> str:
    return " ".join([quote(RAMET[0]), *RAMET[1:], "run"])


def start_installed_service(home: Home) -> bool:
    """Start this home's user service, and wait until it is ready. False if there is none to start."""
    if not is_installed(home):
        return False
    try:
        systemctl("--user", "start", f"{unit_name(home)}.service")
    except RametError:
        return False  # There is no user manager (cron, su), or a direct start will name the fault.
    return True
