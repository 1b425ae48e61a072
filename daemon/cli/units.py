"""The systemd units, filled in for this installation, and the `systemctl` calls that manage them."""

import hashlib
import os
import subprocess
from pathlib import Path

from ramet.crdt.errors import RametError
from ramet.daemon.cli.launch import RAMET
from ramet.daemon.home import Home, xdg_dir

_MAX_SOCKET_PATH = 107


def unit_name(home: Home) -> str:
    """`ramet`, or a name of its own for each RAMET_HOME."""
    if home != Home.at(home.state_dir):
        return "ramet"
    return "ramet-" + hashlib.sha256(os.fsencode(home.state_dir)).hexdigest()[:8]


def unit_dir() -> Path:
    return xdg_dir("XDG_CONFIG_HOME", ".config") / "systemd" / "user"


def user_units(home: Home) -> dict[str, str]:
    """File names and their text."""
    if unit_name(home) == "ramet":
        variables = {"XDG_STATE_HOME": home.state_dir.parent, "XDG_CONFIG_HOME": home.config_file.parents[1]}
    else:
        variables = {"RAMET_HOME": home.state_dir}
    return _fill("ramet", unit_name(home), home, variables)


def system_units() -> dict[str, str]:
    return {
        "ramet@.service": _set(_template("ramet@.service"), "ExecStart", _command()),
        "ramet@.socket": _template("ramet@.socket"),
    }


def _fill(template: str, name: str, home: Home, variables: dict[str, Path]) -> dict[str, str]:
    service = _set(_template(f"{template}.service"), "ExecStart", _command())
    service = _set(service, "Environment", " ".join(_quote(f"{k}={v}") for k, v in variables.items()))
    units = {f"{name}.service": service}
    # systemd cannot listen on a longer path. The daemon can, and then does so itself.
    path = str(home.socket_path)
    if len(os.fsencode(path)) <= _MAX_SOCKET_PATH and path.isprintable():
        units[f"{name}.socket"] = _set(
            _template(f"{template}.socket"), "ListenStream", path.replace("%", "%%")
        )
    return units


def _template(name: str) -> str:
    from importlib.resources import files

    return (files("ramet.systemd") / name).read_text()


def _set(unit: str, key: str, value: str) -> str:
    return "".join(
        f"{key}={value}\n" if line.startswith(f"{key}=") else line for line in unit.splitlines(True)
    )


def _command() -> str:
    return " ".join([_quote(RAMET[0]), *RAMET[1:], "run"])


def _quote(word: str) -> str:
    """As systemd.syntax(7) reads it, with no specifiers."""
    plain = "".join(
        c if c.isprintable() and c not in '"\\' else "".join(f"\\x{byte:02x}" for byte in os.fsencode(c))
        for c in word
    )
    return '"' + plain.replace("%", "%%") + '"'


def systemctl(*words: str) -> None:
    try:
        done = subprocess.run(["systemctl", *words], capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        raise RametError("this machine has no systemd; have its own supervisor start `ramet run`") from None
    if done.returncode:
        raise RametError(f"`systemctl {' '.join(words)}` failed: {' '.join(done.stderr.split())}")


def start_installed_service(home: Home) -> bool:
    """Start this home's user service, and wait until it is ready. False if there is none to start."""
    service = f"{unit_name(home)}.service"
    if not (unit_dir() / service).exists():
        return False
    try:
        systemctl("--user", "start", service)
    except RametError:
        return False  # no user manager here (cron, su), or a fault that a direct start will name
    return True
