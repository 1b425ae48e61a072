"""All whose cost grows with a vault's history: python -m tests.bench.history --help"""

import argparse
import contextlib
import shutil
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from ramet.crdt.errors import RametError
from ramet.daemon.control.text import table
from ramet.storage.files.disk import RealDisk
from ramet.storage.log.frame_writer import FrameWriter
from tests.bench.bystander import COLUMNS, Bystander, timed
from tests.bench.notes import (
    HISTORY_OPS,
    await_files,
    cpu_seconds,
    files_in,
    proc_field,
    size_of,
    until,
    write_history,
)
from tests.bench.vault import make_vault
from tests.e2e.harness import Cluster

SAVES_PER_RUN = 200
"""Each run of a daemon is a writer of its own."""


class Vault(Bystander):
    """`device` has the history. It also serves `write_history` as a pair whose daemons the caller starts."""

    def __init__(self, cluster):
        self.devices = self.device, self.peer = cluster.device("a"), cluster.device("b")
        self.edits = True

    def stop(self):
        for device in self.devices:
            if device.process:
                device.stop()

    def start(self):
        pass

    def in_sync(self):
        spaces = [device.space() for device in self.devices if device.process]
        return all(not space["busy"] and all(peer["in_sync"] for peer in space["peers"]) for space in spaces)

    def add_saves(self, saves):
        restarts = property(lambda author: author._seq >= SAVES_PER_RUN)
        with (
            mock.patch.object(RealDisk, "sync"),
            mock.patch.object(RealDisk, "sync_names"),
            mock.patch.object(FrameWriter, "spent", restarts),
        ):
            write_history(self, saves)

    def settle(self):
        until(self.in_sync, 0.05)

    def measure(self, what, work, watched, edits=True):
        """A row for a job, with the `status` and the peak memory of the device that is `watched`."""
        self.device, self.peer = sorted(self.devices, key=lambda device: device is not watched)
        self.edits = edits
        Path(f"/proc/{watched.process.pid}/clear_refs").write_text("5")
        *row, note = self.row(what, work)
        return *row, note if edits else "", mebibytes(watched, "VmHWM")

    def _edit(self):
        if self.edits:
            super()._edit()


def mebibytes(device, field):
    return f"{proc_field(device.process.pid, 'status', field) / 1024:.1f}"


def log_of(device):
    (log,) = device.home.state_dir.glob("spaces/*/log")
    return log


def start_row(what, device):
    took = timed(lambda: (device.start(), until(lambda: not device.space()["busy"], 0.01)))
    time.sleep(2)
    return what, f"{took:.2f}", "", "", f"{mebibytes(device, 'VmHWM')}; then {mebibytes(device, 'VmRSS')}"


def start(vault):
    a = vault.devices[0]
    a.stop()
    yield start_row("Start, until idle", a)
    a.stop()
    (log_of(a).parent / "snapshot").unlink()
    yield (
        "Start with no snapshot, until `status` answers",
        f"{timed(lambda: a.start().space()):.2f}",
        "",
        "",
        "",
    )
    a.kill()
    (log_of(a).parent / "snapshot").unlink(missing_ok=True)
    yield start_row("The same, until idle", a)


def fill_row(what, host, joiner):
    """The time until the joiner's folder has every file, and the CPU time of both daemons until then."""
    pair = SimpleNamespace(pids=[host.process.pid, joiner.process.pid])
    sizes = {path: size_of(host.folder / path) for path in files_in(host.folder)}
    code, cpu = host.client.invite()["code"], cpu_seconds(pair)

    def fill():
        joiner.client.pair(code=code, at=host.address, options={"path": joiner.folder})
        await_files(joiner.folder, sizes)

    took = timed(fill)
    return f"{what}; {cpu_seconds(pair) - cpu:.2f} s of CPU", f"{took:.2f}", "", "", ""


def sync(vault):
    a, b = vault.devices
    with tempfile.TemporaryDirectory() as scratch, Cluster(scratch) as cluster:
        first, second = cluster.start("first", "second")
        shutil.copytree(a.folder, first.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".ramet"))
        first.share()
        first.wait(local=True)
        yield fill_row("A newcomer has every file, with no history", first, second)
    yield fill_row("The same with the history", a, b.start())
    yield vault.measure("It has the history too, from then", vault.settle, b, edits=False)


def catch_up(vault):
    a, b = vault.devices
    vault.add_saves(20_000)
    a.start().wait(local=True)
    b.start()
    yield vault.measure("Catching up on 20,000 saves", vault.settle, b, edits=False)


def compact(vault):
    a, b = vault.devices
    segments = set(log_of(b).iterdir())
    yield vault.measure("Compaction, dry run", lambda: a.call("compact", keep_days=0, dry_run=True), a)
    yield vault.measure("Compaction", lambda: a.call("compact", keep_days=0), a)
    taken = lambda: until(lambda: not segments & set(log_of(b).iterdir()), 0.05)  # noqa: E731
    yield vault.measure("The peer takes that base, from then", taken, b)


def repair(vault):
    a, _ = vault.devices
    with min(log_of(a).iterdir()).open("r+b") as segment:
        segment.seek(1 << 20)
        segment.write(bytes(100))

    def heal():
        with contextlib.suppress(RametError):
            a.call("compact", keep_days=0, dry_run=True)  # It reads every frame, and so meets the damage.
        until(lambda: a.space()["repairs"], 0.05)

    yield vault.measure("Damage, until the peer has made it good", heal, a, edits=False)


PARTS = {part.__name__: part for part in (start, sync, repair, catch_up, compact)}


def prepare(vault, files, saves):
    """Leaves the first device running. What it makes is kept beside its directory, for the next time."""
    a = vault.device
    root, kept = a.folder.parent, a.folder.parent.with_name("kept")
    if kept.exists():
        shutil.copytree(
            kept, root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("config.toml", "*.sock")
        )
    else:
        make_vault(a.folder, files)
        a.start().share()
        a.wait(local=True)
        vault.add_saves(saves)
        a.write("note.md", "- start\n")
        a.start().wait(local=True)
        a.stop()
        shutil.copytree(root, kept)
    a.start().wait(local=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--files", type=int, default=6500)
    parser.add_argument("--saves", type=int, default=HISTORY_OPS)
    parser.add_argument("--keep", type=Path, help="a directory in which the history is kept for later runs")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Cluster(args.keep or scratch) as cluster:
        for name in "ab":
            shutil.rmtree(cluster.root / name, ignore_errors=True)
        vault = Vault(cluster)
        prepare(vault, args.files, args.saves)
        heading = (f"{args.files:,} files, {args.saves:,} saves", *COLUMNS, "peak memory, MiB")
        rows = []
        for name, part in PARTS.items():
            if name in args.parts or (part is sync and list(args.parts) != ["start"]):
                for row in part(vault):
                    print("...", *row, file=sys.stderr)
                    rows.append(row)
        print(*table([heading, *rows]), sep="\n")


if __name__ == "__main__":
    main()
