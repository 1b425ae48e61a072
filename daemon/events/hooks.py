"""A hook: a command of the user's, and how it is checked and run."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.control.shapes.events import Event
from ramet.daemon.engine.space import Space
from ramet.daemon.events.listener import EVENTS
from ramet.daemon.platform.services.systemctl import SERVICE_VARIABLES

_LONGEST_TIMEOUT = 86400
_ERROR_TAIL = 300
_INTERPRETER = r"(ba|da|z|k|fi)?sh|python[\d.]*|perl|ruby|node|env"


class Hook(NamedTuple):
    name: str
    events: list[str]
    command: list[bytes]
    space: bytes | None
    """The id of the only space that it is for."""
    null: bool
    """Its input is paths, each ended by a NUL, instead of JSON."""
    timeout: float


def checked_hook(hook: Hook, spaces: Iterable[Space]) -> Hook:
    """With the whole path of its program. Raises RametError."""
    if not re.fullmatch(r"\w[\w.-]{0,62}", hook.name, re.ASCII):
        raise RametError(f"{hook.name!r} cannot name a hook; use up to 63 letters, digits, dots and dashes")
    if not hook.events or not set(hook.events) <= set(EVENTS):
        raise RametError(f"give one or more of these events: {', '.join(EVENTS)}")
    if not 0 < hook.timeout <= _LONGEST_TIMEOUT:
        raise RametError(f"a hook's timeout is more than 0 and at most {_LONGEST_TIMEOUT:,} seconds")
    if not hook.command or any(b"\0" in word for word in hook.command):
        raise RametError("a hook needs a command, and no word of it can hold a NUL")
    given = os.fsdecode(hook.command[0])
    if not (program := shutil.which(given)) or not os.path.isabs(program):
        raise RametError(
            f"{given!r} is no program that the daemon can run; give its whole path, and each argument as a "
            "word of its own"
        )
    hook = hook._replace(command=[os.fsencode(program), *hook.command[1:]])
    _refuse_synced_code(hook, spaces)
    return hook


def _refuse_synced_code(hook: Hook, spaces: Iterable[Space]) -> None:
    """Whoever can write to a shared folder could otherwise run anything on this device."""
    program, *arguments = map(os.fsdecode, hook.command)
    scripts = arguments if re.fullmatch(_INTERPRETER, os.path.basename(program)) else []
    folders = [os.path.realpath(space.settings["path"]) for space in spaces if "path" in space.settings]
    for file in filter(os.path.isfile, (os.path.join("/", word) for word in [program, *scripts])):
        for folder in filter(Path(file).resolve().is_relative_to, folders):
            raise RametError(
                f"{file} is in the shared folder {folder}, so other devices could change what runs here; "
                "keep it elsewhere"
            )


async def run_hook(hook: Hook, event: Event, spaces: Iterable[Space]) -> None:
    """Raises RametError unless it exits with 0 in time. If it is cut short, so is all that it started."""
    _refuse_synced_code(hook, spaces)  # The folder may have been shared since.
    environment = {key: value for key, value in os.environ.items() if key not in SERVICE_VARIABLES}
    environment["RAMET_EVENT"] = event["event"]
    environment["RAMET_SPACE"], environment["RAMET_FOLDER"] = event["space"] or "", event["folder"] or ""
    try:
        process = await trio.lowlevel.open_process(
            [*map(os.fsdecode, hook.command)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=environment,
            cwd="/",
            start_new_session=True,
        )
    except OSError as error:
        raise RametError(f"it could not be started: {error.strerror}") from None
    with trio.move_on_after(hook.timeout):
        said = await _attend(process, _input_of(hook, event))
        if code := process.returncode:
            ending = f"it ended with status {code}" if code > 0 else f"it was ended by signal {-code}"
            raise RametError(f"{ending}: {said}" if said else ending)
        return
    raise RametError(f"it was stopped after {hook.timeout:g} s")


def _input_of(hook: Hook, event: Event) -> bytes:
    if hook.null:
        return b"".join(os.fsencode(path) + b"\0" for path in event["paths"])
    return json.dumps(event).encode() + b"\n"


async def _attend(process: trio.Process, given: bytes) -> str:
    """Feed the process until it ends, and return the last line of its standard error."""
    stdin, stderr, tail = process.stdin, process.stderr, b""
    assert stdin and stderr

    async def feed() -> None:
        async with stdin:
            with contextlib.suppress(trio.BrokenResourceError):  # It need not read its input.
                await stdin.send_all(given)

    async def listen() -> None:
        nonlocal tail
        async with stderr:
            async for data in stderr:
                tail = (tail + data)[-_ERROR_TAIL:]

    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(feed)
            nursery.start_soon(listen)
            await process.wait()
            # What it left running in the background may keep the pipes open.
            nursery.cancel_scope.deadline = trio.current_time() + 0.2
    finally:
        if process.returncode is None:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            with trio.move_on_after(1, shield=True):
                await process.wait()
    return tail.decode(errors="replace").strip().rpartition("\n")[2]
