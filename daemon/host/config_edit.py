"""Changes settings in `config.toml`, and leaves the rest of the file as its owner wrote it."""

import json
import os
import re
import shutil
import tomllib
from pathlib import Path

from ramet.crdt.errors import RametError
from ramet.daemon.host.config import load_config


def change_config(path: Path, changes: dict[str, bool | str | None]) -> None:
    """None removes a key. Only for keys outside any table."""
    path = Path(os.path.realpath(path))
    before = path.read_bytes().decode("utf-8-sig", "replace") if path.exists() else ""
    text = before
    for key, value in changes.items():
        line = "" if value is None else f"{key} = {json.dumps(value)}"
        old = rf"""^[ \t]*["']?{key}["']?[ \t]*=[ \t]*("[^"\n]*"|'[^'\n]*'|[^\s#]*)"""
        text, found = re.subn(old + ("" if line else r".*\n?"), line, text, count=1, flags=re.M)
        if line and not found:
            text = f"{line}\n{text}"
    try:
        expected = {
            key: value for key, value in (tomllib.loads(before) | changes).items() if value is not None
        }
        is_right = tomllib.loads(text) == expected and "\ufffd" not in text
    except tomllib.TOMLDecodeError:
        is_right = False
    if not is_right:
        load_config(path)  # It explains a mistake in the file best.
        raise RametError(f"could not change {path} safely; set {' and '.join(changes)} there by hand")
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.getpid()}")
    with temporary.open("wb") as file:
        if path.exists():
            shutil.copymode(path, temporary)
        file.write(text.encode())
        file.flush()
        os.fsync(file.fileno())
    temporary.replace(path)
