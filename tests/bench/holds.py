"""How long renaming or deleting a folder holds the event loop: python -m tests.bench.holds [FILES]

Two daemons share this process, and each step of a task is timed in CPU time, so load matters little.
"""

import argparse
import contextlib
import shutil
import tempfile
import time
from pathlib import Path

import trio

from ramet.daemon.client import AsyncClient
from ramet.daemon.control.home import Home
from ramet.daemon.control.text import table
from ramet.daemon.host.config import Config
from ramet.daemon.host.daemon import run_daemon


class LongestStep(trio.abc.Instrument):
    def __init__(self):
        self.began = time.thread_time()
        self.longest = 0

    def before_task_step(self, task):
        self.began = time.thread_time()

    def after_task_step(self, task):
        self.longest = max(self.longest, time.thread_time() - self.began)


class Pair:
    """Two daemons with a folder each, in this process."""

    def __init__(self, root):
        self.folders = [root / name / "notes" for name in "ab"]
        self.homes = [Home.at(root / name / "home") for name in "ab"]
        self.clients = list(map(AsyncClient, self.homes))

    @contextlib.asynccontextmanager
    async def running(self):
        async with trio.open_nursery() as nursery:
            self.daemons = [
                await nursery.start(run_daemon, home, Config(name, ("127.0.0.1", 0), mdns=False))
                for name, home in zip("ab", self.homes, strict=True)
            ]
            first, second = self.clients
            await first.create(kind="notes", name="notes", options={"path": self.folders[0]})
            code, address = (await first.invite())["code"], (await first.status())["listen"]
            await second.pair(code=code, at=address, options={"path": self.folders[1]})
            await self.settle()
            yield self
            nursery.cancel_scope.cancel()

    async def settle(self):
        for client in *self.clients, self.clients[0]:
            await client.wait()


def fill(folder, files, per_folder):
    for number in range(files):
        path = folder / f"folder {number // per_folder}" / f"note {number}.md"
        if not number % per_folder:
            path.parent.mkdir(parents=True)
        path.write_text(f"# Note {number}\n")


async def row(pair, what, change):
    async def ask_for_status():
        while True:
            for client in pair.clients:
                await client.status()
            await trio.sleep(0.05)

    began = time.process_time()
    trio.lowlevel.add_instrument(steps := LongestStep())
    async with trio.open_nursery() as nursery:
        nursery.start_soon(ask_for_status)
        await trio.to_thread.run_sync(change)
        await pair.clients[0].confirm()  # Deleting most of a vault is held.
        await pair.settle()
        await trio.sleep(2)  # The snapshot follows.
        nursery.cancel_scope.cancel()
    trio.lowlevel.remove_instrument(steps)
    return what, f"{steps.longest * 1000:.0f}", f"{time.process_time() - began:.1f}"


async def measure(root, files, per_folder, has_rules):
    pair = Pair(root)
    here, there = pair.folders
    fill(here / "old", files, per_folder)
    if has_rules:
        (here / ".rametignore").write_text("*.log\nbuild/\n")
    rows = [(f"{files:,} files, {per_folder:,} in each folder", "longest step, ms", "CPU of both, s")]
    async with pair.running():
        await trio.sleep(2)
        rows.append(await row(pair, "Renaming their folder", lambda: (here / "old").rename(here / "new")))
        assert sum(1 for _ in (there / "new").rglob("*.md")) == files and not (there / "old").exists()
        rows.append(await row(pair, "Deleting it", lambda: shutil.rmtree(here / "new")))
        assert {path.name for path in there.iterdir()} <= {".ramet", ".rametignore"}
    print(*table(rows), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="?", type=int, default=6500)
    parser.add_argument("--per-folder", type=int, default=25)
    parser.add_argument("--rules", action="store_true", help="with a .rametignore")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        trio.run(measure, Path(root), args.files, args.per_folder, args.rules)


if __name__ == "__main__":
    main()
