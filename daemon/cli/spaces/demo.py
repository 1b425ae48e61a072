"""Watch two throwaway devices on loopback sync a folder, edit it apart, and merge.

DIR is copied and never changed. At a terminal the devices stay up to play with. Examples:
  ramet demo
  ramet demo ~/notes
"""

import argparse
import contextlib
import os
import shutil
import signal
import stat
import sys
import tempfile
import time
from pathlib import Path

from ramet.crdt.errors import RametError
from ramet.daemon.cli.common.launch import Launch
from ramet.daemon.cli.common.verb import Output, Parser, absolute
from ramet.daemon.cli.spaces.join import follow_first_sync
from ramet.daemon.client import Client
from ramet.daemon.control.home import Home
from ramet.daemon.control.text import count, quoted, safe

_NOTE = "ramet demo.md"
_FIRST_TEXT = "# Weekend\n- [ ] book the train\n- meet at the old bridge at noon\n"
_LAPTOP_EDITS = {"[ ]": "[x]", "old": "stone"}
_DESKTOP_EDITS = {"noon\n": "ten\n- bring the map\n"}
_SAMPLE = {
    "Reading.md": "# Reading\n- A highly-available move operation for replicated trees\n",
    "Recipes/Flatbread.md": "# Flatbread\n- 250 g flour\n- 150 ml water\n- a pinch of salt\n",
}


class _Device:
    def __init__(self, root: Path, name: str) -> None:
        self.name, self.folder = name, root / name
        self.note = self.folder / _NOTE
        self.client = Client(Home.at(root / f"{name}-home"))
        self._listen = "127.0.0.1:0"
        self._launch: Launch | None = None

    def launch(self) -> None:
        self._launch = Launch(self.client.home, "--name", self.name, "--listen", self._listen, "--no-mdns")

    def ready(self) -> str:
        """Wait until the daemon answers. Returns its address, which stays the same for the next start."""
        assert self._launch
        self._launch.ready()
        self._listen = self.client.status()["listen"]
        return self._listen

    def stop(self) -> None:
        if self._launch:
            self._launch.process.terminate()
            self._launch.process.wait()

    def edit(self, replacements: dict[str, str]) -> None:
        text = self.note.read_text()
        for old, new in replacements.items():
            text = text.replace(old, new)
        self.note.write_text(text)


def configure(parser: Parser) -> None:
    parser.add_argument("dir", metavar="DIR", nargs="?", type=absolute, help="default: a small sample")


def run(args: argparse.Namespace) -> Output:
    def say(*lines: str) -> None:
        print("\n".join(map(safe, lines)), file=sys.stderr if args.json else sys.stdout, flush=True)

    def show(device: _Device, caption: str) -> None:
        say("", caption, *(f"    {line}" for line in device.note.read_text().splitlines()))

    if args.dir and not os.path.isdir(args.dir):
        raise RametError(f"{args.dir} is not a folder; name one, or leave it out to use a sample")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)  # As on Ctrl-C, the devices get cleared away.
    os.environ["DBUS_SESSION_BUS_ADDRESS"] = "disabled:"  # Its devices must not notify the desktop.
    with contextlib.ExitStack() as cleanup:
        root = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="ramet-demo-")))
        laptop, desktop = devices = _Device(root, "laptop"), _Device(root, "desktop")
        for device in devices:
            cleanup.callback(device.stop)
            device.launch()
        _fill(laptop.folder, args.dir)
        say("Two devices are starting, each with its own keys: laptop and desktop.")
        seconds = _pair(laptop, desktop)
        files = sum(len(names) for at, _, names in os.walk(desktop.folder) if "/.ramet" not in at)
        say(f"They paired by a code, and desktop had all {count(files, 'file')} after {seconds:.1f} s.")
        show(desktop, f"Both have this note, {_NOTE}:")

        desktop.stop()
        laptop.edit(_LAPTOP_EDITS)
        show(laptop, "Now desktop is offline. On laptop it becomes:")
        desktop.edit(_DESKTOP_EDITS)
        show(desktop, "And on desktop:")
        desktop.launch()
        desktop.ready()
        for device in (laptop, desktop, laptop):
            device.client.wait(timeout=120)
        merged = laptop.note.read_text()
        if desktop.note.read_text() != merged:
            raise RametError("the two devices ended with different notes, which is a bug; please report it")
        show(laptop, "They meet again. Both now have every edit, with no conflict to settle:")

        if sys.stdin.isatty() and sys.stdout.isatty() and not args.json:
            say("", "Both are still running. Edit files in either folder, and watch the other:")
            say(*(f"    {device.folder}" for device in devices))
            say(
                "Try, for one:",
                f"    RAMET_HOME={quoted(str(laptop.client.home.state_dir))} ramet status",
            )
            say("", "Press Enter to stop them and remove both folders.")
            sys.stdin.readline()
    return Output({"files": files, "first_sync_seconds": round(seconds, 3), "merged": merged})


def _fill(folder: Path, source: str | None) -> None:
    def left_out(directory: str, names: list[str]) -> list[str]:
        paths = {name: Path(directory, name) for name in names}
        return [name for name, path in paths.items() if not _worth_copying(path, folder.parent)]

    if source:
        shutil.copytree(source, folder, ignore=left_out)
        for directory, _, _ in os.walk(folder):
            os.chmod(directory, 0o700)  # the original may be read-only
    for name, text in {**({} if source else _SAMPLE), _NOTE: _FIRST_TEXT}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def _worth_copying(path: Path, demo_root: Path) -> bool:
    plain = stat.S_IFMT(path.lstat().st_mode) in (stat.S_IFREG, stat.S_IFDIR)
    return plain and os.access(path, os.R_OK) and path.name not in (".git", ".ramet", _NOTE, demo_root.name)


def _pair(laptop: _Device, desktop: _Device) -> float:
    """Seconds from sharing to the end of the first sync."""
    address, _ = laptop.ready(), desktop.ready()
    began = time.monotonic()
    laptop.client.create(kind="notes", name="notes", options={"path": str(laptop.folder)})
    desktop.client.pair(
        code=laptop.client.invite()["code"], at=address, options={"path": str(desktop.folder)}
    )
    follow_first_sync(desktop.client, "notes")
    return time.monotonic() - began
